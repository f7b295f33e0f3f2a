#include "backend/shader/runtime/stopwatch.h"

#include <algorithm>

namespace ts::shader {

static thread_local int wanted_repeats = 0;
static thread_local ReportTime* report_time = nullptr;

bool stopwatch_is_on() { return wanted_repeats > 0; }

void run_timed(DriverDevice& device, const ts_plan& flush, const ts_plan& plan) {
  std::vector<double> times(wanted_repeats);
  for (double& time : times) time = device.time(flush, plan);
  std::ranges::sort(times);
  report_time(nullptr, times[times.size() / 2]);
  for (const ts_dispatch& dispatch : plan.dispatches)
    report_time(dispatch.kernel, device.time({}, {{dispatch}, plan.owner}));
}

}  // namespace ts::shader

void tensorsort_time_plans(int repeats, ts::shader::ReportTime* report) {
  ts::shader::wanted_repeats = repeats;
  ts::shader::report_time = report;
}
