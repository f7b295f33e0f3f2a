// Every threshold and launch shape of the GPU kernels. Tuned on an H100.
#pragma once

#include "core/base.h"

namespace ts::gpu::tuning {

// How a row of up to threads x items elements is sorted.
struct RowShape {
  int threads;  // Per row; a power of two.
  int items;    // Per thread; a multiple of 4, at most 32.
  int block_threads;
  int resident_blocks;  // Wanted per multiprocessor for keys of up to 32 bits; caps the registers.
  bool buckets;         // Try the bucket sort before the network.
  bool for_few_rows;    // Spreads a row thinly: quicker for one row, slower for many.
};

// The first entry that holds the row is used.
inline constexpr RowShape kRowShapes[] = {
    {1, 4, 256, 6, false, false},     // 4
    {1, 8, 256, 6, false, false},     // 8
    {2, 8, 256, 6, false, false},     // 16
    {4, 8, 256, 6, false, false},     // 32
    {4, 16, 128, 10, false, false},   // 64
    {32, 4, 128, 8, false, true},     // 128
    {8, 16, 128, 10, false, false},   // 128
    {16, 16, 128, 10, false, false},  // 256
    {16, 24, 128, 8, false, false},   // 384
    {16, 32, 128, 6, false, false},   // 512
    {32, 24, 256, 4, false, false},   // 768
    {32, 32, 256, 3, false, false},   // 1,024
    {128, 12, 128, 10, true, false},  // 1,536
    {128, 16, 128, 8, true, false},   // 2,048
    {256, 12, 256, 5, true, false},   // 3,072
    {256, 16, 256, 4, true, false},   // 4,096
    {512, 12, 512, 2, true, false},   // 6,144
    {512, 16, 512, 2, true, false},   // 8,192
    {512, 24, 512, 2, true, false},   // 12,288
    {1024, 16, 1024, 1, true, false}, // 16,384
};
inline constexpr int kRowShapeCount = sizeof(kRowShapes) / sizeof(RowShape);
// Rows are few when each multiprocessor gets at most this many.
inline constexpr int kFewRowsPerMultiprocessor = 8;

// Repairing ties gives way to exact passes after this many rounds, or this many swaps by one thread.
inline constexpr int kMaxRepairRounds = 8;
inline constexpr int kMaxRepairSwapsPerItem = 1;
// The bucket sort models a row with 2^this cells, and gives way to the network if a bucket is fuller than this.
inline constexpr int kModelBits = 10;
inline constexpr int kMaxBucketLoad = 48;

// Long rows.
struct RadixShape {
  int threads;  // At least one per digit.
  int items;
  int resident_blocks;
};
inline constexpr RadixShape kLargeRadixTile = {512, 16, 2};
inline constexpr RadixShape kLargeRadixTile64 = {512, 12, 2};
inline constexpr RadixShape kSmallRadixTile = {256, 4, 4};  // For little work, or 16 KiB of shared memory.
inline constexpr int kRadixWaves = 8;                       // Rows are cut to fill the device this many times.
#ifdef TS_EMULATED_LANES
inline constexpr i64 kMaxLengthFor32BitPositions = 90'000;  // Within reach of a test.
#else
inline constexpr i64 kMaxLengthFor32BitPositions = (i64{1} << 32) - (1 << 16);  // A tile's padding fits too.
#endif

inline constexpr int kGatherThreads = 256;
inline constexpr int kGatherItems = 4;

}  // namespace ts::gpu::tuning
