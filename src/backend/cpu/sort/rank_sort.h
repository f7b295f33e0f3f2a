// Rank sort (Knuth's comparison counting): each key's place is the number of keys that come before it. An
// earlier key wins a tie, so it is stable. It compares all pairs, but never branches on the data.
#pragma once

#include <array>

#include "backend/cpu/sort/tuning.h"

namespace ts::cpu {

using Ranks = std::array<u32, tuning::kMaxRankSortLength>;

// Gives each key's place in the stable order.
template <class KeyAt>
TS_HOST_DEVICE void rank_keys(int count, KeyAt key_at, Ranks& ranks) {
  using Key = decltype(key_at(0));
  Key keys[tuning::kMaxRankSortLength];
  for (int i = 0; i < count; ++i) {
    const Key key = keys[i] = key_at(i);
    u32 rank = i;
    for (int earlier = 0; earlier < i; ++earlier) {
      const u32 is_passed = key < keys[earlier] ? 1 : 0;
      rank -= is_passed;
      ranks[earlier] += is_passed;
    }
    ranks[i] = rank;
  }
}

}  // namespace ts::cpu
