// WebGPU's functions, from wgpu-native or from whichever implementation the caller's device belongs to.
#pragma once

#include <wgpu.h>

#include <functional>
#include <memory>
#include <string_view>

namespace ts::shader::webgpu {

// clang-format off
// What recording needs. All are in the standard webgpu.h.
#define TS_RECORDING_FUNCTIONS(X) \
  X(wgpuBindGroupLayoutRelease) X(wgpuBindGroupRelease) X(wgpuBufferGetMappedRange) X(wgpuBufferRelease) \
  X(wgpuBufferUnmap) X(wgpuCommandEncoderBeginComputePass) X(wgpuComputePassEncoderDispatchWorkgroups) \
  X(wgpuComputePassEncoderDispatchWorkgroupsIndirect) \
  X(wgpuComputePassEncoderEnd) X(wgpuComputePassEncoderRelease) X(wgpuComputePassEncoderSetBindGroup) \
  X(wgpuComputePassEncoderSetPipeline) X(wgpuComputePipelineRelease) X(wgpuDeviceCreateBindGroup) \
  X(wgpuDeviceCreateBindGroupLayout) X(wgpuDeviceCreateBuffer) X(wgpuDeviceCreateComputePipeline) \
  X(wgpuDeviceCreatePipelineLayout) X(wgpuDeviceCreateShaderModule) X(wgpuDeviceGetLimits) \
  X(wgpuPipelineLayoutRelease) X(wgpuShaderModuleRelease)

// For a device of our own; some are wgpu-native's alone.
#define TS_NATIVE_FUNCTIONS(X) \
  X(wgpuAdapterGetInfo) X(wgpuAdapterGetLimits) X(wgpuAdapterHasFeature) X(wgpuAdapterInfoFreeMembers) \
  X(wgpuAdapterRequestDevice) X(wgpuBufferDestroy) X(wgpuBufferGetConstMappedRange) X(wgpuBufferMapAsync) \
  X(wgpuCommandBufferRelease) X(wgpuCommandEncoderCopyBufferToBuffer) X(wgpuCommandEncoderFinish) \
  X(wgpuCommandEncoderRelease) X(wgpuCommandEncoderResolveQuerySet) X(wgpuCreateInstance) \
  X(wgpuDeviceCreateCommandEncoder) X(wgpuDeviceCreateQuerySet) X(wgpuDeviceCreateShaderModuleTrusted) \
  X(wgpuDeviceGetQueue) X(wgpuDevicePoll) X(wgpuDeviceRelease) X(wgpuInstanceEnumerateAdapters) \
  X(wgpuQuerySetRelease) X(wgpuQueueGetTimestampPeriod) X(wgpuQueueRelease) X(wgpuQueueSubmit) \
  X(wgpuQueueWriteBuffer)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declarator
#define TS_DECLARE(name) decltype(&::name) name = nullptr;

struct Functions {
  // Those that record, from the caller's wgpuGetProcAddress, or else from the program, or else wgpu-native.
  static Functions for_recording(WGPUProcGetProcAddress loader);
  static Functions native();

  TS_RECORDING_FUNCTIONS(TS_DECLARE)
  TS_NATIVE_FUNCTIONS(TS_DECLARE)
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)>;

template <class Handle>
Owned<Handle> own(Handle handle, void (*release)(Handle)) {
  return {handle, release};
}

inline std::string_view text_of(WGPUStringView view) {
  return view.data == nullptr         ? ""
         : view.length == WGPU_STRLEN ? view.data
                                      : std::string_view(view.data, view.length);
}

}  // namespace ts::shader::webgpu
