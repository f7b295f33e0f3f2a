// One call of a primitive: its kernels and threads, its choice of method, and the report of that choice.
#pragma once

#include <algorithm>
#include <mutex>

#include "backend/cpu/runtime/threads.h"
#include "backend/cpu/simd/kernels.h"
#include "backend/queue.h"

namespace ts::cpu {

template <class Method>
struct Candidate {
  Method method;
  const char* name;
  bool is_able;       // It gives the right answer for this job.
  bool is_preferred;  // If able, it is faster than the candidates after it.
};

class Invocation {
 public:
  Invocation(const char* primitive, const Kernels& kernels, const Queue& queue)
      : kernels(kernels),
        threads(queue.threads != 0 ? queue.threads : default_threads()),
        primitive_(primitive),
        queue_(queue) {}

  [[nodiscard]] bool forces(const char* method) const { return queue_.forces(method); }

  // Among the able candidates, the one that is forced, or else the first that is preferred, or else the last.
  template <class Method>
  [[nodiscard]] Candidate<Method> pick(std::initializer_list<Candidate<Method>> candidates) const {
    const Candidate<Method>* best = nullptr;
    for (const Candidate<Method>& candidate : candidates) {
      if (!candidate.is_able) continue;
      if (best == nullptr || !best->is_preferred) best = &candidate;
      if (forces(candidate.name)) return candidate;
    }
    return *best;
  }

  // Reports the method that the job's shape gives. Returns false in a dry run, which must stop there.
  [[nodiscard]] bool start(const char* method) const {
    report_method(method);
    return !queue_.is_dry();
  }
  // Each name is reported once, however many rows or buckets take it. Any thread may call these.
  void report_method(const char* method) const {
    if (queue_.trace != nullptr && is_new(false, method)) queue_.report_method(primitive_, method);
  }
  void report_fallback(const char* method) const {
    if (queue_.trace != nullptr && is_new(true, method)) queue_.report_fallback(method);
  }

  const Kernels& kernels;
  const int threads;

 private:
  static constexpr int kMaxNames = 16;  // A fixed list, since a report may follow a failed allocation.

  [[gnu::cold, gnu::noinline]] bool is_new(bool is_fallback, const char* name) const {
    const std::lock_guard lock(mutex_);
    auto& [names, count] = reported_[is_fallback ? 1 : 0];
    if (std::find(names, names + count, std::string_view(name)) != names + count) return false;
    if (count < kMaxNames) names[count++] = name;
    return true;
  }

  const char* primitive_;
  const Queue& queue_;
  mutable std::mutex mutex_;
  mutable struct {
    const char* names[kMaxNames];
    int count = 0;
  } reported_[2];
};

}  // namespace ts::cpu
