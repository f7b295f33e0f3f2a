// The rule on shared memory: a result is an input itself, or shares no byte with it.
#pragma once

#include "core/tensor.h"

namespace ts {

// Whether both visit the same addresses in the same C order.
bool same_elements(const Tensor& a, const Tensor& b);

void require_no_self_overlap(const Tensor& result);
void require_disjoint(const Tensor& result, const Tensor& other);

}  // namespace ts
