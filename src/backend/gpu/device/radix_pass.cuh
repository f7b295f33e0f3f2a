// One stable pass of a least-significant-digit radix sort, over every row at once.
//
// A row is cut into chunks, one to a block. The first kernel counts each chunk's digits. The second works out
// from those counts where its chunk's digits go, then ranks and moves one tile after another. No block waits for
// another. Elements move as their input bits and are encoded afresh in each pass. Bound by memory: two reads
// and one write of the keys, one read and one write of the positions.
#pragma once

#include "backend/backend.h"
#include "backend/gpu/block/scan.cuh"
#include "backend/gpu/elements.cuh"

namespace ts::gpu {

inline constexpr int kDigitBits = 8;
inline constexpr int kDigits = 1 << kDigitBits;

// Rows in memory: laid out like one of the sort's operands, or back to back.
struct RowBuffer {
  static constexpr int kDense = -1;
  void* data;  // Null for keys or positions that are not wanted, and for positions before the first pass.
  int operand;
  int item_bytes;
};

struct RadixPass {
  RowBuffer keys_from;
  RowBuffer keys_to;
  RowBuffer positions_from;
  RowBuffer positions_to;
  u32* counts;  // [row][chunk][digit]
  int chunks;
  i64 chunk_length;
  int shift;
  SortRows sort;
};

// One row of a RowBuffer.
template <class T>
struct Row {
  TS_DEVICE Row(const RowBuffer& buffer, const SortRows& sort, i64 row) : data(static_cast<T*>(buffer.data)) {
    if (buffer.operand == RowBuffer::kDense) {
      data += row * sort.length;
      return;
    }
    const Offsets start = sort.row_start(row);
    data += buffer.operand == SortRows::kInput    ? start.of[SortRows::kInput]
            : buffer.operand == SortRows::kValues ? start.of[SortRows::kValues]
                                                  : start.of[SortRows::kIndices];
    step = sort.step.of[buffer.operand];
  }
  TS_DEVICE T& operator[](i64 column) const { return data[column * step]; }

  T* data;
  i64 step = 1;
};

// The block's chunk. Neighbouring blocks take neighbouring rows, which share cache lines on a strided axis.
struct Chunk {
  TS_DEVICE Chunk(const RadixPass& pass, i64 block)
      : row(block % pass.sort.rows),
        number(static_cast<int>(block / pass.sort.rows)),
        begin(number * pass.chunk_length),
        end(lesser(begin + pass.chunk_length, pass.sort.length)),
        row_counts(pass.counts + row * pass.chunks * kDigits) {}

  i64 row;
  int number;
  i64 begin;
  i64 end;
  u32* row_counts;
};

template <class Element, class Position, int kThreads, int kItems>
class RadixTile {
  using Key = KeyOf<Element>;
  static constexpr int kSize = kThreads * kItems;

 public:
  struct Shared {
    union {
      Element elements[kSize];
      Position positions[kSize];
      Position digit_totals[kDigits];
    };
    Position destinations[kDigits];  // A digit's place in the row, less its place in the tile.
    u32 warp_sums[lanes::kMaxWarps];
    alignas(16) u16 warp_counts[kThreads / lanes::kMinLanes][kDigits];
  };

  TS_DEVICE RadixTile(const RadixPass& pass, i64 block)
      : pass_(pass), chunk_(pass, block), codec_(pass.sort.codec.as<Key>()) {}

  TS_DEVICE void count() {
    u32* counts = reinterpret_cast<u32*>(lanes::shared_memory());
    const int thread = lanes::thread_index();
    if (thread < kDigits) counts[thread] = 0;
    lanes::barrier();
    for (i64 tile = chunk_.begin; tile < chunk_.end; tile += kSize) {
      const int size = tile_size(tile);
      Key bits[kItems];
      load_keys(bits, tile, size);
      TS_UNROLL
      for (int item = 0; item < kItems; ++item) {
        if (input_slot(item) < size) lanes::atomic_add(&counts[digit_of(bits[item])], 1);
      }
    }
    lanes::barrier();
    if (thread < kDigits) chunk_.row_counts[chunk_.number * kDigits + thread] = counts[thread];
  }

