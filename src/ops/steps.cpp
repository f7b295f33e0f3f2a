#include "ops/steps.h"

#include <tuple>

#include "core/addressable.h"
#include "core/dtype.h"

namespace ts {
namespace {

// A copy, or without `from` a fill with zeros. As a gather with no indices, it takes element 0 of an axis of
// length 1, or else is out of range of an empty one.
Gather copying(const void* from, void* to, int item_bytes, i64 count) {
  Gather job = {};
  job.item_bytes = item_bytes;
  job.source = from != nullptr ? from : to;
  job.out = to;
  job.count = count;
  job.source_length = from != nullptr ? 1 : 0;
  return job;
}

}  // namespace

Steps::Steps(const Steps& sizing, void* workspace)
    : call_(sizing.call_),
      is_sizing_(false),
      first_(round_up(reinterpret_cast<std::uintptr_t>(workspace), kAlignment)) {}

size_t Steps::workspace_bytes() const {
  const u64 bytes = greater(most_, used_);
  return bytes == 0 ? 0 : addressable(bytes + kAlignment);
}

Tensor Steps::scratch(ts_dtype dtype, const Tensor& model, i64 length) {
  Tensor made = model;
  made.dtype = dtype;
  made.item_bytes = dtype.bits / 8;
  made.count = model.count / model.row_length() * length;
  made.shape[made.rank - 1] = length;
  made.set_c_order();
  made.data = top();
  used_ += round_up<u64>(made.count * made.item_bytes, kAlignment);
  return made;
}

Tensor Steps::packed(const Tensor& x) {
  const Tensor made = scratch(x.dtype, x);
  copy(made, x);
  return made;
}

Tensor Steps::flattened(const Tensor& x) {
  Tensor flat = x;
  if (flat.flatten()) return flat;
  flat = packed(x);
  flat.flatten();
  return flat;
}

PerRow Steps::per_row(const Tensor* numbers) {
  if (numbers == nullptr) return {};
  const Tensor flat = flattened(*numbers);
  return {flat.data, flat.strides[0], {flat.item_bytes, flat.is_signed()}};
}

Tensor Steps::even_input(const Tensor& x) {
  const Tensor even = even_result(x);
  deliver(even, x);
  return even;
}

void Steps::deliver(const Tensor& result, const Tensor& written) {
  if (!has_even_rows(result) || !has_even_rows(written)) copy(result, written);
}

void Steps::sort(const KeyCodec<u64>& codec, const Tensor& x, const Tensor* values, const Tensor* indices) {
  sort(last_axis_rows(codec, x, values, indices));
}

void Steps::sort(const SortRows& job) {
  if (job.length > 1 || job.rows == 1)
    return run(&Primitives::sort_rows_workspace, &Primitives::sort_rows, job);
  // Rows of one element are sorted already: their values are a copy, and their indices zeros.
  const auto write = [&](int operand, const void* from, void* to, int item_bytes) {
    Gather copy = copying(from, to, item_bytes, job.rows);
    for (const Axis& axis : std::span(job.layout.axes, job.layout.rank))
      copy.layout.append(
          {axis.size, {{axis.stride.of[from != nullptr ? 0 : operand], 0, axis.stride.of[operand]}}});
    run(&Primitives::gather, copy);
  };
  if (job.values != nullptr && job.values != job.input)
    write(SortRows::kValues, job.input, job.values, job.key_bytes);
  if (job.indices == nullptr || is_sizing_) return;
  job.indices_gapless ? primitives().zero(job.indices, job.rows * job.index_bytes, queue())
                      : write(SortRows::kIndices, nullptr, job.indices, job.index_bytes);
}

void Steps::sort_pairs(const FieldCodec<u64>& field, const Tensor& keys, const Tensor& payload,
                       const Tensor& out) {
  run(&Primitives::sort_pairs_workspace, &Primitives::sort_pairs,
      SortPairs{field, payload.data, payload.strides[0], one_row(field.whole, keys, keys, &out, true)});
}

void Steps::gather(const Tensor& x, const Tensor& indices, const Tensor& out) {
  run(&Primitives::gather, gather_along(x.rank - 1, x, indices, out));
}

void Steps::copy(const Tensor& to, const Tensor& from) {
  Gather job = copying(from.data, to.data, to.item_bytes, to.count);
  lay_out_rows({&from, nullptr, &to}, kNoAxis, Gather::kOut, job.layout);
  run(&Primitives::gather, job);
}

void Steps::convert(const Tensor& to, const Tensor& from) {
  if (same_dtype(to.dtype, from.dtype)) return copy(to, from);
  Convert job = {make_number_format(from.name, from.dtype),
                 make_number_format(to.name, to.dtype),
                 from.data,
                 to.data,
                 to.count,
                 {}};
  lay_out_rows({&from, &to, nullptr}, kNoAxis, Convert::kOut, job.layout);
  run(&Primitives::convert, job);
}

void Steps::derive(Derive::Rule rule, const Tensor& input, const Tensor& out, i64 limit) {
  run(&Primitives::derive, Derive{rule,
                                  {input.item_bytes, input.is_signed()},
                                  out.item_bytes,
                                  input.data,
                                  input.strides[0],
                                  out.data,
                                  out.strides[0],
                                  out.count,
                                  limit});
}

void Steps::fill_with_zeros(const Tensor& tensor) {
  if (is_sizing_ || tensor.count == 0) return;
  if (tensor.fills_extent())
    return primitives().zero(tensor.data + tensor.extent().begin, tensor.extent().bytes(), queue());
  Gather job = copying(nullptr, tensor.data, tensor.item_bytes, tensor.count);
  lay_out_rows({&tensor, nullptr, &tensor}, kNoAxis, Gather::kOut, job.layout);
  run(&Primitives::gather, job);
}

void Steps::combine(Combine job, const Tensor* first, const Tensor* second, const Tensor& out) {
  if (first != nullptr)
    std::tie(job.first, job.bytes[Combine::kFirst]) = std::pair(first->data, first->item_bytes);
  if (second != nullptr)
    std::tie(job.second, job.bytes[Combine::kSecond]) = std::pair(second->data, second->item_bytes);
  job.out = out.data;
  job.bytes[Combine::kOut] = out.item_bytes;
  job.count = out.count;
  lay_out_rows({first, second, &out}, kNoAxis, Combine::kOut, job.layout);
  run(&Primitives::combine, job);
}

void Steps::search(const Tensor& sorted, const Tensor& values, const Tensor& out, const SearchRule& rule) {
  if (sorted.row_length() == 0) return fill_with_zeros(out);
  Search job;
  job.codec = make_codec(sorted.name, sorted.dtype, rule.descending, rule.nan);
  job.key_bytes = sorted.item_bytes;
  job.index_bytes = out.item_bytes;
  job.right = rule.right;
  job.sorted = sorted.data;
  job.values = values.data;
  job.out = out.data;
  job.count = out.count;
  job.length = sorted.row_length();
  job.step = sorted.strides[sorted.rank - 1];
  job.converts = !same_dtype(values.dtype, sorted.dtype);
  job.descending = rule.descending;
  job.nan_sign = rule.nan == TS_NAN_TOTAL ? 0 : rule.nan == TS_NAN_LAST && rule.descending ? -1 : 1;
  job.value_format = make_number_format(values.name, values.dtype);
  job.sorted_format = make_number_format(sorted.name, sorted.dtype);
  Tensor row_starts = sorted;
  --row_starts.rank;
  lay_out_rows({&row_starts, &values, &out}, kNoAxis, Search::kOut, job.layout);
  run(&Primitives::search, job);
}

ts_dtype position_dtype(i64 length) {
  return {TS_CODE_INT, static_cast<u8>(length > INT32_MAX ? 64 : 32), 1};
}

KeyCodec<u64> unsigned_order(const Tensor& tensor) {
  return make_codec(tensor.name, unsigned_dtype(tensor.item_bytes), false, TS_NAN_LARGEST);
}

}  // namespace ts
