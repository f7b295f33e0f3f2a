// The C ABI's functions for the caller's own Vulkan, WebGPU and Metal devices, and for plans.
#include "abi/shader_api.h"

#include "abi/guard.h"
#include "backend/registry.h"

namespace ts {
namespace {

template <class T>
T& required(const char* argument, T* pointer) {
  if (pointer == nullptr) fail(TS_ERROR_VALUE, argument, " is NULL");
  return *pointer;
}

}  // namespace

ShaderDevice& shader_backend(const char* argument, int device_type) {
  if (device_type != TS_DEVICE_VULKAN && device_type != TS_DEVICE_WEBGPU && device_type != TS_DEVICE_METAL) {
    fail(TS_ERROR_VALUE, argument, " is ", device_type,
         "; use TS_DEVICE_VULKAN, TS_DEVICE_WEBGPU or TS_DEVICE_METAL");
  }
  ts_device device = {};
  device.device_type = device_type;
  return static_cast<ShaderDevice&>(open_backend(backend_of(device)).device);
}

}  // namespace ts

using ts::guard;
using ts::required;
using ts::shader_backend;

ts_status ts_choose_device(const char* backend, int32_t device_id) {
  return guard("choose_device", [&] {
    const int type = ts::backend_named(&required("backend", backend)).device_type;
    if (type == TS_DEVICE_CPU || type == TS_DEVICE_CUDA || type == TS_DEVICE_ROCM) {
      ts::fail(
          TS_ERROR_VALUE, "backend is \"", backend,
          "\"; use \"vulkan\", \"webgpu\" or \"metal\" (CUDA and HIP take their runtime's current device)");
    }
    shader_backend("backend", type).choose_device(device_id);
  });
}

ts_status ts_attach(const ts_attachment* attachment, ts_device* device) {
  return guard("attach", [&] {
    ts_device& attached = required("device", device);
    const ts_attachment given =
        ts::read_options("attachment", &required("attachment", attachment), ts_attachment TS_ATTACHMENT_INIT);
    std::optional<ts_limits> limits;
    if (given.limits != nullptr) limits = ts::read_options("limits", given.limits, ts_limits TS_LIMITS_INIT);
    attached = {given.device_type, shader_backend("device_type", given.device_type).attach(given, limits)};
  });
}

ts_status ts_detach(ts_device device) {
  return guard("detach", [&] { shader_backend("device_type", device.device_type).detach(device.device_id); });
}

ts_status ts_import_buffer(ts_device device, void* buffer, size_t bytes, void** address) {
  return guard("import_buffer", [&] {
    void*& imported = required("address", address);
    imported =
        shader_backend("device_type", device.device_type).import_buffer(device.device_id, buffer, bytes);
  });
}

ts_status ts_plan_create(ts_plan** plan) {
  return guard("plan_create", [&] {
    ts_plan*& made = required("plan", plan);
    made = new ts_plan;
  });
}

void ts_plan_destroy(ts_plan* plan) { delete plan; }

const ts_dispatch* ts_plan_dispatch(const ts_plan* plan, size_t index) {
  return plan != nullptr && index < plan->dispatches.size() ? &plan->dispatches[index] : nullptr;
}

ts_status ts_kernel(int32_t device_type, size_t index, const char** name, const void** code,
                    size_t* code_bytes) {
  return guard("kernel", [&] {
    const ts::KernelCode kernel =
        shader_backend("device_type", device_type).kernel(index).value_or(ts::KernelCode{});
    required("name", name) = kernel.name;
    if (code != nullptr) *code = kernel.code.data();
    if (code_bytes != nullptr) *code_bytes = kernel.code.size();
  });
}
