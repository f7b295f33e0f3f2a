#include "backend/cpu/cpu_backend.h"

#include <cstdlib>
#include <cstring>
#include <string_view>

#include "backend/cpu/primitives.h"
#include "backend/cpu/runtime/buffer.h"
#include "backend/cpu/runtime/threads.h"
#include "core/error.h"

namespace ts::cpu {
namespace {

const Kernels& choose_kernels() {
  std::vector<const Kernels*> usable = vector_kernels();
  usable.push_back(&portable_kernels());
  const char* named = std::getenv("TENSORSORT_ISA");
  if (named == nullptr || *named == '\0') return *usable.front();
  std::string names;
  for (const Kernels* kernels : usable) {
    if (std::string_view(named) == kernels->name) return *kernels;
    names += concat(names.empty() ? "" : ", ", kernels->name);
  }
  fail(TS_ERROR_BACKEND, "TENSORSORT_ISA is \"", named, "\"; this machine and build can run ", names);
}

int threads_of(const Queue& queue) { return queue.threads != 0 ? queue.threads : default_threads(); }

class CpuBackend final : public Device, public Primitives {
 public:
  [[nodiscard]] const std::string& description() const override { return description_; }
  [[nodiscard]] int current_device() const override { return 0; }
  void require_device(const char* /*argument*/, int /*device*/) const override {}
  void require_reachable(const char* /*argument*/, const void* /*data*/, int /*device*/) const override {}

  void* acquire(size_t bytes, const Queue& /*queue*/) override { return allocate_aligned(bytes); }
  void release(void* memory, const Queue& /*queue*/) noexcept override { std::free(memory); }
  void* allocate(size_t bytes, int /*device_type*/, int /*device*/) override {
    return allocate_aligned(bytes);
  }
  void free(void* memory, int /*device_type*/, int /*device*/) override { std::free(memory); }
  void copy(void* to, const void* from, size_t bytes, Direction /*direction*/,
            const Queue& /*queue*/) override {
    std::memcpy(to, from, bytes);
  }
  void order_streams(int /*device*/, void* /*earlier*/, void* /*later*/) override {}

  // Each thread allocates its own scratch, so that it lies in that thread's part of memory.
  [[nodiscard]] size_t sort_rows_workspace(const SortRows& /*job*/, const Queue& /*queue*/) const override {
    return 0;
  }
  void sort_rows(const SortRows& job, void* /*workspace*/, const Queue& queue) override {
    cpu::sort_rows(kernels_, job, threads_of(queue));
  }

  [[nodiscard]] size_t sort_pairs_workspace(const SortPairs& /*job*/, const Queue& /*queue*/) const override {
    return 0;
  }
  void sort_pairs(const SortPairs& job, void* /*workspace*/, const Queue& queue) override {
    cpu::sort_pairs(kernels_, job, threads_of(queue));
  }

  [[nodiscard]] size_t sort_segments_workspace(const SortSegments& /*job*/,
                                               const Queue& /*queue*/) const override {
    return 0;
  }
  void sort_segments(const SortSegments& job, void* /*workspace*/, const Queue& queue) override {
    cpu::sort_segments(kernels_, job, threads_of(queue));
  }

  [[nodiscard]] size_t scan_workspace(const Scan& /*job*/, const Queue& /*queue*/) const override {
    return 0;
  }
  void scan(const Scan& job, void* /*workspace*/, const Queue& queue) override {
    cpu::scan(kernels_, job, threads_of(queue));
  }

  [[nodiscard]] Selection selection(const Select& job, const Queue& /*queue*/) const override {
    return cpu::selection(job);
  }
  [[nodiscard]] size_t select_workspace(const Select& /*job*/, const Queue& /*queue*/) const override {
    return 0;
  }
  void select(const Select& job, void* /*workspace*/, const Queue& queue) override {
    cpu::select(kernels_, job, threads_of(queue));
  }
  void select_all(const Select& job, const Queue& queue) override { cpu::select_all(job, threads_of(queue)); }

  [[nodiscard]] bool finds_kth(const Select& job, const Queue& /*queue*/) const override {
    return cpu::finds_kth(job);
  }
  void find_kth(const Select& job, const Queue& queue) override {
    cpu::find_kth(kernels_, job, threads_of(queue));
  }

  [[nodiscard]] size_t sample_workspace(const Sample& /*job*/, const Queue& /*queue*/) const override {
    return 0;
  }
  void sample(const Sample& job, void* /*workspace*/, const Queue& queue) override {
    cpu::sample(kernels_, job, threads_of(queue));
  }

  void search(const Search& job, const Queue& queue) override {
    cpu::search(kernels_, job, threads_of(queue));
  }
  void count_runs(const Runs& job, const Queue& queue) override {
    cpu::count_runs(kernels_, job, threads_of(queue));
  }
  void collect_runs(const Runs& job, const Queue& queue) override {
    cpu::collect_runs(kernels_, job, threads_of(queue));
  }
  void derive(const Derive& job, const Queue& queue) override { cpu::derive(job, threads_of(queue)); }
  void convert(const Convert& job, const Queue& queue) override { cpu::convert(job, threads_of(queue)); }

  void zero(void* memory, size_t bytes, const Queue& queue) override {
    constexpr size_t kTask = tuning::kZeroedBytesPerTask;
    parallel_for(threads_of(queue), static_cast<i64>(ceil_div(bytes, kTask)), [&](i64 task) {
      std::memset(static_cast<char*>(memory) + task * kTask, 0, lesser(kTask, bytes - task * kTask));
    });
  }

  void gather(const Gather& job, const Queue& queue) override { cpu::gather(job, threads_of(queue)); }

  std::optional<i64> find_bad(const Validate& job, const Queue& queue) override {
    return cpu::find_bad(kernels_, job, threads_of(queue));
  }
  void flag_bad(const Validate& job, u32* status, const Queue& queue) override {
    if (find_bad(job, queue)) *status = job.argument;
  }

 private:
  const Kernels& kernels_ = choose_kernels();
  std::string description_ = kernels_.name;
};

}  // namespace

Backend* make_backend() {
  auto* const both = new CpuBackend;
  return new Backend{*both, *both};
}

}  // namespace ts::cpu
