// Sampling of rows that fit the shared memory of a thread block cluster.
#pragma once

#include "backend/gpu/gpu_primitives.h"

namespace ts::gpu {

bool cluster_sample_can(const Sample& job, int device);
void sample_in_clusters(const Sample& job, const Target& target);

// For a job whose sample it can do.
bool cluster_logprobs_can(const LogProbabilities& job);
void sample_with_logprobs_in_clusters(const SampleWithLogprobs& job, const Target& target);

}  // namespace ts::gpu
