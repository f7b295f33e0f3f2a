// The digit sort orders rows whose keys have up to 16 bits, by one stable pass for each byte.
//
//   count.cuh     counts each tile's digits, and sums the counts into where its elements go
//   scatter.cuh   orders a tile by digit, and writes each digit's run there
//
// No block waits for another, and nothing is guessed.
#pragma once

#include "backend/backend.h"
#include "backend/gpu/lanes/lanes.cuh"
#include "backend/gpu/tuning.h"

namespace ts::gpu::digits {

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
  // A row of one tile needs neither of these.
  u32* before_tile;   // [row][tile][digit]: how many of them the group's earlier tiles have.
  u32* before_group;  // [row][group][digit]: the same for the row's earlier groups, and one more for the
                      // totals.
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

}  // namespace ts::gpu::digits
