// Bucket select (Alabi et al., 2012) of the first k among the keys in a block's registers. Each histogram
// narrows a window of keys to the bin that holds the k-th, and ties go to the earliest. Bound by barriers.
#pragma once

#include "backend/gpu/scan/block_scan.cuh"
#include "backend/gpu/select/chunked_row.cuh"

namespace ts::gpu {

template <class Key, int kItems>
class BlockSelect {
  static constexpr int kMaxBinBits = 10;  // More bins save rounds, but take longer to scan.

 public:
  struct Scratch {
    alignas(16) u32 bins[1 << kMaxBinBits];
    Extremes<Key> extremes[lanes::kMaxWarps];
    u32 warp_sums[lanes::kMaxWarps];
    u32 found_bin;
    u32 found_before;
    u32 found_count;
  };

  // A barrier must follow.
  TS_DEVICE explicit BlockSelect(Scratch& scratch)
      : scratch_(scratch),
        bin_bits_(lesser(bit_length(static_cast<u32>(lanes::block_threads())) + 1, kMaxBinBits)) {
    clear_own_bins();
  }

  // Holds a barrier.
  TS_DEVICE Extremes<Key> extremes(const Key (&keys)[kItems], u32 present) const {
    Extremes<Key> own = {~Key{0}, 0};
    TS_UNROLL
    for (int i = 0; i < kItems; ++i)
      own = {lesser(own.low, keys[i]), greater(own.high, (present >> i & 1) != 0 ? keys[i] : 0)};
    return block_extremes(own, scratch_.extremes);
  }

  // Calls `take(slot, item)` for each of the `count` least keys, which lie in `window`, in the order of
  // threads and items. Keys that are not present must be padded. Returns an upper bound on those taken.
  template <class Take>
  TS_DEVICE Key select(const Key (&keys)[kItems], u32 present, Extremes<Key> window, u32 count,
                       Take take) const {
    // Then all keys below the window are taken, and the first `count` in it.
    for (bool is_settled = false; !is_settled && window.low < window.high;)
      is_settled = narrow(keys, window, count);
    u32 below = 0;
    u32 within = 0;
    TS_UNROLL
    for (int i = 0; i < kItems; ++i) {
      below |= keys[i] < window.low ? 1U << i : 0;
      within |= keys[i] <= window.high ? 1U << i : 0;
    }
    within &= present & ~below;
    const u32 before =
        block_exclusive_sum(lanes::popcount(below) | lanes::popcount(within) << 16, scratch_.warp_sums);
    const u32 taken_before = lesser(before >> 16, count);
    if (taken_before == count) within = 0;
    while (static_cast<u32>(lanes::popcount(within)) > count - taken_before)
      within ^= 1U << (bit_length(within) - 1);
    u32 slot = (before & 0xffff) + taken_before;
    TS_UNROLL
    for (int i = 0; i < kItems; ++i) {
      if (((below | within) >> i & 1) != 0) take(slot++, i);
    }
    return window.high;
  }

  // About the key at `rank` in an even sample of the row, as large as the block holds.
  TS_DEVICE Key limit_from_sample(const ChunkedRow<Key>& row, const KeyCodec<Key>& codec, u32 rank) const {
    constexpr u32 kRun = 2 * kChunk;  // One 32-byte sector of 4-byte keys.
    const u32 samples = lanes::block_threads() * kItems;
    u32 places[kItems / kChunk];
    TS_UNROLL
    for (int chunk = 0; chunk < kItems / kChunk; ++chunk) {
      const u32 sample = lanes::thread_index() * kItems + chunk * kChunk;
      places[chunk] =
          multiply_high(~0U / samples * (sample / kRun * kRun), row.end() / kRun) * kRun + sample % kRun;
    }
    Key keys[kItems];
    const u32 present = row.load(places, keys);
    encode_all(codec, keys);
    pad(keys, present);
    return select(keys, present, extremes(keys, present), rank, [](u32 /*slot*/, int /*item*/) {});
  }

 private:
  static constexpr int kBinsPerThread = 4;

  [[nodiscard]] TS_DEVICE u32* own_bins() const {
    const int first = lanes::thread_index() * kBinsPerThread;
    return first >> bin_bits_ == 0 ? scratch_.bins + first : nullptr;
  }

  TS_DEVICE void clear_own_bins() const {
    const u32 zeros[kBinsPerThread] = {};
    if (own_bins() != nullptr) lanes::store_quad(own_bins(), zeros);
  }

  // Shrinks the window to the bin that holds the last key wanted. Returns whether all of that bin is wanted.
  TS_DEVICE bool narrow(const Key (&keys)[kItems], Extremes<Key>& window, u32& count) const {
    const Key spread = window.high - window.low;
    const int shift = greater(bit_length(spread) - bin_bits_, 0);
    TS_UNROLL
    for (int i = 0; i < kItems; ++i) {
      const Key offset = keys[i] - window.low;
      if (offset <= spread) lanes::atomic_add(scratch_.bins + (offset >> shift), 1);
    }
    lanes::barrier();
    u32 loads[kBinsPerThread] = {};
    if (own_bins() != nullptr) lanes::load_quad(loads, own_bins());
    clear_own_bins();
    u32 before = block_exclusive_sum(loads[0] + loads[1] + loads[2] + loads[3], scratch_.warp_sums);
    TS_UNROLL
    for (int i = 0; i < kBinsPerThread; before += loads[i++]) {
      if (before >= count || before + loads[i] < count) continue;
      scratch_.found_bin = lanes::thread_index() * kBinsPerThread + i;
      scratch_.found_before = before;
      scratch_.found_count = loads[i];
    }
    lanes::barrier();
    window.low += Key{scratch_.found_bin} << shift;
    window.high = window.low + lesser<Key>(window.high - window.low, (Key{1} << shift) - 1);
    count -= scratch_.found_before;
    return count == scratch_.found_count;
  }

  Scratch& scratch_;
  int bin_bits_;
};

}  // namespace ts::gpu
