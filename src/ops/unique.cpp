// A sort, then its runs.
#include <array>

#include "core/dtype.h"
#include "core/error.h"
#include "core/overlap.h"
#include "ops/copy.h"
#include "ops/ops.h"
#include "ops/rows.h"
#include "ops/steps.h"

namespace ts {
namespace {

constexpr ts_dtype kInt64 = {TS_CODE_INT, 64, 1};

void count_runs(Steps& steps, Runs& runs, const Tensor& sorted) {
  const Tensor by_tile = steps.scratch(kInt64, sorted, runs.tiles() + 1);
  runs.by_tile = reinterpret_cast<i64*>(by_tile.data);
  steps.run(&Primitives::count_runs, runs);
  const Scan sums = {make_scan_rule(kInt64, kInt64, TS_SCAN_SUM),
                     true,
                     by_tile.data,
                     by_tile.data,
                     1,
                     by_tile.count,
                     {{1, 1}},
                     {}};
  steps.run(&Primitives::scan_workspace, &Primitives::scan, sums);
}

// Waits for the device. While sizing, it answers the most there can be.
i64 fetch_count(const Steps& steps, const Runs& runs) {
  return steps.is_sizing() ? runs.length
                           : steps.device().fetch({8, true}, runs.by_tile, runs.tiles(), steps.queue());
}

// Sorting the numbers by where their elements came from is quicker than scattering them there.
void put_in_input_order(Steps& steps, const Tensor& order, const Tensor& numbers, const Tensor& inverse) {
  const FieldCodec<u64> field = field_of(unsigned_order(order), 0, index_bits(order.count));
  Tensor line = inverse;
  if (line.flatten()) return steps.sort_pairs(field, order, numbers, line);
  steps.sort_pairs(field, order, numbers, numbers);
  steps.copy(inverse, reshaped(numbers, inverse));
}

void check_results(const Tensor& x, const Tensor& values, const std::array<const Tensor*, 3>& others,
                   const Tensor* inverse) {
  require_same_dtype(values, x);
  require_one_axis(values);
  check_result(values, x, values.sizes());
  for (const Tensor* result : others) {
    if (result == nullptr) continue;
    if (result != inverse) require_one_axis(*result);
    check_index_type(*result, x.count + 1);
    check_result(*result, x, result == inverse ? x.sizes() : result->sizes());
    require_disjoint(*result, values);
    for (const Tensor* other : others) {
      if (other != nullptr && other != result) require_disjoint(*result, *other);
    }
  }
}

}  // namespace

i64 unique(Tensor& x, Tensor& values, Tensor* index, Tensor* inverse, Tensor* counts,
           const ts_context& context) {
  const KeyCodec<u64> codec = make_codec(x.name, x.dtype, false, TS_NAN_LARGEST);
  x.require_aligned();
  check_results(x, values, {index, inverse, counts}, inverse);

  Call call(context, x);
  call.device().require_waiting(call.queue().device);
  if (x.count == 0) return static_cast<void>(call.answer_query(0)), 0;
  call.bind_input(x);
  if (inverse != nullptr) call.bind_result(*inverse);
  const i64 most = x.item_bytes <= 2 ? lesser(x.count, i64{1} << x.dtype.bits) : x.count;
  // Where no step needs the count, the device is not left idle for it.
  const bool waits_last = !x.on_host() && index == nullptr && counts == nullptr && values.count >= most;
  i64 found = 0;
  compose(call, [&](Steps& steps) {
    const Tensor line = steps.line(x);
    const Tensor sorted = steps.scratch(x.dtype, line);
    const auto scratch_for = [&](bool is_needed, ts_dtype dtype, i64 length) {
      return steps.scratch(dtype, line, is_needed ? length : 0);
    };
    const bool needs_order = index != nullptr || inverse != nullptr;
    const bool needs_starts = index != nullptr || counts != nullptr;
    const Tensor order =
        scratch_for(needs_order, index != nullptr ? index->dtype : position_dtype(x.count), x.count);
    steps.sort(codec, line, &sorted, needs_order ? &order : nullptr);

    Runs runs = {};
    runs.codec = codec;
    runs.key_bytes = x.item_bytes;
    runs.sorted = sorted.data;
    runs.length = x.count;
    count_runs(steps, runs, sorted);
    const i64 count = waits_last ? most : fetch_count(steps, runs);
    for (Tensor* result : {&values, index, counts}) {
      if (result == nullptr || steps.is_sizing()) continue;
      if (result->count < count)
        fail(TS_ERROR_VALUE, result->name, " has room for ", result->count, " elements; x has ", count,
             " distinct ones");
      *result = result->slice(0, 0, count);
      call.bind_result(*result);
    }

    const Tensor starts = scratch_for(needs_starts, position_dtype(x.count), count + 1);
    const Tensor numbers =
        scratch_for(inverse != nullptr, inverse != nullptr ? inverse->dtype : kInt64, x.count);
    runs.values = values.data;
    runs.values_step = values.strides[0];
    runs.starts = needs_starts ? starts.data : nullptr;
    runs.start_bytes = starts.item_bytes;
    runs.numbers = inverse != nullptr ? numbers.data : nullptr;
    runs.number_bytes = numbers.item_bytes;
    steps.run(&Primitives::collect_runs, runs);
    if (index != nullptr) steps.gather(order, starts.slice(0, 0, count), *index);
    if (counts != nullptr) {
      steps.run(&Primitives::derive, Derive{Derive::kDifference,
                                            {starts.item_bytes, true},
                                            counts->item_bytes,
                                            starts.data,
                                            1,
                                            counts->data,
                                            counts->strides[0],
                                            count,
                                            0});
    }
    if (inverse != nullptr) put_in_input_order(steps, order, numbers, *inverse);
    found = waits_last ? fetch_count(steps, runs) : count;
  });
  return found;
}

}  // namespace ts
