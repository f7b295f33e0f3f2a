// topk, with or without its values.
#include "core/dtype.h"
#include "core/error.h"
#include "ops/derived_keys.h"
#include "ops/row_parameters.h"
#include "ops/take_ranks.h"
#include "ops/validate.h"

namespace ts {
namespace {

enum Input { kInput, kLengthsInput, kStartsInput, kMaskInput };

void broadcast_mask(Arguments& arguments, Tensor& mask, const Tensor& x) {
  if (!same_dtype(mask.dtype, kBool))
    fail(TS_ERROR_TYPE, "mask has type ", dtype_name(mask.dtype), "; it must be bool");
  if (!broadcast(arguments.sizes(), mask, mask.rank, x.sizes())) {
    fail(TS_ERROR_VALUE, "mask has shape ", shape_text(mask.sizes()), "; it must broadcast to that of x, ",
         shape_text(x.sizes()));
  }
}

// The last result is the indices.
template <bool kHasValues>
void declare_topk(Arguments& arguments) {
  const Rows rows(arguments);
  require_k(arguments, rows, 0);
  const Shape shape = rows.resized(arguments.integer("k"), arguments.optional_result(0));
  if (kHasValues) arguments.declare_values(0, shape);
  arguments.declare_indices(kHasValues ? 1 : 0, shape, rows.length);
  for (const Input input : {kLengthsInput, kStartsInput}) {
    if (const Tensor* numbers = arguments.optional_input(input))
      require_one_per_row(arguments, *numbers, rows.batch());
  }
  if (Tensor* mask = arguments.optional_input(kMaskInput)) broadcast_mask(arguments, *mask, rows.x);
}

// Selects among keys that are made from the elements, and then gathers the elements. `values` may be null.
void take_by_derived_keys(Arguments& arguments, Steps& steps, Ranks ranks, Windows windows,
                          const Tensor* values, const Tensor& indices) {
  const Rows rows(arguments);
  const Tensor* const given_mask = arguments.optional_input(kMaskInput);
  const Tensor ordered = orders_by_magnitude(arguments) ? magnitudes(steps, rows.x) : rows.x;
  Tensor keys = steps.along_last_axis(rows, ordered);
  const Tensor x = values != nullptr ? source_of_gather(steps, arguments) : keys;
  ranks.codec = arguments.order_of(keys, "largest");
  ranks.in_place = false;
  if (given_mask == nullptr) {
    take_ranks(steps, ranks, keys, windows, nullptr, indices);
  } else {
    const Tensor mask = steps.along_last_axis(rows, *given_mask);
    keys =
        masked_keys(steps, keys, mask, arguments.flag("largest"), static_cast<int>(arguments.integer("nan")));
    ranks.codec = unsigned_order(keys);
    take_ranks(steps, ranks, keys, windows, nullptr, indices);
    const Tensor takes_part = steps.scratch(kBool, indices);
    steps.gather(mask, indices, takes_part);
    steps.combine({.rule = Combine::kReplace, .constant = ~u64{0}}, &indices, &takes_part, indices);
    if (!ranks.sorted) steps.sort(unsigned_order(indices), indices, &indices, nullptr);
  }
  if (values == nullptr) return;
  steps.gather(x, indices, *values);
  const u64 left_over = ~u64{0} >> (64 - indices.dtype.bits);
  if (arguments.inputs().size() > 1)
    steps.combine({.rule = Combine::kReplace, .constant = ranks.filler, .marker = left_over}, values,
                  &indices, *values);
}

template <bool kHasValues>
void run_topk(Arguments& arguments, Call& call) {
  const Rows rows(arguments);
  const Windows windows = {arguments.optional_input(kLengthsInput), arguments.optional_input(kStartsInput)};
  if (windows.starts != nullptr) validate(Validate::kStarts, *windows.starts, rows.length, call);
  if (windows.lengths != nullptr)
    validate(Validate::kLengths, *windows.lengths, rows.length, call, windows.starts);
  if (arguments.result(0).count == 0) return;
  call.bind(arguments);
  const NumberFormat format = make_number_format(rows.x.name, rows.x.dtype);
  const Ranks ranks = {arguments.order_of(rows.x, "largest"),
                       0,
                       arguments.integer("k"),
                       arguments.flag("sorted"),
                       arguments.overwrites(0),
                       arguments.flag("largest") ? format.lowest() : format.highest()};
  const Tensor values = arguments.result(0).with_last_axis(rows.axis);
  const Tensor indices = arguments.results().back().with_last_axis(rows.axis);
  compose(call, [&](Steps& steps) {
    const Tensor* const wanted = kHasValues ? &values : nullptr;
    if (orders_by_magnitude(arguments) || arguments.optional_input(kMaskInput) != nullptr)
      return take_by_derived_keys(arguments, steps, ranks, windows, wanted, indices);
    take_ranks(steps, ranks, steps.along_last_axis(rows, rows.x), windows, wanted, indices);
  });
}

constexpr ts_input kLengths = input("lengths", TS_HOLDS_INTEGERS, TS_INPUT_OPTIONAL | TS_INPUT_PER_ROW);
constexpr ts_input kStarts = input("starts", TS_HOLDS_INTEGERS, TS_INPUT_OPTIONAL | TS_INPUT_PER_ROW);
constexpr ts_input kMask = input("mask", TS_HOLDS_KEYS, TS_INPUT_OPTIONAL | TS_INPUT_PER_ELEMENT);
constexpr ts_option kLargest = option("largest", TS_OPTION_FLAG, 1);
constexpr ts_option kSorted = option("sorted", TS_OPTION_FLAG, 1);

}  // namespace

extern constexpr Operation kTopk = {
    "topk",
    Operation::kByRows,
    {input("x", TS_HOLDS_KEYS), kLengths, kStarts, kMask},
    {kAxis, kK, kLargest, kSorted, kNan, kBy, kIndexDtype},
    {values_of(0, "out.values", kFirstInput), indices("out.indices", kFirstInput)},
    declare_topk<true>,
    run_topk<true>,
};

extern constexpr Operation kTopkIndices = {
    "topk_indices",
    Operation::kByRows,
    {input("x", TS_HOLDS_KEYS), kLengths, kStarts, kMask},
    {kAxis, kK, kLargest, kSorted, kNan, kBy, kIndexDtype},
    {indices("out.indices", kFirstInput)},
    declare_topk<false>,
    run_topk<false>,
};

}  // namespace ts
