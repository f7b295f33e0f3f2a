// Chooses the method for sort_rows and sort_pairs.
#include "backend/gpu/sort/sort.h"

namespace ts::gpu {
namespace {

constexpr const char* kNames[] = {"warp_sorting_network", "block_bucket_sort", "transposed_bucket_sort",
                                  "counting_sort",        "radix_sort",        "sample_sort"};

SortMethod choose(const SortPairs& job, const Queue& queue) {
  const DeviceLimits limits = runtime::limits(queue.device);
  if (job.count != nullptr || queue.forces(kNames[kSampleSort]) || !radix_sort_can(job, limits))
    return kSampleSort;
  if (queue.forces(kNames[kRadixSort])) return kRadixSort;
  if (count_and_fill_can(job, limits) && (queue.forces(kNames[kCountingSort]) || count_and_fill_is_best(job)))
    return kCountingSort;
  return radix_sort_is_best(job, limits) ? kRadixSort : kSampleSort;
}

SortMethod choose(const SortRows& job, const Queue& queue) {
  const DeviceLimits limits = runtime::limits(queue.device);
  const auto fitting = job.key_bytes == 8 ? RowSort<u64>::fitting : RowSort<u32>::fitting;
  for (const SortMethod method : {kWarpSortingNetwork, kBlockBucketSort}) {
    if (queue.forces(kNames[method]) && fitting(job, method, limits)) return method;
  }
  const bool can_transpose = has_interleaved_rows(job) && fitting(job, kBlockBucketSort, limits);
  if (can_transpose && queue.forces(kNames[kTransposedBucketSort])) return kTransposedBucketSort;
  const SortPairs pairs = with_positions(job);
  const SortMethod general = choose(pairs, queue);
  // Without a workspace, the radix sort is a single pass within each block.
  const bool is_one_pass = general == kRadixSort && radix_sort_workspace(pairs, limits) == 0;
  if (is_one_pass || queue.forces(kNames[general])) return general;
  const SortMethod method = fitting(job, {}, limits).value_or(general);
  return method == kBlockBucketSort && can_transpose && transposing_pays(job, limits) ? kTransposedBucketSort
                                                                                      : method;
}

size_t workspace_of(SortMethod method, const SortPairs& job, const Queue& queue) {
  switch (method) {
    case kCountingSort: return count_and_fill_workspace(job);
    case kRadixSort: return radix_sort_workspace(job, runtime::limits(queue.device));
    case kSampleSort: return sample_sort_workspace(job, runtime::limits(queue.device));
    default: return 0;
  }
}

void run(const char* primitive, SortMethod method, const SortPairs& job, void* workspace,
         const Queue& queue) {
  const Target target(queue, primitive, kNames[method]);
  switch (method) {
    case kCountingSort: return run_count_and_fill(job, workspace, target);
    case kRadixSort: return run_radix_sort(job, workspace, target);
    case kSampleSort: return run_sample_sort(job, workspace, target);
    case kTransposedBucketSort: return run_transposed_bucket_sort(job.row, target);
    default:
      return (job.row.key_bytes == 8 ? RowSort<u64>::run : RowSort<u32>::run)(job.row, method, {}, target);
  }
}

}  // namespace

size_t GpuPrimitives::sort_rows_workspace(const SortRows& job, const Queue& queue) const {
  return workspace_of(choose(job, queue), with_positions(job), queue);
}

void GpuPrimitives::sort_rows(const SortRows& job, void* workspace, const Queue& queue) {
  run("sort_rows", choose(job, queue), with_positions(job), workspace, queue);
}

size_t GpuPrimitives::sort_pairs_workspace(const SortPairs& job, const Queue& queue) const {
  return workspace_of(choose(job, queue), job, queue);
}

void GpuPrimitives::sort_pairs(const SortPairs& job, void* workspace, const Queue& queue) {
  run("sort_pairs", choose(job, queue), job, workspace, queue);
}

}  // namespace ts::gpu
