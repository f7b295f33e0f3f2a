// Prefix sums over a block's threads.
#pragma once

#include "backend/gpu/lanes/lanes.cuh"

namespace ts::gpu {

// The sum of `value` over all earlier threads. Holds one barrier; `warp_sums` is busy until the next.
TS_DEVICE u32 block_exclusive_sum(u32 value, u32* warp_sums) {
  using namespace lanes;
  const u32 sum = warp_inclusive_sum(value);
  if (lane_index() == kLanes - 1) warp_sums[warp_index()] = sum;
  barrier();
  return sum - value + warp_sum(lane_index() < warp_index() ? warp_sums[lane_index()] : 0U);
}

}  // namespace ts::gpu
