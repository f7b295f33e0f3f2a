#include "core/dtype.h"
#include "core/error.h"
#include "core/overlap.h"
#include "ops/copy.h"
#include "ops/ops.h"
#include "ops/rows.h"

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
  Line(const Tensor& input, const Tensor& result)
      : from(input),
        to(result),
        input_(input),
        result_(result),
        copies_input_(!from.flatten()),
        copies_result_(!to.flatten()) {
    if (copies_result_) {
      to.set_c_order();
      to.flatten();
    }
    if (copies_input_) from = to;
  }

  [[nodiscard]] bool copies_input() const { return copies_input_; }
  [[nodiscard]] size_t workspace_bytes() const {
    return copies_result_ ? round_up<size_t>(to.count * to.item_bytes, 256) : 0;
  }

  // Returns the rest of the workspace.
  char* prepare(char* workspace, const Call& call) {
    if (copies_result_) to.data = workspace;
    if (copies_input_) {
      from = to;
      copy(reshaped(to, input_), input_, call);
    }
    return workspace + workspace_bytes();
  }

  void finish(const Call& call) const {
    if (copies_result_) copy(result_, reshaped(to, result_), call);
  }

  Tensor from;
  Tensor to;

 private:
  const Tensor& input_;
  const Tensor& result_;
  bool copies_input_;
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
  Line key_line(keys, keys_out);
  std::optional<Line> value_line;
  if (values != nullptr) {
    call.bind_input(*values);
    call.bind_result(*values_out);
    value_line.emplace(*values, *values_out);
  }
  const auto lower = [&] {
    const bool in_place = keys_in_place || values_in_place || key_line.copies_input() ||
                          (value_line && value_line->copies_input());
    return SortPairs{
        field, value_line ? value_line->from.data : nullptr, value_line ? value_line->from.strides[0] : 0,
        one_row(field.whole, key_line.from, key_line.to, value_line ? &value_line->to : nullptr, in_place)};
  };

  Backend& backend = call.backend();
  const bool is_plain_sort = values == nullptr && field.mask == ~u64{0} >> (64 - keys.dtype.bits);
  const size_t workspace_bytes = key_line.workspace_bytes() +
                                 (value_line ? value_line->workspace_bytes() : 0) +
                                 (is_plain_sort ? backend.sort_rows_workspace(lower().row, call.queue())
                                                : backend.sort_pairs_workspace(lower(), call.queue()));
  if (call.answer_query(workspace_bytes)) return;
  char* workspace = key_line.prepare(static_cast<char*>(call.workspace(workspace_bytes)), call);
  if (value_line) workspace = value_line->prepare(workspace, call);
  is_plain_sort ? backend.sort_rows(lower().row, workspace, call.queue())
                : backend.sort_pairs(lower(), workspace, call.queue());
  key_line.finish(call);
  if (value_line) value_line->finish(call);
  call.finish();
}

}  // namespace ts
