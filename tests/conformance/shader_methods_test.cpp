// Forces each method of the Vulkan, WebGPU and Metal back ends, and drives each of their fallbacks.
#include <bit>
#include <set>

#include "conformance/conformance.h"

namespace test {
namespace {

using Names = std::set<std::string>;

class ShaderMethods : public Conformance {
 protected:
  struct Events {
    Names methods;  // As "primitive/method".
    Names kernels;  // Without the width and shape that end their names.
    Names fallbacks;
  };

  // Forgets earlier events, and forces `method` unless it is null.
  void start(const char* method = nullptr) {
    seen_ = {};
    context_.method = method;
    context_.explain_argument = &seen_;
    context_.explain = [](void* argument, const ts_event* event) {
      Events& seen = *static_cast<Events*>(argument);
      const std::string name = event->name;
      if (event->kind == TS_EVENT_METHOD) seen.methods.insert(event->primitive + ("/" + name));
      if (event->kind == TS_EVENT_FALLBACK) seen.fallbacks.insert(name);
      if (event->kind != TS_EVENT_LAUNCH) return;
      seen.kernels.insert(name.substr(0, name.find_first_of("36") - 1));
      EXPECT_GT(event->groups * event->group_threads, 0) << name;
    };
  }

  // Whether `call` leaves the same bits as on the CPU, which the other tests hold to the references.
  testing::AssertionResult matches_cpu(std::vector<Array> arrays,
                                       const std::function<void(const Views&, const ts::Context&)>& call) {
    std::vector<Array> expected = arrays;
    Views on_host;
    for (Array& array : expected) on_host.push_back(array.place(ts::cpu));
    call(on_host, {});
    return computes(arrays, expected, false, [&](const Views& views) { call(views, context_); });
  }

  Array drawn(const KeyType& type, const ts::Shape& shape, const char* data = "usual") {
    Array x(type.dtype, shape);
    draw_rows(x, type, -1, distribution(data));
    return x;
  }

  testing::AssertionResult scans_right(const Array& x) {
    return matches_cpu({x, x},
                       [](const Views& v, const ts::Context& context) { ts::scan(v[0], v[1], {}, context); });
  }

  testing::AssertionResult selects_as_cpu(const Array& x, std::int64_t k) {
    const ts::Shape shape = {x.shape()[0], k};
    return matches_cpu(
        {x, {x.dtype(), shape}, {ts::i64, shape}},
        [&](const Views& v, const ts::Context& context) { ts::topk(v[0], k, v[1], v[2], {}, context); });
  }

