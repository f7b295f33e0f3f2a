// Where a quantile lies among sorted elements.
#pragma once

#include <cmath>

#include "core/interpolate.h"
#include "core/narrow_float.h"

namespace ts {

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
  const double share = is_float32 ? same_bits<float>(static_cast<u32>(q)) : same_bits<double>(q);
  if (count == 0 || !(share >= 0 && share <= 1)) return {0, kFloat64Nan};
  const i64 factor = method == RankMethod::kInvertedCdf ? count : count - 1;
  // A compiler could fuse a plain product with the subtraction below, and so skip its rounding.
  double position = fma(share, static_cast<double>(factor), 0.0);
  if (is_float32 && factor <= 1 << 24) position = static_cast<float>(position);
  const auto whole = static_cast<i64>(position);
  const auto fraction = same_bits<u64>(position - static_cast<double>(whole));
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

}  // namespace ts
