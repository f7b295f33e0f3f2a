// Orders one tile by bucket, stably, and notes where each bucket starts.
//
// Each warp ranks its elements with atomics on counters of its own. That is stable if lanes that meet on a
// counter are served in order, which hardware tends to do but does not promise; so the order is checked, and
// made again by matching lanes if it is wrong. Bound by shared memory's bank conflicts.
#pragma once

#include "backend/gpu/split/slice_io.cuh"
#include "backend/gpu/warp/registers.cuh"

namespace ts::gpu::split {

template <class Key, int kShape>
class Partition {
 public:
  static constexpr int kThreads = tuning::kSplitShapes[kShape].threads;
  static constexpr int kResidentBlocks = tuning::kSplitShapes[kShape].resident_blocks;
  static constexpr int kItems = tuning::kSplitShapes[kShape].items;
  static constexpr int kSlots = kThreads * kItems;

 private:
  static constexpr int kMaxDepth = tuning::kSplitShapes[kShape].max_depth;
  static constexpr int kMaxBuckets = 1 << kMaxDepth;
  static constexpr int kBucketsPerThread = 2;
  static_assert(kMaxBuckets <= kBucketsPerThread * kThreads);
  static_assert(4 * kSlots < 1 << 16);
  using Io = SliceIo<Key, kThreads, kItems>;

 public:
  struct alignas(16) Shared {
    Key elements[kSlots];
    union {
      u32 words[kSlots + 4];  // A bucket above an input slot.
      // Two warps share a word: the even one has its low half.
      u32 counters[kThreads / lanes::kMinLanes / 2][kMaxBuckets];
    };
    Key tree[kMaxBuckets];  // The splitters, with node n above nodes 2n and 2n + 1.
    typename Io::Shared io;
    u64* places;
    Buckets buckets;
    u32 warp_sums[lanes::kMaxWarps];
  };

  TS_DEVICE static void run(const Job& job, u32 tile) {
    const Slice slice = job.level.rows == 0 ? job.level.lists.tiles[tile] : tile_of_row(job, tile);
    const Segment& segment = job.level.lists.segments[slice.segment];
    const Buckets buckets = segment.buckets;
    if (lanes::thread_index() == 0) {
      shared().places = job.bucket_places + job.first_bucket_of(segment);
      shared().buckets = buckets;
    }
    const Io io(job, shared().io);
    io.load_keys(slice, shared().elements, [&] { return Destination::in_records(job, job.level.to, slice.place); });
    if (buckets.width_bits == Buckets::kBySplitters)
      load_tree(job.splitters + job.first_bucket_of(segment), buckets.depth);
    clear_counters(buckets.depth);

    u32 order[kItems];
    TS_NO_UNROLL
    for (bool again = false;; again = true) {
      lanes::barrier();
      u32 found[kItems];
      classify(job.codec.as<Key>(), shared().buckets, shared().io.slice.length, found);
      again || is_crowded(found[0]) ? rank_by_matching(found, order) : rank_by_atomics(found, order);
      lanes::barrier();
      const u32 starts = sum_counters(shared().buckets.depth);
      if (!again) note_starts(job, tile, starts);
      if (arrange(found, order) || again) break;
      clear_counters(shared().buckets.depth);
    }
    io.store(shared().elements, order);
  }

 private:
  struct alignas(kBucketsPerThread * 4) OwnCounters {
    u32 of[kBucketsPerThread];
  };

  static constexpr int kWarpPairs = ceil_div(kThreads / lanes::kLanes, 2);
  TS_DEVICE static Shared& shared() { return *reinterpret_cast<Shared*>(lanes::shared_memory()); }
  // Buckets and ranks are kept as byte offsets, which saves a multiplication at each use.
  template <class T>
  TS_DEVICE static T& at_offset(T* array, u32 bytes) {
    return *reinterpret_cast<T*>(reinterpret_cast<char*>(array) + bytes);
  }
  TS_DEVICE static u32& warp_counter(u32 bucket) { return at_offset(shared().counters[lanes::warp_index() / 2], bucket); }
  TS_DEVICE static int warp_half() { return lanes::warp_index() % 2 * 16; }
  TS_DEVICE static OwnCounters& own_counters(int pair) {
    return reinterpret_cast<OwnCounters*>(shared().counters[pair])[lanes::thread_index()];
  }
  TS_DEVICE static bool has_counters(int depth) {
    return lanes::thread_index() * kBucketsPerThread < 1 << depth;
  }

