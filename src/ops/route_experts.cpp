// route_experts: the router of a mixture-of-experts layer, with DeepSeek-V3's bias and groups.
#include <cmath>

#include "core/dtype.h"
#include "core/error.h"
#include "ops/row_parameters.h"
#include "ops/steps.h"

namespace ts {
namespace {

constexpr i64 kMaxExperts = 1 << 16;  // Keeps the softmax's denominator within 56 bits.
// Of k times the experts. A GPU reads a row's keys once for each chosen expert, so this bounds a kernel's
// time.
constexpr i64 kMaxComparisons = 1 << 22;
constexpr RowParameter kScale = {"scale", "between -1e30 and 1e30",
                                 [](double value) { return std::abs(value) <= 1e30; }};

enum Score { kSoftmax, kSigmoid };
enum GroupScore { kTopTwo, kMax };
constexpr const char* kScores[] = {"softmax", "sigmoid", nullptr};
constexpr const char* kGroupScores[] = {"top2", "max", nullptr};

void require_counts(Arguments& arguments, i64 experts) {
  const i64 k = arguments.integer("k");
  const i64 groups = arguments.integer("groups");
  const i64 top_groups = arguments.integer("top_groups");
  if (groups < 1 || groups > RouteExperts::kMaxGroups)
    fail(TS_ERROR_VALUE, "groups is ", groups, "; use 1 to ", RouteExperts::kMaxGroups);
  if (top_groups < 1 || top_groups > groups)
    fail(TS_ERROR_VALUE, "top_groups is ", top_groups, " but groups is ", groups, "; use 1 to ", groups);
  if (k < 1 || k > RouteExperts::kMaxChosen)
    fail(TS_ERROR_VALUE, "k is ", k, "; use 1 to ", RouteExperts::kMaxChosen);
  if (!arguments.sizes().is_known(experts)) return;
  if (k * experts > kMaxComparisons)
    fail(TS_ERROR_VALUE, "k is ", k, "; with ", experts, " experts, the limit is ",
         kMaxComparisons / experts);
  if (experts % groups != 0)
    fail(TS_ERROR_VALUE, "groups is ", groups, "; it must divide the number of experts, ", experts);
  if (const i64 supply = experts / groups * top_groups; k > supply) {
    fail(TS_ERROR_VALUE, "k is ", k, " but ",
         groups == 1 ? "there are" : concat(top_groups, " of ", groups, " groups hold"), " only ", supply,
         " experts");
  }
}

void declare(Arguments& arguments) {
  const Tensor& logits = arguments.input(0);
  const Shape batch = require_logits(logits, kMaxExperts, "experts");
  require_counts(arguments, logits.row_length());
  require_valid(kScale, arguments.real("scale"));
  if (Tensor* bias = arguments.optional_input(1))
    broadcast_vectors_to_rows(arguments, *bias, batch, logits.row_length(), "one number for each expert");
  const Shape shape = with_last(batch, arguments.integer("k"));
  arguments.declare_typed(0, shape, kFloat32);
  arguments.declare_indices(1, shape, logits.row_length());
}

routing::Rule rule_of(Arguments& arguments) {
  const auto count = [&](const char* option) { return static_cast<int>(arguments.integer(option)); };
  const bool drops_groups = count("top_groups") < count("groups");
  const double scale = arguments.real("scale");
  int exponent = 0;
  const double fraction = std::frexp(std::abs(scale), &exponent);
  return {.k = count("k"),
          .groups = drops_groups ? count("groups") : 1,
          .top_groups = drops_groups ? count("top_groups") : 1,
          .sums_best_two = drops_groups && count("group_score") == kTopTwo &&
                           count("groups") < arguments.input(0).row_length(),
          .is_sigmoid = count("score") == kSigmoid,
          .renormalizes = arguments.flag("renormalize"),
          .has_bias = arguments.optional_input(1) != nullptr,
          .scale_sign = scale < 0 ? kFloatSign : 0,
          .scale = {static_cast<u32>(std::llround(std::ldexp(fraction, 31))), -exponent}};
}

// Rounds or widens to float32. Axes that only broadcast are not copied.
Tensor as_float32(Steps& steps, const Tensor& x) {
  if (same_dtype(x.dtype, kFloat32)) return x;
  Tensor distinct = x;
  for (int axis = 0; axis < x.rank; ++axis) {
    if (x.strides[axis] == 0) distinct = distinct.slice(axis, 0, 1);
  }
  Tensor converted = steps.scratch(kFloat32, distinct);
  steps.convert(converted, distinct);
  for (int axis = 0; axis < x.rank; ++axis) {
    converted.shape[axis] = x.shape[axis];
    if (x.strides[axis] == 0) converted.strides[axis] = 0;
  }
  converted.count = x.count;
  return converted;
}

void run(Arguments& arguments, Call& call) {
  if (arguments.result(0).count == 0) return;
  call.bind(arguments);
  const Tensor& given = arguments.input(0);
  const Tensor* const bias = arguments.optional_input(1);
  const routing::Rule rule = rule_of(arguments);
  compose(call, [&](Steps& steps) {
    const Tensor logits = steps.even_input(given.item_bytes == 8 ? as_float32(steps, given) : given);
    const Tensor weights = steps.even_result(arguments.result(0));
    const Tensor experts = steps.even_result(arguments.result(1));
    steps.run(&Primitives::route_experts_workspace, &Primitives::route_experts,
              RouteExperts{rule, make_logit_format(logits.name, logits.dtype), row_view(logits),
                           bias != nullptr ? row_view(steps.even_input(as_float32(steps, *bias))) : RowView{},
                           row_view(weights), row_view(experts), logits.count / logits.row_length(),
                           static_cast<int>(logits.row_length())});
    steps.deliver(arguments.result(0), weights);
    steps.deliver(arguments.result(1), experts);
  });
}

}  // namespace

extern constexpr Operation kRouteExperts = {
    "route_experts",
    Operation::kByRows,
    {kLogits, input("bias", TS_HOLDS_FLOATS, TS_INPUT_OPTIONAL | TS_INPUT_VECTOR_PER_ROW)},
    {option("k", TS_OPTION_INTEGER, 1), choice_option("score", kScores),
     option("groups", TS_OPTION_INTEGER, 1), option("top_groups", TS_OPTION_INTEGER, 1),
     choice_option("group_score", kGroupScores), option("renormalize", TS_OPTION_FLAG, 1),
     real_option("scale", 1), kIndexDtype},
    {floats("out.weights"), indices("out.experts")},
    declare,
    run,
};

}  // namespace ts
