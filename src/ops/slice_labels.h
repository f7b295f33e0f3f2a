// Compares whole slices of a tensor, such as the rows of a matrix, in lexicographic order.
#pragma once

#include "ops/steps.h"

namespace ts {

// One element for each slice along `axis`. They are ordered, and equal, as the slices are. There must be at
// least one slice, and fewer than 2^31.
Tensor slice_labels(Steps& steps, const Tensor& x, int axis);

}  // namespace ts
