// A quicker way to the bits of interpolate(), by Ziv's (1991) test: an estimate with a known error stands if
// both ends of that error round alike. A float64 result takes Dekker's (1971) exact sums and products.
#pragma once

#include <cmath>

#include "core/interpolate.h"
#include "core/narrow_float.h"

namespace ts {

// A number as the exact sum of two doubles.
struct DoubleDouble {
  double high;
  double low;

  TS_HOST_DEVICE static DoubleDouble sum(double a, double b) {
    const double high = a + b;
    const double of_b = high - a;
    return {high, (a - (high - of_b)) + (b - of_b)};
  }

  TS_HOST_DEVICE static DoubleDouble product(double a, double b) {
#if defined(FP_FAST_FMA) || defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
    // A plain product could be fused with a later sum, which would then not be exact.
    const double high = fma(a, b, 0.0);
    return {high, fma(a, b, -high)};
#else
    const auto halves = [](double number) {
      const double scaled = number * (0x1p27 + 1);
      const double top = scaled - (scaled - number);
      return DoubleDouble{top, number - top};
    };
    const double high = a * b;
    const DoubleDouble x = halves(a);
    const DoubleDouble y = halves(b);
    return {high, ((x.high * y.high - high) + x.high * y.low + x.low * y.high) + x.low * y.low};
#endif
  }
};

// NaN for an element that a double may not hold, and for the floats that would take longer to convert.
TS_HOST_DEVICE double exact_double(const NumberFormat& format, u64 bits) {
  if (format.is_float() && format.bits >= 32)
    return format.bits == 64 ? same_bits<double>(bits) : same_bits<float>(static_cast<u32>(bits));
  constexpr i64 kMost = i64{1} << 53;
  const auto number = static_cast<i64>(format.extend(bits));
  const bool is_exact = !format.is_float() && number >= (format.is_signed ? -kMost : 0) && number <= kMost;
  return is_exact ? static_cast<double>(number) : same_bits<double>(kFloat64Nan);
}

// Returns false if it cannot tell, as for any NaN. `result` is then unspecified.
template <class Float>
TS_HOST_DEVICE bool estimate_between(double lower, double upper, double fraction, Float& result) {
  result = static_cast<Float>(lower);
  if (lower == upper) return fraction >= 0;
  // Within these bounds, nothing below overflows, or underflows by enough to matter.
  const double size = fabs(lower) + fabs(upper);
  if (!(size > 0x1p-500 && size < 0x1p500)) return false;
  // A midpoint is often a tie, which the test could never settle.
  if (fraction == 0.5 && (sizeof(Float) == 8 || DoubleDouble::sum(lower, upper).low == 0)) {
    result = static_cast<Float>((lower + upper) / 2);
    return true;
  }
  const DoubleDouble way = DoubleDouble::sum(upper, -lower);
  DoubleDouble estimate = {lower + fraction * way.high, 0};
  if (sizeof(Float) == 8) {
    const DoubleDouble step = DoubleDouble::product(fraction, way.high);
    estimate = DoubleDouble::sum(lower, step.high);
    estimate.low += step.low + fraction * way.low;
  }
  const double error = size * (sizeof(Float) == 8 ? 0x1p-98 : 0x1p-49);
  result = static_cast<Float>(estimate.high + (estimate.low - error));
  return result == static_cast<Float>(estimate.high + (estimate.low + error)) && result != 0;
}

// The same for any types, with the arguments of interpolate().
TS_HOST_DEVICE bool quick_interpolate(const NumberFormat& from, const NumberFormat& to, u64 lower, u64 upper,
                                      u64 fraction, u64& result) {
  if (!to.is_float() || to.bits < 32) return false;
  const double low = exact_double(from, lower);
  const double high = exact_double(from, upper);
  double wide = 0;
  float narrow = 0;
  const bool is_known = to.bits == 64 ? estimate_between(low, high, same_bits<double>(fraction), wide)
                                      : estimate_between(low, high, same_bits<double>(fraction), narrow);
  result = to.bits == 64 ? same_bits<u64>(wide) : same_bits<u32>(narrow);
  return is_known;
}

// The exact method is long, and seldom runs.
#if defined(__CUDACC__) || defined(__HIP__)
__attribute__((host, device, noinline))
#endif
inline u64
interpolate_slowly(NumberFormat from, NumberFormat to, u64 lower, u64 upper, u64 fraction) {
  return interpolate(from, to, lower, upper, fraction);
}

// If the fraction is 0, `upper` must be the same number as `lower`.
TS_HOST_DEVICE u64 value_between(const NumberFormat& from, const NumberFormat& to, u64 lower, u64 upper,
                                 u64 fraction) {
  u64 result = 0;
  return quick_interpolate(from, to, lower, upper, fraction, result)
             ? result
             : interpolate_slowly(from, to, lower, upper, fraction);
}

}  // namespace ts
