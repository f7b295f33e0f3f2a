// The methods that select_ranks.cpp chooses among.
#pragma once

#include "backend/gpu/gpu_primitives.h"

namespace ts::gpu {

// Saves each thread the arithmetic of a place that most rows share.
struct RanksJob : SelectRanks {
  explicit RanksJob(const SelectRanks& job)
      : SelectRanks(job), usual_place(rule.place(only_number, row.length)) {}

  // `counted` is how many of the row's elements are not NaN.
  [[nodiscard]] TS_HOST_DEVICE QuantilePlace place(i64 which, i64 counted) const {
    return numbers == nullptr && counted == row.length ? usual_place : rule.place(number(which), counted);
  }

  QuantilePlace usual_place;
};

bool thread_network_can(const SelectRanks& job, const DeviceLimits& limits);
void run_thread_network(const SelectRanks& job, const Target& target);

bool register_select_can(const SelectRanks& job);
void run_register_select(const SelectRanks& job, const Target& target);

// The last two methods take any rows for which this holds.
bool cluster_select_can(const SelectRanks& job);
void run_cluster_select(const SelectRanks& job, const Target& target);
// The blocks of each cluster, if there are `tasks` that each go through `keys`.
int cluster_size(i64 tasks, i64 keys, const Target& target);

// The shape of Floyd and Rivest's method for a job.
struct Bracketing {
  static constexpr int kMaxCuts = 63;
  static constexpr int kMaxPerRound = kMaxCuts / 2;
  // A sample for one number need not be sorted, if a cluster's registers hold it. Each cut may then lie
  // further out, by the bracket's width over the divisor.
  static constexpr int kSamplesPerBlock = 8192;
  static constexpr int kSlackDivisor = 16;

  i64 samples;  // From each row.
  bool sorts_sample;
  int rounds;  // Each reads the rows once, for `per_round` of the numbers.
  int per_round;
  double deviations;
  i64 capacity;  // The keys that a row's lists hold together.
};
// The samples' worth of room that a list needs, to seldom overflow, if so many samples lie within its
// interval.
TS_HOST_DEVICE double room_for(double samples) { return samples + 4.5 * sqrt(samples) + 14; }
// The quickest whose workspace is small. Without `is_forced`, there may be none.
std::optional<Bracketing> plan_brackets(const SelectRanks& job, int cluster_blocks, bool is_forced);
size_t floyd_rivest_workspace(const SelectRanks& job, const Bracketing& plan, const GpuPrimitives& sorter,
                              const Queue& queue);
void run_floyd_rivest(const SelectRanks& job, const Bracketing& plan, void* workspace, GpuPrimitives& sorter,
                      const Target& target);

}  // namespace ts::gpu
