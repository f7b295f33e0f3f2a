// A diagonal is a strided view, so these operations are copies to or from one.
#include "core/error.h"
#include "ops/copy.h"
#include "ops/ops.h"

namespace ts {
namespace {

constexpr i64 kPastAnyMatrix = i64{1} << (kMaxElementsLog2 + 1);

// The other axes, and then the diagonal.
Tensor diagonal_of(const Tensor& matrices, i64 k, int row_axis, int column_axis) {
  k = lesser(greater(k, -kPastAnyMatrix), kPastAnyMatrix);
  const i64 first_row = greater<i64>(-k, 0);
  const i64 first_column = greater<i64>(k, 0);
  const i64 length = greater<i64>(
      lesser(matrices.shape[row_axis] - first_row, matrices.shape[column_axis] - first_column), 0);
  Tensor view = matrices;
  view.rank = 0;
  view.count = length;
  for (int axis = 0; axis < matrices.rank; ++axis) {
    if (axis == row_axis || axis == column_axis) continue;
    view.shape[view.rank] = matrices.shape[axis];
    view.strides[view.rank++] = matrices.strides[axis];
    view.count = matrices.count == 0 ? 0 : view.count * matrices.shape[axis];
  }
  const i64 row_stride = matrices.strides[row_axis];
  const i64 column_stride = matrices.strides[column_axis];
  view.shape[view.rank] = length;
  view.strides[view.rank++] = length > 1 ? row_stride + column_stride : 0;
  if (view.count > 0) view.data += (first_row * row_stride + first_column * column_stride) * view.item_bytes;
  return view;
}

[[noreturn]] void refuse_rank(const Tensor& x, const char* wanted) {
  fail(TS_ERROR_VALUE, "x has shape ", shape_text(x.sizes()), "; it must have ", wanted);
}

}  // namespace

void diag(Tensor& x, Tensor& out, i64 k, const ts_context& context) {
  if (x.rank != 1 && x.rank != 2) refuse_rank(x, "1 or 2 axes (diag_embed and diagonal take batches)");
  x.rank == 1 ? diag_embed(x, out, k, context) : diagonal(x, out, k, 0, 1, context);
}

void diag_embed(Tensor& x, Tensor& out, i64 k, const ts_context& context) {
  if (x.rank < 1 || x.rank >= kMaxRank) refuse_rank(x, "1 to 63 axes");
  if (k <= -kPastAnyMatrix || k >= kPastAnyMatrix) {
    fail(TS_ERROR_VALUE, "k is ", k, "; the matrix must have at most 2^", kMaxElementsLog2, " elements");
  }
  i64 shape[kMaxRank];
  for (int axis = 0; axis < x.rank; ++axis) shape[axis] = x.shape[axis];
  shape[x.rank] = shape[x.rank - 1] = lesser(x.shape[x.rank - 1], INT64_MAX - kPastAnyMatrix) + std::abs(k);
  require_shape(out, {shape, x.sizes().size() + 1});
  const bool in_place = check_copies(out, x);  // Only matrices of one element can be.

  Call call(context, x);
  if (out.count == 0 || in_place) return static_cast<void>(call.answer_query(0));
  call.bind_input(x);
  call.bind_result(out);
  if (call.answer_query(0)) return;
  if (out.count > x.count) fill_with_zeros(out, call);
  if (x.count > 0) copy(diagonal_of(out, k, x.rank - 1, x.rank), x, call);
  call.finish();
}

void diagonal(Tensor& x, Tensor& out, i64 k, int axis1, int axis2, const ts_context& context) {
  if (x.rank < 2) refuse_rank(x, "at least 2 axes");
  const int row_axis = resolve_axis(axis1, x, "axis1");
  const int column_axis = resolve_axis(axis2, x, "axis2");
  if (row_axis == column_axis) {
    fail(TS_ERROR_VALUE, "axis1 is ", axis1, " and axis2 is ", axis2, "; they must be two different axes");
  }
  Tensor view = diagonal_of(x, k, row_axis, column_axis);
  require_shape(out, view.sizes());
  const bool in_place = check_copies(out, x);

  Call call(context, x);
  if (out.count == 0 || in_place) return static_cast<void>(call.answer_query(0));
  call.bind_input(view);
  call.bind_result(out);
  if (call.answer_query(0)) return;
  copy(out, view, call);
  call.finish();
}

}  // namespace ts
