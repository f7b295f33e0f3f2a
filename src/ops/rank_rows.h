// Numbers the elements of each row by their order, from 1.
#pragma once

#include "ops/steps.h"

namespace ts {

struct Ranking {
  TieMethod method;
  bool descending = false;
  int nan = TS_NAN_LARGEST;
};

// Works along the last axis. `out` holds floats for kAverage, and otherwise integers of 32 or 64 bits.
void rank_rows(Steps& steps, const Ranking& ranking, const Tensor& x, const Tensor& out);

}  // namespace ts
