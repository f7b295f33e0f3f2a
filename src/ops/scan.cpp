#include "core/dtype.h"
#include "core/error.h"
#include "ops/copy.h"
#include "ops/ops.h"
#include "ops/rows.h"

namespace ts {
namespace {

// Returns whether the kernels can read `x` as it is. Otherwise it is converted into `out` first.
bool check_types(const Tensor& x, const Tensor& out, int op) {
  if (op < TS_SCAN_SUM || op > TS_SCAN_MAX)
    fail(TS_ERROR_VALUE, "op is ", op, "; use TS_SCAN_SUM, TS_SCAN_MIN or TS_SCAN_MAX");
  const NumberFormat from = make_number_format(x.name, x.dtype);
  const NumberFormat to = make_number_format(out.name, out.dtype);
  if (to.is_bool && op == TS_SCAN_SUM)
    fail(TS_ERROR_TYPE, out.name, " has type bool, which cannot hold a sum; use an integer or float type");
  if (same_dtype(x.dtype, out.dtype)) return true;
  if (to.is_bool || (from.is_float() && !to.is_float())) {
    fail(TS_ERROR_TYPE, out.name, " has type ", dtype_name(out.dtype), " but ", x.name, " has ",
         dtype_name(x.dtype), "; use ", from.is_float() ? "a float type" : "an integer or float type");
  }
  if (op != TS_SCAN_SUM) return false;
  return from.is_float() ? from.bits < 32 && to.bits == 32 : !to.is_float() && from.bits <= to.bits;
}

}  // namespace

void scan(Tensor& x, Tensor& out, const ts_scan_options& options, const ts_context& context) {
  const bool reads_directly = check_types(x, out, options.op);
  x.require_aligned();
  const bool flatten = options.axis == TS_AXIS_NONE;
  const int axis = flatten ? 0 : resolve_axis(options.axis, x);
  check_result(out, x, flatten);

  Call call(context, x);
  if (x.count == 0) return static_cast<void>(call.answer_query(0));
  const auto scan_half = [&](auto cut) {
    Tensor parts[] = {cut(x), cut(out)};
    scan(parts[0], parts[1], options, context);
  };
  if (!flatten && call.halves_trip(x, axis, scan_half)) return;
  call.bind_input(x);
  call.bind_result(out);

  // An input that needs converting, or that no single stride walks, is copied to the result and scanned
  // there.
  const bool copies = (flatten && !x.flatten()) || !reads_directly;
  const Tensor& input = copies ? out : x;
  Scan job;
  job.rule = make_scan_rule(input.dtype, out.dtype, options.op);
  job.exclusive = options.exclusive != 0;
  job.input = input.data;
  job.out = out.data;
  job.length = input.rank == 0 ? 1 : input.shape[axis];
  job.rows = x.count / job.length;
  job.step = lay_out_rows({&input, &out, nullptr}, axis, Scan::kOut, job.layout);

  const size_t workspace_bytes = call.backend().scan_workspace(job, call.queue());
  if (call.answer_query(workspace_bytes)) return;
  void* const workspace = call.workspace(workspace_bytes);
  if (copies) convert(flatten ? reshaped(out, x) : out, x, call);
  call.backend().scan(job, workspace, call.queue());
  call.finish();
}

}  // namespace ts