  TS_DEVICE static Slice tile_of_row(const Job& job, u32 tile) {
    const u32 row = job.level.rows == 1 ? 0 : tile / tiles_in(job.sort.length, kSlots);
    const i64 column = i64{tile - row * tiles_in(job.sort.length, kSlots)} * kSlots;
    return {{}, row * job.sort.length + column, 0, static_cast<int>(lesser<i64>(job.sort.length - column, kSlots)),
            row, false};
  }

  TS_DEVICE static void load_tree(const u64* splitters, int depth) {
    TS_NO_UNROLL
    for (u32 number = lanes::thread_index() + 1; number < 1U << depth; number += kThreads) {
      shared().tree[((1U << depth) + number) >> (lanes::trailing_zeros(number) + 1)] =
          static_cast<Key>(splitters[number - 1]);
    }
  }

  TS_DEVICE static void clear_counters(int depth) {
    if (!has_counters(depth)) return;
    TS_UNROLL
    for (int pair = 0; pair < kWarpPairs; ++pair) own_counters(pair) = {};
  }

  TS_DEVICE static void classify(FieldCodec<Key> codec, Buckets buckets, int length, u32 (&found)[kItems]) {
    const int first_slot = Io::first_input_slot();
    const u32 last = (1U << buckets.depth) - 1;
    constexpr int kGroup = sizeof(Key) == 8 ? lesser(kItems, 8) : kItems;
    TS_UNROLL
    for (int first = 0; first < kItems; first += kGroup) {
      Key keys[kGroup];
      u32* const group = found + first;
      TS_UNROLL
      for (int i = 0; i < kGroup; ++i) keys[i] = shared().elements[first_slot + (first + i) * lanes::kLanes];
      encode_all(codec, keys);
      if (buckets.width_bits != Buckets::kBySplitters) {
        const auto origin = static_cast<Key>(buckets.origin);
        TS_UNROLL
        for (int i = 0; i < kGroup; ++i)
          group[i] = 4 * static_cast<u32>(lesser<Key>((greater(keys[i], origin) - origin) >> buckets.width_bits, last));
        continue;
      }
      TS_UNROLL
      for (int i = 0; i < kGroup; ++i) group[i] = sizeof(Key);
      TS_NO_UNROLL
      for (int step = 0; step < buckets.depth; ++step) {
        TS_UNROLL
        for (int i = 0; i < kGroup; ++i) {
          const bool right = keys[i] > at_offset(shared().tree, group[i]);
          group[i] *= 2;
          if (right) group[i] = group[i] * lanes::hidden_one() + sizeof(Key);
        }
      }
      TS_UNROLL
      for (int i = 0; i < kGroup; ++i) group[i] = group[i] / (sizeof(Key) / 4) & 4 * last;
    }
    if (length == kSlots) return;
    // Slots past the end take the last bucket, so they come after every element.
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) found[item] = item * lanes::kLanes < length - first_slot ? found[item] : 4 * last;
  }

  // Lanes that meet on a counter take turns. Two lanes are asked, since one may hold a stray.
  TS_DEVICE static bool is_crowded(u32 bucket) {
    const int with_first = lanes::popcount(lanes::ballot(bucket == lanes::shuffle(bucket, 0)));
    const int with_other = lanes::popcount(lanes::ballot(bucket == lanes::shuffle(bucket, lanes::kLanes / 2)));
    return greater(with_first, with_other) >= tuning::kCrowdedLanes;
  }

