// Recording into a Vulkan program's own command buffer.
#include <algorithm>
#include <numeric>
#include <optional>
#include <random>
#include <span>

#include "support/refuses.h"
#include "tensorsort/shader.h"
#include "vulkan_setup.h"

namespace test {
namespace {

namespace ts = tensorsort;
using ts::detail::throw_if_failed;

bool may_make_descriptor_sets = false;
bool may_make_buffers = false;
std::vector<VkPipelineCache> caches_of_pipelines;

void forbidden() {
  ADD_FAILURE() << "recording submitted, waited or allocated";
  std::abort();
}

bool hides_subgroup_sizes = false;
bool has_used_subgroups = false;

VkResult list_extensions(VkPhysicalDevice physical, const char* layer, std::uint32_t* count,
                         VkExtensionProperties* found) {
  const VkResult result = vkEnumerateDeviceExtensionProperties(physical, layer, count, found);
  for (std::uint32_t i = 0; hides_subgroup_sizes && found != nullptr && i < *count; ++i) {
    if (std::string_view(found[i].extensionName) == VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)
      found[i].extensionName[0] = '_';
  }
  return result;
}

VkResult create_shader(VkDevice device, const VkShaderModuleCreateInfo* info,
                       const VkAllocationCallbacks* callbacks, VkShaderModule* shader) {
  constexpr std::uint32_t kSubgroupCapability[] = {0x20011, 61};  // OpCapability GroupNonUniform
  has_used_subgroups |=
      !std::ranges::search(std::span(info->pCode, info->codeSize / 4), kSubgroupCapability).empty();
  return vkCreateShaderModule(device, info, callbacks, shader);
}

VkResult create_pipelines(VkDevice device, VkPipelineCache cache, std::uint32_t count,
                          const VkComputePipelineCreateInfo* infos, const VkAllocationCallbacks* callbacks,
                          VkPipeline* pipelines) {
  caches_of_pipelines.push_back(cache);
  return vkCreateComputePipelines(device, cache, count, infos, callbacks, pipelines);
}

PFN_vkVoidFunction guarded_device_function(VkDevice device, const char* name) {
  const std::string_view text = name;
  if (text == "vkCreateShaderModule") return reinterpret_cast<PFN_vkVoidFunction>(create_shader);
  if (text == "vkCreateComputePipelines") return reinterpret_cast<PFN_vkVoidFunction>(create_pipelines);
  if (may_make_buffers && (text == "vkCreateBuffer" || text == "vkAllocateMemory"))
    return vkGetDeviceProcAddr(device, name);
  const auto holds = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  const bool allocates = holds("Allocate") || text == "vkCreateBuffer" || text == "vkCreateDescriptorPool";
  const bool is_allowed =
      !holds("Submit") && !holds("Wait") && (!allocates || (may_make_descriptor_sets && holds("Descriptor")));
  return is_allowed ? vkGetDeviceProcAddr(device, name) : forbidden;
}

PFN_vkVoidFunction guarded_loader(VkInstance instance, const char* name) {
  if (std::string_view(name) == "vkEnumerateDeviceExtensionProperties")
    return reinterpret_cast<PFN_vkVoidFunction>(list_extensions);
  return std::string_view(name) == "vkGetDeviceProcAddr"
             ? reinterpret_cast<PFN_vkVoidFunction>(guarded_device_function)
             : vkGetInstanceProcAddr(instance, name);
}

// With VK_KHR_push_descriptor, and without.
class Recording : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    may_make_descriptor_sets = !GetParam();
    may_make_buffers = false;
    try {
      engine_.emplace(std::vector<const char*>(GetParam() ? 1 : 0, VK_KHR_PUSH_DESCRIPTOR_EXTENSION_NAME));
    } catch (const std::runtime_error& error) {
      GTEST_SKIP() << error.what();
    }
    attach(0);
  }

