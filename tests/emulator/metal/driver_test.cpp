// The Metal driver on the mock: recording as hosts do it, failures, and that the mock does enforce its rules.
#include <Metal/Metal.hpp>
#include <algorithm>
#include <numeric>

#include "support/refuses.h"
#include "tensorsort/shader.h"

namespace test {
namespace {

namespace ts = tensorsort;
using ts::detail::throw_if_failed;
using Words = std::vector<std::uint32_t>;

// Too long for one threadgroup, so that a sort takes several dispatches.
constexpr std::int64_t kLength = 20'000;
constexpr MTL::ResourceOptions kUntracked = MTL::ResourceHazardTrackingModeUntracked;

class MetalHost : public testing::Test {
 protected:
  void TearDown() override {
    mock::faults() = {};
    ts_detach(device_);
  }

  void attach(int stream_kind, MTL::ResourceOptions options) {
    ts_attachment attachment = TS_ATTACHMENT_INIT;
    attachment.device_type = TS_DEVICE_METAL;
    attachment.stream_kind = stream_kind;
    attachment.device = gpu_;
    throw_if_failed(ts_attach(&attachment, &device_));
    keys_ = NS::TransferPtr(gpu_->newBuffer(4 * kLength, options));
    workspace_ = NS::TransferPtr(gpu_->newBuffer(64 * kLength, options));
    std::iota(keys_->words.rbegin(), keys_->words.rend(), 0);
    throw_if_failed(ts_import_buffer(device_, keys_.get(), 4 * kLength, &keys_address_));
    throw_if_failed(ts_import_buffer(device_, workspace_.get(), 64 * kLength, &workspace_address_));
  }

  void sort_in_place(void* stream) {
    const ts::MutableView keys(keys_address_, ts::u32, {kLength}, ts::metal(device_.device_id));
    ts::sort(keys, keys, {},
             {.stream = stream, .workspace = workspace_address_, .workspace_bytes = 64 * kLength});
  }

  static Words counting_from(std::uint32_t first) {
    Words words(kLength);
    std::iota(words.begin(), words.end(), first);
    return words;
  }

