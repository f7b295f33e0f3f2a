// What the planner tells the kernels of expert routing.
// Both C++ and Slang read this file.
#pragma once

#include "../common/constants.h"

#ifdef __cplusplus
namespace ts::shader {
#endif

static const uint kSumsBestTwo = 1;
static const uint kIsSigmoid = 2;
static const uint kRenormalizes = 4;

struct RouteConstants {
  Header header;
  Placement operands[4];  // The logits, the bias, the weights and the experts.
  uint shape;
  uint narrow_float;
  uint mode;
  uint k;
  uint groups;
  uint top_groups;
  uint scale_sign;
  uint scale_significand;
  uint scale_halvings;
};

#ifdef __cplusplus
}  // namespace ts::shader
#endif
