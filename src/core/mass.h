// The arithmetic of sampling, for every back end: a token's mass is an integer, so sums have no order.
//
// Logits are cut to whole units of about 2^-22 temperatures. Each float operation on the way is exact
// wherever its result matters, so neither rounding modes nor flushed subnormals change a bit. All the rest is
// in integers.
#pragma once

#include "core/narrow_float.h"

namespace ts {

inline constexpr u32 kFullMass = 1U << 31;  // That of a row's greatest logit.
inline constexpr u32 kFloatSign = 1U << 31;
inline constexpr u32 kFloatOne = 0x3f800000;
inline constexpr u32 kFloatInfinity = 0x7f800000;

// `number` is not NaN, and is the result if `other` is.
TS_HOST_DEVICE float greater_number(float number, float other) {
#ifdef __CUDA_ARCH__
  return fmaxf(number, other);
#else
  return greater(number, other);
#endif
}

// From the bits of a double to those of a float, ties to even. What is not zero, or is finite, stays so.
TS_HOST_DEVICE u32 nearest_float(u64 bits) {
  constexpr u64 kInfinity = u64{0x7ff} << 52;
  constexpr u64 kGap = u64{1023 - 127} << 52;
  const u64 magnitude = bits << 1 >> 1;
  const u64 exact = greater(magnitude, kGap) - kGap;
  const u64 rounded = lesser<u64>((exact + (1U << 28) - 1 + (exact >> 29 & 1)) >> 29, kFloatInfinity - 1);
  const u32 finite = magnitude == 0 ? 0 : greater(static_cast<u32>(rounded), 1U);
  const u32 special = magnitude == kInfinity ? kFloatInfinity : kFloatInfinity + 1;
  return static_cast<u32>(bits >> 63) << 31 | (magnitude < kInfinity ? finite : special);
}

// To the nearest, by one addition of exact parts: shader languages leave open how a conversion rounds.
TS_HOST_DEVICE float rounded_to_float(u32 number) {
  return static_cast<float>(static_cast<int>(number >> 8)) * 256 +
         static_cast<float>(static_cast<int>(number & 255));
}

// floor(2^32 x) for the bits of a float or a double in [0, 1), and -1 for any other.
TS_HOST_DEVICE i64 fixed_fraction(u64 bits, int bytes) {
  const int fraction_bits = bytes == 8 ? 52 : 23;
  if (bits == u64{1} << (8 * bytes - 1)) return 0;
  const i64 zeros = (bytes == 8 ? 1022 : 126) - static_cast<i64>(bits >> fraction_bits);
  const u64 significand = (bits << (63 - fraction_bits) | u64{1} << 63) >> 32;
  return zeros < 0 ? -1 : static_cast<i64>(significand >> lesser<i64>(zeros, 32));
}

// 2^(31 - fraction / 2^32). It never rises with the fraction, and is within 3.4e-6.
TS_HOST_DEVICE u32 exp2_of_fraction(u32 fraction) {
  u32 power = 114'090'822 - multiply_high(14'555'373, fraction);
  power = 514'119'775 - multiply_high(power, fraction);
  power = 1'488'326'150 - multiply_high(power, fraction);
  return kFullMass - multiply_high(power, fraction);
}

// 2^(31 - y / 2^25), to the nearest integer.
TS_HOST_DEVICE u32 fixed_exp2(u32 y) {
  const u32 power = exp2_of_fraction(y << 7);
#ifdef __CUDA_ARCH__  // These shifts stop at 32, which saves the test.
  return __funnelshift_rc(power + __funnelshift_lc(kFullMass, 0, y >> 25), 0, y >> 25);
#else
  const u32 halvings = y >> 25 & 31;
  return y >> 30 != 0 ? 0 : (power + (1U << halvings >> 1)) >> halvings;
#endif
}

struct LogitFormat {
  NarrowFloat narrow;
  u64 minus_infinity;
  u64 dead_key;  // Keys from here on are -inf or NaN.

  // A logit as a float32. A float64 first has the row's `greatest` taken from it, which changes no
  // probability and keeps the differences that float32 would round away.
  template <class Bits>
  [[nodiscard]] TS_HOST_DEVICE float widen(Bits bits, [[maybe_unused]] Bits greatest) const {
    if constexpr (sizeof(Bits) == 8) {
      const double below = bits == greatest ? 0 : same_bits<double>(bits) - same_bits<double>(greatest);
      return same_bits<float>(nearest_float(same_bits<u64>(below)));
    } else {
      return narrow.bits == 32 ? same_bits<float>(bits) : narrow.widen(bits);
    }
  }

  [[nodiscard]] TS_HOST_DEVICE bool widens_by_shift() const {
    return narrow.bits == 32 || narrow.fraction_bits == 7;
  }

