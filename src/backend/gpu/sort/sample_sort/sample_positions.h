// Stratified sampling of a segment: two neighbours, which cost one access to memory, at a pseudo-random
// position in each of 2^(bits - 1) equal strata.
#pragma once

#include "core/base.h"

namespace ts::gpu::sample_sort {

TS_HOST_DEVICE i64 sampled_rank(u32 number, int bits, i64 length) {
  const u32 stratum = number / 2;
  const auto room = static_cast<u32>(lesser<i64>((length >> (bits - 1)) - 1, UINT32_MAX));
  u32 hash = (stratum + 1) * 0x9e3779b9U;
  hash = (hash ^ hash >> 15) * 0x85ebca6bU;
  return (stratum * length >> (bits - 1)) + static_cast<i64>(u64{hash ^ hash >> 13} * room >> 32) +
         number % 2;
}

}  // namespace ts::gpu::sample_sort
