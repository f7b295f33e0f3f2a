// Ids are clamped into narrow keys and sorted; a search then finds where each group starts.
#include <bit>

#include "core/dtype.h"
#include "core/error.h"
#include "core/overlap.h"
#include "ops/copy.h"
#include "ops/ops.h"
#include "ops/rows.h"
#include "ops/steps.h"

namespace ts {

void group_by(Tensor& ids, i64 groups, Tensor& order, Tensor& offsets, const ts_context& context) {
  require_integers(ids);
  ids.require_aligned();
  if (groups < 0 || groups >= i64{1} << kMaxElementsLog2)
    fail(TS_ERROR_VALUE, "num_groups is ", groups, "; it must be 0 or more, and below 2^", kMaxElementsLog2);
  const i64 bounds = groups + 1;
  check_index_type(order, ids.count);
  check_index_type(offsets, ids.count + 1);
  check_result(order, ids, std::span(&ids.count, 1));
  check_result(offsets, ids, std::span(&bounds, 1));
  require_disjoint(offsets, order);

  Call call(context, ids);
  call.bind_input(ids);
  if (ids.count > 0) call.bind_result(order);
  call.bind_result(offsets);
  compose(call, [&](Steps& steps) {
    if (ids.count == 0) return steps.is_sizing() ? void() : fill_with_zeros(offsets, call);
    const Tensor line = steps.line(ids);
    const auto key_bytes = static_cast<int>(std::bit_ceil<u32>(ceil_div(index_bits(bounds), 8)));
    const Tensor keys = steps.scratch(unsigned_dtype(key_bytes), line);
    const Tensor sorted = steps.scratch(keys.dtype, line);
    steps.run(&Primitives::derive, Derive{Derive::kClamp,
                                          {line.item_bytes, line.dtype.code == TS_CODE_INT},
                                          key_bytes,
                                          line.data,
                                          line.strides[0],
                                          keys.data,
                                          1,
                                          line.count,
                                          groups});
    steps.sort(unsigned_order(keys), keys, &sorted, &order);
    Search search = {unsigned_order(keys), key_bytes, offsets.item_bytes, false, sorted.data, nullptr,
                     offsets.data,         bounds,    line.count,         1,     {}};
    search.layout.append({bounds, {{0, 0, offsets.strides[0]}}});
    steps.run(&Primitives::search, search);
  });
}

}  // namespace ts
