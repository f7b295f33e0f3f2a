// Quickselect of several ranks at once (Hoare, 1961; Chambers, 1971): after a vector partition it goes on in
// each side that holds a wanted rank, and a sorting network finishes. After too many bad pivots, the pivots
// bisect the range of keys, which bounds the time. Bound by the partitions' stores.
#pragma once

#include <bit>
#include <numeric>
#include <random>

#include "backend/cpu/sort/key_sorter.h"

namespace ts::cpu {

template <class Key>
struct Sought {
  i64 rank;
  i64 slot;
  // What is found: the key, and how many of its copies come before this one.
  Key key = 0;
  i64 earlier_copies = 0;
};

template <class Key>
class Quickselect {
 public:
  // Up to this many keys for each rank, a sorting network is quicker than more partitions.
  static constexpr size_t kMaxSortedPerRank = 128;

  // It will be asked for at most `ranks` at once.
  Quickselect(const Invocation& call, size_t ranks)
      : call_(call),
        kernels_(call.kernels.keys<Key>()),
        sorter_(call, most_sorted(ranks), {.keys = true, .order = false}) {}

  // `sought` is in the order of its ranks, of which the least key has `first_rank`. The keys are lost, and
  // `spare` has room for as many.
  void run(Key* keys, Key* spare, size_t count, i64 first_rank, std::span<Sought<Key>> sought) {
    descend(keys, spare, count, first_rank, sought, 2 * static_cast<int>(std::bit_width(count)));
  }

 private:
  static size_t most_sorted(size_t ranks) {
    return lesser(kMaxSortedPerRank * ceil_div(ranks, 2), tuning::kMaxNetworkLength);
  }

  void descend(Key* keys, Key* spare, size_t count, i64 first_rank, std::span<Sought<Key>> sought,
               int budget) {
    for (bool is_stuck = false; count > most_sorted(sought.size()); --budget) {
      // Fixed places would keep meeting the same phase of periodic data.
      const auto any_key = [&] { return keys[(u64{random_()} * lesser<size_t>(count, UINT32_MAX)) >> 32]; };
      const auto [lower, upper] = std::minmax({any_key(), any_key()});
      Key pivot = std::clamp(any_key(), lower, upper);
      // A pass that removes nothing hints at ties, and only then is the range worth reading.
      if (is_stuck || budget <= 0) {
        const auto [low, high] = kernels_.range(keys, count);
        if (low == high) {
          for (Sought<Key>& one : sought) one = {one.rank, one.slot, low, one.rank - first_rank};
          return;
        }
        if (budget <= 0) call_.report_fallback("midpoint_pivots");
        pivot = budget > 0 ? lesser<Key>(pivot, high - 1) : std::midpoint(low, high);
      }
      const size_t lefts =
          kernels_.partition({keys, nullptr}, count, pivot, {keys, nullptr}, {spare, nullptr});
      is_stuck = lefts == count;
      const i64 middle = first_rank + static_cast<i64>(lefts);
      const size_t on_left =
          std::ranges::lower_bound(sought, middle, {}, &Sought<Key>::rank) - sought.begin();
      if (on_left < sought.size())
        descend(spare, keys + lefts, count - lefts, middle, sought.subspan(on_left), budget - 1);
      if (on_left == 0) return;
      sought = sought.first(on_left);
      count = lefts;
    }
    std::copy_n(keys, count, sorter_.keys());
    const Key* const sorted = sorter_.sort(1, count).keys;
    for (Sought<Key>& one : sought) {
      const Key* const found = sorted + (one.rank - first_rank);
      one.key = *found;
      one.earlier_copies =
          found == sorted || found[-1] != *found ? 0 : found - std::lower_bound(sorted, found, *found);
    }
  }

  const Invocation& call_;
  const KeyKernels<Key>& kernels_;
  KeySorter<Key> sorter_;
  std::linear_congruential_engine<u32, 1'664'525, 1'013'904'223, 0> random_;  // It changes only the time.
};

}  // namespace ts::cpu
