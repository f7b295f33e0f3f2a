#include "core/dtype.h"
#include "core/error.h"
#include "core/overlap.h"
#include "ops/copy.h"
#include "ops/ops.h"
#include "ops/rows.h"
#include "ops/steps.h"

namespace ts {
namespace {

FieldCodec<u64> make_field(const Tensor& keys, const ts_key_options& options) {
  const KeyCodec<u64> codec = make_codec(keys.name, keys.dtype, options.descending != 0, options.nan);
  const int width = keys.dtype.bits;
  const int end_bit = options.end_bit == TS_ALL_BITS ? width : options.end_bit;
  if (options.begin_bit < 0 || options.begin_bit > end_bit || end_bit > width) {
    fail(TS_ERROR_VALUE, "begin_bit is ", options.begin_bit, " and end_bit is ", end_bit, "; for ",
         dtype_name(keys.dtype), " keys they must satisfy 0 <= begin_bit <= end_bit <= ", width);
  }
  return field_of(codec, options.begin_bit, end_bit);
}

void require_same_count(const Tensor& tensor, const Tensor& model) {
  if (tensor.count != model.count) {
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

}  // namespace

void sort_pairs(Tensor& keys, Tensor* values, Tensor& keys_out, Tensor* values_out,
                const ts_key_options& options, const ts_context& context) {
  const FieldCodec<u64> field = make_field(keys, options);
  require_same_count(keys_out, keys);
  const bool keys_in_place = check_copies(keys_out, keys);
  bool values_in_place = false;
  keys.require_aligned();
  keys_out.require_aligned();
  if (values != nullptr) {
    require_same_device(*values, keys);
    require_same_count(*values, keys);
    require_same_count(*values_out, *values);
    values_in_place = check_copies(*values_out, *values);
    require_disjoint(keys_out, *values);
    require_disjoint(*values_out, keys);
    require_disjoint(*values_out, keys_out);
  }

  Call call(context, keys);
  if (keys.count == 0) return static_cast<void>(call.answer_query(0));
  call.bind_input(keys);
  call.bind_result(keys_out);
  if (values != nullptr) {
    call.bind_input(*values);
    call.bind_result(*values_out);
  }
  const bool is_whole_key = field.mask == ~u64{0} >> (64 - keys.dtype.bits);
  compose(call, [&](Steps& steps) {
    const Line key_line(steps, keys, keys_out, keys_in_place);
    if (values == nullptr) {
      const SortRows row = one_row(field.whole, key_line.from, key_line.to, nullptr, key_line.is_in_place);
      is_whole_key ? steps.run(&Primitives::sort_rows_workspace, &Primitives::sort_rows, row)
                   : steps.run(&Primitives::sort_pairs_workspace, &Primitives::sort_pairs,
                               SortPairs{field, nullptr, 0, row});
    } else {
      const Line value_line(steps, *values, *values_out, values_in_place);
      const SortRows row = one_row(field.whole, key_line.from, key_line.to, &value_line.to,
                                   key_line.is_in_place || value_line.is_in_place);
      steps.run(&Primitives::sort_pairs_workspace, &Primitives::sort_pairs,
                SortPairs{field, value_line.from.data, value_line.from.strides[0], row});
      value_line.finish(steps);
    }
    key_line.finish(steps);
  });
}

}  // namespace ts