  TS_DEVICE void scatter() {
    Position cursor = first_destination();
    for (i64 tile = chunk_.begin; tile < chunk_.end; tile += kSize) {
      const int size = tile_size(tile);
      Key bits[kItems];
      u32 slots[kItems];
      Position destinations[kItems];
      load_keys(bits, tile, size);
      rank_in_warp(bits, size, slots);
      rank_in_tile(cursor, slots);
      move_keys(bits, slots, size, destinations);
      if (pass_.positions_to.data != nullptr) move_positions(tile, slots, size, destinations);
    }
  }

 private:
  TS_DEVICE static Shared& shared() { return *reinterpret_cast<Shared*>(lanes::shared_memory()); }
  // Input order runs through a warp's lanes, then its items, then the warps.
  TS_DEVICE static int input_slot(int item) {
    return (lanes::warp_index() * kItems + item) * lanes::kLanes + lanes::lane_index();
  }
  TS_DEVICE static int output_slot(int item) { return item * kThreads + lanes::thread_index(); }
  [[nodiscard]] TS_DEVICE int tile_size(i64 tile) const { return static_cast<int>(lesser<i64>(kSize, chunk_.end - tile)); }
  [[nodiscard]] TS_DEVICE u32 digit_of(Key bits) const {
    return static_cast<u32>(codec_.encode(bits) >> pass_.shift) % kDigits;
  }

  template <class Stored, class Held>
  TS_DEVICE void load(Held (&into)[kItems], const RowBuffer& buffer, i64 tile, int size) const {
    const Row<const Stored> from(buffer, pass_.sort, chunk_.row);
    const Stored* first = &from[tile + input_slot(0)];
    const auto read = [&](auto step) {
      TS_UNROLL
      for (int item = 0; item < kItems; ++item) into[item] = input_slot(item) < size ? first[item * lanes::kLanes * step] : 0;
    };
    from.step == 1 ? read(1) : read(from.step);
  }

  TS_DEVICE void load_keys(Key (&bits)[kItems], i64 tile, int size) const {
    if (!pass_.sort.scattered || pass_.keys_from.operand != SortRows::kInput) {
      return load<Element>(bits, pass_.keys_from, tile, size);
    }
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) {
      bits[item] = input_slot(item) < size ? scattered_element(pass_.sort, tile + input_slot(item)) : 0;
    }
  }

  TS_DEVICE_COLD static Element scattered_element(const SortRows& sort, i64 column) {
    return static_cast<const Element*>(sort.input)[sort.input_offset(column)];
  }

  // For thread d: where in the row this chunk's first element with digit d goes.
  TS_DEVICE Position first_destination() const {
    const int digit = lanes::thread_index();
    Position total = 0;
    Position before = 0;
    for (int chunk = 0; digit < kDigits && chunk < pass_.chunks; ++chunk) {
      const u32 count = chunk_.row_counts[chunk * kDigits + digit];
      total += count;
      before += chunk < chunk_.number ? count : 0;
    }
    if constexpr (sizeof(Position) == 4) {
      before += block_exclusive_sum(total, shared().warp_sums);
    } else {
      if (digit < kDigits) shared().digit_totals[digit] = total;
      lanes::barrier();
      for (int lower = 0; digit < kDigits && lower < digit; ++lower) before += shared().digit_totals[lower];
    }
    return before;
  }