  // With one branch for them all.
  template <class Bits, int kCount>
  TS_HOST_DEVICE void widen_all(const Bits (&bits)[kCount], Bits greatest, float (&floats)[kCount]) const {
    if (widens_by_shift()) {
      TS_UNROLL
      for (int i = 0; i < kCount; ++i)
        floats[i] = same_bits<float>(static_cast<u32>(bits[i]) << (32 - narrow.bits));
    } else {
      TS_UNROLL
      for (int i = 0; i < kCount; ++i) floats[i] = widen(bits[i], greatest);
    }
  }
};

// floor(total x fraction / 2^32). A draw gives the first token at which the running mass exceeds its share.
TS_HOST_DEVICE u64 share_of(u64 total, u32 fraction) {
  return (total >> 32) * fraction + ((total & ~0U) * fraction >> 32);
}

// One row's parameters; floats are held as bits.
struct Filter {
  u32 temperature;
  u32 top_p;
  u32 min_p;
  i64 uniform;  // The first draw's, from fixed_fraction().
  i64 top_k;    // 0 and -1 are off.

  TS_HOST_DEVICE static bool is_within(u32 bits, u32 highest) {
    return bits <= highest || bits == kFloatSign;
  }
  [[nodiscard]] TS_HOST_DEVICE bool is_valid() const {
    return is_within(temperature, kFloatInfinity) && is_within(top_p, kFloatOne) &&
           is_within(min_p, kFloatOne) && top_k >= -1;
  }

  // How many of `length` tokens the temperature and top-k leave.
  [[nodiscard]] TS_HOST_DEVICE i64 most_tokens(i64 length) const {
    return temperature << 1 == 0 ? 1 : top_k <= 0 ? length : lesser(top_k, length);
  }

  [[nodiscard]] TS_HOST_DEVICE bool has_top_p() const { return top_p != kFloatOne; }
  // 2^32 times top-p. Taking the float below p makes 0.1 keep one of ten equal tokens.
  [[nodiscard]] TS_HOST_DEVICE u32 nucleus_fraction() const {
    return static_cast<u32>(fixed_fraction(greater(top_p & ~kFloatSign, 1U) - 1, 4));
  }
  // The mass that top-p's prefix must reach.
  [[nodiscard]] TS_HOST_DEVICE u64 nucleus_mass(u64 total) const {
    return greater<u64>(share_of(total, nucleus_fraction()), 1);
  }

  [[nodiscard]] TS_HOST_DEVICE u32 least_mass() const {
    return min_p == kFloatOne ? kFullMass : static_cast<u32>(fixed_fraction(min_p, 4) / 2);
  }
};

// Gives the masses of one row.
class Scales {
 public:
  Scales() = default;
  // `greatest` is above -inf.
  TS_HOST_DEVICE Scales(float greatest, u32 temperature) : greatest_(greatest) {
    constexpr u32 kColdest = (127 - 78) << 23;
    constexpr u32 kHottest = (127 + 100) << 23;
    constexpr u64 kLog2eTimes2To54 = 25'989'283'394'227'192;
    const u32 bits = lesser(greater(temperature & ~kFloatSign, kColdest), kHottest);
    const u32 exponent = bits >> 23;
    rate_ = static_cast<u32>(kLog2eTimes2To54 / ((bits & 0x7fffff) | 0x800000));
    units_ = same_bits<float>((2 * 127 + 22 - exponent) << 23);
    floor_ = same_bits<float>(kFloatSign | (exponent + 8) << 23 | 0x400000);
    // From 2^30 units on, every logit with any mass is within a factor of 2, so the difference is exact.
    const bool is_far = (same_bits<u32>(greatest) >> 23 & 255) >= exponent + 8;
    base_ = is_far ? greatest : 0;
    top_ = is_far ? 0 : static_cast<int>(greatest * units_);
  }

  [[nodiscard]] TS_HOST_DEVICE u32 mass(float logit) const { return fixed_exp2(halvings(logit)); }

  // Whether the greatest logit is within about 256 temperatures of zero. If so, near_mass() is a shorter
  // mass().
  [[nodiscard]] TS_HOST_DEVICE bool is_near() const { return base_ == 0; }
  [[nodiscard]] TS_HOST_DEVICE u32 near_mass(float logit) const {
    return fixed_exp2(multiply_high(distance_to(logit) << 4, rate_));
  }

  // How often the greatest mass halves on the way down to this logit's, in units of 2^-25.
  [[nodiscard]] TS_HOST_DEVICE u32 halvings(float logit) const {
    // A mask, since compilers do not vectorise a conversion behind a branch.
    const u32 unless_greatest = u32{logit == greatest_} - 1;
    return multiply_high(distance_to(logit - base_) << 4 & unless_greatest, rate_);
  }

 private:
  static constexpr u32 kMaxDistance = (1U << 28) - 1;  // At least 32 temperatures, where no mass is left.

  // In units, from the greatest logit. NaN gives the floor too.
  [[nodiscard]] TS_HOST_DEVICE u32 distance_to(float above_base) const {
    const auto units = static_cast<int>(greater_number(floor_, above_base) * units_);
    return lesser(static_cast<u32>(top_) - static_cast<u32>(units), kMaxDistance);
  }

  float greatest_;
  float base_;
  float floor_;  // 1.5 x 2^30 units below the base.
  float units_;  // In 1.
  int top_;      // The greatest logit's units above the base.
  u32 rate_;     // 2^31 log2(e) over the temperature's significand.
};

}  // namespace ts
