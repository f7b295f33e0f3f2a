// Sizes are worked out in 64 bits, and WebAssembly's addresses have 32.
#pragma once

#include <utility>

#include "core/base.h"
#include "core/error.h"

namespace ts {

inline size_t addressable(u64 bytes) {
  if (!std::in_range<size_t>(bytes))
    fail(TS_ERROR_MEMORY, "out of addresses: this call needs ", bytes,
         " bytes of scratch, and the limit is 4 GiB");
  return static_cast<size_t>(bytes);
}

}  // namespace ts
