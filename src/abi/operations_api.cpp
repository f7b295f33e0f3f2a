// The list of operations, and the C function of each, which passes its arguments on in their described order.
#include <vector>

#include "abi/generic_api.h"
#include "abi/guard.h"

namespace ts {

extern const Operation kSort, kArgsort, kSortWithIndices, kTakeAlongAxis, kSortKeys, kSortPairs,
    kSegmentedSort, kTopk, kTopkIndices, kKthvalue, kFilterLogits, kSample, kSampleWithLogprobs, kPenalize,
    kRouteExperts, kSearchsorted, kUnique, kLexsort, kGroupBy, kScan, kDiag, kDiagEmbed, kDiagonal, kQuantile,
    kRank, kIsin, kUniqueSlices;

namespace {

constexpr const Operation* kOperations[] = {&kSort,          &kArgsort,      &kSortWithIndices,
                                            &kTakeAlongAxis, &kSortKeys,     &kSortPairs,
                                            &kSegmentedSort, &kTopk,         &kKthvalue,
                                            &kFilterLogits,  &kSample,       &kSearchsorted,
                                            &kUnique,        &kLexsort,      &kGroupBy,
                                            &kScan,          &kDiag,         &kDiagEmbed,
                                            &kDiagonal,      &kTopkIndices,  &kSampleWithLogprobs,
                                            &kPenalize,      &kRouteExperts, &kQuantile,
                                            &kRank,          &kIsin,         &kUniqueSlices};

struct Options {
  template <class... Numbers>
  Options(Numbers... numbers) : values{value(numbers)...}, count(sizeof...(numbers)) {}

  static ts_value value(double number) { return {.real = number}; }
  static ts_value value(std::integral auto number) { return {.integer = number}; }

  ts_value values[TS_MAX_OPTIONS];
  int count;
};

using Tensors = std::initializer_list<const ts_tensor*>;

// `list` returns the Options. It runs inside the guard, because reading an option struct can fail.
template <class List>
ts_status call(const Operation& operation, std::span<const ts_tensor* const> inputs, List list,
               Tensors results, const ts_context* context, i64* length = nullptr) {
  return guard(operation.name, [&] {
    const Options options = list();
    const i64 found = run(operation,
                          {sizeof(ts_arguments), inputs.data(), options.values, results.begin(),
                           static_cast<int>(inputs.size()), options.count, static_cast<int>(results.size()),
                           0, nullptr, nullptr},
                          context);
    if (length != nullptr) *length = found;
  });
}

auto listed(auto... numbers) {
  return [=] { return Options(numbers...); };
}

ts_sort_options read(const ts_sort_options* given) {
  return read_options("options", given, ts_sort_options TS_SORT_OPTIONS_INIT);
}

auto sorting(const ts_sort_options* given) {
  return [=] {
    const ts_sort_options options = read(given);
    return Options(options.axis, options.descending, options.nan, options.by);
  };
}

// For an operation that has no option "by".
ts_sort_options read_by_value(const ts_sort_options* given) {
  const ts_sort_options options = read(given);
  if (options.by != TS_BY_VALUE) fail(TS_ERROR_VALUE, "by is ", options.by, "; this takes only TS_BY_VALUE");
  return options;
}

auto ranking(i64 k, const ts_sort_options* given) {
  return [=] {
    const ts_sort_options options = read(given);
    return Options(options.axis, k, options.descending, options.nan, options.by);
  };
}

auto quantiles(double q, const ts_quantile_options* given) {
  return [=] {
    const auto options = read_options("options", given, ts_quantile_options TS_QUANTILE_OPTIONS_INIT);
    return Options(options.axis, static_cast<i64>(options.axes), q, options.method, options.nan,
                   options.keepdims);
  };
}

// An input that the description lets a caller leave out, where a C function needs it.
template <class List>
auto needing(const char* name, const ts_tensor* input, List list) {
  return [=] {
    if (input == nullptr) fail(TS_ERROR_VALUE, name, " is NULL; pass a tensor");
    return list();
  };
}

// For a struct that holds tensors, and so is needed before the call. Calls `body(options)` if it can be read.
template <class Struct, class Body>
ts_status with_options(const Operation& operation, const Struct* given, Struct options, Body body) {
  const ts_status status = guard(operation.name, [&] { options = read_options("options", given, options); });
  return status != TS_OK ? status : body(options);
}

// `values` is left out for sort_keys.
ts_status call_keyed(const Operation& operation, const ts_key_options* given, Tensors results,
                     const ts_context* context, const ts_tensor* keys, auto... values) {
  return with_options(
      operation, given, ts_key_options TS_KEY_OPTIONS_INIT, [&](const ts_key_options& options) {
        return call(operation, Tensors{keys, values..., options.count},
                    listed(options.begin_bit, options.end_bit, options.descending, options.nan), results,
                    context);
      });
}

// Each of the three operations takes as many of these inputs and options as it has.
ts_status call_sampling(const Operation& operation, const ts_tensor* logits, const ts_tensor* uniform,
                        i64 top, Tensors results, const ts_sampling_options* given,
                        const ts_context* context) {
  return with_options(
      operation, given, ts_sampling_options TS_SAMPLING_OPTIONS_INIT,
      [&](const ts_sampling_options& options) {
        const ts_tensor* const inputs[] = {logits,
                                           options.row_temperature,
                                           options.row_top_k,
                                           options.row_top_p,
                                           options.row_min_p,
                                           options.allowed,
                                           options.n == 0 ? uniform : nullptr,
                                           options.n == 0 ? nullptr : uniform,
                                           options.row_seed,
                                           options.row_step};
        const auto list = [&] {
          const bool shares_seed =
              options.row_seed != nullptr ? options.row_seed->ndim == 0 : options.has_seed != 0;
          Options all(options.temperature, options.top_k, options.top_p, options.min_p,
                      options.n == 0 ? INT32_MIN : options.n, shares_seed, static_cast<u32>(options.seed),
                      static_cast<u32>(options.seed >> 32), options.step, 0, top);
          all.count = operation.option_count;
          return all;
        };
        return call(operation, std::span(inputs).first(operation.input_count), list, results, context);
      });
}

}  // namespace
}  // namespace ts

