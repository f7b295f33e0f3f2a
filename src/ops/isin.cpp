// isin. A back end without a set of its own sorts the values, and searches them from both sides.
#include "core/dtype.h"
#include "ops/operation.h"
#include "ops/steps.h"

namespace ts {
namespace {

void declare(Arguments& arguments) { arguments.declare_typed(0, arguments.input(0).sizes(), kBool); }

void sort_and_search(Steps& steps, const Tensor& x, const Tensor& values, const Tensor& out) {
  const Tensor sorted = steps.scratch(values.dtype, values);
  steps.sort(make_codec(values.name, values.dtype, false, TS_NAN_LARGEST), values, &sorted, nullptr);
  const Tensor before = steps.scratch(position_dtype(values.count), x);
  const Tensor through = steps.scratch(before.dtype, x);
  // Among integers, a NaN would be sought as an infinity, which equals none of them either.
  steps.search(sorted, x, before, {.right = false});
  steps.search(sorted, x, through, {.right = true});
  steps.combine({.rule = Combine::kDiffers, .codec = unsigned_order(before)}, &before, &through, out);
}

void run(Arguments& arguments, Call& call) {
  if (arguments.result(0).count == 0) return;
  call.bind(arguments);
  const Tensor x = arguments.input(0).with_last_axis(arguments.input(0).rank - 1);
  const Tensor out = arguments.result(0).with_last_axis(x.rank - 1);
  compose(call, [&](Steps& steps) {
    if (arguments.input(1).count == 0) return steps.fill_with_zeros(out);
    const Tensor values = steps.flattened(arguments.input(1));
    if (!steps.primitives().finds_members() || steps.queue().forces("sort_and_search"))
      return sort_and_search(steps, x, values, out);
    FindMembers job = {make_codec(x.name, x.dtype, false, TS_NAN_LARGEST),
                       make_number_format(x.name, x.dtype),
                       make_number_format(values.name, values.dtype),
                       x.data,
                       values.data,
                       values.strides[0],
                       values.count,
                       reinterpret_cast<u8*>(out.data),
                       x.count,
                       {}};
    lay_out_rows({&x, &out, nullptr}, kNoAxis, FindMembers::kOut, job.layout);
    steps.run(&Primitives::find_members, job);
  });
}

}  // namespace

extern constexpr Operation kIsin = {
    "isin",
    Operation::kWhole,
    {input("x", TS_HOLDS_KEYS), input("values", TS_HOLDS_KEYS)},
    {},
    {{"out", TS_SOURCE_BOOL, 0}},
    declare,
    run,
};

}  // namespace ts
