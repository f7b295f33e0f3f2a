// Binary search of values in sorted rows, exact across types.
#include "core/dtype.h"
#include "core/error.h"
#include "ops/operation.h"
#include "ops/rows.h"
#include "ops/steps.h"

namespace ts {
namespace {

void declare(Arguments& arguments) {
  const Tensor& sorted = arguments.input(0);
  const Tensor& values = arguments.input(1);
  if (sorted.rank == 0) fail(TS_ERROR_VALUE, "sorted has shape []; it must have at least 1 axis");
  Shape shape = values.sizes();
  bool fits = sorted.rank == 1 || sorted.rank == values.rank;
  for (int axis = 0; fits && axis < sorted.rank - 1; ++axis) {
    if (shape[axis] == 1) shape[axis] = sorted.shape[axis];
    fits = sorted.shape[axis] == 1 || !arguments.sizes().differ(sorted.shape[axis], shape[axis]);
  }
  if (!fits) {
    fail(TS_ERROR_VALUE, "values has shape ", shape_text(values.sizes()), " and sorted has shape ",
         shape_text(sorted.sizes()),
         "; on all axes but the last, their sizes must be equal, or one of them 1");
  }
  arguments.declare_indices(0, shape, arguments.sizes().add(sorted.row_length(), 1));
}

void run(Arguments& arguments, Call& call) {
  const Tensor& sorted = arguments.input(0);
  const Tensor& values = arguments.input(1);
  const Tensor& out = arguments.result(0);
  if (out.count == 0) return;
  call.bind(arguments);
  const i64 nan = arguments.integer("nan");
  Search job;
  job.codec = arguments.order_of(sorted);
  job.key_bytes = sorted.item_bytes;
  job.index_bytes = out.item_bytes;
  job.right = arguments.integer("side") == TS_SIDE_RIGHT;
  job.sorted = sorted.data;
  job.values = values.data;
  job.out = out.data;
  job.count = out.count;
  job.length = sorted.row_length();
  job.step = sorted.strides[sorted.rank - 1];
  job.converts = !same_dtype(values.dtype, sorted.dtype);
  job.descending = arguments.flag("descending");
  job.nan_sign = nan == TS_NAN_TOTAL ? 0 : nan == TS_NAN_LAST && job.descending ? -1 : 1;
  job.value_format = make_number_format(values.name, values.dtype);
  job.sorted_format = make_number_format(sorted.name, sorted.dtype);
  Tensor row_starts = sorted;
  --row_starts.rank;
  lay_out_rows({&row_starts, &values, &out}, kNoAxis, Search::kOut, job.layout);
  compose(call, [&](Steps& steps) {
    job.length == 0 ? steps.fill_with_zeros(out) : steps.run(&Primitives::search, job);
  });
}

constexpr const char* kSides[] = {"left", "right", nullptr};

}  // namespace

extern constexpr Operation kSearchsorted = {
    "searchsorted",
    Operation::kByRows,
    {input("sorted", TS_HOLDS_KEYS, TS_INPUT_BROADCASTS),
     input("values", TS_HOLDS_KEYS, TS_INPUT_BROADCASTS)},
    {choice_option("side", kSides), kDescending, kNan, kIndexDtype},
    {indices("out")},
    declare,
    run,
};

}  // namespace ts
