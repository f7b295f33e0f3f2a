// Launch shapes and thresholds of sampling, tuned on an H100.
#pragma once

#include "core/base.h"

namespace ts::gpu::tuning {

inline constexpr int kFewSampledItems = 8;    // For each lane of a warp: a shorter kernel for rows up to 256.
inline constexpr int kMostSampledItems = 32;  // A lane has one 32-bit mask of its tokens.
inline constexpr int kSampleItems = 16;  // For each thread of a block: more hide latency, and take registers.
inline constexpr int kSharedSampleItems = 8;  // Fewer where blocks share a row, so that more of them can.
inline constexpr int kSampleThreads = 512;    // With 4 bins each, a pass finds 11 bits of a key.
inline constexpr int kSampleBlocksPerMultiprocessor = 2;  // Allows each thread 64 registers.
inline constexpr i64 kMinSharedSampleLength = 16'384;     // Sharing a row takes a launch for each pass.
inline constexpr int kMinBlocksPerRow = 4;                // Fewer blocks do not make up for those launches.
inline constexpr int kMinBlocksPerRowForCuts = 8;         // Top-k and top-p take more launches.
inline constexpr i64 kMinShortlistedLength = 16'384;      // Shorter rows stay in the cache anyway.
inline constexpr size_t kSampleSharedBytes = 113 << 10;   // So that two blocks fit a multiprocessor.
inline constexpr int kTokensPerShortlisted = 4;           // A list of over 1/4 of the row would save little.
inline constexpr int kShortlistSixteenths = 13;           // Top-p aims at 13/16 full, for sampling error.
inline constexpr int kSpareSamples = 12;  // Added to the limit's rank: too short a list costs a pass.

}  // namespace ts::gpu::tuning
