#include <algorithm>

#include "core/dtype.h"
#include "core/error.h"
#include "core/overlap.h"
#include "ops/call.h"
#include "ops/ops.h"

namespace ts {
namespace {

void check_index_type(const Tensor& indices, i64 length) {
  const bool is_signed = indices.dtype.code == TS_CODE_INT;
  if (is_signed && indices.item_bytes == 8) return;
  if (!is_integer(indices.dtype) || indices.item_bytes != 4) {
    fail(TS_ERROR_TYPE, indices.name, " has type ", dtype_name(indices.dtype),
         "; it must be int64, int32 or uint32");
  }
  if (length > i64{1} << (is_signed ? 31 : 32)) {
    fail(TS_ERROR_VALUE, indices.name, " has type ", dtype_name(indices.dtype),
         ", too narrow for an axis of ", length, " elements; use int64");
  }
}

// Returns whether the result is `x` itself.
bool check_result(const Tensor& result, const Tensor& x, bool flatten) {
  require_same_device(result, x);
  // A 0-d tensor gives 0-d results on any axis; flattened, one element on one axis does as well.
  if (x.rank > 0 || result.rank > 0) require_shape(result, flatten ? std::span(&x.count, 1) : x.sizes());
  result.require_aligned();
  require_no_self_overlap(result);
  return is_in_place(result, x);
}

i64 stride_of(const Tensor* tensor, int axis) {
  return tensor != nullptr && axis < tensor->rank ? tensor->strides[axis] : 0;
}

void lower_flattened(const Tensor& x, const Tensor* values, const Tensor* indices, SortRows& job) {
  job.layout = x.walk();
  job.step = {{job.layout.fastest().stride.of[0], stride_of(values, 0), stride_of(indices, 0)}};
  job.scattered = job.layout.rank > 1;
  if (!job.scattered) job.layout.rank = 0;
}

void lower_along(int sorted_axis, const Tensor& x, const Tensor* values, const Tensor* indices,
                 SortRows& job) {
  const auto strides = [&](int axis) {
    return Offsets{{stride_of(&x, axis), stride_of(values, axis), stride_of(indices, axis)}};
  };
  Axis others[kMaxRank];
  int count = 0;
  for (int axis = 0; axis < x.rank; ++axis) {
    if (axis != sorted_axis) others[count++] = {x.shape[axis], strides(axis)};
  }
  job.layout.append_in_memory_order(others, count,
                                    values != nullptr ? SortRows::kValues : SortRows::kIndices);
  job.step = strides(sorted_axis);
  job.scattered = false;
}

bool is_gapless(const Tensor* result) {
  return result != nullptr && result->fills_extent() && result->extent().begin == 0;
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
  call.bind_input(x);
  if (values != nullptr) call.bind_result(*values);
  if (indices != nullptr) call.bind_result(*indices);

  job.key_bytes = x.item_bytes;
  job.index_bytes = indices != nullptr ? indices->item_bytes : 0;
  job.input = x.data;
  job.values = values != nullptr ? values->data : nullptr;
  job.indices = indices != nullptr ? indices->data : nullptr;
  job.values_gapless = is_gapless(values);
  job.indices_gapless = is_gapless(indices);
  job.rows = x.count / job.length;
  if (flatten) {
    lower_flattened(x, values, indices, job);
  } else {
    lower_along(axis, x, values, indices, job);
  }
  if (job.length == 1) job.step = {{1, 1, 1}};

  const size_t workspace_bytes = call.backend().sort_rows_workspace(job, call.queue());
  if (call.answer_query(workspace_bytes)) return;
  call.backend().sort_rows(job, call.workspace(workspace_bytes), call.queue());
  call.finish();
}

}  // namespace ts
