// What all operations share: the choice of back end, the workspace, and the trip of host data to a GPU.
#pragma once

#include <vector>

#include "backend/backend.h"
#include "core/tensor.h"

namespace ts {

class Call {
 public:
  // `data` is the operation's first input; all its tensors are on the same device.
  Call(const ts_context& context, const Tensor& data);
  ~Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  [[nodiscard]] Primitives& backend() const { return *primitives_; }
  [[nodiscard]] Device& device() const { return *backend_; }
  [[nodiscard]] const Queue& queue() const { return queue_; }
  // Whether the data is on the host and the back end is not.
  [[nodiscard]] bool travels() const { return travels_; }
  [[nodiscard]] const ts_context& context() const { return context_; }
  // Whether to look at sampling parameters before using them, which on a GPU means waiting for it.
  [[nodiscard]] bool checks_parameters(const Tensor& tensor) const {
    return !is_query() && (tensor.on_host() || context_.check > 0);
  }
  [[nodiscard]] bool is_query() const { return context_.workspace_query != nullptr; }

  // If the rows of `x` along `axis` are too many for one trip, calls `visit` for each half of them and
  // returns true. `visit` gets a function that cuts that half from any tensor with the same rows.
  template <class Visit>
  bool halves_trip(const Tensor& x, int axis, Visit visit) const {
    const std::optional<int> cut = axis_to_halve(x, axis);
    if (!cut) return false;
    const i64 half = x.shape[*cut] / 2;
    visit([&](const Tensor& whole) { return whole.slice(*cut, 0, half); });
    visit([&](const Tensor& whole) { return whole.slice(*cut, half, x.shape[*cut] - half); });
    return true;
  }

  // Each points a tensor at memory that the back end can use: its own, or else a copy on the device.
  void bind_input(Tensor& input);
  void bind_result(Tensor& result);

  // Answers a workspace query. Returns true if that was all the caller wanted.
  [[nodiscard]] bool answer_query(size_t workspace_bytes) const;
  // The caller's workspace, or else pooled memory.
  void* workspace(size_t bytes);
  // Brings results back to the host if they travelled.
  void finish();

 private:
  [[nodiscard]] std::optional<int> axis_to_halve(const Tensor& x, int kept) const;
  char* acquire(size_t bytes);
  void require_reachable(const Tensor& tensor) const;
  void move_to_device(Tensor& tensor);

  struct Trip {
    Tensor home;
    Tensor away;
  };

  const ts_context& context_;
  Trace trace_;
  Device* backend_;
  Primitives* primitives_;
  Queue queue_;
  bool travels_;
  std::vector<void*> acquired_;
  std::vector<Trip> results_;
};

}  // namespace ts
