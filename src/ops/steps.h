// Runs a sequence of primitives with scratch tensors. The sequence is written once and run twice: first only
// to size its workspace.
#pragma once

#include "ops/call.h"
#include "ops/rows.h"

namespace ts {

struct SearchRule {
  bool right = false;
  bool descending = false;
  int nan = TS_NAN_LARGEST;
};

// Unless an axis is named, tensors have at least one, and the work is along the last.
class Steps {
 public:
  // For sizing.
  explicit Steps(Call& call) : call_(call) {}
  // For running what was sized.
  Steps(const Steps& sizing, void* workspace);

  [[nodiscard]] bool is_sizing() const { return is_sizing_; }
  // Whether results of earlier steps are there to be read.
  [[nodiscard]] bool has_data() const { return !is_sizing_ && !call_.is_query(); }
  [[nodiscard]] size_t workspace_bytes() const;
  [[nodiscard]] Primitives& primitives() const { return call_.primitives(); }
  [[nodiscard]] const Queue& queue() const { return call_.queue(); }

  // In C order, with the rows of `model`.
  Tensor scratch(ts_dtype dtype, const Tensor& model, i64 length);
  Tensor scratch(ts_dtype dtype, const Tensor& model) { return scratch(dtype, model, model.row_length()); }
  // A scratch tensor with the elements of `x`.
  Tensor packed(const Tensor& x);
  // `x` as one axis: itself, or else a copy.
  Tensor flattened(const Tensor& x);
  // A tensor with the shape of `rows.x`, with those rows along its last axis.
  Tensor along_last_axis(const Rows& rows, const Tensor& x) {
    return rows.flatten ? flattened(x) : x.with_last_axis(rows.axis);
  }
  PerRow per_row(const Tensor* numbers);
  // A tensor whose rows lie evenly apart, as row_view() needs: `x` itself, or else a copy.
  Tensor even_input(const Tensor& x);
  // The same for a result, which deliver() then copies if it is not the result itself.
  Tensor even_result(const Tensor& result) {
    return has_even_rows(result) ? result : scratch(result.dtype, result);
  }
  void deliver(const Tensor& result, const Tensor& written);

  template <class Job>
  void run(void (Primitives::*primitive)(const Job&, const Queue&), const Job& job) {
    if (!is_sizing_) (primitives().*primitive)(job, queue());
  }
  template <class Job>
  void run(size_t (Primitives::*workspace)(const Job&, const Queue&) const,
           void (Primitives::*primitive)(const Job&, void*, const Queue&), const Job& job) {
    if (!is_sizing_) return (primitives().*primitive)(job, top(), queue());
    most_ = greater<u64>(most_, used_ + (primitives().*workspace)(job, queue()));
  }

  // Either result may be null.
  void sort(const KeyCodec<u64>& codec, const Tensor& x, const Tensor* values, const Tensor* indices);
  void sort(const SortRows& job);
  // Sorts one row of keys in place, and moves a payload with them.
  void sort_pairs(const FieldCodec<u64>& field, const Tensor& keys, const Tensor& payload, const Tensor& out);
  void gather(const Tensor& x, const Tensor& indices, const Tensor& out);
  // Both have the same shape.
  void copy(const Tensor& to, const Tensor& from);
  // The same between any two key types, except from a float to an integer.
  void convert(const Tensor& to, const Tensor& from);
  // Fills `out`. Both have one axis.
  void derive(Derive::Rule rule, const Tensor& input, const Tensor& out, i64 limit = 0);
  void fill_with_zeros(const Tensor& tensor);
  // `job` has its rule and constants. The others have the axes of `out`, and may be null.
  void combine(Combine job, const Tensor* first, const Tensor* second, const Tensor& out);
  // Where `values` would go in the rows of `sorted`, which has one axis or else those of the other two.
  void search(const Tensor& sorted, const Tensor& values, const Tensor& out, const SearchRule& rule);

  // The scratch tensors that are made while it lives end with it.
  class Scope {
   public:
    explicit Scope(Steps& steps) : steps_(steps), used_(steps.used_) {}
    ~Scope() {
      steps_.most_ = greater(steps_.most_, steps_.used_);
      steps_.used_ = used_;
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    Steps& steps_;
    u64 used_;
  };

 private:
  // Of each scratch tensor and each primitive's workspace: any device's binding alignment, and any vector's.
  static constexpr size_t kAlignment = 256;

  [[nodiscard]] char* top() const { return reinterpret_cast<char*>(first_ + used_); }

  Call& call_;
  bool is_sizing_ = true;
  std::uintptr_t first_ = kAlignment;  // Any address will do for sizing.
  u64 used_ = 0;
  u64 most_ = 0;
};

// Calls `body` with Steps, to size the workspace and then to run.
template <class Body>
void compose(Call& call, Body body) {
  Steps sizing(call);
  body(sizing);
  if (!call.reserve_workspace(sizing.workspace_bytes())) return;
  Steps steps(sizing, call.workspace());
  body(steps);
}

// The narrowest index type that numbers `length` elements.
ts_dtype position_dtype(i64 length);
// The order of unsigned integers, and so of ordered keys and of positions.
KeyCodec<u64> unsigned_order(const Tensor& tensor);

}  // namespace ts
