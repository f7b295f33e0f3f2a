// Sample sort, step 5 (see work.cuh): a block sorts each piece into the results. It uses a counting sort if
// the keys' range is small, else the bucket sort, and an LSD radix sort if that fails; all are stable. Each
// tile of an oversized bucket is sorted here too, and merged later. Bound by the gather and the sort.
#pragma once

#include "backend/gpu/sort/sample_sort/slice_io.cuh"
#include "backend/gpu/sort/tile_sort.cuh"

namespace ts::gpu::sample_sort {

template <class Tile, bool kPlain>
class PieceSort {
  using Key = typename Tile::Key;
  using Io = SliceIo<Key, Tile::kThreads, Tile::kItems, true, kPlain>;
  using Counting = CountingSort<Tile::kThreads, Tile::kItems>;
  static_assert(sizeof(Counting) <= Tile::words_bytes(Tile::kThreads));
  static constexpr int kDigitBits = index_bits(Counting::kMaxBuckets);
  static constexpr size_t kTileBytes = round_up(Tile::shared_bytes(Tile::kThreads), 16);

 public:
  static constexpr size_t kSharedBytes = kTileBytes + sizeof(typename Io::Shared);

  TS_DEVICE static void run(const Job& job, const Slice& slice, bool is_whole) {
    const Io io(job, *reinterpret_cast<typename Io::Shared*>(lanes::shared_memory() + kTileBytes));
    io.load_keys(slice, Tile::elements(0), [&] {
      return Destination::in_results(job, slice.place, !is_whole && !slice.keys.is_one_key());
    });
    lanes::finish_copies();
    lanes::barrier();
    u32 order[Tile::kItems];
    if (io.slice().keys.is_one_key()) {
      TS_UNROLL
      for (int item = 0; item < Tile::kItems; ++item) order[item] = Io::output_slot(item);
    } else if (!kPlain && io.slice().keys.bits <= kDigitBits) {
      count(job.codec.as<Key>(), io.slice().keys, io.slice().length, order);
    } else {
      const bool is_done =
          TileSort<Tile, FieldCodec<Key>>::try_buckets(job.codec.as<Key>(), io.slice().length);
      if (__builtin_expect(!is_done, 0)) radix_sort(job.codec.as<Key>(), io.slice().length);
      const u32* words = Tile::words() + skewed(lanes::thread_index());
      TS_UNROLL
      for (int item = 0; item < Tile::kItems; ++item)
        order[item] = words[skewed(item * Tile::kThreads)] & Tile::kColumnMask;
    }
    io.store(Tile::elements(0), order);
  }

 private:
  TS_DEVICE static Counting& counting() { return *reinterpret_cast<Counting*>(Tile::words()); }

  TS_DEVICE static void count(FieldCodec<Key> codec, KeySpan span, int length, u32 (&order)[Tile::kItems]) {
    const auto classify = [&](int first_slot, u32(&found)[Tile::kItems]) {
      TS_UNROLL
      for (int item = 0; item < Tile::kItems; ++item) {
        const auto key = static_cast<u32>(codec.encode(Tile::elements(0)[first_slot + item * lanes::kLanes]));
        found[item] = 4 * (key - span.low) % (4 * Counting::kMaxBuckets);
      }
    };
    counting().run(span.bits, length, order, classify, [](u32 /*starts*/) {});
  }

  // The bits in which any two keys differ.
  TS_DEVICE static Key varying_bits(FieldCodec<Key> codec, int length) {
    const Key first = codec.encode(Tile::elements(0)[0]);
    u64 own = 0;
    for (int slot = lanes::thread_index(); slot < length; slot += Tile::kThreads)
      own |= codec.encode(Tile::elements(0)[slot]) ^ first;
    const auto in_warp = [](u64 bits) -> u64 {
      return lanes::butterfly(static_cast<u32>(bits), [](u32 a, u32 b) { return a | b; });
    };
    own = in_warp(own) | (sizeof(Key) == 8 ? in_warp(own >> 32) << 32 : 0);
    lanes::barrier();
    if (lanes::lane_index() == 0) Tile::scratch().lows[lanes::warp_index()] = static_cast<Key>(own);
    lanes::barrier();
    for (int warp = 0; warp < Tile::kThreads / lanes::kLanes; ++warp) own |= Tile::scratch().lows[warp];
    return static_cast<Key>(own);
  }

