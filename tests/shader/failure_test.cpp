// Vulkan and WebGPU on a device that fails. wgpu-native reaches it through the same loader.
#include "support/refuses.h"
#include "watched_loader.h"

namespace test {
namespace {

namespace ts = tensorsort;

class Failing : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (ts_backend_describe(GetParam(), nullptr) != TS_OK) GTEST_SKIP() << ts_last_error();
    ASSERT_TRUE(works(GetParam()));
  }

  void TearDown() override { EXPECT_TRUE(works("cpu")); }

  static bool works(const char* backend) {
    const std::vector<int> x = {3, 1, 2};
    std::vector<int> sums(3);
    ts::scan(x, ts::MutableView(sums), {}, {.backend = backend});
    return sums == std::vector{3, 4, 6};
  }

  // Large enough that no allocator has the memory in hand.
  testing::AssertionResult is_refused(ts_status status, const char* text, std::size_t count = 80'000'000) {
    std::vector<int> x(count, 1);
    testing::AssertionResult refusal =
        refuses(status, text, [&] { ts::scan(x, ts::MutableView(x), {}, {.backend = GetParam()}); });
    return refusal && x.back() != 1 ? testing::AssertionFailure() << "the result was written" : refusal;
  }
};

TEST_P(Failing, TooLittleMemory) {
  faults().allocation = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  EXPECT_TRUE(is_refused(TS_ERROR_MEMORY, "out of memory"));
  faults() = {};
  EXPECT_TRUE(works(GetParam()));

  void* memory = nullptr;
  const ts::Device device = GetParam() == std::string_view("vulkan") ? ts::vulkan() : ts::webgpu();
  EXPECT_EQ(ts_allocate({device.type, 0}, std::size_t{1} << 55, &memory), TS_ERROR_MEMORY);
  EXPECT_TRUE(works(GetParam()));
}

// Small uploads wait for the next submission.
TEST_P(Failing, FreedWhileUploadsWait) {
  const ts_device device = {(GetParam() == std::string_view("vulkan") ? ts::vulkan() : ts::webgpu()).type, 0};
  void* kept = nullptr;
  void* freed = nullptr;
  ASSERT_EQ(ts_allocate(device, 4, &kept), TS_OK);
  ASSERT_EQ(ts_allocate(device, 4 << 20, &freed), TS_OK);
  for (int word = 1; word <= 41; ++word)
    ASSERT_EQ(ts_upload(device, word % 2 == 0 ? freed : kept, &word, 4, nullptr), TS_OK);
  EXPECT_EQ(ts_free(device, freed), TS_OK);
  int last = 0;
  EXPECT_EQ(ts_download(device, &last, kept, 4, nullptr), TS_OK);
  EXPECT_EQ(last, 41);
  EXPECT_EQ(ts_free(device, kept), TS_OK);
  EXPECT_TRUE(works(GetParam()));
}

TEST_P(Failing, LostWhileMakingABuffer) {
  faults() = {VK_ERROR_DEVICE_LOST, VK_ERROR_DEVICE_LOST};
  EXPECT_TRUE(is_refused(TS_ERROR_BACKEND, "is lost"));
  EXPECT_TRUE(is_refused(TS_ERROR_BACKEND, "is lost", 3));
}

TEST_P(Failing, LostWhileRunning) {
  if (GetParam() == std::string_view("webgpu"))
    GTEST_SKIP() << "wgpu-native 29 aborts when a submission finds the loss";
  faults().submission = VK_ERROR_DEVICE_LOST;
  EXPECT_TRUE(is_refused(TS_ERROR_BACKEND, "is lost", 3));
  EXPECT_TRUE(is_refused(TS_ERROR_BACKEND, "is lost", 3));
}

INSTANTIATE_TEST_SUITE_P(, Failing, testing::Values("vulkan", "webgpu"),
                         [](const auto& backend) { return std::string(backend.param); });

}  // namespace
}  // namespace test
