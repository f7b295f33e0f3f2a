// The merge sort of a row's first `count` elements, where only the device knows that number. The plan is for
// the whole row. Its first dispatch sizes the others, and gives no workgroups to a pass that is not needed.
#include "backend/shader/sort/merge_sort/merge_sort.h"

namespace ts::shader {
namespace {

static_assert(TS_INDIRECT_BINDING == kOut, "size_dispatches.slang writes the sizes as its result");

void add_sizing(Planner& planner, const SortPairs& pairs, const Merging& merging, Span table) {
  const Kernel& kernel = *planner.kernels(Family::kSizeDispatches, 1).front();
  const Box box({View{address_of(pairs.count), pairs.count_type.bytes}, {}, {}, {}}, {}, 0, 1);
  Bound bound = planner.bind(box, table);
  bound.kind = TS_DISPATCH_SIZING;
  auto constants = Planner::tiled<SizingConstants>(box, bound);
  constants.header.length = low_word(pairs.row.length);
  constants.is_signed = pairs.count_type.is_signed ? 1 : 0;
  constants.piece = low_word(merging.piece);
  constants.ways = low_word(merging.ways);
  constants.max_groups = planner.max_groups();
  constants.length_word = bound.element(kTable, table.begin, 4);
  // By this address, the driver gives each workspace an indirect buffer of its own.
  planner.set_owner(bound, table.begin);
  planner.add(kernel, 1, bound, constants);
}

}  // namespace

void plan_counted_sort(Planner& planner, const RowSort& job, const SortPairs& pairs, Arena& arena,
                       Mode mode) {
  const i64 length = job.row.length;
  const int widest = greater(job.row.key_bytes, job.row.index_bytes);
  const i64 bindable = View{0, widest, 1}.columns_within(planner.max_span());
  if (length > bindable) {
    fail(TS_ERROR_VALUE, "keys has ", length,
         " elements; with a count they must fit one binding, which on this device holds ", bindable, " of ",
         widest, " bytes (maxStorageBufferBindingSize)");
  }
  const Merging merging = cheapest_merging(planner, job, length);
  const i64 pieces = ceil_div(length, merging.piece);
  // Passes alternate between this and the results, and end in the results.
  const Records spare = merging.passes == 0 ? Records{}
                                            : Records{job.scratch(arena, job.row.key_bytes),
                                                      job.scratch(arena, job.input.payload.bytes)};
  // The row's length, and then the partitions.
  const i64 table_bytes = 4 * (1 + pieces * merging.ways);
  const Address start = arena.take(table_bytes);
  const Span table = {start, start + table_bytes};
  if (mode == Mode::kSize) return;

  add_sizing(planner, pairs, merging, table);
  const auto bind_step = [&](const Records& from, int later_passes) {
    const Records& to = later_passes % 2 == 0 ? job.results : spare;
    const Box box({from.keys, from.payload, to.keys, to.payload}, {}, 0, length);
    Bound bound = planner.bind(box, table);
    bound.kind = TS_DISPATCH_INDIRECT;
    auto constants = Planner::tiled<SortConstants>(box, bound);
    constants.order = order_of(job.field, job.row.key_bytes);
    constants.shape = kCounted;
    constants.ways = low_word(merging.ways);
    // In a counted sort, these two hold the passes that follow, and where the length is.
    constants.run_pieces = later_passes;
    constants.lists = bound.element(kTable, table.begin, 4);
    constants.partitions = constants.lists + 1;
    return std::pair(bound, constants);
  };
  // The tiles go to the results or to the spare, as the count needs an even or an odd number of passes. Both
  // dispatches are recorded, and one gets no workgroups.
  for (int parity = 0; parity <= lesser(merging.passes, 1); ++parity) {
    auto [bound, constants] = bind_step(job.input, parity);
    bound.indirect_step = parity;
    constants.shape |= planner.shape(*merging.sorts, index_bits(merging.piece), merging.piece);
    planner.add_tiled(*merging.sorts, pieces, bound, constants);
  }
  for (int later = merging.passes - 1; later >= 0; --later) {
    const auto [bound, constants] = bind_step(later % 2 == 0 ? spare : job.results, later);
    merging.add_pass(planner, pieces, bound, constants);
  }
}

}  // namespace ts::shader
