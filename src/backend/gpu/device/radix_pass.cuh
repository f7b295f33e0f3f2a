// One stable pass of a least-significant-digit radix sort, over every row at once.
//
// A row is cut into tiles, and the tiles into groups. The first kernel counts digits through a group, noting
// the running counts before each tile. The last one ranks and moves one tile per block; neighbouring tiles
// run together, so the short runs that they write meet in the cache. No block waits for another. Elements
// move as their input bits and are encoded afresh in each pass. Bound by memory: two reads and one write of
// the keys, one read and one write of the positions.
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
  u32* earlier_in_group;  // [row][tile][digit], if a group has several tiles.
  u64* group_sums;        // [row][group][digit]
  bool groups_summed;     // Then each has become the place in the row of the group's first such element.
  bool across;            // Neighbouring blocks take neighbouring rows, which share cache lines.
  int groups;
  int tiles_per_group;
  i64 tiles;
  int shift;
  SortRows sort;
};

// Which row a block works on, and which of its `parts`.
struct Assignment {
  TS_DEVICE Assignment(const RadixPass& pass, i64 block, i64 parts) {
    const i64 divisor = pass.across ? pass.sort.rows : parts;
    const i64 slow = quotient(block, divisor);
    const i64 fast = block - slow * divisor;
    row = pass.across ? fast : slow;
    part = pass.across ? slow : fast;
  }
  i64 row;
  i64 part;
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

  T* data;
  i64 step = 1;
};

// What some groups hold of one digit. In the workspace, one group's has `lower` in its top 32 bits.
template <class Count>
struct DigitSums {
  Count lower = 0;  // Elements with a lower digit.
  Count equal = 0;
};

// Calls visit(group, its sums) for one digit, many loads at a time. Groups past the last hold nothing.
template <class Visit>
TS_DEVICE void for_each_group(const u64* sums, int groups, Visit visit) {
  constexpr int kInFlight = 10;
  TS_NO_UNROLL
  for (int batch = 0; batch < groups; batch += kInFlight) {
    u64 loaded[kInFlight];
    TS_UNROLL
    for (int i = 0; i < kInFlight; ++i) loaded[i] = batch + i < groups ? sums[(batch + i) * kDigits] : 0;
    TS_UNROLL
    for (int i = 0; i < kInFlight; ++i)
      visit(batch + i, DigitSums<u32>{static_cast<u32>(loaded[i] >> 32), static_cast<u32>(loaded[i])});
  }
}

// Turns sums into places, for kDigitsPerBlock digits of one row. Each thread takes a share of one digit's
// groups.
struct GroupSum {
  static constexpr int kDigitsPerBlock = 16;
  static constexpr int kShares = 32;
  static constexpr int kThreads = kDigitsPerBlock * kShares;
  static constexpr int kBlocksPerRow = kDigits / kDigitsPerBlock;

  TS_DEVICE static void run(const RadixPass& pass, i64 block) {
    auto* shares = reinterpret_cast<DigitSums<u64>*>(lanes::shared_memory());
    const int digit = lanes::thread_index() % kDigitsPerBlock;
    const int share = lanes::thread_index() / kDigitsPerBlock;
    const int first = ceil_div(pass.groups, kShares) * share;
    const int groups = lesser(ceil_div(pass.groups, kShares), pass.groups - first);
    u64* sums = pass.group_sums + (block / kBlocksPerRow * pass.groups + first) * kDigits +
                block % kBlocksPerRow * kDigitsPerBlock + digit;

    DigitSums<u64> own;
    for_each_group(sums, groups, [&](int /*group*/, DigitSums<u32> group) {
      own.lower += group.lower;
      own.equal += group.equal;
    });
    shares[lanes::thread_index()] = own;
    lanes::barrier();
    u64 place = 0;
    for (int other = 0; other < kShares; ++other) {
      const DigitSums<u64> theirs = shares[other * kDigitsPerBlock + digit];
      place += theirs.lower + (other < share ? theirs.equal : 0);
    }
    for_each_group(sums, groups, [&](int number, DigitSums<u32> group) {
      if (number < groups) sums[number * kDigits] = place;
      place += group.equal;
    });
  }
};

template <class Element, class Position, int kThreads, int kItems>
class RadixTile {
  using Key = KeyOf<Element>;
  static constexpr int kSize = kThreads * kItems;

 public:
  struct Shared {
    Position positions[kSize];
    Element elements[kSize];
    u8 digits[sizeof(Element) == 8 ? kSize : 16];  // Cheaper to keep than to derive again from 64 bits.
    Position destinations[kDigits];                // A digit's place in the row, less its place in the tile.
    u32 warp_sums[lanes::kMaxWarps];
    u16 warp_counts[kThreads / lanes::kMinLanes][kDigits];
  };

  TS_DEVICE RadixTile(const RadixPass& pass, i64 row)
      : pass_(pass), row_(row), codec_(pass.sort.codec.as<Key>()) {}

