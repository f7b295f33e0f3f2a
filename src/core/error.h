// The one exception that the library throws inside itself. The C ABI turns it into a status.
#pragma once

#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "tensorsort/tensorsort.h"

namespace ts {

class Failure : public std::runtime_error {
 public:
  Failure(ts_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  [[nodiscard]] ts_status status() const { return status_; }

 private:
  ts_status status_;
};

// Appends a string, number or address. Streams are avoided, because their locales swell the WebAssembly
// build.
template <class Part>
void append_to(std::string& text, const Part& part) {
  [[maybe_unused]] char digits[24];
  if constexpr (std::is_void_v<std::remove_pointer_t<Part>>) {
    std::snprintf(digits, sizeof digits, "%p", part);
    text += digits;
  } else if constexpr (std::is_floating_point_v<Part>) {
    std::snprintf(digits, sizeof digits, "%.9g", static_cast<double>(part));
    text += std::isnan(part) ? "nan" : digits;  // Never "-nan".
  } else if constexpr ((std::is_integral_v<Part> && !std::is_same_v<Part, char>) || std::is_enum_v<Part>) {
    text += std::to_string(+part);
  } else {
    text += part;
  }
}

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  (append_to(text, parts), ...);
  return text;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ts_status status, const Parts&... parts) {
  throw Failure(status, concat(parts...));
}

}  // namespace ts
