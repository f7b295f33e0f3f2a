// topk and kthvalue. A back end selects what it can, and a sort of that shortlist does the rest.
#include <vector>

#include "core/dtype.h"
#include "core/error.h"
#include "core/overlap.h"
#include "ops/ops.h"
#include "ops/per_row.h"
#include "ops/rows.h"
#include "ops/steps.h"
#include "ops/validate.h"

namespace ts {
namespace {

// A sort finds the k-th sooner than a selection of all before it, from here on in a row's later three
// quarters.
constexpr i64 kMinRankBySort = 8;

// Places `first` to `k` of each row's order.
struct Ranks {
  KeyCodec<u64> codec;
  i64 first;
  i64 k;
  bool sorted;
  bool in_place;
  u64 filler = 0;  // For the slots that a short row leaves over.
};

void take_ranks(Steps& steps, const Ranks& ranks, const Tensor& x, const Tensor* lengths,
                const Tensor& values, const Tensor& indices) {
  const i64 length = x.row_length();
  const bool is_whole_sort = ranks.first == 0 && ranks.k == length && ranks.sorted && lengths == nullptr;
  if (is_whole_sort) return steps.sort(ranks.codec, x, &values, &indices);
  Select job = {last_axis_rows(ranks.codec, x, &values, &indices),
                ranks.k,
                ranks.sorted,
                steps.per_row(lengths),
                ranks.filler,
                nullptr};
  if (ranks.first == ranks.k - 1 && ranks.first > 0 && steps.backend().finds_kth(job, steps.queue()))
    return steps.run(&Primitives::find_kth, job);
  const bool is_deep_in_row = ranks.first >= kMinRankBySort && ranks.k > length / 4;
  const Selection selection =
      ranks.in_place || is_deep_in_row ? Selection::kNone : steps.backend().selection(job, steps.queue());
  const bool is_enough =
      selection == Selection::kAnyOrder || (selection == Selection::kInIndexOrder && !ranks.sorted);
  if (is_enough && ranks.first == 0)
    return steps.run(&Primitives::select_workspace, &Primitives::select, job);

  const auto wanted_of = [&](const Tensor& order) {
    const Tensor wanted = order.slice(x.rank - 1, ranks.first, ranks.k - ranks.first);
    if (!ranks.sorted) steps.sort(unsigned_order(wanted), wanted, &wanted, nullptr);
    return wanted;
  };
  if (selection == Selection::kNone && lengths == nullptr && !ranks.in_place) {
    const Tensor order = steps.scratch(indices.dtype, x);
    steps.sort(ranks.codec, x, nullptr, &order);
    steps.copy(indices, wanted_of(order));
    return steps.gather(x, indices, values);
  }

  job.k = selection == Selection::kNone ? length : ranks.k;
  const Tensor shortlist = steps.scratch(x.dtype, x, job.k);
  const Tensor columns = steps.scratch(indices.dtype, shortlist);
  const Tensor order = steps.scratch(position_dtype(job.k), shortlist);
  // The slots that a short row leaves over must sort last, even after a NaN.
  const Tensor keys = lengths == nullptr ? shortlist : steps.scratch(unsigned_dtype(x.item_bytes), shortlist);
  job.row = last_axis_rows(ranks.codec, x, &shortlist, &columns);
  job.sorted = false;
  job.keys = lengths == nullptr ? nullptr : keys.data;
  selection == Selection::kNone ? steps.run(&Primitives::select_all, job)
                                : steps.run(&Primitives::select_workspace, &Primitives::select, job);
  const bool sorts_values = lengths == nullptr && ranks.sorted && ranks.first == 0 && job.k == ranks.k;
  steps.sort(lengths == nullptr ? ranks.codec : unsigned_order(keys), keys, sorts_values ? &values : nullptr,
             &order);
  const Tensor wanted = wanted_of(order);
  if (!sorts_values) steps.gather(shortlist, wanted, values);
  steps.gather(columns, wanted, indices);
}

// The axis that an operation runs along, and the others.
struct Rows {
  Rows(const Tensor& x, int given_axis)
      : flatten(given_axis == TS_AXIS_NONE),
        axis(flatten ? 0 : resolve_axis(given_axis, x)),
        length(flatten || x.rank == 0 ? x.count : x.shape[axis]) {
    for (int other = 0; !flatten && other < x.rank; ++other) {
      if (other != axis) batch.push_back(x.shape[other]);
    }
  }