  // Leaves in `slots` the digit, above the number of earlier elements of the warp that have it.
  TS_DEVICE void rank_in_warp(const Key (&bits)[kItems], int size, u32 (&slots)[kItems]) const {
    u16* counts = shared().warp_counts[lanes::warp_index()];
    for (int digit = lanes::lane_index(); digit < kDigits; digit += lanes::kLanes) counts[digit] = 0;
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) {
      // Slots past the end take the last digit, so they come after every element.
      const u32 digit = input_slot(item) < size ? digit_of(bits[item]) : kDigits - 1;
      const lanes::Mask peers = lanes::match<kDigitBits>(digit);
      lanes::warp_sync();
      const u32 rank = counts[digit] + lanes::popcount(peers & lanes::lanes_below());
      lanes::warp_sync();
      if (peers >> lanes::lane_index() == 1) counts[digit] = static_cast<u16>(rank + 1);
      slots[item] = digit << 16 | rank;
    }
  }

  // Turns those into slots of the tile sorted by digit, and moves each digit's cursor past the tile.
  TS_DEVICE void rank_in_tile(Position& cursor, u32 (&slots)[kItems]) const {
    constexpr int kWarps = kThreads / lanes::kLanes;
    const int digit = lanes::thread_index();
    lanes::barrier();
    u32 total = 0;
    if (digit < kDigits) {
      TS_UNROLL
      for (int warp = 0; warp < kWarps; ++warp) total += shared().warp_counts[warp][digit];
    }
    u32 slot = block_exclusive_sum(total, shared().warp_sums);
    if (digit < kDigits) {
      shared().destinations[digit] = cursor - slot;
      cursor += total;
      TS_UNROLL
      for (int warp = 0; warp < kWarps; ++warp) {
        const u32 count = shared().warp_counts[warp][digit];
        shared().warp_counts[warp][digit] = static_cast<u16>(slot);
        slot += count;
      }
    }
    lanes::barrier();
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) {
      slots[item] = shared().warp_counts[lanes::warp_index()][slots[item] >> 16] + (slots[item] & 0xffff);
    }
  }

  template <class Stored, class Held>
  TS_DEVICE void store(const RowBuffer& buffer, const Held* staged, int size, const Position (&destinations)[kItems]) const {
    const Row<Stored> to(buffer, pass_.sort, chunk_.row);
    const auto write = [&](auto step) {
      TS_UNROLL
      for (int item = 0; item < kItems; ++item) {
        if (output_slot(item) < size) to.data[destinations[item] * step] = static_cast<Stored>(staged[output_slot(item)]);
      }
    };
    to.step == 1 ? write(Position{1}) : write(to.step);
  }

  TS_DEVICE void move_keys(const Key (&bits)[kItems], const u32 (&slots)[kItems], int size,
                           Position (&destinations)[kItems]) const {
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) shared().elements[slots[item]] = static_cast<Element>(bits[item]);
    lanes::barrier();
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) {
      destinations[item] = shared().destinations[digit_of(shared().elements[output_slot(item)])] + output_slot(item);
    }
    if (pass_.keys_to.data != nullptr) store<Element>(pass_.keys_to, shared().elements, size, destinations);
  }

  TS_DEVICE void move_positions(i64 tile, const u32 (&slots)[kItems], int size,
                                const Position (&destinations)[kItems]) const {
    Position positions[kItems];
    if (pass_.positions_from.data == nullptr) {
      TS_UNROLL
      for (int item = 0; item < kItems; ++item) positions[item] = static_cast<Position>(tile + input_slot(item));
    } else {
      with_index_type(pass_.positions_from.item_bytes,
                      [&](auto index) { load<decltype(index)>(positions, pass_.positions_from, tile, size); });
    }
    lanes::barrier();
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) shared().positions[slots[item]] = positions[item];
    lanes::barrier();
    with_index_type(pass_.positions_to.item_bytes, [&](auto index) {
      store<decltype(index)>(pass_.positions_to, shared().positions, size, destinations);
    });
  }

  const RadixPass& pass_;
  Chunk chunk_;
  KeyCodec<Key> codec_;
};

}  // namespace ts::gpu
