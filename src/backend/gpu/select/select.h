// The methods that select.cpp chooses among.
#pragma once

#include "backend/gpu/gpu_primitives.h"

namespace ts::gpu {

// A block orders up to this many results itself, by a rank sort, which is quadratic.
inline constexpr int kMaxSortedResults = 256;

// With `if_aligned`: whether it could, if the rows started at aligned addresses.
bool warp_select_can(const Select& job, bool if_aligned = false);
void run_warp_select(const Select& job, const Target& target);

bool across_select_can(const Select& job);
bool across_select_is_best(const Select& job, const DeviceLimits& limits);
void run_across_select(const Select& job, const Target& target);

bool threshold_filter_can(const Select& job, const DeviceLimits& limits);
void run_threshold_filter(const Select& job, const Target& target);

bool group_select_can(const Select& job, int device);
void run_group_select(const Select& job, const Target& target);

bool min_tree_can(const Select& job, const DeviceLimits& limits);
size_t min_tree_workspace(const Select& job);
void run_min_tree(const Select& job, void* workspace, const Target& target);

}  // namespace ts::gpu
