// Runs one block of a kernel, or one cluster of blocks, as fibers.
//
// A warp runs alone for as long as it can, up to the next block barrier, and within it a lane runs alone up
// to the next collective. Both orders are drawn from a seed. So wherever a barrier is missing, some reader
// runs before its writer, or some writer before an earlier reader. Likewise, each block of a cluster runs
// alone up to the next cluster barrier.
#pragma once

#include <functional>
#include <random>
#include <source_location>
#include <span>

#include "core/base.h"

namespace ts::emulator {

struct Running {
  int thread;
  int threads;
  u32 block;
  char* shared;
  const char* failed_assertion = nullptr;
};
// Blocks run one at a time: the runtime holds a lock over each launch.
inline Running running;

// The runtime reports each method once, to the launch's queue, after the kernel has finished.
void note_fallback(const char* method);

struct WarpMeeting {
  u32 values[128];
  u64 votes;  // A bit for each value that is not zero, for up to 64 lanes.
};

// Each returns when all threads of the warp, or of the block, have called it from the same place.
const WarpMeeting& meet_warp(u32 value, const std::source_location& site);
int meet_block(bool vote, const std::source_location& site);  // Counts the votes.
void meet_cluster(const std::source_location& site);

// Of a block in the running cluster. The launch fails unless a barrier shows that the block has started, and
// another follows before it ends.
char* shared_memory_of(int block);

// Earlier blocks have finished and later ones cannot start, so this wait would never end: the launch fails.
void wait_for_other_block(const std::source_location& site);

// Runs `kernel` on `running.threads` threads. Throws a Failure if they do not all reach the same meetings.
void run_block(const std::function<void()>& kernel, int lanes, bool lanes_in_order, std::mt19937_64& random);
// The same for one block for each of `shared`, numbered from `running.block`.
void run_cluster(const std::function<void()>& kernel, std::span<char* const> shared, int lanes,
                 bool lanes_in_order, std::mt19937_64& random);

}  // namespace ts::emulator
