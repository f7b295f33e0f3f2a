#pragma once

#include "ops/operation.h"

namespace ts {

// Checks the arguments and runs the operation. Returns the length of results whose shape is only a bound.
// For `collected`, see Queue.
i64 run(const Operation& operation, const ts_arguments& given, const ts_context* context,
        ts_plan* collected = nullptr);

// These check what the caller passed.
const Operation& known(const ts_operation* operation);
ts_arguments read_arguments(const ts_arguments* given);

}  // namespace ts
