// What the planner tells the kernels of transposes, gathers, elementwise maps and zeroing.
// Both C++ and Slang read this file.
#pragma once

#include "../common/constants.h"

#ifdef __cplusplus
namespace ts::shader {
#endif

struct TransposeConstants {
  Header header;
  Placement operands[4];
};

struct GatherConstants {
  Header header;  // `length` is the number of results, and `rows` that of the axes.
  GatherAxis axes[4];
  GatherAxis starts;  // Its `size` is the gathered axis's step.
  uint source_length_low;
  uint source_length_high;
  uint window_low;  // The part of the gathered axis that is bound.
  uint window_high;
  uint window_length;
  uint is_signed;
  uint counts;  // An iota: each result is its own number plus `window_low`.
};

static const uint kIsSigned = 1;    // The integers in the second source, or for a clamp in the source.
static const uint kWritesKeys = 2;  // Instead of values.
static const uint kClamps = 4;
static const uint kSubtracts = 8;
static const uint kRanks = 16;  // The results are sorted.
static const uint kConverts = 32;
static const uint kValidates = 64;  // That filler <= source <= bound, and source <= second source.
// With kSubtracts: what the difference lacks to be a multiple of the bound. With kValidates: the second
// source holds starts instead, each of which lowers the bound.
static const uint kFindsRoom = 128;

struct ElementwiseConstants {
  Header header;
  Placement operands[4];  // The input, the next input or the lengths, the values and the indices.
  Order order;
  uint mode;
  uint count;
  uint bound_low;  // A clamp's limit, or else the first column.
  uint bound_high;
  uint filler_low;  // For the slots that a short row leaves over.
  uint filler_high;
  uint bad_status;  // What a failed validation stores in the result.
};

struct ZeroConstants {
  Header header;
  uint start;
};

#ifdef __cplusplus
}  // namespace ts::shader
#endif
