// Gathers along an axis: one thread per few results, in the order in which the results lie in memory. Every
// index is checked before it is used. Bound by memory, above all by how scattered the indices are.
#include "backend/gpu/lanes/lanes.cuh"
#include "backend/gpu/primitives.h"
#include "backend/gpu/tuning.h"

namespace ts::gpu {
namespace {

using tuning::kGatherItems;
using tuning::kGatherThreads;

// One axis is cut into kGatherItems stretches, and a thread takes the same place in each. It then finds its
// offsets once, and steps.
struct GatherPlan {
  i64 threads;
  i64 inner;    // Threads to one step of the cut axis.
  i64 stretch;  // The cut axis's size in `job.layout`.
  i64 size;     // Its real size.
  Offsets leap;
  Gather job;
};

GatherPlan plan_gather(const Gather& job) {
  GatherPlan plan{.threads = 1, .inner = 1, .stretch = 1, .size = 1, .leap = {}, .job = job};
  Layout& layout = plan.job.layout;
  if (layout.rank == 0) return plan;
  const bool cuts_fastest = layout.rank == 1 || layout.axes[0].size >= tuning::kMinGatherRun;
  Axis& axis = layout.axes[cuts_fastest ? 0 : 1];
  plan.inner = cuts_fastest ? 1 : layout.axes[0].size;
  plan.size = axis.size;
  plan.stretch = round_up(ceil_div(axis.size, kGatherItems), cuts_fastest ? lanes::kMinLanes : 1);
  plan.threads = job.count / axis.size * plan.stretch;
  for (int i = 0; i < kOperands; ++i) plan.leap.of[i] = axis.stride.of[i] * plan.stretch;
  axis.size = plan.stretch;
  return plan;
}

TS_DEVICE i64 thread_number(i64 first_block) {
  return (first_block + lanes::block_index()) * kGatherThreads + lanes::thread_index();
}

template <class Item>
TS_KERNEL(kGatherThreads, 4)
gather_items(TS_ARGUMENT GatherPlan plan, i64 first_block) {
  const Gather& job = plan.job;
  const i64 thread = thread_number(first_block);
  if (thread >= plan.threads) return;
  const Offsets start = job.layout.offsets(thread);
  const i64 step = quotient(thread, plan.inner);
  const i64 remaining = plan.size - (step - quotient(step, plan.stretch) * plan.stretch);
  int count = 0;
  TS_UNROLL
  for (int item = 0; item < kGatherItems; ++item) count += item * plan.stretch < remaining ? 1 : 0;
  const auto offset = [&](int item, int operand) { return start.of[operand] + item * plan.leap.of[operand]; };

  // Three loops, so that each one's loads are in flight together.
  i64 indices[kGatherItems] = {};
  const auto read_indices = [&](IndexType type) {
    TS_UNROLL
    for (int item = 0; item < kGatherItems; ++item) {
      if (item < count) indices[item] = type.read(job.indices, offset(item, Gather::kIndices));
    }
  };
  if (job.indices != nullptr) {
    // The usual types as constants, which leaves no branch between the loads.
    const IndexType type = job.index_type;
    type.is_signed&& type.bytes == 8 ? read_indices({8, true})
    : type.bytes == 4                ? read_indices({4, type.is_signed})
                                     : read_indices(type);
  }
  Item items[kGatherItems] = {};
  TS_UNROLL
  for (int item = 0; item < kGatherItems; ++item) {
    if (item < count && job.in_range(indices[item])) {
      items[item] = static_cast<const Item*>(
          job.source)[offset(item, Gather::kSource) + job.source_offset(indices[item])];
    }
  }
  TS_UNROLL
  for (int item = 0; item < kGatherItems; ++item) {
    if (item < count) static_cast<Item*>(job.out)[offset(item, Gather::kOut)] = items[item];
  }
}

struct IndexCheck {
  u64* first_bad;
  Gather job;
};

TS_KERNEL(kGatherThreads, 4) check_indices(TS_ARGUMENT IndexCheck check, i64 first_block) {
  const Gather& job = check.job;
  const i64 number = thread_number(first_block);
  if (number < job.count &&
      !job.in_range(job.index_type.read(job.indices, job.layout.offsets(number).of[Gather::kIndices]))) {
    lanes::atomic_min(check.first_bad, number);
  }
}

Grid grid_of(i64 threads) { return {ceil_div(threads, kGatherThreads), kGatherThreads, 0}; }

}  // namespace

void gather(const Gather& job, const Target& target) {
  const GatherPlan plan = plan_gather(job);
  const auto run = [&](auto item) {
    launch(gather_items<decltype(item)>, plan, grid_of(plan.threads), target);
  };
  job.item_bytes == sizeof(lanes::Quad) ? run(lanes::Quad{}) : with_unsigned(job.item_bytes, run);
}

void mark_bad_indices(const Gather& job, u64* first, const Target& target) {
  launch(check_indices, IndexCheck{first, job}, grid_of(job.count), target);
}

}  // namespace ts::gpu
