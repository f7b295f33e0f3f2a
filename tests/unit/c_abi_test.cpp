#include <gtest/gtest.h>

#include <array>
#include <functional>
#include <string>
#include <thread>

#include "tensorsort/tensorsort.h"

namespace {

class CAbi : public testing::Test {
 protected:
  std::array<float, 4> numbers_ = {3, 1, 2, 0};
  std::array<float, 4> sorted_ = {};
  std::int64_t shape_[2] = {2, 2};
  ts_tensor x_ = {numbers_.data(), {TS_DEVICE_CPU, 0}, 2, {TS_CODE_FLOAT, 32, 1}, shape_, nullptr, 0};
  ts_tensor out_ = {sorted_.data(), {TS_DEVICE_CPU, 0}, 2, {TS_CODE_FLOAT, 32, 1}, shape_, nullptr, 0};
};

TEST_F(CAbi, NullOptionsAreTheInitValuesAndNullTensorsAreRefused) {
  const ts_key_options key_options = TS_KEY_OPTIONS_INIT;
  const ts_scan_options scan_options = TS_SCAN_OPTIONS_INIT;
  for (const bool given : {false, true}) {
    ASSERT_EQ(ts_sort_keys(&x_, &out_, given ? &key_options : nullptr, nullptr), TS_OK);
    EXPECT_EQ(sorted_, (std::array<float, 4>{0, 1, 2, 3}));
    ASSERT_EQ(ts_scan(&x_, &out_, given ? &scan_options : nullptr, nullptr), TS_OK);
    EXPECT_EQ(sorted_, (std::array<float, 4>{3, 4, 2, 2}));
  }
  EXPECT_EQ(ts_sort_pairs(&x_, nullptr, &out_, nullptr, nullptr, nullptr), TS_ERROR_VALUE);
  EXPECT_STREQ(ts_last_error(), "sort_pairs: values is NULL; pass a tensor");
  EXPECT_EQ(ts_segmented_sort(&x_, nullptr, &out_, &out_, nullptr, nullptr), TS_ERROR_VALUE);
  EXPECT_STREQ(ts_last_error(), "segmented_sort: offsets is NULL; pass a tensor");
  EXPECT_EQ(ts_diag(&x_, nullptr, 0, nullptr), TS_ERROR_VALUE);
  EXPECT_STREQ(ts_last_error(), "diag: out is NULL; pass a tensor");
}

TEST_F(CAbi, SelectionOptionsMayBeNull) {
  using Indices = std::array<std::int64_t, 4>;
  const ts_topk_options topk_options = TS_TOPK_OPTIONS_INIT;
  const ts_sampling_options sampling_options = TS_SAMPLING_OPTIONS_INIT;
  const ts_search_options search_options = TS_SEARCH_OPTIONS_INIT;
  for (const bool given : {false, true}) {
    Indices found = {};
    const ts_tensor indices = {found.data(), x_.device, 2, {TS_CODE_INT, 64, 1}, shape_, nullptr, 0};
    ASSERT_EQ(ts_filter_logits(&x_, &out_, given ? &sampling_options : nullptr, nullptr), TS_OK);
    EXPECT_EQ(sorted_, numbers_);
    sorted_ = {1, 3, 0, 2};
    ASSERT_EQ(ts_searchsorted(&out_, &x_, &indices, given ? &search_options : nullptr, nullptr), TS_OK);
    EXPECT_EQ(found, (Indices{1, 0, 1, 0}));
    ASSERT_EQ(ts_topk(&out_, 2, nullptr, &out_, &indices, given ? &topk_options : nullptr, nullptr), TS_OK);
    EXPECT_EQ(sorted_, (std::array<float, 4>{3, 1, 2, 0}));
  }
  EXPECT_EQ(ts_sample(&x_, nullptr, &out_, nullptr, nullptr), TS_ERROR_VALUE);
  EXPECT_STREQ(ts_last_error(), "sample: neither uniform nor seed is given; pass exactly one");
  EXPECT_EQ(ts_unique(&x_, &out_, nullptr, nullptr, nullptr, nullptr, nullptr), TS_ERROR_VALUE);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "count is NULL", ts_last_error());
  EXPECT_EQ(ts_lexsort(nullptr, 1, &out_, nullptr, nullptr), TS_ERROR_VALUE);
  EXPECT_EQ(ts_lexsort(&x_, 0, &out_, nullptr, nullptr), TS_ERROR_VALUE);
}

