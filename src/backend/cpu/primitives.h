// The CPU primitives, one translation unit each.
#pragma once

#include "backend/backend.h"
#include "backend/cpu/simd/kernels.h"

namespace ts::cpu {

void sort_rows(const Kernels& kernels, const SortRows& job, int threads);
bool counts_values(const SortRows& job);
void count_values(const SortRows& job, i64 first_row, i64 rows, int threads);

void sort_pairs(const Kernels& kernels, const SortPairs& job, int threads);
// One of the job's rows, which may be scattered.
void sort_bytes(const Kernels& kernels, const SortPairs& job, i64 row, int threads);
void sort_segments(const Kernels& kernels, const SortSegments& job, int threads);

void scan(const Kernels& kernels, const Scan& job, int threads);

Selection selection(const Select& job);
void select(const Kernels& kernels, const Select& job, int threads);
void select_all(const Select& job, int threads);
// Places `first` to k of each row's order, for whole rows that a network holds.
void take_short_ranks(const Kernels& kernels, const Select& job, i64 first, int threads);
bool finds_kth(const Select& job);
void find_kth(const Kernels& kernels, const Select& job, int threads);
void sample(const Kernels& kernels, const Sample& job, int threads);

void search(const Kernels& kernels, const Search& job, int threads);
void count_runs(const Kernels& kernels, const Runs& job, int threads);
void collect_runs(const Kernels& kernels, const Runs& job, int threads);
void derive(const Derive& job, int threads);
void convert(const Convert& job, int threads);

void gather(const Gather& job, int threads);
std::optional<i64> find_bad(const Kernels& kernels, const Validate& job, int threads);

}  // namespace ts::cpu
