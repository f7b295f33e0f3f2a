// What all operations share at run time: the back end, the workspace, and staging host data on a GPU.
#pragma once

#include <vector>

#include "backend/backend.h"
#include "ops/arguments.h"

namespace ts {

// A workspace query stops once the workspace is known. One that also asks for an explanation goes on as a dry
// run, in which the primitives report what they would do.
class Call {
 public:
  // `data` is the operation's first input; all its tensors are on the same device. For `collected`,
  // see Queue.
  Call(const ts_context& context, const Tensor& data, ts_plan* collected = nullptr);
  ~Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  [[nodiscard]] Device& device() const { return backend_.device; }
  [[nodiscard]] Primitives& primitives() const { return backend_.primitives; }
  [[nodiscard]] const Queue& queue() const { return queue_; }
  [[nodiscard]] const ts_context& context() const { return context_; }
  // Whether the data is on the host and the back end is not.
  [[nodiscard]] bool is_staged() const { return is_staged_; }
  [[nodiscard]] bool is_query() const { return context_.workspace_query != nullptr; }

  // If the rows along `axis` are too many to stage at once, runs each half of them and returns true.
  bool runs_in_halves(Arguments& arguments, int axis, void (&run)(Arguments&, Call&)) const;

  // Each points tensors at memory that the back end can use: their own, or else a copy on the device.
  void bind(Arguments& arguments);
  void bind_input(Tensor& input);
  void bind_result(Tensor& result);

  // Makes a workspace of this size ready: the caller's, or else pooled memory. Returns false if its size was
  // all that the caller asked for.
  [[nodiscard]] bool reserve_workspace(size_t bytes);
  [[nodiscard]] void* workspace() const { return workspace_; }
  // Copies staged results back to the host.
  void finish();

 private:
  char* acquire(size_t bytes);
  void require_reachable(const Tensor& tensor) const;
  void place_on_device(Tensor& tensor);

  struct StagedResult {
    Tensor on_host;
    Tensor on_device;
  };

  const ts_context& context_;
  const Backend& backend_;
  bool is_staged_;
  Trace trace_;
  Queue queue_;
  void* workspace_ = nullptr;
  std::vector<void*> acquired_;
  std::vector<StagedResult> staged_results_;
};

}  // namespace ts
