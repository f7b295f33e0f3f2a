// Gathers, and copies between layouts, on a call's back end.
#pragma once

#include "ops/call.h"

namespace ts {

// For a result whose elements are copies of `input`'s, of any type. Returns whether it is `input` itself.
bool check_copies(const Tensor& result, const Tensor& input);

// As an axis: all of a source that one stride walks.
inline constexpr int kFlattened = -1;

Gather lower_gather(const Tensor& x, const Tensor& indices, const Tensor& out, int axis);

// Both have the same shape.
void copy(const Tensor& to, const Tensor& from, const Call& call);

// The same between any two key types, except from a float to an integer.
void convert(const Tensor& to, const Tensor& from, const Call& call);

void fill_with_zeros(const Tensor& tensor, const Call& call);
// Sorts rows of one element. Either result may be null.
void sort_lone_elements(const Tensor& x, const Tensor* values, const Tensor* indices, const Call& call);

// A tensor of one axis, seen in the shape of `model`.
Tensor reshaped(const Tensor& line, const Tensor& model);

}  // namespace ts
