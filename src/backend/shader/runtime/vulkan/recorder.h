// Records plans into a command buffer. Pipelines are made on first use. Without VK_KHR_push_descriptor it
// keeps a descriptor set for each combination of buffers, and for counted sorts an indirect buffer for each
// workspace. Both last until one of those buffers is forgotten.
#pragma once

#include <array>
#include <map>
#include <tuple>

#include "backend/shader/runtime/driver.h"
#include "backend/shader/runtime/vulkan/allocator.h"

namespace ts::shader::vulkan {

class CommandRecorder final : public Recorder {
 public:
  CommandRecorder(const InstanceFunctions& instance, VkPhysicalDevice physical, VkDevice device,
                  VkPipelineCache cache);
  ~CommandRecorder() override;
  CommandRecorder(const CommandRecorder&) = delete;
  CommandRecorder& operator=(const CommandRecorder&) = delete;

  [[nodiscard]] ts_limits limits() const override { return limits_; }
  void record(const ts_plan& plan, void* commands) override {
    record(plan, static_cast<VkCommandBuffer>(commands), true);
  }
  // With `follows_work`, the first dispatch waits for earlier shaders, as the others always do.
  void record(const ts_plan& plan, VkCommandBuffer buffer, bool follows_work);
  void compile(const ts_plan& plan) override;
  void forget(void* buffer) override;
  [[nodiscard]] Allocator& allocator() { return allocator_; }

  void await_shaders(VkCommandBuffer commands) const;
  void barrier(VkCommandBuffer commands, VkPipelineStageFlags earlier, VkAccessFlags written,
               VkPipelineStageFlags later, VkAccessFlags used) const;

 private:
  using Ranges = std::array<VkDescriptorBufferInfo, TS_BINDINGS>;
  using RangesKey = std::array<std::tuple<void*, u64, u64>, TS_BINDINGS>;
  struct Set {
    VkDescriptorPool pool;
    VkDescriptorSet set;
  };

  void make_layouts();
  [[nodiscard]] VkPipeline make_pipeline(const ts_dispatch& dispatch) const;
  VkDescriptorSet set_for(const Ranges& ranges);
  VkBuffer indirect_buffer(const ts_plan& plan);
  void forget_sets(void* buffer);

  DeviceFunctions vk_;
  VkDevice device_;
  VkPipelineCache cache_;
  Allocator allocator_;
  ts_limits limits_;
  VkDescriptorSetLayout set_layout_ = VK_NULL_HANDLE;
  VkPipelineLayout layout_ = VK_NULL_HANDLE;
  std::map<PipelineKey, VkPipeline> pipelines_;
  std::map<RangesKey, Set> sets_;
  std::map<decltype(ts_plan::owner), VkBuffer> indirect_buffers_;
};

std::unique_ptr<Recorder> attach_device(const ts_attachment& attachment);

}  // namespace ts::shader::vulkan
