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

// Rows of any length; any number of them if the payload is their positions.
size_t split_sort_workspace(const SortPairs& job, const DeviceLimits& limits);
void split_sort(const SortPairs& job, void* workspace, const Target& target);

size_t segments_workspace(const SortSegments& job, const DeviceLimits& limits);
void sort_segments(const SortSegments& job, void* workspace, const Target& target);
// Lowers `*first` to the number of each bad offset.
void mark_bad_offsets(const SortSegments& job, u64* first, const Target& target);

size_t scan_workspace(const Scan& job, const DeviceLimits& limits);
void scan(const Scan& job, void* workspace, const Target& target);

void gather(const Gather& job, const Target& target);
// Lowers `*first` to the number of each element whose index is out of range.
void mark_bad_indices(const Gather& job, u64* first, const Target& target);

}  // namespace ts::gpu
