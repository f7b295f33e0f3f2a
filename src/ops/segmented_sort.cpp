// Sorts the segments of one axis, which offsets bound.
#include "core/error.h"
#include "ops/operation.h"
#include "ops/rows.h"
#include "ops/steps.h"
#include "ops/validate.h"

namespace ts {
namespace {

void declare(Arguments& arguments) {
  const Tensor& x = arguments.input(0);
  const Tensor& offsets = arguments.input(1);
  require_one_axis(x);
  require_one_axis(offsets);
  if (offsets.count == 0)
    fail(TS_ERROR_VALUE, "offsets is empty; it must have one element more than there are segments");
  arguments.declare_values(0, x.sizes());
  arguments.declare_indices(1, x.sizes(), x.count);
}

void run(Arguments& arguments, Call& call) {
  const Tensor& x = arguments.input(0);
  Tensor& offsets = arguments.input(1);
  // Broadcast offsets make empty segments, however many there are.
  if (offsets.strides[0] == 0) offsets = offsets.slice(0, 0, 1);
  validate(Validate::kOffsets, offsets, x.count, call);
  if (x.count == 0) return;
  call.bind(arguments);
  const SortSegments job = {
      {offsets.item_bytes, offsets.is_signed()},
      offsets.data,
      offsets.strides[0],
      offsets.count - 1,
      one_row(arguments.order_of(x), x, arguments.result(0), &arguments.result(1), arguments.overwrites(0))};
  compose(call, [&](Steps& steps) {
    steps.run(&Primitives::sort_segments_workspace, &Primitives::sort_segments, job);
  });
}

}  // namespace

extern constexpr Operation kSegmentedSort = {
    "segmented_sort",
    Operation::kWhole,
    {input("x", TS_HOLDS_KEYS), input("offsets", TS_HOLDS_INTEGERS)},
    {kDescending, kNan, kIndexDtype},
    {values_of(0, "out.values", kFirstInput), indices("out.indices")},
    declare,
    run,
};

}  // namespace ts
