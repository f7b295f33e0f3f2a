// Inputs built against the CPU back end's own guesses.
#include <gtest/gtest.h>

#include "support/reference.h"

namespace test {
namespace {

void expect_sorted_right(const std::vector<Bits>& x, int threads) {
  const std::vector<std::int64_t> order = reference_argsort(kU64, x, {});
  EXPECT_TRUE(ts::argsort(x, {}, {.threads = threads}) == order);
  EXPECT_TRUE(ts::sort(x, {}, {.threads = threads}) == ts::take_along_axis(x, order));
}

// Gives the places that quicksort samples the smallest values left, level after level, until its budget is
// spent.
TEST(CpuWorstCase, EveryPivotIsBad) {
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
}

// Half the row repeats one value, which invites a tally, and the other half overflows it.
TEST(CpuWorstCase, TooManyStrays) {
  std::vector<Bits> x(600'000);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = i % 2 == 0 ? 7 : i * 0x9e3779b97f4a7c15;
  expect_sorted_right(x, 1);
}

// Nearly all keys fall into one cell, twice over.
TEST(CpuWorstCase, BucketsInsideBuckets) {
  std::vector<Bits> x(600'000);
  for (std::size_t i = 0; i < x.size(); ++i)
    x[i] = i * 0x9e3779b97f4a7c15 >> (i % 20 == 0 ? 0 : i % 20 == 1 ? 20 : 44);
  expect_sorted_right(x, 3);
}

// In reverse order, but with a run of ties too long to move as one piece.
TEST(CpuWorstCase, FallingRowWithOneHugeRun) {
  std::vector<Bits> x(700'000, 5);
  x.front() = 9;
  x.back() = 1;
  expect_sorted_right(x, 2);
}

// The sample holds the least keys or the greatest, so the k-th lies on the other side of its bracket.
TEST(CpuWorstCase, TheKthLiesOutsideTheSample) {
  for (const Bits sampled : {Bits{0}, Bits{1} << 40}) {
    std::vector<Bits> x(40'000);
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = 2000 + i * 2654435761 % 9973;
    for (Bits i = 0; i < 1024; ++i) x[(i * 0x9e3779b97f4a7c15 >> 8) % x.size()] = sampled + i;
    const std::vector<std::int64_t> order = reference_argsort(kU64, x, {});
    for (const std::int64_t k : {2, 1000, 1025, 20'000, 38'976, 39'000, 40'000})
      EXPECT_EQ(ts::kthvalue(x, k).second, order[k - 1]) << k;
  }
}

// The three places that quickselect samples get the smallest values left, until its budget is spent.
TEST(CpuWorstCase, EveryPivotOfTheKthIsBad) {
  std::vector<Bits> x(5000);
  std::vector<std::size_t> remaining(x.size());
  std::iota(remaining.begin(), remaining.end(), 0);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = 1000 + i * 2654435761 % 997;
  for (Bits level = 0; level < 100; ++level) {
    x[remaining[remaining.size() / 4]] = x[remaining[remaining.size() / 2]] = level;
    std::erase_if(remaining, [&](std::size_t at) { return x[at] == level; });
  }
  EXPECT_EQ(ts::kthvalue(x, 2500).second, reference_argsort(kU64, x, {})[2499]);
}

}  // namespace
}  // namespace test
