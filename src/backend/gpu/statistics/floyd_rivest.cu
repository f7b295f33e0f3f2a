// Quantiles and given ranks of long rows in about one read (Floyd and Rivest, 1975). Cuts from a sample
// divide the keys into classes (see brackets.cuh). One read counts each class, and lists the keys within
// brackets. A cluster then selects each wanted key from its list. Copies of a cut are only counted, so ties
// cost no room. If a rank lies outside its bracket, or a list overflows, that cluster selects from the row
// itself.
#include "backend/gpu/runtime/arena.h"
#include "backend/gpu/statistics/count_and_list.cuh"

namespace ts::gpu {
namespace {

constexpr int kFinishThreads = 512;
constexpr i64 kSpansPerMultiprocessor = 16;
constexpr i64 kMinTilesPerSpan = 4;  // Fewer do not make up for a block's first and last steps.

struct FinishMemory {
  SelectMemory select;
  u32 warp_sums[lanes::kMaxWarps];
  SelectMemory::Bin found;
};

// Which of `count` neighbouring counts holds `rank`.
TS_DEVICE SelectMemory::Bin find_among(const u32* counts, u32 count, u32 rank) {
  FinishMemory& memory = *reinterpret_cast<FinishMemory*>(lanes::shared_memory());
  const u32 each = ceil_div(count, kFinishThreads);
  u32 number = lanes::thread_index() * each;
  u32 own = 0;
  for (u32 i = number; i < lesser(number + each, count); ++i) own += counts[i];
  u32 before = block_exclusive_sum(own, memory.warp_sums);
  if (rank - before < own) {
    while (rank - before >= counts[number]) before += counts[number++];
    memory.found = {number, before, counts[number]};
  }
  lanes::barrier();
  return memory.found;
}

// A cluster for each row and slot.
template <class Key>
TS_KERNEL(kFinishThreads, 2)
select_from_lists(TS_ARGUMENT BracketJob job, i64 first_block) {
  const Cluster cluster = {job.cluster_blocks, static_cast<int>(lanes::block_index() % job.cluster_blocks)};
  const i64 task = quotient(first_block + lanes::block_index(), job.cluster_blocks);
  const int sides = job.rule.sides();
  const i64 number = quotient(task, job.numbers_in(job.round_number) * sides);
  const i64 slot =
      task - (number * job.numbers_in(job.round_number) - i64{job.round_number} * job.plan.per_round) * sides;
  const auto side = static_cast<int>(slot & (sides - 1));
  const Offsets start = job.row.row_start(number);
  const bool writes = cluster.is_leader() && lanes::thread_index() == 0;
  const Classes& classes = job.classes_of(number);
  lanes::follow_earlier_kernel();

  const u32 nans = job.rule.nans != RankRule::kOrdered ? classes.totals[classes.top] : 0;
  const QuantilePlace place = job.place(slot / sides, job.row.length - nans);
  if (writes && side == 0) job.put_fraction(number, slot / sides, place);
  if (!place.exists()) return;
  const auto rank = static_cast<u32>(side == 0 ? place.rank : place.upper_rank());
  const SelectMemory::Bin own = find_among(classes.totals, 2 << job.level_count, rank);
  const u32 cut = own.number / 2;
  const bool is_copy = own.number % 2 == 1;

  StreamedKeys<Key> keys = {cluster, {job.row, start, job.row.length}, job.row.codec.as<Key>()};
  Candidates<Key> found = {static_cast<Key>(classes.cuts[cut]), static_cast<Key>(classes.cuts[cut]),
                           own.count, rank - own.before};
  if (!is_copy) {
    found.low = cut == 0 ? 0 : static_cast<Key>(classes.cuts[cut - 1] + 1);
    --found.high;
    if (own.count <= classes.list_start[cut + 1] - classes.list_start[cut]) {
      const i64 list = number * job.plan.capacity + classes.list_start[cut];
      keys = {cluster,
              {job.listed_keys, list, sizeof(Key), 1, own.count},
              KeyCodec<Key>::identity(),
              0,
              job.listed_columns != nullptr ? job.listed_columns + list : nullptr};
    } else if (found.low < found.high || job.row.indices != nullptr) {
      lanes::report_fallback("outside_bracket");
    }
    found = select_among(cluster, found, false, keys_alone(keys));
  }
  if (!job.needs_column(found.low, side)) {
    if (writes) job.put_key(start, slot, found.low);
    return;
  }
  i64 first = 0;
  i64 end = job.row.length;
  if (is_copy) {
    const SelectMemory::Bin span =
        find_among(job.copies_of(number, cut), static_cast<u32>(job.spans), found.rank);
    const u32 skew = keys.row.skew();
    first = greater<i64>(i64{span.number} * job.span_length - skew, 0);
    end = lesser(i64{span.number + 1} * job.span_length - skew, job.row.length);
    const i64 step = job.row.step.of[SortRows::kInput];
    keys.row = {job.row.input, start.of[SortRows::kInput] + first * step, job.row.key_bytes, step,
                end - first};
    keys.first_column = static_cast<u32>(first);
    found = {found.low, found.low, span.count, found.rank - span.before};
  }
  const u32 column = select_column(cluster, keys, found, static_cast<u32>(first), static_cast<u32>(end - 1));
  if (writes) job.put_column(start, slot, column);
}

// Sorts each row's sample in place.
SortRows sample_sort_of(const BracketJob& job) {
  SortRows sort = {};
  sort.key_bytes = greater(job.row.key_bytes, 4);
  const u64 ones = ~u64{0} >> (64 - 8 * sort.key_bytes);
  sort.codec = {ones, 0, 0, 0, ones, ones, 0};
  sort.input = sort.values = job.samples;
  sort.rows = job.row.rows;
  sort.length = job.plan.samples;
  sort.step = {{1, 1, 0}};
  sort.in_place = sort.values_gapless = true;
  sort.layout.append({sort.rows, {{sort.length, sort.length, 0}}});
  return sort;
}

struct LaidOut {
  BracketJob job;
  void* sort_workspace;
  size_t bytes;
};

// The lists take the place of the samples, once those have given their cuts.
LaidOut lay_out(const SelectRanks& select, const Bracketing& plan, void* workspace,
                const GpuPrimitives& sorter, const Queue& queue) {
  const i64 rows = select.row.rows;
  const int key_bytes = greater(select.row.key_bytes, 4);
  const int level_count = index_bits(2 * plan.per_round + 2);
  const i64 tiles = ceil_div(select.row.length + kChunk - 1, kReadTile);
  const i64 tiles_per_span = greater(
      kMinTilesPerSpan,
      ceil_div(tiles,
               ceil_div(kSpansPerMultiprocessor * runtime::limits(queue.device).multiprocessors, rows)));
  BracketJob job = {RanksJob(select),
                    plan,
                    0,
                    level_count,
                    ceil_div(tiles, tiles_per_span),
                    static_cast<u32>(tiles_per_span * kReadTile),
                    1};
  Arena lists(workspace);
  job.classes = lists.take<Classes>(rows * plan.rounds);
  Arena samples = lists;
  job.copies = lists.take<u32>((rows << level_count) * job.spans);
  job.listed_keys = lists.take<char>(rows * plan.capacity * key_bytes);
  job.listed_columns = lists.take<u32>(select.row.indices != nullptr ? rows * plan.capacity : 0);
  if (!plan.sorts_sample) return {job, nullptr, lists.bytes()};
  job.samples = samples.take<char>(rows * plan.samples * key_bytes);
  SortRows sort = sample_sort_of(job);
  // A sort's workspace depends on whether it has values, and not on where they are.
  if (workspace == nullptr) sort.input = sort.values = &sort;
  void* const sort_workspace = samples.take<char>(static_cast<i64>(sorter.sort_rows_workspace(sort, queue)));
  return {job, sort_workspace, greater(lists.bytes(), samples.bytes())};
}

template <class Key>
void run(LaidOut laid_out, GpuPrimitives& sorter, const Target& target) {
  BracketJob& job = laid_out.job;
  const i64 rows = job.row.rows;
  if (job.plan.sorts_sample) {
    launch("draw_samples", draw_samples<Key>, job,
           {ceil_div(rows * job.plan.samples, kSampleThreads), kSampleThreads, 0}, target, true);
    sorter.sort_rows(sample_sort_of(job), laid_out.sort_workspace, target.queue);
    launch("cut_sorted_sample", cut_sorted_sample<Key>, job,
           {rows * job.plan.rounds, kSampleThreads, sizeof(CutMemory)}, target, true);
  } else {
    job.cluster_blocks = static_cast<int>(ceil_div(job.plan.samples, Bracketing::kSamplesPerBlock));
    launch("cut_unsorted_sample", cut_unsorted_sample<Key>, job,
           {rows * job.cluster_blocks, kUnsortedSampleThreads, sizeof(CutMemory), job.cluster_blocks}, target,
           true);
  }
  for (; job.round_number < job.plan.rounds; ++job.round_number) {
    launch("count_and_list", count_and_list<Key>, job,
           {rows * job.spans, kReadThreads, sizeof(typename CountAndList<Key>::Memory)}, target, true);
    const i64 tasks = rows * job.numbers_in(job.round_number) * job.rule.sides();
    job.cluster_blocks = cluster_size(tasks, job.plan.capacity / job.plan.per_round, target);
    launch("select_from_lists", select_from_lists<Key>, job,
           {tasks * job.cluster_blocks, kFinishThreads, sizeof(FinishMemory), job.cluster_blocks}, target,
           true);
  }
}

}  // namespace

size_t floyd_rivest_workspace(const SelectRanks& job, const Bracketing& plan, const GpuPrimitives& sorter,
                              const Queue& queue) {
  return lay_out(job, plan, nullptr, sorter, queue).bytes;
}

void run_floyd_rivest(const SelectRanks& job, const Bracketing& plan, void* workspace, GpuPrimitives& sorter,
                      const Target& target) {
  (job.row.key_bytes == 8 ? run<u64> : run<u32>)(lay_out(job, plan, workspace, sorter, target.queue), sorter,
                                                 target);
}

}  // namespace ts::gpu