using namespace ts;

const ts_operation* ts_operation_at(int32_t index) {
  return index >= 0 && index < std::ssize(kOperations) ? kOperations[index] : nullptr;
}

ts_status ts_sort(const ts_tensor* x, const ts_tensor* values, const ts_sort_options* options,
                  const ts_context* context) {
  return call(kSort, Tensors{x}, sorting(options), {values}, context);
}

ts_status ts_argsort(const ts_tensor* x, const ts_tensor* indices, const ts_sort_options* options,
                     const ts_context* context) {
  return call(kArgsort, Tensors{x}, sorting(options), {indices}, context);
}

ts_status ts_sort_with_indices(const ts_tensor* x, const ts_tensor* values, const ts_tensor* indices,
                               const ts_sort_options* options, const ts_context* context) {
  return call(kSortWithIndices, Tensors{x}, sorting(options), {values, indices}, context);
}

ts_status ts_take_along_axis(const ts_tensor* x, const ts_tensor* indices, const ts_tensor* out, int32_t axis,
                             const ts_context* context) {
  return call(kTakeAlongAxis, Tensors{x, indices}, listed(axis), {out}, context);
}

ts_status ts_sort_keys(const ts_tensor* keys, const ts_tensor* out, const ts_key_options* options,
                       const ts_context* context) {
  return call_keyed(kSortKeys, options, {out}, context, keys);
}

ts_status ts_sort_pairs(const ts_tensor* keys, const ts_tensor* values, const ts_tensor* keys_out,
                        const ts_tensor* values_out, const ts_key_options* options,
                        const ts_context* context) {
  return call_keyed(kSortPairs, options, {keys_out, values_out}, context, keys, values);
}

ts_status ts_segmented_sort(const ts_tensor* x, const ts_tensor* offsets, const ts_tensor* values,
                            const ts_tensor* indices, const ts_sort_options* given,
                            const ts_context* context) {
  const auto list = [&] {
    const ts_sort_options options = read_by_value(given);
    if (options.axis != TS_AXIS_NONE && options.axis != 0 && options.axis != -1)
      fail(TS_ERROR_INDEX, "axis is ", options.axis, " but x has one axis; use -1 to 0");
    return Options(options.descending, options.nan);
  };
  return call(kSegmentedSort, Tensors{x, offsets}, list, {values, indices}, context);
}

