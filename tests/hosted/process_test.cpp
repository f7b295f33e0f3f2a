// The host program's threads, stacks, forks, limits and floating-point modes.
#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <fstream>
#include <latch>
#include <thread>

#include "hosted/jobs.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace test {
namespace {

bool does_all(const std::vector<Job>& jobs, ts::Device device, const ts::Context& context) {
  return std::ranges::all_of(jobs, [&](const Job& job) {
    const testing::AssertionResult result = does(job, device, context);
    EXPECT_TRUE(result);
    return static_cast<bool>(result);
  });
}

TEST_P(Hosted, SixteenThreadsCallAtOnce) {
  constexpr int kThreads = 16;
  const std::vector<Job> jobs = jobs_of_every_size();
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread, own_device = device()] {
      const ts::Context context = {.backend = context_.backend, .threads = 1 + thread % 3};
      start.arrive_and_wait();
      for (std::size_t i = thread % 4; i < jobs.size(); i += 4) {
        EXPECT_TRUE(does(jobs[i], thread % 5 == 0 ? ts::cpu : own_device, context));
        // Each thread has its own message.
        EXPECT_TRUE(refuses(TS_ERROR_INDEX, "axis is " + std::to_string(thread + 1) + " ", [&] {
          static_cast<void>(ts::sort(std::vector{1}, {.axis = thread + 1}, context));
        }));
      }
    });
  }
}

TEST_P(Hosted, ASmallStackIsEnough) {
  constexpr std::size_t kGuardBytes = 1 << 20;
  const std::size_t bytes = (is_cpu() ? 64 : 256) << 10;
  if (std::cmp_less(bytes, PTHREAD_STACK_MIN)) GTEST_SKIP() << "no thread here may have so small a stack";
  std::vector<Job> jobs = jobs_of_every_size();
  context_.threads = 2;
  std::function<void()> work = [&] { does_all(jobs, device(), context_); };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes);
  pthread_attr_setguardsize(&attributes, kGuardBytes);
  pthread_t thread = {};
  const auto run = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  ASSERT_EQ(pthread_create(&thread, &attributes, run, &work), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

// Whether a forked child gets through `work`. One that hangs is ended by an alarm.
testing::AssertionResult child_succeeds(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit(work() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0 ? testing::AssertionSuccess() : testing::AssertionFailure() << "status " << status;
}

TEST_P(Hosted, AForkedChildUsesThreadsAfterItsParent) {
  if (!is_cpu()) GTEST_SKIP() << "no GPU's driver survives a fork";
  context_.threads = 3;
  const std::vector<Job> jobs = jobs_on(kF32, "usual", 1, 140'000);
  const auto work = [&] { return does_all(jobs, ts::cpu, context_); };
  EXPECT_TRUE(child_succeeds([&] { return work() && child_succeeds(work); }));
  EXPECT_TRUE(work());
}

TEST_P(Hosted, AForkedChildIsRefusedItsParentsDriver) {
  if (is_cpu()) GTEST_SKIP() << "this back end has no driver";
  const auto sort = [&](const char* backend) {
    return ts::sort(std::vector{2, 1}, {}, {.backend = backend});
  };
  sort(context_.backend);
  EXPECT_TRUE(child_succeeds([&] {
    return refuses(TS_ERROR_BACKEND, "is a fork", [&] { sort(context_.backend); }) &&
           sort("cpu") == std::vector{1, 2};
  }));
  EXPECT_EQ(sort(context_.backend), (std::vector{1, 2}));
}

// Each thread's stack takes address space, and there is room for only a few.
TEST_P(Hosted, ThreadsThatCannotStartAreDoneWithout) {
  if (!is_cpu()) GTEST_SKIP() << "this back end starts no threads";
  std::vector<std::uint32_t> x(4'000'000);
  std::ranges::generate(x, std::ref(random_));
  const ts::MutableView rows(x, {4000, 1000});
  rlimit before = {};
  getrlimit(RLIMIT_AS, &before);
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit tight = {pages * sysconf(_SC_PAGESIZE) + (100 << 20), before.rlim_max};
  setrlimit(RLIMIT_AS, &tight);
  EXPECT_NO_THROW(ts::sort(rows, rows, {}, {.threads = 200}));
  setrlimit(RLIMIT_AS, &before);
  for (auto row = x.begin(); row != x.end(); row += 1000) ASSERT_TRUE(std::is_sorted(row, row + 1000));
}

void flush_subnormals() {
#ifdef __x86_64__
  _mm_setcsr(_mm_getcsr() | 0x8040);
#elif defined(__aarch64__)
  asm volatile("mrs x9, fpcr\n orr x9, x9, #0x1000000\n msr fpcr, x9" : : : "x9");
#endif
}

bool subnormals_are_flushed() {
  const volatile float least = std::numeric_limits<float>::denorm_min();
  const volatile float twice = least + least;
  return twice == 0;
}

TEST_P(Hosted, TheHostsFloatModeChangesNothing) {
  std::vector<Job> jobs;
  const std::int64_t length = is_cpu() || !is_slow() ? 140'000 : 600;
  // The first are nearly all subnormal, and sums of the others are rounded.
  for (const auto& [type, data] : {std::pair{kF32, "nested"}, {kF64, "nested"}, {kF32, "usual"}})
    std::ranges::move(jobs_on(type, data, 1, length), std::back_inserter(jobs));
  for (Job& job : jobs) {
    job.call = [call = job.call](const Views& views, const ts::Context& context) {
      std::fesetround(FE_UPWARD);
      flush_subnormals();
      feenableexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO);
      call(views, context);
      EXPECT_TRUE(subnormals_are_flushed() && std::fegetround() == FE_UPWARD) << "the mode was not put back";
      std::fesetenv(FE_DFL_ENV);
    };
  }
  context_.threads = 3;
  // A forked child starts new worker threads, which take their mode from it.
  const auto work = [&] { return does_all(jobs, device(), context_) && !HasFailure(); };
  EXPECT_TRUE(is_cpu() ? child_succeeds(work) : testing::AssertionResult(work()));
}

}  // namespace
}  // namespace test
