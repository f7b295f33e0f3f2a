// The back ends of the module that only plans for WebGPU. JavaScript is its driver, and it has no CPU
// kernels.
#include "backend/cpu/cpu_backend.h"
#include "backend/shader/runtime/webgpu/api.h"
#include "core/error.h"

ts::Backend* ts::cpu::make_backend() { fail(TS_ERROR_BACKEND, "this module only plans for WebGPU"); }

ts::Backend* tensorsort_open_webgpu(const char* core_version) {
  using namespace ts::shader;
  return open_api(core_version, webgpu::api([] { return std::vector<FoundDevice>(); }, nullptr));
}
