// Every method of the CPU back end, as it is chosen and as it is forced. Inputs that need a fallback are in
// unit/cpu_worst_case_test.cpp, and those that change during a call in hosted/interference_test.cpp.
#include "conformance/conformance.h"
#include "support/cpu_reports.h"
#include "support/reference.h"

namespace test {
namespace {

using Names = std::set<std::string>;
using Order = std::vector<std::int64_t>;

// Long enough for several threads to share one row.
constexpr std::int64_t kShared = 140'000;

class CpuMethods : public Conformance {
 protected:
  CpuMethods() : reports_(context_) {}

  void SetUp() override {
    Conformance::SetUp();
    context_.threads = 3;
  }

  // Numbers below `values`, spread over all of the type's bits if `values` is 0.
  template <class T = std::uint32_t>
  std::vector<T> numbers(std::int64_t count, std::uint64_t values = 0) {
    std::vector<T> x(count);
    for (T& number : x) number = static_cast<T>(values == 0 ? random_() : random_() % values);
    return x;
  }

  template <class T>
  static Order order_of(const std::vector<T>& x) {
    return reference_argsort(kU64, {x.begin(), x.end()}, {});
  }

  template <class T>
  static std::vector<T> taken(const std::vector<T>& x, const Order& order) {
    std::vector<T> out(order.size());
    std::ranges::transform(order, out.begin(), [&](std::int64_t at) { return x[at]; });
    return out;
  }

  // Each of these checks a call's results, and returns what it reported.
  Names sort(const SortCase& sort_case) {
    EXPECT_TRUE(sorts_right(sort_case));
    return reports_.take();
  }

  template <class T>
  Names sort_pairs(const std::vector<T>& keys) {
    Order positions(keys.size());
    std::iota(positions.begin(), positions.end(), 0);
    const auto sorted = ts::sort_pairs(keys, positions, {}, context_);
    const Order order = order_of(keys);
    EXPECT_TRUE(sorted.values == order && sorted.keys == taken(keys, order)) << keys.size() << " pairs";
    return reports_.take();
  }

  Names sort_segments(const Order& lengths) {
    Order offsets = {0};
    for (const std::int64_t length : lengths) offsets.push_back(offsets.back() + length);
    const auto x = numbers(offsets.back());
    Order order(x.size());
    std::iota(order.begin(), order.end(), 0);
    for (std::size_t i = 0; i < lengths.size(); ++i) {
      std::stable_sort(order.begin() + offsets[i], order.begin() + offsets[i + 1],
                       [&](std::int64_t a, std::int64_t b) { return x[a] < x[b]; });
    }
    const auto sorted = ts::segmented_sort(x, offsets, {}, context_);
    EXPECT_TRUE(sorted.indices == order && sorted.values == taken(x, order));
    Names names = reports_.take();
    std::erase_if(names, [](const std::string& name) { return !name.starts_with("sort_segments"); });
    return names;
  }

  Names topk(std::int64_t length, std::int64_t k) {
    const auto x = numbers(length, length);
    Order order = order_of(x);
    order.resize(k);
    const auto first = ts::topk(x, k, {.largest = false}, context_);
    EXPECT_TRUE(first.indices == order && first.values == taken(x, order)) << k << " of " << length;
    return reports_.take();
  }

  Names kthvalue(std::int64_t length) {
    const auto x = numbers(length, length);
    EXPECT_EQ(ts::kthvalue(x, length / 2 + 1, {}, context_).second, order_of(x)[length / 2]) << length;
    return reports_.take();
  }

  // Down the columns of a matrix. The floats are small integers, so any order of additions is exact.
  template <class T>
  Names scan(std::int64_t length, std::int64_t columns) {
    const auto x = numbers<T>(length * columns, 4);
    std::vector<T> sums = x;
    for (std::size_t i = columns; i < x.size(); ++i) sums[i] += sums[i - columns];
    std::vector<T> out(x.size());
    ts::scan(ts::View(x, {length, columns}), ts::MutableView(out, {length, columns}), {.axis = 0}, context_);
    EXPECT_TRUE(out == sums) << length << " by " << columns;
    return reports_.take();
  }

