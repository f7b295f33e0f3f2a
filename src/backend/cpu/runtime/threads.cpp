#include "backend/cpu/runtime/threads.h"

#include <cstdlib>
#include <exception>
#include <mutex>
#include <utility>

#include "backend/cpu/runtime/machine.h"
#include "backend/cpu/runtime/thread_pool.h"
#include "core/error.h"
#include "core/float_mode.h"

namespace ts::cpu {
namespace {

constexpr int kMaxThreads = 4096;

std::atomic<int> chosen_threads = 0;

int machine_threads() noexcept {
  // Numerical libraries share this variable, and launchers such as torchrun set it for them.
  const char* const given = std::getenv("OMP_NUM_THREADS");
  if (const long threads = given == nullptr ? 0 : std::strtol(given, nullptr, 10); threads > 0)
    return static_cast<int>(lesser<long>(threads, kMaxThreads));
  const int cores = usable_cores();
#ifdef __linux__
  try {
    // More threads than a container's CPU quota allows would all be throttled for the rest of each period.
    return lesser(cores, quota_in_cores().value_or(cores));
  } catch (const std::bad_alloc&) {
    return cores;
  }
#else
  return cores;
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
  Interruption* const interruption = Interruption::current();
  const auto guarded_work = [&] {
    const DefaultFloatMode float_mode;
    Interruption* const outer = std::exchange(Interruption::current(), interruption);
    try {
      work();
    } catch (...) {
      const std::lock_guard lock(mutex);
      failure = std::current_exception();
    }
    Interruption::current() = outer;
  };
  // Calls from several threads share the workers, so together they do not overload the machine.
  share_work(threads - 1, greater(threads, default_threads()) - 1, std::cref(guarded_work));
  if (failure) std::rethrow_exception(failure);
}

}  // namespace ts::cpu
