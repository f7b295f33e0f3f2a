#include "core/overlap.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "core/error.h"

namespace ts {
namespace {

// Views made by slicing are settled in a few steps. Past this many, the answer is "may overlap".
constexpr i64 kMaxSearchSteps = 1 << 20;

// Decides whether a sum of bounded multiples of strides can land in a window.
class StrideSearch {
 public:
  void add_axes_of(const Tensor& tensor) {
    for (int axis = 0; axis < tensor.rank; ++axis) {
      const i64 stride = std::abs(tensor.strides[axis]) * tensor.item_bytes;
      if (stride == 0) continue;
      const auto at = std::ranges::lower_bound(terms_, stride, std::greater{}, &Term::stride);
      const bool merges = at != terms_.end() && at->stride == stride;
      (merges ? at : terms_.insert(at, {stride, 0}))->most += tensor.shape[axis] - 1;
      reach_ += stride * (tensor.shape[axis] - 1);
    }
  }

  bool may_reach(i64 low, i64 high) { return search(0, reach_, low, high); }

 private:
  struct Term {
    i64 stride;
    i64 most;
  };

  bool search(size_t depth, i64 reach, i64 low, i64 high) {
    if (high < 0 || low > reach) return false;
    if (depth == terms_.size() || ++steps_ > kMaxSearchSteps) return true;
    const auto [stride, most] = terms_[depth];
    const i64 rest = reach - stride * most;
    const i64 last = std::min(most, high / stride);
    for (i64 times = ceil_div(std::max<i64>(low - rest, 0), stride); times <= last; ++times) {
      if (search(depth + 1, rest, low - times * stride, high - times * stride)) return true;
    }
    return false;
  }

  std::vector<Term> terms_;  // Largest stride first.
  i64 reach_ = 0;
  i64 steps_ = 0;
};

bool may_overlap(const Tensor& a, const Tensor& b) {
  if (a.count == 0 || b.count == 0) return false;
  const auto address = [](const Tensor& tensor) { return reinterpret_cast<std::intptr_t>(tensor.data); };
  const Extent of_a = a.extent();
  const Extent of_b = b.extent();
  const i64 a_first = address(a) + of_a.begin;
  const i64 b_end = address(b) + of_b.end;
  if (b_end <= a_first || address(a) + of_a.end <= address(b) + of_b.begin) return false;

  // Walk up from a's lowest element and down from b's highest until the two share a byte.
  StrideSearch search;
  search.add_axes_of(a);
  search.add_axes_of(b);
  const i64 distance = b_end - b.item_bytes - a_first;
  return search.may_reach(distance - a.item_bytes + 1, distance + b.item_bytes - 1);
}

}  // namespace

bool same_elements(const Tensor& a, const Tensor& b) {
  if (a.data != b.data || a.item_bytes != b.item_bytes || a.count != b.count || a.count == 0) return false;
  const Layout of_a = a.walk();
  const Layout of_b = b.walk();
  return std::equal(
      of_a.axes, of_a.axes + of_a.rank, of_b.axes, of_b.axes + of_b.rank,
      [](const Axis& x, const Axis& y) { return x.size == y.size && x.stride.of[0] == y.stride.of[0]; });
}

void require_no_self_overlap(const Tensor& result) {
  if (result.count == 0) return;
  // Each axis must step over all that the faster axes span.
  for (int axis = 0; axis < result.rank; ++axis) {
    if (result.shape[axis] == 1) continue;
    const i64 stride = std::abs(result.strides[axis]);
    i64 spanned = 0;
    for (int other = 0; other < result.rank; ++other) {
      const i64 other_stride = std::abs(result.strides[other]);
      if (other != axis && other_stride <= stride) spanned += other_stride * (result.shape[other] - 1);
    }
    if (stride <= spanned) {
      fail(TS_ERROR_VALUE, result.name, " has shape ", shape_text(result.sizes()), " and strides ",
           shape_text({result.strides, result.sizes().size()}),
           ", so it may overlap itself; each element needs its own memory");
    }
  }
}

void require_disjoint(const Tensor& result, const Tensor& other) {
  if (may_overlap(result, other)) {
    fail(TS_ERROR_VALUE, result.name, " overlaps ", other.name,
         "; a result may be an input itself, and must otherwise have its own memory");
  }
}

}  // namespace ts
