// Where a quantile lies among sorted elements, and the interpolation between two of them. All is integer
// arithmetic, so that every back end rounds alike.
#pragma once

#include "core/number_format.h"

namespace ts {

TS_HOST_DEVICE NumberFormat float64_format() { return {64, 52, true, false, true}; }
TS_HOST_DEVICE NumberFormat float32_format() { return {32, 23, true, false, true}; }

// The bits of some float64s.
inline constexpr u64 kFloat64Half = 0x3fe0000000000000;
inline constexpr u64 kFloat64One = 0x3ff0000000000000;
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
    const u64 high = (x >> 32) * (y >> 32) + (middle >> 32) + (((x & kLow) * (y >> 32) + (middle & kLow)) >> 32);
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

// The first six are NumPy's, and have the numbers of TS_QUANTILE_*.
enum class RankMethod { kLinear, kLower, kHigher, kNearest, kMidpoint, kInvertedCdf, kGivenRank };

// A quantile lies `fraction` of the way from the element of this rank, from 0, to the next.
struct QuantilePlace {
  i64 rank;
  u64 fraction;  // A float64. It is kFloat64Nan, with a rank of 0, if there is no such quantile.

  [[nodiscard]] TS_HOST_DEVICE bool exists() const { return fraction != kFloat64Nan; }
  [[nodiscard]] TS_HOST_DEVICE i64 upper_rank() const { return rank + (fraction != 0 && exists() ? 1 : 0); }
};

// `q` holds the bits of a float32 or a float64. As in NumPy, its product with the count is rounded to that
// type; but to float64 if a float32 could not tell the ranks apart.
TS_HOST_DEVICE QuantilePlace place_quantile(RankMethod method, u64 q, bool is_float32, i64 count) {
  const NumberFormat wide = float64_format();
  const Unpacked share = (is_float32 ? float32_format() : wide).unpack(q);
  const bool is_valid = !share.is_nan && (share.significand == 0 || wide.nearest(share) <= kFloat64One);
  if (count == 0 || !is_valid) return {0, kFloat64Nan};
  const i64 factor = method == RankMethod::kInvertedCdf ? count : count - 1;
  const NumberFormat rounding = is_float32 && factor <= 1 << 24 ? float32_format() : wide;
  const Unpacked exact =
      LongFloat::product(share, NumberFormat{64, 0, false, false, false}.unpack(factor)).shortened();
  Unpacked position = rounding.unpack(rounding.nearest(exact));
  i64 whole = 0;
  if (position.exponent >= 0) {
    whole = static_cast<i64>(position.significand >> (63 - position.exponent));
    const u64 rest = position.significand << (position.exponent + 1);
    const int zeros = rest == 0 ? 0 : count_leading_zeros(rest);
    position = {false, false, rest == 0 ? -Unpacked::kInfiniteExponent : -1 - zeros, rest << zeros};
  }
  const u64 fraction = wide.nearest(position);
  const int rounded_up = fraction != 0 ? 1 : 0;
  switch (method) {
    case RankMethod::kLower: return {whole, 0};
    case RankMethod::kHigher: return {whole + rounded_up, 0};
    case RankMethod::kNearest: return {whole + (fraction + (whole & 1) > kFloat64Half ? 1 : 0), 0};
    case RankMethod::kMidpoint: return {whole, fraction != 0 ? kFloat64Half : 0};
    case RankMethod::kInvertedCdf: return {greater<i64>(whole + rounded_up - 1, 0), 0};
    default: return {whole, fraction};
  }
}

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
    const LongFloat way = LongFloat::product(step, NumberFormat{64, 0, false, false, false}.unpack(upper - lower));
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
