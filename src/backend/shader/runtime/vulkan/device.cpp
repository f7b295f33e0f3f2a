// A Vulkan device of our own: buffers, transfers, and one command buffer that each call submits and waits
// for.
#include <cstring>

#include "backend/shader/runtime/vulkan/recorder.h"

namespace ts::shader::vulkan {
namespace {

class OwnDevice final : public DriverDevice {
 public:
  OwnDevice(const InstanceFunctions& instance, VkPhysicalDevice physical)
      : family_(compute_family(instance, physical)),
        features_(wanted_features(instance, physical)),
        device_(create(instance, physical, family_, features_)),
        vk_(instance, device_) {
    VkPhysicalDeviceMaintenance3Properties sizes = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
    VkPhysicalDeviceMaintenance4PropertiesKHR buffers = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES_KHR};
    if (has_extension(instance, physical, VK_KHR_MAINTENANCE_4_EXTENSION_NAME)) sizes.pNext = &buffers;
    VkPhysicalDeviceProperties2 properties = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &sizes};
    instance.vkGetPhysicalDeviceProperties2(physical, &properties);
    // An allocation past the promised size may still succeed, and otherwise fails like any other.
    max_buffer_bytes_ = sizes.pNext != nullptr ? buffers.maxBufferSize : sizes.maxMemoryAllocationSize;
    tick_seconds_ = properties.properties.limits.timestampPeriod * 1e-9;
    vk_.vkGetDeviceQueue(device_, family_, 0, &queue_);
    try {
      recorder_ = std::make_unique<CommandRecorder>(instance, physical, device_, VK_NULL_HANDLE);
      prepare();
    } catch (...) {
      close();
      throw;
    }
  }
  ~OwnDevice() override { close(); }
  OwnDevice(const OwnDevice&) = delete;
  OwnDevice& operator=(const OwnDevice&) = delete;

  [[nodiscard]] Recorder& recorder() override { return *recorder_; }
  [[nodiscard]] u64 max_buffer_bytes() const override { return max_buffer_bytes_; }
  [[nodiscard]] bool has_float64() const override { return features_.shaderFloat64 != VK_FALSE; }

  void* create_buffer(size_t bytes) override { return recorder_->allocator().make(bytes); }
  void destroy_buffer(void* buffer) noexcept override {
    std::erase_if(uploads_, [&](const Upload& upload) { return upload.buffer == buffer; });
    recorder_->allocator().destroy(static_cast<VkBuffer>(buffer));
  }

  void upload(void* buffer, size_t offset, const char* from, size_t bytes) override {
    if (staged_bytes() + bytes > kStagingBytes || uploads_.size() == kMaxWaitingUploads) submit([] {});
    std::memcpy(static_cast<char*>(mapped_) + staged_bytes(), from, bytes);
    uploads_.push_back({static_cast<VkBuffer>(buffer), {staged_bytes(), offset, bytes}});
  }

