// The table of a radix pass, with an entry for each row, digit and chunk of the row, in that order. An entry first
// counts its elements. After an exclusive scan, it is where the first of them goes.
#pragma once

#include "common/ordered_key.slang"
#include "common/rows.slang"

static const uint kSlots = kThreads * kItems;
static const uint kOwnDigits = kDigits / kThreads;

uint entry_of(uint row, uint digit, uint chunk) { return constants.counts + (row * kDigits + digit) * constants.chunks + chunk; }

#ifndef ADDS_TO_TABLE
// The scan runs on from one row to the next.
uint first_column(uint row, uint digit, uint chunk) { return table[entry_of(row, digit, chunk)] - row * constants.header.length; }
#endif

void keys_to_digits(inout uint items[kItems]) {
  Number keys[kItems];
  EACH(item, kItems) keys[item] = widened(items[item]);
  Codec().encode_all(keys);
  EACH(item, kItems) items[item] = keys[item].word[0];
}
