// The shape of a min tree for top-k. Level 0 is the input; each higher level holds the least key of each
// group of neighbours in the level below.
#pragma once

#include <optional>

#include "core/base.h"

namespace ts {

struct MinTree {
  static constexpr int kMinFanBits = 2;
  static constexpr int kMaxLevels = 32 / kMinFanBits;

  struct Level {
    int group_bits;  // A key stands for 2^this elements of the input.
    i64 length;
    i64 pitch;
    i64 before;  // The pitches of the levels between this one and the input.
  };

  // A block selects k from at most `slots` keys: the whole top level, or the members of k groups. The fan-out
  // aims at sqrt(length / k), which makes those two equally long. There is no tree if k is too large.
  static std::optional<MinTree> plan(i64 length, i64 k, i64 slots, int max_fan_bits) {
    MinTree tree = {0, {{0, length, 0, 0}}};
    max_fan_bits = lesser(max_fan_bits, index_bits(slots / k + 1) - 1);
    while (length > slots) {
      if (max_fan_bits < kMinFanBits) return std::nullopt;
      const int even_bits = (index_bits(length / k) + 1) / 2;
      const int fan_bits =
          lesser(greater(greater(even_bits, index_bits(ceil_div(length, slots))), kMinFanBits), max_fan_bits);
      const Level& below = tree.levels[tree.top];
      length = ceil_div(length, i64{1} << fan_bits);
      tree.levels[++tree.top] = {below.group_bits + fan_bits, length, round_up(length, 4),
                                 below.before + below.pitch};
    }
    return tree;
  }

  // A group of this level has 2^this members in the one below.
  [[nodiscard]] TS_HOST_DEVICE int fan_bits(int level) const {
    return levels[level].group_bits - levels[level - 1].group_bits;
  }
  // Where a row's level starts in the workspace, in keys.
  [[nodiscard]] TS_HOST_DEVICE i64 start(int level, i64 row, i64 rows) const {
    return levels[level].before * rows + row * levels[level].pitch;
  }
  [[nodiscard]] i64 size(i64 rows) const { return start(top, rows, rows); }

  int top;
  Level levels[kMaxLevels];
};

}  // namespace ts
