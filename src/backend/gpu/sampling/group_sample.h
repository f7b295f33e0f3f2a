// Sampling in one launch, for rows whose groups' minima fit in shared memory.
#pragma once

#include "backend/gpu/gpu_primitives.h"

namespace ts::gpu {

bool group_sample_can(const Sample& job, int device);
void sample_by_groups(const Sample& job, const Target& target);

}  // namespace ts::gpu
