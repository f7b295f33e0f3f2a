// The C++ API: a header over the C ABI. Failed calls throw tensorsort::Error before anything is written.
#pragma once

#include <cstddef>
#include <cstdint>
#include <ranges>
#include <string>
#include <vector>

#include "tensorsort/tensorsort.h"
#include "tensorsort/view.hpp"

namespace tensorsort {

enum class Nan : std::int32_t {
  largest = TS_NAN_LARGEST,  ///< Above +inf: last ascending, first descending.
  last = TS_NAN_LAST,        ///< Last in both directions.
  total = TS_NAN_TOTAL,      ///< IEEE 754 totalOrder, which also puts -0.0 before +0.0.
};

/// As an axis: the whole tensor in C order, as one row.
inline constexpr std::int32_t flatten = TS_AXIS_NONE;

struct SortOptions {
  std::int32_t axis = -1;
  bool descending = false;
  Nan nan = Nan::largest;
};

/// Where and with what an operation runs; ts_context describes each field.
struct Context {
  const char* backend = nullptr;
  void* stream = nullptr;
  void* workspace = nullptr;
  std::size_t workspace_bytes = 0;
  std::size_t* workspace_query = nullptr;
  std::int32_t threads = 0;
  bool check = false;
};

template <class T, class Index = std::int64_t>
struct Sorted {
  std::vector<T> values;
  std::vector<Index> indices;
};

namespace detail {

inline void throw_if_failed(ts_status status) {
  if (status != TS_OK) throw Error(status, ts_last_error());
}

inline ts_sort_options to_c(const SortOptions& options) {
  return {sizeof(ts_sort_options), options.axis, options.descending, static_cast<std::int32_t>(options.nan),
          0};
}

inline ts_context to_c(const Context& context) {
  return {sizeof(ts_context),      context.backend,         context.stream,  context.workspace,
          context.workspace_bytes, context.workspace_query, context.threads, context.check};
}

// Temporaries live to the end of the calling expression, so their addresses may go to the C ABI.
template <class T>
const T* address(const T& temporary) {
  return &temporary;
}

}  // namespace detail

/// Sorts `x` along an axis into `values`, which may be `x` itself. Ties keep their input order.
inline void sort(const View& x, const MutableView& values, const SortOptions& options = {},
                 const Context& context = {}) {
  using namespace detail;
  throw_if_failed(ts_sort(address(x.descriptor()), address(values.descriptor()), address(to_c(options)),
                          address(to_c(context))));
}

/// Writes the positions that sort `x` into `indices`: int64, int32 or uint32.
inline void argsort(const View& x, const MutableView& indices, const SortOptions& options = {},
                    const Context& context = {}) {
  using namespace detail;
  throw_if_failed(ts_argsort(address(x.descriptor()), address(indices.descriptor()), address(to_c(options)),
                             address(to_c(context))));
}

/// sort and argsort in one pass.
inline void sort_with_indices(const View& x, const MutableView& values, const MutableView& indices,
                              const SortOptions& options = {}, const Context& context = {}) {
  using namespace detail;
  throw_if_failed(ts_sort_with_indices(address(x.descriptor()), address(values.descriptor()),
                                       address(indices.descriptor()), address(to_c(options)),
                                       address(to_c(context))));
}

/// Picks elements of `x` along an axis. The other axes broadcast; negative indices count from the end.
inline void take_along_axis(const View& x, const View& indices, const MutableView& out,
                            std::int32_t axis = -1, const Context& context = {}) {
  using namespace detail;
  throw_if_failed(ts_take_along_axis(address(x.descriptor()), address(indices.descriptor()),
                                     address(out.descriptor()), axis, address(to_c(context))));
}

/// The forms that take one host row and return vectors.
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

/// The names of the back ends that can run here.
[[nodiscard]] inline std::vector<std::string> backends() {
  std::vector<std::string> names;
  for (std::int32_t i = 0; const char* name = ts_backend_name(i); ++i) {
    if (ts_backend_describe(name, nullptr) == TS_OK) names.emplace_back(name);
  }
  return names;
}

/// A back end's instruction set or devices. Throws the reason if it cannot run here.
[[nodiscard]] inline std::string describe_backend(const std::string& name) {
  const char* description = nullptr;
  detail::throw_if_failed(ts_backend_describe(name.c_str(), &description));
  return description;
}

inline void set_num_threads(std::int32_t threads) { detail::throw_if_failed(ts_set_num_threads(threads)); }
[[nodiscard]] inline std::int32_t get_num_threads() { return ts_get_num_threads(); }

}  // namespace tensorsort
