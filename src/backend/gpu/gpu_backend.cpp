// The back end for CUDA and HIP: picks the device, then the kernel family.
#include <cstring>
#include <memory>
#include <vector>

#include "backend/gpu/primitives.h"
#include "core/error.h"

namespace ts::gpu {
namespace {

// Makes a device current, and puts the caller's back.
class OnDevice {
 public:
  explicit OnDevice(int device) {
    if (device != runtime::current_device()) previous_ = runtime::enter_device(device);
  }
  ~OnDevice() {
    if (previous_) runtime::leave_device(*previous_);
  }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;

 private:
  std::optional<std::uintptr_t> previous_;
};

class GpuBackend final : public Device, public Primitives {
 public:
  GpuBackend() : devices_(runtime::device_count()) {
    for (int device = 0; device < devices_; ++device) {
      description_ += concat(device > 0 ? ", " : "", runtime::describe(device));
    }
  }

  [[nodiscard]] const std::string& description() const override { return description_; }
  [[nodiscard]] int current_device() const override { return runtime::current_device(); }

  void require_device(const char* argument, int device) const override {
    if (device < 0 || device >= devices_) {
      fail(TS_ERROR_VALUE, argument, " is on GPU ", device, "; this machine has 0 to ", devices_ - 1);
    }
  }

  void require_reachable(const char* argument, const void* data, int device) const override {
    const OnDevice on_device(device);
    if (!runtime::can_reach(data, device)) {
      fail(TS_ERROR_VALUE, argument, " is said to be on GPU ", device, " but ", data,
           " is no address there; describe host memory as on the CPU");
    }
  }

  [[nodiscard]] bool can_wait(const Queue& queue) const override {
    const OnDevice on_device(queue.device);
    return !runtime::is_capturing(queue.stream);
  }

  void* acquire(size_t bytes, const Queue& queue) override {
    const OnDevice on_device(queue.device);
    return runtime::acquire(bytes, queue.device, queue.stream);
  }

  void release(void* memory, const Queue& queue) noexcept override {
    try {
      const OnDevice on_device(queue.device);
      runtime::release(memory, queue.stream);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next call reports a lost device
    }
  }

  void* allocate(size_t bytes, int device_type, int device) override {
    const OnDevice on_device(device);
    return runtime::allocate(bytes, device_type);
  }

  void free(void* memory, int device_type, int device) override {
    const OnDevice on_device(device);
    runtime::free(memory, device_type);
  }

  void copy(void* to, const void* from, size_t bytes, Direction direction, const Queue& queue) override {
    const OnDevice on_device(queue.device);
    runtime::copy(to, from, bytes, direction, queue.stream);
  }

  void wait(const Queue& queue) override {
    const OnDevice on_device(queue.device);
    runtime::wait(queue.stream);
  }

  void order_streams(int device, void* earlier, void* later) override {
    const OnDevice on_device(device);
    runtime::order_streams(earlier, later);
  }

  [[nodiscard]] size_t sort_rows_workspace(const SortRows& job, const Queue& queue) const override {
    const DeviceLimits limits = runtime::limits(queue.device);
    return suits_a_block(job, limits) ? 0 : sort_pairs_workspace(with_positions(job), queue);
  }

  void sort_rows(const SortRows& job, void* workspace, const Queue& queue) override {
    const OnDevice on_device(queue.device);
    const Target target = target_of(queue);
    if (!suits_a_block(job, target.limits)) return sort_pairs(with_positions(job), workspace, queue);
    return job.key_bytes == 8 ? BlockRowSort<u64>::run(job, target) : BlockRowSort<u32>::run(job, target);
  }

  [[nodiscard]] size_t sort_pairs_workspace(const SortPairs& job, const Queue& queue) const override {
    const DeviceLimits limits = runtime::limits(queue.device);
    return (digit_sort_suits(job, limits) ? digit_sort_workspace : split_sort_workspace)(job, limits);
  }

  void sort_pairs(const SortPairs& job, void* workspace, const Queue& queue) override {
    run(digit_sort_suits(job, runtime::limits(queue.device)) ? digit_sort : split_sort, queue, job,
        workspace);
  }

  [[nodiscard]] size_t sort_segments_workspace(const SortSegments& job, const Queue& queue) const override {
    return segments_workspace(job, runtime::limits(queue.device));
  }