  Events seen_;
};
INSTANTIATE_TEST_SUITE_P(, ShaderMethods, testing::Values("vulkan", "webgpu", "metal"),
                         [](const auto& backend) { return std::string(backend.param); });

TEST_P(ShaderMethods, EverySortCanBeForced) {
  const std::tuple<const char*, KeyType, Names> methods[] = {
      {"workgroup_sorting_network", kF32, {"sort_rows"}},
      {"workgroup_bucket_sort", kF32, {"sort_rows"}},
      {"counting_sort", kI8, {"radix_histogram", "scan_integers", "radix_scatter", "counting_fill"}},
      {"radix_sort", kI8, {"radix_histogram", "scan_integers", "radix_scatter"}},
      {"radix_sort", kF32, {"radix_histogram", "scan_integers", "radix_scatter"}}};
  for (const auto& [method, type, kernels] : methods) {
    for (const std::int64_t length : {2, 37, 700, 1024}) {
      start(method);
      ASSERT_TRUE(sorts_right({.type = type, .shape = {5, length}})) << method;
      EXPECT_EQ(seen_.methods, Names{std::string("sort_rows/") + method}) << length;
      EXPECT_EQ(seen_.kernels, kernels) << method;
      ASSERT_TRUE(sorts_right(varied({.type = type, .shape = {3, length}}))) << method;
    }
  }
  for (const std::int64_t length : {2, 700, 5000}) {
    start("merge_sort");
    ASSERT_TRUE(sorts_right(varied({.type = kI8, .shape = {2, length}})));
    EXPECT_EQ(seen_.methods, Names{"sort_rows/merge_sort"});
    EXPECT_EQ(seen_.kernels.contains("multiway_merge"), length == 5000);
  }
}

// Odd lengths start every other row in the middle of a word. With 64 rows, a workgroup counts a whole row,
// whose equal keys would overflow a 16-bit counter.
TEST_P(ShaderMethods, CountingSortOf16BitIntegers) {
  if (has_small_bindings()) GTEST_SKIP() << "the counts need a binding of 256 KiB for each row";
  const std::pair<const char*, ts::Shape> cases[] = {
      {"usual", {3, 2}},     {"special", {3, 5}},          {"usual", {2, 8191}},       {"usual", {2, 70'001}},
      {"16 values", {8192}}, {"heavy tails", {2, 40'001}}, {"all equal", {64, 70'001}}};
  for (const auto& [data, shape] : cases) {
    for (const bool in_place : {false, true}) {
      if (in_place && shape[0] == 64) continue;
      SortCase c =
          varied({.type = one_in(2) ? kU16 : kI16, .shape = shape, .distribution = &distribution(data)});
      c.results = Results::kValues;
      c.in_place = in_place;
      start("counting_sort");
      ASSERT_TRUE(sorts_right(c)) << data;
      EXPECT_EQ(seen_.kernels, (Names{"zero", "count_keys", "scan_integers", "fill_keys"}));
    }
  }
}

TEST_P(ShaderMethods, LongRowsOf16BitIntegersAreCountedByDefault) {
  if (is_slow()) GTEST_SKIP() << "only a GPU has the workgroups for which it pays";
  for (const char* data : {"usual", "all equal", "sorted"}) {
    start();
    ASSERT_TRUE(sorts_right({.type = kI16,
                             .shape = {2, 1'100'001},
                             .distribution = &distribution(data),
                             .results = Results::kValues}));
    if (!seen_.kernels.contains("count_keys") && std::getenv("TENSORSORT_SHADER_LIMITS") != nullptr)
      GTEST_SKIP() << "this takes 32 KiB of shared memory";
    EXPECT_EQ(seen_.methods, Names{"sort_rows/counting_sort"});
  }
}

// Blocks that are whole, short and narrow, with each operand interleaved or not.
TEST_P(ShaderMethods, InterleavedRowsAreTransposed) {
  const std::pair<const char*, ts::Shape> cases[] = {{"transposed_workgroup_sort", {1, 64, 32}},
                                                     {"transposed_workgroup_sort", {2, 70, 67}},
                                                     {"transposed_workgroup_sort", {1, 450, 33}},
                                                     {"transpose", {2, 8200, 3}}};
  for (const auto& [method, shape] : cases) {
    for (const KeyType& type : kOnePerWidth) {
      SortCase c = varied(
          {.type = type, .shape = shape, .distribution = &distribution(one_in(2) ? "usual" : "clustered")});
      c.options.axis = 1;
      c.in_place = c.results != Results::kIndices && one_in(2);
      start(method);
      ASSERT_TRUE(sorts_right(c));
      ASSERT_TRUE(seen_.kernels.contains("transpose"));

      c.in_place = false;
      for (ts::Shape* strides : {&c.input_strides, &c.values_strides, &c.indices_strides})
        *strides = random_strides(shape, random_, false);
      ASSERT_TRUE(sorts_right(c));
    }
  }
}

TEST_P(ShaderMethods, AMethodThatCannotDoTheJobIsPassedOver) {
  start("counting_sort");
  ASSERT_TRUE(sorts_right({.type = kF8e5m2, .shape = {3, 50}}));
  EXPECT_EQ(seen_.methods, Names{"sort_rows/workgroup_sorting_network"});
  start("workgroup_bucket_sort");
  ASSERT_TRUE(sorts_right({.type = kI8, .shape = {9000}, .results = Results::kValues}));
  EXPECT_EQ(seen_.methods, Names{"sort_rows/counting_sort"});
  EXPECT_FALSE(seen_.kernels.contains("radix_scatter"));
}

TEST_P(ShaderMethods, EveryTopkCanBeForced) {
  const std::tuple<const char*, std::int64_t, Names> cases[] = {
      {"bitonic_top_k", 100, {"bitonic_top_k"}},
      {"bitonic_top_k", 5000, {"bitonic_top_k"}},
      {"workgroup_radix_select", 100, {"radix_select"}},
      {"workgroup_radix_select", 2000, {"radix_select"}},
      {"min_tree", 5000, {"build_min_tree", "radix_select"}}};
  for (const auto& [method, length, kernels] : cases) {
    for (const KeyType& type : {kBf16, kF32}) {
      start(method);
      ASSERT_TRUE(selects_as_cpu(drawn(type, {3, length}), 7)) << method;
      EXPECT_EQ(seen_.methods, Names{std::string("select/") + method});
      EXPECT_EQ(seen_.kernels, kernels);
    }
  }
}

// A driver compiles each shape of a kernel apart, and a fault in one may spoil only one row in twenty.
TEST_P(ShaderMethods, EveryShapeOfRadixSelectAgreesOnManyRows) {
  const std::pair<std::int64_t, std::int64_t> cases[] = {{900, 50},      {2000, 300},   {4000, 50},
                                                         {8000, 100},    {16'000, 300}, {40'000, 50},
                                                         {600'000, 100}, {70'000, 2048}};
  for (const auto& [length, k] : cases) {
    if (is_slow() && length > 40'000) continue;
    for (const KeyType& type : kOnePerWidth) {
      const std::int64_t rows = is_slow() ? 2 : length > 100'000 || one_in(2) ? 24 : 130;
      ASSERT_TRUE(selects_as_cpu(drawn(type, {rows, length}), k)) << length;
    }
  }
}

// With the smallest bindings, the rows take the table of min trees in turn.
TEST_P(ShaderMethods, MinTreesOfRepeatedRowsReachBeyondABinding) {
  Array x(ts::i8, {70, 9000}, {0, 1});
  for (std::int64_t column = 0; column < 9000; ++column) x.set(column, random_() % 256);
  EXPECT_TRUE(selects_as_cpu(x, 200));
}

// A tile holds about 1,000 to 4,000 elements, so these reach every kernel that finds a merge's boundaries.
TEST_P(ShaderMethods, OnePassMergesFewOrManyRuns) {
  for (const std::int64_t runs : {20, 50, 80, 120, 180, 280}) {
    for (const char* data : {"usual", "sorted", "reversed", "almost sorted", "16 values", "widened bf16"}) {
      if (is_slow() && (runs > 120 || !one_in(2))) continue;
      start("merge_sort");
      ASSERT_TRUE(sorts_right({.type = one_in(2) ? kF32 : kI64,
                               .shape = {runs * (is_slow() ? 1900 : 3900)},
                               .distribution = &distribution(data)}));
    }
  }
}

// A tile may write its keys from their ordered form, but two zeros, or two NaNs, have the same one. The
// greatest key also equals the padding.
TEST_P(ShaderMethods, UnpackedKeysKeepTheirBits) {
  for (const KeyType& type : {kU32, kI32, kF32, kBf16, kI16}) {
    const std::vector<Bits> plants[] = {
        {}, {0}, {type.sign()}, {type.ones(), type.ones() - 1}, {type.sign() - 1}};
    for (const std::vector<Bits>& planted : plants) {
      const std::int64_t length = one_in(2) ? 3000 : 6001;
      SortCase c = varied({.type = type, .shape = {length}});
      c.elements = distribution("usual").draw(type, length, random_);
      std::ranges::copy(planted, c.elements.begin() + 7);
      c.results = type.bytes() == 2 && one_in(2) ? Results::kBoth : Results::kValues;
      ASSERT_TRUE(sorts_right(c));
    }
  }
}

// Past 2^20 elements, tiles do not keep their keys, and each kind of job writes them in its own way.
TEST_P(ShaderMethods, LargeMergesWriteEveryKindOfKey) {
  const std::pair<KeyType, Results> cases[] = {{kF32, Results::kBoth},   {kU32, Results::kValues},
                                               {kF32, Results::kValues}, {kBf16, Results::kBoth},
                                               {kI64, Results::kBoth},   {kF64, Results::kValues}};
  for (const auto& [type, results] : cases) {
    for (const char* data : {"usual", "special"}) {
      if (is_slow() && !one_in(3)) continue;
      SortCase c = varied({.type = type, .shape = {17, 62'001}, .distribution = &distribution(data)});
      c.results = results;
      start("merge_sort");
      ASSERT_TRUE(sorts_right(c));
    }
  }
}

// From 2^24 elements, the last pass unpacks its keys. From 16,384 pieces, the first also partitions twice.
TEST_P(ShaderMethods, TheLongestMergesAgreeWithTheCpu) {
  if (is_slow()) GTEST_SKIP() << "this takes minutes without a GPU";
  for (const char* data : {"usual", "widened bf16"}) {
    const Array keys = drawn(kF32, {66'000'001}, data);
    Array count(ts::u32, {1});
    count.set(0, 65'500'000);
    ASSERT_TRUE(matches_cpu({keys, keys, {ts::i32, keys.shape()}}, [](const Views& v,
                                                                      const ts::Context& context) {
      ts::sort_with_indices(v[0], v[1], v[2], {}, context);
    })) << data;
    ASSERT_TRUE(matches_cpu({keys, keys, count}, [](const Views& v, const ts::Context& context) {
      ts::sort_keys(v[0], v[1], {.count = v[2]}, context);
    })) << data;
  }
}

TEST_P(ShaderMethods, EverySamplerCanBeForced) {
  for (const char* method : {"workgroup_radix_select", "radix_select"}) {
    for (const std::int64_t length : {600, 20'000}) {
      const Array logits = drawn(kF32, {2, length});
      start(method);
      ASSERT_TRUE(matches_cpu({logits, logits}, [](const Views& v, const ts::Context& context) {
        ts::filter_logits(v[0], v[1], {.top_k = 300, .top_p = 0.9}, context);
      })) << method;
      EXPECT_EQ(seen_.methods, Names{std::string("sample/") + method});
    }
  }
}

TEST_P(ShaderMethods, EveryScanCanBeForced) {
  const std::pair<const char*, std::int64_t> cases[] = {{"workgroup_scan", 700},
                                                        {"reduce_then_scan", 3},
                                                        {"reduce_then_scan", 700},
                                                        {"reduce_then_scan", 5000}};
  for (const auto& [method, length] : cases) {
    start(method);
    ASSERT_TRUE(scans_right(drawn(kF32, {3, length}))) << method;
    EXPECT_EQ(seen_.methods, Names{std::string("scan/") + method});
  }
}

TEST_P(ShaderMethods, PrimitivesWithOneMethodReportIt) {
  Array sorted(ts::i32, {4});
  sorted.fill({1, 2, 2, 3});
  start();
  ASSERT_TRUE(matches_cpu({sorted, {ts::i64, {4}}, sorted}, [](const Views& v, const ts::Context& context) {
    ts::searchsorted(v[0], v[0], v[1], {}, context);
    ts::take_along_axis(v[0], v[1], v[2], 0, context);
  }));
  EXPECT_TRUE(seen_.methods.contains("search/binary_search"));
  EXPECT_TRUE(seen_.methods.contains("gather/elementwise"));
  EXPECT_TRUE(seen_.kernels.contains("binary_search") && seen_.kernels.contains("gather"));
}

// A fallback's flag is written by the kernel, inside the branch that falls back.
TEST_P(ShaderMethods, SkewedKeysReachTheFallbacksOfAWorkgroupSort) {
  const std::pair<const char*, Names> cases[] = {
      {"usual", {}},
      {"16 values", {"workgroup_sorting_network"}},
      {"clustered", {"workgroup_sorting_network", "sort_tied_runs"}}};
  for (const auto& [data, fallbacks] : cases) {
    start("workgroup_bucket_sort");
    ASSERT_TRUE(sorts_right({.type = kI32, .shape = {1000}, .distribution = &distribution(data)}));
    EXPECT_EQ(seen_.fallbacks, fallbacks) << data;
  }
}

// An outlier makes all other keys tie. They are then spread evenly, equal, or equal but for one far from its
// place.
TEST_P(ShaderMethods, LongTiedRunsInAnyDisorder) {
  for (const KeyType& type : {kU32, kU64}) {
    for (const std::int64_t length : {1000, 2048, 5000}) {
      for (const Bits spread : {500, 1}) {
        for (const bool has_straggler : {false, true}) {
          Row keys(length);
          for (Bits& key : keys) key = 1 + random_() % spread;
          keys[1] = type.bytes() == 4 ? UINT32_MAX : UINT64_MAX;
          keys[2] = 700;
          if (has_straggler) keys.back() = 0;
          ASSERT_TRUE(sorts_right({.type = type, .shape = {length}, .elements = keys}));
        }
      }
    }
  }
}

TEST_P(ShaderMethods, SubnormalsAreAddedInSoftware) {
  Array x(ts::f32, {100});
  for (const float element : {1.0F, 1e-42F}) {
    x.fill(Row(100, std::bit_cast<std::uint32_t>(element)));
    start();
    ASSERT_TRUE(scans_right(x));
    EXPECT_EQ(seen_.fallbacks, element == 1 ? Names{} : Names{"software_float_add"});
  }
}

TEST_P(ShaderMethods, AnInputWithoutOneStrideIsPacked) {
  start();
  ASSERT_TRUE(sorts_right(
      {.type = kI32, .shape = {5, 7}, .options = {.axis = ts::flatten}, .input_strides = {1, 5}}));
  EXPECT_EQ(seen_.fallbacks, Names{"packed_copy"});
}

TEST_P(ShaderMethods, RowsBeyondABinding) {
  if (!has_small_bindings()) GTEST_SKIP() << "it needs the small bindings of CTest's runs at lowered limits";
  start();
  ASSERT_TRUE(sorts_right({.type = kI32, .shape = {40'000}}));
  EXPECT_TRUE(seen_.fallbacks.contains("odd_even_block_merge"));
}

}  // namespace
}  // namespace test
