#include "abi/prepared_call.h"

#include <bit>
#include <deque>
#include <set>

#include "abi/generic_api.h"
#include "core/addressable.h"

namespace ts {
namespace {

// Each length that is planned exceeds the one before by 1/this. No choice of kernel holds for a narrower
// range, except at powers of two, which are planned as well.
constexpr i64 kStepDivisor = 64;

i64 next_length(i64 length) {
  const auto power = static_cast<i64>(std::bit_ceil(static_cast<u64>(length)));
  return length == power ? length + 1 : lesser(length + greater<i64>(length / kStepDivisor, 1), power);
}

// The same call on the front of its tensors.
class ShorterCall {
 public:
  ShorterCall(const Operation& operation, const ts_arguments& whole, i64 longest, i64 length)
      : arguments(whole) {
    const auto shorten = [&](const ts_tensor* given) -> ts_tensor* {
      if (given == nullptr) return nullptr;
      ts_tensor& tensor = tensors_.emplace_back(*given);
      tensor.shape = shapes_.emplace_back(given->shape, given->shape + given->ndim).data();
      std::replace(tensor.shape, tensor.shape + tensor.ndim, longest, length);
      return &tensor;
    };
    for (const ts_tensor* input : std::span(whole.inputs, whole.input_count))
      inputs_.push_back(shorten(input));
    arguments.inputs = inputs_.data();

    arguments.result_count = 0;
    ts_result_type types[TS_MAX_RESULTS];
    try {
      Arguments query(operation, arguments, types);
      operation.declare(query);
    } catch (const Failure&) {
      return;  // As for a top-k of fewer than k.
    }
    for (; arguments.result_count < whole.result_count; ++arguments.result_count) {
      ts_tensor* const result = results_.emplace_back(shorten(whole.results[arguments.result_count]));
      const ts_result_type& type = types[arguments.result_count];
      if (result != nullptr && result->ndim == type.ndim) std::copy_n(type.shape, type.ndim, result->shape);
    }
    arguments.results = results_.data();
    is_possible = true;
  }

  ts_arguments arguments;
  bool is_possible = false;

 private:
  std::deque<ts_tensor> tensors_;
  std::deque<std::vector<i64>> shapes_;
  std::vector<const ts_tensor*> inputs_;
  std::vector<ts_tensor*> results_;
};

}  // namespace

ts_plan pipelines_of(const Operation& operation, const ts_arguments& given, i64 shortest,
                     const ts_context& context) {
  ts_plan distinct;
  std::set<PipelineKey> seen;
  u64 most_bytes = 0;
  const auto plan = [&](const ts_arguments& arguments) {
    ts_plan all;
    run(operation, arguments, &context, &all);
    for (const ts_dispatch& dispatch : all.dispatches) {
      if (seen.insert(pipeline_key(dispatch)).second) distinct.dispatches.push_back(dispatch);
    }
    if (context.workspace_query != nullptr) most_bytes = greater<u64>(most_bytes, *context.workspace_query);
  };
  // First, since it checks the arguments.
  plan(given);
  const std::span<const i64> sizes(given.inputs[0]->shape, given.inputs[0]->ndim);
  const i64 longest = sizes.empty() ? 1 : std::ranges::max(sizes);
  for (i64 length = greater<i64>(shortest, 1); length < longest; length = next_length(length)) {
    const ShorterCall call(operation, given, longest, length);
    if (call.is_possible) plan(call.arguments);
  }
  // With room for the lengths between those that were planned.
  if (context.workspace_query != nullptr && shortest < longest)
    *context.workspace_query = addressable(round_up<u64>(most_bytes + 2 * most_bytes / kStepDivisor, 256));
  return distinct;
}

}  // namespace ts
