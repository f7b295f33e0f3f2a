#include "ops/copy.h"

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

void copy(const Tensor& to, const Tensor& from, const Call& call) {
  gather_without_indices(to, from, 1, call);
}

void fill_with_zeros(const Tensor& tensor, const Call& call) {
  if (!tensor.fills_extent()) return gather_without_indices(tensor, tensor, 0, call);
  call.backend().zero(tensor.data + tensor.extent().begin, tensor.extent().bytes(), call.queue());
}

Tensor reshaped(const Tensor& line, const Tensor& model) {
  Tensor view = model;
  view.data = line.data;
  view.set_c_order();
  for (int axis = 0; axis < view.rank; ++axis) view.strides[axis] *= line.strides[0];
  return view;
}

}  // namespace ts
