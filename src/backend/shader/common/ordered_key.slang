// The shaders' form of KeyCodec and FieldCodec in core/ordered_key.h.
#pragma once

#include "common/number.slang"

struct Codec {
  Number negative_above;
  Number negative_flip;
  Number float_sign;
  Number positive_flip;
  Number magnitude_mask;
  Number collapse_above;
  Number collapsed_key;
  Number field_mask;
  uint field_start;
  bool only_flips;
  bool has_field;

  __init() { this = Codec(constants.order); }

  __init(Order order) {
    const uint key_bits = order.rules >> kKeyBitsShift & 255;
    const uint field_bits = order.rules >> kFieldBitsShift;
    const Number ones = number(~0u, ~0u) >> (32 * kWords - key_bits);
    const bool is_float = (order.rules & kIsFloat) != 0;
    magnitude_mask = ones >> uint(is_float);
    float_sign = ones ^ magnitude_mask;
    negative_above = pick((order.rules & kMergesZeros) != 0, float_sign, magnitude_mask);
    positive_flip = number(order.flip, (order.rules & kFlipsLowWord) != 0 ? ~0u : 0);
    negative_flip = positive_flip ^ ones;
    collapse_above = number(order.collapse_above, order.collapse_above == ~0u ? ~0u : 0);
    collapsed_key = number(order.collapsed_key, order.collapsed_key);
    field_mask = pick(field_bits == 0, widened(0), ones >> (key_bits - max(field_bits, 1)));
    field_start = order.rules >> kFieldStartShift & 255;
    only_flips = has_trait(kOnlyFlips, collapse_above == magnitude_mask && !is_float);
    has_field = has_trait(kHasField, field_bits < key_bits);
  }

  bool collapses(Number bits) { return collapse_above < (bits & magnitude_mask); }

  Number encode(Number bits) {
    const Number key = (bits | float_sign) ^ pick(negative_above < bits, negative_flip, positive_flip);
    return pick(collapses(bits), collapsed_key, key);
  }

  Number decode(Number key) {
    const Number bits = key ^ positive_flip;
    return pick((bits & float_sign) == float_sign, bits ^ float_sign, key ^ negative_flip);
  }

  Number field_of(Number key) { return key >> field_start & field_mask; }

  // Skips the steps that do nothing to integers, or to whole keys.
  void encode_all<let kCount : uint>(inout Number keys[kCount]) {
    if (only_flips) {
      EACH(i, kCount) keys[i] = keys[i] ^ positive_flip;
    } else {
      EACH(i, kCount) keys[i] = encode(keys[i]);
    }
    if (has_field) {
      EACH(i, kCount) keys[i] = field_of(keys[i]);
    }
  }
};
