// sort_keys and sort_pairs: a whole tensor as one sequence, ordered by a range of its keys' bits.
#include "core/dtype.h"
#include "core/error.h"
#include "ops/operation.h"
#include "ops/rows.h"
#include "ops/steps.h"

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
      : from(input), to(result), is_in_place(in_place), result_(result), copies_result_(!to.flatten()) {
    if (copies_result_) {
      to = steps.scratch(result.dtype, result);
      to.flatten();
    }
    if (from.flatten()) return;
    steps.copy(reshaped(to, input), input);
    from = to;
    is_in_place = true;
  }

  void finish(Steps& steps) const {
    if (copies_result_) steps.copy(result_, reshaped(to, result_));
  }

  Tensor from;
  Tensor to;
  bool is_in_place;

 private:
  const Tensor& result_;
  bool copies_result_;
};

// Result i holds input i. A new one has one axis, and a given one any shape.
void declare(Arguments& arguments) {
  make_field(arguments, arguments.input(0));
  for (int i = 0; const Tensor& input : arguments.inputs()) {
    require_same_count(arguments, input, arguments.input(0));
    const Tensor* given = arguments.optional_result(i);
    if (given != nullptr) require_same_count(arguments, *given, input);
    arguments.declare_values(
        i++, given != nullptr ? given->sizes() : std::span(&input.count, input.rank > 0 ? 1 : 0));
  }
}

void run(Arguments& arguments, Call& call) {
  const Tensor& keys = arguments.input(0);
  if (keys.count == 0) return;
  call.bind(arguments);
  const FieldCodec<u64> field = make_field(arguments, keys);
  const bool is_whole_key = field.mask == ~u64{0} >> (64 - keys.dtype.bits);
  compose(call, [&](Steps& steps) {
    const Line key_line(steps, keys, arguments.result(0), arguments.overwrites(0));
    if (arguments.inputs().size() == 1) {
      const SortRows row = one_row(field.whole, key_line.from, key_line.to, nullptr, key_line.is_in_place);
      is_whole_key ? steps.sort(row)
                   : steps.run(&Primitives::sort_pairs_workspace, &Primitives::sort_pairs,
                               SortPairs{field, nullptr, 0, row});
    } else {
      const Line value_line(steps, arguments.input(1), arguments.result(1), arguments.overwrites(1));
      const SortRows row = one_row(field.whole, key_line.from, key_line.to, &value_line.to,
                                   key_line.is_in_place || value_line.is_in_place);
      steps.run(&Primitives::sort_pairs_workspace, &Primitives::sort_pairs,
                SortPairs{field, value_line.from.data, value_line.from.strides[0], row});
      value_line.finish(steps);
    }
    key_line.finish(steps);
  });
}

constexpr ts_option kBeginBit = option("begin_bit", TS_OPTION_INTEGER);
constexpr ts_option kEndBit = option("end_bit", TS_OPTION_INTEGER, TS_ALL_BITS);

}  // namespace

extern constexpr Operation kSortKeys = {
    "sort_keys",
    Operation::kPermutes,
    {input("keys", TS_HOLDS_KEYS)},
    {kBeginBit, kEndBit, kDescending, kNan},
    {values_of(0, "out", kFirstInput)},
    declare,
    run,
};

extern constexpr Operation kSortPairs = {
    "sort_pairs",
    Operation::kPermutes,
    {input("keys", TS_HOLDS_KEYS), input("values", TS_HOLDS_ANYTHING)},
    {kBeginBit, kEndBit, kDescending, kNan},
    {values_of(0, "out.keys", kFirstInput), values_of(1, "out.values", kSecondInput)},
    declare,
    run,
};

}  // namespace ts
