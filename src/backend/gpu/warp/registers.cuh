// Sorting networks on one thread's words.
#pragma once

#include "backend/gpu/lanes/lanes.cuh"
#include "core/sorting_network.h"

namespace ts::gpu {

TS_DEVICE void order(u32& low, u32& high) {
  const u32 least = lesser(low, high);
  high = greater(low, high);
  low = least;
}

template <class Plan, int... kSteps>
TS_DEVICE void run_steps(u32* words, std::integer_sequence<int, kSteps...> /*steps*/) {
  (order(words[kLowWire<Plan, kSteps>], words[kHighWire<Plan, kSteps>]), ...);
}

template <class Plan>
TS_DEVICE void run_network(u32* words) {
  run_steps<Plan>(words, std::make_integer_sequence<int, kComparators<Plan>>{});
}

}  // namespace ts::gpu
