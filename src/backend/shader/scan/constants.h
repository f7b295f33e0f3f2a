// What the planner tells the kernels of the scans.
// Both C++ and Slang read this file.
#pragma once

#include "../common/constants.h"

#ifdef __cplusplus
namespace ts::shader {
#endif

static const uint kIsExclusive = 1;
static const uint kOnlyTotals = 2;  // Write one result for each piece.
static const uint kBuildsTree = 4;  // Write the Fenwick tree of each piece, not its running results.
static const uint kInputIsSigned = 8;
static const uint kInputIsBool = 16;

struct ScanConstants {
  Header header;
  Placement operands[4];  // The input, the Fenwick tree of its pieces' totals, and the result.
  Order order;
  uint shape;
  uint mode;
  uint narrow_float;
  uint empty_low;
  uint empty_high;
  uint first_piece;  // In the whole row.
};

#ifdef __cplusplus
}  // namespace ts::shader
#endif
