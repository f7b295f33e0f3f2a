// What a block keeps in shared memory while it filters a row by its groups of 16 (see group_filter.cuh), and
// how its threads share the groups and the list of candidates.
#pragma once

#include "backend/gpu/scan/block_scan.cuh"
#include "backend/gpu/select/weighted_select.cuh"
#include "backend/gpu/select/wide_bin.cuh"

namespace ts::gpu {

inline constexpr u32 kNoKey = ~0U;  // For a group with no element that could be chosen.

// How many of `count` things each thread takes.
TS_DEVICE u32 share_of_block(u32 count) {
  const u32 threads = lanes::block_threads();
  return (count + threads - 1) >> lanes::trailing_zeros(threads);
}

// The scratch comes first, and then the arrays in the order of their functions.
class GroupMemory {
 public:
  struct alignas(16) Scratch {
    WeightedHistogram histogram;
    u64 wide_sums[lanes::kMaxWarps];
    u32 sums[2][lanes::kMaxWarps];
    Extremes<u32> warp_extremes[lanes::kMaxWarps];
    Extremes<u32> block_extremes[Cluster::kMaxBlocks];
    u64 cuts[2];  // By count, and by mass.
    // The rest is for sampling.
    Filter filter;
    u64 message;  // From one thread or block to the others.
    u32 list_size;
    u32 list_start;  // Where this block's list goes in the leader's.
    struct {
      u32 tile;
      u32 count;  // Of the ties that stay there.
    } last_tie;
  };
  static_assert(sizeof(Scratch) <= GroupPlan::kScratchBytes);

  TS_DEVICE explicit GroupMemory(const GroupPlan& plan) : plan_(plan) {}

  [[nodiscard]] TS_DEVICE static Scratch& scratch() {
    return *reinterpret_cast<Scratch*>(lanes::shared_memory());
  }
  // The candidates' positions.
  [[nodiscard]] TS_DEVICE static u64* list() { return reinterpret_cast<u64*>(&scratch() + 1); }
  [[nodiscard]] TS_DEVICE u32 capacity() const { return plan_.capacity; }
  [[nodiscard]] TS_DEVICE u16* chosen_groups() const { return reinterpret_cast<u16*>(list() + capacity()); }
  // Each group's least key.
  [[nodiscard]] TS_DEVICE u32* minima() const { return reinterpret_cast<u32*>(chosen_groups() + capacity()); }
  // The mass that stays in each tile, which is a warp's width of groups.
  [[nodiscard]] TS_DEVICE Bin* tile_sums() const { return reinterpret_cast<Bin*>(minima() + plan_.groups); }

 private:
  const GroupPlan& plan_;
};

// A pass that goes the other way than the one before finds the end of that still in the cache.
enum Sweep { kForwards, kBackwards };

// Calls `visit(group)` for this thread's share of the groups. A warp takes a tile of neighbouring ones at a
// time, so some calls may be for groups past the end.
template <Sweep kDirection = kForwards, class Visit>
TS_DEVICE void for_each_own_group(const Cluster& cluster, u32 groups, Visit visit) {
  using namespace lanes;
  const u32 stride = cluster.blocks * block_threads();
  u32 first = (warp_index() * cluster.blocks + cluster.rank) * kLanes;
  if (kDirection == kBackwards && first < groups) first += (groups - 1 - first) / stride * stride;
  TS_NO_UNROLL
  for (; first < groups; first += kDirection == kForwards ? stride : -stride) visit(first + lane_index());
}

// Calls `visit(position)` for this thread's share of a list.
template <class Visit>
TS_DEVICE void for_each_listed(u32 size, Visit visit) {
  TS_NO_UNROLL
  for (u32 slot = lanes::thread_index(); slot < size; slot += lanes::block_threads())
    visit(GroupMemory::list()[slot]);
}

// The same with consecutive entries for each thread, so that the threads' order is the list's.
template <class Visit>
TS_DEVICE void for_each_listed_in_order(u32 size, Visit visit) {
  const u32 each = share_of_block(size);
  const u32 first = lanes::thread_index() * each;
  TS_NO_UNROLL
  for (u32 slot = first; slot < lesser(first + each, size); ++slot) visit(GroupMemory::list()[slot]);
}

// WeightedSelect::find_cut() on the list. `cut` is shared memory. A list that two warps could hold needs no
// histogram: each warp adds up the weights before a few of its entries.
template <class Weigh>
TS_DEVICE u64 find_listed_cut(u32 size, WeightedSelect select, Weigh weigh, u64& cut) {
  using namespace lanes;
  constexpr int kEach = 2;
  if (size > kEach * kLanes)
    return select.find_cut(
        GroupMemory::scratch().histogram, [&](auto visit) { for_each_listed(size, visit); }, weigh);
  u64 positions[kEach];
  u32 weights[kEach];
  TS_UNROLL
  for (int i = 0; i < kEach; ++i) {
    const u32 slot = i * kLanes + lane_index();
    positions[i] = slot < size ? GroupMemory::list()[slot] : ~u64{0};
    weights[i] = select.window.has(positions[i]) ? weigh(key_at(positions[i])) : 0;
  }
  const u64 total = warp_wide_sum(u64{weights[0]} + weights[1]);
  const u64 needed = greater<u64>(select.goal.weight + share_of(total, select.goal.fraction), 1);
  if (needed > total) return select.window.high;
  for (u32 slot = warp_index(); slot < size; slot += block_threads() / kLanes) {
    const u64 position = GroupMemory::list()[slot];
    const u64 before = warp_wide_sum(u64{positions[0] < position ? weights[0] : 0} +
                                     (positions[1] < position ? weights[1] : 0));
    if (slot % kLanes == static_cast<u32>(lane_index()) &&
        needed - before - 1 < (slot < kLanes ? weights[0] : weights[1]))
      cut = position;
  }
  barrier();
  return cut;
}

}  // namespace ts::gpu
