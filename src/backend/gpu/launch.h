// Launching a kernel with any number of blocks.
#pragma once

#include "backend/gpu/runtime.h"
#include "backend/gpu/tuning.h"

namespace ts::gpu {

// The current device, and a stream on it.
struct Target {
  DeviceLimits limits;
  void* stream;
};

struct Grid {
  i64 blocks;
  int threads;
  size_t shared_bytes;
};

// For a kernel whose blocks loop over the work.
inline i64 looping_blocks(i64 most_useful, const DeviceLimits& limits) {
  return lesser(most_useful, i64{tuning::kLoopingBlocks} * limits.multiprocessors);
}

// The same where there may well be no work at all, among that many elements.
inline i64 speculative_blocks(i64 most_useful, i64 elements, const DeviceLimits& limits) {
  const i64 enough = greater(elements / tuning::kElementsPerSpeculativeBlock,
                             i64{tuning::kMinLoopingBlocks} * limits.multiprocessors);
  return looping_blocks(lesser(most_useful, enough), limits);
}

// A grid past the device's limit becomes several launches, so a kernel adds `first_block` to its block index.
// A `chained` launch may overlap the kernel before; its own must begin with lanes::follow_earlier_kernel().
template <class Arguments>
void launch(void (*kernel)(Arguments, i64 first_block), const Arguments& arguments, Grid grid,
            const Target& target, bool chained = false) {
  const auto call = [](const void* entry, const void* packed, i64 first_block) {
    reinterpret_cast<void (*)(Arguments, i64)>(const_cast<void*>(entry))(
        *static_cast<const Arguments*>(packed), first_block);
  };
  const i64 most = target.limits.grid_threads / grid.threads;
  for (i64 first = 0; first < grid.blocks; first += most) {
    runtime::launch({reinterpret_cast<const void*>(kernel), call, &arguments, first,
                     lesser(most, grid.blocks - first), grid.threads, grid.shared_bytes,
                     target.limits.shared_bytes, target.stream, chained});
  }
}

}  // namespace ts::gpu
