// The operations on one row in host memory, which return their results.
#pragma once

#include <concepts>
#include <cstdint>
#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

#include "tensorsort/statistics.hpp"

namespace tensorsort {

template <class T, class Index = std::int64_t>
struct Sorted {
  std::vector<T> values;
  std::vector<Index> indices;
};

template <class Key, class Value>
struct Pairs {
  std::vector<Key> keys;
  std::vector<Value> values;
};

template <class Index = std::int64_t>
struct Groups {
  std::vector<Index> order;
  std::vector<Index> offsets;
};

template <HostRange R>
[[nodiscard]] auto sort(const R& x, const SortOptions& options = {}, const Context& context = {}) {
  std::vector<std::ranges::range_value_t<R>> values(std::ranges::size(x));
  tensorsort::sort(View(x), MutableView(values), options, context);
  return values;
}

template <std::integral Index = std::int64_t, HostRange R>
[[nodiscard]] auto argsort(const R& x, const SortOptions& options = {}, const Context& context = {}) {
  std::vector<Index> indices(std::ranges::size(x));
  tensorsort::argsort(View(x), MutableView(indices), options, context);
  return indices;
}

template <std::integral Index = std::int64_t, HostRange R>
[[nodiscard]] auto sort_with_indices(const R& x, const SortOptions& options = {},
                                     const Context& context = {}) {
  Sorted<std::ranges::range_value_t<R>, Index> result;
  result.values.resize(std::ranges::size(x));
  result.indices.resize(std::ranges::size(x));
  tensorsort::sort_with_indices(View(x), MutableView(result.values), MutableView(result.indices), options,
                                context);
  return result;
}

template <HostRange R, HostRange Indices>
[[nodiscard]] auto take_along_axis(const R& x, const Indices& indices, const Context& context = {}) {
  std::vector<std::ranges::range_value_t<R>> out(std::ranges::size(indices));
  tensorsort::take_along_axis(View(x), View(indices), MutableView(out), -1, context);
  return out;
}

template <HostRange R>
[[nodiscard]] auto sort_keys(const R& keys, const KeyOptions& options = {}, const Context& context = {}) {
  std::vector<std::ranges::range_value_t<R>> out(std::ranges::size(keys));
  tensorsort::sort_keys(View(keys), MutableView(out), options, context);
  return out;
}

template <HostRange Keys, HostRange Values>
[[nodiscard]] auto sort_pairs(const Keys& keys, const Values& values, const KeyOptions& options = {},
                              const Context& context = {}) {
  Pairs<std::ranges::range_value_t<Keys>, std::ranges::range_value_t<Values>> result;
  result.keys.resize(std::ranges::size(keys));
  result.values.resize(std::ranges::size(values));
  tensorsort::sort_pairs(View(keys), View(values), MutableView(result.keys), MutableView(result.values),
                         options, context);
  return result;
}

template <std::integral Index = std::int64_t, HostRange R, HostRange Offsets>
[[nodiscard]] auto segmented_sort(const R& x, const Offsets& offsets, const SortOptions& options = {},
                                  const Context& context = {}) {
  Sorted<std::ranges::range_value_t<R>, Index> result;
  result.values.resize(std::ranges::size(x));
  result.indices.resize(std::ranges::size(x));
  tensorsort::segmented_sort(View(x), View(offsets), MutableView(result.values), MutableView(result.indices),
                             options, context);
  return result;
}

template <std::integral Index = std::int64_t, HostRange R>
[[nodiscard]] auto topk(const R& x, std::int64_t k, const TopkOptions& options = {},
                        const Context& context = {}) {
  Sorted<std::ranges::range_value_t<R>, Index> result;
  // A k out of range is left for the call to name.
  result.values.resize(k >= 0 && k <= std::ranges::ssize(x) ? k : 0);
  result.indices.resize(result.values.size());
  tensorsort::topk(View(x), k, MutableView(result.values), MutableView(result.indices), options, context);
  return result;
}

template <HostRange R>
[[nodiscard]] auto kthvalue(const R& x, std::int64_t k, const SortOptions& options = {},
                            const Context& context = {}) {
  std::pair<std::ranges::range_value_t<R>, std::int64_t> result{};
  tensorsort::kthvalue(View(x), k, MutableView(&result.first, {}), MutableView(&result.second, {}), options,
                       context);
  return result;
}

template <HostRange R>
[[nodiscard]] double quantile(const R& x, double q, const QuantileOptions& options = {},
                              const Context& context = {}) {
  double result = 0;
  tensorsort::quantile(View(x), q, MutableView(&result, {}), options, context);
  return result;
}

template <HostRange R>
[[nodiscard]] double median(const R& x, const QuantileOptions& options = {}, const Context& context = {}) {
  return tensorsort::quantile(x, 0.5, options, context);
}

template <HostRange R>
[[nodiscard]] auto filter_logits(const R& logits, const SamplingOptions& options = {},
                                 const Context& context = {}) {
  std::vector<std::ranges::range_value_t<R>> out(std::ranges::size(logits));
  tensorsort::filter_logits(View(logits), MutableView(out), options, context);
  return out;
}

template <HostRange R>
[[nodiscard]] std::int64_t sample(const R& logits, double uniform, const SamplingOptions& options = {},
                                  const Context& context = {}) {
  std::int64_t token = 0;
  tensorsort::sample(View(logits), View(&uniform, {}), MutableView(&token, {}), options, context);
  return token;
}

template <std::integral Index = std::int64_t, HostRange R, HostRange Values>
[[nodiscard]] auto searchsorted(const R& sorted, const Values& values, const SearchOptions& options = {},
                                const Context& context = {}) {
  std::vector<Index> out(std::ranges::size(values));
  tensorsort::searchsorted(View(sorted), View(values), MutableView(out), options, context);
  return out;
}

template <HostRange R>
[[nodiscard]] auto unique(const R& x, const Context& context = {}) {
  std::vector<std::ranges::range_value_t<R>> values(std::ranges::size(x));
  values.resize(tensorsort::unique(View(x), {.values = MutableView(values)}, context));
  return values;
}

template <std::integral Index = std::int64_t, HostRange R>
[[nodiscard]] auto group_by(const R& ids, std::int64_t num_groups, const Context& context = {}) {
  Groups<Index> result;
  result.order.resize(std::ranges::size(ids));
  result.offsets.resize(num_groups >= 0 ? static_cast<std::size_t>(num_groups) + 1 : 0);
  tensorsort::group_by(View(ids), num_groups, MutableView(result.order), MutableView(result.offsets),
                       context);
  return result;
}

/// The results have the type `Result`, or by default that of the elements.
template <class Result = void, HostRange R>
[[nodiscard]] auto scan(const R& x, const ScanOptions& options = {}, const Context& context = {}) {
  using Element = std::conditional_t<std::is_void_v<Result>, std::ranges::range_value_t<R>, Result>;
  std::vector<Element> out(std::ranges::size(x));
  tensorsort::scan(View(x), MutableView(out), options, context);
  return out;
}

}  // namespace tensorsort
