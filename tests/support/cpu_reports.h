// Collects the methods and fallbacks that the CPU back end reports.
#pragma once

#include <functional>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "support/key_types.h"

namespace test {

// Listens to the calls that are made with `context` while it lives.
class CpuReports {
 public:
  explicit CpuReports(ts::Context& context) : context_(context) {
    context.explain_argument = this;
    context.explain = [](void* self, const ts_event* event) { static_cast<CpuReports*>(self)->add(*event); };
  }
  ~CpuReports() { context_.explain = nullptr; }
  CpuReports(const CpuReports&) = delete;
  CpuReports& operator=(const CpuReports&) = delete;

  // Each is "PRIMITIVE METHOD" or "fallback METHOD".
  [[nodiscard]] bool has(const std::string& name) const { return names_.contains(name); }
  std::set<std::string> take() { return std::exchange(names_, {}); }

  // Runs inside the call, before the step that is reported.
  std::function<void(const std::string&)> on_report = [](const std::string& /*name*/) {};

 private:
  void add(const ts_event& event) {
    if (context_.workspace_query != nullptr) return;  // Only what really ran counts.
    const std::string source = event.kind == TS_EVENT_FALLBACK ? "fallback" : event.primitive;
    on_report(*names_.insert(source + " " + event.name).first);
  }

  ts::Context& context_;
  std::set<std::string> names_;
};

// Where the CPU samples a row of up to 3 million elements, to select one rank.
inline std::vector<std::size_t> columns_sampled_for_a_rank(std::size_t length) {
  std::vector<std::size_t> columns(std::min<std::size_t>(length / 32, 5377));
  const std::size_t stratum = length / columns.size();
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): it repeats the library's sequence.
  for (std::size_t i = 0; i < columns.size(); ++i)
    columns[i] =
        stratum * i + std::min(i, length % columns.size()) + (std::uint64_t{random()} * stratum >> 31);
  return columns;
}

}  // namespace test
