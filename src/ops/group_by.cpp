// group_by: ids are clamped into narrow keys and sorted, and a search then finds where each group starts.
#include <bit>

#include "core/dtype.h"
#include "core/error.h"
#include "ops/operation.h"
#include "ops/steps.h"

namespace ts {
namespace {

void declare(Arguments& arguments) {
  const SizeArithmetic& sizes = arguments.sizes();
  const i64 count = arguments.input(0).count;
  const i64 groups = arguments.integer("num_groups");
  if (sizes.is_known(groups) && (groups < 0 || groups >= i64{1} << kMaxElementsLog2))
    fail(TS_ERROR_VALUE, "num_groups is ", groups, "; it must be 0 or more, and below 2^", kMaxElementsLog2);
  arguments.declare_indices(0, {count}, count);
  arguments.declare_indices(1, {sizes.add(groups, 1)}, sizes.add(count, 1));
}

void run(Arguments& arguments, Call& call) {
  call.bind(arguments);
  const Tensor& order = arguments.result(0);
  const Tensor& offsets = arguments.result(1);
  compose(call, [&](Steps& steps) {
    if (order.count == 0) return steps.fill_with_zeros(offsets);
    const Tensor ids = steps.flattened(arguments.input(0));
    const auto key_bytes = static_cast<int>(std::bit_ceil<u32>(ceil_div(index_bits(offsets.count), 8)));
    const Tensor keys = steps.scratch(unsigned_dtype(key_bytes), ids);
    const Tensor sorted = steps.scratch(keys.dtype, ids);
    steps.run(&Primitives::derive, Derive{Derive::kClamp,
                                          {ids.item_bytes, ids.is_signed()},
                                          key_bytes,
                                          ids.data,
                                          ids.strides[0],
                                          keys.data,
                                          1,
                                          ids.count,
                                          offsets.count - 1});
    steps.sort(unsigned_order(keys), keys, &sorted, &order);
    Search search = {unsigned_order(keys), key_bytes,     offsets.item_bytes, false, sorted.data, nullptr,
                     offsets.data,         offsets.count, ids.count,          1,     {}};
    search.layout.append({offsets.count, {{0, 0, offsets.strides[0]}}});
    steps.run(&Primitives::search, search);
  });
}

}  // namespace

extern constexpr Operation kGroupBy = {
    "group_by",
    Operation::kWhole,
    {input("ids", TS_HOLDS_INTEGERS)},
    {option("num_groups", TS_OPTION_SIZE), kIndexDtype},
    {indices("out.order", kFirstInput), indices("out.offsets", kFirstInput)},
    declare,
    run,
};

}  // namespace ts
