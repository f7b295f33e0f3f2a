// The Primitives interface for Vulkan, WebGPU and Metal. Each primitive becomes a plan, a list of dispatches,
// which is then run, recorded or handed to the caller.
#include "backend/shader/plans.h"
#include "backend/shader/runtime/stopwatch.h"

namespace ts::shader {
namespace {

constexpr char kElementwise[] = "elementwise";
// The fallbacks that a kernel decides on, by their numbers in common/constants.h.
constexpr const char* kKernelFallbacks[] = {"workgroup_sorting_network", "sort_tied_runs",
                                            "software_float_add"};

class ShaderPrimitives final : public Primitives {
 public:
  ShaderPrimitives(Devices& devices, Device& device) : devices_(devices), device_(device) {}

  [[nodiscard]] size_t sort_rows_workspace(const SortRows& job, const Queue& queue) const override {
    return workspace_for(with_positions(job), queue);
  }
  void sort_rows(const SortRows& job, void* workspace, const Queue& queue) override {
    run("sort_rows", with_positions(job), workspace, queue);
  }

  [[nodiscard]] size_t sort_pairs_workspace(const SortPairs& job, const Queue& queue) const override {
    return workspace_for(job, queue);
  }
  void sort_pairs(const SortPairs& job, void* workspace, const Queue& queue) override {
    run("sort_pairs", job, workspace, queue);
  }

  [[nodiscard]] size_t sort_segments_workspace(const SortSegments& job, const Queue& queue) const override {
    return workspace_for(job, queue);
  }
  void sort_segments(const SortSegments& job, void* workspace, const Queue& queue) override {
    run("sort_segments", job, workspace, queue);
  }

  [[nodiscard]] size_t scan_workspace(const Scan& job, const Queue& queue) const override {
    return workspace_for(job, queue);
  }
  void scan(const Scan& job, void* workspace, const Queue& queue) override {
    run("scan", job, workspace, queue);
  }

  [[nodiscard]] size_t sample_workspace(const Sample& job, const Queue& queue) const override {
    return workspace_for(job, queue);
  }
  void sample(const Sample& job, void* workspace, const Queue& queue) override {
    run("sample", job, workspace, queue);
  }

  void mask_logits(const MaskLogits& job, const Queue& queue) override {
    run("mask_logits", kElementwise, queue, plan_mask, job);
  }
  [[nodiscard]] size_t penalize_workspace(const Penalize& job, const Queue& queue) const override {
    return workspace_for(job, queue);
  }
  void penalize(const Penalize& job, void* workspace, const Queue& queue) override {
    run("penalize", job, workspace, queue);
  }
  void log_probabilities(const LogProbabilities& job, void* /*workspace*/, const Queue& queue) override {
    run("log_probabilities", "sum_and_count", queue, plan_log_probabilities, job);
  }
  void route_experts(const RouteExperts& job, void* /*workspace*/, const Queue& queue) override {
    run("route_experts", "workgroup_select", queue, plan_route_experts, job);
  }

  [[nodiscard]] size_t select_workspace(const Select& job, const Queue& queue) const override {
    return workspace_for(job, queue);
  }
  void select(const Select& job, void* workspace, const Queue& queue) override {
    run("select", job, workspace, queue);
  }
  [[nodiscard]] Selection selection(const Select& job, const Queue& queue) const override {
    return shader::selection(Planner(devices_, queue), job);
  }
  void select_all(const Select& job, const Queue& queue) override {
    run("select_all", kElementwise, queue, plan_select_all, job);
  }
  [[nodiscard]] bool selects_from_starts() const override { return false; }
  void shift_to_starts(const Select& job, const Queue& queue) override {
    run("shift_to_starts", kElementwise, queue, plan_shift_to_starts, job);
  }
  void add_starts(const Select& job, const Queue& queue) override {
    run("add_starts", kElementwise, queue, plan_add_starts, job);
  }

