#include <algorithm>

#include "core/dtype.h"
#include "core/error.h"
#include "core/overlap.h"
#include "ops/call.h"
#include "ops/copy.h"
#include "ops/ops.h"
#include "ops/validate.h"

namespace ts {
namespace {

void check_shapes(const Tensor& x, const Tensor& indices, const Tensor& out, int axis) {
  const int rank = axis == kFlattened ? 1 : x.rank;
  if (indices.rank != rank && (x.rank > 0 || indices.rank > 0)) {
    fail(TS_ERROR_VALUE, "indices has shape ", shape_text(indices.sizes()), "; it must have ", rank,
         rank == 1 ? " axis" : " axes", axis == kFlattened ? " when x is flattened" : ", like x");
  }
  i64 shape[kMaxRank];
  for (int i = 0; i < indices.rank; ++i) {
    shape[i] = indices.shape[i];
    if (axis == kFlattened || i == axis || x.shape[i] == 1) continue;
    if (shape[i] != 1 && shape[i] != x.shape[i]) {
      fail(TS_ERROR_VALUE, "indices has shape ", shape_text(indices.sizes()), " and x has shape ",
           shape_text(x.sizes()), "; on axis ", i, " their sizes must be equal, or one of them 1");
    }
    shape[i] = x.shape[i];
  }
  require_shape(out, {shape, indices.sizes().size()});
}

}  // namespace

void take_along_axis(Tensor& x, Tensor& indices, Tensor& out, int axis, const ts_context& context) {
  axis = axis == TS_AXIS_NONE ? kFlattened : resolve_axis(axis, x);
  require_integers(indices);
  require_same_device(indices, x);
  check_shapes(x, indices, out, axis);
  indices.require_aligned();
  const bool overwrites_x = check_copies(out, x);
  is_in_place(out, indices);  // Harmless: each index is read before its own place is written.

  Call call(context, x);
  if (out.count == 0) return static_cast<void>(call.answer_query(0));
  const bool asserts = validate(Validate::kIndices, indices,
                                axis == kFlattened || x.rank == 0 ? x.count : x.shape[axis], call);
  call.bind_input(x);
  call.bind_input(indices);
  call.bind_result(out);

  const bool needs_copy = (overwrites_x && !call.travels()) || (axis == kFlattened && !x.flatten());
  const size_t workspace_bytes = needs_copy ? x.count * x.item_bytes : 0;
  if (call.answer_query(workspace_bytes)) return;
  if (needs_copy) {
    const Tensor original = x;
    x.data = static_cast<char*>(call.workspace(workspace_bytes));
    x.set_c_order();
    copy(x, original, call);
    if (axis == kFlattened) x.flatten();
  }
  Gather job = lower_gather(x, indices, out, axis);
  job.asserts = asserts;
  call.backend().gather(job, call.queue());
  call.finish();
}

}  // namespace ts
