// Sorts by counting, for one row whose keys span few values. Each is stable, and takes linear time.
#pragma once

#include <algorithm>
#include <numeric>
#include <utility>

#include "backend/cpu/simd/kernels.h"

namespace ts::cpu {

// `counts` has room for each value in `range`.
template <class Key, class Count>
void count_keys(const Key* keys, size_t length, Range<Key> range, Count* counts) {
  std::fill_n(counts, range.high - range.low + 1, 0);
#pragma GCC unroll 4
  for (size_t i = 0; i < length; ++i) ++counts[keys[i] - range.low];
}

// `run_of` gives each run's key and length in turn. Short runs are written too long, which saves a branch on
// each one's length; the next run writes over that.
template <class Key, class RunOf>
void write_runs(Key* keys, size_t length, RunOf run_of) {
  constexpr size_t kAtOnce = lesser<size_t>(64 / sizeof(Key), 32);
  for (size_t run = 0, at = 0; at < length; ++run) {
    const auto [key, count] = run_of(run);
    const bool is_short = count <= kAtOnce && at + kAtOnce <= length;
    is_short ? std::fill_n(keys + at, kAtOnce, key)
             : std::fill_n(keys + at, lesser<size_t>(count, length - at), key);
    at += count;
  }
}

template <class Key, class Count>
void write_counted_keys(const Count* counts, Range<Key> range, Key* keys, size_t length) {
  write_runs(keys, length,
             [=](size_t run) { return std::pair{static_cast<Key>(range.low + run), counts[run]}; });
}

// Leaves the counts as they were.
template <class Key>
void order_by_counts(const Key* keys, size_t length, Range<Key> range, u32* counts, u32* order) {
  const size_t values = range.high - range.low + 1;
  u32* const places = counts + values;
  std::exclusive_scan(counts, counts + values, places, 0U);
#pragma GCC unroll 4
  for (size_t i = 0; i < length; ++i) order[places[keys[i] - range.low]++] = static_cast<u32>(i);
}

inline constexpr u32 kTwoDigitValues = 1 << 16;
inline constexpr u32 kTwoDigitColumns = (1 << 24) - 1;

// The first pass leaves each key's high digit above its column, so the second reads nothing else.
template <class Key>
void order_by_two_digits(const Key* keys, size_t length, Key low, u32* counts, u32* between, u32* order) {
  u32* const lows = counts;
  u32* const highs = counts + 256;
  std::fill_n(counts, 512, 0);
#pragma GCC unroll 4
  for (size_t i = 0; i < length; ++i) {
    const auto value = static_cast<u32>(keys[i] - low);
    ++lows[value & 255];
    ++highs[value >> 8];
  }
  for (u32* digit : {lows, highs}) std::exclusive_scan(digit, digit + 256, digit, 0U);
#pragma GCC unroll 4
  for (size_t i = 0; i < length; ++i) {
    const auto value = static_cast<u32>(keys[i] - low);
    between[lows[value & 255]++] = value >> 8 << 24 | static_cast<u32>(i);
  }
#pragma GCC unroll 4
  for (size_t i = 0; i < length; ++i) {
    const u32 word = between[i];
    order[highs[word >> 24]++] = word;
  }
}

}  // namespace ts::cpu
