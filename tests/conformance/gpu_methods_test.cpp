// Each method and fallback of the CUDA and HIP back end's sorts, searches, gathers and scans.
#include "conformance/gpu_methods.h"

#include "backend/gpu/sort/sample_positions.h"

namespace test {
namespace {

INSTANTIATE_TEST_SUITE_P(, GpuMethods, testing::Values("cuda", "hip"),
                         [](const auto& backend) { return std::string(backend.param); });

TEST_P(GpuMethods, EveryMethodOfSortRows) {
  const Forced cases[] = {{"warp_sorting_network", {kU8, kF32, kI64}, {2, 100, 500, 1024}},
                          {"block_bucket_sort", {kU8, kF32, kI64}, {129, 1024, 4000}},
                          {"radix_sort", {kU8, kF16}, {2, 300, 5000, 9000}},
                          {"sample_sort", {kU8, kF16, kF32, kI64}, {2, 300, 9000}}};
  for (const auto& [method, types, lengths] : cases) {
    for (const KeyType& type : types) {
      for (const std::int64_t length : lengths) {
        watch(method);
        ASSERT_TRUE(sorts_right(varied({.type = type, .shape = {one_in(2) ? 1 : 3, length}}))) << method;
        ASSERT_TRUE(used("sort_rows", method)) << type.name << " " << length;
      }
    }
  }
}

// Tiles that are whole, short and narrow, with each operand interleaved or not.
TEST_P(GpuMethods, TransposedBucketSort) {
  for (const ts::Shape& shape : {ts::Shape{1, 1056, 32}, {1, 1030, 37}, {2, 1100, 3}, {1, 2500, 9}}) {
    for (const KeyType& type : kOnePerWidth) {
      SortCase c = varied({.type = type, .shape = shape});
      c.options.axis = 1;
      c.in_place = c.results != Results::kIndices && one_in(2);
      watch("transposed_bucket_sort");
      ASSERT_TRUE(sorts_right(c));
      ASSERT_TRUE(used("sort_rows", "transposed_bucket_sort"));

      c.in_place = false;
      for (ts::Shape* strides : {&c.input_strides, &c.values_strides, &c.indices_strides})
        *strides = random_strides(shape, random_, false);
      ASSERT_TRUE(sorts_right(c));
    }
  }
}

TEST_P(GpuMethods, LongInterleavedRowsAreTransposed) {
  for (const ts::Shape& shape : {ts::Shape{1, 17'000, 3}, {2, 16'390, 2}}) {
    for (const KeyType& type : kOnePerWidth) {
      SortCase c = varied({.type = type, .shape = shape});
      c.options.axis = 1;
      c.in_place = c.results != Results::kIndices && one_in(2);
      watch("transpose");
      ASSERT_TRUE(sorts_right(c));
      ASSERT_TRUE(kernels_.contains("transpose_tiles"));
    }
  }
}

TEST_P(GpuMethods, CountingSortOf16BitIntegers) {
  for (const char* data : {"usual", "all equal", "16 values", "special", "heavy tails"}) {
    for (const ts::Shape& shape : {ts::Shape{1, 5}, {2, 70'001}}) {
      SortCase c =
          varied({.type = one_in(2) ? kU16 : kI16, .shape = shape, .distribution = &distribution(data)});
      c.results = Results::kValues;
      c.in_place = one_in(2);
      watch("counting_sort");
      ASSERT_TRUE(sorts_right(c));
      // The emulator has that much.
      if (!is_emulated() && !used("sort_rows", "counting_sort"))
        GTEST_SKIP() << "this takes 128 KiB of shared memory";
      ASSERT_TRUE(used("sort_rows", "counting_sort"));
    }
  }
}

TEST_P(GpuMethods, EveryMethodOfSortPairs) {
  for (const char* method : {"radix_sort", "sample_sort"}) {
    for (const std::int64_t length : {7, 9000}) {
      watch(method);
      ASSERT_TRUE(matches_cpu(
          {drawn(kF16, {length}), drawn(kI64, {length}), {ts::f16, {length}}, {ts::i64, {length}}},
          [](const Views& views, const ts::Context& context) {
            ts::sort_pairs(views[0], views[1], views[2], views[3], {}, context);
          }));
      ASSERT_TRUE(used("sort_pairs", method));
    }
  }
}

// A method that cannot do the job is passed over.
TEST_P(GpuMethods, AnySortWithAnyMethodForced) {
  constexpr const char* kMethods[] = {
      "warp_sorting_network", "block_bucket_sort", "transposed_bucket_sort", "counting_sort", "radix_sort",
      "sample_sort",          "transpose"};
  for_each_case([&](Draw& draw) {
    const Along along = draw.rows();
    SortCase c = varied({.type = draw.type(), .shape = along.shape, .distribution = &draw.data()});
    c.options.axis = along.axis;
    c.in_place = along.axis != ts::flatten && c.results != Results::kIndices && draw.one_in(4);
    if (draw.one_in(3)) c.input_strides = random_strides(c.shape, random_, false);
    watch(draw.one_of(kMethods));
    return sorts_right(c) << " " << context_.method;
  });
}

TEST_P(GpuMethods, EveryMethodOfSearch) {
  for (const char* method : {"binary_search", "cached_binary_search"}) {
    watch(method);
    ASSERT_TRUE(matches_cpu({drawn(kF32, {5000}, "sorted"), drawn(kF32, {3000}), {ts::i64, {3000}}},
                            [](const Views& views, const ts::Context& context) {
                              ts::searchsorted(views[0], views[1], views[2], {}, context);
                            }));
    ASSERT_TRUE(used("search", method));
  }
}

TEST_P(GpuMethods, EveryMethodOfGather) {
  Array indices(ts::i64, {3, 700});
  for (std::int64_t i = 0; i < indices.count(); ++i) indices.set(i, random_() % 500);
  for (const char* method : {"gather_2d", "gather_nd"}) {
    watch(method);
    ASSERT_TRUE(matches_cpu({drawn(kF32, {3, 500}), indices, {ts::f32, indices.shape()}},
                            [](const Views& views, const ts::Context& context) {
                              ts::take_along_axis(views[0], views[1], views[2], -1, context);
                            }));
    ASSERT_TRUE(used("gather", method));
  }
}

// Clearing the workspace is a launch of the scan, and no primitive of its own.
TEST_P(GpuMethods, APrimitiveReportsOneMethodAndAllItsLaunches) {
  watch();
  ASSERT_TRUE(matches_cpu(
      {drawn(kF32, {20'000}), {ts::f32, {20'000}}},
      [](const Views& views, const ts::Context& context) { ts::scan(views[0], views[1], {}, context); }));
  EXPECT_EQ(methods_, Names{"scan decoupled_lookback"});
  EXPECT_EQ(kernels_, (Names{"zero_quads", "scan_tiles"}));
}

TEST_P(GpuMethods, UsualKeysNeedNoFallback) {
  for (const auto& [length, method] : {std::pair{100, "warp_sorting_network"}, {2000, "block_bucket_sort"}}) {
    watch();
    ASSERT_TRUE(sorts_right({.shape = {2, length}}));
    EXPECT_TRUE(used("sort_rows", method));
    EXPECT_EQ(fallbacks_, Names{});
  }
}

TEST_P(GpuMethods, FallbacksOfTheSorts) {
  const struct {
    const char* method;
    KeyType type;
    std::int64_t length;
    const char* data;
    const char* fallback;
  } cases[] = {{"block_bucket_sort", kF32, 3000, "16 values", "splitters"},
               {"block_bucket_sort", kI64, 3000, "clustered", "splitters"},
               {"block_bucket_sort", kI64, 3000, "small clusters", "sort_tied_runs"},
               {"warp_sorting_network", kF32, 1000, "clustered", "sort_tied_runs"},
               {"warp_sorting_network", kI64, 500, "clustered", "sort_tied_runs"},
               {"sample_sort", kF32, 2000, "clustered", "splitters"},
               {"radix_sort", kU8, 5000, "all equal", "rank_by_matching"}};
  // With lanes in order, only the data can make a counting sort match lanes.
  if (is_emulated()) configure_emulator({.lanes_in_order = true});
  for (const auto& [method, type, length, data, fallback] : cases) {
    watch(method);
    ASSERT_TRUE(sorts_right({.type = type, .shape = {length}, .distribution = &distribution(data)}));
    EXPECT_TRUE(fell_back_to(fallback)) << method;
  }
}

TEST_P(GpuMethods, AtomicsOutOfOrderAreRankedAgain) {
  if (!is_emulated()) GTEST_SKIP() << "only the emulator can be made to serve lanes out of order";
  for (const bool lanes_in_order : {true, false}) {
    configure_emulator({.lanes_in_order = lanes_in_order});
    watch("radix_sort");
    ASSERT_TRUE(sorts_right({.type = kU8, .shape = {4096}}));
    EXPECT_EQ(fallbacks_.contains("rank_by_matching"), !lanes_in_order);
  }
}

// Every sampled key is zero, so all others share one bucket.
TEST_P(GpuMethods, AnOversizedBucketIsMerged) {
  constexpr std::int64_t kLength = 20'000;
  Row keys = distribution("usual").draw(kU32, kLength, random_);
  for (int bits = 1; bits <= 10; ++bits) {
    for (std::uint32_t number = 0; number < 1U << bits; ++number)
      keys[::ts::gpu::sampled_rank(number, bits, kLength)] = 0;
  }
  watch("sample_sort");
  ASSERT_TRUE(sorts_right({.type = kU32, .shape = {kLength}, .elements = keys}));
  EXPECT_TRUE(fell_back_to("merge_sort"));
}

// The same within a block, whichever number of threads it has.
TEST_P(GpuMethods, AnOversizedBucketInABlockGoesToTheNetwork) {
  constexpr std::uint32_t kLength = 4000;
  for (const KeyType& type : {kU32, kU64}) {
    // All but the greatest key lie close together, just above the sampled ones.
    Row keys(kLength);
    for (Bits& key : keys) key = (1 << 20) + random_() % 500;
    keys.back() = type.bytes() == 4 ? UINT32_MAX : UINT64_MAX;
    for (const std::uint32_t threads : {128, 256, 512}) {
      for (std::uint32_t thread = 0; thread < threads; ++thread)
        keys[::ts::gpu::sampled_column(thread, threads, kLength)] = 0;
    }
    watch();
    ASSERT_TRUE(sorts_right({.type = type, .shape = {kLength}, .elements = keys}));
    EXPECT_TRUE(fell_back_to("sorting_network"));
  }
}

}  // namespace
}  // namespace test
