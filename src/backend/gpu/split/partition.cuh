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

 private:
  static constexpr int kItems = tuning::kSplitShapes[kShape].items;
  static constexpr int kSlots = kThreads * kItems;
  static constexpr int kMaxDepth = tuning::kSplitShapes[kShape].max_depth;
  static constexpr int kMaxBuckets = 1 << kMaxDepth;
  static constexpr int kBucketsPerThread = ceil_div(kMaxBuckets, kThreads);
  using Io = SliceIo<Key, kThreads, kItems>;

 public:
  struct Shared {
    Key elements[kSlots];
    union {
      u32 words[kSlots + 4];  // A bucket above an input slot.
      // Two warps share a word: the even one has its low half.
      u32 counters[kThreads / lanes::kMinLanes / 2][kMaxBuckets];
    };
    Key tree[kMaxBuckets];  // The splitters, with node n above nodes 2n and 2n + 1.
    typename Io::Shared io;
    u32 warp_sums[lanes::kMaxWarps];
  };

  TS_DEVICE static void run(const Job& job, u32 tile) {
    const Slice slice = job.level.rows == 0 ? job.level.lists.tiles[tile] : tile_of_row(job, tile);
    const Segment& segment = job.level.lists.segments[slice.segment];
    const Buckets buckets = segment.buckets;
    const u32 tiles = tiles_in(segment.length, kSlots);
    const Table table = {job.bucket_starts_of(segment) + (tile - segment.first_tile), tiles,
                         job.bucket_places + job.first_bucket_of(segment)};
    if (buckets.width_bits == Buckets::kBySplitters)
      load_tree(job.splitters + job.first_bucket_of(segment), buckets.depth);
    Io io(job, slice, shared().io);
    io.load_keys(shared().elements);
    if (lanes::thread_index() == 0) table.starts[i64{tiles} << buckets.depth] = slice.length;

    u32 order[kItems];
    TS_NO_UNROLL
    for (bool again = false;; again = true) {
      clear_counters(buckets.depth);
      lanes::barrier();
      classify(job.codec.as<Key>(), buckets, slice.length, order);
      again || is_crowded(order[0]) ? rank_by_matching(order) : rank_by_atomics(order);
      lanes::barrier();
      sum_counters(buckets.depth, table, again);
      lanes::barrier();
      if (arrange(order) || again) break;
    }
    io.store(shared().elements, order, Destination::in_records(job, job.level.to, slice.place));
  }

 private:
  // This tile's column of its segment's table.
  struct Table {
    u16* starts;
    u32 pitch;
    u64* places;
  };

  struct alignas(kBucketsPerThread * 4) OwnCounters {
    u32 of[kBucketsPerThread];
  };

  static constexpr int kWarpPairs = ceil_div(kThreads / lanes::kLanes, 2);
  TS_DEVICE static Shared& shared() { return *reinterpret_cast<Shared*>(lanes::shared_memory()); }
  TS_DEVICE static u32* warp_counters() { return shared().counters[lanes::warp_index() / 2]; }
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
    const u32 last = (1U << buckets.depth) - 1;
    constexpr int kGroup = sizeof(Key) == 8 ? lesser(kItems, 8) : kItems;
    TS_UNROLL
    for (int first = 0; first < kItems; first += kGroup) {
      Key keys[kGroup];
      u32* const group = found + first;
      TS_UNROLL
      for (int i = 0; i < kGroup; ++i) keys[i] = shared().elements[Io::input_slot(first + i)];
      encode_all(codec, keys);
      if (buckets.width_bits != Buckets::kBySplitters) {
        const auto origin = static_cast<Key>(buckets.origin);
        TS_UNROLL
        for (int i = 0; i < kGroup; ++i)
          group[i] = static_cast<u32>(lesser<Key>((greater(keys[i], origin) - origin) >> buckets.width_bits, last));
        continue;
      }
      TS_UNROLL
      for (int i = 0; i < kGroup; ++i) group[i] = 1;
      TS_NO_UNROLL
      for (int step = 0; step < buckets.depth; ++step) {
        TS_UNROLL
        for (int i = 0; i < kGroup; ++i) group[i] = 2 * group[i] + (keys[i] > shared().tree[group[i]] ? 1 : 0);
      }
      TS_UNROLL
      for (int i = 0; i < kGroup; ++i) group[i] &= last;
    }
    if (length == kSlots) return;
    // Slots past the end take the last bucket, so they come after every element.
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) found[item] = Io::input_slot(item) < length ? found[item] : last;
  }

  // Lanes that meet on a counter take turns. Two lanes are asked, since one may hold a stray.
  TS_DEVICE static bool is_crowded(u32 bucket) {
    const int with_first = lanes::popcount(lanes::ballot(bucket == lanes::shuffle(bucket, 0)));
    const int with_other = lanes::popcount(lanes::ballot(bucket == lanes::shuffle(bucket, lanes::kLanes / 2)));
    return greater(with_first, with_other) >= tuning::kCrowdedLanes;
  }

  // Both leave each bucket above the number of the warp's earlier elements in it.
  TS_DEVICE static void rank_by_atomics(u32 (&ranked)[kItems]) {
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) {
      const u32 counts = lanes::atomic_add(&warp_counters()[ranked[item]], 1U << warp_half());
      ranked[item] = lanes::join_halves(ranked[item], counts, warp_half());
      lanes::warp_sync();
    }
  }

  TS_DEVICE static void rank_by_matching(u32 (&ranked)[kItems]) {
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) {
      const lanes::Mask peers = lanes::match<kMaxDepth>(ranked[item]);
      const int leader = lanes::trailing_zeros(peers);
      u32 counts = 0;
      if (lanes::lane_index() == leader)
        counts = lanes::atomic_add(&warp_counters()[ranked[item]], lanes::popcount(peers) << warp_half());
      ranked[item] = lanes::join_halves(ranked[item], lanes::shuffle(counts, leader), warp_half()) +
                     lanes::popcount(peers & lanes::lanes_below());
      lanes::warp_sync();
    }
  }

  // Turns each count into the output slot of the first such element.
  TS_DEVICE static void sum_counters(int depth, Table table, bool is_noted) {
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
    u32 slot = block_exclusive_sum(sum, shared().warp_sums);
    if (!has_counters(depth)) return;
    u32 slots[kBucketsPerThread];
    TS_UNROLL
    for (int i = 0; i < kBucketsPerThread; slot += totals[i++]) {
      slots[i] = slot;
      const int bucket = lanes::thread_index() * kBucketsPerThread + i;
      if (is_noted || bucket >= 1 << depth) continue;
      table.starts[i64{table.pitch} * bucket] = static_cast<u16>(slot);
      if (slot > 0) lanes::atomic_add(&table.places[bucket], u64{slot});
    }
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
  }

  // Turns ranks into the input slot for each output slot. Returns whether that order is stable.
  TS_DEVICE static bool arrange(u32 (&order)[kItems]) {
    const auto* firsts = reinterpret_cast<const u16*>(warp_counters()) + lanes::warp_index() % 2;
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) order[item] += firsts[(order[item] >> 16) * 2];
    lanes::barrier();
    TS_UNROLL
    for (int item = 0; item < kItems; ++item)
      shared().words[order[item] & 0xffff] = (order[item] & 0xffff0000) | Io::input_slot(item);
    if (lanes::thread_index() == 0) shared().words[kSlots] = ~0U;
    lanes::barrier();
    bool descends = false;
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) {
      const u32 word = shared().words[Io::output_slot(item)];
      descends |= word > shared().words[Io::output_slot(item) + 1];
      order[item] = word & 0xffff;
    }
    return !lanes::barrier_any(descends);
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
