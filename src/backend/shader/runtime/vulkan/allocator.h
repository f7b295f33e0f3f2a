// Makes Vulkan buffers, each with memory of its own.
#pragma once

#include <map>

#include "backend/shader/runtime/vulkan/functions.h"

namespace ts::shader::vulkan {

class Allocator {
 public:
  Allocator(const InstanceFunctions& instance, VkPhysicalDevice physical, VkDevice device);
  ~Allocator();
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;

  // For storage, transfers and indirect dispatch.
  VkBuffer make(size_t bytes, VkMemoryPropertyFlags needed = 0,
                VkMemoryPropertyFlags preferred = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
  void destroy(VkBuffer buffer) noexcept;
  [[nodiscard]] VkDeviceMemory memory_of(VkBuffer buffer) const { return memories_.at(buffer); }

 private:
  [[nodiscard]] uint32_t memory_type(uint32_t allowed, VkMemoryPropertyFlags needed,
                                     VkMemoryPropertyFlags preferred) const;

  DeviceFunctions vk_;
  VkDevice device_;
  VkPhysicalDeviceMemoryProperties memory_ = {};
  std::map<VkBuffer, VkDeviceMemory> memories_;
};

}  // namespace ts::shader::vulkan
