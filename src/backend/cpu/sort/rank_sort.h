// Orders a few keys by counting what comes before each, with no branch on the data.
#pragma once

#include <array>

#include "backend/cpu/sort/tuning.h"

namespace ts::cpu {

using Ranks = std::array<u32, tuning::kMaxRankedLength>;

// Gives each key's place in the stable order.
template <class KeyAt>
TS_HOST_DEVICE void rank_keys(int count, KeyAt key_at, Ranks& ranks) {
  using Key = decltype(key_at(0));
  Key keys[tuning::kMaxRankedLength];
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
