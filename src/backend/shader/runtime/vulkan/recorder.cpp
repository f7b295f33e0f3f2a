#include "backend/shader/runtime/vulkan/recorder.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "backend/shader/runtime/pipelines.h"

namespace ts::shader::vulkan {
namespace {

constexpr VkDescriptorType kStorage = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;

ts_limits limits_of(const InstanceFunctions& vk, VkPhysicalDevice physical) {
  VkPhysicalDeviceSubgroupSizeControlPropertiesEXT sizes = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES_EXT};
  VkPhysicalDeviceSubgroupProperties subgroups = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
  if (has_extension(vk, physical, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) subgroups.pNext = &sizes;
  VkPhysicalDeviceProperties2 properties = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &subgroups};
  vk.vkGetPhysicalDeviceProperties2(physical, &properties);
  const VkPhysicalDeviceLimits& limits = properties.properties.limits;
  if (properties.properties.apiVersion < VK_API_VERSION_1_1 ||
      limits.maxPerStageDescriptorStorageBuffers < TS_BINDINGS) {
    fail(TS_ERROR_BACKEND, properties.properties.deviceName,
         " must have Vulkan 1.1, and maxPerStageDescriptorStorageBuffers of ", int{TS_BINDINGS});
  }

  // Subgroups are used only at a fixed size. A driver that reports a range, or none, picks it per pipeline.
  constexpr VkSubgroupFeatureFlags kNeeded = VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  const bool has_subgroups = (subgroups.supportedOperations & kNeeded) == kNeeded &&
                             (subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
                             subgroups.subgroupSize >= 4 && sizes.minSubgroupSize == subgroups.subgroupSize &&
                             sizes.maxSubgroupSize == subgroups.subgroupSize;
  return {sizeof(ts_limits),
          limits.maxStorageBufferRange,
          static_cast<u32>(limits.minStorageBufferOffsetAlignment),
          limits.maxComputeSharedMemorySize,
          lesser(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
          limits.maxComputeWorkGroupCount[0],
          has_subgroups ? subgroups.subgroupSize : 0,
          0};
}

// Vulkan lets bindings overlap, so one that is not used repeats another.
std::array<VkDescriptorBufferInfo, TS_BINDINGS> ranges_of(const ts_dispatch& dispatch, VkBuffer indirect) {
  const ts_binding& any =
      *std::ranges::find_if(dispatch.bindings, [](const ts_binding& b) { return b.buffer != nullptr; });
  std::array<VkDescriptorBufferInfo, TS_BINDINGS> ranges;
  std::ranges::transform(dispatch.bindings, ranges.begin(), [&](const ts_binding& own) {
    const ts_binding& binding = own.buffer != nullptr ? own : any;
    return VkDescriptorBufferInfo{static_cast<VkBuffer>(binding.buffer), binding.offset, binding.bytes};
  });
  if (dispatch.kind == TS_DISPATCH_SIZING) ranges[TS_INDIRECT_BINDING] = {indirect, 0, TS_INDIRECT_BYTES};
  return ranges;
}

std::array<VkWriteDescriptorSet, TS_BINDINGS> writes_of(const VkDescriptorBufferInfo* ranges,
                                                        VkDescriptorSet set) {
  std::array<VkWriteDescriptorSet, TS_BINDINGS> writes;
  for (u32 i = 0; i < TS_BINDINGS; ++i)
    writes[i] = {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                 nullptr,
                 set,
                 i,
                 0,
                 1,
                 kStorage,
                 nullptr,
                 ranges + i,
                 nullptr};
  return writes;
}

}  // namespace

CommandRecorder::CommandRecorder(const InstanceFunctions& instance, VkPhysicalDevice physical,
                                 VkDevice device, VkPipelineCache cache)
    : vk_(instance, device),
      device_(device),
      cache_(cache),
      allocator_(instance, physical, device),
      limits_(limits_of(instance, physical)) {}

CommandRecorder::~CommandRecorder() {
  for (const auto& [key, pipeline] : pipelines_) vk_.vkDestroyPipeline(device_, pipeline, nullptr);
  for (const auto& [ranges, set] : sets_) vk_.vkDestroyDescriptorPool(device_, set.pool, nullptr);
  vk_.vkDestroyPipelineLayout(device_, layout_, nullptr);
  vk_.vkDestroyDescriptorSetLayout(device_, set_layout_, nullptr);
}

void CommandRecorder::make_layouts() {
  std::array<VkDescriptorSetLayoutBinding, TS_BINDINGS> bindings;
  for (u32 i = 0; i < TS_BINDINGS; ++i) bindings[i] = {i, kStorage, 1, VK_SHADER_STAGE_COMPUTE_BIT, nullptr};
  VkDescriptorSetLayoutCreateInfo set_info = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr, 0,
                                              TS_BINDINGS, bindings.data()};
  if (vk_.vkCmdPushDescriptorSetKHR != nullptr)
    set_info.flags = VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR;
  if (set_layout_ == VK_NULL_HANDLE)
    check(vk_.vkCreateDescriptorSetLayout(device_, &set_info, nullptr, &set_layout_),
          "vkCreateDescriptorSetLayout");
  const VkPushConstantRange constants = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(ts_dispatch::constants)};
  const VkPipelineLayoutCreateInfo info = {
      VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &set_layout_, 1, &constants};
  check(vk_.vkCreatePipelineLayout(device_, &info, nullptr, &layout_), "vkCreatePipelineLayout");
}

