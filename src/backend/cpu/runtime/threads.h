// Parallel loops over tasks and over spans of elements.
#pragma once

#include <atomic>
#include <functional>
#include <new>

#include "backend/cpu/runtime/interruption.h"
#include "backend/cpu/runtime/tuning.h"

namespace ts::cpu {

int default_threads();
void set_default_threads(int threads);
void require_valid_thread_count(int threads);

// Calls `work` once on each of up to `threads` threads, and rethrows an exception from any of them.
// Given a reference wrapper, it does not fail for lack of memory or of threads.
void run_on_threads(int threads, const std::function<void()>& work);

// Calls `task(worker, i)` for each i in [0, tasks). Each thread first builds its worker with `make_worker`,
// and one that lacks the memory leaves the tasks to the others. So unless a task throws, all run or none.
template <class MakeWorker, class Task>
void parallel_for(int threads, i64 tasks, MakeWorker&& make_worker, Task&& task) {
  std::atomic<i64> next = 0;
  const auto work = [&] {
    bool has_worker = false;
    try {
      auto worker = make_worker();
      has_worker = true;
      // Guided scheduling: large claims keep threads off each other's huge pages, small ones balance the end.
      for (i64 begin = next.load(); begin < tasks; begin = next.load()) {
        const i64 count = threads == 1 ? tasks : ceil_div(tasks - begin, 2 * threads);
        if (!next.compare_exchange_weak(begin, begin + count)) continue;
        for (i64 i = begin; i < begin + count; ++i) {
          if (tasks > 1) stop_if_asked();
          task(worker, i);
        }
      }
    } catch (const std::bad_alloc&) {
      if (has_worker) throw;
    }
  };
  threads = static_cast<int>(lesser<i64>(threads, tasks));
  threads <= 1 ? work() : run_on_threads(threads, std::cref(work));
  if (next < tasks) throw std::bad_alloc();
}

template <class Task>
void parallel_for(int threads, i64 tasks, Task&& task) {
  parallel_for(threads, tasks, [] { return 0; }, [&](int /*worker*/, i64 i) { task(i); });
}

struct Span {
  i64 begin;
  i64 end;
  [[nodiscard]] i64 size() const { return end - begin; }
};

// Part `number` of `whole`, cut into parts of `size`.
inline Span part_of(Span whole, i64 size, i64 number) {
  return {lesser(whole.begin + number * size, whole.end),
          lesser(whole.begin + (number + 1) * size, whole.end)};
}

// Calls `task(worker, span)` for spans of [0, count) that are at most `grain` long.
template <class MakeWorker, class Task>
void parallel_spans(int threads, i64 count, i64 grain, MakeWorker&& make_worker, Task&& task) {
  parallel_for(threads, ceil_div(count, grain), make_worker,
               [&](auto& worker, i64 i) { task(worker, part_of({0, count}, grain, i)); });
}

// The same without a worker: `task(begin, end)`.
template <class Task>
void parallel_spans(int threads, i64 count, i64 grain, Task&& task) {
  parallel_for(threads, ceil_div(count, grain),
               [&](i64 i) { task(i * grain, lesser((i + 1) * grain, count)); });
}

// Calls body(share, its number) for one equal share of `span` per thread.
template <class Body>
void for_each_share(Span span, int threads, Body body) {
  parallel_for(threads, threads,
               [&](i64 number) { body(part_of(span, ceil_div(span.size(), threads), number), number); });
}

// Calls body(block), on this thread, for each block of `span` that fits the first-level cache.
template <class Body>
void for_each_block(Span span, Body&& body) {
  for (i64 begin = span.begin; begin < span.end; begin += tuning::kBlockElements)
    body(Span{begin, lesser(begin + tuning::kBlockElements, span.end)});
}

}  // namespace ts::cpu
