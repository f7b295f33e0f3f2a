// The order of logits, likeliest first and NaNs last, for a row that is kept as float32 (see resident_row.cuh).
// Comparing floats takes fewer instructions than making keys of them.
#pragma once

#include "backend/gpu/lanes/lanes.cuh"
#include "core/mass.h"

namespace ts::gpu {

// A float32's key is 2^31 minus its signed magnitude. A narrower format drops the bits that it cannot set.
struct LogitOrder {
  using Word = float;

  TS_DEVICE static float last_word() { return same_bits<float>(kFloatSign | kFloatInfinity); }
  [[nodiscard]] TS_DEVICE bool converts() const { return format.bits != 32; }
  [[nodiscard]] TS_DEVICE float convert(u32 bits) const { return format.widen(bits); }
  TS_DEVICE static float better(float best, float other) { return greater_number(best, other); }
  TS_DEVICE static bool is_between(float logit, float first, float last) { return (logit <= first) & (logit >= last); }

  [[nodiscard]] TS_DEVICE u32 key(float logit) const {
    const u32 bits = same_bits<u32>(logit);
    return bits << 1 > kFloatInfinity << 1 ? nan_key() : wide_key(bits) >> dropped_bits();
  }
  [[nodiscard]] TS_DEVICE float word(u32 key) const {
    // Keys before that of +inf stand for it.
    return same_bits<float>(wide_key(greater(key << dropped_bits(), kFloatSign - kFloatInfinity)));
  }
  [[nodiscard]] TS_DEVICE bool compares(u32 key) const { return key <= last_possible_key(); }

  // The last above -inf.
  [[nodiscard]] TS_DEVICE u32 last_possible_key() const { return nan_key() - 2; }
  [[nodiscard]] TS_DEVICE u32 nan_key() const { return ((kFloatSign | kFloatInfinity) >> dropped_bits()) + 1; }

  NarrowFloat format;

 private:
  // It is its own inverse, except that both zeros give -0.0.
  TS_DEVICE static u32 wide_key(u32 bits) { return bits >= kFloatSign ? bits : kFloatSign - bits; }
  [[nodiscard]] TS_DEVICE int dropped_bits() const { return 23 - format.fraction_bits; }
};

}  // namespace ts::gpu
