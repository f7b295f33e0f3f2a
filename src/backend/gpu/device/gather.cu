// Gathers along an axis: one thread per few results, in the order in which the results lie in memory. Every
// index is checked before it is used. Bound by memory, above all by how scattered the indices are.
#include "backend/gpu/lanes/lanes.cuh"
#include "backend/gpu/primitives.h"
#include "backend/gpu/tuning.h"

namespace ts::gpu {
namespace {

using tuning::kGatherItems;
using tuning::kGatherThreads;

TS_DEVICE i64 element_number(i64 first_block, int item) {
  return ((first_block + lanes::block_index()) * kGatherItems + item) * kGatherThreads + lanes::thread_index();
}

template <class Item>
TS_KERNEL(kGatherThreads, 4) gather_items(TS_ARGUMENT Gather job, i64 first_block) {
  Offsets at[kGatherItems];
  i64 indices[kGatherItems];
  Item items[kGatherItems];
  // Three loops, so that each one's loads are in flight together.
  TS_UNROLL
  for (int item = 0; item < kGatherItems; ++item) {
    const i64 number = element_number(first_block, item);
    at[item] = job.layout.offsets(lesser(number, job.count - 1));
    const bool has_index = number < job.count && job.indices != nullptr;
    indices[item] = has_index ? job.index_type.read(job.indices, at[item].of[Gather::kIndices]) : 0;
  }
  TS_UNROLL
  for (int item = 0; item < kGatherItems; ++item) {
    items[item] = {};
    if (job.in_range(indices[item])) {
      items[item] = static_cast<const Item*>(job.source)[at[item].of[Gather::kSource] + job.source_offset(indices[item])];
    }
  }
  TS_UNROLL
  for (int item = 0; item < kGatherItems; ++item) {
    if (element_number(first_block, item) < job.count) static_cast<Item*>(job.out)[at[item].of[Gather::kOut]] = items[item];
  }
}

struct IndexCheck {
  u64* first_bad;
  Gather job;
};

TS_KERNEL(kGatherThreads, 4) check_indices(TS_ARGUMENT IndexCheck check, i64 first_block) {
  const Gather& job = check.job;
  for (int item = 0; item < kGatherItems; ++item) {
    const i64 number = element_number(first_block, item);
    if (number >= job.count) return;
    if (!job.in_range(job.index_type.read(job.indices, job.layout.offsets(number).of[Gather::kIndices]))) {
      return lanes::atomic_min(check.first_bad, number);
    }
  }
}

Grid grid_for(const Gather& job) { return {ceil_div(job.count, i64{kGatherThreads} * kGatherItems), kGatherThreads, 0}; }

}  // namespace

void gather(const Gather& job, const Target& target) {
  const auto run = [&](auto item) { launch(gather_items<decltype(item)>, job, grid_for(job), target); };
  job.item_bytes == sizeof(lanes::Quad) ? run(lanes::Quad{}) : with_unsigned(job.item_bytes, run);
}

void mark_bad_indices(const Gather& job, u64* first, const Target& target) {
  launch(check_indices, IndexCheck{first, job}, grid_for(job), target);
}

}  // namespace ts::gpu
