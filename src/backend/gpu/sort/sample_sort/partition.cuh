// Sample sort, step 3 (see work.cuh): orders one tile by bucket where it lies, and notes where each bucket
// starts. Keys find their bucket by a shift, or in a branchless search tree (Sanders and Winkel, 2004), and a
// stable counting sort orders them. Bound by one read and write of the tile, and by that counting sort.
#pragma once

#include "backend/gpu/sort/counting_sort.cuh"
#include "backend/gpu/sort/registers.cuh"
#include "backend/gpu/sort/sample_sort/slice_io.cuh"

namespace ts::gpu::sample_sort {

template <class Key, int kShape, bool kPlain>
class Partition {
 public:
  static constexpr int kThreads = tuning::kPartitionShapes[kShape].threads;
  static constexpr int kResidentBlocks = tuning::kPartitionShapes[kShape].resident_blocks;
  static constexpr int kItems = tuning::kPartitionShapes[kShape].items;
  static constexpr int kSlots = kThreads * kItems;

 private:
  using Io = SliceIo<Key, kThreads, kItems, false, kPlain>;
  static constexpr int kMaxBuckets = 1 << tuning::kPartitionShapes[kShape].max_depth;
  static_assert(kMaxBuckets <= CountingSort<kThreads, kItems>::kMaxBuckets);

 public:
  struct Shared {
    Key elements[kSlots];
    CountingSort<kThreads, kItems> sorter;
    Key tree[kMaxBuckets];  // The splitters, with node n above nodes 2n and 2n + 1.
    typename Io::Shared io;
    u64* places;
    Buckets buckets;
  };

  TS_DEVICE static Slice slice_of(const Job& job, u32 tile) {
    return job.level.rows == 0 ? job.level.lists.tiles[tile] : tile_of_row(job, tile);
  }

  TS_DEVICE static void run(const Job& job, u32 tile, const Slice& slice) {
    const Io io(job, shared().io);
    io.load_keys(slice, shared().elements,
                 [&] { return Destination::in_records(job, job.level.to, slice.place); });
    // Read while the keys are on their way.
    const Segment& segment = job.level.lists.segments[slice.segment];
    const Buckets buckets = segment.buckets;
    if (lanes::thread_index() == 0) {
      shared().places = job.bucket_places + job.first_bucket_of(segment);
      shared().buckets = buckets;
    }
    if (buckets.width_bits == Buckets::kBySplitters) load_tree(job, segment, buckets.depth);
    lanes::finish_copies();

    u32 order[kItems];
    shared().sorter.run(
        buckets.depth, slice.length, order,
        [&](int first_slot, u32(&found)[kItems]) {
          classify(job.codec.as<Key>(), shared().buckets, first_slot, found);
        },
        [&](u32 starts) { note_starts(job, tile, starts); });
    io.store(shared().elements, order);
  }

 private:
  TS_DEVICE static Shared& shared() { return *reinterpret_cast<Shared*>(lanes::shared_memory()); }

  TS_DEVICE static Slice tile_of_row(const Job& job, u32 tile) {
    const u32 row = job.level.rows == 1 ? 0 : tile / tiles_in(job.sort.length, kSlots);
    const i64 column = i64{tile - row * tiles_in(job.sort.length, kSlots)} * kSlots;
    return {{},  row * job.sort.length + column,
            0,   static_cast<int>(lesser<i64>(job.sort.length - column, kSlots)),
            row, {}};
  }

  TS_DEVICE static void load_tree(const Job& job, const Segment& segment, int depth) {
    TS_NO_UNROLL
    for (u32 number = lanes::thread_index() + 1; number < 1U << depth; number += kThreads) {
      shared().tree[((1U << depth) + number) >> (lanes::trailing_zeros(number) + 1)] =
          static_cast<Key>(job.splitter(segment, static_cast<int>(number) - 1));
    }
  }

  TS_DEVICE static void classify(FieldCodec<Key> codec, Buckets buckets, int first_slot,
                                 u32 (&found)[kItems]) {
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
          group[i] = 4 * static_cast<u32>(
                             lesser<Key>((greater(keys[i], origin) - origin) >> buckets.width_bits, last));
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
  }

  TS_DEVICE static void note_starts(const Job& job, u32 tile, u32 starts) {
    const int depth = shared().buckets.depth;
    const int thread = lanes::thread_index();
    u16* const row = job.bucket_starts_of(tile);
    reinterpret_cast<u32*>(row)[thread] = starts;
    if (thread == 0) row[1 << depth] = static_cast<u16>(shared().io.slice.length);
    u64* const places = lanes::in_global_memory(shared().places);
    if (!job.wide_places)
      return lanes::atomic_add(places + thread, u64{starts >> 16} << 32 | (starts & 0xffff));
    lanes::atomic_add(places + 2 * thread, u64{starts & 0xffff});
    lanes::atomic_add(places + 2 * thread + 1, u64{starts >> 16});
  }
};

template <class Tile>
TS_KERNEL(Tile::kThreads, Tile::kResidentBlocks)
partition_tiles(TS_ARGUMENT Job job, i64 first_block) {
  lanes::follow_earlier_kernel();
  TS_NO_UNROLL
  for (auto tile = static_cast<u32>(first_block + lanes::block_index()); tile < job.level.most_tiles;
       tile += job.blocks) {
    // Testing the slice's length makes the compiler load it alongside the list's size, not after it.
    const Slice slice = Tile::slice_of(job, tile);
    if (job.level.rows == 0) {
      if (lanes::thread_index() == 0 && tile + tuning::kPrefetchDistance < job.level.most_tiles)
        lanes::prefetch(job.level.lists.tiles + tile + tuning::kPrefetchDistance);
      if ((tile >= job.level.lists.sizes->tiles) | (slice.length == 0)) return;
    }
    Tile::run(job, tile, slice);
    if (tile + job.blocks < job.level.most_tiles) lanes::barrier();
  }
}

}  // namespace ts::gpu::sample_sort
