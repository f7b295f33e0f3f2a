// The primitives on CUDA and HIP. Each is defined beside its kernels, in the folder named above it.
#pragma once

#include "backend/gpu/runtime/launch.h"

namespace ts::gpu {

class GpuPrimitives final : public Primitives {
 public:
  explicit GpuPrimitives(Device& device) : device_(device) {}

  // sort/
  [[nodiscard]] size_t sort_rows_workspace(const SortRows& job, const Queue& queue) const override;
  void sort_rows(const SortRows& job, void* workspace, const Queue& queue) override;
  [[nodiscard]] size_t sort_pairs_workspace(const SortPairs& job, const Queue& queue) const override;
  void sort_pairs(const SortPairs& job, void* workspace, const Queue& queue) override;
  [[nodiscard]] size_t sort_segments_workspace(const SortSegments& job, const Queue& queue) const override;
  void sort_segments(const SortSegments& job, void* workspace, const Queue& queue) override;
  // scan/
  [[nodiscard]] size_t scan_workspace(const Scan& job, const Queue& queue) const override;
  void scan(const Scan& job, void* workspace, const Queue& queue) override;
  // select/
  [[nodiscard]] Selection selection(const Select& job, const Queue& queue) const override;
  [[nodiscard]] size_t select_workspace(const Select& job, const Queue& queue) const override;
  void select(const Select& job, void* workspace, const Queue& queue) override;
  // statistics/
  [[nodiscard]] RankSelection rank_selection(const SelectRanks& job, const Queue& queue) const override;
  [[nodiscard]] size_t select_ranks_workspace(const SelectRanks& job, const Queue& queue) const override;
  void select_ranks(const SelectRanks& job, void* workspace, const Queue& queue) override;
  [[nodiscard]] bool picks_quantiles() const override { return true; }
  void pick_quantiles(const SelectRanks& job, const Queue& queue) override;
  [[nodiscard]] bool scatters_ranks() const override { return true; }
  [[nodiscard]] i64 longest_strided_ranks() const override { return 256; }
  [[nodiscard]] size_t scatter_ranks_workspace(const ScatterRanks& job, const Queue& queue) const override;
  void scatter_ranks(const ScatterRanks& job, void* workspace, const Queue& queue) override;
  // sampling/
  [[nodiscard]] size_t sample_workspace(const Sample& job, const Queue& queue) const override;
  void sample(const Sample& job, void* workspace, const Queue& queue) override;
  [[nodiscard]] bool samples_in_one_step(const Sample& job, const Queue& queue) const override;
  void mask_logits(const MaskLogits& job, const Queue& queue) override;
  void penalize(const Penalize& job, void* workspace, const Queue& queue) override;
  [[nodiscard]] size_t log_probabilities_workspace(const LogProbabilities& job,
                                                   const Queue& queue) const override;
  void log_probabilities(const LogProbabilities& job, void* workspace, const Queue& queue) override;
  // routing/
  [[nodiscard]] size_t route_experts_workspace(const RouteExperts& job, const Queue& queue) const override;
  void route_experts(const RouteExperts& job, void* workspace, const Queue& queue) override;
  [[nodiscard]] bool counts_groups(const CountGroups& job, const Queue& queue) const override;
  void count_groups(const CountGroups& job, const Queue& queue) override;
  // search/
  void search(const Search& job, const Queue& queue) override;
  void count_runs(const Runs& job, const Queue& queue) override;
  void collect_runs(const Runs& job, const Queue& queue) override;
  // elementwise/
  void select_all(const Select& job, const Queue& queue) override;
  void derive(const Derive& job, const Queue& queue) override;
  void convert(const Convert& job, const Queue& queue) override;
  void combine(const Combine& job, const Queue& queue) override;
  void zero(void* memory, size_t bytes, const Queue& queue) override;
  void gather(const Gather& job, const Queue& queue) override;
  [[nodiscard]] bool gather_can_assert() const override { return true; }
  std::optional<i64> find_bad(const Validate& job, const Queue& queue) override;
  void flag_bad(const Validate& job, u32* status, const Queue& queue) override;

 private:
  Device& device_;
};

// Steps within other primitives. `layout` has the operands of a Gather.
void strided_copy(void* to, const void* from, int item_bytes, i64 count, const Layout& layout,
                  const Target& target);
// A kernel, since the next launch can overlap that but not the runtime's memset.
void clear(void* memory, size_t bytes, const Target& target);

}  // namespace ts::gpu
