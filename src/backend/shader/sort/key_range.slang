// The range of a tile's keys. The narrower it is, the fewer bits a key loses when it is packed into a word.
#pragma once

#include "common/memory.slang"
#include "common/ordered_key.slang"
#include "common/workgroup.slang"

// The same as Codec(), for steps after the sort. The compiler must compute it again, so its fields take no registers
// meanwhile. WebGPU's workgroups are limited by shared memory instead.
Codec recomputed_codec() {
  Order order = constants.order;
  if (WGSL == 0) order.rules += thread * OPAQUE_ZERO;
  return Codec(order);
}

// The top word of the key in the middle of the type's range, which for floats is zero.
uint middle() { return 1u << (min(8u << size_bits(kSource), 32) - 1); }

// Floats of both signs leave a wide gap of unused keys around zero, which offset_of() subtracts. A little of the
// gap is kept, so that the two keys beside it do not tie once truncated.
struct Range {
  Number low;
  uint gap;  // In the top word.
  uint last_before_gap;  // The greatest key below middle().
  bool has_plain_keys;  // Whether each key stands for one bit pattern, which NaNs and the two zeros do not.
  Number width;
  uint bits;

  Number offset_of(Number key) { return key - low - number(select(key.word[kTop] >= middle(), gap, 0), 0); }

  // Replaces each offset by its element, for plain keys of one word.
  void to_elements(inout uint items[kItems]) {
    // With a Codec or a branch for each item, SwiftShader takes minutes to compile the kernel.
    const Codec codec = recomputed_codec();
    EACH(item, kItems) {
      const uint key = low.word[0] + items[item];
      const Number whole = widened(key + select(key > last_before_gap, gap, 0));
      items[item] = pick(codec.only_flips, whole ^ codec.positive_flip, codec.decode(whole)).word[0];
    }
  }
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
  low = pick(has_keys, low, all_ones());
  high = pick(has_keys, high, widened(0));
  uint tops[4] = {0, 0, select(has_keys, ~after_gap, 0), select(has_keys, before_gap, 0)};
  group_extremes<4>(low, high, tops);

  Range range;
  range.low = low;
  range.gap = ~tops[0] < middle() && tops[1] >= middle() ? ~tops[2] - tops[3] - 1 : 0;
  range.gap -= min(range.gap, (tops[1] - ~tops[0] - range.gap >> 8) + 1);
  range.last_before_gap = middle() + tops[3];
  // A zero's key lies on one side of middle(), and collapsed keys are the least or the greatest.
  const Codec codec = Codec();
  const bool has_zero = either(tops[2] == ~0u, tops[3] == ~0u);
  const bool has_collapsed = either(~tops[0] == codec.collapsed_key.word[kTop], tops[1] == codec.collapsed_key.word[kTop]);
  const bool has_plain_floats = both(codec.float_sign.word[kTop] != 0, !either(has_zero, has_collapsed));
  range.has_plain_keys = both(!codec.has_field, either(codec.only_flips, has_plain_floats));
  range.width = range.offset_of(high);
  range.bits = bit_length(range.width);
  return range;
}
