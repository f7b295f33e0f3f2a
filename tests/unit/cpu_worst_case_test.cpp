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

}  // namespace
}  // namespace test
