// Global memory whose element width is known only at run time.
#pragma once

#include "backend/backend.h"
#include "backend/gpu/lanes/lanes.cuh"

namespace ts::gpu {

// Calls `body` with a zero of the unsigned type that is `bytes` wide, among those whose key type is Key.
template <class Key, class Body>
TS_DEVICE void with_element_type(int bytes, Body&& body) {
  if (sizeof(Key) == 8 || bytes == 4) {
    body(Key{});
  } else if constexpr (sizeof(Key) == 4) {
    bytes == 2 ? body(u16{}) : body(u8{});
  }
}

template <class Body>
TS_DEVICE void with_index_type(int bytes, Body&& body) {
  bytes == 4 ? body(u32{}) : body(u64{});
}

}  // namespace ts::gpu
