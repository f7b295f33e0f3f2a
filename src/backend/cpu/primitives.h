// The CPU's primitives. Each is defined in the folder of its family.
#pragma once

#include "backend/cpu/runtime/invocation.h"
#include "backend/primitives.h"

namespace ts::cpu {

class CpuPrimitives final : public Primitives {
 public:
  explicit CpuPrimitives(const Kernels& kernels) : kernels_(kernels) {}

  // Each thread allocates its own scratch memory, so that it lies on that thread's NUMA node.
  [[nodiscard]] size_t sort_rows_workspace(const SortRows&, const Queue&) const override { return 0; }
  [[nodiscard]] size_t sort_pairs_workspace(const SortPairs&, const Queue&) const override { return 0; }
  [[nodiscard]] size_t sort_segments_workspace(const SortSegments&, const Queue&) const override { return 0; }
  [[nodiscard]] size_t scan_workspace(const Scan&, const Queue&) const override { return 0; }
  [[nodiscard]] size_t select_workspace(const Select&, const Queue&) const override { return 0; }
  [[nodiscard]] size_t select_ranks_workspace(const SelectRanks&, const Queue&) const override { return 0; }
  [[nodiscard]] size_t sample_workspace(const Sample&, const Queue&) const override { return 0; }

  void sort_rows(const SortRows& job, void* workspace, const Queue& queue) override;
  void sort_pairs(const SortPairs& job, void* workspace, const Queue& queue) override;
  void sort_segments(const SortSegments& job, void* workspace, const Queue& queue) override;
  void scan(const Scan& job, void* workspace, const Queue& queue) override;
  [[nodiscard]] Selection selection(const Select& job, const Queue& queue) const override;
  void select(const Select& job, void* workspace, const Queue& queue) override;
  void select_all(const Select& job, const Queue& queue) override;
  [[nodiscard]] RankSelection rank_selection(const SelectRanks& job, const Queue& queue) const override;
  void select_ranks(const SelectRanks& job, void* workspace, const Queue& queue) override;
  [[nodiscard]] bool scatters_ranks() const override { return true; }
  void scatter_ranks(const ScatterRanks& job, void* workspace, const Queue& queue) override;
  [[nodiscard]] bool finds_members() const override { return true; }
  void find_members(const FindMembers& job, const Queue& queue) override;
  void sample(const Sample& job, void* workspace, const Queue& queue) override;
  void mask_logits(const MaskLogits& job, const Queue& queue) override;
  void penalize(const Penalize& job, void* workspace, const Queue& queue) override;
  void log_probabilities(const LogProbabilities& job, void* workspace, const Queue& queue) override;
  void route_experts(const RouteExperts& job, void* workspace, const Queue& queue) override;
  [[nodiscard]] bool counts_groups(const CountGroups& job, const Queue& queue) const override;
  void count_groups(const CountGroups& job, const Queue& queue) override;
  void search(const Search& job, const Queue& queue) override;
  void count_runs(const Runs& job, const Queue& queue) override;
  void collect_runs(const Runs& job, const Queue& queue) override;
  void derive(const Derive& job, const Queue& queue) override;
  void convert(const Convert& job, const Queue& queue) override;
  void combine(const Combine& job, const Queue& queue) override;
  void zero(void* memory, size_t bytes, const Queue& queue) override;
  void gather(const Gather& job, const Queue& queue) override;
  std::optional<i64> find_bad(const Validate& job, const Queue& queue) override;
  void flag_bad(const Validate& job, u32* status, const Queue& queue) override;

 private:
  const Kernels& kernels_;
};

// Steps that one primitive borrows from another.
void sort_rows(const Invocation& call, const SortRows& job);
// The rows are short enough for a sorting network.
void select_from_short_rows(const Invocation& call, const Select& job);

}  // namespace ts::cpu
