// Finds the pipelines that a call needs at any length in a range, by planning it at many of them.
#pragma once

#include "ops/operation.h"

namespace ts {

// Does what ts_context's `prepare_from` asks for. `device` is the first input's.
void prepare(const Operation& operation, const ts_arguments& given, const ts_context& context,
             ts_device device);

}  // namespace ts
