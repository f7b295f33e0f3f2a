// The back end for Vulkan, WebGPU and Metal: plans each primitive, and hands the plan to a driver or the
// caller.
#include <atomic>
#include <cstring>
#include <string_view>

#include "backend/shader/devices.h"
#include "backend/shader/plans.h"
#include "backend/shader/stopwatch.h"
#include "backend/shader/tuning.h"
#include "core/error.h"

namespace ts::shader {
namespace {

class PlanningBackend final : public ShaderBackend, public Primitives {
 public:
  [[nodiscard]] const std::string& description() const override { return devices_.description(); }

  [[nodiscard]] int current_device() const override {
    devices_.get(chosen_);
    return chosen_;
  }

  void choose_device(int device) override {
    if (!devices_.get(device, "the host's data")->own)
      fail(TS_ERROR_VALUE, "GPU ", device, " is attached; choose one of the library's own");
    chosen_ = device;
  }

  void require_device(const char* argument, int device) const override { devices_.get(device, argument); }

  void require_reachable(const char* argument, const void* data, int device) const override {
    const std::optional<Buffer> buffer = buffers_.holding(address_of(data));
    if (!buffer || buffer->device != device) {
      fail(TS_ERROR_VALUE, argument, " is said to be on GPU ", device, " but ", data,
           " is no address there; those come from ts_allocate and ts_import_buffer");
    }
  }

  [[nodiscard]] u64 max_staged_bytes(int device) const override {
    const auto open = own_device(device, "copy to or from");
    return lesser(open->own->max_buffer_bytes(), tuning::kMaxBindingsInTrip * open->limits.binding_bytes);
  }

  [[nodiscard]] bool can_wait(const Queue& queue) const override {
    return devices_.get(queue.device)->own != nullptr;
  }
  void require_waiting(int device) const override { own_device(device, "wait to read"); }

  int attach(const ts_attachment& attachment, const std::optional<ts_limits>& limits) override {
    return devices_.attach(attachment, limits);
  }

  void detach(int device) override {
    devices_.detach(device);
    buffers_.remove_device(device);
  }

  void* import_buffer(int device, void* buffer, size_t bytes) override {
    if (devices_.get(device)->own)
      fail(TS_ERROR_VALUE, "GPU ", device, " is the library's own; attach the buffer's device");
    if (buffer == nullptr) fail(TS_ERROR_VALUE, "buffer is NULL; pass the API's handle");
    if (bytes == 0 || bytes % 4 != 0 || bytes > INT64_MAX)
      fail(TS_ERROR_VALUE, "bytes is ", bytes, "; it must be the buffer's size, a positive multiple of 4");
    return pointer_to(buffers_.add({device, buffer, 0, static_cast<i64>(bytes), true}));
  }

  [[nodiscard]] std::optional<KernelCode> kernel(size_t index) const override {
    if (index >= all_kernels().size() || all_kernels()[index].uses_float64) return std::nullopt;
    const Kernel& kernel = all_kernels()[index];
    return KernelCode{kernel.name, {kernel.code, kernel.code_bytes}};
  }

  // Our own devices have finished each call by its end, so the queue's order is the host's.
  void* acquire(size_t bytes, const Queue& queue) override {
    if (!devices_.get(queue.device)->own) {
      fail(TS_ERROR_VALUE,
           "workspace is NULL; on an attached device the caller supplies it, and this call needs ", bytes,
           " bytes");
    }
    return allocate(bytes, kApi.device_type, queue.device);
  }

  void release(void* memory, const Queue& queue) noexcept override {
    try {
      free(memory, kApi.device_type, queue.device);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next call reports a lost device
    }
  }

  void* allocate(size_t bytes, int /*device_type*/, int device) override {
    const auto open = own_device(device, "allocate");
    const std::lock_guard lock(open->mutex);
    if (bytes > open->own->max_buffer_bytes() / 4 * 4) {
      fail(TS_ERROR_MEMORY, "out of memory: ", bytes,
           " bytes are needed in one buffer, and this device's limit is ", open->own->max_buffer_bytes());
    }
    bytes = round_up<size_t>(bytes, 4);
    return pointer_to(
        buffers_.add({device, open->own->create_buffer(bytes), 0, static_cast<i64>(bytes), false}));
  }

  void free(void* memory, int /*device_type*/, int device) override {
    if (memory == nullptr) return;
    const Buffer buffer = buffers_.require(device, address_of(memory), address_of(memory));
    if (buffer.address != address_of(memory)) fail(TS_ERROR_VALUE, "memory is not the start of its buffer");
    const auto open = devices_.get(device);
    const std::lock_guard lock(open->mutex);
    buffers_.remove(buffer.address);
    if (open->attached) open->attached->forget(buffer.handle);
    if (!open->own) return;
    open->own->recorder().forget(buffer.handle);
    open->own->destroy_buffer(buffer.handle);
  }