  void attach(std::uint32_t subgroup_size, VkPipelineCache cache = VK_NULL_HANDLE) {
    // Small tiles compile quickly.
    ts_limits limits = TS_LIMITS_INIT;
    limits.workgroup_size = 128;
    limits.subgroup_size = subgroup_size;
    const ts_attachment attachment = {sizeof attachment,
                                      TS_DEVICE_VULKAN,
                                      0,
                                      engine().device,
                                      engine().instance,
                                      engine().physical,
                                      reinterpret_cast<void (*)()>(guarded_loader),
                                      &limits,
                                      reinterpret_cast<std::uint64_t>(cache)};
    throw_if_failed(ts_attach(&attachment, &device_));
  }

  void TearDown() override {
    if (engine_) EXPECT_EQ(ts_detach(device_), TS_OK);
  }

  char* import(const Engine::Buffer& buffer) const {
    void* address = nullptr;
    throw_if_failed(ts_import_buffer(device_, buffer.handle, buffer.bytes, &address));
    return static_cast<char*>(address);
  }

  ts::MutableView view(void* address, std::int64_t count) const {
    return {address, ts::i32, {count}, ts::vulkan(device_.device_id)};
  }
  Engine& engine() { return engine_.value(); }  // NOLINT(bugprone-unchecked-optional-access)

  std::optional<Engine> engine_;
  ts_device device_ = {};
};

// The input, the results and the workspace are parts of one buffer, and each call reads what the last one
// wrote.
TEST_P(Recording, CallsFollowEachOtherAndReplayOnNewData) {
  constexpr std::int64_t kCount = 5001;
  const Engine::Buffer buffer = engine().make_buffer(1 << 20);
  char* const address = import(buffer);
  const ts::MutableView x = view(address + 4, kCount);
  const ts::MutableView order = view(address + 4 + 4 * kCount, kCount);
  VkCommandBuffer commands = engine().begin();
  const ts::Context context = {
      .stream = commands, .workspace = address + (1 << 19), .workspace_bytes = 1 << 19, .status = address};
  ts::argsort(x, order, {}, context);
  ts::take_along_axis(x, order, order, 0, context);
  ts::scan(order, order, {}, context);
  Engine::end(commands);

  std::mt19937 random(1);
  auto* const numbers = static_cast<int*>(buffer.mapped) + 1;
  for (int frame = 0; frame < 2; ++frame) {
    std::generate_n(numbers, kCount, [&] { return static_cast<int>(random() % 2000) - 1000; });
    std::vector<int> expected(numbers, numbers + kCount);
    std::ranges::sort(expected);
    std::inclusive_scan(expected.begin(), expected.end(), expected.begin());
    numbers[-1] = 0;
    engine().submit_and_wait(commands);
    EXPECT_EQ(numbers[-1], 0);
    EXPECT_TRUE(std::equal(expected.begin(), expected.end(), numbers + kCount));
  }
  EXPECT_EQ(ts_free(device_, address), TS_OK);
  EXPECT_TRUE(refuses(TS_ERROR_VALUE, "is no address there", [&] { ts::sort(x, x, {}, context); }));
}