  // A rank counts the warp's earlier elements in the same bucket.
  TS_DEVICE static void rank_by_atomics(const u32 (&found)[kItems], u32 (&ranks)[kItems]) {
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) {
      ranks[item] = lanes::atomic_add(&warp_counter(found[item]), 4U << warp_half()) >> warp_half();
      lanes::warp_sync();
    }
  }

  TS_DEVICE static void rank_by_matching(const u32 (&found)[kItems], u32 (&ranks)[kItems]) {
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) {
      const lanes::Mask peers = lanes::match<kMaxDepth>(found[item] / 4);
      const int leader = lanes::trailing_zeros(peers);
      u32 counts = 0;
      if (lanes::lane_index() == leader)
        counts = lanes::atomic_add(&warp_counter(found[item]), 4 * lanes::popcount(peers) << warp_half());
      ranks[item] = (lanes::shuffle(counts, leader) >> warp_half()) + 4 * lanes::popcount(peers & lanes::lanes_below());
      lanes::warp_sync();
    }
  }

  // Turns each count into the output slot of the first such element. Returns where this thread's buckets start.
  TS_DEVICE static u32 sum_counters(int depth) {
    u32 totals[kBucketsPerThread] = {};
    if (has_counters(depth)) {
      TS_UNROLL
      for (int pair = 0; pair < kWarpPairs; ++pair) {
        const OwnCounters counters = own_counters(pair);
        TS_UNROLL
        for (int i = 0; i < kBucketsPerThread; ++i) totals[i] += counters.of[i];
      }
    }
    u32 sum = 0;
    TS_UNROLL
    for (int i = 0; i < kBucketsPerThread; ++i) sum += totals[i] = totals[i] * 0x10001U >> 16;
    const u32 slot = block_exclusive_sum(sum, shared().warp_sums);
    if (!has_counters(depth)) return 0;
    u32 slots[kBucketsPerThread] = {slot, slot + totals[0]};
    TS_UNROLL
    for (int pair = 0; pair < kWarpPairs; ++pair) {
      OwnCounters counters = own_counters(pair);
      TS_UNROLL
      for (int i = 0; i < kBucketsPerThread; ++i) {
        const u32 counts = counters.of[i];
        counters.of[i] = slots[i] * 0x10001U + (counts << 16);
        slots[i] += counts * 0x10001U >> 16;
      }
      own_counters(pair) = counters;
    }
    return (slot + ((slot + totals[0]) << 16)) / 4;
  }

  TS_DEVICE static void note_starts(const Job& job, u32 tile, u32 starts) {
    const int depth = shared().buckets.depth;
    if (!has_counters(depth)) return;
    const int thread = lanes::thread_index();
    u16* const row = job.bucket_starts_of(tile);
    reinterpret_cast<u32*>(row)[thread] = starts;
    if (thread == 0) row[1 << depth] = static_cast<u16>(shared().io.slice.length);
    u64* const places = lanes::in_global_memory(shared().places);
    if (!job.wide_places) return lanes::atomic_add(places + thread, u64{starts >> 16} << 32 | (starts & 0xffff));
    lanes::atomic_add(places + 2 * thread, u64{starts & 0xffff});
    lanes::atomic_add(places + 2 * thread + 1, u64{starts >> 16});
  }

  // Turns ranks, in their low halves, into the input slot for each output slot. Returns whether that is stable.
  TS_DEVICE static bool arrange(const u32 (&found)[kItems], u32 (&order)[kItems]) {
    lanes::barrier();
    const int first_slot = Io::first_input_slot();
    auto* const firsts = reinterpret_cast<u16*>(&warp_counter(0)) + lanes::warp_index() % 2;
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) order[item] = (order[item] & 0xffff) + at_offset(firsts, found[item]);
    lanes::barrier();
    TS_UNROLL
    for (int item = 0; item < kItems; ++item)
      at_offset(shared().words, order[item]) = found[item] * (1 << 14) + first_slot + item * lanes::kLanes;
    if (lanes::thread_index() == 0) shared().words[kSlots] = ~0U;
    lanes::barrier();
    return !lanes::barrier_any(read_order(order));
  }

  // Returns whether this thread sees a fault.
  TS_DEVICE static bool read_order(u32 (&order)[kItems]) {
    bool descends = false;
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) {
      const u32 word = shared().words[Io::output_slot(item)];
      descends |= word > shared().words[Io::output_slot(item) + 1];
      order[item] = word & 0xffff;
    }
    return descends;
  }
};

template <class Tile>
TS_KERNEL(Tile::kThreads, Tile::kResidentBlocks)
partition_tiles(TS_ARGUMENT Job job, i64 first_block) {
  lanes::follow_earlier_kernel();
  const i64 tiles = job.level.rows == 0 ? job.level.lists.sizes->tiles : job.blocks;
  TS_NO_UNROLL
  for (i64 tile = first_block + lanes::block_index(); tile < tiles; tile += job.blocks) {
    Tile::run(job, static_cast<u32>(tile));
    if (tile + job.blocks < tiles) lanes::barrier();
  }
}

}  // namespace ts::gpu::split
