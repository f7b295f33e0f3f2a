// The GPU primitives, one translation unit each.
#pragma once

#include "backend/gpu/launch.h"

namespace ts::gpu {

// Rows that fit a warp or a block, for 32-bit (also narrower) and 64-bit keys.
template <class Key>
struct BlockRowSort {
  static bool fits(const SortRows& job, const DeviceLimits& limits);
  static void run(const SortRows& job, const Target& target);
};

size_t long_rows_workspace(const SortRows& job, const DeviceLimits& limits);
void sort_long_rows(const SortRows& job, void* workspace, const Target& target);

void gather(const Gather& job, const Target& target);
// Lowers `*first` to the number of each element whose index is out of range.
void mark_bad_indices(const Gather& job, u64* first, const Target& target);

}  // namespace ts::gpu
