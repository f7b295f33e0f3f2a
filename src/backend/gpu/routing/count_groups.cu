// group_by of a small batch in one launch, as a counting sort. Every block counts all the ids, so none waits
// for another, and then places its own tile of them and a share of the padding. Bound by the counting.
#include "backend/gpu/gpu_primitives.h"
#include "backend/gpu/scan/block_scan.cuh"

namespace ts::gpu {
namespace {

constexpr int kMaxThreads = 1024;
constexpr int kGroupBits = 11;    // Bounds the counters in shared memory.
constexpr i64 kMaxIds = 1 << 17;  // A block for each tile still has a multiprocessor of an H100 to itself.
// From here on, each lane needs its own copy of the counters. For fewer ids, adding those up takes too long.
constexpr i64 kMinIdsForCopies = 1 << 14;
constexpr int kCopies = lanes::kMinLanes;
constexpr int kIdsAtOnce = 16;
constexpr int kSlotsPerThread = 4;  // Of the padding, until that would take more than kMaxBlocks.
constexpr i64 kMaxBlocks = 128;

struct CountJob : CountGroups {
  int blocks;
  int tile;  // How many ids each block places.
  bool has_copies;
};

// Calls `visit(place, group)` for this thread's share of all ids. Knowing their type, unless that is void,
// lets several loads be in flight.
template <class Id, class Visit>
TS_DEVICE void for_each_group(const CountJob& job, Visit visit) {
  const auto count = static_cast<int>(job.count);
  const int stride = lanes::block_threads();
  int place = lanes::thread_index();
  if constexpr (!std::is_void_v<Id>) {
    using Unsigned = std::make_unsigned_t<Id>;
    const Unsigned* ids = static_cast<const Unsigned*>(job.ids.data) + place * job.ids.step;
    const auto visit_batches = [&]<int kAtOnce>() {
      for (; place + (kAtOnce - 1) * stride < count; place += kAtOnce * stride) {
        Unsigned own[kAtOnce];
        TS_UNROLL
        for (int i = 0; i < kAtOnce; ++i, ids += stride * job.ids.step) own[i] = *ids;
        TS_UNROLL
        for (int i = 0; i < kAtOnce; ++i)
          visit(place + i * stride, static_cast<u32>(lesser(own[i], static_cast<Unsigned>(job.groups))));
      }
    };
    visit_batches.template operator()<kIdsAtOnce>();
    visit_batches.template operator()<kIdsAtOnce / 4>();
  }
  for (; place < count; place += stride) visit(place, job.group_of(place));
}

template <class Visit>
TS_DEVICE void for_each_group_of_any_type(const CountJob& job, Visit visit) {
  job.ids.type.bytes == 8   ? for_each_group<i64>(job, visit)
  : job.ids.type.bytes == 4 ? for_each_group<int>(job, visit)
                            : for_each_group<void>(job, visit);
}

// The next slot of this thread's group, if it has an id. The first `warps` take turns, which keeps equal ids
// in their order.
TS_DEVICE u32 take_slot(u32* next_slots, u32 group, bool has_id, int bins, int warps) {
  using namespace lanes;
  // Votes, since a match instruction is slow where most lanes differ.
  Mask peers = ballot(has_id);
  for (int bit = 1; bit < bins && warp_index() < warps; bit *= 2) {
    const Mask with_bit = ballot((group & bit) != 0);
    peers &= (group & bit) != 0 ? with_bit : ~with_bit;
  }
  const bool is_first = has_id && (peers & lanes_below()) == 0;
  const u32 count = popcount(peers);
  u32 first_slot = 0;
  TS_NO_UNROLL
  for (int warp = 0; warp < warps; ++warp) {
    if (warp == warp_index() && is_first) first_slot = atomic_add(next_slots + group, count);
    barrier();
  }
  return shuffle(first_slot, has_id ? trailing_zeros(peers) : 0) + popcount(peers & lanes_below());
}

// Counts each group's ids before `tile` and from there on. Each lane has its own copy of the counters, so
// that no atomics conflict, with both counts in one word.
TS_DEVICE void count_in_copies(const CountJob& job, int tile, u32* copies, u32* before, u32* after) {
  using namespace lanes;
  const int bins = static_cast<int>(job.groups) + 1;
  for (int i = thread_index(); i < bins * kCopies; i += block_threads()) copies[i] = 0;
  barrier();
  u32* const own = copies + thread_index() % kCopies;
  const auto add = [&](int place, u32 bin) { atomic_add(own + bin * kCopies, place < tile ? 1U << 16 : 1U); };
  for_each_group_of_any_type(job, add);
  barrier();
  for (int bin = warp_index(); bin < bins; bin += block_threads() / kLanes) {
    const u32 both = lane_index() < kCopies ? copies[bin * kCopies + lane_index()] : 0;
    const u32 counts[] = {warp_sum(both >> 16), warp_sum(both & 0xffff)};
    if (lane_index() < 2)
      (lane_index() == 0 ? before : after)[bin] = lane_index() == 0 ? counts[0] : counts[1];
  }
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

  const int tile = static_cast<int>(first_block + block_index()) * job.tile;
  const int place = tile + thread_index();
  const bool is_own = thread_index() < job.tile && place < count;
  const u32 group = is_own ? job.group_of(place) : bins;
  if (job.has_copies) {
    count_in_copies(job, tile, starts + bins, next_slots, sizes);
  } else {
    const auto add = [&](int other, u32 bin) { atomic_add((other < tile ? next_slots : sizes) + bin, 1U); };
    // A single tile need not be read twice.
    if (tile > 0 || count > job.tile) {
      for_each_group_of_any_type(job, add);
    } else if (is_own) {
      add(place, group);
    }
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

  const u32 slot = take_slot(next_slots, group, is_own, bins,
                             ceil_div(lesser(greater(count - tile, 0), job.tile), kLanes));
  // A slot is past the end only if the caller changes the ids while this runs.
  if (is_own && slot < job.slots) job.order.write(0, slot, place);
  if (is_own && job.inverse.bytes != 0) job.inverse.write(0, place, slot);

  for (i64 at = (first_block + block_index()) * block_threads() + thread_index();
       job.slots > count && at < job.slots; at += job.blocks * block_threads()) {
    int bin = 0;
    for (int step = 1 << (kGroupBits - 1); step > 0; step /= 2)
      bin += bin + step < bins && starts[bin + step] <= at ? step : 0;
    if (at - starts[bin] >= sizes[bin]) job.order.write(0, at, count);
  }
}

size_t shared_bytes(const CountGroups& job, bool has_copies) {
  return sizeof(u32) * (lanes::kMaxWarps + (3 + (has_copies ? kCopies : 0)) * (job.groups + 1));
}

bool has_copies(const CountGroups& job, const Queue& queue) {
  return job.count >= greater(kMinIdsForCopies, job.groups * kCopies) &&
         shared_bytes(job, true) <= runtime::limits(queue.device).shared_bytes;
}

}  // namespace

bool GpuPrimitives::counts_groups(const CountGroups& job, const Queue& queue) const {
  return job.groups + 1 < 1 << kGroupBits &&
         job.count <= (has_copies(job, queue) ? kMaxIds : kMinIdsForCopies) && !job.in_place &&
         shared_bytes(job, false) <= runtime::limits(queue.device).shared_bytes &&
         !queue.forces("sort_and_search");
}

void GpuPrimitives::count_groups(const CountGroups& job, const Queue& queue) {
  const bool copies = has_copies(job, queue);
  const auto threads =
      static_cast<int>(lesser<i64>(round_up(greater(job.slots, job.groups), lanes::kMaxLanes), kMaxThreads));
  const auto tile =
      static_cast<int>(lesser<i64>(round_up(ceil_div(job.count, kMaxBlocks), lanes::kMaxLanes), threads));
  const i64 blocks =
      greater(ceil_div(job.count, tile), lesser(ceil_div(job.slots, threads * kSlotsPerThread), kMaxBlocks));
  launch("count_and_place", count_and_place, CountJob{job, static_cast<int>(blocks), tile, copies},
         {blocks, threads, shared_bytes(job, copies)}, {queue, "count_groups", "counting_sort"}, true);
}

}  // namespace ts::gpu
