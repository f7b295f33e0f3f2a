// The thresholds were tuned on an H200, which has the H100's multiprocessors.
#include "backend/gpu/select/group_plan.h"

namespace ts::gpu {
namespace {

constexpr i64 kMaxGroupsPerThread = 60;  // A thread has a 64-bit mask of them.
constexpr int kMinThreads = 256;         // A histogram takes that many.
constexpr int kMaxThreads = 1024;
constexpr i64 kMaxRows = i64{1} << 27;  // Blocks are numbered in 32 bits.
constexpr u32 kMaxCapacity = 4096;  // With a vocabulary of 262,144, two blocks still fit a multiprocessor.
constexpr u32 kMinCapacity = 512;
constexpr i64 kMinGroupsPerBlock = 256;
constexpr i64 kMinGroupsForCluster = 768;  // One block reads fewer sooner than a cluster synchronises.

// The largest cluster with which each block gets a multiprocessor of its own.
int blocks_per_row(i64 rows, i64 groups, int device, const DeviceLimits& limits) {
  if (groups < kMinGroupsForCluster) return 1;
  const i64 most = lesser<i64>(runtime::cluster_blocks(device), groups / kMinGroupsPerBlock);
  for (const int blocks : {16, 8, 6, 4, 3, 2}) {
    // A cluster must lie within one group of multiprocessors, so larger ones leave some unused.
    const int usable = blocks == 2 ? limits.multiprocessors : limits.multiprocessors * 6 / 7;
    if (blocks <= most && rows * blocks <= usable) return blocks;
  }
  return 1;
}

// More threads shorten the passes over the row, but each of the leader's other steps then takes longer.
int threads_per_block(i64 rows, i64 groups, int blocks, i64 k, const DeviceLimits& limits) {
  constexpr i64 kLongShare = 2048;
  const bool has_large_k = k > kMinThreads;
  const bool is_alone = rows * blocks <= limits.multiprocessors;
  if (is_alone && (groups / blocks > kLongShare || has_large_k)) return kMaxThreads;
  if (rows > i64{2} * limits.multiprocessors && groups <= kLongShare && !has_large_k) return kMinThreads;
  return groups > kMaxGroupsPerThread * (kMaxThreads / 2) ? kMaxThreads : kMaxThreads / 2;
}

}  // namespace

std::optional<GroupPlan> GroupPlan::make(const SortRows& job, i64 k, int device) {
  constexpr int kMostSkew = 3;
  constexpr int kWidestWarp = 64;
  static_assert(kMaxGroupsPerThread * kMaxThreads * kGroup <= 1 << kPlaceBits);
  const i64 groups = round_up(ceil_div(job.length + kMostSkew, kGroup), kWidestWarp);
  if (job.step.of[SortRows::kInput] != 1 || job.layout.rank > 1 ||
      (job.key_bytes != 2 && job.key_bytes != 4) || groups > kMaxGroupsPerThread * kMaxThreads ||
      job.rows > kMaxRows)
    return std::nullopt;
  const DeviceLimits limits = runtime::limits(device);
  const int blocks = blocks_per_row(job.rows, groups, device, limits);
  GroupPlan plan = {
      job.input,   job.layout.fastest().stride.of[SortRows::kInput],       static_cast<u32>(job.length),
      blocks,      threads_per_block(job.rows, groups, blocks, k, limits), static_cast<u32>(groups),
      kMaxCapacity};
  while (plan.shared_bytes() > limits.shared_bytes && plan.capacity > kMinCapacity) plan.capacity /= 2;
  if (plan.shared_bytes() > limits.shared_bytes || k > plan.greatest_k()) return std::nullopt;
  return plan;
}

// As GroupMemory lays it out.
size_t GroupPlan::shared_bytes() const {
  constexpr int kNarrowestWarp = 32;
  return kScratchBytes + capacity * (sizeof(u64) + sizeof(u16)) + groups * sizeof(u32) +
         groups / kNarrowestWarp * sizeof(u64);
}

}  // namespace ts::gpu
