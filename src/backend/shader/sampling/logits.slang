// Reading logits, whose keys order them from the likeliest down, with NaNs last.
#pragma once

#include "common/floats.slang"
#include "common/ordered_key.slang"
#include "common/rows.slang"

Number minus_infinity() { return Codec().collapse_above | Codec().float_sign; }
// Keys from here on are -inf or NaN.
Number first_masked_key() { return minus_infinity() + widened(1 - infinities()); }

// Columns from `end` on repeat the last.
void load_logits(Row row, uint first, uint end, out Number bits[kItems]) {
  uint elements[kItems];
  if (first + kItems <= end) {
    const uint start = row.at(kSource, first);
    EACH(item, kItems) elements[item] = start + item * select(is_known(kIsContiguous), 1, constants.operands[kSource].step);
  } else {
    EACH(item, kItems) elements[item] = row.at(kSource, min(first + item, end - 1));
  }
  load_numbers(kSource, elements, bits);
}
