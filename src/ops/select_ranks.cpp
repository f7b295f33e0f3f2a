#include "ops/select_ranks.h"

#include "core/dtype.h"

namespace ts {
namespace {

// How many elements of each row, in ascending order, come before its NaNs.
Tensor count_numbers(Steps& steps, const KeyCodec<u64>& codec, const Tensor& sorted) {
  const Tensor nans = steps.scratch(sorted.dtype, sorted, 1);
  const Tensor counts = steps.scratch(kInt64, nans);
  const u64 nan = codec.decode(~u64{0} >> (64 - sorted.dtype.bits));
  steps.combine({.rule = Combine::kSum, .constant = nan}, nullptr, nullptr, nans);
  steps.search(sorted, nans, counts, {});
  return counts;
}

SelectRanks job_of(const KeyCodec<u64>& codec, const WantedRanks& wanted, const Tensor& x,
                   const RankResults& results) {
  return {last_axis_rows(codec, x, results.values, results.indices),
          wanted.rule,
          wanted.numbers != nullptr ? wanted.numbers->data : nullptr,
          wanted.numbers != nullptr ? wanted.numbers->strides[0] : 0,
          wanted.only_number,
          wanted.count(),
          results.fractions != nullptr ? reinterpret_cast<u64*>(results.fractions->data) : nullptr};
}

}  // namespace

bool try_to_interpolate(Steps& steps, const KeyCodec<u64>& codec, const WantedRanks& wanted, const Tensor& x,
                        const Tensor& out) {
  SelectRanks job = job_of(codec, wanted, x, {&out, nullptr});
  job.interpolates = true;
  job.from = make_number_format(x.name, x.dtype);
  job.to = make_number_format(out.name, out.dtype);
  const RankSelection selection = steps.primitives().rank_selection(job, steps.queue());
  if (steps.queue().forces("sort_and_gather")) return false;
  if (selection.is_able) {
    if (selection.can_interpolate)
      steps.run(&Primitives::select_ranks_workspace, &Primitives::select_ranks, job);
    return selection.can_interpolate;
  }
  if (!steps.primitives().picks_quantiles()) return false;
  const Tensor sorted = steps.scratch(x.dtype, x);
  steps.sort(codec, x, &sorted, nullptr);
  job.row = last_axis_rows(codec, sorted, &out, nullptr);
  steps.run(&Primitives::pick_quantiles, job);
  return true;
}

bool try_to_select(Steps& steps, const KeyCodec<u64>& codec, const WantedRanks& wanted, const Tensor& x,
                   const RankResults& results) {
  SelectRanks job = job_of(codec, wanted, x, results);
  const RankSelection selection = steps.primitives().rank_selection(job, steps.queue());
  if (!selection.is_able || steps.queue().forces("sort_and_gather")) return false;
  const Tensor rows = selection.needs_packed ? steps.packed(x) : x;
  if (selection.finds_values) {
    job.row = last_axis_rows(codec, rows, results.values, results.indices);
    steps.run(&Primitives::select_ranks_workspace, &Primitives::select_ranks, job);
    return true;
  }
  const Tensor columns = steps.scratch(kInt64, x, job.slots());
  job.row = last_axis_rows(codec, rows, nullptr, &columns);
  steps.run(&Primitives::select_ranks_workspace, &Primitives::select_ranks, job);
  if (results.values != nullptr) steps.gather(rows, columns, *results.values);
  if (results.indices != nullptr) steps.convert(*results.indices, columns);
  return true;
}

void sort_and_gather(Steps& steps, const KeyCodec<u64>& codec, const WantedRanks& wanted, const Tensor& x,
                     const RankResults& results) {
  const int last = x.rank - 1;
  const i64 length = x.row_length();
  const bool counts_nans = wanted.rule.nans != RankRule::kOrdered;
  const bool needs_values = results.values != nullptr || counts_nans;
  const Tensor sorted = steps.scratch(x.dtype, x, needs_values ? length : 0);
  const Tensor order = steps.scratch(results.indices != nullptr ? results.indices->dtype : kInt64, x,
                                     results.indices != nullptr ? length : 0);
  steps.sort(codec, x, needs_values ? &sorted : nullptr, results.indices != nullptr ? &order : nullptr);

  const Tensor ranks = steps.scratch(kInt64, x, wanted.count() * wanted.rule.sides());
  Tensor first_sides = ranks.slice(last, 0, wanted.count());
  first_sides.strides[last] *= wanted.rule.sides();
  Tensor numbers = first_sides;
  if (wanted.numbers != nullptr) {
    numbers.data = wanted.numbers->data;
    numbers.item_bytes = wanted.numbers->item_bytes;
    std::fill_n(numbers.strides, last, 0);
    numbers.strides[last] = wanted.numbers->strides[0];
  }
  const Tensor counts = counts_nans ? count_numbers(steps, codec, sorted) : ranks;
  const auto place = [&](Combine::Rule rule, const Tensor& out) {
    steps.combine({.rule = rule, .constant = wanted.only_number, .places = wanted.rule},
                  wanted.numbers != nullptr ? &numbers : nullptr, counts_nans ? &counts : nullptr, out);
  };
  place(Combine::kRanks, first_sides);
  if (results.fractions != nullptr) place(Combine::kFraction, *results.fractions);
  if (results.values != nullptr) steps.gather(sorted, ranks, *results.values);
  if (results.indices != nullptr) steps.gather(order, ranks, *results.indices);
}

}  // namespace ts
