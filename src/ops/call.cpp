#include "ops/call.h"

#include <cstring>
#include <memory>

#include "backend/cpu/runtime/threads.h"
#include "backend/registry.h"
#include "core/error.h"

namespace ts {
namespace {

constexpr size_t kWorkspaceAlignment = 16;
// A view travels with its gaps until they make it this many times larger; then it is packed first.
constexpr size_t kMaxTravelWaste = 4;

bool travels_packed(const Tensor& tensor) {
  return tensor.extent().bytes() > kMaxTravelWaste * tensor.count * tensor.item_bytes;
}

void copy_elements(const Tensor& to, const Tensor& from) {
  Layout walk;
  for (int axis = to.rank - 1; axis >= 0; --axis)
    walk.append({to.shape[axis], {{to.strides[axis], from.strides[axis]}}});
  const Offsets step = walk.fastest().stride;
  const i64 item = to.item_bytes;
  for_each_run(walk, 0, to.count, [&](Offsets start, i64 /*first*/, i64 count) {
    for (i64 i = 0; i < count; ++i) {
      std::memcpy(to.data + (start.of[0] + i * step.of[0]) * item,
                  from.data + (start.of[1] + i * step.of[1]) * item, item);
    }
  });
}

// A host tensor with the layout of `model` and memory of its own.
struct HostTwin {
  explicit HostTwin(const Tensor& model) : memory(new char[model.extent().bytes()]), tensor(model) {
    tensor.data = memory.get() - model.extent().begin;
  }
  std::unique_ptr<char[]> memory;
  Tensor tensor;
};

}  // namespace

Call::Call(const ts_context& context, const Tensor& data) : context_(context), trace_(context) {
  const BackendInfo& home = backend_of(data.device);
  const BackendInfo& chosen = context.backend == nullptr ? home : backend_named(context.backend);
  travels_ = &chosen != &home;
  if (travels_ && !data.on_host()) {
    fail(TS_ERROR_VALUE, "backend is \"", chosen.name, "\" but ", data.name, " is on ",
         device_name(data.device), "; use \"", home.name, "\", or move the data to the host first");
  }
  if (context.threads != 0) cpu::require_valid_thread_count(context.threads);
  backend_ = &open_backend(chosen).device;
  primitives_ = &open_backend(chosen).primitives;
  if (!travels_) backend_->require_device(data.name, data.device.device_id);
  queue_ = {travels_ ? backend_->current_device() : data.device.device_id, context.stream, context.threads};
  if (context.method != nullptr || (context.explain != nullptr && !is_query())) queue_.trace = &trace_;
}

Call::~Call() {
  for (void* memory : acquired_) backend_->release(memory, queue_);
}

std::optional<int> Call::axis_to_halve(const Tensor& x, int kept) const {
  // Room for a view's gaps, or for a workspace of two copies with positions.
  const u64 most_bytes = x.count * (kMaxTravelWaste * x.item_bytes + 2 * sizeof(i64));
  if (!travels_ || most_bytes <= backend_->max_staged_bytes(queue_.device)) return std::nullopt;
  std::optional<int> slowest;
  for (int axis = 0; axis < x.rank; ++axis) {
    const bool is_slower = !slowest || std::abs(x.strides[axis]) > std::abs(x.strides[*slowest]);
    if (axis != kept && x.shape[axis] > 1 && is_slower) slowest = axis;
  }
  return slowest;
}

char* Call::acquire(size_t bytes) {
  acquired_.reserve(acquired_.size() + 1);
  return static_cast<char*>(acquired_.emplace_back(backend_->acquire(bytes, queue_)));
}

void Call::move_to_device(Tensor& tensor) {
  if (travels_packed(tensor)) tensor.set_c_order();
  if (!is_query()) tensor.data = acquire(tensor.extent().bytes()) - tensor.extent().begin;
}

void Call::require_reachable(const Tensor& tensor) const {
  if (!is_query()) backend_->require_reachable(tensor.name, tensor.data, queue_.device);
}

void Call::bind_input(Tensor& input) {
  if (input.count == 0) return;
  if (!travels_) return require_reachable(input);
  const Tensor home = input;
  move_to_device(input);
  if (is_query()) return;
  const Extent extent = input.extent();
  const auto upload = [&](const Tensor& from) {
    backend_->copy(input.data + extent.begin, from.data + extent.begin, extent.bytes(), Direction::kToDevice,
                   queue_);
  };
  if (!travels_packed(home)) return upload(home);
  const HostTwin packed(input);
  copy_elements(packed.tensor, home);
  upload(packed.tensor);
}

void Call::bind_result(Tensor& result) {
  if (!travels_) return require_reachable(result);
  const Tensor home = result;
  move_to_device(result);
  results_.push_back({home, result});
}

bool Call::answer_query(size_t workspace_bytes) const {
  if (is_query()) *context_.workspace_query = workspace_bytes;
  return is_query();
}

void* Call::workspace(size_t bytes) {
  if (bytes == 0) return nullptr;
  if (context_.workspace == nullptr) return acquire(bytes);
  if (context_.workspace_bytes < bytes) {
    fail(TS_ERROR_VALUE, "workspace has ", context_.workspace_bytes, " bytes; this call needs ", bytes);
  }
  if (reinterpret_cast<std::uintptr_t>(context_.workspace) % kWorkspaceAlignment != 0) {
    fail(TS_ERROR_VALUE, "workspace starts at ", context_.workspace, "; its address must be a multiple of ",
         kWorkspaceAlignment);
  }
  backend_->require_reachable("workspace", context_.workspace, queue_.device);
  return context_.workspace;
}

void Call::finish() {
  for (const Trip& trip : results_) {
    const Extent extent = trip.away.extent();
    const auto download = [&](const Tensor& to) {
      backend_->copy(to.data + extent.begin, trip.away.data + extent.begin, extent.bytes(),
                     Direction::kToHost, queue_);
    };
    if (trip.home.fills_extent()) {
      download(trip.home);
    } else {
      // The gaps are someone else's memory.
      const HostTwin landed(trip.away);
      download(landed.tensor);
      copy_elements(trip.home, landed.tensor);
    }
  }
}

}  // namespace ts
