// Too little memory, and no growth in its use.
#include <filesystem>

#include "hosted/heap.h"
#include "hosted/jobs.h"

namespace test {
namespace {

ON_EVERY_BACKEND(Hosted);

// Whether each overwritten row is either done or as it was.
bool loses_nothing(const Job& job, const std::vector<Array>& after) {
  for (std::int64_t first = 0; job.overwritten > 0 && first < after[0].count(); first += job.row_length) {
    const auto is_like = [&](const std::vector<Array>& model, std::size_t arrays) {
      for (std::size_t array = 0; array < arrays; ++array) {
        for (std::int64_t i = first; i < first + job.row_length; ++i) {
          if (after[array].get(i) != model[array].get(i)) return false;
        }
      }
      return true;
    };
    if (!is_like(job.arrays, job.overwritten) && !is_like(job.expected, job.overwritten)) return false;
  }
  return true;
}

// Sets `failures` to the number of allocations that failed.
testing::AssertionResult survives(const Job& job, ts::Device device, const ts::Context& context,
                                  std::int64_t first, std::int64_t last, std::int64_t& failures) {
  std::vector<Array> arrays = job.arrays;
  ts_status status = TS_OK;
  testing::AssertionResult is_right = writes(arrays, job.expected, device, [&](const Views& views) {
    try {
      const FailingHeap heap(first, last);
      job.call(views, context);
    } catch (const ts::Error& error) {
      status = error.status();
    }
  });
  failures = FailingHeap::failures();
  if (status == TS_OK) return is_right;
  if (status != TS_ERROR_MEMORY) return testing::AssertionFailure() << ts_last_error();
  for (Array& array : arrays) {
    array.fetch();
    if (!array.keeps_margins()) return testing::AssertionFailure() << "memory around an array has changed";
  }
  // A device's memory is all allocated before its work starts, but a driver may fail at any time.
  if (device.type != TS_DEVICE_CPU || loses_nothing(job, arrays)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "elements of the input are lost";
}

TEST_P(Hosted, EachAllocationMayFail) {
  if (is_emulated()) GTEST_SKIP() << "most allocations here would be the emulator's own";
  std::int64_t all_failures = 0;
  for (const Job& job : jobs_of_every_size()) {
    context_.threads = is_cpu() ? 3 : 1;
    const std::int64_t before = heap_bytes();
    std::int64_t failures = 1;
    // Under a sanitizer or qemu, trying each would take minutes.
    const int step = is_cpu() && is_slow() && job.arrays[0].count() > 10'000 ? 23 : 1;
    for (std::int64_t number = 0; failures > 0; number += step) {
      ASSERT_TRUE(survives(job, device(), context_, number, INT64_MAX, failures))
          << job.name << ", from allocation " << number << " on";
      if (is_cpu())
        ASSERT_TRUE(survives(job, device(), context_, number, number, failures))
            << job.name << ", allocation " << number;
      all_failures += failures;
    }
    // The allocator counts what it keeps for each thread as in use.
    if (is_cpu()) EXPECT_LT(heap_bytes() - before, 200'000) << job.name << " leaks";
  }
  EXPECT_GT(all_failures, is_cpu() ? 300 : 100);
}

TEST_P(Hosted, APoolThatCannotGrowKeepsHalfOfItsNewThreads) {
  if (!is_cpu()) GTEST_SKIP() << "this back end starts no threads";
  const auto count_threads = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  // Work on two threads first, so that nothing else is allocated for the first time below.
  std::vector<std::uint32_t> x(40'000);
  ts::sort(ts::View(x, {40, 1000}), ts::MutableView(x, {40, 1000}), {}, {.threads = 2});
  const std::int64_t before = count_threads();
  context_.threads = static_cast<int>(before) + 16;
  x.resize(context_.threads * 20'000);
  std::ranges::generate(x, std::ref(random_));
  const ts::MutableView rows(x, {context_.threads * 20, 1000});
  {
    // Starting a thread takes three allocations, so at most eight start.
    const FailingHeap heap(24, 24);
    ts::sort(rows, rows, {}, context_);
  }
  for (auto row = x.begin(); row != x.end(); row += 1000) ASSERT_TRUE(std::is_sorted(row, row + 1000));
  EXPECT_GT(count_threads(), before);
  EXPECT_LT(count_threads(), before + 7);
}

TEST_P(Hosted, ManyCallsLeaveNoMemoryBehind) {
  if (is_emulated()) configure_emulator({.memory_bytes = 2'000'000});
  const std::vector<Job> jobs = jobs_on(kF32, "usual", is_cpu() ? 3 : 1, is_cpu() ? 300 : 40);
  std::vector<std::vector<Array>> arrays;
  std::vector<Views> views;
  for (const Job& job : jobs) {
    Views& placed = views.emplace_back();
    for (Array& array : arrays.emplace_back(job.arrays)) placed.push_back(array.place(device()));
  }
  const auto make_calls = [&](std::size_t calls) {
    for (std::size_t call = 0; call < calls; ++call)
      jobs[call % jobs.size()].call(views[call % jobs.size()], context_);
  };
  const auto bytes_kept_per_call = [&](std::int64_t calls) {
    const std::int64_t before = heap_bytes();
    make_calls(calls);
    return static_cast<double>(heap_bytes() - before) / static_cast<double>(calls);
  };
  const std::int64_t calls = is_cpu() || !is_slow() ? 100'000 : 600;
  make_calls(calls / 10);
  // One smallest block from a single operation's calls would be over a byte for each.
  const double limit = is_cpu() ? 0.1 : 16;
  // A driver's heap may grow once by some kilobytes, whereas a leak shows again in a longer run.
  if (bytes_kept_per_call(calls) < limit) return;
  EXPECT_LT(bytes_kept_per_call(8 * calls), limit);
}

TEST_P(Hosted, AnImpossibleWorkspaceIsRefusedAtOnce) {
  constexpr std::int64_t kLength = std::int64_t{1} << 42;
  std::vector<Array> arrays = {{ts::f32, {1}}, {ts::f32, {1}}, {ts::i64, {1}}};
  EXPECT_TRUE(writes(arrays, std::vector(arrays), device(), [&](const Views& v) {
    const ts::View x = ts::View(v[0].data(), ts::f32, {1, kLength}, device()).strided({0, 0});
    const char* const text = is_cpu() ? "bytes are needed, and this machine has" : "";
    // The CPU counts copies of one key, and needs no memory for them.
    if (!is_cpu())
      EXPECT_TRUE(
          refuses(TS_ERROR_MEMORY, text, [&] { ts::kthvalue(x, kLength / 2, v[1], v[2], {}, context_); }));
    EXPECT_TRUE(refuses(TS_ERROR_MEMORY, text, [&] { ts::unique(x, {.values = v[1]}, context_); }));
  }));
}

TEST_P(Hosted, BroadcastOffsetsAreNotAllRead) {
  std::vector<Array> arrays = {{ts::u8, {2}}, {ts::i32, {1}}, {ts::i32, {2}}};
  arrays[1].fill({1});
  std::vector<Array> expected = arrays;
  expected[2].fill({0, 1});
  EXPECT_TRUE(writes(arrays, expected, device(), [&](const Views& v) {
    const ts::View offsets = ts::View(v[1].data(), ts::i32, {std::int64_t{1} << 42}, device()).strided({0});
    ts::segmented_sort(v[0], offsets, v[0], v[2], {}, context_);
  }));
}

}  // namespace
}  // namespace test
