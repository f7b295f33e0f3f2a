// Launching a kernel with any number of blocks.
#pragma once

#include "backend/gpu/runtime/runtime.h"

namespace ts::gpu {

// A primitive while it runs. It reports its method, and makes the queue's device current.
class Target {
 public:
  Target(const Queue& on, const char* primitive, const char* method)
      : queue(on), limits(runtime::limits(on.device)) {
    queue.report_method(primitive, method);
    if (!queue.is_dry()) on_device_.emplace(queue.device);
  }

  const Queue& queue;
  const DeviceLimits limits;

 private:
  std::optional<OnDevice> on_device_;
};

struct Grid {
  i64 blocks;
  int threads;
  size_t shared_bytes;
  int cluster_blocks = 1;  // It divides `blocks`.
};

// For a grid-stride kernel that learns its amount of work on the device.
inline i64 looping_blocks(i64 most_useful, const DeviceLimits& limits) {
  constexpr i64 kBlocksPerMultiprocessor = 16;  // Enough to fill it, and to even out unequal work.
  return lesser(most_useful, kBlocksPerMultiprocessor * limits.multiprocessors);
}

// The same where there may be no work at all. Idle blocks cost time too, so a small input gets fewer.
inline i64 speculative_blocks(i64 most_useful, i64 elements, const DeviceLimits& limits) {
  constexpr i64 kElementsPerBlock = 8192;
  constexpr i64 kMinBlocksPerMultiprocessor = 8;
  const i64 enough =
      greater(elements / kElementsPerBlock, kMinBlocksPerMultiprocessor * limits.multiprocessors);
  return looping_blocks(lesser(most_useful, enough), limits);
}

// A grid past the device's limit becomes several launches, so a kernel adds `first_block` to its block index.
// A `chained` launch may overlap the kernel before; its own must begin with lanes::follow_earlier_kernel().
template <class Arguments>
void launch(const char* name, void (*kernel)(Arguments, i64 first_block), const Arguments& arguments,
            Grid grid, const Target& target, bool chained = false) {
  const auto call = [](const void* entry, const void* packed, i64 first_block) {
    reinterpret_cast<void (*)(Arguments, i64)>(const_cast<void*>(entry))(
        *static_cast<const Arguments*>(packed), first_block);
  };
  const i64 most = target.limits.grid_threads / grid.threads / grid.cluster_blocks * grid.cluster_blocks;
  for (i64 first = 0; first < grid.blocks; first += most) {
    const i64 blocks = lesser(most, grid.blocks - first);
    target.queue.report_launch(name, blocks, grid.threads);
    if (target.queue.is_dry()) continue;
    runtime::launch({reinterpret_cast<const void*>(kernel), call, &arguments, first, blocks, grid.threads,
                     grid.shared_bytes, target.queue, chained, grid.cluster_blocks});
  }
}

}  // namespace ts::gpu
