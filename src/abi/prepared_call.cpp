#include "abi/prepared_call.h"

#include <bit>
#include <deque>
#include <set>

#include "abi/generic_api.h"
#include "abi/shader_api.h"
#include "core/addressable.h"

namespace ts {
namespace {

// Each length that is planned exceeds the one before by 1/this. The planner keeps each choice of kernels over
// a wider range than that, except for those that it makes at and just past a power of two, so these are
// planned too.
constexpr i64 kStepDivisor = 64;

i64 next_length(i64 length) {
  const auto power = static_cast<i64>(std::bit_ceil(static_cast<u64>(length)));
  return length == power ? length + 1 : lesser(length + greater<i64>(length / kStepDivisor, 1), power);
}

// The same call with shorter tensors: each axis of size `longest` has `length` instead.
class ShorterCall {
 public:
  ShorterCall(const Operation& operation, const ts_arguments& whole, i64 longest, i64 length)
      : arguments(whole) {
    const auto shorten = [&](const ts_tensor* given) -> ts_tensor* {
      if (given == nullptr) return nullptr;
      std::vector<i64>& shape = shapes_.emplace_back(given->shape, given->shape + given->ndim);
      // Beside a sequence of keys, values and results may have any shape with as many elements.
      if (whole.inputs[0]->ndim == 1 && given->strides == nullptr && Tensor("", given).count == longest &&
          given->ndim > 1 && !operation.works_by_rows)
        shape = {longest};
      std::ranges::replace(shape, longest, length);
      ts_tensor& tensor = tensors_.emplace_back(*given);
      tensor.ndim = static_cast<int>(shape.size());
      tensor.shape = shape.data();
      return &tensor;
    };
    for (const ts_tensor* input : std::span(whole.inputs, whole.input_count))
      inputs_.push_back(shorten(input));
    for (const ts_tensor* result : std::span(whole.results, whole.result_count))
      results_.push_back(shorten(result));
    arguments.inputs = inputs_.data();
    arguments.results = results_.data();

    ts_result_type types[TS_MAX_RESULTS];
    const auto declare = [&](int given_results) {
      arguments.result_count = given_results;
      Arguments query(operation, arguments, types);
      operation.declare(query);
    };
    try {
      // A result's size may follow from the length in another way, as that of a padded group_by does.
      declare(0);
      for (const ts_result_type* type = types; ts_tensor * result : results_) {
        if (result != nullptr && result->ndim == type->ndim)
          std::copy_n(type->shape, type->ndim, result->shape);
        ++type;
      }
      declare(whole.result_count);
    } catch (const Failure&) {
      is_possible = false;  // As for a top-k of fewer than k.
    }
  }

  ts_arguments arguments;
  bool is_possible = true;

 private:
  std::deque<ts_tensor> tensors_;
  std::deque<std::vector<i64>> shapes_;
  std::vector<const ts_tensor*> inputs_;
  std::vector<ts_tensor*> results_;
};

// Returns one dispatch for each pipeline. In a workspace query, it stores a size for all lengths instead.
ts_plan pipelines_of(const Operation& operation, const ts_arguments& given, const ts_context& context) {
  const i64 shortest = context.prepare_from;
  ts_plan distinct = {.threads = context.threads != 0 ? context.threads : ts_get_num_threads()};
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
  for (i64 length = shortest; length < longest; length = next_length(length)) {
    const ShorterCall call(operation, given, longest, length);
    if (call.is_possible) plan(call.arguments);
  }
  // A length between two that were planned needs about one step more than the shorter; two leave room for
  // rounding.
  if (context.workspace_query != nullptr && shortest < longest)
    *context.workspace_query = addressable(round_up<u64>(most_bytes + 2 * most_bytes / kStepDivisor, 256));
  return distinct;
}

}  // namespace

void prepare(const Operation& operation, const ts_arguments& given, const ts_context& context,
             ts_device device) {
  if (context.prepare_from < 0)
    fail(TS_ERROR_VALUE, "prepare_from is ", context.prepare_from, "; it must be a length, or 0 to run");
  // Before any planning, which on another back end would run the call.
  ShaderDevice& backend = shader_backend("with prepare_from, the tensors' device type", device.device_type);
  const ts_plan pipelines = pipelines_of(operation, given, context);
  if (context.workspace_query == nullptr) backend.prepare(device.device_id, pipelines, context.stream);
}

}  // namespace ts
