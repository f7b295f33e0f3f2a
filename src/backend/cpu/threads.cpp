#include "backend/cpu/threads.h"

#include <pthread.h>

#include <cstdlib>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "backend/cpu/machine.h"
#include "core/error.h"
#include "core/float_mode.h"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace ts::cpu {
namespace {

constexpr int kMaxThreads = 4096;

std::atomic<int> chosen_threads = 0;

// A forked child inherits OpenMP's record of its pool but not the threads, and would wait for them for ever.
// The fork may have come before this library was loaded.
std::atomic<bool> forked = is_forked_copy();
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] { forked = true; });

// Up to `count`: as many as the system allows.
template <class Work>
std::vector<std::jthread> start_threads(int count, const Work& work) {
  std::vector<std::jthread> started;
  try {
    started.reserve(count);
    while (std::ssize(started) < count) started.emplace_back(std::cref(work));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads share the same tasks
  }
  return started;
}

#ifdef _OPENMP
// OpenMP ends the process if it cannot start a thread, so a team grows only by threads that were tried first.
// It ends the threads that a smaller team leaves idle, so the team keeps its size for smaller work.
int team_for(int threads) {
  thread_local int team = 1;
  if (threads <= team) return team = lesser(team, greater(threads, default_threads()));
  std::atomic<bool> are_counted = false;
  const auto wait = [&] { are_counted.wait(false); };
  const std::vector<std::jthread> trial = start_threads(threads - team, wait);
  // Where the limit is that close, half of the room is left to the program.
  team += static_cast<int>(std::ssize(trial) == threads - team ? trial.size() : trial.size() / 2);
  are_counted = true;
  are_counted.notify_all();
  return team;
}
#endif

template <class Work>
void run_on_pool(int threads, const Work& work) {
#ifdef _OPENMP
  if (!forked) {
    // Inside the program's own parallel region, its threads have the cores.
    if (omp_in_parallel() != 0) return work();
#pragma omp parallel num_threads(team_for(threads))
    if (omp_get_thread_num() < threads) work();
    return;
  }
#endif
  const std::vector<std::jthread> helpers = start_threads(threads - 1, work);
  work();
}

int machine_threads() noexcept {
#ifdef _OPENMP
  const int cores = omp_get_max_threads();
#else
  const int cores = static_cast<int>(std::thread::hardware_concurrency());
#endif
  if (std::getenv("OMP_NUM_THREADS") != nullptr) return cores;
  try {
    // More threads than the quota pays for would all be stopped for the rest of each period.
    return lesser(cores, quota_in_cores().value_or(cores));
  } catch (const std::bad_alloc&) {
    return cores;
  }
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
    const DefaultFloatMode float_mode;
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
