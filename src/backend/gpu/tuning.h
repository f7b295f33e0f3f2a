// Every threshold and launch shape of the GPU kernels. Tuned on an H100.
#pragma once

#include "core/base.h"

namespace ts::gpu::tuning {

// Which jobs a shape is for.
enum class Use {
  kAny,
  kFewRows,     // Spreads a row thinly: quicker for one row, slower for many.
  kAcrossRows,  // Many rows to a block, so that a strided axis is read in wide pieces.
};

// How a row of up to threads x items elements is sorted. With more than 32 threads, the bucket sort is tried
// first.
struct RowShape {
  int threads;  // Per row; a power of two.
  int items;    // Per thread; a multiple of 4, at most 32.
  int block_threads;
  int resident_blocks;  // Wanted per multiprocessor for keys of up to 32 bits; caps the registers.
  Use use = Use::kAny;
};

// The first entry that holds the row is used.
inline constexpr RowShape kRowShapes[] = {
    {1, 4, 256, 6},                      // 4
    {32, 4, 128, 8, Use::kFewRows},      // 128
    {1, 8, 256, 6},                      // 8
    {2, 8, 256, 6},                      // 16
    {4, 8, 256, 6},                      // 32
    {8, 8, 256, 6},                      // 64
    {16, 8, 256, 6},                     // 128
    {128, 8, 128, 8, Use::kFewRows},     // 1,024
    {16, 16, 256, 4, Use::kAcrossRows},  // 256
    {16, 16, 128, 10},                   // 256
    {16, 32, 256, 3, Use::kAcrossRows},  // 512
    {16, 24, 128, 6},                    // 384
    {16, 32, 128, 6},                    // 512
    {32, 32, 256, 3, Use::kAcrossRows},  // 1,024
    {32, 24, 64, 12},                    // 768
    {32, 32, 64, 12},                    // 1,024
    {128, 12, 128, 9},                   // 1,536
    {128, 16, 128, 8},                   // 2,048
    {256, 12, 256, 4},                   // 3,072
    {256, 16, 256, 4},                   // 4,096
    {512, 12, 512, 2},                   // 6,144
    {512, 16, 512, 2},                   // 8,192
    {512, 20, 512, 2},                   // 10,240
    {1024, 12, 1024, 1},                 // 12,288
    {1024, 16, 1024, 1},                 // 16,384
};
inline constexpr int kRowShapeCount = sizeof(kRowShapes) / sizeof(RowShape);

// The shortest row that a shape is used for.
TS_HOST_DEVICE constexpr int shortest_row(int shape, const RowShape* shapes) {
  int shortest = 1;
  for (int earlier = 0; earlier < shape; ++earlier) {
    if (shapes[earlier].use == Use::kAny) shortest = shapes[earlier].threads * shapes[earlier].items + 1;
  }
  return shortest;
}

// Rows are few when each multiprocessor gets at most this many, or for a shape of several warps, warps.
inline constexpr int kFewRowsPerMultiprocessor = 8;

// Repairing ties gives way to exact passes after this many rounds, or this many swaps by one thread.
inline constexpr int kMaxRepairRounds = 8;
inline constexpr int kMaxRepairSwapsPerItem = 1;
// Outliers are set aside if they widen the range of 64-bit keys by this many bits.
inline constexpr int kMinOutlierBits = 8;
// The bucket sort keeps buckets of equal width if none is fuller than the first of these, and gives way to
// the network if an estimated one is fuller than the second.
inline constexpr int kMaxEvenLoad = 13;
inline constexpr int kMaxBucketLoad = 48;
// It is not tried if more than one thread in this many holds a repeated key.
inline constexpr int kCrowdedThreadRatio = 8;

// Long rows are split into pieces, which are sorted in tiles of these shapes. So are samples.
inline constexpr RowShape kPieceShapes[] = {
    {128, 8, 128, 8},   // 1,024
    {256, 8, 256, 4},   // 2,048
    {256, 16, 256, 4},  // 4,096
    {512, 16, 512, 2},  // 8,192
};
inline constexpr int kPieceShapeCount = sizeof(kPieceShapes) / sizeof(RowShape);

struct SplitShape {
  int threads;
  int items;  // A multiple of 4, at most 32.
  int resident_blocks;
  int max_depth;  // A level makes up to 2^this buckets.
  int piece_shape;
};
// A shape that does not fit shared memory gives way to the next.
enum SplitUse { kWideSplit, kUsualSplit, kQuickSplit, kSmallSplit };
inline constexpr SplitShape kSplitShapes[] = {
    {512, 16, 2, 10, 2},
    {256, 16, 4, 9, 2},
    {256, 8, 4, 9, 1},
    {128, 8, 8, 5, 0},
};
inline constexpr i64 kMaxQuickElementsPerMultiprocessor = 4096;
// Past this, the usual shape's runs get too short.
inline constexpr i64 kMaxUsualSplitLength = 40 << 20;
inline constexpr int kSplitShapeCount = sizeof(kSplitShapes) / sizeof(SplitShape);
inline constexpr int kMaxSplitDepth = 10;

// The last level's buckets average at most this many sixteenths of a piece. Smaller ones pack better, but
// cost more to keep apart.
inline constexpr int kBucketSixteenths = 5;
// Samples for each piece's worth of elements on the last level, and for each bucket on the others.
inline constexpr int kSamplesPerPiece = 26;
inline constexpr int kSamplesPerBucket = 32;
// Buckets of equal width serve if none has more than this many quarters of a piece's samples, or on the other
// levels, of an even share.
inline constexpr int kMaxPieceQuarters = 3;
inline constexpr int kMaxShareQuarters = 9;
// Several blocks rank a row's sample by counting if none then has more than this many samples to rank.
inline constexpr int kMaxSamplesRankedByBlock = 64;
inline constexpr int kSamplesRankedAtOnce = 4;
// Narrow keys share a word with their positions in rows of up to this many times 2^16.
inline constexpr int kMaxLaps = 8;
// A block brings the description of this much later a slice into the cache.
inline constexpr u32 kSlicesAhead = 512;
// A warp ranks by matching if this many lanes of its first item share a bucket.
inline constexpr int kCrowdedLanes = 10;
// A block is started for this many quarters of the fewest pieces that could do.
inline constexpr int kUsualPieceQuarters = 5;
inline constexpr int kMergeThreads = 512;
inline constexpr int kMergeWaitNanoseconds = 100;

// Keys of up to 16 bits are sorted by a pass for each byte. Wide tiles write longer runs, which pays with a
// payload, once each multiprocessor has that many elements.
inline constexpr int kDigitItems = 16;
inline constexpr int kDigitThreads = 256;
inline constexpr int kWideDigitThreads = 512;
inline constexpr i64 kMinWideDigitElements = 16'384;
inline constexpr int kDigitResidentThreads = 1024;
// One tile serves a row that fills this many eighths of it, or with a payload, that many.
inline constexpr int kMinRowEighths = 4;
inline constexpr int kMinPairsEighths = 2;
// Two passes with positions give way to one level of the split sort, past this many for each multiprocessor.
inline constexpr i64 kMaxTwoDigitElements = 24'576;
inline constexpr i64 kMaxOneLevelLength = 1'310'720;
// Past this many tiles for each multiprocessor, filling in the keys beside a payload is worth its launch.
inline constexpr int kFewDigitTiles = 2;
// A block counts up to this many tiles, as long as each multiprocessor gets that many blocks.
inline constexpr int kMaxCountedTiles = 32;
inline constexpr int kCountingBlocksPerMultiprocessor = 2;

// Each element of a segment up to this long counts those before it. A warp takes that many for each lane at
// once.
inline constexpr int kMaxTinySegment = 32;
inline constexpr int kTinyItems = 4;
// Longer ones up to each shape's capacity are sorted by part of a warp, or a block, unless a piece is no
// larger.
inline constexpr RowShape kSegmentShapes[] = {
    {16, 8, 256, 6},    // 128
    {32, 16, 128, 8},   // 512
    {128, 8, 128, 8},   // 1,024
    {128, 16, 128, 8},  // 2,048
};
inline constexpr int kSegmentShapeCount = sizeof(kSegmentShapes) / sizeof(RowShape);
inline constexpr int kSegmentThreads = 256;
// Kernels that learn their amount of work on the device start this many blocks for each multiprocessor.
inline constexpr int kLoopingBlocks = 16;
// Idle blocks cost time too, so few segments' elements get fewer.
inline constexpr int kMinLoopingBlocks = 8;
inline constexpr i64 kElementsPerSpeculativeBlock = 8192;

#ifdef TS_EMULATED_LANES
inline constexpr i64 kMaxLengthFor32BitPositions = 90'000;  // Within reach of a test.
#else
inline constexpr i64 kMaxLengthFor32BitPositions = i64{1} << 32;
#endif

inline constexpr int kScanThreads = 256;
inline constexpr int kScanResidentBlocks = 4;
// A tile waits this many nanoseconds before it looks for earlier totals, and then between looks. Looking
// sooner only slows the tiles that are still to publish theirs, the more so when memory is busy: with wide
// elements, and more than a few tiles for each multiprocessor.
struct ScanWaits {
  int first;
  int later;
};
inline constexpr ScanWaits kScanWaits = {1000, 200};
inline constexpr ScanWaits kBusyScanWaits = {2200, 600};
inline constexpr int kFewScanTiles = 8;
inline constexpr int kScanBytesPerThread = 128;
// For rows shorter than kMinLongScan, and for devices with little shared memory.
inline constexpr int kShortScanBytesPerThread = 32;
inline constexpr int kMinLongScan = 129;
// On a strided axis a tile takes this many rows, so that it uses whole cache lines.
inline constexpr int kScanRowsAcross = 32;

// Part of a warp selects up to kMaxTeamResults from a row of 8 items for each of its lanes, or up to 8 from a
// row of this many such batches. With rows to spare, teams shrink until they take that many, or for
// 32-bit keys kUsualTeamBatches.
inline constexpr int kMaxTeamResults = 32;
inline constexpr int kMaxTeamBatches = 8;
inline constexpr int kUsualTeamBatches = 4;
inline constexpr int kTeamThreadsPerMultiprocessor = 768;
inline constexpr int kTeamBlockThreads = 128;
// Shorter rows that no team takes are sorted instead.
inline constexpr i64 kMinBlockSelection = 513;
// A block orders this many results itself.
inline constexpr int kMaxRankedResults = 256;
inline constexpr int kSelectBinBits = 10;
inline constexpr int kMinSelectThreads = 128;
// Rows between these lengths are sifted. Shorter ones fit a block; in longer ones, few groups are read again.
inline constexpr i64 kMinSiftedLength = 16'382;
inline constexpr i64 kMaxSiftedPerResult = 256;
inline constexpr int kMinSieveThreads = 256;
inline constexpr int kMinimaThreads = 256;
// A thread of the first pass takes up to this many batches, as long as each multiprocessor gets that many
// blocks.
inline constexpr int kMaxMinimaBatches = 4;
inline constexpr int kMinimaBlocksPerMultiprocessor = 64;

// A block finds the k-th of a row between these lengths, or of a longer one if there is a row for every few
// multiprocessors. Otherwise a sort does.
inline constexpr i64 kMinKthLength = 2048;
inline constexpr i64 kMaxLoneKthLength = 32'768;
inline constexpr int kMultiprocessorsPerKthRow = 3;
// Threads take up to this many items, as long as each multiprocessor gets that many threads.
inline constexpr int kKthItems = 64;
inline constexpr int kKthThreadsPerMultiprocessor = 512;

// Part of a warp samples a row that one of these many items for each lane can hold.
inline constexpr int kFewSampledItems = 8;
inline constexpr int kMostSampledItems = 32;
inline constexpr int kSampleItems = 16;
inline constexpr int kSharedSampleItems = 8;
inline constexpr int kSampleThreads = 512;
inline constexpr int kSampleBlocksPerMultiprocessor = 2;
// Shorter rows are not worth sharing between blocks, which takes a launch for each pass.
inline constexpr i64 kMinSharedSampleLength = 16'384;
// Fewer blocks take longer than one does, above all to find a cut, for which that one has a shortlist.
inline constexpr int kMinShares = 4;
inline constexpr int kMinSharesForCuts = 8;
// Short rows are not shortlisted either: they stay in the cache.
inline constexpr i64 kMinShortlistedLength = 16'384;
inline constexpr size_t kSampleSharedBytes = 113 << 10;  // So that two blocks fit a multiprocessor.
inline constexpr int kTokensPerShortlisted = 4;
// Top-p aims to fill this much of the shortlist. The limit is then moved out by a few samples.
inline constexpr int kShortlistSixteenths = 13;
inline constexpr int kSpareSamples = 12;

inline constexpr int kSearchThreads = 512;
inline constexpr int kSearchItems = 4;
inline constexpr int kSearchBlocksPerMultiprocessor = 2;
// A block keeps between these many levels of a shared row's search tree: as many as its searches pay for.
inline constexpr int kMinKeptLevels = 11;
inline constexpr int kMaxKeptLevels = 13;
inline constexpr int kElementwiseThreads = 256;
inline constexpr int kElementwiseItems = 4;

inline constexpr int kGatherThreads = 256;
inline constexpr int kGatherItems = 8;
// A thread's items lie along the fastest axis if it is at least this long, else along the next.
inline constexpr int kMinGatherRun = 256;
// With up to two axes, a thread takes this many; but only one from a far source, or in a small or wide copy.
inline constexpr int kPlaneItems = 4;
inline constexpr i64 kMaxNearSourceBytes = 128 << 10;
inline constexpr i64 kMaxSmallCopy = 1 << 17;

}  // namespace ts::gpu::tuning
