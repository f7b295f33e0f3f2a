// A weighted radix select: finds the element at which a running sum of weights, in sorted order, reaches a
// goal. Each histogram narrows a window of positions to one bin.
//
// An element's "position" is its key above its "place", which is its index give or take the row's alignment.
// No two are equal, so ties are settled as in a stable sort.
#pragma once

#include "backend/gpu/select/cluster.cuh"
#include "backend/gpu/select/group_plan.h"
#include "backend/gpu/select/wide_bin.cuh"
#include "core/mass.h"

namespace ts::gpu {

inline constexpr int kPlaceBits = GroupPlan::kPlaceBits;
inline constexpr u32 kLastPlace = (1U << kPlaceBits) - 1;

TS_DEVICE u64 position_of(u32 key, u32 place) { return u64{key} << kPlaceBits | place; }
TS_DEVICE u32 key_at(u64 position) { return static_cast<u32>(position >> kPlaceBits); }
TS_DEVICE u32 place_at(u64 position) { return static_cast<u32>(position) & kLastPlace; }

// Of positions, both included.
struct Window {
  u64 low;
  u64 high;

  TS_DEVICE static Window of_keys(u32 low, u32 high) {
    return {position_of(low, 0), position_of(high, kLastPlace)};
  }
  [[nodiscard]] TS_DEVICE bool has(u64 position) const { return position - low <= high - low; }
};

// The weight to reach within a window: `weight`, plus `fraction` / 2^32 of the window's total, and at
// least 1.
struct Goal {
  u64 weight;
  u32 fraction;
};

// It lies in shared memory, and is empty between uses.
class alignas(16) WeightedHistogram {
 public:
  static constexpr int kBinBits = 9;
  static constexpr int kBins = 1 << kBinBits;
  static constexpr int kSpareBins = lanes::kMinLanes;  // After the others: a copy of bin 0 for each lane.
  static constexpr int kThreads = kBins / 2;           // A block needs at least as many.

  struct Crossing {
    u64 needed;  // Of the goal, after the earlier bins.
    u64 weight;  // Of the bin; 0 if the total falls short.
    u32 bin;
  };

  TS_DEVICE static int shift_for(u64 spread) { return greater(bit_length(spread) - kBinBits, 0); }

  // A barrier must follow.
  TS_DEVICE void clear() {
    if (lanes::thread_index() < kThreads) clear_own_pair();
    if (lanes::thread_index() < kSpareBins)
      lows_[kBins + lanes::thread_index()] = highs_[kBins + lanes::thread_index()] = 0;
  }

  TS_DEVICE void count(u32 bin) { lanes::atomic_add(lows_ + bin, 1); }

  TS_DEVICE void add(u32 bin, u64 weight) {
    if (weight != 0) add_to_halves(lows_ + bin, highs_ + bin, weight);
  }

  // The carries come last, so that no atomic waits for the one before.
  template <int kCount>
  TS_DEVICE void add_all(const u32 (&bins)[kCount], const u32 (&weights)[kCount]) {
    u32 sums[kCount];
    TS_UNROLL
    for (int i = 0; i < kCount; ++i) sums[i] = lanes::atomic_add(lows_ + bins[i], weights[i]) + weights[i];
    bool carries = false;
    TS_UNROLL
    for (int i = 0; i < kCount; ++i) carries |= sums[i] < weights[i];
    if (!carries) return;
    TS_UNROLL
    for (int i = 0; i < kCount; ++i) lanes::atomic_add(highs_ + bins[i], sums[i] < weights[i] ? 1 : 0);
  }

  // All threads of the block call this.
  TS_DEVICE void add_spare_bins_to_first() {
    using namespace lanes;
    barrier();
    if (warp_index() != 0) return;
    const int bin = kBins + lane_index();
    const u64 sum = warp_wide_sum(lane_index() < kSpareBins ? u64{highs_[bin]} << 32 | lows_[bin] : 0);
    if (lane_index() < kSpareBins) lows_[bin] = highs_[bin] = 0;
    if (lane_index() == 0) add(0, sum);
  }

  // Its memory, once no further histogram is needed.
  static constexpr int kSpareWords = kBins / 2;
  [[nodiscard]] TS_DEVICE u64* as_spare_words() { return reinterpret_cast<u64*>(lows_); }

  // The bin at which the sum over the cluster's histograms reaches the goal. All its threads call this.
  TS_DEVICE Crossing cross(const Cluster& cluster, Goal goal) {
    cluster.barrier();
    if (cluster.is_leader()) search(cluster.blocks, goal);
    if (cluster.blocks == 1) return found_;
    const Crossing crossing = cluster.broadcast(found_, received_);
    clear();
    lanes::barrier();
    return crossing;
  }