void CommandRecorder::compile(const ts_plan& plan) {
  if (layout_ == VK_NULL_HANDLE) make_layouts();
  // The caller's cache may have been made for one thread at a time.
  make_missing_pipelines(pipelines_, plan, cache_ == VK_NULL_HANDLE,
                         [&](const ts_dispatch& dispatch) { return make_pipeline(dispatch); });
}

VkPipeline CommandRecorder::make_pipeline(const ts_dispatch& dispatch) const {
  VkPipeline pipeline = VK_NULL_HANDLE;
  const VkShaderModuleCreateInfo code = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                         dispatch.code_bytes, static_cast<const u32*>(dispatch.code)};
  const VkSpecializationMapEntry words[] = {{0, 0, 4}, {1, 4, 4}};
  const VkSpecializationInfo specialization = {2, words, sizeof dispatch.specialization,
                                               dispatch.specialization};
  VkComputePipelineCreateInfo info = {VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO};
  info.stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                nullptr,
                0,
                VK_SHADER_STAGE_COMPUTE_BIT,
                VK_NULL_HANDLE,
                "main",
                &specialization};
  info.layout = layout_;
  check(vk_.vkCreateShaderModule(device_, &code, nullptr, &info.stage.module), "vkCreateShaderModule");
  const VkResult result = vk_.vkCreateComputePipelines(device_, cache_, 1, &info, nullptr, &pipeline);
  vk_.vkDestroyShaderModule(device_, info.stage.module, nullptr);
  check(result, "vkCreateComputePipelines");
  return pipeline;
}

VkDescriptorSet CommandRecorder::set_for(const Ranges& ranges) {
  RangesKey key;
  std::ranges::transform(ranges, key.begin(), [](const auto& range) {
    return std::tuple<void*, u64, u64>(range.buffer, range.offset, range.range);
  });
  Set& made = sets_[key];
  if (made.set != VK_NULL_HANDLE) return made.set;
  const VkDescriptorPoolSize size = {kStorage, TS_BINDINGS};
  const VkDescriptorPoolCreateInfo pool = {
      VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, 1, 1, &size};
  if (made.pool == VK_NULL_HANDLE)
    check(vk_.vkCreateDescriptorPool(device_, &pool, nullptr, &made.pool), "vkCreateDescriptorPool");
  const VkDescriptorSetAllocateInfo info = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                            made.pool, 1, &set_layout_};
  check(vk_.vkAllocateDescriptorSets(device_, &info, &made.set), "vkAllocateDescriptorSets");
  vk_.vkUpdateDescriptorSets(device_, TS_BINDINGS, writes_of(ranges.data(), made.set).data(), 0, nullptr);
  return made.set;
}

