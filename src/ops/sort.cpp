// sort, argsort and sort_with_indices.
#include "ops/derived_keys.h"
#include "ops/operation.h"
#include "ops/rows.h"
#include "ops/steps.h"

namespace ts {
namespace {

template <bool kValues, bool kIndices>
void declare(Arguments& arguments) {
  const Rows rows(arguments);
  const Shape shape = rows.whole(arguments.optional_result(0));
  if (kValues) arguments.declare_values(0, shape);
  if (kIndices) arguments.declare_indices(kValues ? 1 : 0, shape, rows.length);
}

// Either result may be null.
void sort_by_magnitude(Arguments& arguments, Steps& steps, const Tensor* values, const Tensor* indices) {
  const Rows rows(arguments);
  const Tensor keys = steps.along_last_axis(rows, magnitudes(steps, rows.x));
  const Tensor x = values != nullptr ? source_of_gather(steps, arguments) : keys;
  const Tensor order = indices != nullptr ? indices->with_last_axis(rows.axis)
                                          : steps.scratch(position_dtype(rows.length), keys);
  steps.sort(arguments.order_of(keys), keys, nullptr, &order);
  if (values != nullptr) steps.gather(x, order, values->with_last_axis(rows.axis));
}

template <bool kValues, bool kIndices>
void run(Arguments& arguments, Call& call) {
  const Rows rows(arguments);
  if (rows.x.count == 0) return;
  if (!rows.flatten && call.runs_in_halves(arguments, rows.axis, run<kValues, kIndices>)) return;
  call.bind(arguments);
  const Tensor* const values = kValues ? &arguments.result(0) : nullptr;
  const Tensor* const indices = kIndices ? &arguments.results().back() : nullptr;
  if (orders_by_magnitude(arguments))
    return compose(call, [&](Steps& steps) { sort_by_magnitude(arguments, steps, values, indices); });
  const SortRows job = rows_along(rows, arguments.order_of(rows.x), values, indices);
  compose(call, [&](Steps& steps) { steps.sort(job); });
}

}  // namespace

extern constexpr Operation kSort = {
    "sort",
    Operation::kByRows | Operation::kPermutes,
    {input("x", TS_HOLDS_KEYS)},
    {kAxis, kDescending, kNan, kBy},
    {values_of(0, "out", kFirstInput)},
    declare<true, false>,
    run<true, false>,
};

extern constexpr Operation kArgsort = {
    "argsort",
    Operation::kByRows,
    {input("x", TS_HOLDS_KEYS)},
    {kAxis, kDescending, kNan, kBy, kIndexDtype},
    {indices("out", kFirstInput)},
    declare<false, true>,
    run<false, true>,
};

extern constexpr Operation kSortWithIndices = {
    "sort_with_indices",
    Operation::kByRows,
    {input("x", TS_HOLDS_KEYS)},
    {kAxis, kDescending, kNan, kBy, kIndexDtype},
    {values_of(0, "out.values", kFirstInput), indices("out.indices", kFirstInput)},
    declare<true, true>,
    run<true, true>,
};

}  // namespace ts
