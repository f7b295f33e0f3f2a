// Which elements of a segment are sampled: two neighbours, which cost one access to memory, at a
// pseudo-random spot in each of 2^(bits - 1) equal stretches.
#pragma once

#include "core/base.h"

namespace ts::gpu::split {

TS_HOST_DEVICE i64 sampled_rank(u32 number, int bits, i64 length) {
  const u32 stretch = number / 2;
  const auto room = static_cast<u32>(lesser<i64>((length >> (bits - 1)) - 1, UINT32_MAX));
  u32 hash = (stretch + 1) * 0x9e3779b9U;
  hash = (hash ^ hash >> 15) * 0x85ebca6bU;
  return (stretch * length >> (bits - 1)) + static_cast<i64>(u64{hash ^ hash >> 13} * room >> 32) +
         number % 2;
}

}  // namespace ts::gpu::split
