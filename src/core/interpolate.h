// Linear interpolation between two elements, to within one unit in the last place. It is integer arithmetic,
// so that every back end rounds alike.
#pragma once

#include "core/number_format.h"

namespace ts {

TS_HOST_DEVICE NumberFormat float64_format() { return {64, 52, true, false, true}; }
TS_HOST_DEVICE NumberFormat float32_format() { return {32, 23, true, false, true}; }

// The bits of some float64s.
inline constexpr u64 kFloat64Half = 0x3fe0000000000000;
inline constexpr u64 kFloat64Nan = 0x7ff8000000000000;

// A finite number with a significand of 128 bits, which holds the product of any two elements exactly.
struct LongFloat {
  bool is_negative;
  int exponent;  // As in Unpacked.
  u64 high;
  u64 low;

  TS_HOST_DEVICE static LongFloat of(const Unpacked& number) {
    return {number.is_negative, number.exponent, number.significand, 0};
  }

  TS_HOST_DEVICE static LongFloat product(const Unpacked& a, const Unpacked& b) {
    constexpr u64 kLow = 0xffffffff;
    const u64 x = a.significand;
    const u64 y = b.significand;
    const u64 middle = (x >> 32) * (y & kLow) + ((x & kLow) * (y & kLow) >> 32);
    const u64 high =
        (x >> 32) * (y >> 32) + (middle >> 32) + (((x & kLow) * (y >> 32) + (middle & kLow)) >> 32);
    return LongFloat{a.is_negative != b.is_negative, a.exponent + b.exponent + 1, high, x * y}.normalized();
  }

  // Exact unless the exponents are far apart.
  [[nodiscard]] TS_HOST_DEVICE LongFloat plus(const LongFloat& other) const {
    const bool is_smaller = exponent != other.exponent ? exponent < other.exponent
                            : high != other.high       ? high < other.high
                                                       : low < other.low;
    const int top = greater(exponent, other.exponent) + 1;
    const LongFloat large = (is_smaller ? other : *this).with_exponent(top);
    const LongFloat small = (is_smaller ? *this : other).with_exponent(top);
    const bool adds = large.is_negative == small.is_negative;
    const u64 sum_low = adds ? large.low + small.low : large.low - small.low;
    const u64 sum_high = adds ? large.high + small.high + (sum_low < large.low ? 1 : 0)
                              : large.high - small.high - (large.low < small.low ? 1 : 0);
    return LongFloat{large.is_negative, top, sum_high, sum_low}.normalized();
  }

  // The lowest bit stands for all that are dropped, so that it still rounds the right way.
  [[nodiscard]] TS_HOST_DEVICE Unpacked shortened() const {
    return {is_negative, false, exponent, high | (low != 0 ? 1 : 0)};
  }

 private:
  [[nodiscard]] TS_HOST_DEVICE LongFloat normalized() const {
    if ((high | low) == 0) return {false, -Unpacked::kInfiniteExponent, 0, 0};
    const u64 top = high != 0 ? high : low;
    const u64 rest = high != 0 ? low : 0;
    const int zeros = count_leading_zeros(top);
    return {is_negative, exponent - zeros - (high != 0 ? 0 : 64), top << zeros | rest >> 1 >> (63 - zeros),
            rest << zeros};
  }

  // For a greater exponent.
  [[nodiscard]] TS_HOST_DEVICE LongFloat with_exponent(int wanted) const {
    const int shift = wanted - exponent;
    if (shift >= 64) return {is_negative, wanted, 0, shift >= 128 ? 0 : high >> (shift - 64)};
    return {is_negative, wanted, high >> shift, high << (64 - shift) | low >> shift};
  }
};

// The number `fraction` of the way from `lower` to `upper`. If `to` is no float, it is the same as `from`,
// and its highest value stands for NaN.
TS_HOST_DEVICE u64 interpolate(const NumberFormat& from, const NumberFormat& to, u64 lower, u64 upper,
                               u64 fraction) {
  const NumberFormat wide = float64_format();
  const auto nan = [&] { return to.is_float() ? to.nearest(wide.unpack(kFloat64Nan)) : to.highest(); };
  if (fraction == kFloat64Nan) return nan();
  const Unpacked low = from.unpack(lower);
  const Unpacked high = from.unpack(upper);
  const bool are_equal = lower == upper || (low.significand | high.significand) == 0;
  if (fraction == 0 || are_equal) return convert(from, to, lower);

  // From the nearer end, terms cancel only where their exponents are close, and their sum is then exact.
  const bool starts_low = fraction < kFloat64Half;
  Unpacked step = wide.unpack(fraction);
  if (!starts_low) {
    step.significand = 0 - step.significand;
    const int zeros = step.significand == 0 ? 0 : count_leading_zeros(step.significand);
    step = {false, false, -1 - zeros, step.significand << zeros};
  }
  if (!to.is_float()) {
    const LongFloat way =
        LongFloat::product(step, NumberFormat{64, 0, false, false, false}.unpack(upper - lower));
    const u64 units = way.exponent < 0 ? 0 : way.high >> (63 - way.exponent);
    return starts_low ? lower + units : upper - units;
  }
  const bool low_is_infinite = low.exponent == Unpacked::kInfiniteExponent;
  const bool high_is_infinite = high.exponent == Unpacked::kInfiniteExponent;
  if (low_is_infinite && high_is_infinite) return nan();
  if (low_is_infinite || high_is_infinite) return to.nearest(low_is_infinite ? low : high);
  Unpacked start = starts_low ? low : high;
  const LongFloat partial = LongFloat::of(start).plus(LongFloat::product(step, starts_low ? high : low));
  start.is_negative = !start.is_negative;
  return to.nearest(partial.plus(LongFloat::product(step, start)).shortened());
}

}  // namespace ts
