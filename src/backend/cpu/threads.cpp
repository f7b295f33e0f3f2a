#include "backend/cpu/threads.h"

#include <pthread.h>

#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "core/error.h"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace ts::cpu {
namespace {

constexpr int kMaxThreads = 4096;

std::atomic<int> chosen_threads = 0;

// A forked child inherits OpenMP's record of its pool but not the threads, and would wait for them for ever.
std::atomic<bool> forked = false;
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] { forked = true; });

void run_on_new_threads(int threads, const std::function<void()>& work) {
  std::vector<std::jthread> helpers;
  helpers.reserve(threads - 1);
  try {
    for (int i = 1; i < threads; ++i) helpers.emplace_back(work);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads share the same tasks
  }
  work();
}

void run_on_pool(int threads, const std::function<void()>& work) {
#ifdef _OPENMP
  if (!forked) {
#pragma omp parallel num_threads(threads)
    work();
    return;
  }
#endif
  run_on_new_threads(threads, work);
}

int machine_threads() {
#ifdef _OPENMP
  return omp_get_max_threads();
#else
  return static_cast<int>(std::thread::hardware_concurrency());
#endif
}

}  // namespace

int default_threads() {
  static const int kAtFirstUse = lesser(greater(machine_threads(), 1), kMaxThreads);
  const int chosen = chosen_threads.load(std::memory_order_relaxed);
  return chosen != 0 ? chosen : kAtFirstUse;
}

void require_valid_thread_count(int threads) {
  if (threads < 1 || threads > kMaxThreads)
    fail(TS_ERROR_VALUE, "threads is ", threads, "; use 1 to ", kMaxThreads);
}

void set_default_threads(int threads) {
  require_valid_thread_count(threads);
  chosen_threads = threads;
}

void run_on_threads(int threads, const std::function<void()>& work) {
  std::mutex mutex;
  std::exception_ptr failure;
  run_on_pool(threads, [&] {
    try {
      work();
    } catch (...) {
      const std::lock_guard lock(mutex);
      failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace ts::cpu
