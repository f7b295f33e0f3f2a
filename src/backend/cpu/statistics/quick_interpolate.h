// A quicker way to the bits of interpolate() in core/quantile.h, by Ziv's (1991) test: an estimate with a known
// error stands if both ends of that error round alike. A float64 result takes Dekker's (1971) exact products.
#pragma once

#include <cmath>
#include <optional>

#include "core/narrow_float.h"
#include "core/number_format.h"

namespace ts::cpu {

// NaN for an element that a double may not hold, and for the floats that would take longer to convert.
template <class Raw>
double exact_double(const NumberFormat& format, Raw bits) {
  if (!format.is_float()) {
    const auto number = static_cast<i64>(format.extend(bits));
    constexpr i64 kMost = i64{1} << 53;
    return number >= (format.is_signed ? -kMost : 0) && number <= kMost ? static_cast<double>(number) : NAN;
  }
  if constexpr (sizeof(Raw) >= 4) return same_bits<std::conditional_t<sizeof(Raw) == 8, double, float>>(bits);
  return NAN;
}

// A number as the exact sum of two doubles.
struct DoubleDouble {
  double high;
  double low;

  static DoubleDouble sum(double a, double b) {
    const double high = a + b;
    const double of_b = high - a;
    return {high, (a - (high - of_b)) + (b - of_b)};
  }

  static DoubleDouble product(double a, double b) {
    const double high = a * b;
#ifdef FP_FAST_FMA
    // Here a compiler may fuse the steps below, which would make them inexact.
    return {high, std::fma(a, b, -high)};
#else
    const auto halves = [](double number) {
      const double scaled = number * (0x1p27 + 1);
      const double top = scaled - (scaled - number);
      return DoubleDouble{top, number - top};
    };
    const DoubleDouble x = halves(a);
    const DoubleDouble y = halves(b);
    return {high, ((x.high * y.high - high) + x.high * y.low + x.low * y.high) + x.low * y.low};
#endif
  }
};

// Empty if it cannot tell, as for any NaN or infinity.
template <class Float>
std::optional<Float> quick_interpolate(double lower, double upper, double fraction) {
  if (lower == upper && fraction >= 0) return static_cast<Float>(lower);
  // Within these bounds, nothing below overflows, or underflows by enough to matter.
  const double size = std::abs(lower) + std::abs(upper);
  if (!(size > 0x1p-500 && size < 0x1p500)) return std::nullopt;
  const DoubleDouble way = DoubleDouble::sum(upper, -lower);
  if (fraction == 0.5 && (sizeof(Float) == 8 || DoubleDouble::sum(lower, upper).low == 0))
    return static_cast<Float>((lower + upper) / 2);
  double estimate = lower + fraction * way.high;
  double rest = 0;
  double error = size * 0x1p-49;
  if (sizeof(Float) == 8) {
    const DoubleDouble step = DoubleDouble::product(fraction, way.high);
    const DoubleDouble sum = DoubleDouble::sum(lower, step.high);
    estimate = sum.high;
    rest = sum.low + step.low + fraction * way.low;
    error = size * 0x1p-98;
  }
  const auto below = static_cast<Float>(estimate + (rest - error));
  return below == static_cast<Float>(estimate + (rest + error)) && below != 0 ? std::optional(below) : std::nullopt;
}

}  // namespace ts::cpu
