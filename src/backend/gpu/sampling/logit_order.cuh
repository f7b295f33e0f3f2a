// The order of logits, likeliest first, as grouped_row.cuh needs it. Its words are float32, because comparing
// those takes fewer instructions than making keys. No NaN is ever better or between.
#pragma once

#include "backend/gpu/lanes/lanes.cuh"
#include "core/mass.h"

namespace ts::gpu {

// A float32's key is 2^31 minus its signed magnitude, without the low bits that the logits' type cannot set.
struct LogitOrder {
  using Word = float;
  static constexpr int kDroppedByBfloat16 = 16;

  // For float32, float16 and bfloat16.
  static LogitOrder of(const LogitFormat& format) { return {23 - format.narrow.fraction_bits}; }

  template <class Raw, int kCount>
  TS_DEVICE void convert_all(const Raw (&bits)[kCount], float (&words)[kCount]) const {
    if (sizeof(Raw) == 4 || dropped_bits == kDroppedByBfloat16) {
      TS_UNROLL
      for (int i = 0; i < kCount; ++i) words[i] = same_bits<float>(u32{bits[i]} << (32 - 8 * sizeof(Raw)));
    } else {
      TS_UNROLL
      for (int i = 0; i < kCount; ++i) words[i] = lanes::widen_float16(bits[i]);
    }
  }
  TS_DEVICE static float last_word() { return same_bits<float>(kFloatSign | kFloatInfinity); }
  TS_DEVICE static float better(float best, float other) { return greater_number(best, other); }
  TS_DEVICE static bool is_between(float logit, float first, float last) {
    return (logit <= first) & (logit >= last);
  }

  // Not for a NaN.
  [[nodiscard]] TS_DEVICE u32 key(float logit) const { return flip(same_bits<u32>(logit)) >> dropped_bits; }
  // Keys before that of +inf stand for it.
  [[nodiscard]] TS_DEVICE float word(u32 key) const {
    return same_bits<float>(flip(greater(key << dropped_bits, kFloatSign - kFloatInfinity)));
  }
  // The last above -inf.
  [[nodiscard]] TS_DEVICE u32 last_key() const { return key(last_word()) - 1; }

  int dropped_bits;

 private:
  // It is its own inverse, except that both zeros give -0.0.
  TS_DEVICE static u32 flip(u32 bits) { return bits >= kFloatSign ? bits : kFloatSign - bits; }
};

}  // namespace ts::gpu
