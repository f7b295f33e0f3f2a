#include "backend/shader/runtime/webgpu/recorder.h"

#include <cstring>

#include "backend/shader/runtime/pipelines.h"
#include "core/error.h"

namespace ts::shader::webgpu {
namespace {

// No device asks more of a binding's offset.
constexpr u64 kSpacing = 256;
constexpr u64 kConstantBytes = sizeof(ts_dispatch::constants);

ts_limits limits_of(const Functions& gpu, WGPUDevice device) {
  WGPULimits limits = {};
  if (gpu.wgpuDeviceGetLimits(device, &limits) != WGPUStatus_Success)
    fail(TS_ERROR_BACKEND, "the WebGPU device reports no limits");
  if (limits.maxStorageBuffersPerShaderStage < TS_BINDINGS) {
    fail(TS_ERROR_BACKEND, "maxStorageBuffersPerShaderStage is ", limits.maxStorageBuffersPerShaderStage,
         "; it must be at least ", int{TS_BINDINGS});
  }
  return {sizeof(ts_limits),
          limits.maxStorageBufferBindingSize,
          limits.minStorageBufferOffsetAlignment,
          limits.maxComputeWorkgroupStorageSize,
          lesser(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX),
          limits.maxComputeWorkgroupsPerDimension,
          0,
          0};
}

}  // namespace

PassRecorder::PassRecorder(const Functions& functions, WGPUDevice device, int stream_kind,
                           std::function<void()> check)
    : gpu_(functions),
      device_(device),
      stream_kind_(stream_kind),
      check_(std::move(check)),
      limits_(limits_of(functions, device)),
      group_layout_(make_group_layout()),
      unused_(make_buffer(WGPUBufferUsage_Storage, TS_BINDINGS * kSpacing)),
      indirect_(make_buffer(WGPUBufferUsage_Storage | WGPUBufferUsage_Indirect, TS_INDIRECT_BYTES)) {}

Owned<WGPUBuffer> PassRecorder::make_buffer(WGPUBufferUsage usage, u64 bytes, bool is_mapped) const {
  const WGPUBufferDescriptor descriptor = {.usage = usage, .size = bytes, .mappedAtCreation = is_mapped};
  Owned<WGPUBuffer> buffer = own(gpu_.wgpuDeviceCreateBuffer(device_, &descriptor), gpu_.wgpuBufferRelease);
  check_();
  if (!buffer) fail(TS_ERROR_MEMORY, "out of memory on the WebGPU device, for ", bytes, " bytes");
  return buffer;
}

Owned<WGPUBindGroupLayout> PassRecorder::make_group_layout() const {
  WGPUBindGroupLayoutEntry entries[TS_BINDINGS + 1] = {};
  for (u32 i = 0; i <= TS_BINDINGS; ++i) {
    entries[i].binding = i;
    entries[i].visibility = WGPUShaderStage_Compute;
    entries[i].buffer.type = i < TS_BINDINGS ? WGPUBufferBindingType_Storage : WGPUBufferBindingType_Uniform;
  }
  const WGPUBindGroupLayoutDescriptor descriptor = {.entryCount = std::size(entries), .entries = entries};
  return own(gpu_.wgpuDeviceCreateBindGroupLayout(device_, &descriptor), gpu_.wgpuBindGroupLayoutRelease);
}

void PassRecorder::compile(const ts_plan& plan) {
  // Only our own device, which has this function, is known to take calls from several threads.
  make_missing_pipelines(pipelines_, plan, gpu_.wgpuDeviceCreateShaderModuleTrusted != nullptr,
                         [&](const ts_dispatch& dispatch) { return make_pipeline(dispatch); });
}

Owned<WGPUComputePipeline> PassRecorder::make_pipeline(const ts_dispatch& dispatch) const {
  std::string_view code(static_cast<const char*>(dispatch.code), dispatch.code_bytes);
  // wgpu-native has subgroups as a feature of its own, and refuses the directive.
  constexpr std::string_view kDirective = "enable subgroups;";
  if (code.starts_with(kDirective)) code.remove_prefix(kDirective.size());
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): its size goes with it
  WGPUShaderSourceWGSL source = {{nullptr, WGPUSType_ShaderSourceWGSL}, {code.data(), code.size()}};
  const WGPUShaderModuleDescriptor shader = {&source.chain, {dispatch.kernel, WGPU_STRLEN}};
  // The kernels stay within their bindings for any data, so our own device does without the checks.
  const auto module =
      own(gpu_.wgpuDeviceCreateShaderModuleTrusted != nullptr
              ? gpu_.wgpuDeviceCreateShaderModuleTrusted(device_, &shader, WGPUShaderRuntimeChecks_None)
              : gpu_.wgpuDeviceCreateShaderModule(device_, &shader),
          gpu_.wgpuShaderModuleRelease);
  WGPUBindGroupLayout group_layout = group_layout_.get();
  const WGPUPipelineLayoutDescriptor groups = {.bindGroupLayoutCount = 1, .bindGroupLayouts = &group_layout};
  const auto layout =
      own(gpu_.wgpuDeviceCreatePipelineLayout(device_, &groups), gpu_.wgpuPipelineLayoutRelease);
  const WGPUConstantEntry words[] = {{nullptr, {"0", 1}, static_cast<double>(dispatch.specialization[0])},
                                     {nullptr, {"1", 1}, static_cast<double>(dispatch.specialization[1])}};
  const WGPUComputePipelineDescriptor descriptor = {
      .label = shader.label,
      .layout = layout.get(),
      .compute = {nullptr, module.get(), {"run", WGPU_STRLEN}, std::size(words), words}};
  auto pipeline =
      own(gpu_.wgpuDeviceCreateComputePipeline(device_, &descriptor), gpu_.wgpuComputePipelineRelease);
  check_();
  return pipeline;
}

