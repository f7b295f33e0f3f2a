// The range of a tile's keys. The narrower it is, the fewer bits a key loses when it is packed into a word.
#pragma once

#include "common/memory.slang"
#include "common/number.slang"
#include "common/workgroup.slang"

// The top word of the key in the middle of the type's range, which for floats is zero.
uint middle() { return 1u << (min(8u << size_bits(kSource), 32) - 1); }

// Floats of both signs leave a wide gap of unused keys around zero, which offset_of() subtracts. A little of the
// gap is kept, so that the two keys beside it do not tie once truncated.
struct Range {
  Number low;
  uint gap;  // In the top word.
  Number width;
  uint bits;

  Number offset_of(Number key) { return key - low - number(select(key.word[kTop] >= middle(), gap, 0), 0); }
};

// Padding must hold a copy of the thread's first key.
Range find_range(Number keys[kItems], bool has_keys) {
  Number low = keys[0];
  Number high = keys[0];
  // The nearest keys on each side of middle(), found by unsigned wraparound.
  uint after_gap = ~0u;
  uint before_gap = 0;
  EACH(item, kItems) {
    low = lesser(low, keys[item]);
    high = greater(high, keys[item]);
    after_gap = min(after_gap, keys[item].word[kTop] - middle());
    before_gap = max(before_gap, keys[item].word[kTop] - middle());
  }
  uint tops[4] = {~low.word[kTop], high.word[kTop], ~after_gap, before_gap};
  EACH(i, 4) tops[i] = select(has_keys, tops[i], 0);
  group_reduce<false, 4>(tops);
  uint rests[2] = {select(both(has_keys, ~low.word[kTop] == tops[0]), ~low.word[0], 0),
                   select(both(has_keys, high.word[kTop] == tops[1]), high.word[0], 0)};
  if (kWords == 2) group_reduce<false, 2>(rests);

  Range range;
  range.low = number(~tops[0], ~rests[0]);
  range.gap = ~tops[0] < middle() && tops[1] >= middle() ? ~tops[2] - tops[3] - 1 : 0;
  range.gap -= min(range.gap, (tops[1] - ~tops[0] - range.gap >> 8) + 1);
  range.width = range.offset_of(number(tops[1], rests[1]));
  range.bits = bit_length(range.width);
  return range;
}
