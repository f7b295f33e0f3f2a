// For the benchmark: times on the device the plans that run on a device of our own. No part of the API.
#pragma once

#include "backend/shader/runtime/driver.h"

namespace ts::shader {

// `kernel` is null for a whole plan.
using ReportTime = void(const char* kernel, double seconds);

inline constexpr size_t kFlushedBytes = 256 << 20;  // Larger than any cache.

bool stopwatch_is_on();
// Runs the plan several times, each after `flush`, and reports the median; then each dispatch's time.
void run_timed(DriverDevice& device, const ts_plan& flush, const ts_plan& plan);

}  // namespace ts::shader

// Holds for the calling thread, until `repeats` is 0. A plan must not overwrite its own input.
extern "C" TS_API void tensorsort_time_plans(int repeats, ts::shader::ReportTime* report);
