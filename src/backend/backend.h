// A back end's two interfaces, and the entry point of its shared library.
#pragma once

#include <string_view>

#include "backend/device.h"
#include "backend/primitives.h"
#include "core/error.h"

namespace ts {

// Both live until the process ends.
struct Backend {
  Device& device;
  Primitives& primitives;
};

// What a back end's shared library exports. It throws a Failure that says why it cannot run.
using OpenBackend = Backend*(const char* core_version);
inline constexpr char kOpenBackendSymbol[] = "tensorsort_open_backend";

inline void require_version(std::string_view core_version) {
  if (core_version != TS_VERSION)
    fail(TS_ERROR_BACKEND, "its library is version " TS_VERSION " but the core is ", core_version);
}

}  // namespace ts
