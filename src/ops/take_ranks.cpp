#include "ops/take_ranks.h"

#include "core/dtype.h"
#include "core/error.h"

namespace ts {
namespace {

// From this rank on, and past a quarter of the row, sorting finds the k-th element sooner than selecting all
// that come before it.
constexpr i64 kMinRankBySort = 8;
// A row with this many results is too long for any cache near a GPU's cores.
constexpr i64 kMinValuesBySort = 16'384;

}  // namespace

void require_k(const Arguments& arguments, const Rows& rows, i64 least) {
  const i64 k = arguments.integer("k");
  const SizeArithmetic& sizes = arguments.sizes();
  if (!sizes.is_known(k)) return;
  if (!sizes.is_known(rows.length)) {
    if (k < least) fail(TS_ERROR_VALUE, "k is ", k, "; use ", least, " or more");
  } else if (rows.length < least) {
    fail(TS_ERROR_VALUE, "k is ", k, " but the axis is empty");
  } else if (k < least || k > rows.length) {
    fail(TS_ERROR_VALUE, "k is ", k, " but the axis has ", rows.length, " elements; use ", least, " to ",
         rows.length);
  }
}

void take_ranks(Steps& steps, const Ranks& ranks, const Tensor& x, Windows windows, const Tensor* values,
                const Tensor& indices) {
  const i64 length = x.row_length();
  const bool is_ragged = windows.lengths != nullptr || windows.starts != nullptr;
  const bool is_whole_sort = ranks.first == 0 && ranks.k == length && ranks.sorted && !is_ragged;
  if (is_whole_sort) return steps.sort(ranks.codec, x, values, &indices);
  Select job = {last_axis_rows(ranks.codec, x, values, &indices),
                ranks.k,
                ranks.sorted,
                steps.per_row(windows.lengths),
                ranks.filler,
                nullptr,
                steps.per_row(windows.starts)};
  if (windows.starts != nullptr && !steps.primitives().selects_from_starts()) {
    const Tensor shifted = steps.scratch(x.dtype, x);
    const Tensor lengths = steps.scratch(kInt64, x, 1);
    Select shift = job;
    shift.row = last_axis_rows(ranks.codec, x, &shifted, &lengths);
    steps.run(&Primitives::shift_to_starts, shift);
    take_ranks(steps, ranks, shifted, {&lengths}, values, indices);
    return steps.run(&Primitives::add_starts, job);
  }
  const bool is_deep_in_row = ranks.first >= kMinRankBySort && ranks.k > length / 4;
  const Selection selection =
      ranks.in_place || is_deep_in_row ? Selection::kNone : steps.primitives().selection(job, steps.queue());
  const bool is_enough =
      selection == Selection::kAnyOrder || (selection == Selection::kInIndexOrder && !ranks.sorted);
  if (is_enough && ranks.first == 0)
    return steps.run(&Primitives::select_workspace, &Primitives::select, job);

  const auto wanted_of = [&](const Tensor& order) {
    const Tensor wanted = order.slice(x.rank - 1, ranks.first, ranks.k - ranks.first);
    if (!ranks.sorted) steps.sort(unsigned_order(wanted), wanted, &wanted, nullptr);
    return wanted;
  };
  if (selection == Selection::kNone && !is_ragged && !ranks.in_place) {
    const Tensor order = steps.scratch(indices.dtype, x);
    // Sorting long rows moves their keys anyway, which is cheaper than gathering many of them afterwards.
    const bool sorts_values = values != nullptr && ranks.sorted && ranks.k - ranks.first >= kMinValuesBySort;
    const Tensor sorted = sorts_values ? steps.scratch(x.dtype, x) : x;
    SortRows sort = last_axis_rows(ranks.codec, x, sorts_values ? &sorted : nullptr, &order);
    sort.first_wanted = ranks.first;
    sort.end_of_wanted = ranks.k;
    steps.sort(sort);
    steps.copy(indices, wanted_of(order));
    if (values == nullptr) return;
    return sorts_values ? steps.copy(*values, wanted_of(sorted)) : steps.gather(x, indices, *values);
  }

  job.k = selection == Selection::kNone ? length : ranks.k;
  const Tensor candidates = steps.scratch(x.dtype, x, job.k);
  const Tensor columns = steps.scratch(indices.dtype, candidates);
  const Tensor order = steps.scratch(position_dtype(job.k), candidates);
  // The slots that a short row leaves over must sort last, even after a NaN.
  const Tensor keys = is_ragged ? steps.scratch(unsigned_dtype(x.item_bytes), candidates) : candidates;
  job.row = last_axis_rows(ranks.codec, x, &candidates, &columns);
  job.sorted = false;
  job.keys = is_ragged ? keys.data : nullptr;
  selection == Selection::kNone ? steps.run(&Primitives::select_all, job)
                                : steps.run(&Primitives::select_workspace, &Primitives::select, job);
  const bool sorts_values = !is_ragged && ranks.sorted && ranks.first == 0 && job.k == ranks.k;
  steps.sort(is_ragged ? unsigned_order(keys) : ranks.codec, keys, sorts_values ? values : nullptr, &order);
  const Tensor wanted = wanted_of(order);
  if (values != nullptr && !sorts_values) steps.gather(candidates, wanted, *values);
  steps.gather(columns, wanted, indices);
}

}  // namespace ts