  void download(char* to, void* buffer, size_t offset, size_t bytes) override {
    const VkBufferCopy region = {offset, 0, bytes};
    submit([&] {
      vk_.vkCmdCopyBuffer(commands_, static_cast<VkBuffer>(buffer), staging_, 1, &region);
      recorder_->barrier(commands_, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_WRITE_BIT,
                         VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
    });
    std::memcpy(to, mapped_, bytes);
  }

  void run(const ts_plan& plan) override {
    submit([&] { recorder_->record(plan, commands_, false); });
  }

  double time(const ts_plan& before, const ts_plan& plan) override {
    const VkQueryPoolCreateInfo info = {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, nullptr, 0,
                                        VK_QUERY_TYPE_TIMESTAMP, 2};
    if (clock_ == VK_NULL_HANDLE)
      check(vk_.vkCreateQueryPool(device_, &info, nullptr, &clock_), "vkCreateQueryPool");
    submit([&] {
      vk_.vkCmdResetQueryPool(commands_, clock_, 0, 2);
      recorder_->record(before, commands_, false);
      recorder_->await_shaders(commands_);
      vk_.vkCmdWriteTimestamp(commands_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, clock_, 0);
      recorder_->record(plan, commands_, false);
      vk_.vkCmdWriteTimestamp(commands_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, clock_, 1);
    });
    u64 ticks[2];
    check(vk_.vkGetQueryPoolResults(device_, clock_, 0, 2, sizeof ticks, ticks, sizeof(u64),
                                    VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
          "vkGetQueryPoolResults");
    return static_cast<double>(ticks[1] - ticks[0]) * tick_seconds_;
  }

 private:
  struct Upload {
    VkBuffer buffer;
    VkBufferCopy region;
  };

  [[nodiscard]] size_t staged_bytes() const {
    return uploads_.empty() ? 0 : uploads_.back().region.srcOffset + uploads_.back().region.size;
  }

  static u32 compute_family(const InstanceFunctions& vk, VkPhysicalDevice physical) {
    u32 count = 0;
    vk.vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, nullptr);
    std::vector<VkQueueFamilyProperties> families(count);
    vk.vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, families.data());
    // On an H100, a queue that can also draw runs the sorts at two thirds of the speed.
    for (const VkQueueFlags tested : std::initializer_list<VkQueueFlags>{
             VK_QUEUE_COMPUTE_BIT | VK_QUEUE_GRAPHICS_BIT, VK_QUEUE_COMPUTE_BIT}) {
      for (u32 family = 0; family < count; ++family) {
        if ((families[family].queueFlags & tested) == VK_QUEUE_COMPUTE_BIT) return family;
      }
    }
    fail(TS_ERROR_BACKEND, "the Vulkan device has no compute queue");
  }

  static VkPhysicalDeviceFeatures wanted_features(const InstanceFunctions& vk, VkPhysicalDevice physical) {
    VkPhysicalDeviceFeatures offered;
    vk.vkGetPhysicalDeviceFeatures(physical, &offered);
    return {.shaderFloat64 = offered.shaderFloat64};
  }

  static VkDevice create(const InstanceFunctions& vk, VkPhysicalDevice physical, u32 family,
                         const VkPhysicalDeviceFeatures& features) {
    const float priority = 1;
    const VkDeviceQueueCreateInfo queue = {
        VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, family, 1, &priority};
    // A driver that offers the second, as MoltenVK does, requires it. Its name is only in the beta header.
    std::vector<const char*> extensions = {VK_KHR_PUSH_DESCRIPTOR_EXTENSION_NAME,
                                           "VK_KHR_portability_subset"};
    std::erase_if(extensions, [&](const char* name) { return !has_extension(vk, physical, name); });
    VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, nullptr, 0, 1, &queue};
    info.enabledExtensionCount = static_cast<u32>(extensions.size());
    info.ppEnabledExtensionNames = extensions.data();
    info.pEnabledFeatures = &features;
    VkDevice device = VK_NULL_HANDLE;
    check(vk.vkCreateDevice(physical, &info, nullptr, &device), "vkCreateDevice");
    return device;
  }

  void prepare() {
    const VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0, family_};
    check(vk_.vkCreateCommandPool(device_, &pool, nullptr, &pool_), "vkCreateCommandPool");
    const VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool_,
                                              VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    check(vk_.vkAllocateCommandBuffers(device_, &info, &commands_), "vkAllocateCommandBuffers");
    staging_ = recorder_->allocator().make(
        kStagingBytes, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
        VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
    check(vk_.vkMapMemory(device_, recorder_->allocator().memory_of(staging_), 0, VK_WHOLE_SIZE, 0, &mapped_),
          "vkMapMemory");
  }

  void close() noexcept {
    recorder_.reset();
    vk_.vkDestroyQueryPool(device_, clock_, nullptr);
    vk_.vkDestroyCommandPool(device_, pool_, nullptr);
    vk_.vkDestroyDevice(device_, nullptr);
  }

  template <class Record>
  void submit(Record record) {
    check(vk_.vkResetCommandPool(device_, pool_, 0), "vkResetCommandPool");
    const VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                            VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    check(vk_.vkBeginCommandBuffer(commands_, &begin), "vkBeginCommandBuffer");
    const auto await_all = [&] {
      recorder_->barrier(commands_, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_ACCESS_MEMORY_WRITE_BIT,
                         VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT);
    };
    await_all();
    for (const auto& [buffer, region] : uploads_) {
      vk_.vkCmdCopyBuffer(commands_, staging_, buffer, 1, &region);
      await_all();
    }
    record();
    check(vk_.vkEndCommandBuffer(commands_), "vkEndCommandBuffer");
    VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO};
    info.commandBufferCount = 1;
    info.pCommandBuffers = &commands_;
    check(vk_.vkQueueSubmit(queue_, 1, &info, VK_NULL_HANDLE), "vkQueueSubmit");
    uploads_.clear();
    check(vk_.vkQueueWaitIdle(queue_), "vkQueueWaitIdle");
  }

  u32 family_;
  VkPhysicalDeviceFeatures features_;
  VkDevice device_;
  DeviceFunctions vk_;
  std::unique_ptr<CommandRecorder> recorder_;
  u64 max_buffer_bytes_;
  double tick_seconds_;
  VkQueue queue_ = VK_NULL_HANDLE;
  VkCommandPool pool_ = VK_NULL_HANDLE;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
  VkQueryPool clock_ = VK_NULL_HANDLE;
  VkBuffer staging_ = VK_NULL_HANDLE;
  void* mapped_ = nullptr;
  std::vector<Upload> uploads_;  // In the staging buffer, and not yet submitted.
};

