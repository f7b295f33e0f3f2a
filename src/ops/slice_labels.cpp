// Doubling (Karp, Miller and Rosenberg, 1972): each round joins neighbouring columns of 32-bit words into
// one of 64 bits, and replaces that by its dense ranks. So wide slices take few sorts, of twice the input in
// all.
#include "ops/slice_labels.h"

#include <bit>

#include "core/dtype.h"
#include "ops/rank_rows.h"

namespace ts {
namespace {

// A matrix with a row for each slice, padded with zeros to an even width.
Tensor word_matrix(Steps& steps, const Tensor& labels, i64 width) {
  Tensor words = steps.scratch(unsigned_dtype(4), labels.unsqueezed(), round_up(width, 2));
  if (width % 2 == 1) steps.fill_with_zeros(words.slice(1, width, 1));
  return words;
}

Tensor as_pairs(Tensor words) {
  words.dtype = unsigned_dtype(8);
  words.item_bytes = 8;
  words.shape[1] /= 2;
  words.count /= 2;
  words.set_c_order();
  return words;
}

// The matrix in the shape of `slices`, whose last axis numbers them. A slice's elements lie in reverse, so
// that the earlier of two neighbours is the high half of their pair.
Tensor reversed_view(const Tensor& words, const Tensor& slices, i64 width) {
  static_assert(std::endian::native == std::endian::little);
  Tensor view = words;
  static_cast<Axes&>(view) = slices;
  view.count = slices.count;
  view.data += (width - 1) * words.item_bytes;
  view.strides[view.rank - 1] = words.row_length();
  i64 stride = -1;
  for (int axis = view.rank - 2; axis >= 0; --axis) {
    view.strides[axis] = stride;
    stride *= view.shape[axis];
  }
  return view;
}

}  // namespace

Tensor slice_labels(Steps& steps, const Tensor& x, int axis) {
  const Tensor slices = x.with_last_axis(axis);
  Tensor line = slices;
  line.rank = 1;
  line.count = line.shape[0] = slices.row_length();
  line.strides[0] = slices.strides[slices.rank - 1];
  i64 width = slices.count / line.count;
  if (width == 1) return line;
  if (width == 0) {
    line = steps.scratch(kInt32, line);
    steps.fill_with_zeros(line);
    return line;
  }
  Tensor words = word_matrix(steps, line, width);
  const Tensor keys = reversed_view(words, slices, width);
  if (x.item_bytes == 8) {
    rank_rows(steps, {TieMethod::kDense}, slices, keys);
  } else {
    const KeyCodec<u64> codec = make_codec(x.name, x.dtype, false, TS_NAN_LARGEST);
    steps.combine({.rule = Combine::kMaskedKey, .marker = 1, .codec = codec}, &slices, nullptr, keys);
  }
  while ((width = ceil_div(width, 2)) > 1) {
    const Tensor pairs = as_pairs(words);
    words = word_matrix(steps, line, width);
    rank_rows(steps, {TieMethod::kDense}, pairs.with_last_axis(0),
              words.slice(1, 0, width).with_last_axis(0));
  }
  return steps.flattened(as_pairs(words));
}

}  // namespace ts
