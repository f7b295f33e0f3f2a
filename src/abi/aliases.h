// Finds results that are an input, also where the two have different addresses.
#pragma once

#include <initializer_list>

#include "core/tensor.h"

namespace ts {

// Returns whether some result starts where `input` does; any may be null. If host memory is mapped twice, as
// a file may be, `input` gets the result's address first, so that the checks for overlap see it.
bool resolve_aliases(Tensor& input, std::initializer_list<const Tensor*> results, const ts_context& context);

}  // namespace ts
