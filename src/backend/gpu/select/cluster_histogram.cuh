// A weighted histogram that the blocks of a cluster fill together. Each keeps its own bins. To find where the
// running sum reaches a goal, a warp of each adds up all blocks' groups of bins, and then one group's bins.
#pragma once

#include "backend/gpu/select/cluster.cuh"
#include "core/mass.h"

namespace ts::gpu {

class ClusterHistogram {
  static constexpr int kGroups = lanes::kMinLanes;
  static constexpr int kGroupBins = lanes::kMinLanes;

  // Shared memory has only 32-bit atomics everywhere. `low` sums the low 16 bits of each weight, so no carry
  // is needed.
  struct alignas(8) Bin {
    u32 low;
    u32 high;

    [[nodiscard]] TS_DEVICE u64 weight() const { return low + (u64{high} << 16); }
  };

 public:
  static constexpr int kBinBits = 10;
  static constexpr int kBins = 1 << kBinBits;
  // A block may add fewer weights than this, of at most 2^31 each.
  static constexpr int kMaxWeights = 1 << 16;

  // The weight to reach: `weight`, plus `fraction` / 2^32 of the total, and at least 1.
  struct Goal {
    u64 weight;
    u32 fraction;
  };

  struct Crossing {
    u64 needed;  // Of the goal, after the earlier bins.
    u64 weight;  // Of the bin; 0 if the total falls short.
    u32 bin;
  };

  // One set is cleared while other blocks may still be reading the other.
  struct Shared {
    struct {
      Bin bins[kBins];
      Bin groups[kGroups];
    } sets[2];
    Crossing crossing;
  };

  // A barrier must follow.
  TS_DEVICE explicit ClusterHistogram(Shared& shared) : shared_(shared) { clear(); }

  TS_DEVICE void add(u32 bin, u64 weight) const {
    Bin& to = shared_.sets[turn_].bins[bin];
    if (weight != 0) lanes::atomic_add(&to.low, static_cast<u16>(weight));
    if (weight >> 16 != 0) lanes::atomic_add(&to.high, static_cast<u32>(weight >> 16));
  }

  // All threads of the cluster call this. It leaves the histogram empty.
  TS_DEVICE Crossing cross(const Cluster& cluster, Goal goal) {
    using namespace lanes;
    auto& set = shared_.sets[turn_];
    barrier();
    for (int group = warp_index(); group < kGroups; group += block_threads() / kLanes) {
      const Bin own = lane_index() < kGroupBins ? set.bins[group * kGroupBins + lane_index()] : Bin{};
      const Bin sum = {warp_sum(own.low), warp_sum(own.high)};
      if (lane_index() == 0) set.groups[group] = sum;
    }
    cluster.barrier();
    if (warp_index() == 0) search(set.groups, set.bins, cluster.blocks(), goal, shared_.crossing);
    turn_ ^= 1;
    clear();
    barrier();
    return shared_.crossing;
  }

 private:
  TS_DEVICE void clear() const {
    for (int bin = lanes::thread_index(); bin < kBins; bin += lanes::block_threads())
      shared_.sets[turn_].bins[bin] = {};
  }

  TS_DEVICE_COLD static void search(const Bin* groups, const Bin* bins, int blocks, Goal goal, Crossing& result) {
    using namespace lanes;
    Crossing crossing = {};
    TS_NO_UNROLL
    for (const Bin* level = groups;; level = bins + crossing.bin * kGroupBins) {
      Bin parts[kMaxClusterBlocks];
      TS_UNROLL
      for (int block = 0; block < kMaxClusterBlocks; ++block)
        parts[block] = block < blocks && lane_index() < kGroupBins ? in_cluster_block(level, block)[lane_index()] : Bin{};
      u64 weight = 0;
      TS_UNROLL
      for (const Bin& part : parts) weight += part.weight();
      const u64 through = warp_inclusive_wide_sum(weight);
      if (level == groups)
        crossing.needed = greater<u64>(goal.weight + share_of(shuffle_wide(through, kLanes - 1), goal.fraction), 1);
      const Mask reached = ballot(through >= crossing.needed);
      if (reached == 0) break;
      const int lane = trailing_zeros(reached);
      crossing = {crossing.needed - shuffle_wide(through - weight, lane), shuffle_wide(weight, lane),
                  crossing.bin * kGroupBins + lane};
      if (level != groups) break;
    }
    if (lane_index() == 0) result = crossing;
  }

  Shared& shared_;
  int turn_ = 0;
};

}  // namespace ts::gpu
