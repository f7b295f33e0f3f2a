// The methods that sort.cpp chooses among.
#pragma once

#include "backend/gpu/gpu_primitives.h"

namespace ts::gpu {

enum SortMethod { kWarpSortingNetwork, kBlockBucketSort, kRadixSort, kSampleSort };

// The first two, for keys of up to 32 bits or of 64.
template <class Key>
struct RowSort {
  // The method of the best launch shape that holds the rows, among those of `only` if that is given.
  static std::optional<SortMethod> fitting(const SortRows& job, std::optional<SortMethod> only,
                                           const DeviceLimits& limits);
  static void run(const SortRows& job, SortMethod method, const Target& target);
};

bool radix_sort_can(const SortPairs& job, const DeviceLimits& limits);
bool radix_sort_is_best(const SortPairs& job, const DeviceLimits& limits);
size_t radix_sort_workspace(const SortPairs& job, const DeviceLimits& limits);
void run_radix_sort(const SortPairs& job, void* workspace, const Target& target);

// It can do any job.
size_t sample_sort_workspace(const SortPairs& job, const DeviceLimits& limits);
void run_sample_sort(const SortPairs& job, void* workspace, const Target& target);

}  // namespace ts::gpu