  void require_k(i64 k, i64 least) const {
    if (length < least) fail(TS_ERROR_VALUE, "k is ", k, " but the axis is empty");
    if (k < least || k > length)
      fail(TS_ERROR_VALUE, "k is ", k, " but the axis has ", length, " elements; use ", least, " to ",
           length);
  }

  // Returns whether one is `x` itself.
  [[nodiscard]] bool check_results(const Tensor& x, const Tensor& values, const Tensor& indices,
                                   std::span<const i64> shape) const {
    x.require_aligned();
    require_same_dtype(values, x);
    check_index_type(indices, length);
    const bool overwrites = check_result(values, x, shape);
    require_disjoint(indices, values);
    return check_result(indices, x, shape) || overwrites;
  }

  Tensor along_last_axis(const Tensor& x, Steps& steps) const {
    return flatten ? steps.line(x) : x.with_last_axis(axis);
  }

  bool flatten;
  int axis;
  i64 length;
  std::vector<i64> batch;
};

}  // namespace

void topk(Tensor& x, i64 k, Tensor* lengths, Tensor& values, Tensor& indices, const ts_topk_options& options,
          const ts_context& context) {
  const KeyCodec<u64> codec = make_codec(x.name, x.dtype, options.largest != 0, options.nan);
  const Rows rows(x, options.axis);
  rows.require_k(k, 0);
  std::vector<i64> shape = rows.batch;
  if (x.rank > 0 || values.rank > 0 || k == 0) shape.insert(shape.begin() + rows.axis, k);
  const bool in_place = rows.check_results(x, values, indices, shape);
  if (lengths != nullptr) {
    require_integers(*lengths);
    check_per_row(*lengths, x, rows.batch);
    require_disjoint(values, *lengths);
    require_disjoint(indices, *lengths);
  }

  Call call(context, x);
  if (lengths != nullptr) validate(Validate::kLengths, *lengths, rows.length, call);
  if (values.count == 0) return static_cast<void>(call.answer_query(0));
  call.bind_input(x);
  if (lengths != nullptr) call.bind_input(*lengths);
  call.bind_result(values);
  call.bind_result(indices);
  const NumberFormat format = make_number_format(x.name, x.dtype);
  const u64 filler = options.largest != 0 ? format.lowest() : format.highest();
  compose(call, [&](Steps& steps) {
    take_ranks(steps, {codec, 0, k, options.sorted != 0, in_place, filler}, rows.along_last_axis(x, steps),
               lengths, values.with_last_axis(rows.axis), indices.with_last_axis(rows.axis));
  });
}

void kthvalue(Tensor& x, i64 k, Tensor& values, Tensor& indices, const ts_sort_options& options,
              const ts_context& context) {
  const KeyCodec<u64> codec = make_codec(x.name, x.dtype, options.descending != 0, options.nan);
  const Rows rows(x, options.axis);
  rows.require_k(k, 1);
  const bool in_place = rows.check_results(x, values, indices, rows.batch);

  Call call(context, x);
  if (values.count == 0) return static_cast<void>(call.answer_query(0));
  call.bind_input(x);
  call.bind_result(values);
  call.bind_result(indices);
  compose(call, [&](Steps& steps) {
    take_ranks(steps, {codec, k - 1, k, true, in_place}, rows.along_last_axis(x, steps), nullptr,
               values.unsqueezed(), indices.unsqueezed());
  });
}

}  // namespace ts
