// What a float scan must remember of the elements behind it: the total of one aligned block for each set bit
// of their number. As in a binary counter, two blocks of equal size merge into one.
#pragma once

#include "core/base.h"

namespace ts::cpu {

template <class Float>
struct BlockTotals {
  // Leaves `totals` uninitialised, since clearing it would take longer than scanning a short row.
  TS_HOST_DEVICE static BlockTotals empty() {
    BlockTotals made;
    return made;
  }
  TS_HOST_DEVICE void clear() { count = depth = 0; }

  // `size` is a power of two that divides `count`.
  TS_HOST_DEVICE void push(Float total, u64 size) {
    for (u64 bit = size; (count & bit) != 0; bit *= 2) total += totals[--depth];
    totals[depth++] = total;
    count += size;
  }

  u64 count = 0;
  int depth = 0;
  Float totals[48];  // The earliest and largest block first.
};

}  // namespace ts::cpu
