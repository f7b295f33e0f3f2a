// The device-side assertions, for calls that cannot wait to report a bad argument.
#pragma once

#include "backend/gpu/lanes/lanes.cuh"
#include "backend/jobs.h"

namespace ts::gpu {

TS_DEVICE void fail_assertion(Validate::Argument argument) {
  lanes::fail_assertion(
      argument == Validate::kIndices   ? "tensorsort: indices must lie within the axis of x"
      : argument == Validate::kOffsets ? "tensorsort: offsets must lie within x, and not decrease"
      : argument == Validate::kLengths ? "tensorsort: lengths must be from 0 to the length of the axis"
      : argument == Validate::kStarts  ? "tensorsort: starts must be from 0 to the length of the axis"
      : argument == Validate::kCount   ? "tensorsort: count must be from 0 to the number of keys"
      : argument == Validate::kRanks   ? "tensorsort: k must be from 1 to the length of the axis"
                                       : "tensorsort: history must hold token ids, or -1");
}

}  // namespace ts::gpu