  void sort_segments(const SortSegments& job, void* workspace, const Queue& queue) override {
    run(gpu::sort_segments, queue, job, workspace);
  }

  [[nodiscard]] size_t scan_workspace(const Scan& job, const Queue& queue) const override {
    return gpu::scan_workspace(job, runtime::limits(queue.device));
  }

  void scan(const Scan& job, void* workspace, const Queue& queue) override {
    run(gpu::scan, queue, job, workspace);
  }

  [[nodiscard]] Selection selection(const Select& job, const Queue& queue) const override {
    return gpu::selection(job, runtime::limits(queue.device));
  }
  [[nodiscard]] size_t select_workspace(const Select& job, const Queue& queue) const override {
    return gpu::select_workspace(job, runtime::limits(queue.device));
  }
  void select(const Select& job, void* workspace, const Queue& queue) override {
    run(gpu::select, queue, job, workspace);
  }
  void select_all(const Select& job, const Queue& queue) override { run(gpu::select_all, queue, job); }
  [[nodiscard]] bool finds_kth(const Select& job, const Queue& queue) const override {
    return gpu::finds_kth(job, runtime::limits(queue.device));
  }
  void find_kth(const Select& job, const Queue& queue) override { run(gpu::find_kth, queue, job); }

  [[nodiscard]] size_t sample_workspace(const Sample& job, const Queue& queue) const override {
    return gpu::sample_workspace(job, runtime::limits(queue.device));
  }
  void sample(const Sample& job, void* workspace, const Queue& queue) override {
    run(gpu::sample, queue, job, workspace);
  }

  void search(const Search& job, const Queue& queue) override { run(gpu::search, queue, job); }
  void count_runs(const Runs& job, const Queue& queue) override { run(gpu::count_runs, queue, job); }
  void collect_runs(const Runs& job, const Queue& queue) override { run(gpu::collect_runs, queue, job); }
  void derive(const Derive& job, const Queue& queue) override { run(gpu::derive, queue, job); }
  void convert(const Convert& job, const Queue& queue) override { run(gpu::convert, queue, job); }

  void zero(void* memory, size_t bytes, const Queue& queue) override { run(gpu::zero, queue, memory, bytes); }

  void gather(const Gather& job, const Queue& queue) override { run(gpu::gather, queue, job); }
  [[nodiscard]] bool gather_can_assert() const override { return true; }

  std::optional<i64> find_bad(const Validate& job, const Queue& queue) override {
    const OnDevice on_device(queue.device);
    const auto give_back = [&](u64* memory) { release(memory, queue); };
    const std::unique_ptr<u64, decltype(give_back)> word(static_cast<u64*>(acquire(sizeof(u64), queue)),
                                                         give_back);
    runtime::fill_with_ones(word.get(), sizeof(u64), queue.stream);
    validate(job, {word.get(), nullptr}, target_of(queue));
    const i64 first = fetch({sizeof(u64), true}, word.get(), 0, queue);
    return first < 0 ? std::nullopt : std::optional(first);
  }

  void flag_bad(const Validate& job, u32* status, const Queue& queue) override {
    run(validate, queue, job, BadNumberReport{nullptr, status});
  }

 private:
  template <class Primitive, class... Arguments>
  static void run(Primitive primitive, const Queue& queue, const Arguments&... arguments) {
    const OnDevice on_device(queue.device);
    primitive(arguments..., target_of(queue));
  }

  static Target target_of(const Queue& queue) { return {runtime::limits(queue.device), queue.stream}; }

  static bool suits_a_block(const SortRows& job, const DeviceLimits& limits) {
    const SortPairs pairs = with_positions(job);
    if (digit_sort_suits(pairs, limits) && digit_sort_workspace(pairs, limits) == 0) return false;
    return job.key_bytes == 8 ? BlockRowSort<u64>::fits(job, limits) : BlockRowSort<u32>::fits(job, limits);
  }

  int devices_;
  std::string description_;
};

}  // namespace
}  // namespace ts::gpu

extern "C" TS_API ts::Backend* tensorsort_open_backend(const char* core_version) {
  ts::require_version(core_version);
  auto* const both = new ts::gpu::GpuBackend;
  return new ts::Backend{*both, *both};
}
