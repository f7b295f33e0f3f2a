// The kernels that every back end supplies. Arguments arrive checked, and never empty.
//
// A primitive with several methods picks one in a function named `choose`, and reports it to its queue.
#pragma once

#include <optional>

#include "backend/queue.h"
#include "backend/serving_jobs.h"
#include "backend/statistics_jobs.h"

namespace ts {

class Primitives {
 public:
  virtual ~Primitives() = default;

  [[nodiscard]] virtual size_t sort_rows_workspace(const SortRows& job, const Queue& queue) const = 0;
  virtual void sort_rows(const SortRows& job, void* workspace, const Queue& queue) = 0;

  [[nodiscard]] virtual size_t sort_pairs_workspace(const SortPairs& job, const Queue& queue) const = 0;
  virtual void sort_pairs(const SortPairs& job, void* workspace, const Queue& queue) = 0;

  [[nodiscard]] virtual size_t sort_segments_workspace(const SortSegments& job, const Queue& queue) const = 0;
  virtual void sort_segments(const SortSegments& job, void* workspace, const Queue& queue) = 0;

  [[nodiscard]] virtual size_t scan_workspace(const Scan& job, const Queue& queue) const = 0;
  virtual void scan(const Scan& job, void* workspace, const Queue& queue) = 0;

  [[nodiscard]] virtual Selection selection(const Select& job, const Queue& queue) const = 0;
  [[nodiscard]] virtual size_t select_workspace(const Select& job, const Queue& queue) const = 0;
  virtual void select(const Select& job, void* workspace, const Queue& queue) = 0;
  // A selection of every column, in index order, at any length.
  virtual void select_all(const Select& job, const Queue& queue) = 0;

  // Whether those two take `starts`. A back end where they do not supplies the next two instead. One copies
  // each row from its start to the front of `row.values`, and stores its length_of() in `row.indices`. The
  // other adds each row's start to those of its k indices that are not left over.
  [[nodiscard]] virtual bool selects_from_starts() const { return true; }
  virtual void shift_to_starts(const Select& /*job*/, const Queue& /*queue*/) {}
  virtual void add_starts(const Select& /*job*/, const Queue& /*queue*/) {}

  [[nodiscard]] virtual RankSelection rank_selection(const SelectRanks& job, const Queue& queue) const = 0;
  [[nodiscard]] virtual size_t select_ranks_workspace(const SelectRanks& job, const Queue& queue) const = 0;
  virtual void select_ranks(const SelectRanks& job, void* workspace, const Queue& queue) = 0;

  // For a job that interpolates, and whose rows are in ascending order. Without this, a search and a gather
  // do.
  [[nodiscard]] virtual bool picks_quantiles() const { return false; }
  virtual void pick_quantiles(const SelectRanks& /*job*/, const Queue& /*queue*/) {}

  // Without these two, `rank` and `isin` search sorted rows.
  [[nodiscard]] virtual bool scatters_ranks() const { return false; }
  // The longest rows whose ranks are better written along a strided axis than copied there afterwards.
  [[nodiscard]] virtual i64 longest_strided_ranks() const { return 0; }
  [[nodiscard]] virtual size_t scatter_ranks_workspace(const ScatterRanks& /*job*/,
                                                       const Queue& /*queue*/) const {
    return 0;
  }
  virtual void scatter_ranks(const ScatterRanks& /*job*/, void* /*workspace*/, const Queue& /*queue*/) {}
  [[nodiscard]] virtual bool finds_members() const { return false; }
  virtual void find_members(const FindMembers& /*job*/, const Queue& /*queue*/) {}

  [[nodiscard]] virtual size_t sample_workspace(const Sample& job, const Queue& queue) const = 0;
  virtual void sample(const Sample& job, void* workspace, const Queue& queue) = 0;
  // Whether `sample` applies this job's mask itself, and would gain nothing if its top-k were selected first.
  [[nodiscard]] virtual bool samples_in_one_step(const Sample& /*job*/, const Queue& /*queue*/) const {
    return false;
  }
  virtual void mask_logits(const MaskLogits& job, const Queue& queue) = 0;
  virtual void penalize(const Penalize& job, void* workspace, const Queue& queue) = 0;
  virtual void log_probabilities(const LogProbabilities& job, void* workspace, const Queue& queue) = 0;
  virtual void route_experts(const RouteExperts& job, void* workspace, const Queue& queue) = 0;
  [[nodiscard]] virtual size_t penalize_workspace(const Penalize&, const Queue&) const { return 0; }
  [[nodiscard]] virtual size_t log_probabilities_workspace(const LogProbabilities&, const Queue&) const {
    return 0;
  }
  [[nodiscard]] virtual size_t route_experts_workspace(const RouteExperts&, const Queue&) const { return 0; }

  // Without this, group_by sorts the ids and searches them.
  [[nodiscard]] virtual bool counts_groups(const CountGroups& /*job*/, const Queue& /*queue*/) const {
    return false;
  }
  virtual void count_groups(const CountGroups& /*job*/, const Queue& /*queue*/) {}

  virtual void search(const Search& job, const Queue& queue) = 0;
  virtual void count_runs(const Runs& job, const Queue& queue) = 0;
  // May wait for the device.
  virtual void collect_runs(const Runs& job, const Queue& queue) = 0;
  virtual void derive(const Derive& job, const Queue& queue) = 0;
  virtual void convert(const Convert& job, const Queue& queue) = 0;
  virtual void combine(const Combine& job, const Queue& queue) = 0;

  virtual void zero(void* memory, size_t bytes, const Queue& queue) = 0;

  // An index out of range yields zero bits.
  virtual void gather(const Gather& job, const Queue& queue) = 0;
  // Whether a gather can check its own indices as flag_bad() would, which saves reading them twice.
  [[nodiscard]] virtual bool gather_can_assert() const { return false; }

  // The number of the first bad integer, if any. Waits for the device.
  virtual std::optional<i64> find_bad(const Validate& job, const Queue& queue) = 0;
  // Queues a check that stores `job.argument` in `status` if one is bad. Without `status`, it fails an
  // assertion on the device.
  virtual void flag_bad(const Validate& job, u32* status, const Queue& queue) = 0;
};

}  // namespace ts
