// Top-k in one launch: a radix select among the candidates that group_filter.cuh lists. Many rows are bound
// by their one read, and few by the latency of the leader's steps.
#include "backend/gpu/select/group_filter.cuh"
#include "backend/gpu/select/select.h"

namespace ts::gpu {
namespace {

// Its words are the ordered keys.
struct KeyOrder {
  using Word = u32;

  template <class Raw, int kCount>
  TS_DEVICE void convert_all(const Raw (&bits)[kCount], u32 (&words)[kCount]) const {
    TS_UNROLL
    for (int i = 0; i < kCount; ++i) words[i] = codec.encode(bits[i]);
  }
  TS_DEVICE static u32 last_word() { return ~0U; }
  TS_DEVICE static u32 better(u32 a, u32 b) { return lesser(a, b); }
  TS_DEVICE static bool is_between(u32 word, u32 first, u32 last) { return word - first <= last - first; }
  TS_DEVICE static u32 key(u32 word) { return word; }
  TS_DEVICE static u32 word(u32 key) { return key; }

  KeyCodec<u32> codec;
};

struct GroupJob {
  GroupPlan plan;
  KeyOrder order;
  bool is_ragged;
  Select select;
};

// Calls `put(slot, position)` for the listed positions up to `cut`, in the list's order. Returns their
// number.
template <class Put>
TS_DEVICE u32 put_in_order(const GroupMemory& memory, u32 size, u64 cut, Put put) {
  u32 count = 0;
  for_each_listed_in_order(size, [&](u64 position) { count += position <= cut ? 1 : 0; });
  const lanes::WideSums slots = block_sums(count, memory.scratch().sums[0]);
  auto slot = static_cast<u32>(slots.before);
  for_each_listed_in_order(size, [&](u64 position) {
    if (position <= cut) put(slot++, position);
  });
  return static_cast<u32>(slots.total);
}

// Calls `put(rank, position)` for each position. This rank sort is quadratic.
template <class Put>
TS_DEVICE void put_sorted(const u64* positions, u32 size, Put put) {
  for (u32 slot = lanes::thread_index(); slot < size; slot += lanes::block_threads()) {
    u32 rank = 0;
    for (u32 other = 0; other < size; ++other) rank += positions[other] < positions[slot] ? 1 : 0;
    put(rank, positions[slot]);
  }
}

template <class Raw>
TS_KERNEL(1024, 1)
select_by_groups(TS_ARGUMENT GroupJob job, i64 first_block) {
  const GroupPlan& plan = job.plan;
  const Select& select = job.select;
  const u32 block = static_cast<u32>(first_block) + lanes::block_index();
  const u32 number = block / plan.blocks;
  const Cluster cluster = {plan.blocks, static_cast<int>(block - number * plan.blocks)};
  lanes::follow_earlier_kernel();
  const u32 first_column = job.is_ragged ? select.first_of(number) : 0;
  const u32 length = job.is_ragged ? select.length_of(number) : plan.length;
  const GroupedRow row(job.order, static_cast<const Raw*>(plan.input) + number * plan.row_step + first_column,
                       length);
  const GroupMemory memory(plan);
  GroupFilter filter(row, memory, static_cast<Raw>(~0U));
  filter.find_minima(cluster, [] {});
  cluster.barrier();
  if (!cluster.is_leader()) return;

  const auto k = static_cast<u32>(select.k);
  const auto listed = filter.list_candidates(k);
  const Offsets stride = select.row.layout.axes[0].stride;
  Offsets start = {};
  if (select.row.rows > 1)
    start = {{0, number * stride.of[SortRows::kValues], number * stride.of[SortRows::kIndices]}};
  const auto put = [&](u32 slot, u64 position) {
    const u32 place = place_at(position);
    if (slot < k)
      select.put(number, start, slot, place - row.skew(),
                 select.row.values != nullptr || select.keys != nullptr ? row.bits_at(place) : 0);
  };
  if (!select.sorted) {
    put_in_order(memory, listed.size, filter.find_cut(listed, k), put);
  } else if (listed.size <= k + k / 2 + lanes::kMinLanes) {
    put_sorted(memory.list(), listed.size, put);
  } else {
    static_assert(kMaxSortedResults <= WeightedHistogram::kSpareWords);
    u64* const kept = memory.scratch().histogram.as_spare_words();
    const u32 size =
        put_in_order(memory, listed.size, filter.find_cut(listed, k), [&](u32 slot, u64 position) {
          if (slot < k) kept[slot] = position;
        });
    lanes::barrier();
    put_sorted(kept, lesser(size, k), put);
  }
  for (u32 slot = length + lanes::thread_index(); slot < k; slot += lanes::block_threads())
    select.put(number, start, slot, -1, select.filler);
}

std::optional<GroupPlan> plan_for(const Select& job, int device) {
  return GroupPlan::make(job.row, job.k, device);
}

}  // namespace

bool group_select_can(const Select& job, int device) { return plan_for(job, device).has_value(); }

void run_group_select(const Select& job, const Target& target) {
  const GroupPlan plan =
      plan_for(job, target.queue.device).value();  // NOLINT(bugprone-unchecked-optional-access)
  launch("select_by_groups", job.row.key_bytes == 4 ? select_by_groups<u32> : select_by_groups<u16>,
         GroupJob{plan, {job.row.codec.as<u32>()}, job.is_ragged(), job}, plan.grid(job.row.rows), target,
         true);
}

}  // namespace ts::gpu
