// The shaders' form of core/quantile.h and core/interpolate.h, which explain it.
#pragma once

#include "common/number_format.slang"

static const uint kFloat64Code = 52 | 3 << kFormatSizeShift | kFormatIsSigned | kFormatHasInfinity;
static const uint kFloat32Code = 23 | 2 << kFormatSizeShift | kFormatIsSigned | kFormatHasInfinity;
static const uint kUint64Code = 3 << kFormatSizeShift;

U64 float64_half() { return U64(0x3fe00000, 0); }
U64 float64_nan() { return U64(0x7ff80000, 0); }

uint leading_zeros(U64 value) { return select(value.high != 0, 32 - bit_length(value.high), 64 - bit_length(value.low)); }
U64 wide_product(uint a, uint b) { return U64(multiply_high(a, b), a * b); }

// The number that `bits` stand for after a binary point.
Unpacked after_point(U64 bits) {
  if (bits.is_zero()) return Unpacked(false, false, -kInfiniteExponent, bits);
  return Unpacked(false, false, -1 - int(leading_zeros(bits)), bits << leading_zeros(bits));
}

struct LongFloat {
  bool is_negative;
  int exponent;
  U64 high;
  U64 low;

  LongFloat normalized() {
    if ((high | low).is_zero()) return LongFloat(false, -kInfiniteExponent, high, low);
    const U64 top = pick(high.is_zero(), low, high);
    const U64 rest = pick(high.is_zero(), U64(0, 0), low);
    const uint zeros = leading_zeros(top);
    return LongFloat(is_negative, exponent - int(zeros) - select(high.is_zero(), 64, 0),
                     top << zeros | pick(zeros == 0, U64(0, 0), rest >> (64 - zeros & 63)), rest << zeros);
  }

  LongFloat with_exponent(int wanted) {
    const uint shift = uint(wanted - exponent);
    if (shift >= 64) return LongFloat(is_negative, wanted, U64(0, 0), pick(shift >= 128, U64(0, 0), high >> (shift & 63)));
    return LongFloat(is_negative, wanted, high >> shift, high << (64 - shift) | low >> shift);
  }

  Unpacked shortened() { return Unpacked(is_negative, false, exponent, high | U64(0, uint(!low.is_zero()))); }
};

LongFloat product(Unpacked a, Unpacked b) {
  const U64 x = a.significand;
  const U64 y = b.significand;
  const U64 middle = wide_product(x.high, y.low) + U64(0, multiply_high(x.low, y.low));
  const U64 other = wide_product(x.low, y.high) + U64(0, middle.low);
  const U64 high = wide_product(x.high, y.high) + U64(0, middle.high) + U64(0, other.high);
  return LongFloat(a.is_negative != b.is_negative, a.exponent + b.exponent + 1, high, U64(other.low, x.low * y.low)).normalized();
}

LongFloat sum(LongFloat a, LongFloat b) {
  const int top = max(a.exponent, b.exponent) + 1;
  LongFloat large = a.with_exponent(top);
  LongFloat small = b.with_exponent(top);
  if (either(large.high < small.high, both(large.high == small.high, large.low < small.low))) {
    const LongFloat lesser_one = large;
    large = small;
    small = lesser_one;
  }
  const bool adds = a.is_negative == b.is_negative;
  const U64 low = pick(adds, large.low + small.low, large.low - small.low);
  const U64 high = pick(adds, large.high + small.high + U64(0, uint(low < large.low)),
                        large.high - small.high - U64(0, uint(large.low < small.low)));
  return LongFloat(large.is_negative, top, high, low).normalized();
}

struct QuantilePlace {
  U64 rank;
  U64 fraction;
};

QuantilePlace place_quantile(uint method, NumberFormat format, U64 q, U64 count) {
  const NumberFormat wide = NumberFormat(kFloat64Code);
  const U64 zero = U64(0, 0);
  const Unpacked share = format.unpack(q);
  const bool is_too_large = either(share.exponent > 0, both(share.exponent == 0, !(share.significand == U64(1u << 31, 0))));
  if (count.is_zero() || share.is_nan || is_too_large || both(share.is_negative, !share.significand.is_zero()))
    return QuantilePlace(zero, float64_nan());
  const U64 factor = count - U64(0, uint(method != kInvertedCdf));
  const NumberFormat rounding = NumberFormat(select(both(format.size_bits() == 2, !(U64(0, 1u << 24) < factor)), kFloat32Code, kFloat64Code));
  Unpacked position = rounding.unpack(rounding.nearest(product(share, NumberFormat(kUint64Code).unpack(factor)).shortened()));
  U64 whole = zero;
  if (position.exponent >= 0) {
    whole = position.significand >> uint(63 - position.exponent);
    position = after_point(position.significand << uint(position.exponent + 1));
  }
  const U64 fraction = wide.nearest(position);
  const U64 next = whole + U64(0, uint(!fraction.is_zero()));
  if (method == kLinear) return QuantilePlace(whole, fraction);
  if (method == kMidpoint) return QuantilePlace(whole, pick(fraction.is_zero(), zero, float64_half()));
  if (method == kInvertedCdf) return QuantilePlace(next - U64(0, uint(!next.is_zero())), zero);
  const bool rounds_up = either(method == kHigher, both(method == kNearest, float64_half() < fraction + U64(0, whole.low & 1)));
  return QuantilePlace(pick(rounds_up, next, whole), zero);
}

// For a `to` that is a float.
Unpacked interpolate_floats(Unpacked low, Unpacked high, Unpacked step, bool starts_low) {
  if (both(low.exponent == kInfiniteExponent, high.exponent == kInfiniteExponent)) return Unpacked(false, true, 0, U64(1u << 31, 0));
  if (low.exponent == kInfiniteExponent) return low;
  if (high.exponent == kInfiniteExponent) return high;
  Unpacked start = starts_low ? low : high;
  const LongFloat partial = sum(LongFloat(start.is_negative, start.exponent, start.significand, U64(0, 0)), product(step, starts_low ? high : low));
  start.is_negative = !start.is_negative;
  return sum(partial, product(step, start)).shortened();
}

U64 interpolate(NumberFormat from, NumberFormat to, U64 lower, U64 upper, U64 fraction) {
  Unpacked result = from.unpack(lower);
  const Unpacked high = from.unpack(upper);
  Unpacked step = NumberFormat(kFloat64Code).unpack(fraction);
  if (step.is_nan) {
    if (!to.is_float()) return to.highest();
    result = step;
  } else if (fraction.is_zero() || lower == upper || (result.significand | high.significand).is_zero()) {
    if (!to.is_float()) return from.extend(lower);
  } else {
    const bool starts_low = fraction < float64_half();
    if (!starts_low) step = after_point(U64(0, 0) - step.significand);
    if (!to.is_float()) {
      const LongFloat way = product(step, NumberFormat(kUint64Code).unpack(upper - lower));
      const U64 units = pick(way.exponent < 0, U64(0, 0), way.high >> uint(63 - way.exponent & 63));
      return pick(starts_low, lower + units, upper - units);
    }
    result = interpolate_floats(result, high, step, starts_low);
  }
  return to.nearest(result);
}
