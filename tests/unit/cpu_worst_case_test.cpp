// Inputs built against the CPU back end's own guesses. Each must reach its fallback, and still give the
// answer.
#include <gtest/gtest.h>
#include <array>

#include <random>

#include "support/cpu_reports.h"
#include "support/reference.h"

namespace test {
namespace {

class CpuWorstCase : public testing::Test {
 protected:
  void expect_sorted_right(const std::vector<Bits>& x, int threads) {
    context_.threads = threads;
    const std::vector<std::int64_t> order = reference_argsort(kU64, x, {});
    EXPECT_TRUE(ts::argsort(x, {}, context_) == order);
    EXPECT_TRUE(ts::sort(x, {}, context_) == ts::take_along_axis(x, order));
  }

  ts::Context context_;
  CpuReports reports_{context_};
};

// Two outliers stretch the range so far that all other keys tie in a word, or even in a wide word.
TEST_F(CpuWorstCase, TruncatedKeysAllTie) {
  for (const int shift : {20, 0}) {
    std::vector<Bits> x(1000);
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = (Bits{1} << 62) + (i * i * 2654435761 % 997 << shift);
    x[100] = 0;
    x[200] = Bits{1} << 63;
    expect_sorted_right(x, 1);
    const auto reports = reports_.take();
    EXPECT_TRUE(reports.contains("fallback wide_network"));
    EXPECT_EQ(reports.contains("fallback two_networks"), shift == 0);
  }
}

TEST_F(CpuWorstCase, AFewTiedKeysNeedNoOtherNetwork) {
  for (const std::size_t tied : {2, 12}) {
    std::vector<Bits> x(1000);
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = i < tied ? tied - i : Bits{i * 7919 % 1009 + 1} << 50;
    expect_sorted_right(x, 1);
    EXPECT_FALSE(reports_.has("fallback wide_network"));
  }
}

// Rows of each kind follow rows of each other kind, so that every method also gets keys that did not need it.
TEST_F(CpuWorstCase, RowsNeedDifferentNetworks) {
  std::mt19937_64 random(18);
  for (const std::int64_t length : {2, 3, 9, 17, 64, 129, 1000, 2048}) {
    const std::int64_t rows = 60'000 / length;
    std::vector<Bits> x(rows * length);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const int shift = std::array{0, 35, 60, 60, 0, 60, 35, 0}[i / 2500 % 8];
      x[i] = (random() >> shift) ^ (random() << 63);
    }
    std::vector<Bits> values(x.size());
    std::vector<std::int64_t> order(x.size());
    const ts::Shape shape = {rows, length};
    context_.threads = 1;
    ts::sort(ts::View(x, shape), ts::MutableView(values, shape), {}, context_);
    ts::argsort(ts::View(x, shape), ts::MutableView(order, shape), {}, context_);
    for (std::int64_t first = 0; first < rows * length; first += length) {
      const std::vector<Bits> row(x.begin() + first, x.begin() + first + length);
      const std::vector<std::int64_t> expected = reference_argsort(kU64, row, {});
      ASSERT_TRUE(std::ranges::equal(expected, std::span(order).subspan(first, length))) << length;
      ASSERT_TRUE(
          std::ranges::equal(ts::take_along_axis(row, expected), std::span(values).subspan(first, length)));
    }
  }
  EXPECT_TRUE(reports_.has("fallback two_networks"));
}

// Gives the places that quicksort samples the smallest values left, level after level, until its budget is
// spent.
TEST_F(CpuWorstCase, EveryPivotIsBad) {
  std::vector<Bits> x(20'000);
  std::vector<std::size_t> remaining(x.size());
  std::iota(remaining.begin(), remaining.end(), 0);
  Bits next = 1;
  for (int level = 0; level < 100; ++level) {
    const std::size_t gap = (remaining.size() / 16 - 1) | 1;
    std::vector<Bits> sample;
    for (std::size_t i = 0; i < 16; ++i) {
      Bits& value = x[remaining[gap / 2 + i * gap]];
      if (value == 0) value = next++;
      sample.push_back(value);
    }
    std::ranges::sort(sample);
    std::erase_if(remaining,
                  [&](std::size_t at) { return x[at] != 0 && x[at] <= std::midpoint(sample[7], sample[8]); });
  }
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = x[i] != 0 ? x[i] : next + i * 2654435761 % 1'000'003;
  expect_sorted_right(x, 1);
  EXPECT_TRUE(reports_.has("fallback midpoint_pivots"));
}

// Half the row repeats one value, which invites a hash count, and the other half overflows its table.
TEST_F(CpuWorstCase, TooManyHashCollisions) {
  std::vector<Bits> x(600'000);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = i % 2 == 0 ? 7 : i * 0x9e3779b97f4a7c15;
  expect_sorted_right(x, 2);
  EXPECT_TRUE(reports_.has("sort_rows hash_count"));
  EXPECT_TRUE(reports_.has("fallback bucket_sort"));
}

// Nearly all keys fall into one bin, twice over.
TEST_F(CpuWorstCase, BucketsInsideBuckets) {
  std::vector<Bits> x(600'000);
  for (std::size_t i = 0; i < x.size(); ++i)
    x[i] = i * 0x9e3779b97f4a7c15 >> (i % 20 == 0 ? 0 : i % 20 == 1 ? 20 : 44);
  expect_sorted_right(x, 3);
  EXPECT_TRUE(reports_.has("fallback redistribute_bucket"));
}

// In reverse order, but with a run of ties too long to move as one piece.
TEST_F(CpuWorstCase, FallingRowWithOneHugeRun) {
  std::vector<Bits> x(700'000, 5);
  x.front() = 9;
  x.back() = 1;
  expect_sorted_right(x, 2);
  EXPECT_TRUE(reports_.has("fallback full_sort"));
}

// The sample holds the least keys or the greatest, so the k-th lies on the other side of its bracket.
TEST_F(CpuWorstCase, TheKthLiesOutsideTheSample) {
  for (const Bits sampled : {Bits{0}, Bits{1} << 40}) {
    std::vector<Bits> x(40'000);
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = 2000 + i * 2654435761 % 9973;
    for (Bits i = 0; const std::size_t column : columns_sampled_for_a_rank(x.size()))
      x[column] = sampled + i++;
    const std::vector<std::int64_t> order = reference_argsort(kU64, x, {});
    for (const std::int64_t k : {2, 1000, 1251, 20'000, 38'750, 39'000, 40'000})
      EXPECT_EQ(ts::kthvalue(x, k, {}, context_).second, order[k - 1]) << k;
    EXPECT_TRUE(reports_.take().contains("fallback outside_bracket"));
  }
}

// Most keys are one of two values, with a few others below, between and above them.
TEST_F(CpuWorstCase, TheKthLiesInOrBesideARepeatedKey) {
  for (const Bits low : {Bits{0}, Bits{1000}}) {
    std::vector<Bits> x(50'000);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const Bits hash = i * 0x9e3779b97f4a7c15 >> 40;
      x[i] = hash % 20 == 0 ? hash % 3001 : hash % 3 == 0 ? low : 2000;
    }
    const std::vector<std::int64_t> order = reference_argsort(kU64, x, {});
    for (std::int64_t k = 2; k <= std::ssize(x); k += 247)
      ASSERT_EQ(ts::kthvalue(x, k, {}, context_).second, order[k - 1]) << k;
  }
}

// The three places that quickselect samples get the smallest values left, until its budget is spent.
TEST_F(CpuWorstCase, EveryPivotOfTheKthIsBad) {
  std::vector<Bits> x(5000);
  std::vector<std::size_t> remaining(x.size());
  std::iota(remaining.begin(), remaining.end(), 0);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = 1000 + i * 2654435761 % 997;
  std::linear_congruential_engine<std::uint32_t, 1'664'525, 1'013'904'223, 0> random;
  for (Bits level = 0; level < 100; ++level) {
    for (int sample = 0; sample < 3; ++sample)
      x[remaining[(Bits{random()} * remaining.size()) >> 32]] = level;
    std::erase_if(remaining, [&](std::size_t at) { return x[at] == level; });
  }
  EXPECT_EQ(ts::kthvalue(x, 2500, {}, context_).second, reference_argsort(kU64, x, {})[2499]);
  EXPECT_TRUE(reports_.has("fallback midpoint_pivots"));
}

// Nearly every key ties with the k-th, so nearly all of them pass the limit that the minima give.
TEST_F(CpuWorstCase, TiesFillTheListOfCandidates) {
  std::vector<Bits> x(20'000, 7);
  x[15'000] = 3;
  EXPECT_EQ(ts::topk(x, 4, {.largest = false}, context_).indices,
            (std::vector<std::int64_t>{15'000, 0, 1, 2}));
  EXPECT_TRUE(reports_.has("fallback tighten_limit"));
}

}  // namespace
}  // namespace test
