// Arguments that hold one number for each row.
#pragma once

#include <functional>

#include "ops/call.h"

namespace ts {

// Broadcasts to `batch` by NumPy's rule if it can. One more axis of size 1 at the end is dropped first.
void broadcast_to_rows(Tensor& numbers, std::span<const i64> batch);

// `batch` is the shape of the rows of `x`.
void check_per_row(const Tensor& numbers, const Tensor& x, std::span<const i64> batch);

// Visits each number on the host, unless the call leaves those on a GPU unchecked. `visit` gets the number as
// row 0 of a PerRow, and its row in C order.
void inspect_per_row(const Tensor& numbers, const Call& call,
                     const std::function<void(const PerRow&, i64)>& visit);

}  // namespace ts
