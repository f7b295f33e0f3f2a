#include "ops/derived_keys.h"

#include "core/dtype.h"
#include "ops/rank_rows.h"

namespace ts {

bool orders_by_magnitude(Arguments& arguments) {
  const Tensor& x = arguments.input(0);
  return arguments.integer("by") == TS_BY_ABS && make_number_format(x.name, x.dtype).is_signed;
}

Tensor magnitudes(Steps& steps, const Tensor& x) {
  const NumberFormat format = make_number_format(x.name, x.dtype);
  const Tensor source = x.rank == 0 ? x.unsqueezed() : x;
  const Tensor made = steps.scratch(format.is_float() ? x.dtype : unsigned_dtype(x.item_bytes), source);
  steps.combine({.rule = Combine::kMagnitude, .from = format}, &source, nullptr, made);
  return made;
}

Tensor masked_keys(Steps& steps, const Tensor& x, const Tensor& mask, bool descending, int nan) {
  const KeyCodec<u64> codec = make_codec(x.name, x.dtype, descending, nan);
  // Where NaNs share one key, they leave others unused at both ends.
  const bool has_spare_key = codec.is_float() && nan != TS_NAN_TOTAL;
  if (has_spare_key || x.item_bytes < 8) {
    const Tensor keys = steps.scratch(unsigned_dtype(x.item_bytes * (has_spare_key ? 1 : 2)), x);
    const u64 shift = has_spare_key && codec.collapsed_key != 0 ? ~u64{0} : 0;
    steps.combine({.rule = Combine::kMaskedKey, .constant = shift, .codec = codec}, &x, &mask, keys);
    return keys;
  }
  // Every key may occur and there is no wider type, so ranks stand in for the keys.
  const Tensor ranks = steps.scratch(unsigned_dtype(position_dtype(x.row_length()).bits / 8), x);
  rank_rows(steps, {TieMethod::kOrdinal, descending, nan}, x, ranks);
  steps.combine({.rule = Combine::kReplace, .constant = ~u64{0}}, &ranks, &mask, ranks);
  return ranks;
}

Tensor source_of_gather(Steps& steps, Arguments& arguments) {
  const Rows rows(arguments);
  const Tensor x = steps.along_last_axis(rows, rows.x);
  return arguments.overwrites(0) ? steps.packed(x) : x;
}

}  // namespace ts
