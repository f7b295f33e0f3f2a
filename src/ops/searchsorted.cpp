#include <vector>

#include "core/dtype.h"
#include "core/error.h"
#include "core/overlap.h"
#include "ops/copy.h"
#include "ops/ops.h"
#include "ops/rows.h"

namespace ts {
namespace {

std::vector<i64> result_shape(const Tensor& sorted, const Tensor& values) {
  if (sorted.rank == 0) fail(TS_ERROR_VALUE, "sorted has shape []; it must have at least 1 axis");
  std::vector<i64> shape(values.sizes().begin(), values.sizes().end());
  bool fits = sorted.rank == 1 || sorted.rank == values.rank;
  for (int axis = 0; fits && axis < sorted.rank - 1; ++axis) {
    if (shape[axis] == 1) shape[axis] = sorted.shape[axis];
    fits = sorted.shape[axis] == 1 || sorted.shape[axis] == shape[axis];
  }
  if (!fits) {
    fail(TS_ERROR_VALUE, "values has shape ", shape_text(values.sizes()), " and sorted has shape ",
         shape_text(sorted.sizes()),
         "; on all axes but the last, their sizes must be equal, or one of them 1");
  }
  return shape;
}

}  // namespace

void searchsorted(Tensor& sorted, Tensor& values, Tensor& out, const ts_search_options& options,
                  const ts_context& context) {
  Search job;
  job.codec = make_codec(sorted.name, sorted.dtype, options.descending != 0, options.nan);
  if (options.side != TS_SIDE_LEFT && options.side != TS_SIDE_RIGHT)
    fail(TS_ERROR_VALUE, "side is ", options.side, "; use TS_SIDE_LEFT or TS_SIDE_RIGHT");
  job.value_format = make_number_format(values.name, values.dtype);
  job.sorted_format = make_number_format(sorted.name, sorted.dtype);
  job.converts = !same_dtype(values.dtype, sorted.dtype);
  job.descending = options.descending != 0;
  job.nan_sign = options.nan == TS_NAN_TOTAL ? 0 : options.nan == TS_NAN_LAST && job.descending ? -1 : 1;
  require_same_device(values, sorted);
  sorted.require_aligned();
  values.require_aligned();
  check_result(out, values, result_shape(sorted, values));
  require_disjoint(out, values);
  require_disjoint(out, sorted);
  job.length = sorted.row_length();
  check_index_type(out, job.length + 1);

  Call call(context, sorted);
  if (call.answer_query(0) || out.count == 0) return;
  call.bind_input(sorted);
  call.bind_input(values);
  call.bind_result(out);
  job.key_bytes = sorted.item_bytes;
  job.index_bytes = out.item_bytes;
  job.right = options.side == TS_SIDE_RIGHT;
  job.sorted = sorted.data;
  job.values = values.data;
  job.out = out.data;
  job.count = out.count;
  job.step = sorted.strides[sorted.rank - 1];
  Axis axes[kMaxRank];
  for (int i = 0; i < out.rank; ++i)
    axes[i] = {out.shape[i],
               {{i < sorted.rank - 1 ? sorted.strides[i] : 0, values.strides[i], out.strides[i]}}};
  job.layout.append_in_memory_order(axes, out.rank, Search::kOut);
  job.length == 0 ? fill_with_zeros(out, call) : call.backend().search(job, call.queue());
  call.finish();
}

}  // namespace ts
