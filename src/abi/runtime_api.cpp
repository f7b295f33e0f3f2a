// The C ABI's functions for errors, back ends, threads, memory and streams.
#include <algorithm>

#include "abi/guard.h"
#include "backend/cpu/runtime/threads.h"
#include "backend/registry.h"
#include "core/tensor.h"

namespace ts {
namespace {

Device& owner_of(ts_device device) { return open_backend(backend_of(canonical_device(device))).device; }

// Pinned host memory comes from the GPU's runtime, though the CPU works on it.
Device& allocator_of(ts_device device) {
  if (device.device_type == TS_DEVICE_CUDA_HOST) device.device_type = TS_DEVICE_CUDA;
  if (device.device_type == TS_DEVICE_ROCM_HOST) device.device_type = TS_DEVICE_ROCM;
  return owner_of(device);
}

void copy(ts_device device, void* to, const void* from, size_t bytes, Direction direction, void* stream) {
  if (bytes == 0) return;
  if (to == nullptr || from == nullptr) fail(TS_ERROR_VALUE, "an address is NULL but bytes is ", bytes);
  owner_of(device).copy(to, from, bytes, direction, {device.device_id, stream, 0});
}

}  // namespace
}  // namespace ts

using ts::guard;

const char* ts_last_error() { return ts::prepare_thread_storage() ? ts::last_error : "out of host memory"; }

const char* ts_version() { return TS_VERSION; }

const char* ts_backend_name(int32_t index) {
  const auto known = ts::known_backends();
  return index >= 0 && index < std::ssize(known) ? known[index].name : nullptr;
}

ts_status ts_backend_describe(const char* name, const char** description) {
  return guard("backend_describe", [&] {
    if (name == nullptr) ts::fail(TS_ERROR_VALUE, "name is NULL; pass a back end's name");
    const std::string& text = ts::open_backend(ts::backend_named(name)).device.description();
    if (description != nullptr) *description = text.c_str();
  });
}

ts_status ts_set_num_threads(int32_t threads) {
  return guard("set_num_threads", [&] { ts::cpu::set_default_threads(threads); });
}

int32_t ts_get_num_threads() { return ts::cpu::default_threads(); }

ts_status ts_allocate(ts_device device, size_t bytes, void** memory) {
  return guard("allocate", [&] {
    if (memory == nullptr) ts::fail(TS_ERROR_VALUE, "memory is NULL; pass where to store the address");
    *memory =
        ts::allocator_of(device).allocate(std::max<size_t>(bytes, 1), device.device_type, device.device_id);
  });
}

ts_status ts_free(ts_device device, void* memory) {
  return guard("free", [&] { ts::allocator_of(device).free(memory, device.device_type, device.device_id); });
}

ts_status ts_upload(ts_device device, void* memory, const void* host, size_t bytes, void* stream) {
  return guard("upload", [&] { ts::copy(device, memory, host, bytes, ts::Direction::kToDevice, stream); });
}

ts_status ts_download(ts_device device, void* host, const void* memory, size_t bytes, void* stream) {
  return guard("download", [&] { ts::copy(device, host, memory, bytes, ts::Direction::kToHost, stream); });
}

ts_status ts_order_streams(ts_device device, void* earlier, void* later) {
  return guard("order_streams",
               [&] { ts::owner_of(device).order_streams(device.device_id, earlier, later); });
}

ts_status ts_wait(ts_device device, void* stream) {
  return guard("wait", [&] { ts::owner_of(device).wait({device.device_id, stream, 0}); });
}
