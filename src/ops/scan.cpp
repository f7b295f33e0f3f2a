// Running sums, minima and maxima.
#include "core/dtype.h"
#include "core/error.h"
#include "ops/operation.h"
#include "ops/rows.h"
#include "ops/steps.h"

namespace ts {
namespace {

// As in the array API standard, sums of narrow types are widened.
ts_dtype sum_dtype(ts_dtype x) {
  if (x.code == TS_CODE_UINT) return unsigned_dtype(8);
  if (x.code == TS_CODE_INT || x.code == TS_CODE_BOOL) return kInt64;
  return x.bits == 8 ? kFloat32 : x;
}

void declare(Arguments& arguments) {
  const Rows rows(arguments);
  const ts_dtype own = rows.x.dtype;
  const bool sums = arguments.integer("op") == TS_SCAN_SUM;
  const ts_dtype dtype =
      arguments.declare_computed(0, rows.whole(arguments.optional_result(0)), sums ? sum_dtype(own) : own);
  const NumberFormat from = make_number_format("x", own);
  const NumberFormat to = make_number_format("out", dtype);
  if (to.is_bool && sums)
    fail(TS_ERROR_TYPE, "out has type bool, which cannot hold a sum; use an integer or float type");
  if ((to.is_bool && !from.is_bool) || (from.is_float() && !to.is_float())) {
    fail(TS_ERROR_TYPE, "out has type ", dtype_name(dtype), " but x has ", dtype_name(own), "; use ",
         from.is_float() ? "a float type" : "an integer or float type");
  }
}

// Whether the kernels convert the elements themselves, as they read them.
bool reads_directly(const Tensor& x, const Tensor& out, int op) {
  if (same_dtype(x.dtype, out.dtype)) return true;
  const NumberFormat from = make_number_format(x.name, x.dtype);
  const NumberFormat to = make_number_format(out.name, out.dtype);
  return op == TS_SCAN_SUM &&
         (from.is_float() ? from.bits < 32 && to.bits == 32 : !to.is_float() && from.bits <= to.bits);
}

void run(Arguments& arguments, Call& call) {
  const Rows rows(arguments);
  Tensor& x = arguments.input(0);
  const Tensor& out = arguments.result(0);
  if (x.count == 0 || (!rows.flatten && call.runs_in_halves(arguments, rows.axis, run))) return;
  call.bind(arguments);

  // An input that needs converting, or that no single stride walks, is copied to the result and scanned
  // there.
  const auto op = static_cast<int>(arguments.integer("op"));
  const bool copies = (rows.flatten && !x.flatten()) || !reads_directly(x, out, op);
  const Tensor& input = copies ? out : x;
  Scan job;
  job.rule = make_scan_rule(input.dtype, out.dtype, op);
  job.exclusive = arguments.flag("exclusive");
  job.input = input.data;
  job.out = out.data;
  job.length = rows.length;
  job.rows = x.count / job.length;
  job.step = lay_out_rows({&input, &out, nullptr}, rows.axis, Scan::kOut, job.layout);
  compose(call, [&](Steps& steps) {
    if (copies) steps.convert(rows.flatten ? reshaped(out, x) : out, x);
    steps.run(&Primitives::scan_workspace, &Primitives::scan, job);
  });
}

constexpr const char* kOps[] = {"sum", "min", "max", nullptr};

}  // namespace

extern constexpr Operation kScan = {
    "scan",
    Operation::kByRows,
    {input("x", TS_HOLDS_KEYS)},
    {kAxis, choice_option("op", kOps), option("exclusive", TS_OPTION_FLAG), kDtype},
    {{"out", TS_SOURCE_COMPUTED, kFirstInput}},
    declare,
    run,
};

}  // namespace ts
