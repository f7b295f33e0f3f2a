// The table of a digit pass: for each row and digit, an entry for each stretch of the row. The entries first
// count their elements. Once scanned, they say where the first of those goes.
#pragma once

#include "ordered_key.slang"
#include "rows.slang"

static const uint kSlots = kThreads * kItems;
static const uint kOwnDigits = kDigits / kThreads;

uint entry_of(uint row, uint digit, uint stretch) { return constants.counts + (row * kDigits + digit) * constants.stretches + stretch; }

// The scan runs on from one row to the next.
uint first_column(uint row, uint digit, uint stretch) { return table[entry_of(row, digit, stretch)] - row * constants.header.length; }

void keys_to_digits(inout uint items[kItems]) {
  Number keys[kItems];
  EACH(item, kItems) keys[item] = widened(items[item]);
  Codec().encode_all(keys);
  EACH(item, kItems) items[item] = keys[item].word[0];
}
