#include "ops/call.h"

#include <cstring>
#include <memory>

#include "backend/cpu/runtime/threads.h"
#include "backend/registry.h"
#include "core/error.h"

namespace ts {
namespace {

constexpr size_t kWorkspaceAlignment = 16;
// Nothing reads the workspace of a dry run.
constexpr std::uintptr_t kUnusedAddress = 256;
// A view is staged with its gaps until they make it this many times larger; then it is packed first.
constexpr size_t kMaxStagingWaste = 4;

bool is_staged_packed(const Tensor& tensor) {
  return tensor.extent().bytes() > kMaxStagingWaste * tensor.count * tensor.item_bytes;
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
struct HostCopy {
  explicit HostCopy(const Tensor& model) : memory(new char[model.extent().bytes()]), tensor(model) {
    tensor.data = memory.get() - model.extent().begin;
  }
  std::unique_ptr<char[]> memory;
  Tensor tensor;
};

const Backend& choose_backend(const ts_context& context, const Tensor& data) {
  const BackendInfo& home = backend_of(data.device);
  const BackendInfo& chosen = context.backend == nullptr ? home : backend_named(context.backend);
  if (&chosen != &home && !data.on_host()) {
    fail(TS_ERROR_VALUE, "backend is \"", chosen.name, "\" but ", data.name, " is on ",
         device_name(data.device), "; use \"", home.name, "\", or move the data to the host first");
  }
  if (context.threads != 0) cpu::require_valid_thread_count(context.threads);
  return open_backend(chosen);
}

}  // namespace

Call::Call(const ts_context& context, const Tensor& data, ts_plan* collected)
    : context_(context),
      backend_(choose_backend(context, data)),
      is_staged_(data.on_host() && context.backend != nullptr && std::strcmp(context.backend, "cpu") != 0),
      trace_(context) {
  if (!is_staged_) device().require_device(data.name, data.device.device_id);
  const bool is_traced = context.explain != nullptr || context.method != nullptr;
  const int threads = context.threads != 0 ? context.threads : cpu::default_threads();
  queue_ = {is_staged_ ? device().current_device() : data.device.device_id, context.stream, threads,
            is_traced ? &trace_ : nullptr, collected};
}

Call::~Call() {
  for (void* memory : acquired_) device().release(memory, queue_);
}

bool Call::runs_in_halves(Arguments& arguments, int axis, void (&run)(Arguments&, Call&)) const {
  const Tensor& x = arguments.input(0);
  // Room for a view's gaps, or for a workspace of two copies with positions.
  const u64 most_bytes = x.count * (kMaxStagingWaste * x.item_bytes + 2 * sizeof(i64));
  if (!is_staged_ || most_bytes <= device().max_staged_bytes(queue_.device)) return false;
  int slowest = -1;
  for (int other = 0; other < x.rank; ++other) {
    const bool is_slower = slowest < 0 || std::abs(x.strides[other]) > std::abs(x.strides[slowest]);
    if (other != axis && x.shape[other] > 1 && is_slower) slowest = other;
  }
  if (slowest < 0) return false;
  const i64 half = x.shape[slowest] / 2;
  for (const i64 first : {i64{0}, half}) {
    // Not on the stack, because this recurses.
    const auto part =
        std::make_unique<Arguments>(arguments, slowest, first, first == 0 ? half : x.shape[slowest] - half);
    Call call(context_, part->input(0));
    run(*part, call);
    call.finish();
  }
  return true;
}

char* Call::acquire(size_t bytes) {
  acquired_.reserve(acquired_.size() + 1);
  return static_cast<char*>(acquired_.emplace_back(device().acquire(bytes, queue_)));
}

void Call::place_on_device(Tensor& tensor) {
  if (is_staged_packed(tensor)) tensor.set_c_order();
  if (!is_query()) tensor.data = acquire(tensor.extent().bytes()) - tensor.extent().begin;
}

void Call::require_reachable(const Tensor& tensor) const {
  if (!is_query()) device().require_reachable(tensor.name, tensor.data, tensor.extent(), queue_.device);
}

void Call::bind(Arguments& arguments) {
  for (Tensor& input : arguments.inputs()) bind_input(input);
  for (Tensor& result : arguments.results()) bind_result(result);
}

void Call::bind_input(Tensor& input) {
  if (input.count == 0) return;
  if (!is_staged_) return require_reachable(input);
  const Tensor on_host = input;
  place_on_device(input);
  if (is_query()) return;
  const Extent extent = input.extent();
  const auto upload = [&](const Tensor& from) {
    device().copy(input.data + extent.begin, from.data + extent.begin, extent.bytes(), Direction::kToDevice,
                  queue_);
  };
  if (!is_staged_packed(on_host)) return upload(on_host);
  const HostCopy packed(input);
  copy_elements(packed.tensor, on_host);
  upload(packed.tensor);
}

void Call::bind_result(Tensor& result) {
  if (result.count == 0) return;
  if (!is_staged_) return require_reachable(result);
  const Tensor on_host = result;
  place_on_device(result);
  if (!is_query()) staged_results_.push_back({on_host, result});
}

bool Call::reserve_workspace(size_t bytes) {
  if (is_query()) {
    *context_.workspace_query = greater(*context_.workspace_query, bytes);
    workspace_ = reinterpret_cast<void*>(kUnusedAddress);
    return context_.explain != nullptr;
  }
  if (bytes == 0) return true;
  workspace_ = context_.workspace;
  if (workspace_ != nullptr && context_.workspace_bytes < bytes)
    fail(TS_ERROR_VALUE, "workspace has ", context_.workspace_bytes, " bytes; this call needs ", bytes);
  if (workspace_ == nullptr && context_.allocate_workspace == nullptr) {
    workspace_ = acquire(bytes);
    return true;
  }
  if (workspace_ == nullptr)
    workspace_ = context_.allocate_workspace(context_.allocate_workspace_argument, bytes);
  if (workspace_ == nullptr) fail(TS_ERROR_MEMORY, "a workspace of ", bytes, " bytes could not be allocated");
  if (reinterpret_cast<std::uintptr_t>(workspace_) % kWorkspaceAlignment != 0) {
    fail(TS_ERROR_VALUE, "workspace starts at ", workspace_, "; its address must be a multiple of ",
         kWorkspaceAlignment);
  }
  device().require_reachable("workspace", workspace_, {0, static_cast<i64>(bytes)}, queue_.device);
  return true;
}

void Call::finish() {
  for (const StagedResult& result : staged_results_) {
    const Extent extent = result.on_device.extent();
    const auto download = [&](const Tensor& to) {
      device().copy(to.data + extent.begin, result.on_device.data + extent.begin, extent.bytes(),
                    Direction::kToHost, queue_);
    };
    if (result.on_host.fills_extent()) {
      download(result.on_host);
    } else {
      // The gaps are someone else's memory.
      const HostCopy with_gaps(result.on_device);
      download(with_gaps.tensor);
      copy_elements(result.on_host, with_gaps.tensor);
    }
  }
}

}  // namespace ts
