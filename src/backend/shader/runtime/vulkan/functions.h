// Vulkan's functions for one instance or one device. The caller's instance may come from another loader than
// ours, so nothing here is global.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan.h>

#include "core/error.h"

namespace ts::shader::vulkan {

// clang-format off
#define TS_INSTANCE_FUNCTIONS(X) \
  X(vkCreateDevice) X(vkEnumerateDeviceExtensionProperties) X(vkEnumeratePhysicalDevices) X(vkGetDeviceProcAddr) \
  X(vkGetPhysicalDeviceMemoryProperties) X(vkGetPhysicalDeviceProperties) X(vkGetPhysicalDeviceFeatures) X(vkGetPhysicalDeviceProperties2) \
  X(vkGetPhysicalDeviceQueueFamilyProperties)

#define TS_DEVICE_FUNCTIONS(X) \
  X(vkAllocateCommandBuffers) X(vkAllocateDescriptorSets) X(vkAllocateMemory) X(vkBeginCommandBuffer) \
  X(vkBindBufferMemory) X(vkCmdBindDescriptorSets) X(vkCmdBindPipeline) X(vkCmdCopyBuffer) X(vkCmdDispatch) \
  X(vkCmdDispatchIndirect) \
  X(vkCmdPipelineBarrier) X(vkCmdPushConstants) X(vkCmdPushDescriptorSetKHR) X(vkCmdResetQueryPool) \
  X(vkCmdWriteTimestamp) X(vkCreateBuffer) X(vkCreateCommandPool) X(vkCreateComputePipelines) \
  X(vkCreateDescriptorPool) X(vkCreateDescriptorSetLayout) X(vkCreatePipelineLayout) X(vkCreateQueryPool) \
  X(vkCreateShaderModule) X(vkDestroyBuffer) X(vkDestroyCommandPool) X(vkDestroyDescriptorPool) \
  X(vkDestroyDescriptorSetLayout) X(vkDestroyDevice) X(vkDestroyPipeline) X(vkDestroyPipelineLayout) \
  X(vkDestroyQueryPool) X(vkDestroyShaderModule) X(vkEndCommandBuffer) X(vkFreeMemory) \
  X(vkGetBufferMemoryRequirements) X(vkGetDeviceQueue) X(vkGetQueryPoolResults) X(vkMapMemory) X(vkQueueSubmit) \
  X(vkQueueWaitIdle) X(vkResetCommandPool) X(vkUpdateDescriptorSets)
// clang-format on

#define TS_DECLARE(name) PFN_##name name = nullptr;

struct InstanceFunctions {
  InstanceFunctions(PFN_vkGetInstanceProcAddr loader, VkInstance instance);
  TS_INSTANCE_FUNCTIONS(TS_DECLARE)
};

// Those of an extension that is not enabled are null.
struct DeviceFunctions {
  DeviceFunctions(const InstanceFunctions& instance, VkDevice device);
  TS_DEVICE_FUNCTIONS(TS_DECLARE)
};

PFN_vkGetInstanceProcAddr system_loader();

// Throws a Failure unless the result is VK_SUCCESS.
void check(VkResult result, const char* call);

// Of the instances that this loader makes, and of a device.
bool has_extension(PFN_vkGetInstanceProcAddr loader, const char* name);
bool has_extension(const InstanceFunctions& vk, VkPhysicalDevice physical, const char* name);

}  // namespace ts::shader::vulkan
