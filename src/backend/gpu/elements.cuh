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

// One element at a time, where speed matters little.
TS_DEVICE u64 read_element(const void* data, i64 at, int bytes) {
  return bytes == 8 ? static_cast<const u64*>(data)[at] : IndexType{bytes, false}.read(data, at);
}

TS_DEVICE void write_element(void* data, i64 at, int bytes, u64 bits) {
  switch (bytes) {
    case 1: static_cast<u8*>(data)[at] = static_cast<u8>(bits); break;
    case 2: static_cast<u16*>(data)[at] = static_cast<u16>(bits); break;
    case 4: static_cast<u32*>(data)[at] = static_cast<u32>(bits); break;
    default: static_cast<u64*>(data)[at] = bits;
  }
}

}  // namespace ts::gpu
