// One row of logits as a cluster samples it, once its groups' minima and its parameters are in shared memory.
#pragma once

#include "backend/gpu/sampling/logit_order.cuh"
#include "backend/gpu/select/group_filter.cuh"

namespace ts::gpu {

template <class Raw>
struct GroupedLogits {
  using Row = GroupedRow<Raw, LogitOrder>;

  [[nodiscard]] TS_DEVICE const LogitOrder& order() const { return row.order(); }
  [[nodiscard]] TS_DEVICE static const Filter& filter() { return GroupMemory::scratch().filter; }
  // All tokens that could be drawn.
  [[nodiscard]] TS_DEVICE Window everything() const { return Window::of_keys(least_key, order().last_key()); }

  [[nodiscard]] TS_DEVICE u32 mass_of(u32 key) const { return scales.mass(order().word(key)); }
  [[nodiscard]] TS_DEVICE u32 after_min_p(u32 mass) const { return mass >= least_mass ? mass : 0; }

  // Whether any token of one of this block's groups may come at or before a position.
  [[nodiscard]] TS_DEVICE bool reaches(u32 group, u64 position) const {
    return position_of(memory.minima()[group], group * kGroup) <= position;
  }
  // For scales that are near: a key after which no token has a mass of `least` or more.
  [[nodiscard]] TS_DEVICE u32 last_key_with(u32 least) const {
    constexpr float kOverLn2 = 0.7F;
    constexpr float kColdest = 0x1p-70F;
    const float halving = kOverLn2 * greater(same_bits<float>(filter().temperature), kColdest);
    const float logit = order().word(least_key) - halving * static_cast<float>(33 - bit_length(least));
    return lesser(order().key(logit), order().last_key());
  }

  const Sample& job;
  u32 number;
  Cluster cluster;
  const Row& row;
  const GroupMemory& memory;
  u32 least_key;  // That of the greatest logit.
  Scales scales;
  u32 least_mass;
};

// The cluster's extremes. A cluster barrier must lie between two calls.
TS_DEVICE Extremes<u32> cluster_extremes(const Cluster& cluster, Extremes<u32> own) {
  using namespace lanes;
  auto& scratch = GroupMemory::scratch();
  own = block_extremes(own, scratch.warp_extremes);
  if (thread_index() < cluster.blocks)
    in_cluster_block(scratch.block_extremes, thread_index())[cluster.rank] = own;
  cluster.barrier();
  if (lane_index() < cluster.blocks) own = scratch.block_extremes[lane_index()];
  return {warp_min(own.low), warp_max(own.high)};
}

}  // namespace ts::gpu
