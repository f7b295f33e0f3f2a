// Maps each slot of a slice to its element in the previous level's runs (a load-balancing search). A head
// flag marks each slot where a run begins, so a population count gives a slot its run.
#pragma once

#include "backend/gpu/scan/block_scan.cuh"
#include "backend/gpu/sort/sample_sort/work.cuh"

namespace ts::gpu::sample_sort {

template <int kThreads, int kItems>
class alignas(16) RunMap {
  static constexpr int kHeadWords = kThreads * kItems / 32;
  // One scan sums the runs' lengths and, above them, counts the runs that are not empty.
  static constexpr int kLengthBits = 23;
  static_assert(kThreads <= 1 << (32 - kLengthBits) && kHeadWords <= kThreads);

 public:
  // Gives one run for each thread the slots from `begin` on. Skipped elements have negative slots.
  TS_DEVICE void build(const Job& job, const Slice& slice, u32 first_run, int begin) {
    const Runs& runs = slice.runs;
    const int thread = lanes::opaque(lanes::thread_index());
    int start = 0;
    int length = 0;
    if (first_run + thread < runs.count) {
      const u16* starts = lanes::in_global_memory(runs.starts) + i64{first_run + thread} * job.starts_pitch;
      start = starts[0];
      length = starts[runs.buckets] - start;
    }
    if (thread < kHeadWords) heads_[thread] = 0;
    const u32 before = block_exclusive_sum(length + (length > 0 ? 1U << kLengthBits : 0), warp_sums_);
    const int slot = begin + static_cast<int>(before % (1U << kLengthBits));
    const int head = greater(slot, 0);
    if (head < lesser(slot + length, slice.length)) {
      deltas_[before >> kLengthBits] = thread * job.tile_size + start - slot;
      lanes::atomic_add(&heads_[head >> 5], 1U << (head & 31));
      if (head == greater(begin, 0)) skipped_runs_ = before >> kLengthBits;
    }
    const u32 position = thread * job.tile_size;
    if (job.packs_positions && position % (1 << kWindowBits) == 0 &&
        position >> kWindowBits < tuning::kMaxWindows)
      window_starts_[position >> kWindowBits] = slot;
    if (thread == kThreads - 1) {
      end_ = lesser(slot + length, slice.length);
      is_whole_ = first_run == 0 && end_ == slice.length;
      if (end_ <= greater(begin, 0)) skipped_runs_ = 0;
    }
    lanes::barrier();
  }

  // Where the mapped slots end.
  [[nodiscard]] TS_DEVICE int end() const { return end_; }
  [[nodiscard]] TS_DEVICE int first_slot_of_window(int window) const { return window_starts_[window]; }
  [[nodiscard]] TS_DEVICE bool is_whole() const { return is_whole_; }

  // Gives the distance from each of a thread's slots to its element, which counts from the first mapped run's
  // tile. For a slot that is not mapped it means nothing.
  TS_DEVICE void find(u32 first_slot, int (&deltas)[kItems]) const {
    const u32 lane = first_slot % lanes::kLanes;
    u32 earlier = 0;
    TS_UNROLL
    for (u32 word = 0; word < kHeadWords; word += lanes::kLanes) {
      if (word + lane < (first_slot - lane) / 32) earlier += lanes::popcount(heads_[word + lane]);
    }
    int run = static_cast<int>(skipped_runs_ + lanes::warp_sum(earlier)) - 1;
    struct alignas(16) Heads {
      lanes::Mask of[kItems];
    };
    const Heads heads = reinterpret_cast<const Heads*>(heads_)[first_slot / (kItems * lanes::kLanes)];
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) {
      deltas[item] = deltas_[run + lanes::popcount(heads.of[item] & (lanes::lanes_below() * 2 + 1))];
      run += lanes::popcount(heads.of[item]);
    }
  }

 private:
  u32 heads_[kHeadWords];
  int deltas_[kThreads];
  u32 warp_sums_[lanes::kMaxWarps];
  int window_starts_[tuning::kMaxWindows];
  u32 skipped_runs_;
  int end_;
  bool is_whole_;
};

}  // namespace ts::gpu::sample_sort