ts_status ts_topk(const ts_tensor* x, int64_t k, const ts_tensor* lengths, const ts_tensor* values,
                  const ts_tensor* indices, const ts_topk_options* given, const ts_context* context) {
  return with_options(
      kTopk, given, ts_topk_options TS_TOPK_OPTIONS_INIT, [&](const ts_topk_options& options) {
        const ts_tensor* const inputs[] = {x, lengths, options.starts, options.mask};
        const auto list = listed(options.axis, k, options.largest, options.sorted, options.nan, options.by);
        return values == nullptr ? call(kTopkIndices, inputs, list, {indices}, context)
                                 : call(kTopk, inputs, list, {values, indices}, context);
      });
}

ts_status ts_kthvalue(const ts_tensor* x, int64_t k, const ts_tensor* values, const ts_tensor* indices,
                      const ts_sort_options* options, const ts_context* context) {
  return call(kKthvalue, Tensors{x}, ranking(k, options), {values, indices}, context);
}

ts_status ts_kthvalues(const ts_tensor* x, const ts_tensor* k, const ts_tensor* values,
                       const ts_tensor* indices, const ts_sort_options* options, const ts_context* context) {
  return call(kKthvalue, Tensors{x, k}, needing("k", k, ranking(1, options)), {values, indices}, context);
}

ts_status ts_quantile(const ts_tensor* x, double q, const ts_tensor* out, const ts_quantile_options* options,
                      const ts_context* context) {
  return call(kQuantile, Tensors{x}, quantiles(q, options), {out}, context);
}

ts_status ts_quantiles(const ts_tensor* x, const ts_tensor* q, const ts_tensor* out,
                       const ts_quantile_options* options, const ts_context* context) {
  return call(kQuantile, Tensors{x, q}, needing("q", q, quantiles(0, options)), {out}, context);
}

ts_status ts_rank(const ts_tensor* x, const ts_tensor* out, const ts_rank_options* given,
                  const ts_context* context) {
  const auto list = [&] {
    const auto options = read_options("options", given, ts_rank_options TS_RANK_OPTIONS_INIT);
    return Options(options.axis, options.method, options.descending, options.nan);
  };
  return call(kRank, Tensors{x}, list, {out}, context);
}

ts_status ts_isin(const ts_tensor* x, const ts_tensor* values, const ts_tensor* out,
                  const ts_context* context) {
  return call(kIsin, Tensors{x, values}, listed(), {out}, context);
}

ts_status ts_filter_logits(const ts_tensor* logits, const ts_tensor* out, const ts_sampling_options* options,
                           const ts_context* context) {
  return call_sampling(kFilterLogits, logits, nullptr, 0, {out}, options, context);
}

ts_status ts_sample(const ts_tensor* logits, const ts_tensor* uniform, const ts_tensor* tokens,
                    const ts_sampling_options* options, const ts_context* context) {
  return call_sampling(kSample, logits, uniform, 0, {tokens}, options, context);
}

ts_status ts_sample_with_logprobs(const ts_tensor* logits, const ts_tensor* uniform, int64_t top,
                                  const ts_tensor* tokens, const ts_tensor* logprobs, const ts_tensor* ranks,
                                  const ts_tensor* top_tokens, const ts_tensor* top_logprobs,
                                  const ts_sampling_options* options, const ts_context* context) {
  return call_sampling(kSampleWithLogprobs, logits, uniform, top,
                       {tokens, logprobs, ranks, top_tokens, top_logprobs}, options, context);
}

ts_status ts_penalize(const ts_tensor* logits, const ts_tensor* history, const ts_tensor* out,
                      const ts_penalty_options* given, const ts_context* context) {
  return with_options(
      kPenalize, given, ts_penalty_options TS_PENALTY_OPTIONS_INIT, [&](const ts_penalty_options& options) {
        return call(
            kPenalize,
            Tensors{logits, history, options.row_repetition, options.row_presence, options.row_frequency},
            listed(options.repetition, options.presence, options.frequency), {out}, context);
      });
}

ts_status ts_route_experts(const ts_tensor* logits, int64_t k, const ts_tensor* weights,
                           const ts_tensor* experts, const ts_routing_options* given,
                           const ts_context* context) {
  return with_options(kRouteExperts, given, ts_routing_options TS_ROUTING_OPTIONS_INIT,
                      [&](const ts_routing_options& options) {
                        return call(kRouteExperts, Tensors{logits, options.bias},
                                    listed(k, options.score, options.groups, options.top_groups,
                                           options.group_score, options.renormalize, options.scale),
                                    {weights, experts}, context);
                      });
}

