// rank: each element's place in its row's order, with SciPy's five rules for ties.
#include "core/dtype.h"
#include "core/error.h"
#include "ops/operation.h"
#include "ops/rank_rows.h"

namespace ts {
namespace {

constexpr const char* kTieMethods[] = {"average", "min", "max", "dense", "ordinal", nullptr};
constexpr i64 kMaxLengthForFloat32 = 1 << 23;  // An average may end in a half, which takes the 24th bit.

void declare(Arguments& arguments) {
  const Rows rows(arguments);
  const bool averages = arguments.integer("method") == TS_RANK_AVERAGE;
  const ts_dtype wide = averages ? kFloat64 : kInt64;
  const ts_dtype dtype = arguments.declare_computed(0, rows.whole(arguments.optional_result(0)), wide);
  if (same_dtype(dtype, wide)) return;
  if (!same_dtype(dtype, averages ? kFloat32 : kInt32)) {
    fail(TS_ERROR_TYPE, "out has type ", dtype_name(dtype), "; for this method it must be ",
         averages ? "float64 or float32" : "int64 or int32");
  }
  if (rows.length > (averages ? kMaxLengthForFloat32 : INT32_MAX)) {
    fail(TS_ERROR_VALUE, "out has type ", dtype_name(dtype), ", too narrow for the ranks of ", rows.length,
         " elements; use ", dtype_name(wide));
  }
}

void run(Arguments& arguments, Call& call) {
  const Rows rows(arguments);
  if (rows.x.count == 0) return;
  call.bind(arguments);
  const Ranking ranking = {static_cast<TieMethod>(arguments.integer("method")), arguments.flag("descending"),
                           static_cast<int>(arguments.integer("nan"))};
  compose(call, [&](Steps& steps) {
    rank_rows(steps, ranking, steps.along_last_axis(rows, rows.x),
              arguments.result(0).with_last_axis(rows.axis));
  });
}

}  // namespace

extern constexpr Operation kRank = {
    "rank",
    Operation::kByRows,
    {input("x", TS_HOLDS_KEYS)},
    {kAxis, choice_option("method", kTieMethods), kDescending, kNan, kDtype},
    {{"out", TS_SOURCE_RANKS, 0}},
    declare,
    run,
};

}  // namespace ts
