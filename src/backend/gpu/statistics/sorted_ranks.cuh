// The ranks of sorted elements. An element with ties finds their run by searching.
#pragma once

#include "backend/gpu/elementwise/element_types.cuh"
#include "backend/statistics_jobs.h"

namespace ts::gpu {

constexpr int kRanksPerThread = 4;

// Returns twice the rank, which is an integer for an average too.
static TS_DEVICE_COLD i64 search_ties(const ScatterRanks& job, i64 at, i64 place) {
  const i64 begin = place - (job.method == TieMethod::kMax ? 0 : job.ties_beside(at, -1, place));
  const i64 end =
      place + 1 + (job.method == TieMethod::kMin ? 0 : job.ties_beside(at, 1, job.length - 1 - place));
  return job.method == TieMethod::kAverage ? begin + end + 1
                                           : 2 * (job.method == TieMethod::kMin ? begin + 1 : end);
}

TS_DEVICE void write_rank(const ScatterRanks& job, i64 at, i64 doubled) {
  const u64 bits = job.method == TieMethod::kAverage ? Combine::half_of(doubled, job.format) : doubled / 2;
  with_index_type(job.format.bits / 8, [&]<class Rank>(Rank /*zero*/) {
    static_cast<Rank*>(job.out)[at] = static_cast<Rank>(bits);
  });
}

// Calls `put(i, its column, twice its rank)` for each of `count` elements from `first`. `place_of(i)` is the
// place of one in its row.
template <class Key, class Position, class PlaceOf, class Put>
TS_DEVICE void for_each_rank(const ScatterRanks& job, i64 first, u32 count, PlaceOf place_of, Put put) {
  const KeyCodec<Key> codec = job.codec.as<Key>();
  const bool compares = job.method != TieMethod::kOrdinal && job.method != TieMethod::kDense;
  const u32 threads = lanes::block_threads();
  const int lowest = first > 0 ? -1 : 0;
  const int highest = static_cast<int>(count) - (first + count < job.rows * job.length ? 0 : 1);
  TS_NO_UNROLL
  for (u32 base = lanes::thread_index(); base < count; base += kRanksPerThread * threads) {
    Position columns[kRanksPerThread];
    Key keys[kRanksPerThread][3] = {};  // Those before, at and after each place.
    const auto index_of = [&](int item) {
      return static_cast<int>(lesser(base + item * threads, count - 1));
    };
    TS_UNROLL
    for (int item = 0; item < kRanksPerThread; ++item)
      columns[item] = (static_cast<const Position*>(job.order) + first)[index_of(item)];
    if (compares) {
      with_element_type<Key>(job.key_bytes, [&]<class Raw>(Raw /*zero*/) {
        const Raw* const sorted = static_cast<const Raw*>(job.sorted) + first;
        TS_UNROLL
        for (int item = 0; item < kRanksPerThread; ++item) {
          const int i = index_of(item);
          keys[item][0] = sorted[greater(i - 1, lowest)];
          keys[item][1] = sorted[i];
          keys[item][2] = sorted[lesser(i + 1, highest)];
        }
      });
    }
    TS_UNROLL
    for (int item = 0; item < kRanksPerThread; ++item) {
      const u32 i = base + item * threads;
      if (i >= count) break;
      const auto place = place_of(i);
      // Equal keys have equal bits, but for those of zeros, NaNs and bools.
      const Key own = keys[item][1];
      const bool may_tie = own == keys[item][0] || own == keys[item][2] || codec.collapses(own) ||
                           (own & codec.magnitude_mask) <= 1;
      const i64 doubled = job.method == TieMethod::kDense
                              ? 2 * (i64(static_cast<const Position*>(job.dense_ranks)[first + i]) + 1)
                          : compares && may_tie ? search_ties(job, first + i, place)
                                                : 2 * (i64{place} + 1);
      put(i, columns[item], doubled);
    }
  }
}

}  // namespace ts::gpu
