// The GPU primitives, one translation unit each.
#pragma once

#include "backend/gpu/launch.h"

namespace ts::gpu {

// Rows that fit a warp or a block, for 32-bit (also narrower) and 64-bit keys.
template <class Key>
struct BlockRowSort {
  static bool fits(const SortRows& job, const DeviceLimits& limits);
  static void run(const SortRows& job, const Target& target);
};

// Rows of any length; any number of them if the payload is their positions.
size_t split_sort_workspace(const SortPairs& job, const DeviceLimits& limits);
void split_sort(const SortPairs& job, void* workspace, const Target& target);

// Contiguous rows whose keys have few bits; preferred to the split sort where it suits.
bool digit_sort_suits(const SortPairs& job, const DeviceLimits& limits);
size_t digit_sort_workspace(const SortPairs& job, const DeviceLimits& limits);
void digit_sort(const SortPairs& job, void* workspace, const Target& target);

size_t segments_workspace(const SortSegments& job, const DeviceLimits& limits);
void sort_segments(const SortSegments& job, void* workspace, const Target& target);

size_t scan_workspace(const Scan& job, const DeviceLimits& limits);
void scan(const Scan& job, void* workspace, const Target& target);

Selection selection(const Select& job, const DeviceLimits& limits);
size_t select_workspace(const Select& job, const DeviceLimits& limits);
void select(const Select& job, void* workspace, const Target& target);
// Short rows and a small k; select() prefers it where it applies.
bool teams_can_select(const Select& job, i64 places);
void select_in_teams(const Select& job, const Target& target);
// Many long rows and a large k; the same.
bool sieve_suits(const Select& job, const DeviceLimits& limits);
void select_by_sieve(const Select& job, const Target& target);
void select_all(const Select& job, const Target& target);
bool finds_kth(const Select& job, const DeviceLimits& limits);
void find_kth(const Select& job, const Target& target);

size_t sample_workspace(const Sample& job, const DeviceLimits& limits);
void sample(const Sample& job, void* workspace, const Target& target);
// Short rows; sample() prefers it where it applies.
bool teams_can_sample(const Sample& job);
void sample_in_teams(const Sample& job, const Target& target);

void search(const Search& job, const Target& target);
void count_runs(const Runs& job, const Target& target);
void collect_runs(const Runs& job, const Target& target);
void derive(const Derive& job, const Target& target);
void convert(const Convert& job, const Target& target);
// A kernel, since the next one can overlap that but not the runtime's memset.
void zero(void* memory, size_t bytes, const Target& target);

void gather(const Gather& job, const Target& target);

// What to do about a bad number. With neither address, an assertion fails.
struct BadNumberReport {
  u64* first;   // Is lowered to its position.
  u32* status;  // Gets the job's `argument`.
};
void validate(const Validate& job, const BadNumberReport& report, const Target& target);

}  // namespace ts::gpu
