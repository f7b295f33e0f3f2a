// The launch shape and the shared memory of the kernels that filter a row by its groups (see
// group_filter.cuh).
#pragma once

#include "backend/gpu/runtime/launch.h"

namespace ts::gpu {

inline constexpr int kGroup = 16;

// It comes first in a kernel's argument, and has all that the first reads need: each further cache line of
// the argument would delay them.
struct GroupPlan {
  static constexpr size_t kScratchBytes = 5632;
  static constexpr int kPlaceBits = 20;

  // Null unless the rows have 16- or 32-bit keys, are contiguous and evenly apart, and fit. `k` is how many
  // candidates the list must be able to supply.
  static std::optional<GroupPlan> make(const SortRows& job, i64 k, int device);

  // The most that the list can supply.
  [[nodiscard]] TS_HOST_DEVICE u32 greatest_k() const { return capacity / 2; }
  [[nodiscard]] size_t shared_bytes() const;
  [[nodiscard]] Grid grid(i64 rows) const { return {rows * blocks, threads, shared_bytes(), blocks}; }

  const void* input;
  i64 row_step;
  u32 length;
  int blocks;    // To a row.
  int threads;   // A power of two.
  u32 groups;    // Of a row, rounded up to whole warps.
  u32 capacity;  // Of the list of candidates.
};

}  // namespace ts::gpu
