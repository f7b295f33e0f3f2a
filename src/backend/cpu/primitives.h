// The CPU primitives, one translation unit each.
#pragma once

#include "backend/backend.h"
#include "backend/cpu/kernels.h"

namespace ts::cpu {

void sort_rows(const Kernels& kernels, const SortRows& job, int threads);

void sort_pairs(const Kernels& kernels, const SortPairs& job, int threads);
void sort_segments(const Kernels& kernels, const SortSegments& job, int threads);
std::optional<i64> find_bad_offset(const SortSegments& job);

void scan(const Scan& job, int threads);

void gather(const Gather& job, int threads);
std::optional<i64> find_bad_index(const Gather& job, int threads);

}  // namespace ts::cpu