  template <class T>
  Names search(std::int64_t count) {
    auto sorted = numbers<T>(100);
    std::ranges::sort(sorted);
    const auto values = numbers<T>(count);
    Order places(count);
    for (std::int64_t i = 0; i < count; ++i)
      places[i] = std::ranges::lower_bound(sorted, values[i]) - sorted.begin();
    EXPECT_TRUE(ts::searchsorted(sorted, values, {}, context_) == places) << count << " values";
    return reports_.take();
  }

  // Forces `method`, and returns the reports of a call that uses it alone.
  Names force(const std::string& primitive, const char* method) {
    context_.method = method;
    return {primitive + " " + method};
  }

  CpuReports reports_;
};

INSTANTIATE_TEST_SUITE_P(, CpuMethods, testing::Values("cpu"), [](const auto& /*backend*/) { return "cpu"; });

TEST_P(CpuMethods, RowsAreSortedByTheMethodThatTheirShapeGives) {
  EXPECT_EQ(sort({.shape = {20, 2048}}), Names{"sort_rows sorting_network"});
  EXPECT_EQ(sort({.shape = {20, 2049}}), Names{"sort_rows quicksort"});
  EXPECT_EQ(sort({.shape = {kShared}, .results = Results::kIndices}), Names{"sort_rows bucket_sort"});
  EXPECT_EQ(sort({.type = kU8, .shape = {kShared}}), Names{"sort_rows counting_sort"});
  for (const ts::Shape& shape : {ts::Shape{130, 1024}, {kShared}})
    EXPECT_EQ(sort({.type = kI8, .shape = shape, .results = Results::kValues}),
              Names{"sort_rows counting_sort"});
  context_.threads = 1;
  EXPECT_EQ(sort({.type = kU32, .shape = {kShared}}), Names{"sort_rows quicksort"});
}

TEST_P(CpuMethods, TheDataMayGiveAnother) {
  const auto both = [](const std::string& by_shape, const std::string& by_data) {
    return Names{"sort_rows " + by_shape, "sort_rows " + by_data};
  };
  EXPECT_EQ(sort({.type = kU32, .shape = {5000}, .elements = numbers<Bits>(5000, 500)}),
            both("quicksort", "counting_sort"));
  EXPECT_EQ(sort({.type = kU16, .shape = {5000}}), both("quicksort", "radix_sort"));
  for (const char* data : {"sorted", "reversed"}) {
    EXPECT_EQ(sort({.shape = {5000}, .distribution = &distribution(data)}), both("quicksort", "presorted"));
    EXPECT_EQ(sort({.shape = {kShared}, .distribution = &distribution(data)}),
              both("bucket_sort", "presorted"));
  }
  EXPECT_EQ(sort({.shape = {kShared}, .distribution = &distribution("special"), .results = Results::kValues}),
            both("bucket_sort", "hash_count"));
}

TEST_P(CpuMethods, EachSortOfRowsCanBeForced) {
  const auto expect_forced = [&](const char* method, const KeyType& type, std::int64_t length,
                                 Results results) {
    const std::string name = *force("sort_rows", method).begin();
    for (const char* data : {"usual", "special", "sorted", "clustered", "all equal"}) {
      SortCase sort_case = varied({.type = type, .shape = {3, length}, .distribution = &distribution(data)});
      sort_case.results = results;
      sort_case.in_place = results != Results::kIndices && one_in(2);
      const bool needs_dense_rows = name == "sort_rows counting_sort" && results == Results::kValues;
      if (!needs_dense_rows && one_in(2))
        sort_case.input_strides = random_strides(sort_case.shape, random_, false);
      const Names names = sort(sort_case);
      EXPECT_TRUE(names.contains(name) && !names.contains("sort_rows presorted"))
          << testing::PrintToString(names) << " for " << name << ", " << type.name << ", " << length << ", "
          << data;
    }
  };
  for (const std::int64_t length : {2, 40, 2048, 2049}) {
    for (const KeyType& type : kOnePerWidth) {
      for (const Results results : {Results::kValues, Results::kIndices, Results::kBoth}) {
        expect_forced(length <= 2048 ? "sorting_network" : "quicksort", type, length, results);
        const bool orders_bytes = type.bytes() == 1 && results != Results::kValues;
        if (length <= 2048)
          expect_forced(orders_bytes ? "counting_sort" : "bucket_sort", type, length, results);
      }
      expect_forced("hash_count", type, length, Results::kValues);
    }
    for (const KeyType& type : {kI8, kI16}) expect_forced("counting_sort", type, length, Results::kValues);
  }

  // Sixteen values would otherwise be left to quicksort.
  const SortCase few = {.type = kU32, .shape = {5000}, .elements = numbers<Bits>(5000, 16)};
  for (const char* method : {"counting_sort", "radix_sort"}) {
    const std::string name = *force("sort_rows", method).begin();
    EXPECT_TRUE(sort(few).contains(name)) << name;
  }
  const Names quicksort = force("sort_rows", "quicksort");
  EXPECT_EQ(sort({.type = kU16, .shape = {kShared}}), quicksort);
}

TEST_P(CpuMethods, ALongRowIsSortedInPlaceByBlocks) {
  const auto in_place = [&](const KeyType& type, std::int64_t length, const char* data) {
    SortCase sort_case = varied({.type = type, .shape = {length}, .distribution = &distribution(data)});
    sort_case.results = Results::kValues;
    sort_case.in_place = true;
    return sort(sort_case);
  };
  EXPECT_EQ(in_place(kF32, 530'000, "usual"), Names{"sort_rows in_place_bucket_sort"});
  for (const char* data : {"usual", "special", "16 values"}) {
    const int threads = std::exchange(context_.threads, 1);
    EXPECT_TRUE(in_place(kF32, 530'000, data).contains("sort_rows in_place_bucket_sort"));
    context_.threads = threads;
  }
  const std::string name = *force("sort_rows", "in_place_bucket_sort").begin();
  for (const KeyType& type : {kF8e4m3fn, kBf16, kF32, kF64}) {
    for (const char* data : {"usual", "special", "sorted", "all equal"}) {
      for (const std::int64_t length : {2, 33, 5000, 20'011})
        EXPECT_TRUE(in_place(type, length, data).contains(name));
    }
  }
  for (const char* data : {"special", "nested", "mostly lowest"})
    EXPECT_TRUE(in_place(kF64, 2 * kShared, data).contains(name));
  EXPECT_TRUE(in_place(kI64, kShared, "nested").contains("fallback redistribute_bucket"));
}

TEST_P(CpuMethods, AMethodThatCannotDoTheJobIsNotForced) {
  for (const char* method : {"sorting_network", "hash_count", "counting_sort", "no_such_method"}) {
    context_.method = method;
    EXPECT_EQ(sort({.type = kU32, .shape = {5000}}), Names{"sort_rows quicksort"}) << method;
  }
}

TEST_P(CpuMethods, SortsOfPairs) {
  EXPECT_EQ(sort_pairs(numbers(20)), Names{"sort_pairs rank_sort"});
  EXPECT_EQ(sort_pairs(numbers(21)), Names{"sort_pairs sorting_network"});
  EXPECT_EQ(sort_pairs(numbers(40'000)), Names{"sort_pairs quicksort"});
  EXPECT_EQ(sort_pairs(numbers(kShared)), Names{"sort_pairs bucket_sort"});
  EXPECT_EQ(sort_pairs(numbers<std::uint8_t>(128)), Names{"sort_pairs sorting_network"});
  EXPECT_EQ(sort_pairs(numbers<std::uint8_t>(129)), Names{"sort_pairs counting_sort"});
  for (const char* method : {"rank_sort", "sorting_network", "bucket_sort"}) {
    const Names forced = force("sort_pairs", method);
    EXPECT_EQ(sort_pairs(numbers(15, 5)), forced);
  }
  for (const auto& [method, length] :
       {std::pair{"counting_sort", 5}, {"sorting_network", 2000}, {"quicksort", 40'000}}) {
    const Names forced = force("sort_pairs", method);
    EXPECT_EQ(sort_pairs(numbers<std::uint8_t>(length)), forced);
  }
}

TEST_P(CpuMethods, EachSegmentHasItsOwn) {
  EXPECT_EQ(sort_segments({20, 21, 40'000, 3, kShared}),
            (Names{"sort_segments per_segment", "sort_segments rank_sort", "sort_segments sorting_network",
                   "sort_segments quicksort", "sort_segments bucket_sort"}));
  context_.method = "sorting_network";
  EXPECT_EQ(sort_segments({2, 3, 20}), (Names{"sort_segments per_segment", "sort_segments sorting_network"}));
}

TEST_P(CpuMethods, Selections) {
  EXPECT_EQ(topk(96, 5), Names{"select sorting_network"});
  EXPECT_EQ(topk(97, 5), Names{"select min_tree"});
  EXPECT_EQ(topk(kShared, 5), Names{"select chunked_min_tree"});
  EXPECT_FALSE(topk(1000, 999).contains("select min_tree"));
  for (const char* method : {"sorting_network", "min_tree", "chunked_min_tree"}) {
    const Names forced = force("select", method);
    for (const std::int64_t length : {3, 90, 2048}) {
      for (const std::int64_t k : {std::int64_t{1}, length / 2, length - 1})
        EXPECT_EQ(topk(length, k), forced);
    }
  }
}

TEST_P(CpuMethods, KthValues) {
  EXPECT_EQ(kthvalue(128), Names{"select_ranks sorting_network"});
  EXPECT_EQ(kthvalue(129), Names{"select_ranks quickselect"});
  EXPECT_TRUE(kthvalue(32'768).contains("select_ranks floyd_rivest"));
  for (const char* method : {"sorting_network", "quickselect", "floyd_rivest"}) {
    const std::string name = *force("select_ranks", method).begin();
    for (const std::int64_t length : {2, 100, 2048}) EXPECT_TRUE(kthvalue(length).contains(name)) << name;
  }
}

TEST_P(CpuMethods, Scans) {
  EXPECT_EQ(scan<float>(20'000, 15), Names{"scan sequential"});
  EXPECT_EQ(scan<float>(3000, 64), Names{"scan across_rows"});
  EXPECT_EQ(scan<float>(kShared, 1), Names{"scan reduce_then_scan"});
  for (const char* method : {"sequential", "across_rows", "reduce_then_scan"}) {
    const Names forced = force("scan", method);
    EXPECT_EQ(scan<float>(70'001, 3), forced);
    EXPECT_EQ(scan<std::int32_t>(70'001, 3), forced);
  }
}

TEST_P(CpuMethods, Searches) {
  EXPECT_EQ(search<std::uint8_t>(511), Names{"search binary_search"});
  EXPECT_EQ(search<std::uint8_t>(512), Names{"search lookup_table"});
  for (const char* method : {"binary_search", "lookup_table"}) {
    const Names forced = force("search", method);
    EXPECT_EQ(search<std::uint8_t>(5000), forced);
    EXPECT_EQ(search<std::int16_t>(7), forced);
  }
}

TEST_P(CpuMethods, PrimitivesWithOneMethodReportIt) {
  const auto x = numbers(kShared, 1000);
  const std::set<std::uint32_t> distinct(x.begin(), x.end());
  EXPECT_TRUE(std::ranges::equal(ts::unique(x, context_), distinct));
  const Order order = order_of(x);
  EXPECT_TRUE(ts::take_along_axis(x, order, context_) == taken(x, order));
  EXPECT_EQ(ts::sample(std::vector{0.F, 50.F, 1.F}, 0.5, {.top_p = 0.5}, context_), 1);
  for (const char* name : {"count_runs head_flags", "collect_runs head_flags", "gather elementwise",
                           "find_bad elementwise", "sample weighted_quickselect"}) {
    EXPECT_TRUE(reports_.has(name)) << name;
  }
}

}  // namespace
}  // namespace test
