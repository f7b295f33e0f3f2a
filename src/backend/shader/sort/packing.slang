// How a tile's keys were packed into words: their range, and the bits for the column. Only steps after the sort need it
// again. It waits in shared memory if there is room, since its registers would let fewer workgroups run at once.
#pragma once

#include "sort/key_range.slang"

static const uint kGapWord = kWords;  // The least key comes first.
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

// Enough of it for offset_of() and to_elements().
Range saved_range() {
  Range range = {};
  EACH(i, kWords) range.low.word[i] = packing_words[i];
  range.gap = packing_words[kGapWord];
  range.last_before_gap = packing_words[kLastBeforeGapWord];
  return range;
}

// Replaces each word that holds a whole key by its element.
void unpack_keys(inout uint words[kItems]) {
  EACH(item, kItems) words[item] >>= packing_words[kColumnBitsWord];
  saved_range().to_elements(words);
}
