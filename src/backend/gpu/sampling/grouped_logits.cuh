// One row of logits as a cluster samples it, once its groups' minima and its parameters are in shared memory.
#pragma once

#include "backend/gpu/sampling/logit_order.cuh"
#include "backend/gpu/select/group_filter.cuh"

namespace ts::gpu {

inline constexpr int kTileMassBits = 44;  // The masses of a tile add up to less than 2^this.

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
  // A bit for each of a group's logits whose position is less than `end`.
  [[nodiscard]] TS_DEVICE u32 before(u64 end, u32 group, const float (&logits)[kGroup]) const {
    // In how many of the group's first places a logit with the end's own key comes before it.
    const int ties = static_cast<int>(place_at(end) - group * kGroup);
    const float bound = order().word(key_at(end) + (ties >= kGroup ? 1 : 0));
    u32 found = 0;
    TS_UNROLL
    for (int i = 0; i < kGroup; ++i) found |= logits[i] > bound ? 1U << i : 0;
    if (ties <= 0 || ties >= kGroup) return found;
    TS_UNROLL
    for (int i = 0; i < kGroup; ++i) found |= i < ties && logits[i] == bound ? 1U << i : 0;
    return found;
  }

  [[nodiscard]] TS_DEVICE u32 within(Window window, u32 group, const float (&logits)[kGroup]) const {
    return before(window.high + 1, group, logits) & ~before(window.low, group, logits);
  }

  // A whole warp gives the leader the sum over its tile.
  TS_DEVICE void put_tile_sum(u32 group, u64 own) const {
    const u64 sum = lanes::warp_wide_sum(own);
    if (lanes::lane_index() == 0) cluster.in_leader(memory.tile_sums())[group / lanes::kLanes] = Bin::of(sum);
  }

  // Calls `visit(tile, sum)` for this thread's share of the tile sums, which are consecutive.
  template <class Visit>
  TS_DEVICE void for_each_tile(Visit visit) const {
    const u32 each = share_of_block(tiles());
    const u32 first = lanes::thread_index() * each;
    TS_NO_UNROLL
    for (u32 tile = first; tile < lesser(first + each, tiles()); ++tile)
      visit(tile, memory.tile_sums()[tile]);
  }
  [[nodiscard]] TS_DEVICE u32 tiles() const { return ceil_div(row.groups(), lanes::kLanes); }

  // If Scales::is_near(): a key after which no token has a mass of `least` or more.
  [[nodiscard]] TS_DEVICE u32 last_key_with(u32 least) const {
    constexpr float kLn2RoundedUp = 0.7F;
    constexpr float kColdest = 0x1p-70F;
    const float halving = kLn2RoundedUp * greater(same_bits<float>(filter().temperature), kColdest);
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
