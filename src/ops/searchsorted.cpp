// Binary search of values in sorted rows, exact across types.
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
  if (arguments.result(0).count == 0) return;
  call.bind(arguments);
  const SearchRule rule = {arguments.integer("side") == TS_SIDE_RIGHT, arguments.flag("descending"),
                           static_cast<int>(arguments.integer("nan"))};
  compose(call, [&](Steps& steps) {
    steps.search(arguments.input(0), arguments.input(1), arguments.result(0), rule);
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
