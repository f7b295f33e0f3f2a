// The planner's thresholds; the kernels' shapes are in variants.py. Tuned on an H100.
#pragma once

#include "core/base.h"

namespace ts::shader::tuning {

// A job of at most this many elements cannot fill a device, and gives each thread as little as it can.
inline constexpr i64 kFewElements = 1 << 20;

// More runs at once save passes, but each costs a search for every piece.
inline constexpr i64 kMaxWays = 128;
// A piece draws at least this many elements from each run, on average.
inline constexpr i64 kMinStretch = 16;
// Merged pieces leave this share of a tile free, so that their cuts need not be exact.
inline constexpr i64 kSlackShare = 32;

// With fewer pieces, the launch that cuts a few of them first costs more than it saves.
inline constexpr i64 kMinPiecesForMarks = 2048;
// Beside merging a slot, the cost of sorting it at first, and of one thread's search for a cut.
inline constexpr double kFirstPassCost = 0.8;
inline constexpr double kSearchCost = 10;

// Rows this long are sorted by digits if merging would take as many passes. In a large job on WebGPU, a merge
// counts as that many.
inline constexpr i64 kMinDigitLength = 8193;
inline constexpr int kWebGpuMergeCost = 2;
// Where counts are all that is needed, this many workgroups make them, each for at most that many elements.
inline constexpr i64 kEnoughCounters = 2048;
inline constexpr i64 kMaxCountedStretch = 1 << 16;

// Segments merge fewer at once, since most have few runs.
inline constexpr i64 kSegmentWays = 32;

// Where rows lie side by side in memory, a tile takes this many if it can.
inline constexpr i64 kBand = 32;

// Shorter rows are sorted, unless a team of threads can select from them. In a large job each thread of a
// team takes this many batches.
inline constexpr i64 kMinSelectedLength = 513;
inline constexpr i64 kTeamBatches = 4;
inline constexpr int kMaxFanBits = 7;
// Longer rows are sampled by the largest workgroup.
inline constexpr i64 kMaxShortSample = 4096;
// From this length on, workgroups share each row until there are this many. That takes a dispatch for each
// pass.
inline constexpr i64 kMinSharedSample = 16'384;
inline constexpr i64 kEnoughSamplers = 256;

// Host data travels in parts of at most this many bindings, so lowered limits force that too.
inline constexpr u64 kMaxBindingsInTrip = 64;

// An axis shorter than this is not worth the place of a longer one in a kernel.
inline constexpr i64 kShortAxis = 8;

}  // namespace ts::shader::tuning
