// Sorts each piece into the results. The tiles of a bucket that outgrew its piece are sorted here too, each by
// itself, and merged afterwards.
#pragma once

#include "backend/gpu/block/sort_tile.cuh"
#include "backend/gpu/split/slice_io.cuh"

namespace ts::gpu::split {

template <class Tile>
class PieceSort {
  using Key = typename Tile::Key;
  using Io = SliceIo<Key, Tile::kThreads, Tile::kItems>;
  static constexpr size_t kTileBytes = round_up(Tile::shared_bytes(Tile::kThreads), 16);

 public:
  static constexpr size_t kSharedBytes = kTileBytes + sizeof(typename Io::Shared);

  TS_DEVICE static void run(const Job& job, const Slice& slice, bool is_whole) {
    const Io io(job, *reinterpret_cast<typename Io::Shared*>(lanes::shared_memory() + kTileBytes));
    io.load_keys(slice, Tile::elements(0),
                 [&] { return Destination::in_results(job, slice.place, !is_whole && !slice.in_order); });
    lanes::barrier();
    u32 order[Tile::kItems];
    if (slice.in_order) {
      TS_UNROLL
      for (int item = 0; item < Tile::kItems; ++item) order[item] = Io::output_slot(item);
    } else {
      TileSort<Tile, FieldCodec<Key>>::run(job.codec.as<Key>(), slice.length);
      const u32* words = Tile::words() + skewed(lanes::thread_index());
      TS_UNROLL
      for (int item = 0; item < Tile::kItems; ++item)
        order[item] = words[skewed(item * Tile::kThreads)] & Tile::kColumnMask;
    }
    io.store(Tile::elements(0), order);
  }
};

// Without counters there are no lists, and the only row is the only piece.
template <class Tile>
TS_KERNEL(Tile::kThreads, Tile::kResidentBlocks)
sort_pieces(TS_ARGUMENT Job job, i64 first_block) {
  lanes::follow_earlier_kernel();
  const bool alone = job.counters == nullptr;
  const i64 pieces = alone ? 1 : job.counters->pieces;
  const i64 slices = pieces + (alone ? 0 : job.level.lists.sizes->tiles);
  TS_NO_UNROLL
  for (i64 number = first_block + lanes::block_index(); number < slices; number += job.blocks) {
    const Slice slice = alone             ? Slice{{}, 0, 0, static_cast<int>(job.sort.length), 0, false}
                        : number < pieces ? job.pieces[number]
                                          : job.level.lists.tiles[number - pieces];
    PieceSort<Tile>::run(job, slice, number < pieces);
    if (number + job.blocks < slices) lanes::barrier();
  }
}

}  // namespace ts::gpu::split