 private:
  struct alignas(8) Pair {
    u32 first;
    u32 second;
  };

  TS_DEVICE static Pair& own_pair(u32* halves) {
    return reinterpret_cast<Pair*>(halves)[lanes::thread_index()];
  }
  TS_DEVICE void clear_own_pair() { own_pair(lows_) = own_pair(highs_) = {}; }

  // One copy serves all callers, and so is fetched only once. It clears this block's bins.
  TS_DEVICE_COLD void search(int blocks, Goal goal) {
    using namespace lanes;
    WeightedHistogram& self = *in_shared_memory(this);
    const bool has_bins = thread_index() < kThreads;
    u64 first = 0;
    u64 both = 0;
    u64 through = 0;
    if (has_bins) {
      const auto add_pair = [&](Pair low, Pair high) {
        first += u64{high.first} << 32 | low.first;
        both += u64{high.second} << 32 | low.second;
      };
      add_pair(own_pair(self.lows_), own_pair(self.highs_));
      self.clear_own_pair();
      // Several at a time, since each takes hundreds of cycles.
      constexpr int kAtOnce = 5;
      TS_NO_UNROLL
      for (int block = 1; block < blocks; block += kAtOnce) {
        Pair halves[kAtOnce][2];
        TS_UNROLL
        for (int i = 0; i < kAtOnce; ++i) {
          // Past the last block, this one's cleared bins stand in.
          WeightedHistogram& other = *in_cluster_block(&self, block + i < blocks ? block + i : 0);
          halves[i][0] = own_pair(other.lows_);
          halves[i][1] = own_pair(other.highs_);
        }
        TS_UNROLL
        for (const auto& pair : halves) add_pair(pair[0], pair[1]);
      }
      both += first;
      through = warp_inclusive_wide_sum(both);
      if (lane_index() == kLanes - 1) self.warp_sums_[warp_index()] = through;
    }
    barrier();
    if (has_bins) {
      u64 total = 0;
      TS_UNROLL
      for (int warp = 0; warp < kThreads / kLanes; ++warp) {
        if (warp == warp_index()) through += total;
        total += self.warp_sums_[warp];
      }
      const u64 needed = greater<u64>(goal.weight + share_of(total, goal.fraction), 1);
      const u64 rest = needed - (through - both);
      const auto bin = static_cast<u32>(2 * thread_index());
      if (rest - 1 < both)
        self.found_ =
            rest <= first ? Crossing{rest, first, bin} : Crossing{rest - first, both - first, bin + 1};
      if (needed > total && thread_index() == 0) self.found_ = {};
    }
    barrier();
  }

  // The halves of 64-bit sums, apart so that each spreads over all banks.
  u32 lows_[kBins + kSpareBins];
  u32 highs_[kBins + kSpareBins];
  u64 warp_sums_[kThreads / lanes::kMinLanes];
  Crossing found_;
  Crossing received_;
};

// By one block.
struct WeightedSelect {
  Window window;
  Goal goal;

  // Makes one histogram. Returns whether the window's end is now the cut: the goal takes all of the window.
  // `for_each(visit)` calls `visit(position)` for this thread's share of at least those in the window.
  // `weigh(key)` never rises with the key.
  template <class ForEach, class Weigh>
  TS_DEVICE bool narrow(WeightedHistogram& histogram, ForEach for_each, Weigh weigh) {
    const int shift = WeightedHistogram::shift_for(window.high - window.low);
    // Neighbours in one bin are added up first: with many equal keys, the atomics would queue.
    u32 bin = 0;
    u64 weight = 0;
    for_each([&](u64 position) {
      if (!window.has(position)) return;
      const auto own = static_cast<u32>((position - window.low) >> shift);
      if (own != bin) histogram.add(bin, weight);
      weight = (own != bin ? 0 : weight) + weigh(key_at(position));
      bin = own;
    });
    histogram.add(bin, weight);
    const auto crossing = histogram.cross({}, goal);
    if (crossing.weight == 0) return true;
    window.low += u64{crossing.bin} << shift;
    window.high = lesser(window.high, window.low + (u64{1} << shift) - 1);
    goal = {crossing.needed, 0};
    return shift == 0 || crossing.weight - crossing.needed < weigh(key_at(window.high));
  }

  // The last position that the goal takes, or a later one with no element in between.
  template <class ForEach, class Weigh>
  TS_DEVICE u64 find_cut(WeightedHistogram& histogram, ForEach for_each, Weigh weigh) {
    while (!narrow(histogram, for_each, weigh)) {
    }
    return window.high;
  }
};

}  // namespace ts::gpu
