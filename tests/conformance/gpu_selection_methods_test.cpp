// Each method and fallback of the CUDA and HIP back end's selection, sampling and routing.
#include "conformance/gpu_methods.h"

namespace test {
namespace {

TEST_P(GpuMethods, EveryMethodOfSelect) {
  const Forced cases[] = {{"warp_select", {kF16, kF32}, {9, 250}},
                          {"threshold_filter", {kU8, kF32, kI64}, {9, 250, 20'000}},
                          {"min_tree", {kU8, kF32, kI64}, {9, 250, 20'000}},
                          {"group_filter", {kI16, kF16, kF32}, {9, 250, 9000}}};
  for (const auto& [method, types, lengths] : cases) {
    for (const KeyType& type : types) {
      for (const std::int64_t length : lengths) {
        for (const std::int64_t k : {std::int64_t{1}, length / 50 + 3}) {
          watch(method);
          ASSERT_TRUE(selects_right(type, drawn(type, {2, length}), k)) << method;
          ASSERT_TRUE(used("select", method));
        }
      }
    }
  }
}

TEST_P(GpuMethods, SelectsFromInterleavedRows) {
  struct Case {
    const char* method;
    const char* kernel;
    std::int64_t rows;
    std::int64_t length;
  };
  for (const auto& [method, kernel, rows, length] : {Case{"strided_bitonic_select", "select_across", 150, 70},
                                                     {"strided_bitonic_select", "select_across", 5, 3000},
                                                     {"min_tree", "find_minima_across", 3, 17'000}}) {
    for (const KeyType& type : kOnePerWidth) {
      for (const std::int64_t k : {1, 9, 32, type.bytes() == 8 ? 20 : 64}) {
        Array x(type.dtype, {rows, length}, {1, rows});
        draw_rows(x, type, -1, distribution(one_in(2) ? "usual" : "special"));
        watch(method);
        ASSERT_TRUE(selects_right(type, x, k));
        ASSERT_TRUE(kernels_.contains(kernel));
      }
    }
  }
}

// The sample sort leaves out the pieces that hold no wanted place.
TEST_P(GpuMethods, ManyResultsOfALongRow) {
  for (const char* data : {"usual", "16 values"}) {
    watch();
    ASSERT_TRUE(selects_right(kF32, drawn(kF32, {2, 60'000}, data), 9000));
    ASSERT_TRUE(used("sort_rows", "sample_sort"));
    ASSERT_TRUE(selects_right(kI64, drawn(kI64, {1, 60'000}, data), 31'000, true));
  }
}

TEST_P(GpuMethods, EveryMethodOfSample) {
  const Forced cases[] = {{"warp_radix_select", {kF16, kF64}, {5, 1000}},
                          {"block_radix_select", {kF16, kF64}, {5, 17'000}},
                          {"threshold_filter", {kF16, kF64}, {2500, 17'000}},
                          {"grid_radix_select", {kF16, kF64}, {5, 8000}},
                          {"group_filter", {kF16, kF32}, {5, 9000}}};
  for (const auto& [method, types, lengths] : cases) {
    for (const KeyType& type : types) {
      for (const std::int64_t length : lengths) {
        watch(method);
        ASSERT_TRUE(samples_right(drawn(type, {2, length}), {.top_k = length / 7 + 2, .top_p = 0.9}))
            << method;
        ASSERT_TRUE(used("sample", method));
      }
    }
  }
}

TEST_P(GpuMethods, FallbacksOfSelect) {
  watch("warp_select");
  ASSERT_TRUE(selects_right(kF32, drawn(kF32, {2, 200}, "narrow"), 8));
  EXPECT_TRUE(fell_back_to("whole_keys"));

  watch("threshold_filter");
  ASSERT_TRUE(selects_right(kF32, drawn(kF32, {1, 20'000}, "all equal"), 300));
  EXPECT_TRUE(fell_back_to("list_compaction"));

  // The sample holds only the greatest keys, so its limit lets fewer than k pass.
  watch("threshold_filter");
  for (int phase = 0; phase < 4; ++phase)
    ASSERT_TRUE(selects_right(kF32, striped(16'384, 4, phase, 100), 300));
  EXPECT_TRUE(fell_back_to("second_pass"));
}

TEST_P(GpuMethods, FallbacksOfSample) {
  constexpr std::int64_t kLength = 32'768;
  watch("threshold_filter");
  ASSERT_TRUE(samples_right(drawn(kF32, {1, kLength}), {.top_p = 0.1}));
  EXPECT_EQ(fallbacks_, Names{});

  // The cut lies beyond the list.
  ASSERT_TRUE(samples_right(drawn(kF32, {1, kLength}), {.top_p = 0.99}));
  EXPECT_TRUE(fell_back_to("block_radix_select"));

  // The sample holds only the least likely tokens, so its limit overflows the list.
  watch("threshold_filter");
  for (int phase = 0; phase < 4; ++phase)
    ASSERT_TRUE(samples_right(striped(kLength, 4, phase, -100), {.top_p = 0.1}));
  EXPECT_TRUE(fell_back_to("block_radix_select"));
}

TEST_P(GpuMethods, ClustersOfEverySizeOnEveryDistribution) {
  constexpr int kSizes[] = {1, 2, 3, 6, 16};
  int turn = 0;
  for (const Distribution& data : distributions()) {
    const int blocks = kSizes[++turn % std::size(kSizes)];
    if (is_emulated()) configure_emulator({.multiprocessors = 64, .cluster_blocks = blocks});
    const KeyType& type = turn % 3 == 0 ? kBf16 : kF32;
    const Array x = drawn(type, {2, 7001 + 4096 * blocks}, data.name);
    watch("group_filter");
    ASSERT_TRUE(selects_right(type, x, 50)) << data.name;
    ASSERT_TRUE(selects_right(type, x, 1500)) << data.name;
    ASSERT_TRUE(samples_right(x, {.temperature = 0.3, .top_p = 0.9})) << data.name;
    ASSERT_TRUE(samples_right(x, {.top_k = one_in(2) ? 40 : 5000, .top_p = 0.7, .min_p = 0.01})) << data.name;
    EXPECT_TRUE(used("select", "group_filter"));
    EXPECT_TRUE(used("sample", "group_filter"));
  }
}

TEST_P(GpuMethods, FallbacksOfTheGroupFilter) {
  watch("group_filter");
  ASSERT_TRUE(selects_right(kF32, drawn(kF32, {1, 20'000}), 50));
  ASSERT_TRUE(samples_right(drawn(kF32, {1, 20'000}), {.top_p = 0.9}));
  EXPECT_EQ(fallbacks_, Names{});

  // Each group that reaches the limit has 16 elements that do.
  ASSERT_TRUE(selects_right(kF32, drawn(kF32, {1, 20'000}, "all equal"), 300));
  EXPECT_TRUE(fell_back_to("exact_groups"));
  EXPECT_TRUE(fell_back_to("radix_select"));

  watch("group_filter");
  ASSERT_TRUE(samples_right(drawn(kF32, {1, 20'000}, "all equal"), {.top_p = 0.9}));
  EXPECT_TRUE(fell_back_to("count_ties"));
  ASSERT_TRUE(samples_right(drawn(kF32, {1, 20'000}, "narrow"), {.top_p = 0.9}));
  EXPECT_TRUE(fell_back_to("radix_select"));
}

// A thread of the leader then owns as many minima as its mask has bits.
TEST_P(GpuMethods, TheLongestRowsOfTheGroupFilter) {
  for (const std::int64_t length : {491'000, 800'000}) {
    watch("group_filter");
    ASSERT_TRUE(selects_right(kF16, drawn(kF16, {1, length}), 100));
    if (is_emulated()) {
      EXPECT_TRUE(used("select", "group_filter"));
    }
  }
}

// Scores that tie or nearly tie must reach the exact arithmetic.
TEST_P(GpuMethods, ApproximateScoresChooseNoOtherExpert) {
  constexpr std::int64_t kRows = 40;
  constexpr std::int64_t kChosen = 8;
  const ts::RoutingOptions rules[] = {{},
                                      {.renormalize = false},
                                      {.groups = 8, .top_groups = 3, .group_score = ts::GroupScore::max},
                                      {.score = ts::Score::sigmoid},
                                      {.score = ts::Score::sigmoid, .groups = 8, .top_groups = 4}};
  watch();
  for (const Distribution& data : distributions()) {
    for (const ts::RoutingOptions& rule : rules) {
      const std::int64_t experts =
          rule.groups == 1 && one_in(2) ? 12 + 4 * (random_() % 120) : 32 << random_() % 5;
      Array bias = drawn_aligned(kF32, {experts}, one_in(2) ? "narrow" : "usual");
      const std::vector<Array> arrays = {
          drawn_aligned(one_in(2) ? kF32 : kFloatTypes[random_() % 6], {kRows, experts}, data.name),
          bias,
          {ts::f32, {kRows, kChosen}},
          {ts::i32, {kRows, kChosen}}};
      ASSERT_TRUE(matches_cpu(arrays,
                              [&](const Views& views, const ts::Context& context) {
                                ts::RoutingOptions options = rule;
                                if (rule.score == ts::Score::sigmoid) options.bias = views[1];
                                ts::route_experts(views[0], kChosen, views[2], views[3], options, context);
                              }))
          << data.name << ", " << experts << " experts";
    }
  }
  EXPECT_TRUE(used("route_experts", "threshold_filter"));
  EXPECT_TRUE(fell_back_to("exact_scores"));
  EXPECT_TRUE(fell_back_to("warp_select"));
}

}  // namespace
}  // namespace test