  [[nodiscard]] RankSelection rank_selection(const SelectRanks& job, const Queue& queue) const override {
    return shader::rank_selection(Planner(devices_, queue), job);
  }
  [[nodiscard]] size_t select_ranks_workspace(const SelectRanks& job, const Queue& queue) const override {
    return workspace_for(job, queue);
  }
  void select_ranks(const SelectRanks& job, void* workspace, const Queue& queue) override {
    run("select_ranks", job, workspace, queue);
  }

  void search(const Search& job, const Queue& queue) override {
    run("search", "binary_search", queue, plan_search, job);
  }
  void count_runs(const Runs& job, const Queue& queue) override {
    run("count_runs", "run_length_encode", queue, plan_count_runs, job);
  }
  void collect_runs(const Runs& job, const Queue& queue) override {
    run("collect_runs", "run_length_encode", queue, plan_collect_runs, job,
        [&](i64 tile) { return queue.is_dry() ? 0 : device_.fetch({8, true}, job.by_tile, tile, queue); });
  }

  void derive(const Derive& job, const Queue& queue) override {
    run("derive", kElementwise, queue, plan_derive, job);
  }
  void convert(const Convert& job, const Queue& queue) override {
    run("convert", kElementwise, queue, plan_convert, job);
  }
  void combine(const Combine& job, const Queue& queue) override {
    run("combine", kElementwise, queue, plan_combine, job);
  }
  void gather(const Gather& job, const Queue& queue) override {
    run("gather", kElementwise, queue, plan_gather, job);
  }
  void zero(void* memory, size_t bytes, const Queue& queue) override {
    run("zero", kElementwise, queue, plan_zero, Span::of(memory, bytes));
  }

  // The device checks first, so that the numbers are copied to the host only if one is bad.
  std::optional<i64> find_bad(const Validate& job, const Queue& queue) override {
    const std::shared_ptr<u32> status = scratch(sizeof(u32), queue);
    run("find_bad", kElementwise, queue, [&](Planner& planner) {
      plan_zero(planner, Span::of(status.get(), sizeof(u32)));
      plan_validate(planner, job, status.get());
    });
    if (device_.fetch({sizeof(u32), false}, status.get(), 0, queue) == 0) return std::nullopt;

    const Box box({View::of(job.numbers, job.type.bytes, 0, job.layout, 0),
                   View::of(job.starts, job.start_bytes, 0, job.layout, 1),
                   {},
                   {}},
                  job.layout, 0, 1);
    std::vector<char> fetched[2];
    const auto fetch = [&](int operand) {
      const Span span = box.span(operand);
      fetched[operand].resize(span.end - span.begin);
      device_.copy(fetched[operand].data(), pointer_to(span.begin), fetched[operand].size(),
                   Direction::kToHost, queue);
      return fetched[operand].data() + (box.data[operand] - span.begin);
    };
    Validate on_host = job;
    on_host.numbers = fetch(0);
    if (job.starts != nullptr) on_host.starts = fetch(1);
    for (i64 number = 0; number < job.count; ++number) {
      if (on_host.is_bad(number)) return number;
    }
    return std::nullopt;
  }

  void flag_bad(const Validate& job, u32* status, const Queue& queue) override {
    if (status == nullptr && !queue.is_dry()) {
      constexpr const char* kNames[] = {"",       "indices", "offsets", "lengths",
                                        "starts", "history", "k",       "count"};
      fail(TS_ERROR_VALUE, "a recorded call cannot wait to check ", kNames[job.argument],
           "; pass a status buffer in the context, or set its check to TS_CHECK_NEVER");
    }
    run("flag_bad", kElementwise, queue, plan_validate, job, status);
  }

 private:
  std::shared_ptr<u32> scratch(size_t bytes, const Queue& queue) {
    return {static_cast<u32*>(device_.acquire(bytes, queue)),
            [&](u32* memory) { device_.release(memory, queue); }};
  }

