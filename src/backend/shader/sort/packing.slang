// Saves what was needed to pack a tile's keys into the 32-bit words that it sorts: their Range, and the number of bits for
// the column. Only steps after the sort need these again, and in registers they would let fewer workgroups run at once.
// So they are kept in shared memory, unless the tile fills it (TIGHT).
#pragma once

#include "sort/key_range.slang"

// Indices in packing_words, after those of Range.low.
static const uint kGapWord = kWords;
static const uint kLastBeforeGapWord = kWords + 1;
static const uint kColumnBitsWord = kWords + 2;
#if TIGHT
static uint packing_words[kWords + 3];
#else
groupshared uint packing_words[kWords + 3];
#endif

// A barrier must follow before it is read.
void save_packing(Range range, uint column_bits) {
  if (TIGHT == 0 && thread != 0) return;
  EACH(i, kWords) packing_words[i] = range.low.word[i];
  packing_words[kGapWord] = range.gap;
  packing_words[kLastBeforeGapWord] = range.last_before_gap;
  packing_words[kColumnBitsWord] = column_bits;
}

// Only the fields that offset_of() and to_elements() read. The others are zero.
Range saved_range() {
  Range range = {};
  EACH(i, kWords) range.low.word[i] = packing_words[i];
  range.gap = packing_words[kGapWord];
  range.last_before_gap = packing_words[kLastBeforeGapWord];
  return range;
}

// Turns sorted words back into the input's bit patterns. Their keys must not have been truncated.
void unpack_keys(inout uint words[kItems]) {
  EACH(item, kItems) words[item] >>= packing_words[kColumnBitsWord];
  saved_range().to_elements(words);
}