ts_status ts_searchsorted(const ts_tensor* sorted, const ts_tensor* values, const ts_tensor* out,
                          const ts_search_options* given, const ts_context* context) {
  const auto list = [&] {
    const auto options = read_options("options", given, ts_search_options TS_SEARCH_OPTIONS_INIT);
    return Options(options.side, options.descending, options.nan);
  };
  return call(kSearchsorted, Tensors{sorted, values}, list, {out}, context);
}

ts_status ts_unique(const ts_tensor* x, const ts_tensor* values, const ts_tensor* index,
                    const ts_tensor* inverse, const ts_tensor* counts, int64_t* count,
                    const ts_context* context) {
  const auto list = [&] {
    if (count == nullptr) fail(TS_ERROR_VALUE, "count is NULL; pass where to store the number of values");
    return Options(index != nullptr, inverse != nullptr, counts != nullptr);
  };
  return call(kUnique, Tensors{x}, list, {values, index, inverse, counts}, context, count);
}

ts_status ts_unique_slices(const ts_tensor* x, int32_t axis, const ts_tensor* index, const ts_tensor* inverse,
                           const ts_tensor* counts, int64_t* count, const ts_context* context) {
  const auto list = [&] {
    if (count == nullptr) fail(TS_ERROR_VALUE, "count is NULL; pass where to store the number of slices");
    return Options(axis, inverse != nullptr, counts != nullptr);
  };
  return call(kUniqueSlices, Tensors{x}, list, {index, inverse, counts}, context, count);
}

ts_status ts_lexsort(const ts_tensor* keys, int32_t key_count, const ts_tensor* indices,
                     const ts_sort_options* options, const ts_context* context) {
  return ts_lexsort_mixed(keys, key_count, 0, indices, options, context);
}

ts_status ts_lexsort_mixed(const ts_tensor* keys, int32_t key_count, uint64_t reversed,
                           const ts_tensor* indices, const ts_sort_options* given,
                           const ts_context* context) {
  const auto list = [&] {
    const ts_sort_options options = read_by_value(given);
    if (reversed >> std::clamp(key_count, 0, TS_MAX_REVERSED_KEYS) != 0) {
      fail(TS_ERROR_VALUE, "reversed is ", reversed, "; it has a bit for each of the ", key_count,
           " keys, and at most ", TS_MAX_REVERSED_KEYS);
    }
    return Options(options.axis, options.descending, options.nan, static_cast<i64>(reversed));
  };
  std::vector<const ts_tensor*> inputs;
  const ts_status status = guard(kLexsort.name, [&] {
    for (int i = 0; i < key_count; ++i) inputs.push_back(keys == nullptr ? nullptr : keys + i);
  });
  return status != TS_OK ? status : call(kLexsort, inputs, list, {indices}, context);
}

ts_status ts_group_by(const ts_tensor* ids, int64_t num_groups, const ts_tensor* order,
                      const ts_tensor* offsets, const ts_context* context) {
  return call(kGroupBy, Tensors{ids}, listed(num_groups), {order, offsets}, context);
}

ts_status ts_group_by_padded(const ts_tensor* ids, int64_t num_groups, int64_t pad_to, const ts_tensor* order,
                             const ts_tensor* offsets, const ts_tensor* inverse, const ts_context* context) {
  return call(kGroupBy, Tensors{ids}, listed(num_groups, pad_to, inverse != nullptr),
              {order, offsets, inverse}, context);
}

ts_status ts_scan(const ts_tensor* x, const ts_tensor* out, const ts_scan_options* given,
                  const ts_context* context) {
  const auto list = [&] {
    const auto options = read_options("options", given, ts_scan_options TS_SCAN_OPTIONS_INIT);
    return Options(options.axis, options.op, options.exclusive);
  };
  return call(kScan, Tensors{x}, list, {out}, context);
}

ts_status ts_diag(const ts_tensor* x, const ts_tensor* out, int64_t k, const ts_context* context) {
  return call(kDiag, Tensors{x}, listed(k), {out}, context);
}

ts_status ts_diag_embed(const ts_tensor* x, const ts_tensor* out, int64_t k, const ts_context* context) {
  return call(kDiagEmbed, Tensors{x}, listed(k), {out}, context);
}

ts_status ts_diagonal(const ts_tensor* x, const ts_tensor* out, int64_t k, int32_t axis1, int32_t axis2,
                      const ts_context* context) {
  return call(kDiagonal, Tensors{x}, listed(k, axis1, axis2), {out}, context);
}
