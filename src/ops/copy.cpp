#include "ops/copy.h"

#include "core/dtype.h"
#include "core/overlap.h"

namespace ts {
namespace {

// A gather with no indices takes element 0 of an axis that is not there, or zeros if that axis is empty.
void gather_without_indices(const Tensor& to, const Tensor& from, i64 source_length, const Call& call) {
  Gather job = {};
  job.item_bytes = to.item_bytes;
  job.source = from.data;
  job.out = to.data;
  job.count = to.count;
  job.source_length = source_length;
  Axis axes[kMaxRank];
  for (int i = 0; i < to.rank; ++i) axes[i] = {to.shape[i], {{from.strides[i], 0, to.strides[i]}}};
  job.layout.append_in_memory_order(axes, to.rank, Gather::kOut);
  call.backend().gather(job, call.queue());
}

}  // namespace

bool check_copies(const Tensor& result, const Tensor& input) {
  require_same_dtype(result, input);
  require_same_device(result, input);
  if (!input.on_host()) {
    input.require_aligned();
    result.require_aligned();
  }
  require_no_self_overlap(result);
  return is_in_place(result, input);
}

// Axes of size 1 have stride 0, so they broadcast by themselves.
Gather lower_gather(const Tensor& x, const Tensor& indices, const Tensor& out, int axis) {
  Gather job;
  job.item_bytes = x.item_bytes;
  job.index_type = {indices.item_bytes, indices.dtype.code == TS_CODE_INT};
  job.source = x.data;
  job.indices = indices.data;
  job.out = out.data;
  job.count = out.count;
  const bool whole = axis == kFlattened || x.rank == 0;
  job.source_length = whole ? x.count : x.shape[axis];
  job.source_step = x.rank == 0 ? 0 : x.strides[whole ? 0 : axis];
  Axis axes[kMaxRank];
  for (int i = 0; i < out.rank; ++i) {
    axes[i] = {out.shape[i], {{whole || i == axis ? 0 : x.strides[i], indices.strides[i], out.strides[i]}}};
  }
  job.layout.append_in_memory_order(axes, out.rank, Gather::kOut);
  return job;
}

void copy(const Tensor& to, const Tensor& from, const Call& call) {
  gather_without_indices(to, from, 1, call);
}

void convert(const Tensor& to, const Tensor& from, const Call& call) {
  if (same_dtype(to.dtype, from.dtype)) return copy(to, from, call);
  Convert job = {make_number_format(from.name, from.dtype),
                 make_number_format(to.name, to.dtype),
                 from.data,
                 to.data,
                 to.count,
                 {}};
  Axis axes[kMaxRank];
  for (int i = 0; i < to.rank; ++i) axes[i] = {to.shape[i], {{from.strides[i], to.strides[i]}}};
  job.layout.append_in_memory_order(axes, to.rank, Convert::kOut);
  call.backend().convert(job, call.queue());
}

void fill_with_zeros(const Tensor& tensor, const Call& call) {
  if (!tensor.fills_extent()) return gather_without_indices(tensor, tensor, 0, call);
  call.backend().zero(tensor.data + tensor.extent().begin, tensor.extent().bytes(), call.queue());
}

void sort_lone_elements(const Tensor& x, const Tensor* values, const Tensor* indices, const Call& call) {
  if (values != nullptr && values->data != x.data) copy(*values, x, call);
  if (indices != nullptr) fill_with_zeros(*indices, call);
}

Tensor reshaped(const Tensor& line, const Tensor& model) {
  Tensor view = line;
  static_cast<Axes&>(view) = model;
  view.set_c_order();
  for (int axis = 0; axis < view.rank; ++axis) view.strides[axis] *= line.strides[0];
  return view;
}

}  // namespace ts
