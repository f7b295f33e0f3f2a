// Orders that no KeyCodec expresses: by magnitude, and under a mask. An operation makes other keys for them,
// orders those, and gathers its elements.
#pragma once

#include "ops/steps.h"

namespace ts {

// Whether the option "by" asks for it, and it differs from the usual order of the first input.
bool orders_by_magnitude(Arguments& arguments);

// Floats keep their type, and signed integers become unsigned. The result has at least one axis.
Tensor magnitudes(Steps& steps, const Tensor& x);

// Unsigned keys, in the order of `x`, which are all ones where the mask is false and nowhere else.
Tensor masked_keys(Steps& steps, const Tensor& x, const Tensor& mask, bool descending, int nan);

// The first input's rows, along the last axis. They are a copy if a result will overwrite them.
Tensor source_of_gather(Steps& steps, Arguments& arguments);

}  // namespace ts
