// How a row is spread over the shared memory of a thread block cluster.
#pragma once

#include <cstdlib>

#include "backend/gpu/runtime/launch.h"

namespace ts::gpu {

struct ResidentShape {
  static constexpr int kMaxChunks = 15;
  static constexpr int kMaxThreads = 1024;
  static constexpr size_t kScratchBytes = 20'400;

  // Null if the row does not fit.
  static std::optional<ResidentShape> plan(const SortRows& job, int device) {
    if (job.key_bytes > 4) return std::nullopt;
    const DeviceLimits limits = runtime::limits(device);
    const int most_blocks = runtime::cluster_blocks(device);
    const i64 chunks = ceil_div(job.length + 3, 4);
    const char* c = std::getenv("TS_C");
    const char* m = std::getenv("TS_M");
    for (int blocks = c ? atoi(c) : most_blocks; blocks <= most_blocks; blocks *= 2) {
      for (int each = m ? atoi(m) : 5; each <= kMaxChunks; each += 2) {
        const i64 threads = round_up(ceil_div(chunks, i64{blocks} * each), blocks > 1 ? 32 : 64);
        if (threads > kMaxThreads) continue;
        const ResidentShape shape = {blocks, static_cast<int>(threads), each, index_bits(blocks * threads * each * 4)};
        if (shape.grid(1).shared_bytes <= limits.shared_bytes) return shape;
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] Grid grid(i64 rows) const {
    return {rows * blocks, threads, kScratchBytes + size_t{16} * threads * chunks, blocks};
  }

  int blocks;
  int threads;
  int chunks;  // Of four elements, for each thread. An odd number.
  int place_bits;
};

}  // namespace ts::gpu
