// The right answer, by comparing numbers: slow, and sharing nothing with the library.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "support/key_types.h"

namespace test {

inline std::vector<std::int64_t> reference_argsort(const KeyType& type, const std::vector<Bits>& row,
                                                   const ts::SortOptions& options) {
  const bool by_magnitude = options.by == ts::By::abs;
  std::vector<Exact> numbers(row.size());
  std::ranges::transform(row, numbers.begin(), [&](Bits bits) {
    const Exact number = type.exact(bits);
    return by_magnitude && number.nearest < 0 ? number.times(-1) : number;
  });

  const auto total_less = [&](Bits a, Bits b) {
    if (by_magnitude) return (a & ~type.sign()) < (b & ~type.sign());
    const bool a_negative = (a & type.sign()) != 0;
    const bool b_negative = (b & type.sign()) != 0;
    if (a_negative != b_negative) return a_negative;
    return a_negative ? a > b : a < b;
  };
  const auto comes_before = [&](std::int64_t a, std::int64_t b) {
    if (options.nan == ts::Nan::total && type.is_float()) {
      return options.descending ? total_less(row[b], row[a]) : total_less(row[a], row[b]);
    }
    const bool a_nan = std::isnan(numbers[a].nearest);
    const bool b_nan = std::isnan(numbers[b].nearest);
    const bool nans_first = options.descending && options.nan == ts::Nan::largest;
    if (a_nan || b_nan) return nans_first ? a_nan && !b_nan : b_nan && !a_nan;
    return options.descending ? numbers[a] > numbers[b] : numbers[a] < numbers[b];
  };

  std::vector<std::int64_t> order(row.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, comes_before);
  return order;
}

}  // namespace test
