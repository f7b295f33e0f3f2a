// sort_keys and sort_pairs: a whole tensor as one sequence, ordered by a range of its keys' bits.
#include "core/dtype.h"
#include "core/error.h"
#include "ops/operation.h"
#include "ops/rows.h"
#include "ops/steps.h"
#include "ops/validate.h"

namespace ts {
namespace {

FieldCodec<u64> make_field(const Arguments& arguments, const Tensor& keys) {
  const int width = keys.dtype.bits;
  const i64 begin_bit = arguments.integer("begin_bit");
  const i64 end_bit = arguments.integer("end_bit") == TS_ALL_BITS ? width : arguments.integer("end_bit");
  if (begin_bit < 0 || begin_bit > end_bit || end_bit > width) {
    fail(TS_ERROR_VALUE, "begin_bit is ", begin_bit, " and end_bit is ", end_bit, "; for ",
         dtype_name(keys.dtype), " keys they must satisfy 0 <= begin_bit <= end_bit <= ", width);
  }
  return field_of(arguments.order_of(keys), static_cast<int>(begin_bit), static_cast<int>(end_bit));
}

void require_same_count(const Arguments& arguments, const Tensor& tensor, const Tensor& model) {
  if (arguments.sizes().differ(tensor.count, model.count)) {
    fail(TS_ERROR_VALUE, tensor.name, " has ", tensor.count, " elements; it must have ", model.count,
         ", like ", model.name);
  }
}

// An input and its result, each as one axis. A result that no single stride walks is made in the workspace,
// and such an input is first copied to where its result is made.
class Line {
 public:
  Line(Steps& steps, const Tensor& input, const Tensor& result, bool in_place)
      : from(input), to(result), is_in_place(in_place), result_(result) {
    if (!to.flatten()) {
      to = steps.scratch(result.dtype, result);
      to.flatten();
      made_ = reshaped(to, result);
    }
    if (from.flatten()) return;
    steps.copy(reshaped(to, input), input);
    from = to;
    is_in_place = true;
  }

  // For a sort of the first `count` elements: the others are copied.
  void shorten(Steps& steps, i64 count) {
    const i64 rest = to.count - count;
    if (rest > 0 && to.data != from.data) steps.copy(to.slice(0, count, rest), from.slice(0, count, rest));
    from = from.slice(0, 0, count);
    to = to.slice(0, 0, count);
  }

  void finish(Steps& steps) const {
    if (made_) steps.copy(result_, *made_);
  }

  Tensor from;
  Tensor to;
  bool is_in_place;

 private:
  const Tensor& result_;
  std::optional<Tensor> made_;  // In the workspace.
};

// Result i holds input i, and `count` is the input after those. A new result has one axis, and a given one
// any shape.
template <int kResults>
void declare(Arguments& arguments) {
  make_field(arguments, arguments.input(0));
  for (int i = 0; i < kResults; ++i) {
    const Tensor& input = arguments.input(i);
    require_same_count(arguments, input, arguments.input(0));
    const Tensor* given = arguments.optional_result(i);
    if (given != nullptr) require_same_count(arguments, *given, input);
    arguments.declare_values(
        i, given != nullptr ? given->sizes() : std::span(&input.count, input.rank > 0 ? 1 : 0));
  }
  const Tensor* count = arguments.optional_input(kResults);
  if (count != nullptr && arguments.sizes().differ(count->count, 1))
    fail(TS_ERROR_VALUE, "count has shape ", shape_text(count->sizes()), "; it must hold one integer");
}

// Cuts the tensors that one stride walks down to their first `length` elements, so that no more is staged.
void cut_to(i64 length, Tensor& input, Tensor& result) {
  Tensor from = input;
  Tensor to = result;
  if (!from.flatten() || !to.flatten()) return;
  input = from.slice(0, 0, length);
  result = to.slice(0, 0, length);
}

template <int kResults>
void run(Arguments& arguments, Call& call) {
  const Tensor& keys = arguments.input(0);
  const Tensor* count = arguments.optional_input(kResults);
  const IndexType count_type =
      count != nullptr ? IndexType{count->item_bytes, count->is_signed()} : IndexType{};
  i64 length = keys.count;
  if (count != nullptr) validate(Validate::kCount, *count, length, call);
  if (count != nullptr && count->on_host()) {
    if (!call.is_query()) length = count_type.read(count->data, 0);
    for (int i = 0; i < kResults; ++i) cut_to(length, arguments.input(i), arguments.result(i));
    count = nullptr;
  }
  if (length == 0) return;
  call.bind(arguments);
  const FieldCodec<u64> field = make_field(arguments, keys);
  const bool is_whole_key = field.mask == ~u64{0} >> (64 - keys.dtype.bits);
  compose(call, [&](Steps& steps) {
    const auto line = [&](int i) {
      Line made(steps, arguments.input(i), arguments.result(i), arguments.overwrites(i));
      made.shorten(steps, length);
      return made;
    };
    const Line key_line = line(0);
    const std::optional<Line> value_line = kResults == 2 ? std::optional(line(1)) : std::nullopt;
    const SortPairs job = {
        field,
        value_line ? value_line->from.data : nullptr,
        value_line ? value_line->from.strides[0] : 0,
        one_row(field.whole, key_line.from, key_line.to, value_line ? &value_line->to : nullptr,
                key_line.is_in_place || (value_line && value_line->is_in_place)),
        count != nullptr ? count->data : nullptr,
        count_type};
    is_whole_key && !value_line && count == nullptr
        ? steps.sort(job.row)
        : steps.run(&Primitives::sort_pairs_workspace, &Primitives::sort_pairs, job);
    if (value_line) value_line->finish(steps);
    key_line.finish(steps);
  });
}

constexpr ts_input kCount = input("count", TS_HOLDS_INTEGERS, TS_INPUT_OPTIONAL);
constexpr ts_option kBeginBit = option("begin_bit", TS_OPTION_INTEGER);
constexpr ts_option kEndBit = option("end_bit", TS_OPTION_INTEGER, TS_ALL_BITS);

}  // namespace

extern constexpr Operation kSortKeys = {
    "sort_keys",
    Operation::kPermutes,
    {input("keys", TS_HOLDS_KEYS), kCount},
    {kBeginBit, kEndBit, kDescending, kNan},
    {values_of(0, "out", kFirstInput)},
    declare<1>,
    run<1>,
};

extern constexpr Operation kSortPairs = {
    "sort_pairs",
    Operation::kPermutes,
    {input("keys", TS_HOLDS_KEYS), input("values", TS_HOLDS_ANYTHING), kCount},
    {kBeginBit, kEndBit, kDescending, kNan},
    {values_of(0, "out.keys", kFirstInput), values_of(1, "out.values", kSecondInput)},
    declare<2>,
    run<2>,
};

}  // namespace ts
