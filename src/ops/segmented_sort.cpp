#include "core/dtype.h"
#include "core/error.h"
#include "core/overlap.h"
#include "ops/call.h"
#include "ops/ops.h"
#include "ops/rows.h"
#include "ops/validate.h"

namespace ts {

void segmented_sort(Tensor& x, Tensor& offsets, Tensor& values, Tensor& indices,
                    const ts_sort_options& options, const ts_context& context) {
  const KeyCodec<u64> codec = make_codec(x.name, x.dtype, options.descending != 0, options.nan);
  require_one_axis(x);
  if (options.axis != TS_AXIS_NONE) resolve_axis(options.axis, x);
  x.require_aligned();
  require_one_axis(offsets);
  if (offsets.count == 0) {
    fail(TS_ERROR_VALUE, "offsets is empty; it must have one element more than there are segments");
  }
  require_integers(offsets);
  require_same_device(offsets, x);
  offsets.require_aligned();
  require_same_dtype(values, x);
  check_index_type(indices, x.count);
  const bool in_place = check_result(values, x, false);
  check_result(indices, x, false);
  require_disjoint(indices, x);
  require_disjoint(indices, values);
  require_disjoint(values, offsets);
  require_disjoint(indices, offsets);

  // Broadcast offsets make empty segments, however many there are.
  if (offsets.strides[0] == 0) offsets = offsets.slice(0, 0, 1);

  Call call(context, x);
  validate(Validate::kOffsets, offsets, x.count, call);
  if (x.count == 0) return static_cast<void>(call.answer_query(0));
  call.bind_input(x);
  call.bind_input(offsets);
  call.bind_result(values);
  call.bind_result(indices);

  const SortSegments job = {{offsets.item_bytes, offsets.dtype.code == TS_CODE_INT},
                            offsets.data,
                            offsets.strides[0],
                            offsets.count - 1,
                            one_row(codec, x, values, &indices, in_place)};
  const size_t workspace_bytes = call.backend().sort_segments_workspace(job, call.queue());
  if (call.answer_query(workspace_bytes)) return;
  call.backend().sort_segments(job, call.workspace(workspace_bytes), call.queue());
  call.finish();
}

}  // namespace ts
