// The keys of a row that lie below a limit, with their places, in shared memory and in no order.
#pragma once

#include "backend/gpu/sampling/tuning.h"
#include "backend/gpu/select/block_select.cuh"

namespace ts::gpu {

template <class Key, int kItems>
class Shortlist {
  using Select = BlockSelect<Key, kItems>;

 public:
  static constexpr size_t kEntryBytes = sizeof(Key) + sizeof(u32);
  // Guessing a limit borrows the list's memory.
  static constexpr size_t kMinCapacity = sizeof(typename Select::Scratch) / kEntryBytes + 1;

  TS_DEVICE Shortlist(void* memory, u32 capacity, u32& size)
      : keys_(static_cast<Key*>(memory)), capacity_(capacity), size_(size) {}

  // Empties the list, and returns a limit that about `wanted` keys lie below, by a sample of the row.
  TS_DEVICE Key guess_limit(const ChunkedRow<Key>& row, const KeyCodec<Key>& codec, u32 wanted) const {
    const u32 samples = lanes::block_threads() * kItems;
    const auto rank = static_cast<u32>(quotient(i64{wanted} * samples, row.end()) + tuning::kSpareSamples);
    const Key limit =
        Select(*reinterpret_cast<typename Select::Scratch*>(keys_)).limit_from_sample(row, codec, rank);
    if (lanes::thread_index() == 0) size_ = 0;
    lanes::barrier();
    return limit;
  }

  // Called by whole warps. `places` are those of the chunks.
  TS_DEVICE void add_below(Key limit, const Key (&keys)[kItems], const u32 (&places)[kItems / kChunk]) const {
    u32 count = 0;
    TS_UNROLL
    for (int i = 0; i < kItems; ++i) count += keys[i] < limit ? 1 : 0;
    const u32 through = lanes::warp_inclusive_sum(count);
    const bool reserves = lanes::lane_index() == lanes::kLanes - 1 && through > 0;
    const u32 end =
        lanes::shuffle(reserves ? lanes::atomic_add(&size_, through) : 0, lanes::kLanes - 1) + through;
    if (end > capacity_) return;
    u32 slot = end - count;
    TS_UNROLL
    for (int i = 0; i < kItems; ++i) {
      if (keys[i] >= limit) continue;
      keys_[slot] = keys[i];
      this->places()[slot++] = places[i / kChunk] + i % kChunk;
    }
  }

  [[nodiscard]] TS_DEVICE bool has_overflowed() const { return size_ > capacity_; }

  // Calls `visit(key, place)`. Neighbours in the list often share a bin, where atomics would serialize, so
  // each thread takes consecutive entries: an odd number, to avoid bank conflicts.
  template <class Visit>
  TS_DEVICE void for_each(Visit visit) const {
    const u32 size = size_;
    const u32 stretch = ceil_div<u32>(size, lanes::block_threads()) | 1;
    const u32 first = lanes::thread_index() * stretch;
    for (u32 i = first; i < lesser(first + stretch, size); ++i) visit(keys_[i], places()[i]);
  }

 private:
  [[nodiscard]] TS_DEVICE u32* places() const { return reinterpret_cast<u32*>(keys_ + capacity_); }

  Key* keys_;
  u32 capacity_;
  u32& size_;
};

}  // namespace ts::gpu
