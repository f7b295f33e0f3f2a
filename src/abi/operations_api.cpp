// The list of operations, and the C function of each, which passes its arguments on in their described order.
#include <vector>

#include "abi/generic_api.h"
#include "abi/guard.h"

namespace ts {

extern const Operation kSort, kArgsort, kSortWithIndices, kTakeAlongAxis, kSortKeys, kSortPairs,
    kSegmentedSort, kTopk, kKthvalue, kFilterLogits, kSample, kSearchsorted, kUnique, kLexsort, kGroupBy,
    kScan, kDiag, kDiagEmbed, kDiagonal;

namespace {

constexpr const Operation* kOperations[] = {&kSort,     &kArgsort,      &kSortWithIndices, &kTakeAlongAxis,
                                            &kSortKeys, &kSortPairs,    &kSegmentedSort,   &kTopk,
                                            &kKthvalue, &kFilterLogits, &kSample,          &kSearchsorted,
                                            &kUnique,   &kLexsort,      &kGroupBy,         &kScan,
                                            &kDiag,     &kDiagEmbed,    &kDiagonal};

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
    return Options(options.axis, options.descending, options.nan);
  };
}

auto keyed(const ts_key_options* given) {
  return [=] {
    const auto options = read_options("options", given, ts_key_options TS_KEY_OPTIONS_INIT);
    return Options(options.begin_bit, options.end_bit, options.descending, options.nan);
  };
}

// `uniform` is only for an operation that takes it.
ts_status call_sampling(const Operation& operation, const ts_tensor* logits, const ts_tensor* uniform,
                        const ts_tensor* result, const ts_sampling_options* given,
                        const ts_context* context) {
  ts_sampling_options options = TS_SAMPLING_OPTIONS_INIT;
  const ts_status status = guard(operation.name, [&] { options = read_options("options", given, options); });
  if (status != TS_OK) return status;
  const bool draws = &operation == &kSample;
  const ts_tensor* const inputs[] = {logits,
                                     draws ? uniform : logits,
                                     options.row_temperature,
                                     options.row_top_k,
                                     options.row_top_p,
                                     options.row_min_p};
  return call(operation, std::span(inputs).subspan(draws ? 0 : 1),
              listed(options.temperature, options.top_k, options.top_p, options.min_p), {result}, context);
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
  return call(kSortKeys, Tensors{keys}, keyed(options), {out}, context);
}

ts_status ts_sort_pairs(const ts_tensor* keys, const ts_tensor* values, const ts_tensor* keys_out,
                        const ts_tensor* values_out, const ts_key_options* options,
                        const ts_context* context) {
  return call(kSortPairs, Tensors{keys, values}, keyed(options), {keys_out, values_out}, context);
}

ts_status ts_segmented_sort(const ts_tensor* x, const ts_tensor* offsets, const ts_tensor* values,
                            const ts_tensor* indices, const ts_sort_options* given,
                            const ts_context* context) {
  const auto list = [&] {
    const ts_sort_options options = read(given);
    if (options.axis != TS_AXIS_NONE && options.axis != 0 && options.axis != -1)
      fail(TS_ERROR_INDEX, "axis is ", options.axis, " but x has one axis; use -1 to 0");
    return Options(options.descending, options.nan);
  };
  return call(kSegmentedSort, Tensors{x, offsets}, list, {values, indices}, context);
}

ts_status ts_topk(const ts_tensor* x, int64_t k, const ts_tensor* lengths, const ts_tensor* values,
                  const ts_tensor* indices, const ts_topk_options* given, const ts_context* context) {
  const auto list = [&] {
    const auto options = read_options("options", given, ts_topk_options TS_TOPK_OPTIONS_INIT);
    return Options(options.axis, k, options.largest, options.sorted, options.nan);
  };
  return call(kTopk, Tensors{x, lengths}, list, {values, indices}, context);
}

ts_status ts_kthvalue(const ts_tensor* x, int64_t k, const ts_tensor* values, const ts_tensor* indices,
                      const ts_sort_options* given, const ts_context* context) {
  const auto list = [&] {
    const ts_sort_options options = read(given);
    return Options(options.axis, k, options.descending, options.nan);
  };
  return call(kKthvalue, Tensors{x}, list, {values, indices}, context);
}

ts_status ts_filter_logits(const ts_tensor* logits, const ts_tensor* out, const ts_sampling_options* options,
                           const ts_context* context) {
  return call_sampling(kFilterLogits, logits, nullptr, out, options, context);
}

ts_status ts_sample(const ts_tensor* logits, const ts_tensor* uniform, const ts_tensor* tokens,
                    const ts_sampling_options* options, const ts_context* context) {
  return call_sampling(kSample, logits, uniform, tokens, options, context);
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

ts_status ts_lexsort(const ts_tensor* keys, int32_t key_count, const ts_tensor* indices,
                     const ts_sort_options* options, const ts_context* context) {
  std::vector<const ts_tensor*> inputs;
  const ts_status status = guard(kLexsort.name, [&] {
    for (int i = 0; i < key_count; ++i) inputs.push_back(keys == nullptr ? nullptr : keys + i);
  });
  return status != TS_OK ? status : call(kLexsort, inputs, sorting(options), {indices}, context);
}

ts_status ts_group_by(const ts_tensor* ids, int64_t num_groups, const ts_tensor* order,
                      const ts_tensor* offsets, const ts_context* context) {
  return call(kGroupBy, Tensors{ids}, listed(num_groups), {order, offsets}, context);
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
