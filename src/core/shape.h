// Shapes, and arithmetic on sizes that may be a compiler's symbols.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <span>
#include <string>

#include "core/base.h"
#include "tensorsort/generic.h"

namespace ts {

inline constexpr int kMaxRank = TS_MAX_RANK;
inline constexpr int kMaxElementsLog2 = 48;

class Shape {
 public:
  Shape(std::span<const i64> sizes) : rank_(static_cast<int>(sizes.size())) {
    std::ranges::copy(sizes, sizes_);
  }
  Shape(std::initializer_list<i64> sizes) : Shape(std::span(sizes)) {}
  // Copies only the axes in use: all 64 would take a good part of a short call.
  Shape(const Shape& other) : Shape(std::span(other.begin(), other.end())) {}
  Shape& operator=(const Shape&) = default;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] const i64* begin() const { return sizes_; }
  [[nodiscard]] const i64* end() const { return sizes_ + rank_; }
  i64& operator[](int axis) { return sizes_[axis]; }

  void append(i64 size) { sizes_[rank_++] = size; }
  void remove(int axis) { std::shift_left(sizes_ + axis, sizes_ + rank_--, 1); }

 private:
  int rank_;
  i64 sizes_[kMaxRank];
};

std::string shape_text(std::span<const i64> shape);

// Sizes that are known saturate at the greatest i64. A symbol is less than any size, so it passes a check of
// an upper limit.
class SizeArithmetic {
 public:
  using Combine = decltype(ts_arguments::combine);
  SizeArithmetic(Combine combine, void* argument) : combine_(combine), argument_(argument) {}

  [[nodiscard]] bool is_known(i64 size) const { return combine_ == nullptr || !TS_IS_SYMBOL(size); }
  [[nodiscard]] bool differ(i64 a, i64 b) const { return a != b && is_known(a) && is_known(b); }

  [[nodiscard]] i64 add(i64 a, i64 b) const { return apply(TS_SIZE_ADD, a, b); }
  [[nodiscard]] i64 min(i64 a, i64 b) const { return apply(TS_SIZE_MIN, a, b); }
  [[nodiscard]] i64 max(i64 a, i64 b) const { return apply(TS_SIZE_MAX, a, b); }
  [[nodiscard]] i64 product(std::span<const i64> sizes) const;

  [[nodiscard]] bool differ(std::span<const i64> a, std::span<const i64> b) const {
    return !std::ranges::equal(a, b, [&](i64 one, i64 other) { return !differ(one, other); });
  }
  void require_shape(const char* name, std::span<const i64> actual, std::span<const i64> wanted) const;

 private:
  [[nodiscard]] i64 apply(int arithmetic, i64 a, i64 b) const;

  Combine combine_;
  void* argument_;
};

}  // namespace ts