  // Drivers move whole words, so a word at either edge makes a round trip.
  void copy(void* to, const void* from, size_t bytes, Direction direction, const Queue& queue) override {
    const bool uploads = direction == Direction::kToDevice;
    const Address address = address_of(uploads ? to : from);
    const auto open = own_device(queue.device, "copy to or from");
    const Buffer buffer = buffers_.require(queue.device, address, address + static_cast<i64>(bytes));
    const std::lock_guard lock(open->mutex);
    for (size_t done = 0, count = 0; done < bytes; done += count) {
      const size_t offset = address - buffer.address + done;
      const size_t skew = offset % 4;
      if (skew == 0 && bytes - done >= 4) {
        count = lesser((bytes - done) / 4 * 4, kStagingBytes);
        uploads ? open->own->upload(buffer.handle, offset, static_cast<const char*>(from) + done, count)
                : open->own->download(static_cast<char*>(to) + done, buffer.handle, offset, count);
        continue;
      }
      char word[4];
      count = lesser(4 - skew, bytes - done);
      open->own->download(word, buffer.handle, offset - skew, sizeof word);
      if (uploads) {
        std::memcpy(word + skew, static_cast<const char*>(from) + done, count);
        open->own->upload(buffer.handle, offset - skew, word, sizeof word);
      } else {
        std::memcpy(static_cast<char*>(to) + done, word + skew, count);
      }
    }
  }

  void order_streams(int /*device*/, void* /*earlier*/, void* /*later*/) override {
    fail(TS_ERROR_VALUE, "on ", kApi.name, " the caller orders its command buffers when it submits them");
  }

  [[nodiscard]] size_t sort_rows_workspace(const SortRows& job, const Queue& queue) const override {
    return workspace_for(with_positions(job), queue);
  }
  void sort_rows(const SortRows& job, void* workspace, const Queue& queue) override {
    run(with_positions(job), workspace, queue);
  }

  [[nodiscard]] size_t sort_pairs_workspace(const SortPairs& job, const Queue& queue) const override {
    return workspace_for(job, queue);
  }
  void sort_pairs(const SortPairs& job, void* workspace, const Queue& queue) override {
    run(job, workspace, queue);
  }

  [[nodiscard]] size_t sort_segments_workspace(const SortSegments& job, const Queue& queue) const override {
    return workspace_for(job, queue);
  }
  void sort_segments(const SortSegments& job, void* workspace, const Queue& queue) override {
    run(job, workspace, queue);
  }

  [[nodiscard]] size_t scan_workspace(const Scan& job, const Queue& queue) const override {
    return workspace_for(job, queue);
  }
  void scan(const Scan& job, void* workspace, const Queue& queue) override { run(job, workspace, queue); }

  [[nodiscard]] Selection selection(const Select& job, const Queue& queue) const override {
    return shader::selection(planner_for(queue), job);
  }
  [[nodiscard]] size_t select_workspace(const Select& job, const Queue& queue) const override {
    return workspace_for(job, queue);
  }
  void select(const Select& job, void* workspace, const Queue& queue) override { run(job, workspace, queue); }
  void select_all(const Select& job, const Queue& queue) override { run(plan_select_all, job, queue); }

  [[nodiscard]] size_t sample_workspace(const Sample& job, const Queue& queue) const override {
    return workspace_for(job, queue);
  }
  void sample(const Sample& job, void* workspace, const Queue& queue) override { run(job, workspace, queue); }

  void search(const Search& job, const Queue& queue) override { run(plan_search, job, queue); }
  void derive(const Derive& job, const Queue& queue) override { run(plan_derive, job, queue); }
  void convert(const Convert& job, const Queue& queue) override { run(plan_convert, job, queue); }

  void count_runs(const Runs& job, const Queue& queue) override { run(plan_count_runs, job, queue); }
  void collect_runs(const Runs& job, const Queue& queue) override {
    Planner planner = planner_for(queue);
    plan_collect_runs(planner, job, [&](i64 tile) { return fetch({8, true}, job.by_tile, tile, queue); });
    replay(planner.plan(), queue);
  }

  void zero(void* memory, size_t bytes, const Queue& queue) override {
    Planner planner = planner_for(queue);
    plan_zero(planner, {address_of(memory), address_of(memory) + static_cast<i64>(bytes)});
    replay(planner.plan(), queue);
  }

  void gather(const Gather& job, const Queue& queue) override { run(plan_gather, job, queue); }

