// The planning function of each primitive, which adds its dispatches to a Planner.
#pragma once

#include "backend/shader/runtime/planner.h"
#include "backend/statistics_jobs.h"

namespace ts::shader {

enum class Mode { kSize, kPlan };  // kSize only lays out the workspace, and adds no dispatch.

struct Planned {
  const char* method;
  size_t workspace_bytes;
};

Planned plan(Planner& planner, const SortPairs& job, const void* workspace, Mode mode);
Planned plan(Planner& planner, const SortSegments& job, const void* workspace, Mode mode);
Planned plan(Planner& planner, const Scan& job, const void* workspace, Mode mode);
Planned plan(Planner& planner, const Select& job, const void* workspace, Mode mode);
Planned plan(Planner& planner, const Sample& job, const void* workspace, Mode mode);
Planned plan(Planner& planner, const Penalize& job, const void* workspace, Mode mode);
Planned plan(Planner& planner, const SelectRanks& job, const void* workspace, Mode mode);

void plan_mask(Planner& planner, const MaskLogits& job);
void plan_log_probabilities(Planner& planner, const LogProbabilities& job);
void plan_route_experts(Planner& planner, const RouteExperts& job);

void plan_shift_to_starts(Planner& planner, const Select& job);
void plan_add_starts(Planner& planner, const Select& job);
Selection selection(const Planner& planner, const Select& job);
void plan_select_all(Planner& planner, const Select& job);
RankSelection rank_selection(const Planner& planner, const SelectRanks& job);
void plan_combine(Planner& planner, const Combine& job);
void plan_derive(Planner& planner, const Derive& job);
void plan_convert(Planner& planner, const Convert& job);
void plan_validate(Planner& planner, const Validate& job, const u32* status);
void plan_count_runs(Planner& planner, const Runs& job);
// `runs_before` fetches an entry of `by_tile`.
void plan_collect_runs(Planner& planner, const Runs& job, const std::function<i64(i64 tile)>& runs_before);

void plan_search(Planner& planner, const Search& job);
void plan_gather(Planner& planner, const Gather& job);
// Rows of `length`. If `from` is absent, `to` is one row, and each element gets its own position.
void plan_copy(Planner& planner, const View& to, const View& from, i64 length, const Layout& layout);
// The same, where the rows interleave in one of the two.
void plan_transpose(Planner& planner, const View& to, const View& from, i64 length, const Layout& layout);
// From operand kSource to kOut of a box that fits its bindings.
void add_transpose(Planner& planner, const Box& box);
void plan_zero(Planner& planner, Span span);

}  // namespace ts::shader
