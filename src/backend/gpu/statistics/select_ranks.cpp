// Chooses the method for quantiles and given ranks. The thresholds were tuned on an H100.
#include "backend/gpu/statistics/select_ranks.h"

#include <cmath>

#include "backend/gpu/select/select.h"

namespace ts::gpu {
namespace {

constexpr i64 kMinRegisterLength = 257;  // A warp sorts a shorter row sooner than a block selects from it.
constexpr i64 kMaxNumbersInBatch = 2;    // Each takes its own passes over a row, so more lose to a sort.
constexpr i64 kMinBracketedLength = 1 << 16;  // A shorter row's sample would be a large part of it.
constexpr i64 kMinBracketedWork = 3 << 19;    // Fewer elements do not make up for the further launches.
constexpr i64 kMaxSortedWork = 1 << 22;       // For many numbers, this few elements are sorted sooner.
constexpr int kMaxRounds = 8;                 // A sort takes about as long as that many.
constexpr i64 kMinInterleavedRows = 4;  // From here on, reading rows with a stride loses to a transpose.

enum Method { kThreadNetwork, kRegisterSelect, kClusterSelect, kFloydRivest, kOtherPrimitives };
constexpr const char* kNames[] = {"thread_sorting_network", "register_radix_select", "cluster_radix_select",
                                  "floyd_rivest"};

struct Choice {
  Method method;
  Bracketing plan = {};
};

Choice choose(const SelectRanks& job, const Queue& queue) {
  const SortRows& row = job.row;
  const bool fits_thread = thread_network_can(job, runtime::limits(queue.device));
  const int cluster_blocks = runtime::cluster_blocks(queue.device);
  if (!cluster_select_can(job)) return {kOtherPrimitives};
  if (queue.forces(kNames[kThreadNetwork]) && fits_thread) return {kThreadNetwork};
  if (queue.forces(kNames[kRegisterSelect]) && register_select_can(job)) return {kRegisterSelect};
  if (queue.forces(kNames[kClusterSelect])) return {kClusterSelect};
  if (const auto plan =
          queue.forces(kNames[kFloydRivest]) ? plan_brackets(job, cluster_blocks, true) : std::nullopt)
    return {kFloydRivest, *plan};

  const bool suits_top_k = job.rule.method == RankMethod::kGivenRank && job.numbers == nullptr &&
                           job.only_number <= kMaxSortedResults;
  if (fits_thread && (!suits_top_k || row.is_across(SortRows::kInput))) return {kThreadNetwork};
  if (suits_top_k || row.length < kMinRegisterLength) return {kOtherPrimitives};
  if (register_select_can(job)) return {job.count <= kMaxNumbersInBatch ? kRegisterSelect : kOtherPrimitives};
  const bool has_few_numbers = job.count <= kMaxNumbersInBatch;
  if (row.length >= kMinBracketedLength &&
      row.rows * row.length >= (has_few_numbers ? kMinBracketedWork : kMaxSortedWork)) {
    if (const auto plan = plan_brackets(job, cluster_blocks, false)) return {kFloydRivest, *plan};
  }
  return {has_few_numbers ? kClusterSelect : kOtherPrimitives};
}

}  // namespace

std::optional<Bracketing> plan_brackets(const SelectRanks& job, int cluster_blocks, bool is_forced) {
  // Times, where a plain read of one key takes 1.
  constexpr double kSampleCost = 80;
  constexpr double kListCost = 14;
  constexpr double kCostPerLevel = 0.25;
  constexpr double kNumberCost = 40'000;
  constexpr double kRoundCost = 15'000'000;
  constexpr double kSortCost = 11;
  constexpr int kSampleCopies = 3;  // With the workspace of their sort.
  const SortRows& row = job.row;
  const auto length = static_cast<double>(row.length);
  const auto rows = static_cast<double>(row.rows);
  const double key_bytes = greater(row.key_bytes, 4);
  const double entry_bytes = key_bytes + (row.indices != nullptr ? sizeof(u32) : 0);
  // One row gets a tenth of its size, less some for the tables.
  const double budget = length * row.key_bytes * (row.rows == 1 ? 0.092 : 0.3);
  // A missed bracket costs a few slow reads of its row. That happens to about one rank in 2,000, or 50,000.
  const double deviations = row.rows == 1 ? 3.5 : 4.25;

  std::optional<Bracketing> best;
  double least_cost = is_forced || row.rows == 1 ? INFINITY : kSortCost * rows * length;
  const i64 least_rounds = ceil_div<i64>(job.count, Bracketing::kMaxPerRound);
  for (i64 rounds = least_rounds; rounds <= lesser<i64>(job.count, kMaxRounds); ++rounds) {
    const i64 per_round = ceil_div(job.count, rounds);
    const double reading = per_round == 1 ? 1.2 : 1.2 + kCostPerLevel * index_bits(2 * per_round + 2);
    for (i64 samples = 64; samples <= row.length / 4; samples *= 2) {
      const auto size = static_cast<double>(samples);
      const bool sorts_sample = job.count > 1 || samples > i64{cluster_blocks} * Bracketing::kSamplesPerBlock;
      const double width = (deviations * std::sqrt(size) + deviations * deviations + 6) *
                           (sorts_sample ? 1 : 1 + 2.0 / Bracketing::kSlackDivisor);
      // The cut at zero may split one more interval off.
      const double room = static_cast<double>(per_round) * room_for(width) + room_for(width) - width;
      const double capacity = lesser(room / size, 1.0) * length;
      const double of_row = kSampleCost * size + kNumberCost * static_cast<double>(job.count);
      const double cost =
          (sorts_sample ? kRoundCost : 0) + rows * of_row +
          static_cast<double>(rounds) * (kRoundCost + rows * (reading * length + kListCost * capacity));
      const bool fits =
          greater(capacity * entry_bytes, sorts_sample ? kSampleCopies * size * key_bytes : 0) <= budget;
      if ((!fits && !is_forced) || cost >= least_cost) continue;
      best = {samples,
              sorts_sample,
              static_cast<int>(ceil_div(job.count, per_round)),
              static_cast<int>(per_round),
              deviations,
              static_cast<i64>(capacity)};
      least_cost = cost;
    }
  }
  return best;
}

RankSelection GpuPrimitives::rank_selection(const SelectRanks& job, const Queue& queue) const {
  const Method method = choose(job, queue).method;
  return {.is_able = method != kOtherPrimitives,
          .needs_packed = method != kThreadNetwork && job.row.is_across(SortRows::kInput) &&
                          job.row.rows >= kMinInterleavedRows,
          .can_interpolate = method == kThreadNetwork};
}

size_t GpuPrimitives::select_ranks_workspace(const SelectRanks& job, const Queue& queue) const {
  const auto [method, plan] = choose(job, queue);
  return method == kFloydRivest ? floyd_rivest_workspace(job, plan, *this, queue) : 0;
}

void GpuPrimitives::select_ranks(const SelectRanks& job, void* workspace, const Queue& queue) {
  const auto [method, plan] = choose(job, queue);
  if (method == kOtherPrimitives) fail(TS_ERROR_BACKEND, "select_ranks was given a job that it declines");
  const Target target(queue, "select_ranks", kNames[method]);
  if (method == kFloydRivest) return run_floyd_rivest(job, plan, workspace, *this, target);
  (method == kThreadNetwork    ? run_thread_network
   : method == kRegisterSelect ? run_register_select
                               : run_cluster_select)(job, target);
}

}  // namespace ts::gpu
