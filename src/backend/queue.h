// Where a primitive runs, and how it reports what it does.
#pragma once

#include <cstring>
#include <mutex>

#include "core/base.h"
#include "tensorsort/tensorsort.h"

struct ts_plan;

namespace ts {

// Passes a call's methods, launches and fallbacks to the `explain` function of its context.
class Trace {
 public:
  explicit Trace(const ts_context& context) : context_(context) {}

  // In a dry run, a primitive reports its method and launches, and touches no memory.
  [[nodiscard]] bool is_dry() const { return context_.workspace_query != nullptr; }
  [[nodiscard]] bool forces(const char* method) const {
    return context_.method != nullptr && std::strcmp(context_.method, method) == 0;
  }
  // Any thread may call this.
  void report(const ts_event& event) {
    const std::lock_guard lock(mutex_);
    if (context_.explain != nullptr) context_.explain(context_.explain_argument, &event);
  }

 private:
  const ts_context& context_;
  std::mutex mutex_;
};

struct Queue {
  int device;
  void* stream;
  int threads;
  Trace* trace = nullptr;        // Null unless the caller asks for an explanation or forces a method.
  ts_plan* collected = nullptr;  // If set, a shader back end only adds its dispatches to this.

  [[nodiscard]] bool is_dry() const { return trace != nullptr && trace->is_dry(); }
  // Whether the caller asks for this method wherever it can do the job.
  [[nodiscard]] bool forces(const char* method) const { return trace != nullptr && trace->forces(method); }

  // A primitive calls this once as it starts, and not when it is only asked for its workspace.
  void report_method(const char* primitive, const char* method) const {
    if (trace != nullptr) trace->report({TS_EVENT_METHOD, 0, 0, primitive, method});
  }
  void report_launch(const char* kernel, i64 groups, int group_threads) const {
    if (trace != nullptr) trace->report({TS_EVENT_LAUNCH, group_threads, groups, nullptr, kernel});
  }
  // For a slower method that the data made necessary.
  void report_fallback(const char* method) const {
    if (trace != nullptr) trace->report({TS_EVENT_FALLBACK, 0, 0, nullptr, method});
  }
};

}  // namespace ts