TEST_P(Recording, APreparedSortFollowsItsCountFromFrameToFrame) {
  constexpr std::int64_t kLength = 70'000;
  const VkPipelineCacheCreateInfo info = {VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO};
  VkPipelineCache cache = VK_NULL_HANDLE;
  ASSERT_EQ(vkCreatePipelineCache(engine().device, &info, nullptr, &cache), VK_SUCCESS);
  throw_if_failed(ts_detach(device_));
  may_make_buffers = true;
  caches_of_pipelines.clear();
  attach(0, cache);
  const Engine::Buffer buffer = engine().make_buffer(1 << 20);
  char* const address = import(buffer);
  const ts::MutableView count = view(address, 1);
  const ts::MutableView keys = view(address + 4, kLength);
  VkCommandBuffer commands = engine().begin();
  const ts::Context context = {
      .stream = commands, .workspace = address + (1 << 19), .workspace_bytes = 1 << 19, .check = false};

  ts::Context preparing = context;
  preparing.prepare_from = kLength;
  ts::sort_keys(keys, keys, {.count = count}, preparing);
  const std::size_t prepared = caches_of_pipelines.size();
  ts::sort_keys(keys, keys, {.count = count}, context);
  Engine::end(commands);
  EXPECT_GT(prepared, 0U);
  EXPECT_EQ(caches_of_pipelines, std::vector(prepared, cache));

  std::mt19937 random(1);
  const std::span numbers(static_cast<int*>(buffer.mapped), 1 + kLength);
  for (const int visible : {70'000, 0, 500, 5000}) {
    std::ranges::generate(numbers, [&] { return static_cast<int>(random()); });
    numbers[0] = visible;
    std::vector expected(numbers.begin(), numbers.end());
    std::sort(expected.begin() + 1, expected.begin() + 1 + visible);
    engine().submit_and_wait(commands);
    EXPECT_TRUE(std::ranges::equal(numbers, expected)) << visible;
  }
  throw_if_failed(ts_detach(device_));
  vkDestroyPipelineCache(engine().device, cache, nullptr);
  attach(0);
}

TEST_P(Recording, RefusesWhatWouldAllocateOrWait) {
  const Engine::Buffer buffer = engine().make_buffer(80'000);
  char* const address = import(buffer);
  const ts::MutableView x = view(address, 10'000);
  const ts::MutableView out = view(address + 40'000, 10'000);
  VkCommandBuffer commands = engine().begin();
  EXPECT_TRUE(
      refuses(TS_ERROR_VALUE, "workspace is NULL", [&] { ts::sort(x, out, {}, {.stream = commands}); }));
  EXPECT_TRUE(refuses(TS_ERROR_VALUE, "pass a command buffer",
                      [&] { ts::take_along_axis(x, x, out, 0, {.check = false}); }));
  EXPECT_TRUE(refuses(TS_ERROR_VALUE, "cannot wait to check indices; pass a status buffer",
                      [&] { ts::take_along_axis(x, x, out, 0, {.stream = commands}); }));
  void* memory = nullptr;
  EXPECT_EQ(ts_allocate(device_, 4, &memory), TS_ERROR_VALUE);
  const std::uint32_t word = 0;
  EXPECT_EQ(ts_upload(device_, address, &word, 4, nullptr), TS_ERROR_VALUE);
  EXPECT_EQ(ts_choose_device("vulkan", device_.device_id), TS_ERROR_VALUE);
}

TEST_P(Recording, SubgroupsOfUnreportedSizeAreNotUsed) {
  VkPhysicalDeviceSubgroupProperties subgroups = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
  VkPhysicalDeviceProperties2 properties = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &subgroups};
  vkGetPhysicalDeviceProperties2(engine().physical, &properties);
  const Engine::Buffer buffer = engine().make_buffer(4000);
  const auto uses_subgroups = [&](bool is_hidden) {
    hides_subgroup_sizes = is_hidden;
    has_used_subgroups = false;
    throw_if_failed(ts_detach(device_));
    attach(subgroups.subgroupSize);
    const ts::MutableView x = view(import(buffer), 1000);
    ts::scan(x, x, {}, {.stream = engine().begin()});
    hides_subgroup_sizes = false;
    return has_used_subgroups;
  };
  if (!uses_subgroups(false)) GTEST_SKIP() << "this device's subgroups have no fixed size anyway";
  EXPECT_FALSE(uses_subgroups(true));
}

// CTest looks for the layers' complaint.
TEST_P(Recording, ValidationReportsACommandOutsideRecording) {
  VkCommandBuffer commands = engine().begin();
  Engine::end(commands);
  vkCmdSetLineWidth(commands, 1);
}

INSTANTIATE_TEST_SUITE_P(, Recording, testing::Bool());

}  // namespace
}  // namespace test
