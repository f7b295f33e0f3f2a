// Prefix sums and reductions over a block's threads.
#pragma once

#include "backend/gpu/lanes/lanes.cuh"

namespace ts::gpu {

// The sum of `value` over all earlier threads. Has one barrier; `warp_sums` is in use until the next.
TS_DEVICE u32 block_exclusive_sum(u32 value, u32* warp_sums) {
  using namespace lanes;
  const u32 sum = warp_inclusive_sum(value);
  if (lane_index() == kLanes - 1) warp_sums[warp_index()] = sum;
  barrier();
  return sum - value + warp_sum(lane_index() < warp_index() ? warp_sums[lane_index()] : 0U);
}

// The same, with the total, for values whose total is below 2^32.
TS_DEVICE lanes::WideSums block_sums(u32 value, u32* warp_sums) {
  using namespace lanes;
  const u32 before = block_exclusive_sum(value, warp_sums);
  return {before, warp_sum(lane_index() * kLanes < block_threads() ? warp_sums[lane_index()] : 0U)};
}

// The same in 64 bits.
TS_DEVICE lanes::WideSums block_wide_sums(u64 value, u64* warp_sums) {
  using namespace lanes;
  const u64 sum = warp_inclusive_wide_sum(value);
  if (lane_index() == kLanes - 1) warp_sums[warp_index()] = sum;
  barrier();
  const auto add_up = [](u64 part) {
    return warp_wide_sum(part << 16 >> 16) + (u64{warp_sum(static_cast<u32>(part >> 48))} << 48);
  };
  const u64 part = lane_index() * kLanes < block_threads() ? warp_sums[lane_index()] : 0;
  return {sum - value + add_up(lane_index() < warp_index() ? part : 0), add_up(part)};
}

template <class Key>
struct Extremes {
  Key low;
  Key high;
};

// Has one barrier; `by_warp` is in use until the next.
template <class Key>
TS_DEVICE Extremes<Key> block_extremes(Extremes<Key> own, Extremes<Key>* by_warp) {
  using namespace lanes;
  own = {warp_min(own.low), warp_max(own.high)};
  if (lane_index() == 0) by_warp[warp_index()] = own;
  barrier();
  own = by_warp[lane_index() * kLanes < block_threads() ? lane_index() : 0];
  return {warp_min(own.low), warp_max(own.high)};
}

}  // namespace ts::gpu
