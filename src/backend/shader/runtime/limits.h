// A device's limits, as the planner may rely on them.
#pragma once

#include "tensorsort/shader.h"

namespace ts::shader {

// Throws unless the kernels can run within them. `argument` names them.
void require_workable(const ts_limits& limits, const char* argument);
ts_limits lowered(ts_limits limits, const ts_limits& wanted);
// Applies TENSORSORT_SHADER_LIMITS, and the range of the kernels' 32-bit offsets.
ts_limits in_effect(ts_limits limits);

}  // namespace ts::shader
