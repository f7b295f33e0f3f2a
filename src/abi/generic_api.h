#pragma once

#include "ops/operation.h"

namespace ts {

// Checks the arguments and runs the operation. Returns the length of results whose shape is only a bound.
i64 run(const Operation& operation, const ts_arguments& given, const ts_context* context);

}  // namespace ts