  TS_DEVICE void count(i64 group) {
    u32* counts = reinterpret_cast<u32*>(lanes::shared_memory());
    const int digit = lanes::thread_index();
    if (digit < kDigits) counts[digit] = 0;
    const i64 end = lesser((group + 1) * pass_.tiles_per_group, pass_.tiles);
    for (i64 tile = group * pass_.tiles_per_group; tile < end; ++tile) {
      if (tile + 1 < end) prefetch(pass_.keys_from, tile + 1);
      if (digit < kDigits && pass_.tiles_per_group > 1) earlier_in_group(tile) = counts[digit];
      with_size(tile, [&](auto size) {
        Key bits[kItems];
        load_keys(bits, tile, size);
        lanes::barrier();
        TS_UNROLL
        for (int item = 0; item < kItems; ++item) {
          if (size.holds(input_slot(item))) lanes::atomic_add(&counts[digit_of(bits[item])], 1);
        }
      });
      lanes::barrier();
    }
    const u32 equal = digit < kDigits ? counts[digit] : 0;
    const u32 lower = block_exclusive_sum(equal, counts + kDigits);
    if (digit < kDigits) group_sums()[group * kDigits] = u64{lower} << 32 | equal;
  }

  TS_DEVICE void scatter(i64 tile) {
    prefetch(pass_.keys_from, tile);
    prefetch(pass_.positions_from, tile);
    const Position destination = first_destination(tile);
    with_size(tile, [&](auto size) {
      Key bits[kItems];
      u32 slots[kItems];
      load_keys(bits, tile, size);
      rank_in_warp(bits, size, slots);
      rank_in_tile(destination, slots);
      TS_UNROLL
      for (int item = 0; item < kItems; ++item)
        shared().elements[slots[item]] = static_cast<Element>(bits[item]);
      if (pass_.positions_to.data != nullptr) stage_positions(tile, size, slots);
      lanes::barrier();
      write_out(size);
    });
  }

 private:
  // Only a row's last tile tests each slot.
  template <bool kFull>
  struct Size {
    int count;
    [[nodiscard]] TS_DEVICE bool holds(int slot) const { return kFull || slot < count; }
  };

  template <class Body>
  TS_DEVICE void with_size(i64 tile, Body body) const {
    const i64 remaining = pass_.sort.length - tile * kSize;
    remaining >= kSize ? body(Size<true>{kSize}) : body(Size<false>{static_cast<int>(remaining)});
  }

  TS_DEVICE static Shared& shared() { return *reinterpret_cast<Shared*>(lanes::shared_memory()); }
  // Input order runs through a warp's lanes, then its items, then the warps.
  TS_DEVICE static int input_slot(int item) {
    return (lanes::warp_index() * kItems + item) * lanes::kLanes + lanes::lane_index();
  }
  TS_DEVICE static int output_slot(int item) { return item * kThreads + lanes::thread_index(); }
  [[nodiscard]] TS_DEVICE u32 digit_of(Key bits) const {
    return static_cast<u32>(codec_.encode(bits) >> pass_.shift) % kDigits;
  }

  // For thread d: digit d's.
  [[nodiscard]] TS_DEVICE u32& earlier_in_group(i64 tile) const {
    return pass_.earlier_in_group[(row_ * pass_.tiles + tile) * kDigits + lanes::thread_index()];
  }
  [[nodiscard]] TS_DEVICE u64* group_sums() const {
    return pass_.group_sums + row_ * pass_.groups * kDigits + lanes::thread_index();
  }

  // Starts a tile's way into the cache without taking registers for it.
  TS_DEVICE void prefetch(const RowBuffer& buffer, i64 tile) const {
    constexpr int kLineBytes = 128;
    if (buffer.data == nullptr || buffer.operand != RowBuffer::kDense) return;
    const i64 at =
        (row_ * pass_.sort.length + tile * kSize) * buffer.item_bytes + lanes::thread_index() * kLineBytes;
    if (lanes::thread_index() * kLineBytes < kSize * buffer.item_bytes &&
        at < pass_.sort.rows * pass_.sort.length * buffer.item_bytes) {
      lanes::prefetch(static_cast<const char*>(buffer.data) + at);
    }
  }

  template <class Stored, class Held, class Size>
  TS_DEVICE void load(Held (&into)[kItems], const RowBuffer& buffer, i64 tile, Size size) const {
    const Row<const Stored> from(buffer, pass_.sort, row_);
    const Stored* next = from.data + (tile * kSize + input_slot(0)) * from.step;
    const auto read = [&](auto step) {
      TS_UNROLL
      for (int item = 0; item < kItems; ++item, next += step)
        into[item] = size.holds(input_slot(item)) ? *next : 0;
    };
    from.step == 1 ? read(lanes::kLanes) : read(lanes::kLanes * from.step);
  }

