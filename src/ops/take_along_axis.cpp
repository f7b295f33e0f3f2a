// Picks elements along an axis, as NumPy's function of this name does.
#include "core/error.h"
#include "ops/operation.h"
#include "ops/rows.h"
#include "ops/steps.h"
#include "ops/validate.h"

namespace ts {
namespace {

void declare(Arguments& arguments) {
  const Rows rows(arguments);
  const Tensor& x = rows.x;
  const Tensor& indices = arguments.input(1);
  const int rank = rows.flatten ? 1 : x.rank;
  if (indices.rank != rank && (x.rank > 0 || indices.rank > 0)) {
    fail(TS_ERROR_VALUE, "indices has shape ", shape_text(indices.sizes()), "; it must have ", rank,
         rank == 1 ? " axis" : " axes", rows.flatten ? " when x is flattened" : ", like x");
  }
  Shape shape = indices.sizes();
  for (int i = 0; i < indices.rank; ++i) {
    if (i == rows.axis || x.shape[i] == 1) continue;
    if (shape[i] != 1 && arguments.sizes().differ(shape[i], x.shape[i])) {
      fail(TS_ERROR_VALUE, "indices has shape ", shape_text(indices.sizes()), " and x has shape ",
           shape_text(x.sizes()), "; on axis ", i, " their sizes must be equal, or one of them 1");
    }
    shape[i] = x.shape[i];
  }
  arguments.declare_values(0, shape);
}

void run(Arguments& arguments, Call& call) {
  const Rows rows(arguments);
  const Tensor& indices = arguments.input(1);
  const Tensor& out = arguments.result(0);
  if (out.count == 0) return;
  const bool asserts = validate(Validate::kIndices, indices, rows.length, call);
  call.bind(arguments);
  compose(call, [&](Steps& steps) {
    Tensor source = rows.x;
    // Overwriting the indices needs no copy: each is read before its own place is written.
    if (arguments.overwrites(0) && !call.is_staged() && source.count > 1) {
      source = steps.scratch(source.dtype, source);
      steps.copy(source, rows.x);
    }
    if (rows.flatten) source = steps.flattened(source);
    Gather job = gather_along(rows.flatten ? kNoAxis : rows.axis, source, indices, out);
    job.asserts = asserts;
    steps.run(&Primitives::gather, job);
  });
}

}  // namespace

extern constexpr Operation kTakeAlongAxis = {
    "take_along_axis",
    Operation::kByRows,
    {input("x", TS_HOLDS_ANYTHING, TS_INPUT_BROADCASTS),
     input("indices", TS_HOLDS_INTEGERS, TS_INPUT_BROADCASTS)},
    {kAxis},
    {values_of(0, "out", kFirstInput | kSecondInput)},
    declare,
    run,
};

}  // namespace ts
