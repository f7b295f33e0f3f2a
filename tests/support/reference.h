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
  // Sorting these, and not indices, keeps the comparisons of a long row in the cache.
  struct Element {
    Exact number;
    std::int64_t index;
  };
  std::vector<Element> elements;
  elements.reserve(row.size());
  for (const Bits bits : row) {
    const Exact number = type.exact(bits);
    elements.push_back(
        {by_magnitude && number.nearest < 0 ? number.times(-1) : number, std::ssize(elements)});
  }

  const auto total_less = [&](Bits a, Bits b) {
    if (by_magnitude) return (a & ~type.sign()) < (b & ~type.sign());
    const bool a_negative = (a & type.sign()) != 0;
    const bool b_negative = (b & type.sign()) != 0;
    if (a_negative != b_negative) return a_negative;
    return a_negative ? a > b : a < b;
  };
  const auto comes_before = [&](const Element& a, const Element& b) {
    if (options.nan == ts::Nan::total && type.is_float()) {
      return options.descending ? total_less(row[b.index], row[a.index])
                                : total_less(row[a.index], row[b.index]);
    }
    const bool a_nan = std::isnan(a.number.nearest);
    const bool b_nan = std::isnan(b.number.nearest);
    const bool nans_first = options.descending && options.nan == ts::Nan::largest;
    if (a_nan || b_nan) return nans_first ? a_nan && !b_nan : b_nan && !a_nan;
    return options.descending ? a.number > b.number : a.number < b.number;
  };

  std::ranges::stable_sort(elements, comes_before);
  std::vector<std::int64_t> order(row.size());
  std::ranges::transform(elements, order.begin(), &Element::index);
  return order;
}

}  // namespace test
