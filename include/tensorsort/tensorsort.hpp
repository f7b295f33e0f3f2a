// The whole C++ API, as headers over the C ABI. A failed call throws tensorsort::Error.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tensorsort/operations.hpp"
#include "tensorsort/ranges.hpp"
#include "tensorsort/statistics.hpp"

namespace tensorsort {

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

/// The device that serves host data on "vulkan", "webgpu" or "metal": its place in describe_backend's list.
inline void choose_device(const std::string& backend, std::int32_t id) {
  detail::throw_if_failed(ts_choose_device(backend.c_str(), id));
}

inline void set_num_threads(std::int32_t threads) { detail::throw_if_failed(ts_set_num_threads(threads)); }
[[nodiscard]] inline std::int32_t get_num_threads() { return ts_get_num_threads(); }

}  // namespace tensorsort