DeviceKind kind_of(VkPhysicalDeviceType type) {
  switch (type) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return DeviceKind::kDiscrete;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return DeviceKind::kIntegrated;
    case VK_PHYSICAL_DEVICE_TYPE_CPU: return DeviceKind::kSoftware;
    default: return DeviceKind::kOther;
  }
}

// The instance lasts as long as the process, like the back end.
std::vector<FoundDevice> find_devices() {
  const PFN_vkGetInstanceProcAddr loader = system_loader();
  const VkApplicationInfo application = {
      VK_STRUCTURE_TYPE_APPLICATION_INFO, nullptr, nullptr, 0, "tensorsort", 0, VK_API_VERSION_1_1};
  VkInstanceCreateInfo info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, nullptr, 0, &application};
  // Without this the loader hides MoltenVK. Headers before 1.3.216 name neither it nor its flag.
  const char* const portability = "VK_KHR_portability_enumeration";
  constexpr VkInstanceCreateFlags kEnumeratePortability = 1;
  if (has_extension(loader, portability)) {
    info.flags = kEnumeratePortability;
    info.enabledExtensionCount = 1;
    info.ppEnabledExtensionNames = &portability;
  }
  VkInstance instance = VK_NULL_HANDLE;
  check(
      reinterpret_cast<PFN_vkCreateInstance>(loader(nullptr, "vkCreateInstance"))(&info, nullptr, &instance),
      "vkCreateInstance");
  const InstanceFunctions vk(loader, instance);

  // The loader reports a failure when no driver has a device.
  u32 count = 0;
  if (vk.vkEnumeratePhysicalDevices(instance, &count, nullptr) != VK_SUCCESS) count = 0;
  std::vector<VkPhysicalDevice> physicals(count);
  if (count > 0)
    check(vk.vkEnumeratePhysicalDevices(instance, &count, physicals.data()), "vkEnumeratePhysicalDevices");
  std::vector<FoundDevice> found;
  for (VkPhysicalDevice physical : physicals) {
    VkPhysicalDeviceProperties properties;
    vk.vkGetPhysicalDeviceProperties(physical, &properties);
    if (properties.apiVersion < VK_API_VERSION_1_1) continue;
    found.push_back({properties.deviceName, kind_of(properties.deviceType),
                     [vk, physical] { return std::make_unique<OwnDevice>(vk, physical); }});
  }
  if (found.empty()) fail(TS_ERROR_BACKEND, "Vulkan found no device of version 1.1 or later");
  return found;
}

}  // namespace
}  // namespace ts::shader::vulkan

ts::Backend* tensorsort_open_vulkan(const char* core_version) {
  using namespace ts::shader;
  return open_api(core_version, {.name = "vulkan",
                                 .device_type = TS_DEVICE_VULKAN,
                                 .is_exclusive = false,
                                 .kernels = spirv_kernels(),
                                 .find_devices = vulkan::find_devices,
                                 .attach_device = vulkan::attach_device});
}
