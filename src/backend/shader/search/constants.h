// What the planner tells the kernels of binary search and run-length encoding.
// Both C++ and Slang read this file.
#pragma once

#include "../common/constants.h"

#ifdef __cplusplus
namespace ts::shader {
#endif

static const uint kIsRight = 1;
static const uint kAddsUp = 2;  // An earlier window of the sorted row has left its count in the result.
static const uint kConvertsValues = 4;
static const uint kDescends = 8;
static const uint kNanIsHighest = 16;  // Among integers. With neither of these, a NaN's sign decides.
static const uint kNanIsLowest = 32;

struct SearchConstants {
  Header header;  // These three are as for a gather, with the sought values for indices.
  GatherAxis axes[4];
  GatherAxis starts;
  Order order;
  uint window_length;
  uint mode;
  uint first_low;  // Without values, each result seeks its own number plus this.
  uint first_high;
};

static const uint kCountsRuns = 1;
static const uint kWritesNumbers = 2;  // Instead of starts.
static const uint kStartsRow = 4;
static const uint kEndsRow = 8;

struct RunsConstants {
  Header header;
  // In: the sorted row, from one element earlier, and `by_tile`. Out: values or counts; starts or numbers.
  Placement operands[4];
  Order order;
  uint shape;
  uint mode;
  uint first_low;  // The first element's position.
  uint first_high;
  uint runs_low;  // The runs that start before it.
  uint runs_high;
};

#ifdef __cplusplus
}  // namespace ts::shader
#endif
