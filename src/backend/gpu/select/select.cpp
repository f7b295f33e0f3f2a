// Chooses the method for top-k. The thresholds were tuned on an H100.
#include "backend/gpu/select/select.h"

namespace ts::gpu {
namespace {

constexpr i64 kMinTreeLength = 513;         // A warp sorts a shorter row sooner than a block selects from it.
constexpr i64 kMinFilteredLength = 16'382;  // A shorter row fits a block's registers, and is read only once.
constexpr i64 kMaxFilteredPerResult = 256;  // In a longer row, the min tree reads only a small part again.
constexpr i64 kMinGroupedLength = 8192;     // Shorter rows do not make up for a block's fixed steps.
constexpr i64 kMinGroupedPerResult = 32;    // Otherwise over half of the groups would be read again.
constexpr i64 kMinSpreadLength = 100'000;   // Shorter rows do not make up for a second launch.

// kSort leaves the job to the operation, which sorts whole rows.
enum Method { kWarpSelect, kAcrossSelect, kThresholdFilter, kMinTree, kGroupFilter, kSort };
constexpr const char* kNames[] = {"warp_select", "strided_bitonic_select", "threshold_filter",
                                  "min_tree",    "group_filter",           "sort"};

Method choose(const Select& job, const Queue& queue) {
  const DeviceLimits limits = runtime::limits(queue.device);
  if (queue.forces(kNames[kThresholdFilter]) && threshold_filter_can(job, limits)) return kThresholdFilter;
  if (queue.forces(kNames[kMinTree]) && min_tree_can(job, limits)) return kMinTree;
  if (queue.forces(kNames[kGroupFilter]) && group_select_can(job, queue.device)) return kGroupFilter;
  if (across_select_can(job) && (queue.forces(kNames[kAcrossSelect]) || across_select_is_best(job, limits)))
    return kAcrossSelect;
  if (warp_select_can(job)) return kWarpSelect;
  const i64 length = job.row.length;
  if (job.k > kMaxSortedResults) {
    const bool suits_filter = length >= kMinFilteredLength && length <= job.k * kMaxFilteredPerResult &&
                              job.row.rows >= limits.multiprocessors;
    if (suits_filter && threshold_filter_can(job, limits)) return kThresholdFilter;
    if (job.sorted && 2 * job.k > length) return kSort;
  }
  // With about one row for each multiprocessor, the min tree's own first launch spreads the reading better.
  const bool suits_tree = job.k <= kMaxSortedResults && length >= kMinSpreadLength &&
                          3 * job.row.rows > limits.multiprocessors &&
                          2 * job.row.rows < i64{3} * limits.multiprocessors;
  if (length >= kMinGroupedLength && length >= job.k * kMinGroupedPerResult && !suits_tree &&
      group_select_can(job, queue.device))
    return kGroupFilter;
  // A sort needs a workspace, and the size of that must not depend on the input's alignment.
  if (length < kMinTreeLength && !warp_select_can(job, true)) return kSort;
  return min_tree_can(job, limits) ? kMinTree : kSort;
}

}  // namespace

Selection GpuPrimitives::selection(const Select& job, const Queue& queue) const {
  const Method method = choose(job, queue);
  if (method == kSort) return Selection::kNone;
  return method == kThresholdFilter || job.k > kMaxSortedResults ? Selection::kInIndexOrder
                                                                 : Selection::kAnyOrder;
}

size_t GpuPrimitives::select_workspace(const Select& job, const Queue& queue) const {
  return choose(job, queue) == kMinTree ? min_tree_workspace(job) : 0;
}

void GpuPrimitives::select(const Select& job, void* workspace, const Queue& queue) {
  const Method method = choose(job, queue);
  const Target target(queue, "select", kNames[method]);
  switch (method) {
    case kWarpSelect: return run_warp_select(job, target);
    case kAcrossSelect: return run_across_select(job, target);
    case kThresholdFilter: return run_threshold_filter(job, target);
    case kMinTree: return run_min_tree(job, workspace, target);
    case kGroupFilter: return run_group_select(job, target);
    case kSort: fail(TS_ERROR_BACKEND, "select was given a job that selection() declines");
  }
}

}  // namespace ts::gpu
