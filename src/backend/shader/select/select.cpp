// Chooses and plans top-k. A row that one workgroup holds takes one dispatch. A longer one takes a dispatch
// to build each level of a min tree, and then one to select on all levels.
#include "backend/min_tree.h"
#include "backend/shader/plans.h"
#include "backend/shader/select/constants.h"

namespace ts::shader {
namespace {

// Radix select's barriers cost the same at any length, so up to here bitonic top-k or a sort is quicker.
constexpr i64 kMaxShortRow = 512;
// In a large job, each thread of bitonic top-k reads this many times its items, which saves merges of
// threads.
constexpr i64 kBitonicRoundsPerThread = 4;
// With at most this many rows much of a device is idle, so more threads for each row finish sooner.
constexpr i64 kFewRows = 128;
// log2 of a min tree's widest fan-out. Wider saves levels, but lengthens the k groups that are read again.
constexpr int kMaxFanBits = 7;

enum Method { kBitonicTopK, kRadixSelect, kMinTree };
constexpr const char* kMethodNames[] = {"bitonic_top_k", "workgroup_radix_select", "min_tree"};

struct TreeShape {
  const Kernel* kernel;
  MinTree tree;
};

// The smallest tile among those that need the fewest levels, and at least `min_levels`.
std::optional<TreeShape> best_tree(const Planner& planner, const Select& job, int min_levels) {
  std::optional<TreeShape> best;
  for (const Kernel* kernel : planner.kernels(Family::kRadixSelect, words_in(job.row.key_bytes))) {
    if (2 * job.k > kernel->slots()) continue;  // Its shared memory would not hold the results.
    const auto tree = MinTree::plan(job.row.length, job.k, kernel->slots(), kMaxFanBits);
    if (!tree || tree->top < min_levels) continue;
    // Of two kernels with equal tiles, the wider is listed later.
    const bool is_sooner = best && job.row.rows <= kFewRows && tree->top == best->tree.top &&
                           kernel->slots() == best->kernel->slots();
    if (!best || tree->top < best->tree.top || is_sooner) best = {kernel, *tree};
  }
  return best;
}

// Empty if k is too large for every method.
std::optional<Method> choose(const Planner& planner, const Select& job) {
  // Bitonic top-k keeps the column of a narrow key in 16 bits.
  const bool can_be_bitonic =
      job.k <= kMaxBitonicK && job.row.key_bytes <= 4 && job.keys == nullptr && job.row.length <= UINT16_MAX;
  const bool prefers_bitonic = job.row.length <= kMaxShortRow && !planner.forces(kMethodNames[kRadixSelect]);
  if (can_be_bitonic && (prefers_bitonic || planner.forces(kMethodNames[kBitonicTopK]))) return kBitonicTopK;
  if (planner.forces(kMethodNames[kMinTree]) && best_tree(planner, job, 1)) return kMinTree;
  const std::optional<TreeShape> best = best_tree(planner, job, 0);
  return best ? std::optional(best->tree.top == 0 ? kRadixSelect : kMinTree) : std::nullopt;
}

// For bitonic top-k, log2 of the threads that share a row.
int team_bits_of(const Kernel& kernel, i64 length, bool is_large) {
  const i64 team = ceil_div(length, kernel.items * (is_large ? kBitonicRoundsPerThread : 1));
  return index_bits(lesser<i64>(team, kernel.threads));
}

SelectConstants with_job(SelectConstants constants, const Select& job, u32 flags) {
  constants.header.length = low_word(job.row.length);
  constants.order = order_of(job.row.codec, job.row.key_bytes);
  constants.mode = flags | (job.lengths.type.is_signed ? kIsSigned : 0);
  constants.k = low_word(job.k);
  std::tie(constants.filler_low, constants.filler_high) = halves(job.filler);
  return constants;
}

u32 traits_of(const SortRows& row) { return row.rows * row.length > kFewElements ? kIsSpecialized : 0; }

void add_bitonic(Planner& planner, const SortRows& row, SelectConstants constants, const Bound& bound,
                 i64 rows) {
  const Kernel& kernel = *planner.kernels(Family::kBitonicTopK, 1).front();
  const int team_bits = team_bits_of(kernel, row.length, traits_of(row) != 0);
  constants.shape = planner.shape(kernel, team_bits, 0);
  constants.first_row = low_word(rows);  // This kernel reads it as the number of rows.
  planner.add(kernel, ceil_div(rows << team_bits, kernel.threads), bound, constants, traits_of(row));
}

u32 fans_of(const MinTree& tree) {
  u32 fans = 0;
  for (int level = 0; level < tree.top; ++level) fans |= tree.fan_bits(level + 1) << kFanFieldBits * level;
  return fans;
}

// log2 of the elements that the build of level 1 may read as one word.
int packing_bits_of(const SortRows& row, const SelectConstants& constants, i64 rows) {
  const int bits = 2 - index_bits(lesser(row.key_bytes, 4));
  const auto [start, step, row_step, batch_step] = constants.operands[kSource];
  const u32 offsets = start | (rows > 1 ? row_step | batch_step : 0);
  const bool has_whole_groups =
      static_cast<int>(fan_bits_of(constants.fans, 0)) >= bits + int{kReadsPerSlotBits};
  return step == 1 && offsets % (1U << bits) == 0 && has_whole_groups ? bits : 0;
}

void add_builds(Planner& planner, const SortRows& row, const MinTree& tree, const SelectConstants& constants,
                const Bound& bound, i64 rows, int packing_bits) {
  const Kernel& kernel = *planner.kernels(Family::kBuildMinTree, words_in(row.key_bytes)).front();
  for (int level = 0; level < tree.top; ++level, packing_bits = 0) {
    SelectConstants build = constants;
    build.shape = planner.shape(kernel, level, 0);
    if (packing_bits != 0) build.mode |= kReadsWords;
    const i64 tiles =
        ceil_div(tree.levels[level].length, kernel.slots() << kReadsPerSlotBits << packing_bits);
    // The traits' row bits are 0 for the pipeline that reads the input, and 1 for that of all other levels.
    const u32 traits = kIsSpecialized | lesser(level, 1) | (packing_bits != 0 ? kIsContiguous : 0);
    planner.add(kernel, rows * tiles, bound, build, traits);
  }
}

}  // namespace

Selection selection(const Planner& planner, const Select& job) {
  const SortRows& row = job.row;
  const auto holds = [&](const View& view, i64 length) {
    return view.columns_within(planner.max_span()) >= length;
  };
  // A binding must hold a row of each operand, and k int64. It must also hold the row's min tree, which is
  // no larger than the row would be with elements of at least 2 bytes.
  const bool rows_fit = holds(view_of(row, SortRows::kInput), row.length) &&
                        holds({0, greater(row.key_bytes, 2), 1}, row.length) &&
                        holds(view_of(row, SortRows::kValues), job.k) &&
                        holds(view_of(row, SortRows::kIndices), job.k) && holds({0, 8, 1}, job.k);
  const std::optional<Method> method = rows_fit ? choose(planner, job) : std::nullopt;
  if (!method) return Selection::kNone;
  const bool sorts_most_anyway = job.k > kMaxRanked && job.sorted && 2 * job.k > row.length;
  const bool sort_is_quicker = method != kBitonicTopK && (row.length <= kMaxShortRow || sorts_most_anyway);
  if (sort_is_quicker && !planner.forces(kMethodNames[*method])) return Selection::kNone;
  return job.k <= kMaxRanked ? Selection::kAnyOrder : Selection::kInIndexOrder;
}

Planned plan(Planner& planner, const Select& job, const void* workspace, Mode mode) {
  const SortRows& row = job.row;
  // NOLINTBEGIN(bugprone-unchecked-optional-access): selection() has found a method
  const Method method = choose(planner, job).value();
  const TreeShape shape =
      method == kBitonicTopK ? TreeShape{} : best_tree(planner, job, method == kMinTree ? 1 : 0).value();
  // NOLINTEND(bugprone-unchecked-optional-access)
  const MinTree& tree = shape.tree;
  const u32 fans = fans_of(tree);
  const i64 tree_bytes =
      i64{4} * words_in(row.key_bytes) * keys_up_to_level(low_word(row.length), fans, tree.top);
  // The table holds the trees of this many rows. More rows take it in turn.
  const i64 batch = tree.top == 0 ? row.rows : lesser(row.rows, planner.max_span() / tree_bytes);
  Arena arena(workspace);
  const Span table = Span::of(pointer_to(arena.take(batch * tree_bytes)), batch * tree_bytes);
  // The kernels always write values.
  const View values = row.values != nullptr ? view_of(row, SortRows::kValues)
                                            : arena.take_rows(row.rows, job.k, row.key_bytes, row.layout);
  if (mode == Mode::kSize) return {kMethodNames[method], arena.bytes()};

  const auto add = [&](const View& out, const View& second_out, u32 flags) {
    const auto add_box = [&](const SelectConstants& placed, const Bound& bound, i64 rows) {
      SelectConstants constants = with_job(placed, job, flags);
      if (method == kBitonicTopK) return add_bitonic(planner, row, constants, bound, rows);
      constants.shape = planner.shape(*shape.kernel, 0, 0);
      constants.fans = fans;
      constants.trees = bound.element(kTable, table.begin, 4);
      const int packing_bits = packing_bits_of(row, constants, rows);
      for (i64 first = 0; first < rows; first += batch) {
        const i64 count = lesser(batch, rows - first);
        constants.first_row = low_word(first);
        add_builds(planner, row, tree, constants, bound, count, packing_bits);
        planner.add(*shape.kernel, count, bound, constants, tree.top > 0 ? kIsSpecialized : traits_of(row));
      }
    };
    planner.for_each_box_of_rows<SelectConstants>({Rows{view_of(row, SortRows::kInput), row.length},
                                                   {View::per_row(job.lengths, row.layout)},
                                                   {out, job.k},
                                                   {second_out, job.k}},
                                                  row.layout, table, add_box);
  };
  add(values, view_of(row, SortRows::kIndices), job.sorted ? kRanks : 0);
  // No binding is left for the results' ordered keys, so the rare job that wants them selects again.
  if (job.keys != nullptr)
    add(View::packed(address_of(job.keys), row.key_bytes, job.k, row.layout), {}, kWritesKeys);
  return {kMethodNames[method], arena.bytes()};
}

}  // namespace ts::shader