  template <class Size>
  TS_DEVICE void load_keys(Key (&bits)[kItems], i64 tile, Size size) const {
    if (!pass_.sort.scattered || pass_.keys_from.operand != SortRows::kInput) {
      return load<Element>(bits, pass_.keys_from, tile, size);
    }
    // Shifted in one by one, since an array indexed in a loop would leave the registers.
    TS_NO_UNROLL
    for (int item = 0; item < kItems; ++item) {
      TS_UNROLL
      for (int i = 1; i < kItems; ++i) bits[i - 1] = item > 0 ? bits[i] : 0;
      const i64 column = lesser(tile * kSize + input_slot(item), pass_.sort.length - 1);
      bits[kItems - 1] = static_cast<const Element*>(pass_.sort.input)[pass_.sort.input_offset(column)];
    }
  }

  // For thread d: where in the row this tile's first element with digit d goes.
  [[nodiscard]] TS_DEVICE Position first_destination(i64 tile) const {
    if (lanes::thread_index() >= kDigits) return 0;
    const int own_group = static_cast<int>(quotient(tile, pass_.tiles_per_group));
    Position place = pass_.tiles_per_group > 1 ? earlier_in_group(tile) : 0;
    if (pass_.groups_summed) return place + static_cast<Position>(group_sums()[own_group * kDigits]);
    for_each_group(group_sums(), pass_.groups, [&](int number, DigitSums<u32> group) {
      place += group.lower + (number < own_group ? group.equal : 0);
    });
    return place;
  }

  // Leaves in `slots` the digit, above the number of earlier elements of the warp that have it.
  template <class Size>
  TS_DEVICE void rank_in_warp(const Key (&bits)[kItems], Size size, u32 (&slots)[kItems]) const {
    u16* counts = shared().warp_counts[lanes::warp_index()];
    TS_UNROLL
    for (int first = 0; first < kDigits; first += lanes::kLanes) counts[first + lanes::lane_index()] = 0;
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) {
      // Slots past the end take the last digit, so they come after every element.
      const u32 digit = size.holds(input_slot(item)) ? digit_of(bits[item]) : kDigits - 1;
      const lanes::Mask peers = lanes::match<kDigitBits>(digit);
      lanes::warp_sync();
      const u32 rank = counts[digit] + lanes::popcount(peers & lanes::lanes_below());
      lanes::warp_sync();
      if ((peers & ~(lanes::lanes_below() * 2 + 1)) == 0) counts[digit] = static_cast<u16>(rank + 1);
      slots[item] = digit << 16 | rank;
    }
  }

  // Turns those into slots of the tile sorted by digit.
  TS_DEVICE void rank_in_tile(Position destination, u32 (&slots)[kItems]) const {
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
      shared().destinations[digit] = destination - slot;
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
      const u32 own_digit = slots[item] >> 16;
      slots[item] = shared().warp_counts[lanes::warp_index()][own_digit] + (slots[item] & 0xffff);
      if constexpr (sizeof(Element) == 8) shared().digits[slots[item]] = static_cast<u8>(own_digit);
    }
  }

  template <class Size>
  TS_DEVICE void stage_positions(i64 tile, Size size, const u32 (&slots)[kItems]) const {
    Position positions[kItems];
    if (pass_.positions_from.data == nullptr) {
      TS_UNROLL
      for (int item = 0; item < kItems; ++item)
        positions[item] = static_cast<Position>(tile * kSize + input_slot(item));
    } else {
      with_index_type(pass_.positions_from.item_bytes, [&](auto index) {
        load<decltype(index)>(positions, pass_.positions_from, tile, size);
      });
    }
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) shared().positions[slots[item]] = positions[item];
  }

  template <class Size>
  TS_DEVICE void write_out(Size size) const {
    Position destinations[kItems];
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) {
      const int slot = output_slot(item);
      destinations[item] = shared().destinations[sizeof(Element) == 8 ? shared().digits[slot]
                                                                      : digit_of(shared().elements[slot])] +
                           slot;
    }
    const auto store = [&](auto type, const RowBuffer& buffer, const auto* staged) {
      using Stored = decltype(type);
      const Row<Stored> to(buffer, pass_.sort, row_);
      const auto write = [&](auto step) {
        TS_UNROLL
        for (int item = 0; item < kItems; ++item) {
          if (size.holds(output_slot(item)))
            to.data[destinations[item] * step] = static_cast<Stored>(staged[output_slot(item)]);
        }
      };
      to.step == 1 ? write(Position{1}) : write(to.step);
    };
    if (pass_.keys_to.data != nullptr) store(Element{}, pass_.keys_to, shared().elements);
    if (pass_.positions_to.data == nullptr) return;
    with_index_type(pass_.positions_to.item_bytes,
                    [&](auto index) { store(index, pass_.positions_to, shared().positions); });
  }

  const RadixPass& pass_;
  i64 row_;
  KeyCodec<Key> codec_;
};

}  // namespace ts::gpu
