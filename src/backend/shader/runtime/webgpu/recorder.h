// Records plans with WebGPU: into a compute pass that is open, or as one more pass of a command encoder.
// Pipelines are made on first use. WebGPU has no push constants, so each plan also makes a small uniform
// buffer, and a bind group for each dispatch.
#pragma once

#include <map>

#include "backend/shader/runtime/driver.h"
#include "backend/shader/runtime/webgpu/functions.h"

namespace ts::shader::webgpu {

class PassRecorder final : public Recorder {
 public:
  // `stream_kind` is a TS_STREAM_*. `check` throws if the device has reported an error since the last time.
  PassRecorder(const Functions& functions, WGPUDevice device, int stream_kind, std::function<void()> check);

  [[nodiscard]] ts_limits limits() const override { return limits_; }
  void record(const ts_plan& plan, void* commands) override;
  void record(const ts_plan& plan, WGPUCommandEncoder encoder, const WGPUPassTimestampWrites* timestamps);
  void compile(const ts_plan& plan) override;

  void use_subgroups(u32 size) { limits_.subgroup_size = size; }
  [[nodiscard]] Owned<WGPUBuffer> make_buffer(WGPUBufferUsage usage, u64 bytes, bool is_mapped = false) const;

 private:
  [[nodiscard]] Owned<WGPUBindGroupLayout> make_group_layout() const;
  [[nodiscard]] Owned<WGPUComputePipeline> make_pipeline(const ts_dispatch& dispatch) const;
  [[nodiscard]] Owned<WGPUBindGroup> make_group(const ts_dispatch& dispatch, WGPUBuffer constants,
                                                u64 offset) const;
  // Makes all that can fail: the pipelines, and a bind group for each dispatch, which it returns.
  std::vector<Owned<WGPUBindGroup>> prepare(const ts_plan& plan);
  void encode(const ts_plan& plan, std::span<const Owned<WGPUBindGroup>> groups, WGPUComputePassEncoder pass);

  Functions gpu_;
  WGPUDevice device_;
  int stream_kind_;
  std::function<void()> check_;
  ts_limits limits_;
  Owned<WGPUBindGroupLayout> group_layout_;
  Owned<WGPUBuffer> unused_;    // A part of it for each binding that a dispatch leaves alone.
  Owned<WGPUBuffer> indirect_;  // One serves all plans, since a device has one queue.
  std::map<PipelineKey, Owned<WGPUComputePipeline>> pipelines_;
};

std::unique_ptr<Recorder> attach_device(const ts_attachment& attachment);

}  // namespace ts::shader::webgpu
