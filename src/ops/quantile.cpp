// quantile: a selection of the elements on both sides of each quantile, and then an interpolation.
#include <bit>

#include "core/dtype.h"
#include "core/error.h"
#include "ops/row_parameters.h"
#include "ops/select_ranks.h"

namespace ts {
namespace {

enum Result { kValues, kLower, kUpper, kWeight };
constexpr const char* kMethods[] = {"linear",   "lower",        "higher", "nearest",
                                    "midpoint", "inverted_cdf", nullptr};
constexpr const char* kNanPolicies[] = {"propagate", "omit", nullptr};
constexpr RowParameter kShare = {"q", "from 0 to 1", [](double value) { return value >= 0 && value <= 1; }};

// Bit i is set if axis i of x is reduced.
u64 reduced_axes(Arguments& arguments) {
  const Tensor& x = arguments.input(0);
  const u64 all = x.rank == 0 ? 0 : ~u64{0} >> (64 - x.rank);
  const auto from_end = static_cast<u64>(arguments.integer("axes"));
  const i64 axis = arguments.integer("axis");
  if (from_end == 0) return axis == TS_AXIS_NONE ? all : u64{1} << resolve_axis(axis, x) & all;
  if ((from_end & ~all) != 0)
    fail(TS_ERROR_INDEX, "axes holds ", -static_cast<int>(std::bit_width(from_end)), " but x has ", x.rank,
         " axes");
  u64 reduced = 0;
  for (int i = 0; i < x.rank; ++i) reduced |= (from_end >> (x.rank - 1 - i) & 1) << i;
  return reduced;
}

RankRule rule_of(Arguments& arguments, i64 length) {
  const Tensor& x = arguments.input(0);
  const Tensor* const q = arguments.optional_input(1);
  const bool has_nans = make_number_format(x.name, x.dtype).is_float() || arguments.flag("highest_is_nan");
  const bool omits = arguments.integer("nan") == TS_NAN_OMIT;
  return {static_cast<RankMethod>(arguments.integer("method")),
          !has_nans ? RankRule::kOrdered
          : omits   ? RankRule::kOmitted
                    : RankRule::kPropagated,
          {q != nullptr ? q->item_bytes : 8, false},
          length};
}

Shape result_shape(Arguments& arguments) {
  const Tensor& x = arguments.input(0);
  const Tensor* const q = arguments.optional_input(1);
  const u64 reduced = reduced_axes(arguments);
  Shape shape = q != nullptr ? Shape(q->sizes()) : Shape{};
  if (shape.rank() + x.rank >= kMaxRank)
    fail(TS_ERROR_VALUE, "x and q have ", shape.rank() + x.rank, " axes in all; the limit is ", kMaxRank - 1);
  for (int axis = 0; axis < x.rank; ++axis) {
    const bool is_reduced = (reduced >> axis & 1) != 0;
    if (is_reduced && x.shape[axis] == 0) {
      fail(TS_ERROR_VALUE, "axis ", axis, " of x is empty, in shape ", shape_text(x.sizes()),
           "; a quantile needs at least one element");
    }
    if (!is_reduced || arguments.flag("keepdims")) shape.append(is_reduced ? 1 : x.shape[axis]);
  }
  return shape;
}

void declare(Arguments& arguments) {
  const Tensor& x = arguments.input(0);
  const Tensor* const q = arguments.optional_input(1);
  q != nullptr ? require_parameter_type(*q) : require_valid(kShare, arguments.real("q"));
  const bool holds_times = arguments.flag("highest_is_nan");
  if (holds_times && !same_dtype(x.dtype, kInt64))
    fail(TS_ERROR_TYPE, "x has type ", dtype_name(x.dtype), "; with highest_is_nan it must be int64");

  const Shape shape = result_shape(arguments);
  const bool may_keep_type = rule_of(arguments, 0).sides() == 1 || holds_times;
  const ts_dtype promoted = !make_number_format(x.name, x.dtype).is_float() ? kFloat64
                            : q != nullptr && q->item_bytes > x.item_bytes  ? q->dtype
                                                                            : x.dtype;
  const ts_dtype dtype = arguments.declare_computed(kValues, shape, may_keep_type ? x.dtype : promoted);
  const bool gives_neighbors = arguments.flag("return_weight");
  if (!make_number_format("out", dtype).is_float() &&
      (!may_keep_type || gives_neighbors || !same_dtype(dtype, x.dtype))) {
    fail(TS_ERROR_TYPE, "out has type ", dtype_name(dtype), "; it must be a float type",
         may_keep_type && !gives_neighbors ? ", or that of x" : "");
  }
  const char* const flags[] = {nullptr, "return_lower", "return_upper", "return_weight"};
  i64 length = 1;
  for (int axis = 0; axis < x.rank; ++axis) {
    if ((reduced_axes(arguments) >> axis & 1) != 0)
      length = arguments.sizes().product(Shape{length, x.shape[axis]});
  }
  for (const Result result : {kLower, kUpper, kWeight}) {
    if (arguments.flag(flags[result])) {
      result == kWeight ? arguments.declare_typed(result, shape, dtype)
                        : arguments.declare_indices(result, shape, length);
    } else if (const Tensor* given = arguments.optional_result(result)) {
      fail(TS_ERROR_VALUE, given->name, " is given but not asked for");
    }
  }
}

// The other axes, and then the reduced ones as one, in C order. It is a copy if no single stride walks them.
Tensor rows_over(Steps& steps, const Tensor& x, u64 reduced) {
  Tensor moved = x;
  const int kept = x.rank - std::popcount(reduced);
  int next[] = {0, kept};
  for (int axis = 0; axis < x.rank; ++axis) {
    const int place = next[reduced >> axis & 1]++;
    moved.shape[place] = x.shape[axis];
    moved.strides[place] = x.strides[axis];
  }
  const auto walk_of_row = [&] {
    Layout walk;
    for (int axis = x.rank - 1; axis >= kept; --axis)
      walk.append({moved.shape[axis], {{moved.strides[axis]}}});
    return walk;
  };
  if (walk_of_row().rank > 1) moved = steps.packed(moved);
  const Axis row = walk_of_row().fastest();
  moved.rank = kept + 1;
  moved.shape[kept] = row.size;
  moved.strides[kept] = row.stride.of[0];
  return moved;
}

// A result with at most one leading axis, seen with the rows of `x`, and with that axis last.
Tensor by_rows(const Tensor& result, int leading, const Tensor& x) {
  Tensor view = result;
  static_cast<Axes&>(view) = x;
  // Axes of size 1 have no stride, and `keepdims` may have added some.
  for (int axis = 0, own = leading; axis < x.rank - 1; ++axis) {
    while (x.shape[axis] != 1 && result.shape[own] == 1) ++own;
    view.strides[axis] = x.shape[axis] != 1 ? result.strides[own++] : 0;
  }
  view.shape[x.rank - 1] = leading == 1 ? result.shape[0] : 1;
  view.strides[x.rank - 1] = leading == 1 ? result.strides[0] : 0;
  return view;
}

// A scratch tensor of `sides` slots for each row and quantile, seen in the shape of a result, whose first
// `leading` axes number the quantiles. It starts at slot `side`.
Tensor in_shape_of(const Tensor& result, int leading, const Tensor& slots, int sides, int side = 0) {
  Tensor view = slots;
  static_cast<Axes&>(view) = result;
  view.data += i64{side} * slots.item_bytes;
  i64 stride = sides;
  for (int done = 0; done < result.rank; ++done) {
    const int axis = (leading - 1 - done + result.rank) % result.rank;
    view.strides[axis] = stride;
    stride *= result.shape[axis];
  }
  return view;
}

void run(Arguments& arguments, Call& call) {
  const Tensor* const q = arguments.optional_input(1);
  const bool may_wait = call.context().check >= 0 && call.device().can_wait(call.queue());
  if (q != nullptr && (q->on_host() || may_wait)) check_each(kShare, *q, call);
  const Tensor& out = arguments.result(kValues);
  if (out.count == 0) return;
  call.bind(arguments);
  const Tensor* const neighbors[] = {arguments.optional_result(kLower), arguments.optional_result(kUpper)};
  const bool needs_indices = neighbors[0] != nullptr || neighbors[1] != nullptr;

  compose(call, [&](Steps& steps) {
    const Tensor x = rows_over(steps, arguments.input(0), reduced_axes(arguments));
    const Tensor shares = q != nullptr ? steps.flattened(*q) : x;
    const WantedRanks wanted = {rule_of(arguments, x.row_length()), q != nullptr ? &shares : nullptr,
                                same_bits<u64>(arguments.real("q"))};
    const KeyCodec<u64> codec = make_codec(x.name, x.dtype, false, TS_NAN_LARGEST);
    const int leading = q != nullptr ? q->rank : 0;
    if (arguments.results().size() == 1 && leading <= 1 &&
        try_to_interpolate(steps, codec, wanted, x, by_rows(out, leading, x)))
      return;

    const int sides = wanted.rule.sides();
    const Tensor values = steps.scratch(x.dtype, x, wanted.count() * sides);
    const Tensor indices =
        steps.scratch(position_dtype(x.row_length()), x, needs_indices ? values.row_length() : 0);
    const Tensor fractions = steps.scratch(kFloat64, x, wanted.count());
    const RankResults found = {&values, needs_indices ? &indices : nullptr, &fractions};
    if (!try_to_select(steps, codec, wanted, x, found)) sort_and_gather(steps, codec, wanted, x, found);

    const Tensor weights = in_shape_of(out, leading, fractions, 1);
    const Tensor pairs = in_shape_of(out, leading, values, sides);
    steps.combine({.rule = Combine::kInterpolate,
                   .from = make_number_format(x.name, x.dtype),
                   .to = make_number_format(out.name, out.dtype),
                   .places = wanted.rule},
                  &pairs, &weights, out);
    for (int side = 0; side < 2; ++side) {
      if (neighbors[side] == nullptr) continue;
      const Tensor columns = in_shape_of(out, leading, indices, sides, side % sides);
      steps.combine({.rule = Combine::kReplace, .constant = ~u64{0}, .marker = kFloat64Nan}, &columns,
                    &weights, *neighbors[side]);
    }
    if (const Tensor* weight = arguments.optional_result(kWeight)) steps.convert(*weight, weights);
  });
}

}  // namespace

extern constexpr Operation kQuantile = {
    "quantile",
    Operation::kByRows,
    {input("x", TS_HOLDS_KEYS),
     input("q", TS_HOLDS_FLOATS, TS_INPUT_OPTIONAL | TS_INPUT_SHARED | TS_INPUT_LEADS)},
    {option("axis", TS_OPTION_AXIS, TS_AXIS_NONE), option("axes", TS_OPTION_AXES), real_option("q", 0.5),
     choice_option("method", kMethods), choice_option("nan", kNanPolicies),
     option("keepdims", TS_OPTION_FLAG), option("highest_is_nan", TS_OPTION_FLAG),
     option("return_lower", TS_OPTION_FLAG), option("return_upper", TS_OPTION_FLAG),
     option("return_weight", TS_OPTION_FLAG), kDtype, kIndexDtype},
    {{"out", TS_SOURCE_COMPUTED, 0},
     indices("out.lower"),
     indices("out.upper"),
     {"out.weight", TS_SOURCE_COMPUTED, 0}},
    declare,
    run,
};

}  // namespace ts
