// Finds the pipelines that a call needs at any length in a range, by planning it at many of them.
#pragma once

#include "backend/shader_backend.h"
#include "ops/operation.h"

namespace ts {

// Returns one dispatch for each pipeline. In a workspace query, it stores a size for all lengths instead.
ts_plan pipelines_of(const Operation& operation, const ts_arguments& given, i64 shortest,
                     const ts_context& context);

}  // namespace ts
