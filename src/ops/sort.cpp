#include "core/dtype.h"
#include "core/overlap.h"
#include "ops/call.h"
#include "ops/copy.h"
#include "ops/ops.h"
#include "ops/rows.h"

namespace ts {
namespace {

void lower_flattened(const Tensor& x, const Tensor* values, const Tensor* indices, SortRows& job) {
  job.layout = x.walk();
  job.step = {{job.layout.fastest().stride.of[0], stride_of(values, 0), stride_of(indices, 0)}};
  job.scattered = job.layout.rank > 1;
  if (!job.scattered) job.layout.rank = 0;
}

}  // namespace

void sort(Tensor& x, Tensor* values, Tensor* indices, const ts_sort_options& options,
          const ts_context& context) {
  SortRows job;
  job.codec = make_codec(x.name, x.dtype, options.descending != 0, options.nan);
  x.require_aligned();
  const bool flatten = options.axis == TS_AXIS_NONE;
  const int axis = flatten ? 0 : resolve_axis(options.axis, x);
  job.length = flatten || x.rank == 0 ? x.count : x.shape[axis];
  job.in_place = false;
  if (values != nullptr) {
    require_same_dtype(*values, x);
    job.in_place |= check_result(*values, x, flatten);
  }
  if (indices != nullptr) {
    check_index_type(*indices, job.length);
    job.in_place |= check_result(*indices, x, flatten);
    if (values != nullptr) require_disjoint(*indices, *values);
  }

  Call call(context, x);
  if (x.count == 0) return static_cast<void>(call.answer_query(0));
  const auto sort_half = [&](auto cut) {
    Tensor parts[] = {cut(x), cut(values != nullptr ? *values : x), cut(indices != nullptr ? *indices : x)};
    sort(parts[0], values != nullptr ? &parts[1] : nullptr, indices != nullptr ? &parts[2] : nullptr, options,
         context);
  };
  if (!flatten && call.halves_trip(x, axis, sort_half)) return;
  call.bind_input(x);
  if (values != nullptr) call.bind_result(*values);
  if (indices != nullptr) call.bind_result(*indices);
  if (job.length == 1 && x.count > 1) {
    if (call.answer_query(0)) return;
    sort_lone_elements(x, values, indices, call);
    return call.finish();
  }

  set_operands(job, x, values, indices);
  job.rows = x.count / job.length;
  job.scattered = false;
  if (flatten) {
    lower_flattened(x, values, indices, job);
  } else {
    job.step = lay_out_rows({&x, values, indices}, axis,
                            values != nullptr ? SortRows::kValues : SortRows::kIndices, job.layout);
  }
  if (job.length == 1) job.step = {{1, 1, 1}};

  const size_t workspace_bytes = call.backend().sort_rows_workspace(job, call.queue());
  if (call.answer_query(workspace_bytes)) return;
  call.backend().sort_rows(job, call.workspace(workspace_bytes), call.queue());
  call.finish();
}

}  // namespace ts
