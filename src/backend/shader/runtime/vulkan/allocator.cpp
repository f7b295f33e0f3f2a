#include "backend/shader/runtime/vulkan/allocator.h"

#include "core/base.h"

namespace ts::shader::vulkan {

Allocator::Allocator(const InstanceFunctions& instance, VkPhysicalDevice physical, VkDevice device)
    : vk_(instance, device), device_(device) {
  instance.vkGetPhysicalDeviceMemoryProperties(physical, &memory_);
}

Allocator::~Allocator() {
  while (!memories_.empty()) destroy(memories_.begin()->first);
}

void Allocator::destroy(VkBuffer buffer) noexcept {
  const auto entry = memories_.extract(buffer);
  vk_.vkDestroyBuffer(device_, buffer, nullptr);
  vk_.vkFreeMemory(device_, entry.mapped(), nullptr);
}

// Vulkan guarantees a memory type with the properties that are required here.
u32 Allocator::memory_type(u32 allowed, VkMemoryPropertyFlags needed, VkMemoryPropertyFlags preferred) const {
  for (const VkMemoryPropertyFlags wanted : {needed | preferred, needed}) {
    for (u32 type = 0; type < memory_.memoryTypeCount; ++type) {
      if ((allowed >> type & 1) != 0 && (memory_.memoryTypes[type].propertyFlags & wanted) == wanted)
        return type;
    }
  }
  fail(TS_ERROR_BACKEND, "the Vulkan device has no memory for storage buffers");
}

VkBuffer Allocator::make(size_t bytes, VkMemoryPropertyFlags needed, VkMemoryPropertyFlags preferred) {
  const VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, bytes,
                                   VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                       VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                                       VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT};
  VkBuffer buffer = VK_NULL_HANDLE;
  const std::string call = concat("making a buffer of ", bytes, " bytes");
  check(vk_.vkCreateBuffer(device_, &info, nullptr, &buffer), call.c_str());
  VkDeviceMemory& memory = memories_[buffer];
  try {
    VkMemoryRequirements needs;
    vk_.vkGetBufferMemoryRequirements(device_, buffer, &needs);
    const u32 type = memory_type(needs.memoryTypeBits, needed, preferred);
    if (needs.size > memory_.memoryHeaps[memory_.memoryTypes[type].heapIndex].size)
      check(VK_ERROR_OUT_OF_DEVICE_MEMORY, call.c_str());
    const VkMemoryAllocateInfo allocation = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
                                             type};
    VkDeviceMemory allocated = VK_NULL_HANDLE;
    check(vk_.vkAllocateMemory(device_, &allocation, nullptr, &allocated), call.c_str());
    memory = allocated;
    check(vk_.vkBindBufferMemory(device_, buffer, memory, 0), call.c_str());
  } catch (...) {
    destroy(buffer);
    throw;
  }
  return buffer;
}

}  // namespace ts::shader::vulkan
