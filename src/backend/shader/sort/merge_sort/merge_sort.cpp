// Multiway merge sort. Each tile is sorted; then each pass partitions the runs into pieces of a tile's size
// and sorts each piece again. Passes alternate between the workspace and the results, and end in the results.
#include "backend/shader/sort/merge_sort/merge_sort.h"

namespace ts::shader {
namespace {

// A piece leaves 1/this of its tile free, so that the search for its boundary may stop before it is exact.
constexpr i64 kSlackDivisor = 32;
// The cost of sorting a slot in the first pass, where merging a slot costs 1.
constexpr double kFirstPassCost = 0.8;
// The cost of the search for a boundary in one run, in the same unit.
constexpr double kSearchCost = 6;
// Runs that join to this length have pieces whose keys span at most 20 bits, even if they are random.
constexpr i64 kMinLengthOfCloseKeys = 1 << 24;

int passes_for(i64 runs, i64 ways) {
  int passes = 0;
  for (; runs > 1; runs = ceil_div(runs, ways)) ++passes;
  return passes;
}

}  // namespace

Merging cheapest_merging(const Planner& planner, const RowSort& job, i64 length) {
  std::vector<Merging> choices;
  for (const Kernel* kernel : planner.kernels(Family::kMultiwayMerge, words_in(job.row.key_bytes)))
    choices.emplace_back(planner, *kernel, length, kMaxWays);
  return std::ranges::min(choices, {}, [&](const Merging& choice) {
    const auto slots = static_cast<double>(choice.merges->slots());
    const double pass = 1 + kSearchCost * static_cast<double>(choice.ways) / slots;
    const double work =
        (kFirstPassCost + choice.passes * pass) * slots * static_cast<double>(ceil_div(length, choice.piece));
    // A small job is bound by latency: by its passes, then by a thread's items, and then by a tile's size.
    return job.is_small() ? std::tuple(choice.passes, choice.merges->items, slots) : std::tuple(0, 0U, work);
  });
}

Merging::Merging(const Planner& planner, const Kernel& merge_kernel, i64 length, i64 max_ways)
    : merges(&merge_kernel) {
  const auto sorters = planner.kernels(Family::kSortRows, merges->words);
  sorts = *std::ranges::find_if(sorters, [&](const Kernel* kernel) {
    return kernel->threads == merges->threads && kernel->items == merges->items;
  });
  // A binding holds two pieces of the widest payload.
  const i64 slots = lesser(merges->slots(), planner.max_span() / 32);
  piece = slots - slots / kSlackDivisor;
  const auto searchers = planner.kernels(Family::kMergePartition, merges->words);
  max_ways = lesser(max_ways, lesser(searchers.back()->slots(), slots / kMinElementsPerRun));
  const i64 runs = ceil_div(length, piece);
  passes = passes_for(runs, max_ways);
  for (ways = 2; passes_for(runs, ways) > passes;) ++ways;
  partitions = first_holding(searchers, ways);
}

void Merging::add_pass(Planner& planner, i64 pieces, Bound bound, SortConstants constants) const {
  const u32 flags = constants.shape & (kInSegments | kCounted);
  constants.slack = static_cast<u32>(lesser(merges->slots() - piece, piece / 2));
  const auto add = [&](const Kernel& kernel, i64 groups, u32 mode) {
    constants.shape = planner.shape(kernel, 0, piece) | flags | mode;
    bound.indirect_step = coarse_step(constants.run_pieces) + (mode == kCoarsePartition ? 0 : 1);
    planner.add_tiled(kernel, groups, bound, constants);
  };
  // A counted row's runs are longer than a piece from its second pass on.
  const u32 run_pieces = flags == kCounted ? passes - constants.run_pieces : constants.run_pieces;
  const bool is_coarse_first =
      flags != kInSegments && has_coarse_pass(run_pieces, constants.ways, low_word(pieces));
  if (is_coarse_first) add(*partitions, pieces / kCoarseSpacing, kCoarsePartition);
  add(*partitions, pieces, is_coarse_first ? kFinePartition : 0);
  const bool are_close = flags == 0 && piece * constants.ways * run_pieces >= kMinLengthOfCloseKeys;
  add(*merges, pieces, are_close ? kCloseKeys : 0);
}

int merge_passes(const Planner& planner, const RowSort& job) {
  return cheapest_merging(planner, job, job.row.length).passes;
}

void plan_merge_sort(Planner& planner, const RowSort& job, Arena& arena, Mode mode) {
  const SortRows& row = job.row;
  const Records& results = job.results;
  const i64 bindable = View{0, greater(row.key_bytes, row.index_bytes), 1}.columns_within(planner.max_span());
  const Merging merging = cheapest_merging(planner, job, row.length <= bindable ? row.length : bindable / 2);
  const BlockRounds rounds(row.length, bindable, merging.piece);
  const i64 passes = merging.passes + rounds.count();
  const Records odd = {job.scratch(arena, row.key_bytes), job.scratch(arena, job.input.payload.bytes)};
  const Records even = {
      results.keys.data != 0 || passes < 2 ? results.keys : job.scratch(arena, row.key_bytes),
      results.payload};
  const Address table =
      arena.take(row.rows * ceil_div(lesser(row.length, bindable), merging.piece) * merging.ways * 4);
  if (mode == Mode::kSize) return;

  // Where the records are while `left` passes remain.
  const auto records = [&](i64 left) -> const Records& {
    return left == 0 ? results : left % 2 == 0 ? even : odd;
  };
  const auto merge = [&](i64 ways, i64 run_pieces, i64 left, i64 first, i64 end) {
    job.for_each_box(planner, records(left), records(left - 1), first, end, [&](const Box& box) {
      const i64 pieces = ceil_div(end - first, merging.piece) * box.rows();
      const Bound bound = planner.bind(box, {table, table + pieces * ways * 4});
      auto constants = Planner::tiled<SortConstants>(box, bound);
      constants.order = order_of(job.field, row.key_bytes);
      constants.ways = static_cast<u32>(ways);
      constants.run_pieces = static_cast<u32>(run_pieces);
      constants.partitions = bound.element(kTable, table, 4);
      merging.add_pass(planner, pieces, bound, constants);
    });
  };
  for (i64 first = 0; first < row.length; first += rounds.block) {
    const i64 end = lesser(first + rounds.block, row.length);
    job.sort_pieces(planner, *merging.sorts, merging.piece, index_bits(merging.piece), job.input,
                    records(passes), first, end);
    for (i64 left = passes, run_pieces = 1; left > rounds.count(); --left, run_pieces *= merging.ways)
      merge(merging.ways, run_pieces, left, first, end);
  }
  if (rounds.count() > 0) planner.fallbacks.push_back("odd_even_block_merge");
  for (i64 round = 0; round < rounds.count(); ++round) {
    rounds.for_each_pair(round, [&](i64 first, i64 end) {
      merge(2, rounds.block / merging.piece, rounds.count() - round, first, end);
    });
  }
}

}  // namespace ts::shader
