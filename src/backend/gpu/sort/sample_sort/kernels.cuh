// The table of a key width's kernels.
#pragma once

#include "backend/gpu/sort/sample_sort/partition.cuh"
#include "backend/gpu/sort/sample_sort/pieces.cuh"
#include "backend/gpu/sort/sample_sort/plan.cuh"
#include "backend/gpu/sort/sample_sort/splitters.cuh"

namespace ts::gpu::sample_sort {

template <class Key, int kShape>
using PieceTile =
    Tile<Key, tuning::kPieceShapes[kShape].threads, tuning::kPieceShapes[kShape].items,
         tuning::kPieceShapes[kShape].block_threads, tuning::kPieceShapes[kShape].resident_blocks>;

template <class Key, int kShape>
Kernel partition_kernel() {
  using General = Partition<Key, kShape, false>;
  using Plain = Partition<Key, kShape, kShape != tuning::kSmallTiles>;
  return {partition_tiles<General>, General::kThreads, sizeof(typename General::Shared),
          partition_tiles<Plain>};
}

template <class Tile>
Kernel splitters_kernel() {
  return {choose_buckets<Tile>, Tile::kThreads, Tile::shared_bytes(Tile::kThreads)};
}

template <class Tile>
Kernel pieces_kernel() {
  return {sort_pieces<Tile, false>, Tile::kThreads, PieceSort<Tile, false>::kSharedBytes,
          sort_pieces<Tile, true>};
}

template <class Key, int... kPartitions, int... kPieces>
Kernels list_kernels(std::integer_sequence<int, kPartitions...> /*partitions*/,
                     std::integer_sequence<int, kPieces...> /*pieces*/) {
  return {{partition_kernel<Key, kPartitions>()...},
          {splitters_kernel<PieceTile<Key, kPieces>>()...},
          {pieces_kernel<PieceTile<Key, kPieces>>()...}};
}

template <class Key>
const Kernels& kernels_for() {
  static const Kernels kernels =
      list_kernels<Key>(std::make_integer_sequence<int, tuning::kPartitionShapeCount>{},
                        std::make_integer_sequence<int, tuning::kPieceShapeCount>{});
  return kernels;
}

}  // namespace ts::gpu::sample_sort
