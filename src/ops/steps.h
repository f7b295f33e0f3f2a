// Operations made of several primitives. Each is written once, and run twice: first only to size its
// workspace.
#pragma once

#include "ops/call.h"

namespace ts {

// Tensors have at least one axis, and the work is along the last.
class Steps {
 public:
  explicit Steps(Call& call) : call_(call) {}
  Steps(Call& call, void* workspace);

  [[nodiscard]] bool is_sizing() const { return is_sizing_; }
  [[nodiscard]] size_t workspace_bytes() const;
  [[nodiscard]] Primitives& backend() const { return call_.backend(); }
  [[nodiscard]] Device& device() const { return call_.device(); }
  [[nodiscard]] const Queue& queue() const { return call_.queue(); }

  // In C order, with the rows of `model`.
  Tensor scratch(ts_dtype dtype, const Tensor& model, i64 length);
  Tensor scratch(ts_dtype dtype, const Tensor& model) { return scratch(dtype, model, model.row_length()); }
  // `x` as one axis: itself, or else a copy.
  Tensor line(const Tensor& x);
  PerRow per_row(const Tensor* numbers);

  template <class Job>
  void run(void (Primitives::*primitive)(const Job&, const Queue&), const Job& job) {
    if (!is_sizing_) (backend().*primitive)(job, queue());
  }
  template <class Job>
  void run(size_t (Primitives::*workspace)(const Job&, const Queue&) const,
           void (Primitives::*primitive)(const Job&, void*, const Queue&), const Job& job) {
    if (!is_sizing_) return (backend().*primitive)(job, top(), queue());
    most_ = greater(most_, used_ + (backend().*workspace)(job, queue()));
  }

  // Either result may be null.
  void sort(const KeyCodec<u64>& codec, const Tensor& x, const Tensor* values, const Tensor* indices);
  // Sorts one line of keys in place, and moves a payload with them.
  void sort_pairs(const FieldCodec<u64>& field, const Tensor& keys, const Tensor& payload, const Tensor& out);
  void gather(const Tensor& x, const Tensor& indices, const Tensor& out);
  void copy(const Tensor& to, const Tensor& from);

 private:
  // No two parts share a block of any device's binding alignment.
  static constexpr size_t kAlignment = 256;

  [[nodiscard]] char* top() const { return reinterpret_cast<char*>(first_ + used_); }

  Call& call_;
  bool is_sizing_ = true;
  std::uintptr_t first_ = kAlignment;  // Any address will do for sizing.
  size_t used_ = 0;
  size_t most_ = 0;
};

// Calls `body` with Steps, and finishes the call.
template <class Body>
void compose(Call& call, Body body) {
  Steps sizing(call);
  body(sizing);
  if (call.answer_query(sizing.workspace_bytes())) return;
  Steps steps(call, call.workspace(sizing.workspace_bytes()));
  body(steps);
  call.finish();
}

// The narrowest index type that numbers `length` elements.
ts_dtype position_dtype(i64 length);
// The order of unsigned integers, and so of ordered keys and of positions.
KeyCodec<u64> unsigned_order(const Tensor& tensor);

}  // namespace ts