TEST_F(CAbi, BadDescriptionsGetAStatusAndAMessage) {
  std::int64_t negative[] = {2, -2};
  std::int64_t huge[] = {INT64_MAX, INT64_MAX};
  std::int64_t far_back[] = {-(std::int64_t{1} << 51), 1};
  const std::tuple<std::function<void(ts_tensor&)>, ts_status, const char*> cases[] = {
      {[](ts_tensor& x) { x.data = nullptr; }, TS_ERROR_VALUE, "sort: x has 4 elements but its data is NULL"},
      {[](ts_tensor& x) { x.shape = nullptr; }, TS_ERROR_VALUE, "no shape"},
      {[](ts_tensor& x) { x.ndim = 65; }, TS_ERROR_VALUE, "x has 65 axes"},
      {[](ts_tensor& x) { x.ndim = -1; }, TS_ERROR_VALUE, "x has -1 axes"},
      {[&](ts_tensor& x) { x.shape = negative; }, TS_ERROR_VALUE, "sizes cannot be negative"},
      {[&](ts_tensor& x) { x.shape = huge; }, TS_ERROR_VALUE, "the limit is 2^48 elements"},
      {[&](ts_tensor& x) { x.strides = huge; }, TS_ERROR_VALUE, "reach past any memory"},
      {[](ts_tensor& x) { x.byte_offset = 1; }, TS_ERROR_VALUE, "must be a multiple of 4"},
      {[](ts_tensor& x) { x.byte_offset = UINT64_MAX - 15; }, TS_ERROR_VALUE, "past an end of memory"},
      {[&](ts_tensor& x) { x.strides = far_back; }, TS_ERROR_VALUE, "past an end of memory"},
      {[](ts_tensor& x) { x.dtype.lanes = 4; }, TS_ERROR_TYPE, "4 lanes"},
      {[](ts_tensor& x) { x.dtype.bits = 24; }, TS_ERROR_TYPE, "float24"},
      {[](ts_tensor& x) { x.dtype = {TS_CODE_COMPLEX, 64, 1}; }, TS_ERROR_TYPE,
       "complex64, which has no order"},
      {[](ts_tensor& x) { x.dtype.code = TS_CODE_INT; }, TS_ERROR_TYPE,
       "out has type float32; it must be int32"},
      {[](ts_tensor& x) { x.device.device_type = 99; }, TS_ERROR_VALUE, "DLPack device type 99"},
  };
  for (const auto& [spoil, status, text] : cases) {
    ts_tensor x = x_;
    spoil(x);
    EXPECT_EQ(ts_sort(&x, &out_, nullptr, nullptr), status) << text;
    EXPECT_PRED_FORMAT2(testing::IsSubstring, text, ts_last_error());
  }
  EXPECT_EQ(ts_sort(nullptr, &out_, nullptr, nullptr), TS_ERROR_VALUE);
  EXPECT_EQ(ts_sort_with_indices(&x_, &out_, nullptr, nullptr, nullptr), TS_ERROR_VALUE);
  EXPECT_EQ(sorted_, (std::array<float, 4>{}));
}

TEST_F(CAbi, BadOptions) {
  ts_sort_options options = TS_SORT_OPTIONS_INIT;
  options.nan = 3;
  EXPECT_EQ(ts_sort(&x_, &out_, &options, nullptr), TS_ERROR_VALUE);
  options = {};
  EXPECT_EQ(ts_sort(&x_, &out_, &options, nullptr), TS_ERROR_VALUE);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "options.size is 0", ts_last_error());
  ts_context context = TS_CONTEXT_INIT;
  context.threads = -1;
  EXPECT_EQ(ts_sort(&x_, &out_, nullptr, &context), TS_ERROR_VALUE);
}

TEST_F(CAbi, OptionStructsMayBeOlderOrNewer) {
  const ts_sort_options older = {
      .size = offsetof(ts_sort_options, descending), .axis = 0, .descending = 1, .nan = 99, .by = 99};
  ASSERT_EQ(ts_sort(&x_, &out_, &older, nullptr), TS_OK);
  EXPECT_EQ(sorted_, (std::array<float, 4>{2, 0, 3, 1}));

  struct Newer {
    ts_sort_options known = TS_SORT_OPTIONS_INIT;
    std::int64_t unknown = 0;
  } newer;
  newer.known.size = sizeof newer;
  ASSERT_EQ(ts_sort(&x_, &out_, &newer.known, nullptr), TS_OK);
  EXPECT_EQ(sorted_, (std::array<float, 4>{1, 3, 0, 2}));
  newer.unknown = 1;
  EXPECT_EQ(ts_sort(&x_, &out_, &newer.known, nullptr), TS_ERROR_VALUE);
}

TEST_F(CAbi, AQueryWritesNoResult) {
  std::size_t needed = 1;
  ts_context context = TS_CONTEXT_INIT;
  context.workspace_query = &needed;
  ASSERT_EQ(ts_sort(&x_, &out_, nullptr, &context), TS_OK);
  EXPECT_EQ(needed, 0U);
  EXPECT_EQ(sorted_, (std::array<float, 4>{}));
}

TEST_F(CAbi, EachThreadHasItsOwnMessage) {
  ASSERT_EQ(ts_set_num_threads(0), TS_ERROR_VALUE);
  std::thread([] { EXPECT_EQ(ts_backend_describe("none", nullptr), TS_ERROR_VALUE); }).join();
  EXPECT_STREQ(ts_last_error(), "set_num_threads: threads is 0; use 1 to 4096");
}

TEST_F(CAbi, AFailedAllocationIsAStatus) {
  void* memory = nullptr;
  EXPECT_EQ(ts_allocate({TS_DEVICE_CPU, 0}, std::size_t{1} << 60, &memory), TS_ERROR_MEMORY);
}

// A back end that was built must load. Then it either runs, or its own runtime says why not.
TEST(Loading, GpuBackEndsRunOrSayWhyNot) {
  const std::tuple<const char*, bool, std::string> backends[] = {{"cuda", TS_BUILT_CUDA, "CUDA"},
                                                                 {"hip", TS_BUILT_HIP, "HIP"}};
  for (const auto& [name, built, runtime] : backends) {
    if (ts_backend_describe(name, nullptr) == TS_OK) {
      EXPECT_TRUE(built) << name;
    } else {
      EXPECT_PRED_FORMAT2(testing::IsSubstring,
                          "cannot run here: " + (built ? runtime : "it is not part of this build"),
                          ts_last_error());
    }
  }
}

}  // namespace
