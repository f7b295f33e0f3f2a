#include "ops/steps.h"

#include "core/dtype.h"
#include "ops/copy.h"
#include "ops/rows.h"

namespace ts {

Steps::Steps(Call& call, void* workspace)
    : call_(call),
      is_sizing_(false),
      first_(round_up(reinterpret_cast<std::uintptr_t>(workspace), kAlignment)) {}

size_t Steps::workspace_bytes() const {
  const size_t bytes = greater(most_, used_);
  return bytes == 0 ? 0 : bytes + kAlignment;
}

Tensor Steps::scratch(ts_dtype dtype, const Tensor& model, i64 length) {
  Tensor made = model;
  made.dtype = dtype;
  made.item_bytes = dtype.bits / 8;
  made.count = model.count / model.row_length() * length;
  made.shape[made.rank - 1] = length;
  made.set_c_order();
  made.data = top();
  used_ += round_up<size_t>(made.count * made.item_bytes, kAlignment);
  return made;
}

Tensor Steps::line(const Tensor& x) {
  Tensor flat = x;
  if (flat.flatten()) return flat;
  flat = scratch(x.dtype, x);
  copy(flat, x);
  flat.flatten();
  return flat;
}

PerRow Steps::per_row(const Tensor* numbers) {
  if (numbers == nullptr) return {};
  const Tensor flat = line(*numbers);
  return {flat.data, flat.strides[0], {flat.item_bytes, flat.dtype.code == TS_CODE_INT}};
}

void Steps::sort(const KeyCodec<u64>& codec, const Tensor& x, const Tensor* values, const Tensor* indices) {
  if (x.row_length() == 1 && x.count > 1)
    return is_sizing_ ? void() : sort_lone_elements(x, values, indices, call_);
  run(&Primitives::sort_rows_workspace, &Primitives::sort_rows, last_axis_rows(codec, x, values, indices));
}

void Steps::sort_pairs(const FieldCodec<u64>& field, const Tensor& keys, const Tensor& payload,
                       const Tensor& out) {
  run(&Primitives::sort_pairs_workspace, &Primitives::sort_pairs,
      SortPairs{field, payload.data, payload.strides[0], one_row(field.whole, keys, keys, &out, true)});
}

void Steps::gather(const Tensor& x, const Tensor& indices, const Tensor& out) {
  run(&Primitives::gather, lower_gather(x, indices, out, x.rank - 1));
}

void Steps::copy(const Tensor& to, const Tensor& from) {
  if (!is_sizing_) ts::copy(to, from, call_);
}

ts_dtype position_dtype(i64 length) {
  return {TS_CODE_INT, static_cast<u8>(length > INT32_MAX ? 64 : 32), 1};
}

KeyCodec<u64> unsigned_order(const Tensor& tensor) {
  return make_codec(tensor.name, unsigned_dtype(tensor.item_bytes), false, TS_NAN_LARGEST);
}

}  // namespace ts
