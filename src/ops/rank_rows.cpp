// A sort, and then a scatter of each place's rank. A back end without a scatter searches the sorted rows for
// each element instead.
#include "ops/rank_rows.h"

#include "core/dtype.h"

namespace ts {
namespace {

// For each sorted element, how many distinct keys come before its own.
Tensor count_lesser_keys(Steps& steps, const KeyCodec<u64>& codec, const Tensor& sorted) {
  const int last = sorted.rank - 1;
  const i64 length = sorted.row_length();
  const Tensor counts = steps.scratch(position_dtype(length), sorted);
  steps.fill_with_zeros(counts.slice(last, 0, 1));
  if (length == 1) return counts;
  const Tensor earlier = sorted.slice(last, 0, length - 1);
  const Tensor later = sorted.slice(last, 1, length - 1);
  steps.combine({.rule = Combine::kDiffers, .codec = codec}, &earlier, &later,
                counts.slice(last, 1, length - 1));
  Scan sums = {make_scan_rule(counts.dtype, counts.dtype, TS_SCAN_SUM),
               false,
               counts.data,
               counts.data,
               counts.count / length,
               length,
               {{1, 1}},
               {}};
  sums.layout.append({sums.rows, {{length, length}}});
  steps.run(&Primitives::scan_workspace, &Primitives::scan, sums);
  return counts;
}

void rank_by_scatter(Steps& steps, TieMethod method, const KeyCodec<u64>& codec, const Tensor& x,
                     const Tensor& out) {
  const i64 length = x.row_length();
  const Tensor order = steps.scratch(position_dtype(length), x);
  const bool has_ties = method != TieMethod::kOrdinal;
  const Tensor sorted = steps.scratch(x.dtype, x, has_ties ? length : 0);
  steps.sort(codec, x, has_ties ? &sorted : nullptr, &order);
  // Writes along a strided axis would each take a cache line of their own.
  const bool is_across = last_axis_rows(codec, out, nullptr, nullptr).is_across(0) &&
                         length > steps.primitives().longest_strided_ranks();
  const Tensor ranks = is_across ? steps.scratch(out.dtype, x) : out;
  const SortRows rows = last_axis_rows(codec, ranks, nullptr, nullptr);
  steps.run(&Primitives::scatter_ranks_workspace, &Primitives::scatter_ranks,
            ScatterRanks{method, codec, x.item_bytes, order.item_bytes, sorted.data, order.data,
                         method == TieMethod::kDense ? count_lesser_keys(steps, codec, sorted).data : nullptr,
                         make_number_format(out.name, out.dtype), ranks.data, rows.rows, length,
                         rows.step.of[0], rows.layout});
  if (is_across) steps.copy(out, ranks);
}

void rank_by_search(Steps& steps, const Ranking& ranking, const KeyCodec<u64>& codec, const Tensor& x,
                    const Tensor& out) {
  const ts_dtype position = position_dtype(x.row_length());
  const Combine plus_one = {
      .rule = Combine::kSum, .constant = 1, .to = make_number_format(out.name, out.dtype)};
  const Tensor before = steps.scratch(position, x);
  if (ranking.method == TieMethod::kOrdinal) {
    const Tensor order = steps.scratch(position, x);
    steps.sort(codec, x, nullptr, &order);
    steps.sort(unsigned_order(order), order, nullptr, &before);
    return steps.combine(plus_one, &before, nullptr, out);
  }
  const Tensor sorted = steps.scratch(x.dtype, x);
  steps.sort(codec, x, &sorted, nullptr);
  const auto search = [&](const Tensor& places, bool right) {
    steps.search(sorted, x, places, {right, ranking.descending, ranking.nan});
  };
  if (ranking.method == TieMethod::kMax) return search(out, true);
  search(before, false);
  if (ranking.method == TieMethod::kMin) return steps.combine(plus_one, &before, nullptr, out);
  const Tensor other = steps.scratch(position, x);
  if (ranking.method == TieMethod::kAverage) {
    search(other, true);
    return steps.combine(plus_one, &before, &other, out);
  }
  steps.gather(count_lesser_keys(steps, codec, sorted), before, other);
  steps.combine(plus_one, &other, nullptr, out);
}

}  // namespace

void rank_rows(Steps& steps, const Ranking& ranking, const Tensor& x, const Tensor& out) {
  const Steps::Scope scope(steps);
  const KeyCodec<u64> codec = make_codec(x.name, x.dtype, ranking.descending, ranking.nan);
  steps.primitives().scatters_ranks() && !steps.queue().forces("sort_and_search")
      ? rank_by_scatter(steps, ranking.method, codec, x, out)
      : rank_by_search(steps, ranking, codec, x, out);
}

}  // namespace ts
