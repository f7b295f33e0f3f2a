// Every threshold of the CPU kernels, in elements unless named otherwise.
#pragma once

#include "core/base.h"

namespace ts::cpu::tuning {

// Rows up to this long are sorted side by side, one to a vector lane.
inline constexpr size_t kMaxSideBySideLength = 128;
// A sorting network takes up to this many; quicksort cuts anything longer.
inline constexpr size_t kMaxNetworkLength = 2048;
// Quicksort stops at pieces of this length, or twice it for narrow keys alone.
inline constexpr size_t kMaxPieceLength = 2048;
// One row of narrow keys this long is folded, so that each word holds two.
inline constexpr size_t kMinFoldedLength = 256;
// How far ahead of its writes a 512-bit partition fetches.
inline constexpr size_t kPartitionPrefetch = 64;
// A longer row whose keys span from this many values to 2^16 is counted instead; its order takes a second
// pass above that many.
inline constexpr size_t kMinCountedValues = 32;
inline constexpr size_t kMaxCountedValues = 1024;
// The values alone of 8- and 16-bit integers are counted in rows this long.
inline constexpr i64 kMinCountedLength8 = 1024;
inline constexpr i64 kMinCountedLength16 = 1 << 17;
// Short rows are sorted in batches of about this size, which stay in the first-level cache.
inline constexpr size_t kBatchElements = 1024;
// The most lanes of any instruction set; batches hold a multiple of this many short rows.
inline constexpr size_t kMaxLanes = 16;
// Shorter rows are sorted faster than they can be checked for being in order already.
inline constexpr size_t kMinTrendLength = 32;
// Shorter rows are sorted faster than they can be turned round.
inline constexpr size_t kMinReversedLength = 128;
// In rows this long, floats of both signs would tie often if their words had room for every exponent.
template <class Key>
inline constexpr size_t kMinLengthToCloseGap = sizeof(Key) == 8 ? 224 : 640;
// Ties between truncated keys are looked up one by one while fewer than one word in this many has one.
inline constexpr size_t kSparseTieRatio = 40;
// A run of tied truncated keys up to this long is repaired by insertion.
inline constexpr size_t kMaxInsertionRun = 24;

// Longer rows are first distributed into buckets that fit the cache.
inline constexpr i64 kMaxInCacheLength = 1 << 19;
// Quicksort moves less for values alone of 32 bits or more, and stays ahead until all threads hold this many
// bytes.
inline constexpr i64 kMaxInCacheValueBytes = 8 << 20;
// Up to this many pairs are gathered straight from their input, unless that is overwritten.
inline constexpr i64 kMaxGatheredPairs = 1 << 15;
inline constexpr i64 kMaxGatheredBytePairs = 128;
// With threads to spare, a row this long is distributed so that they can share it.
inline constexpr i64 kMinSharedLength = 1 << 17;
inline constexpr i64 kBucketElements = 1 << 15;
inline constexpr i64 kMaxBuckets = 1024;
// For keys that span 16 bits or fewer, so that one counting pass finishes most buckets.
inline constexpr i64 kMinNarrowBuckets = 96;
inline constexpr int kMaxCellBits = 15;
inline constexpr int kMaxCellBits64 = 16;  // A double's exponent takes three bits more.
inline constexpr size_t kSampleSize = 1024;
// This many cell bits are enough if no such cell holds more than that many samples.
inline constexpr int kEvenCellBits = 12;
inline constexpr size_t kMaxSamplesInEvenCell = 5;
// Values are tallied if one sampled key in this many repeats another, and at most one key in that many
// strays.
inline constexpr size_t kMinTallyRepeatRatio = 4;
inline constexpr i64 kMaxTallyStrayRatio = 6;
inline constexpr int kTallySlotBits = 14;
// The distribution streams through the row in blocks of this size.
inline constexpr i64 kStreamElements = 2048;

// Segments and pairs up to this long are ranked by counting.
inline constexpr i64 kMaxRankedLength = 20;

// A minimum stands for up to this many elements. There are at least kMinimaPerResult for each one selected.
inline constexpr size_t kMaxMinimumDepth = 16;
inline constexpr size_t kMinimaPerResult = 2;
// For fewer floats, encoding each is quicker than finding their extremes first.
inline constexpr size_t kMinDepthForExtremes = 6;
// Up to this many keys, counting each one's rank is quicker than halving their range.
inline constexpr size_t kMaxRankedMinima = 32;
inline constexpr size_t kMinimaPrefetchBytes = 2048;
// Up to this k, a row's candidates are sorted with as many to spare, which saves cutting them exactly.
inline constexpr size_t kMaxPaddedSelection = 32;
// Longer rows are selected from in parts; with threads to spare, in parts as short as the second.
inline constexpr i64 kMaxSelectedPart = 1 << 20;
inline constexpr i64 kMinSelectedPart = 1 << 16;
inline constexpr i64 kMinPartPerResult = 8;
// Top-k sorts rows up to this long.
inline constexpr i64 kMaxSortedForTopk = 96;
// The k-th of up to this many keys is found by sorting them. A row this long is first narrowed to the keys
// that lie within that many of its place in a sample: over three standard deviations.
inline constexpr size_t kMaxSortedForKth = 128;
inline constexpr i64 kMinSampledForKth = 1 << 15;
inline constexpr size_t kKthSampleMargin = 52;
// Top-p compares each pair of up to this many tokens. From that many on, it is quicker to cut their list with
// vectors and weigh the rest again.
inline constexpr size_t kMaxRankedTokens = 12;
inline constexpr size_t kMinReweighedTokens = 64;
// This many binary searches advance together, so that their reads overlap.
inline constexpr size_t kSearchBatch = 128;
// With this many searches in one row for each value of a narrow type, the answers are tabled.
inline constexpr i64 kMinSearchesPerValue = 2;

// Narrow or strided floats are scanned through a buffer of this many. It is a multiple of every vector
// kernel's block.
inline constexpr i64 kScanGroup = 512;
// Threads that share a row take this many at a time. It is a power of two, as the order of float sums needs.
inline constexpr i64 kScanChunk = 1 << 16;
// On a strided axis, between this many and that many rows advance together.
inline constexpr i64 kMinScanRowsAcross = 16;
inline constexpr i64 kMaxScanRowsAcross = 4096;
inline constexpr i64 kScanPrefetchBytes = 4096;

// A gather walks shorter runs the other way, that many at a time.
inline constexpr i64 kMinGatheredRun = 8;
inline constexpr i64 kTurnedRows = 128;
// From a longer row, it fetches this many elements ahead.
inline constexpr u64 kMaxNearSourceBytes = 1 << 20;
inline constexpr i64 kGatherPrefetch = 32;

inline constexpr i64 kZeroedBytesPerTask = 2 << 20;

// The work that one thread takes at a time, and the least that is worth waking one for.
inline constexpr i64 kTaskElements = 1 << 14;
// On a strided axis a task takes this many rows together, so that it uses whole cache lines.
inline constexpr i64 kStridedTaskRows = 64;
inline constexpr i64 kMaxStridedTaskElements = 1 << 20;

}  // namespace ts::cpu::tuning
