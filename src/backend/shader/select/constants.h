// What the planner tells the kernels of top-k.
// Both C++ and Slang read this file.
#pragma once

#include "../elementwise/constants.h"  // For the flags in `mode`.

#ifdef __cplusplus
namespace ts::shader {
#endif

static const uint kMaxBitonicK = 8;  // A thread's items.
static const uint kMaxRanked = 256;  // Radix select sorts up to this many results, in quadratic time.

// A min tree's build first takes the least of 2^this neighbouring elements, or words of them, in one thread.
static const uint kReadsPerSlotBits = 2;
// The rows are narrow and contiguous, and start at whole words. As a trait, this is kIsContiguous.
static const uint kReadsWords = 256;

// `fans` has this many bits for each level of a min tree, from level 0 on: log2 of its keys in a group of the
// level above. The top level has 0.
static const uint kFanFieldBits = 3;
inline uint fan_bits_of(uint fans, uint level) { return fans >> kFanFieldBits * level & 7; }

inline uint level_length(uint length, uint fans, uint level) {
  for (uint below = 0; below < level; ++below) {
    const uint bits = fan_bits_of(fans, below);
    length = (length + (1U << bits) - 1) >> bits;
  }
  return length;
}

// A row's tree holds levels 1, 2 and so on, back to back.
inline uint keys_up_to_level(uint length, uint fans, uint last) {
  uint keys = 0;
  for (uint level = 1; level <= last; ++level) keys += level_length(length, fans, level);
  return keys;
}

struct SelectConstants {
  Header header;
  Placement operands[4];  // The rows, their lengths, the values and the indices.
  Order order;
  uint shape;  // Its row bits: log2 of a row's threads for bitonic top-k, or the level that a build reads.
  uint mode;
  uint k;
  uint fans;
  uint trees;       // Where in the table they start.
  uint first_row;   // Of this dispatch. For bitonic top-k, the number of rows instead.
  uint filler_low;  // For the slots that a short row leaves over.
  uint filler_high;
};

static const uint kShiftsRows = 0;
static const uint kClampsLengths = 1;
static const uint kAddsStarts = 2;

struct ShiftConstants {
  Header header;
  Placement operands[4];  // The rows or their lengths, the starts, and the result.
  uint count;
  uint mode;
  uint row_length;
  uint source_is_signed;
  uint starts_are_signed;
};

#ifdef __cplusplus
}  // namespace ts::shader
#endif
