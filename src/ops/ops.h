// The operations. Each checks its arguments, lowers them to a primitive, and calls a back end.
#pragma once

#include "core/tensor.h"

namespace ts {

// Either result may be null.
void sort(Tensor& x, Tensor* values, Tensor* indices, const ts_sort_options& options,
          const ts_context& context);

void take_along_axis(Tensor& x, Tensor& indices, Tensor& out, int axis, const ts_context& context);

}  // namespace ts