  template <class Job>
  [[nodiscard]] size_t workspace_for(const Job& job, const Queue& queue) const {
    Planner planner(devices_, queue);
    return plan(planner, job, nullptr, Mode::kSize).workspace_bytes;
  }

  // A traced call that can wait also gives the kernels words in which to flag their fallbacks.
  template <class Job>
  void run(const char* primitive, const Job& job, void* workspace, const Queue& queue) {
    u32 ran[std::size(kKernelFallbacks)] = {};
    const bool reads_flags = queue.trace != nullptr && !queue.is_dry() && device_.can_wait(queue);
    const std::shared_ptr<u32> flags = reads_flags ? scratch(sizeof ran, queue) : nullptr;
    Planner planner(devices_, queue, Span::of(flags.get(), reads_flags ? sizeof ran : 0));
    queue.report_method(primitive, plan(planner, job, workspace, Mode::kPlan).method);
    if (reads_flags) device_.copy(flags.get(), ran, sizeof ran, Direction::kToDevice, queue);
    submit(planner, queue);
    if (reads_flags) device_.copy(ran, flags.get(), sizeof ran, Direction::kToHost, queue);
    for (size_t kind = 0; kind < std::size(ran); ++kind) {
      if (ran[kind] != 0) queue.report_fallback(kKernelFallbacks[kind]);
    }
  }

  // For a primitive with one method and no workspace.
  template <class Plan, class... Arguments>
  void run(const char* primitive, const char* method, const Queue& queue, Plan add,
           const Arguments&... arguments) {
    queue.report_method(primitive, method);
    Planner planner(devices_, queue);
    add(planner, arguments...);
    submit(planner, queue);
  }

  void submit(const Planner& planner, const Queue& queue) {
    const ts_plan& plan = planner.plan();
    for (const char* fallback : planner.fallbacks) queue.report_fallback(fallback);
    for (const ts_dispatch& dispatch : plan.dispatches)
      queue.report_launch(dispatch.kernel, dispatch.workgroups, static_cast<int>(dispatch.workgroup_size));
    if (queue.is_dry()) return;

    const auto open = devices_.get(queue.device);
    const auto add_to = [&](ts_plan& other) {
      other.dispatches.insert(other.dispatches.end(), plan.dispatches.begin(), plan.dispatches.end());
    };
    if (queue.collected != nullptr) {
      if (open->own)
        fail(TS_ERROR_VALUE, "GPU ", queue.device, " is the library's own; only an attached one is prepared");
      return add_to(*queue.collected);
    }
    if (open->own && queue.stream != nullptr) {
      fail(TS_ERROR_VALUE, "stream is set, but GPU ", queue.device,
           " is the library's own; attach the stream's device");
    }
    if (!open->own && queue.stream == nullptr) {
      fail(TS_ERROR_VALUE, "stream is NULL; on an attached device, pass ",
           open->attached ? "a command buffer or an open pass" : "a ts_plan");
    }
    if (open->own && stopwatch_is_on()) return submit_timed(*open, plan, queue);
    const std::lock_guard lock(open->mutex);
    if (open->own) return open->own->run(plan);
    if (open->attached) return open->attached->record(plan, queue.stream);
    add_to(*static_cast<ts_plan*>(queue.stream));
  }

  void submit_timed(OpenDevice& open, const ts_plan& plan, const Queue& queue) {
    const std::shared_ptr<u32> filler = scratch(kFlushedBytes, queue);
    Planner flush(devices_, queue);
    plan_zero(flush, Span::of(filler.get(), kFlushedBytes));
    const std::lock_guard lock(open.mutex);
    run_timed(*open.own, flush.plan(), plan);
  }

  Devices& devices_;
  Device& device_;
};

}  // namespace

Backend* open_api(const char* core_version, const Api& api) {
  require_version(core_version);
  auto& devices = *new Devices(api);
  Device& device = *new_device(devices);
  return new Backend{device, *new ShaderPrimitives(devices, device)};
}

}  // namespace ts::shader
