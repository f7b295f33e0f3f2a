// What the planner must know of WebGPU, whether the driver is ours or JavaScript's.
#pragma once

#include "backend/shader/runtime/driver.h"

namespace ts::shader::webgpu {

inline Api api(decltype(Api::find_devices) find_devices, decltype(Api::attach_device) attach_device) {
  return {.name = "webgpu",
          .device_type = TS_DEVICE_WEBGPU,
          .is_exclusive = true,
          .kernels = wgsl_kernels(),
          .find_devices = find_devices,
          .attach_device = attach_device};
}

}  // namespace ts::shader::webgpu
