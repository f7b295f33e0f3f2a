// group_by of a small batch in one launch, as a counting sort. Every block counts all the ids, so none waits
// for another, and then places its own tile of them and a share of the padding. Bound by the counting.
#include "backend/gpu/gpu_primitives.h"
#include "backend/gpu/scan/block_scan.cuh"

namespace ts::gpu {
namespace {

constexpr int kMaxThreads = 1024;
constexpr int kGroupBits = 11;      // Each bit takes a vote, to find the lanes that have the same group.
constexpr i64 kMaxIds = 1 << 17;    // A block for each tile still has a multiprocessor of an H100 to itself.
constexpr int kIdsAtOnce = 8;
constexpr int kSlotsPerThread = 4;  // Of the padding, until that would take more than kMaxBlocks.
constexpr i64 kMaxBlocks = 128;

struct CountJob : CountGroups {
  int blocks;
};

// Calls `visit(place, group)` for this thread's share of all ids. Knowing their type, unless that is void, lets
// several loads be in flight.
template <class Id, class Visit>
TS_DEVICE void for_each_group(const CountJob& job, Visit visit) {
  const auto count = static_cast<int>(job.count);
  const int stride = lanes::block_threads();
  int place = lanes::thread_index();
  if constexpr (!std::is_void_v<Id>) {
    using Unsigned = std::make_unsigned_t<Id>;
    const Unsigned* ids = static_cast<const Unsigned*>(job.ids.data) + place * job.ids.step;
    for (; place + (kIdsAtOnce - 1) * stride < count; place += kIdsAtOnce * stride) {
      Unsigned own[kIdsAtOnce];
      TS_UNROLL
      for (int i = 0; i < kIdsAtOnce; ++i, ids += stride * job.ids.step) own[i] = *ids;
      TS_UNROLL
      for (int i = 0; i < kIdsAtOnce; ++i)
        visit(place + i * stride, static_cast<u32>(lesser(own[i], static_cast<Unsigned>(job.groups))));
    }
  }
  for (; place < count; place += stride) visit(place, job.group_of(place));
}

TS_KERNEL(kMaxThreads, 1) count_and_place(TS_ARGUMENT CountJob job, i64 first_block) {
  using namespace lanes;
  // The ids outside the groups are the last bin.
  const int bins = static_cast<int>(job.groups) + 1;
  const auto count = static_cast<int>(job.count);
  u32* const warp_sums = reinterpret_cast<u32*>(shared_memory());
  u32* const sizes = warp_sums + kMaxWarps;
  u32* const next_slots = sizes + bins;  // At first, how many ids come before this block's tile.
  u32* const starts = next_slots + bins;
  for (int i = thread_index(); i < 2 * bins; i += block_threads()) sizes[i] = 0;
  follow_earlier_kernel();
  barrier();

  const int tile = static_cast<int>(first_block + block_index()) * block_threads();
  const int place = tile + thread_index();
  const u32 group = place < count ? job.group_of(place) : bins;
  if (count <= block_threads()) {
    if (thread_index() < count) atomic_add((tile > 0 ? next_slots : sizes) + (tile > 0 ? job.group_of(thread_index()) : group), 1U);
  } else {
    const auto add = [&](int at, u32 bin) { atomic_add((at < tile ? next_slots : sizes) + bin, 1U); };
    job.ids.type.bytes == 8   ? for_each_group<i64>(job, add)
    : job.ids.type.bytes == 4 ? for_each_group<int>(job, add) : for_each_group<void>(job, add);
  }
  barrier();

  const int bins_per_thread = ceil_div(bins, block_threads());
  const int first_bin = lesser(thread_index() * bins_per_thread, bins);
  const int end_bin = lesser(first_bin + bins_per_thread, bins);
  const auto padded = [&](u32 size) { return round_up(size, static_cast<u32>(job.pad_to)); };
  u32 own_slots = 0;
  for (int bin = first_bin; bin < end_bin; ++bin) own_slots += padded(sizes[bin] += next_slots[bin]);
  u32 start = block_exclusive_sum(own_slots, warp_sums);
  for (int bin = first_bin; bin < end_bin; start += padded(sizes[bin++])) {
    starts[bin] = start;
    next_slots[bin] += start;
    if (tile == 0) job.offsets.write(0, bin, start);
  }
  barrier();

  // The warps take turns, which keeps equal ids in their order.
  const Mask peers = match<kGroupBits>(group);
  u32 slot = 0;
  for (int warp = 0; warp * kLanes < lesser(count - tile, block_threads()); ++warp) {
    if (warp == warp_index()) {
      if (place < count) slot = next_slots[group] + popcount(peers & lanes_below());
      warp_sync();
      if (place < count && (peers & lanes_below()) == 0) next_slots[group] += popcount(peers);
    }
    barrier();
  }
  // A slot is past the end only if the caller changes the ids while this runs.
  if (place < count && slot < job.slots) job.order.write(0, slot, place);
  if (place < count && job.inverse.bytes != 0) job.inverse.write(0, place, slot);

  for (i64 at = place; job.slots > count && at < job.slots; at += job.blocks * block_threads()) {
    int bin = 0;
    for (int step = 1 << (kGroupBits - 1); step > 0; step /= 2)
      bin += bin + step < bins && starts[bin + step] <= at ? step : 0;
    if (at - starts[bin] >= sizes[bin]) job.order.write(0, at, count);
  }
}

size_t shared_bytes(const CountGroups& job) {
  return sizeof(u32) * (lanes::kMaxWarps + 3 * (job.groups + 1));
}

}  // namespace

bool GpuPrimitives::counts_groups(const CountGroups& job, const Queue& queue) const {
  return job.groups + 1 < 1 << kGroupBits && job.count <= kMaxIds && !job.in_place &&
         shared_bytes(job) <= runtime::limits(queue.device).shared_bytes && !queue.forces("sort_and_search");
}

void GpuPrimitives::count_groups(const CountGroups& job, const Queue& queue) {
  const auto threads =
      static_cast<int>(lesser<i64>(round_up(greater(job.slots, job.groups), lanes::kMaxLanes), kMaxThreads));
  const i64 blocks = greater(ceil_div(job.count, threads),
                             lesser(ceil_div(job.slots, threads * kSlotsPerThread), kMaxBlocks));
  launch("count_and_place", count_and_place, CountJob{job, static_cast<int>(blocks)},
         {blocks, threads, shared_bytes(job)}, {queue, "count_groups", "counting_sort"}, true);
}

}  // namespace ts::gpu