// Null if the plan needs none.
VkBuffer CommandRecorder::indirect_buffer(const ts_plan& plan) {
  if (plan.owner.first == nullptr) return VK_NULL_HANDLE;
  VkBuffer& buffer = indirect_buffers_[plan.owner];
  if (buffer == VK_NULL_HANDLE) buffer = allocator_.make(TS_INDIRECT_BYTES);
  return buffer;
}

void CommandRecorder::forget(void* buffer) {
  forget_sets(buffer);
  std::erase_if(indirect_buffers_, [&](const auto& entry) {
    const bool is_its = entry.first.first == buffer;
    if (is_its && entry.second != VK_NULL_HANDLE) allocator_.destroy(entry.second);
    return is_its;
  });
}

void CommandRecorder::forget_sets(void* buffer) {
  std::erase_if(sets_, [&](const auto& entry) {
    const bool uses_it =
        std::ranges::any_of(entry.first, [&](const auto& range) { return std::get<0>(range) == buffer; });
    if (uses_it) vk_.vkDestroyDescriptorPool(device_, entry.second.pool, nullptr);
    return uses_it;
  });
}

void CommandRecorder::barrier(VkCommandBuffer commands, VkPipelineStageFlags earlier, VkAccessFlags written,
                              VkPipelineStageFlags later, VkAccessFlags used) const {
  const VkMemoryBarrier memory = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, written, used};
  vk_.vkCmdPipelineBarrier(commands, earlier, later, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

void CommandRecorder::await_shaders(VkCommandBuffer commands) const {
  barrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT,
          VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
}

void CommandRecorder::record(const ts_plan& plan, VkCommandBuffer buffer, bool follows_work) {
  const bool pushes = vk_.vkCmdPushDescriptorSetKHR != nullptr;
  // All that can fail comes first, so that a failure records nothing.
  VkBuffer indirect = indirect_buffer(plan);
  compile(plan);
  if (!pushes) {
    for (const ts_dispatch& dispatch : plan.dispatches) set_for(ranges_of(dispatch, indirect));
  }
  constexpr VkPipelineBindPoint kCompute = VK_PIPELINE_BIND_POINT_COMPUTE;
  for (const ts_dispatch& dispatch : plan.dispatches) {
    if (std::exchange(follows_work, true)) await_shaders(buffer);
    vk_.vkCmdBindPipeline(buffer, kCompute, pipelines_.at(pipeline_key(dispatch)));
    const Ranges ranges = ranges_of(dispatch, indirect);
    if (pushes) {
      vk_.vkCmdPushDescriptorSetKHR(buffer, kCompute, layout_, 0, TS_BINDINGS,
                                    writes_of(ranges.data(), VK_NULL_HANDLE).data());
    } else {
      VkDescriptorSet set = set_for(ranges);
      vk_.vkCmdBindDescriptorSets(buffer, kCompute, layout_, 0, 1, &set, 0, nullptr);
    }
    vk_.vkCmdPushConstants(buffer, layout_, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof dispatch.constants,
                           dispatch.constants);
    dispatch.kind == TS_DISPATCH_INDIRECT
        ? vk_.vkCmdDispatchIndirect(buffer, indirect, dispatch.indirect_offset)
        : vk_.vkCmdDispatch(buffer, dispatch.workgroups, 1, 1);
    if (dispatch.kind == TS_DISPATCH_SIZING) {
      barrier(buffer, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT,
              VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT, VK_ACCESS_INDIRECT_COMMAND_READ_BIT);
    }
  }
}

std::unique_ptr<Recorder> attach_device(const ts_attachment& attachment) {
  if (attachment.instance == nullptr || attachment.physical_device == nullptr)
    fail(TS_ERROR_VALUE, "a Vulkan device needs its instance and physical_device too");
  const auto loader = attachment.loader != nullptr
                          ? reinterpret_cast<PFN_vkGetInstanceProcAddr>(attachment.loader)
                          : system_loader();
  return std::make_unique<CommandRecorder>(
      InstanceFunctions(loader, static_cast<VkInstance>(attachment.instance)),
      static_cast<VkPhysicalDevice>(attachment.physical_device), static_cast<VkDevice>(attachment.device),
      std::bit_cast<VkPipelineCache>(attachment.pipeline_cache));
}

}  // namespace ts::shader::vulkan