  // Least significant digit first, so in bounded time on any keys. Leaves the words as TileSort does.
  TS_DEVICE static void radix_sort(FieldCodec<Key> codec, int length) {
    u32* const words = Tile::words();
    lanes::report_fallback("block_radix_sort");
    int first_slot = first_input_slot<Tile::kItems>();
    // The columns at this thread's input slots, two to a register.
    u32 columns[Tile::kItems / 2] = {};
    const auto column = [&](int item) { return lanes::opaque(columns[item / 2]) >> item % 2 * 16 & 0xffff; };
    const auto set_columns = [&](auto column_of) {
      TS_UNROLL
      for (int item = 0; item < Tile::kItems; item += 2)
        columns[item / 2] = column_of(item) | column_of(item + 1) << 16;
    };
    set_columns([&](int item) { return first_slot + item * lanes::kLanes; });
    Key varying = varying_bits(codec, length);
    do {
      const int shift = varying == 0 ? 0 : lanes::trailing_zeros(varying);
      varying &= ~(Key{Counting::kMaxBuckets - 1} << shift);
      const auto classify = [&](int /*first_slot*/, u32(&found)[Tile::kItems]) {
        TS_UNROLL
        for (int item = 0; item < Tile::kItems; ++item)
          found[item] = static_cast<u32>(codec.encode(Tile::elements(0)[column(item)]) >> shift) %
                        Counting::kMaxBuckets * 4;
      };
      u32 order[Tile::kItems];
      counting().run(kDigitBits, length, order, classify, [](u32 /*starts*/) {});
      first_slot = first_input_slot<Tile::kItems>();
      TS_UNROLL
      for (int item = 0; item < Tile::kItems; ++item) words[first_slot + item * lanes::kLanes] = column(item);
      lanes::barrier();
      TS_UNROLL
      for (int item = 0; item < Tile::kItems; ++item) order[item] = words[order[item]];
      lanes::barrier();
      TS_UNROLL
      for (int item = 0; item < Tile::kItems; ++item)
        words[skewed(lanes::thread_index()) + skewed(item * Tile::kThreads)] = order[item];
      lanes::barrier();
      set_columns([&](int item) { return words[skewed(first_slot) + skewed(item * lanes::kLanes)]; });
      lanes::barrier();
    } while (varying != 0);
  }
};

// Without counters there are no lists, and the only row is the only piece.
template <class Tile, bool kPlain>
TS_KERNEL(Tile::kThreads, Tile::kResidentBlocks)
sort_pieces(TS_ARGUMENT Job job, i64 first_block) {
  lanes::follow_earlier_kernel();
  const bool alone = job.counters == nullptr;
  const u32 pieces = alone ? 1 : job.counters->pieces;
  const u32 slices = pieces + (alone ? 0 : job.level.lists.sizes->tiles);
  TS_NO_UNROLL
  for (auto number = static_cast<u32>(first_block + lanes::block_index()); number < slices;
       number += job.blocks) {
    Slice slice = {{}, 0, 0, static_cast<int>(job.sort.length), 0, {}};
    if (!alone) slice = *(number < pieces ? job.pieces + number : job.level.lists.tiles + (number - pieces));
    if (lanes::thread_index() == 0 && number + tuning::kPrefetchDistance < pieces)
      lanes::prefetch(job.pieces + number + tuning::kPrefetchDistance);
    PieceSort<Tile, kPlain>::run(job, slice, number < pieces);
    if (number + job.blocks < slices) lanes::barrier();
  }
}

}  // namespace ts::gpu::sample_sort
