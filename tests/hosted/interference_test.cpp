// Programs that change an input during a call, interrupt one, or map one file twice.
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <thread>

#include "hosted/jobs.h"
#include "support/cpu_reports.h"

namespace test {
namespace {

// Swaps an array between contents whose keys fall into different buckets, for as long as it lives.
class Rewriter {
 public:
  Rewriter(char* memory, std::size_t bytes, Random& random, bool pauses = false)
      : contents_(3, std::vector<char>(bytes)) {
    std::ranges::generate(contents_[0], [&] { return static_cast<char>(random()); });
    std::ranges::fill(contents_[1], -1);
    thread_ = std::thread([this, memory, bytes, pauses] {
      for (std::size_t turn = 0; !is_done_; ++turn) {
        std::copy_n(contents_[turn % 3].data(), bytes, memory);
        // Some of these outlast a pass of the call, however fast the build is.
        if (pauses) std::this_thread::sleep_for(std::chrono::microseconds(1 << turn % 17));
      }
    });
  }
  ~Rewriter() {
    is_done_ = true;
    thread_.join();
  }
  Rewriter(const Rewriter&) = delete;
  Rewriter& operator=(const Rewriter&) = delete;

 private:
  std::vector<std::vector<char>> contents_;
  std::atomic<bool> is_done_ = false;
  std::thread thread_;
};

TEST_P(Hosted, AnInputThatChangesCausesNoStrayWriteOrIndex) {
  if (!is_cpu()) GTEST_SKIP() << "only the CPU works on the program's own memory";
  constexpr std::int64_t kLength = 600'000;
  constexpr std::int64_t kSelected = 300;
  for (const KeyType& type : {kBool, kU8, kF16, kF32, kF64}) {
    std::vector<Array> arrays = {
        {type.dtype, {kLength}}, {type.dtype, {kLength}}, {ts::i64, {kLength}}, {type.dtype, {65'536}}};
    Views v;
    for (Array& array : arrays) v.push_back(array.place(ts::cpu));
    const auto head = [&](int i, const ts::Shape& shape) {
      return ts::MutableView(v[i].data(), arrays[i].dtype(), shape);
    };
    const auto has_real_indices = [&](std::int64_t count) {
      const auto* const first = static_cast<const std::int64_t*>(v[2].data());
      const bool are_real =
          std::all_of(first, first + count, [](std::int64_t index) { return index >= 0 && index < kLength; });
      std::fill_n(static_cast<std::int64_t*>(v[2].data()), count, -1);
      return are_real;
    };
    const Rewriter rewriter(static_cast<char*>(v[0].data()), kLength * type.bytes(), random_);
    for (int round = 0; round < (is_slow() ? 2 : 8); ++round) {
      context_.threads = 1 + round % 2;
      ts::sort(v[0], v[1], {}, context_);
      ts::sort_keys(v[0], v[1], {.end_bit = 7}, context_);
      ts::sort(v[0], v[0], {}, context_);
      ts::sort_with_indices(v[0], v[1], v[2], {}, context_);
      EXPECT_TRUE(has_real_indices(kLength)) << type.name;
      for (int trial = 0; trial < 5; ++trial) {
        ts::topk(v[0], kSelected, head(1, {kSelected}), head(2, {kSelected}), {.largest = one_in(2)},
                 context_);
        EXPECT_TRUE(has_real_indices(kSelected)) << type.name;
        ts::kthvalue(v[0], kLength / 2, head(1, {}), head(2, {}), {}, context_);
        EXPECT_TRUE(has_real_indices(1)) << type.name;
      }
      try {
        ts::unique(v[0], {.values = v[3]}, context_);
      } catch (const ts::Error& error) {
        EXPECT_NE(std::string_view(error.what()).find("has room for"), std::string_view::npos);
      }
    }
    for (const Array& array : arrays) EXPECT_TRUE(array.keeps_margins()) << type.name;
  }
}

TEST_P(Hosted, AnInputThatChangesBetweenTwoPassesIsReadAgain) {
  if (!is_cpu()) GTEST_SKIP() << "only the CPU works on the program's own memory";
  CpuReports reports(context_);
  constexpr std::int64_t kLength = 600'000;
  std::vector<std::uint32_t> x(kLength);
  std::vector<std::uint8_t> bytes(kLength);
  // The other thread must write at the right moment, so the call is repeated until it has.
  const auto is_read_again = [&](auto& input, const std::function<std::vector<std::int64_t>()>& call) {
    const Rewriter rewriter(reinterpret_cast<char*>(input.data()), kLength * sizeof input[0], random_, true);
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
    while (!reports.has("fallback reread_input") && std::chrono::steady_clock::now() < deadline) {
      const auto [least, greatest] = std::ranges::minmax(call());
      EXPECT_TRUE(least >= 0 && greatest < kLength);
    }
    return reports.take().contains("fallback reread_input");
  };
  context_.method = "bucket_sort";
  EXPECT_TRUE(is_read_again(x, [&] { return ts::argsort(x, {}, context_); }));
  context_.method = "counting_sort";
  EXPECT_TRUE(is_read_again(bytes, [&] { return ts::argsort(bytes, {}, context_); }));
  context_.method = "min_tree";
  EXPECT_TRUE(is_read_again(x, [&] { return ts::topk(x, 300, {}, context_).indices; }));

  // Only the sampled keys are small, so the k-th lies above their bracket. Then all keys move below it.
  std::ranges::fill(x, 1'000'000);
  for (std::uint64_t i = 1; const std::size_t column : columns_sampled_for_a_rank(kLength)) x[column] = i++;
  reports.on_report = [&](const std::string& name) {
    if (name == "fallback outside_bracket") std::ranges::fill(x, 0);
  };
  EXPECT_EQ(ts::kthvalue(x, kLength / 2, {}, context_).second, kLength / 2 - 1);
  EXPECT_TRUE(reports.has("fallback outside_bracket"));
}

TEST_P(Hosted, AnInterruptedSortLosesNothing) {
  if (!is_cpu()) GTEST_SKIP() << "work on a GPU is queued, not waited for";
  int questions = 0;
  context_.should_stop_argument = &questions;
  context_.should_stop = [](void* asked) { return ++*static_cast<int*>(asked); };
  // The first question comes after a tenth of a second, by when a fast machine would be past asking.
  context_.explain = [](void*, const ts_event*) {
    std::this_thread::sleep_for(std::chrono::milliseconds(110));
  };
  const std::int64_t count = 8'000'000;
  std::vector<std::uint64_t> x(count);
  for (const std::int64_t rows : {std::int64_t{1}, count / 1000}) {
    std::ranges::generate(x, std::ref(random_));
    const std::uint64_t sum = std::accumulate(x.begin(), x.end(), std::uint64_t{0});
    const ts::MutableView view(x, {rows, count / rows});
    context_.threads = rows == 1 ? 1 : 2;
    questions = 0;
    EXPECT_TRUE(refuses(TS_ERROR_INTERRUPTED, "interrupted", [&] { ts::sort(view, view, {}, context_); }))
        << rows;
    EXPECT_EQ(questions, 1);
    EXPECT_EQ(std::accumulate(x.begin(), x.end(), std::uint64_t{0}), sum);
  }
}

TEST_P(Hosted, TwoMapsOfOneFileAreOneArray) {
  const std::int64_t count = is_cpu() ? 1'000'000 : 3000;
  const std::size_t bytes = count * sizeof(std::uint64_t);
  std::FILE* const file = std::tmpfile();
  ASSERT_TRUE(file != nullptr && ftruncate(fileno(file), static_cast<off_t>(bytes)) == 0);
  const auto map = [&](int protection) {
    return static_cast<std::uint64_t*>(mmap(nullptr, bytes, protection, MAP_SHARED, fileno(file), 0));
  };
  const std::span<std::uint64_t> read(map(PROT_READ), count);
  const std::span<std::uint64_t> written(map(PROT_READ | PROT_WRITE), count);
  std::ranges::generate(written, std::ref(random_));
  std::vector<std::uint64_t> expected(read.begin(), read.end());
  std::ranges::sort(expected);

  ts::sort(ts::View(read), ts::MutableView(written), {}, context_);
  EXPECT_TRUE(std::ranges::equal(read, expected));
  EXPECT_TRUE(refuses(TS_ERROR_VALUE, "overlaps", [&] {
    ts::sort(ts::View(read.data(), {count / 2}).strided({2}), ts::MutableView(written.data(), {count / 2}),
             {}, context_);
  }));
  munmap(read.data(), bytes);
  munmap(written.data(), bytes);
  static_cast<void>(std::fclose(file));
}

}  // namespace
}  // namespace test
