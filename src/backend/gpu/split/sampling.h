// Which elements of a segment are sampled: one from each of 2^bits equal stretches, at a pseudo-random spot.
#pragma once

#include "core/base.h"

namespace ts::gpu::split {

TS_HOST_DEVICE i64 sampled_rank(u32 number, int bits, i64 length) {
  const i64 begin = number * length >> bits;
  const u64 width = lesser<u64>(((number + 1) * length >> bits) - begin, UINT32_MAX);
  u32 hash = (number + 1) * 0x9e3779b9U;
  hash = (hash ^ hash >> 15) * 0x85ebca6bU;
  return begin + static_cast<i64>((hash ^ hash >> 13) * width >> 32);
}

}  // namespace ts::gpu::split
