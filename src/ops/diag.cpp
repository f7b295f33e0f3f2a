// diag, diag_embed and diagonal. A diagonal is a strided view, so each is a copy to or from one.
#include "core/error.h"
#include "ops/operation.h"
#include "ops/steps.h"

namespace ts {
namespace {

constexpr i64 kPastAnyMatrix = i64{1} << (kMaxElementsLog2 + 1);

// Diagonal `k` of the matrices along two axes.
struct Diagonal {
  Diagonal(i64 k, int rows, int columns)
      : row_axis(rows),
        column_axis(columns),
        first_row(-std::clamp<i64>(k, -kPastAnyMatrix, 0)),
        first_column(std::clamp<i64>(k, 0, kPastAnyMatrix)) {}

  // The other axes, and then the diagonal.
  [[nodiscard]] Shape shape_in(const Tensor& matrices, const SizeArithmetic& sizes) const {
    Shape shape = matrices.sizes();
    shape.remove(greater(row_axis, column_axis));
    shape.remove(lesser(row_axis, column_axis));
    const i64 rows = sizes.add(matrices.shape[row_axis], -first_row);
    shape.append(sizes.max(sizes.min(rows, sizes.add(matrices.shape[column_axis], -first_column)), 0));
    return shape;
  }

  // `model` has the shape of the view, and is not empty.
  [[nodiscard]] Tensor view_of(const Tensor& matrices, const Tensor& model) const {
    Tensor view = matrices;
    static_cast<Axes&>(view) = model;
    view.count = model.count;
    for (int axis = 0, kept = 0; axis < matrices.rank; ++axis) {
      if (axis != row_axis && axis != column_axis) view.strides[kept++] = matrices.strides[axis];
    }
    const i64 row_stride = matrices.strides[row_axis];
    const i64 column_stride = matrices.strides[column_axis];
    view.strides[view.rank - 1] = view.row_length() > 1 ? row_stride + column_stride : 0;
    view.data += (first_row * row_stride + first_column * column_stride) * view.item_bytes;
    return view;
  }

  int row_axis;
  int column_axis;
  i64 first_row;
  i64 first_column;
};

[[noreturn]] void refuse_rank(const Tensor& x, const char* wanted) {
  fail(TS_ERROR_VALUE, "x has shape ", shape_text(x.sizes()), "; it must have ", wanted);
}

void declare_embedding(Arguments& arguments) {
  const Tensor& x = arguments.input(0);
  const i64 k = arguments.integer("k");
  if (x.rank < 1 || x.rank >= kMaxRank) refuse_rank(x, "1 to 63 axes");
  if (k <= -kPastAnyMatrix || k >= kPastAnyMatrix)
    fail(TS_ERROR_VALUE, "k is ", k, "; the matrix must have at most 2^", kMaxElementsLog2, " elements");
  const i64 side = arguments.sizes().add(x.row_length(), std::abs(k));
  Shape shape = x.sizes();
  shape[x.rank - 1] = side;
  shape.append(side);
  arguments.declare_values(0, shape);
}

void embed(Arguments& arguments, Call& call) {
  const Tensor& x = arguments.input(0);
  const Tensor& out = arguments.result(0);
  // Only matrices of one element can be their input.
  if (out.count == 0 || arguments.overwrites(0)) return;
  call.bind(arguments);
  compose(call, [&](Steps& steps) {
    if (out.count > x.count) steps.fill_with_zeros(out);
    if (x.count > 0) steps.copy(Diagonal(arguments.integer("k"), x.rank - 1, x.rank).view_of(out, x), x);
  });
}

void extract(const Diagonal& diagonal, Arguments& arguments, Call& call) {
  Tensor& out = arguments.result(0);
  if (out.count == 0 || arguments.overwrites(0)) return;
  Tensor view = diagonal.view_of(arguments.input(0), out);
  call.bind_input(view);
  call.bind_result(out);
  compose(call, [&](Steps& steps) { steps.copy(out, view); });
}

Diagonal chosen_diagonal(Arguments& arguments) {
  const Tensor& x = arguments.input(0);
  if (x.rank < 2) refuse_rank(x, "at least 2 axes");
  const i64 axis1 = arguments.integer("axis1");
  const i64 axis2 = arguments.integer("axis2");
  const Diagonal diagonal = {arguments.integer("k"), resolve_axis(axis1, x, "axis1"),
                             resolve_axis(axis2, x, "axis2")};
  if (diagonal.row_axis == diagonal.column_axis)
    fail(TS_ERROR_VALUE, "axis1 is ", axis1, " and axis2 is ", axis2, "; they must be two different axes");
  return diagonal;
}

void declare_diagonal(Arguments& arguments) {
  arguments.declare_values(0, chosen_diagonal(arguments).shape_in(arguments.input(0), arguments.sizes()));
}

void run_diagonal(Arguments& arguments, Call& call) { extract(chosen_diagonal(arguments), arguments, call); }

void declare_diag(Arguments& arguments) {
  const Tensor& x = arguments.input(0);
  if (x.rank == 1) return declare_embedding(arguments);
  if (x.rank != 2) refuse_rank(x, "1 or 2 axes (diag_embed and diagonal take batches)");
  arguments.declare_values(0, Diagonal(arguments.integer("k"), 0, 1).shape_in(x, arguments.sizes()));
}

void run_diag(Arguments& arguments, Call& call) {
  arguments.input(0).rank == 1 ? embed(arguments, call)
                               : extract({arguments.integer("k"), 0, 1}, arguments, call);
}

constexpr ts_input kX = input("x", TS_HOLDS_ANYTHING);
constexpr ts_option kK = option("k", TS_OPTION_INTEGER);
constexpr ts_result kOut = values_of(0, "out", kFirstInput);

}  // namespace

extern constexpr Operation kDiag = {"diag", Operation::kWhole, {kX}, {kK}, {kOut}, declare_diag, run_diag};

extern constexpr Operation kDiagEmbed = {"diag_embed", Operation::kByRows, {kX}, {kK},
                                         {kOut},       declare_embedding,  embed};

extern constexpr Operation kDiagonal = {
    "diagonal",   Operation::kByRows,
    {kX},         {kK, option("axis1", TS_OPTION_AXIS, -2), option("axis2", TS_OPTION_AXIS, -1)},
    {kOut},       declare_diagonal,
    run_diagonal,
};

}  // namespace ts
