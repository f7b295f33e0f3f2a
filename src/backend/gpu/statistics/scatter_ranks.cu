// Writes each sorted element's rank to the column that it came from. An element with ties finds their run by
// searching. Rows that fit a block are put in order in shared memory, so that the writes coalesce; longer rows are
// bound by their scattered writes.
#include "backend/gpu/elementwise/element_types.cuh"
#include "backend/gpu/gpu_primitives.h"

namespace ts::gpu {
namespace {

constexpr int kMaxThreads = 1024;
constexpr int kItems = 4;
constexpr i64 kMinTile = 2048;

struct ScatterJob : ScatterRanks {
  u32 tile;  // A block's elements. If they are staged, they are whole rows.
  u32 inverse_length;  // 2^32 over the length, rounded up.
};

// Returns twice the rank, which is an integer for an average too.
TS_DEVICE_COLD i64 search_ties(const ScatterRanks& job, i64 at, i64 place) {
  const i64 begin = place - (job.method == TieMethod::kMax ? 0 : job.ties_beside(at, -1, place));
  const i64 end = place + 1 + (job.method == TieMethod::kMin ? 0 : job.ties_beside(at, 1, job.length - 1 - place));
  return job.method == TieMethod::kAverage ? begin + end + 1 : 2 * (job.method == TieMethod::kMin ? begin + 1 : end);
}

TS_DEVICE void write_rank(const ScatterRanks& job, i64 at, i64 doubled) {
  const u64 bits = job.method == TieMethod::kAverage ? Combine::half_of(doubled, job.format) : doubled / 2;
  with_index_type(job.format.bits / 8, [&]<class Rank>(Rank /*zero*/) { static_cast<Rank*>(job.out)[at] = static_cast<Rank>(bits); });
}

// Calls `put(i, its place in its row, its column, twice its rank)` for each of `count` elements from `first`.
template <class Key, class Position, class PlaceOf, class Put>
TS_DEVICE void for_each_rank(const ScatterRanks& job, i64 first, u32 count, PlaceOf place_of, Put put) {
  const KeyCodec<Key> codec = job.codec.as<Key>();
  const bool compares = job.method != TieMethod::kOrdinal && job.method != TieMethod::kDense;
  const u32 threads = lanes::block_threads();
  const int lowest = first > 0 ? -1 : 0;
  const int highest = static_cast<int>(count) - (first + count < job.rows * job.length ? 0 : 1);
  TS_NO_UNROLL
  for (u32 base = lanes::thread_index(); base < count; base += kItems * threads) {
    Position columns[kItems];
    Key keys[kItems][3] = {};  // Those before, at and after each place.
    const auto index_of = [&](int item) { return static_cast<int>(lesser(base + item * threads, count - 1)); };
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) columns[item] = (static_cast<const Position*>(job.order) + first)[index_of(item)];
    if (compares) {
      with_element_type<Key>(job.key_bytes, [&]<class Raw>(Raw /*zero*/) {
        const Raw* const sorted = static_cast<const Raw*>(job.sorted) + first;
        TS_UNROLL
        for (int item = 0; item < kItems; ++item) {
          const int i = index_of(item);
          keys[item][0] = sorted[greater(i - 1, lowest)];
          keys[item][1] = sorted[i];
          keys[item][2] = sorted[lesser(i + 1, highest)];
        }
      });
    }
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) {
      const u32 i = base + item * threads;
      if (i >= count) break;
      const auto place = place_of(i);
      // Equal keys have equal bits, but for those of zeros, NaNs and bools.
      const Key own = keys[item][1];
      const bool may_tie = own == keys[item][0] || own == keys[item][2] || codec.collapses(own) || (own & codec.magnitude_mask) <= 1;
      const i64 doubled = job.method == TieMethod::kDense ? 2 * (i64(static_cast<const Position*>(job.dense_ranks)[first + i]) + 1)
                          : compares && may_tie           ? search_ties(job, first + i, place)
                                                          : 2 * (i64{place} + 1);
      put(i, place, columns[item], doubled);
    }
  }
}

template <class Key>
TS_KERNEL(kMaxThreads, 1) scatter_in_blocks(TS_ARGUMENT ScatterJob job, i64 first_block) {
  const auto length = static_cast<u32>(job.length);
  const i64 first_row = (first_block + lanes::block_index()) * (job.tile / length);
  const auto count = static_cast<u32>(lesser<i64>(job.tile, (job.rows - first_row) * length));
  auto* const staged = reinterpret_cast<u32*>(lanes::shared_memory());
  const auto row_of = [&](u32 i) { return length == 1 ? i : multiply_high(i, job.inverse_length); };
  lanes::follow_earlier_kernel();
  for_each_rank<Key, u32>(
      job, first_row * length, count, [&](u32 i) { return i - row_of(i) * length; },
      [&](u32 i, u32 place, u32 column, i64 doubled) { staged[i - place + column] = static_cast<u32>(doubled); });
  lanes::barrier();
  const i64 row_stride = job.layout.rank > 0 ? job.layout.axes[0].stride.of[0] : 0;
  for (u32 i = lanes::thread_index(); i < count; i += lanes::block_threads()) {
    const u32 row = row_of(i);
    write_rank(job, (first_row + row) * row_stride + (i - row * length) * job.step, staged[i]);
  }
}

// A block has part of one row.
template <class Key, class Position>
TS_KERNEL(kMaxThreads, 1) scatter_in_rows(TS_ARGUMENT ScatterJob job, i64 first_block) {
  const i64 tiles = ceil_div<i64>(job.length, kMinTile);
  const i64 row = quotient(first_block + lanes::block_index(), tiles);
  const i64 begin = (first_block + lanes::block_index() - row * tiles) * kMinTile;
  const i64 start = job.layout.offsets(row).of[0];
  lanes::follow_earlier_kernel();
  for_each_rank<Key, Position>(
      job, row * job.length + begin, static_cast<u32>(lesser(kMinTile, job.length - begin)), [&](u32 i) { return begin + i; },
      [&](u32 /*i*/, i64 /*place*/, Position column, i64 doubled) { write_rank(job, start + static_cast<i64>(column) * job.step, doubled); });
}

template <class Key>
void scatter(const ScatterRanks& job, const Target& target) {
  const i64 tile = greater<i64>(kMinTile / job.length, 1) * job.length;
  // Below 2^16, multiplying by the inverse divides exactly.
  if (job.layout.rank > 1 || tile * sizeof(u32) > target.limits.shared_bytes || tile >= 1 << 16) {
    return launch("scatter_in_rows", job.position_bytes == 8 ? scatter_in_rows<Key, u64> : scatter_in_rows<Key, u32>, {job, 0, 0},
                  {job.rows * ceil_div(job.length, kMinTile), job.length < kMinTile / 4 ? lanes::kMaxLanes : 256, 0}, target, true);
  }
  const auto threads = static_cast<int>(lesser<i64>(round_up(ceil_div(tile, 2 * kItems), lanes::kMaxLanes), kMaxThreads));
  launch("scatter_in_blocks", scatter_in_blocks<Key>, {job, static_cast<u32>(tile), static_cast<u32>(ceil_div(i64{1} << 32, job.length))},
         {ceil_div(job.rows * job.length, tile), threads, tile * sizeof(u32)}, target, true);
}

}  // namespace

void GpuPrimitives::scatter_ranks(const ScatterRanks& job, const Queue& queue) {
  (job.key_bytes == 8 ? scatter<u64> : scatter<u32>)(job, {queue, "scatter_ranks", "elementwise"});
}

}  // namespace ts::gpu
