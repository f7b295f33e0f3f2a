// Sampling in one launch, for rows whose groups' minima fit in shared memory.
#pragma once

#include "backend/gpu/gpu_primitives.h"

namespace ts::gpu {

bool group_sample_can(const Sample& job, int device);
// Whether it can list the candidates of this top-k, which spares it further passes over the row.
bool group_sample_lists(const Sample& job, i64 k, int device);
void sample_by_groups(const Sample& job, const Target& target);

}  // namespace ts::gpu