Owned<WGPUBindGroup> PassRecorder::make_group(const ts_dispatch& dispatch, WGPUBuffer constants,
                                              u64 offset) const {
  WGPUBindGroupEntry entries[TS_BINDINGS + 1] = {};
  for (u32 i = 0; i < TS_BINDINGS; ++i) {
    const ts_binding& given = dispatch.bindings[i];
    const ts_binding binding = given.buffer != nullptr ? given : ts_binding{unused_.get(), i * kSpacing, 4};
    entries[i] = {nullptr, i, static_cast<WGPUBuffer>(binding.buffer), binding.offset, binding.bytes};
  }
  if (dispatch.kind == TS_DISPATCH_SIZING)
    entries[TS_INDIRECT_BINDING] = {nullptr, TS_INDIRECT_BINDING, indirect_.get(), 0, TS_INDIRECT_BYTES};
  entries[TS_BINDINGS] = {nullptr, TS_BINDINGS, constants, offset, kConstantBytes};
  const WGPUBindGroupDescriptor descriptor = {
      .layout = group_layout_.get(), .entryCount = std::size(entries), .entries = entries};
  return own(gpu_.wgpuDeviceCreateBindGroup(device_, &descriptor), gpu_.wgpuBindGroupRelease);
}

std::vector<Owned<WGPUBindGroup>> PassRecorder::prepare(const ts_plan& plan) {
  compile(plan);
  const std::vector<ts_dispatch>& dispatches = plan.dispatches;
  const u64 bytes = dispatches.size() * kSpacing;
  const Owned<WGPUBuffer> constants = make_buffer(WGPUBufferUsage_Uniform, bytes, true);
  auto* mapped = static_cast<char*>(gpu_.wgpuBufferGetMappedRange(constants.get(), 0, bytes));
  if (mapped == nullptr) fail(TS_ERROR_BACKEND, "the WebGPU device maps no buffer; it may be lost");
  std::vector<Owned<WGPUBindGroup>> groups;
  groups.reserve(dispatches.size());
  for (size_t i = 0; i < dispatches.size(); ++i) {
    std::memcpy(mapped + i * kSpacing, dispatches[i].constants, kConstantBytes);
    groups.push_back(make_group(dispatches[i], constants.get(), i * kSpacing));
  }
  gpu_.wgpuBufferUnmap(constants.get());
  check_();
  return groups;
}

// WebGPU itself orders the dispatches of a pass.
void PassRecorder::encode(const ts_plan& plan, std::span<const Owned<WGPUBindGroup>> groups,
                          WGPUComputePassEncoder pass) {
  for (size_t i = 0; i < groups.size(); ++i) {
    const ts_dispatch& dispatch = plan.dispatches[i];
    gpu_.wgpuComputePassEncoderSetPipeline(pass, pipelines_.at(pipeline_key(dispatch)).get());
    gpu_.wgpuComputePassEncoderSetBindGroup(pass, 0, groups[i].get(), 0, nullptr);
    dispatch.kind == TS_DISPATCH_INDIRECT
        ? gpu_.wgpuComputePassEncoderDispatchWorkgroupsIndirect(pass, indirect_.get(),
                                                                dispatch.indirect_offset)
        : gpu_.wgpuComputePassEncoderDispatchWorkgroups(pass, dispatch.workgroups, 1, 1);
  }
}

void PassRecorder::record(const ts_plan& plan, void* commands) {
  if (stream_kind_ == TS_STREAM_COMMANDS)
    return record(plan, static_cast<WGPUCommandEncoder>(commands), nullptr);
  if (!plan.dispatches.empty()) encode(plan, prepare(plan), static_cast<WGPUComputePassEncoder>(commands));
}

void PassRecorder::record(const ts_plan& plan, WGPUCommandEncoder encoder,
                          const WGPUPassTimestampWrites* timestamps) {
  if (plan.dispatches.empty()) return;
  const std::vector<Owned<WGPUBindGroup>> groups = prepare(plan);
  const WGPUComputePassDescriptor descriptor = {.timestampWrites = timestamps};
  const auto pass =
      own(gpu_.wgpuCommandEncoderBeginComputePass(encoder, &descriptor), gpu_.wgpuComputePassEncoderRelease);
  encode(plan, groups, pass.get());
  gpu_.wgpuComputePassEncoderEnd(pass.get());
}

// The device's errors go where its owner has sent them.
std::unique_ptr<Recorder> attach_device(const ts_attachment& attachment) {
  return std::make_unique<PassRecorder>(
      Functions::for_recording(reinterpret_cast<WGPUProcGetProcAddress>(attachment.loader)),
      static_cast<WGPUDevice>(attachment.device), attachment.stream_kind, [] {});
}

}  // namespace ts::shader::webgpu