  // The device looks first, so that the numbers travel only if one is bad.
  std::optional<i64> find_bad(const Validate& job, const Queue& queue) override {
    const auto give_back = [&](u32* memory) { release(memory, queue); };
    const std::unique_ptr<u32, decltype(give_back)> status(static_cast<u32*>(acquire(sizeof(u32), queue)),
                                                           give_back);
    Planner planner = planner_for(queue);
    plan_zero(planner, {address_of(status.get()), address_of(status.get()) + i64{sizeof(u32)}});
    plan_validate(planner, job, status.get());
    replay(planner.plan(), queue);
    if (fetch({sizeof(u32), false}, status.get(), 0, queue) == 0) return std::nullopt;

    const Box box({View::of(job.numbers, job.type.bytes, 0, job.layout, 0), {}, {}, {}}, job.layout, 0, 1);
    const Span span = box.span(0);
    std::vector<char> fetched(span.end - span.begin);
    copy(fetched.data(), pointer_to(span.begin), fetched.size(), Direction::kToHost, queue);
    Validate on_host = job;
    on_host.numbers = fetched.data() + (box.data[0] - span.begin);
    for (i64 number = 0; number < job.count; ++number) {
      if (on_host.is_bad(number)) return number;
    }
    return std::nullopt;
  }

  void flag_bad(const Validate& job, u32* status, const Queue& queue) override {
    if (status == nullptr) {
      constexpr const char* kNames[] = {"", "indices", "offsets", "lengths"};
      fail(TS_ERROR_VALUE, "a recorded call cannot wait to check ", kNames[job.argument],
           "; pass a status buffer in the context, or set its check to TS_CHECK_NEVER");
    }
    Planner planner = planner_for(queue);
    plan_validate(planner, job, status);
    replay(planner.plan(), queue);
  }

 private:
  std::shared_ptr<OpenDevice> own_device(int device, const char* action) const {
    std::shared_ptr<OpenDevice> open = devices_.get(device);
    if (!open->own)
      fail(TS_ERROR_VALUE, "GPU ", device, " is attached, so the library cannot ", action, " its memory");
    return open;
  }

  [[nodiscard]] Planner planner_for(const Queue& queue) const {
    const auto open = devices_.get(queue.device);
    return {open->limits, open->own && open->own->has_float64(), kApi.is_exclusive, buffers_, queue.device};
  }

  template <class Job>
  [[nodiscard]] size_t workspace_for(const Job& job, const Queue& queue) const {
    Planner planner = planner_for(queue);
    return plan(planner, job, nullptr, Mode::kSize);
  }

  template <class Job>
  void run(const Job& job, void* workspace, const Queue& queue) {
    Planner planner = planner_for(queue);
    plan(planner, job, workspace, Mode::kPlan);
    replay(planner.plan(), queue);
  }

  template <class Job>
  void run(void (*add)(Planner&, const Job&), const Job& job, const Queue& queue) {
    Planner planner = planner_for(queue);
    add(planner, job);
    replay(planner.plan(), queue);
  }

  void replay(const ts_plan& plan, const Queue& queue) {
    const auto open = devices_.get(queue.device);
    if (open->own && queue.stream != nullptr) {
      fail(TS_ERROR_VALUE, "stream is set, but GPU ", queue.device,
           " is the library's own; attach the stream's device");
    }
    if (!open->own && queue.stream == nullptr) {
      fail(TS_ERROR_VALUE, "stream is NULL; on an attached device, pass ",
           open->attached ? "a command buffer" : "a ts_plan");
    }
    if (open->own && stopwatch_is_on()) return replay_timed(plan, queue);
    const std::lock_guard lock(open->mutex);
    if (open->own) return open->own->run(plan);
    if (open->attached) return open->attached->record(plan, queue.stream);
    auto& dispatches = static_cast<ts_plan*>(queue.stream)->dispatches;
    dispatches.insert(dispatches.end(), plan.dispatches.begin(), plan.dispatches.end());
  }

  void replay_timed(const ts_plan& plan, const Queue& queue) {
    const auto give_back = [&](void* memory) { release(memory, queue); };
    const std::unique_ptr<void, decltype(give_back)> filler(acquire(kFlushedBytes, queue), give_back);
    Planner flush = planner_for(queue);
    plan_zero(flush, {address_of(filler.get()), address_of(filler.get()) + i64{kFlushedBytes}});
    const auto open = devices_.get(queue.device);
    const std::lock_guard lock(open->mutex);
    run_timed(*open->own, flush.plan(), plan);
  }

  mutable Devices devices_;
  Buffers buffers_{kApi.device_type};
  std::atomic<int> chosen_ = 0;
};

}  // namespace
}  // namespace ts::shader

extern "C" TS_API ts::Backend* tensorsort_open_backend(const char* core_version) {
  ts::require_version(core_version);
  auto* const both = new ts::shader::PlanningBackend;
  return new ts::Backend{*both, *both};
}
