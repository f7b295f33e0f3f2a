// LSD radix sort of keys with up to 16 bits, a byte at a time. Each pass counts, scans and scatters, as in
// Satish, Harris and Garland (2009), but scans on two levels: tiles within a group, then groups. Every pass
// is stable, and no block waits for another. The kernels are in count.cuh and scatter.cuh.
#pragma once

#include "backend/backend.h"
#include "backend/gpu/lanes/lanes.cuh"
#include "backend/gpu/sort/radix_sort/tuning.h"

namespace ts::gpu::radix_sort {

inline constexpr int kBits = 8;
inline constexpr int kDigits = 1 << kBits;

struct Pass {
  enum Operand { kKeys, kKeysOut, kPayloadOut };

  FieldCodec<u64> digit;
  int key_bytes;
  const void* keys;
  const void* payload;  // Null stands for each element's position. It lies as the keys do.
  void* keys_out;       // May be null.
  void* payload_out;    // May be null.
  int payload_bytes;
  int payload_out_bytes;
  u32 length;
  int tile_size;
  u32 tiles;   // In a row.
  u32 groups;  // Of neighbouring tiles, in a row.
  int group_bits;
  // Counts of each digit in the group's earlier tiles, and in the row's earlier groups. Null for one tile.
  u32* before_tile;   // [row][tile][digit]
  u32* before_group;  // [row][group][digit], and then the totals.
  Layout rows;

  [[nodiscard]] TS_DEVICE int length_of(u32 tile) const {
    return tile < tiles ? static_cast<int>(lesser<u32>(length - tile * tile_size, tile_size)) : 0;
  }
  [[nodiscard]] TS_DEVICE u32* of_tile(i64 row, u32 tile) const {
    return before_tile + (row * tiles + tile) * kDigits;
  }
  [[nodiscard]] TS_DEVICE u32* of_group(i64 row, u32 group) const {
    return before_group + (row * (groups + 1) + group) * kDigits;
  }
  // For a thread's own digit, or 0 past the last.
  [[nodiscard]] TS_DEVICE u32 total(i64 row) const {
    return lanes::thread_index() < kDigits ? of_group(row, groups)[lanes::thread_index()] : 0;
  }
};

}  // namespace ts::gpu::radix_sort