  NS::SharedPtr<NS::AutoreleasePool> pool_ = NS::TransferPtr(NS::AutoreleasePool::alloc()->init());
  MTL::Device* gpu_ = NS::TransferPtr(MTL::CopyAllDevices())->object<MTL::Device>(0);
  MTL::CommandBuffer* commands_ = NS::TransferPtr(gpu_->newCommandQueue())->commandBuffer();
  ts_device device_ = {};
  NS::SharedPtr<MTL::Buffer> keys_, workspace_;
  void* keys_address_ = nullptr;
  void* workspace_address_ = nullptr;
};

void add_one(Words& words) {
  for (std::uint32_t& word : words) ++word;
}

TEST_F(MetalHost, RecordsIntoACommandBufferWithoutCommittingIt) {
  attach(TS_STREAM_COMMANDS, 0);
  sort_in_place(commands_);
  EXPECT_EQ(keys_->words.front(), kLength - 1);
  commands_->commit();
  EXPECT_EQ(keys_->words, counting_from(0));
}

TEST_F(MetalHost, RecordsUntrackedBuffersIntoAnOpenConcurrentEncoder) {
  attach(TS_STREAM_COMPUTE_PASS, kUntracked);
  MTL::ComputeCommandEncoder* const encoder = commands_->computeCommandEncoder(MTL::DispatchTypeConcurrent);
  encoder->dispatch_host_kernel(keys_.get(), add_one);
  sort_in_place(encoder);
  encoder->dispatch_host_kernel(keys_.get(), add_one);
  encoder->endEncoding();
  EXPECT_GT(commands_->commands.size(), 3U);
  commands_->commit();
  EXPECT_EQ(keys_->words, counting_from(2));
}

TEST_F(MetalHost, RefusesUntrackedBuffersForEncodersOfItsOwn) {
  attach(TS_STREAM_COMMANDS, kUntracked);
  EXPECT_TRUE(refuses(TS_ERROR_VALUE, "is untracked", [&] { sort_in_place(commands_); }));
  EXPECT_EQ(commands_->encoders, 0);
}

TEST_F(MetalHost, APipelineThatFailsRecordsNothing) {
  attach(TS_STREAM_COMMANDS, 0);
  mock::faults() = {.fails_to_compile = true};
  EXPECT_TRUE(refuses(TS_ERROR_BACKEND, "the compiler has failed", [&] { sort_in_place(commands_); }));
  mock::faults() = {.most_threads = 16};
  EXPECT_TRUE(refuses(TS_ERROR_BACKEND, "lower the limit workgroup_size", [&] { sort_in_place(commands_); }));
  EXPECT_EQ(commands_->encoders, 0);
}

TEST_F(MetalHost, DetachingReleasesAllThatItMade) {
  const int before = mock::live_objects();
  attach(TS_STREAM_COMMANDS, 0);
  sort_in_place(NS::TransferPtr(MTL::CommandBuffer::alloc()).get());
  EXPECT_EQ(ts_detach(device_), TS_OK);
  keys_ = workspace_ = {};
  EXPECT_EQ(mock::live_objects(), before);
}

TEST_F(MetalHost, AnUnknownKindOfStreamIsRefused) {
  EXPECT_TRUE(refuses(TS_ERROR_VALUE, "stream_kind is 2", [&] { attach(2, 0); }));
}

// These run with no autorelease pool of the caller's, as a C++ thread does.
TEST(OwnMetalDevice, ReportsEachFailureAndLeaksNothing) {
  std::vector<int> x = {3, 1, 2};
  const auto sort = [&] { ts::sort(x, ts::MutableView(x), {}, {.backend = "metal"}); };
  sort();
  const int before = mock::live_objects();
  x = {3, 1, 2};
  mock::faults() = {.fails_to_allocate = true};
  // The buffers of the first call are kept, and would serve another of its size.
  const auto sort_more = [] { return ts::sort(std::vector<int>(1000), {}, {.backend = "metal"}); };
  EXPECT_TRUE(refuses(TS_ERROR_MEMORY, "out of memory on the Metal device", sort_more));
  mock::faults() = {.command_error = MTL::CommandBufferErrorOutOfMemory};
  EXPECT_TRUE(refuses(TS_ERROR_MEMORY, "the command buffer has failed", sort));
  mock::faults() = {.command_error = MTL::CommandBufferErrorTimeout};
  EXPECT_TRUE(refuses(TS_ERROR_BACKEND, "failed or is lost", sort));
  EXPECT_EQ(x, (std::vector{3, 1, 2}));
  mock::faults() = {};
  sort();
  EXPECT_EQ(x, (std::vector{1, 2, 3}));
  EXPECT_EQ(mock::live_objects(), before);
}

// The mock's silence proves nothing unless it does speak up.
using MockDeathTest = MetalHost;

TEST_F(MockDeathTest, RacesAndOpenEncodersAreCaught) {
  attach(TS_STREAM_COMMANDS, kUntracked);
  MTL::ComputeCommandEncoder* encoder = commands_->computeCommandEncoder(MTL::DispatchTypeConcurrent);
  const auto touch_again = [&] {
    encoder->dispatch_host_kernel(keys_.get(), add_one);
    encoder->endEncoding();
    commands_->commit();
  };
  encoder->dispatch_host_kernel(keys_.get(), add_one);
  EXPECT_DEATH(commands_->blitCommandEncoder(), "one open encoder");
  EXPECT_DEATH(touch_again(), "have a barrier between");
  encoder->endEncoding();
  encoder = commands_->computeCommandEncoder();
  EXPECT_DEATH(touch_again(), "have a fence between");
  encoder->endEncoding();
}

TEST_F(MockDeathTest, BadArgumentsOfAKernelAreCaught) {
  attach(TS_STREAM_COMPUTE_PASS, 0);
  MTL::ComputeCommandEncoder* const encoder = commands_->computeCommandEncoder();
  // Two buffers, so that the last dispatch reads one argument and writes another.
  const ts::Device device = ts::metal(device_.device_id);
  ts::sort(ts::View(keys_address_, ts::u32, {100}, device),
           ts::MutableView(workspace_address_, ts::u32, {100}, device), {}, {.stream = encoder});
  const auto dispatch_again = [&] {
    encoder->dispatchThreadgroups({1, 1, 1}, {encoder->pipeline->kernel.threads, 1, 1});
    encoder->endEncoding();
    commands_->commit();
  };
  EXPECT_DEATH((encoder->setBytes("word", 4, 1), dispatch_again()), "declared writable");
  EXPECT_DEATH((encoder->setBuffer(keys_.get(), 0, 2), dispatch_again()), "do not alias");
  encoder->endEncoding();
}

}  // namespace
}  // namespace test
