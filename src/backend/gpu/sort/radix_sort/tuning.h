// Launch shapes and thresholds of the radix sort, tuned on an H100.
#pragma once

#include "core/base.h"

namespace ts::gpu::tuning {

inline constexpr int kDigitItems = 16;         // Per thread: more make longer runs, and take registers.
inline constexpr int kDigitThreads = 256;      // One for each digit.
inline constexpr int kWideDigitThreads = 512;  // Wide tiles write longer runs, which pays with a payload.
inline constexpr i64 kMinWideDigitElements = 16'384;  // Per multiprocessor, to keep all of them busy.
inline constexpr int kDigitResidentThreads = 1024;    // Allows each thread 64 registers.
inline constexpr int kMinRowEighths = 4;    // A tile costs the same however full, so a row must fill 4/8.
inline constexpr int kMinPairsEighths = 2;  // With a payload, the alternative is slower.
inline constexpr i64 kMaxOneLevelLength = 1'310'720;  // The sample sort's longest row for two passes.
inline constexpr i64 kMaxTwoDigitElements = 24'576;   // Per multiprocessor. With more, sample sort wins.
inline constexpr int kFewDigitTiles = 2;     // Per multiprocessor. With more, fill_tiles pays for its launch.
inline constexpr int kMaxCountedTiles = 32;  // Per block. Larger groups leave less for sum_groups.
inline constexpr int kCountingBlocksPerMultiprocessor = 2;  // Groups grow only while this many remain.

}  // namespace ts::gpu::tuning
