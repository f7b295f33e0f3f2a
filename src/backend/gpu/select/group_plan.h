// The launch shape and the shared memory of the kernels that filter a row by its groups (see group_filter.cuh).
#pragma once

#include <cstdlib>

#include "backend/gpu/runtime/launch.h"

namespace ts::gpu {

inline constexpr int kGroup = 16;

// It comes first in a kernel's argument, and has all that the first reads need: each further cache line of the
// argument would delay them.
struct GroupPlan {
  static constexpr size_t kScratchBytes = 5632;
  static constexpr int kMaxGroupsPerThread = 60;  // A thread has a 64-bit mask of them.
  static constexpr int kGroupsPerSum = 32;        // At least: it is the width of a warp.

  // Null unless the rows are contiguous, evenly apart and short enough. The list will hold at least
  // `least_capacity`.
  static std::optional<GroupPlan> make(const SortRows& job, i64 least_capacity, int device) {
    const bool is_plain = job.step.of[SortRows::kInput] == 1 && job.layout.rank <= 1;
    if (!is_plain || (job.key_bytes != 2 && job.key_bytes != 4) || job.length > 900000 || job.rows > (1 << 26)) return std::nullopt;
    const DeviceLimits limits = runtime::limits(device);
    const char* c = std::getenv("TS_C");
    const char* m = std::getenv("TS_M");
    GroupPlan plan = {job.input, job.layout.fastest().stride.of[SortRows::kInput], static_cast<u32>(job.length),
                      c ? atoi(c) : runtime::cluster_blocks(device), m ? atoi(m) : 512,
                      static_cast<u32>(round_up(ceil_div(job.length + 3, kGroup), 64)), 4096};
    if (plan.groups > static_cast<u32>(kMaxGroupsPerThread * plan.threads)) return std::nullopt;
    while (plan.shared_bytes() > limits.shared_bytes && plan.capacity > 512) plan.capacity /= 2;
    if (plan.shared_bytes() > limits.shared_bytes || plan.capacity < least_capacity) return std::nullopt;
    return plan;
  }

  [[nodiscard]] size_t shared_bytes() const {
    return kScratchBytes + capacity * (sizeof(u64) + sizeof(u16)) + groups * sizeof(u32) + groups / kGroupsPerSum * sizeof(u64);
  }
  [[nodiscard]] Grid grid(i64 rows) const { return {rows * blocks, threads, shared_bytes(), blocks}; }

  const void* input;
  i64 row_step;
  u32 length;
  int blocks;  // To a row.
  int threads;
  u32 groups;    // Of a row, rounded up to whole warps.
  u32 capacity;  // Of the list of candidates.
};

}  // namespace ts::gpu
