#include <algorithm>

#include "backend/registry.h"
#include "core/dtype.h"
#include "core/error.h"
#include "core/overlap.h"
#include "ops/call.h"
#include "ops/copy.h"
#include "ops/ops.h"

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

void require_indices_in_range(const Gather& job, Backend& backend, const Queue& queue) {
  const std::optional<i64> bad = backend.find_bad_index(job, queue);
  if (!bad) return;
  if (job.source_length == 0) fail(TS_ERROR_INDEX, "indices holds ", *bad, " but the axis of x is empty");
  fail(TS_ERROR_INDEX, "indices holds ", *bad, *bad == INT64_MAX ? " or more" : "", " but the axis has ",
       job.source_length, " elements; use ", -job.source_length, " to ", job.source_length - 1);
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
  if (x.on_host() && !call.is_query()) {
    require_indices_in_range(lower_gather(x, indices, out, axis), open_backend(backend_of(x.device)),
                             call.queue());
  }
  call.bind_input(x);
  call.bind_input(indices);
  call.bind_result(out);

  const bool needs_copy = (overwrites_x && !call.travels()) || (axis == kFlattened && !x.flatten());
  const size_t workspace_bytes = needs_copy ? x.count * x.item_bytes : 0;
  if (call.answer_query(workspace_bytes)) return;
  if (!x.on_host() && context.check != 0) {
    require_indices_in_range(lower_gather(x, indices, out, axis), call.backend(), call.queue());
  }
  if (needs_copy) {
    const Tensor original = x;
    x.data = static_cast<char*>(call.workspace(workspace_bytes));
    x.set_c_order();
    copy(x, original, call);
    if (axis == kFlattened) x.flatten();
  }
  call.backend().gather(lower_gather(x, indices, out, axis), call.queue());
  call.finish();
}

}  // namespace ts
