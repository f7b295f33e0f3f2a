// Top-k through a tree of group minima: one dispatch builds each level, and one selects from it. A few
// from short rows take one dispatch.
#include "backend/min_tree.h"
#include "backend/shader/plans.h"
#include "backend/shader/tuning.h"

namespace ts::shader {
namespace {

struct Descent {
  const Kernel* kernel;
  MinTree tree;
};

// The smallest workgroup among those that take the fewest levels.
std::optional<Descent> choose_descent(const Planner& planner, const Select& job) {
  std::optional<Descent> best;
  for (const Kernel* kernel : planner.kernels(Family::kSelectRows, words_in(job.row.key_bytes))) {
    const auto tree = MinTree::plan(job.row.length, job.k, kernel->slots(), tuning::kMaxFanBits);
    if (tree && (!best || tree->top < best->tree.top)) best = {kernel, *tree};
  }
  return best;
}

bool suits_teams(const Select& job) {
  return job.row.length < tuning::kMinSelectedLength && job.k <= kMaxTeamResults && job.row.key_bytes <= 4 &&
         job.keys == nullptr;
}

void plan_teams(Planner& planner, const Select& job) {
  const SortRows& row = job.row;
  const Kernel& kernel = *planner.kernels(Family::kSelectTeams, 1).front();
  const bool is_large = row.rows * row.length > tuning::kFewElements;
  const int team_bits =
      index_bits(ceil_div(row.length, kernel.items * (is_large ? tuning::kTeamBatches : 1)));
  planner.split_rows<SelectConstants>(
      {{{view_of(row, SortRows::kInput), row.length},
        {View::per_row(job.lengths, row.layout)},
        {view_of(row, SortRows::kValues), job.k},
        {view_of(row, SortRows::kIndices), job.k}}},
      row.layout, {}, [&](SelectConstants& constants, const Bound& bound, i64 rows) {
        constants.header.length = low_word(row.length);
        constants.order = order_of(row.codec, row.key_bytes);
        constants.shape = planner.shape(kernel, team_bits, 0);
        constants.mode = (job.sorted ? kRanks : 0) | (job.lengths.type.is_signed ? kIsSigned : 0);
        constants.k = low_word(job.k);
        constants.filler_low = static_cast<u32>(job.filler);
        constants.row_count = low_word(rows);
        planner.add(kernel, ceil_div(rows << team_bits, kernel.threads), bound, constants,
                    is_large ? kAreKnown : 0);
      });
}

}  // namespace

Selection selection(const Planner& planner, const Select& job) {
  const SortRows& row = job.row;
  const auto holds = [&](const View& view, i64 length) {
    return view.columns_within(planner.reach()) >= length;
  };
  const bool rows_fit = holds(view_of(row, SortRows::kInput), row.length) &&
                        holds({0, greater(row.key_bytes, 2), 1}, row.length) &&
                        holds(view_of(row, SortRows::kValues), job.k) &&
                        holds(view_of(row, SortRows::kIndices), job.k) && holds({0, 8, 1}, job.k);
  if (rows_fit && suits_teams(job)) return Selection::kAnyOrder;
  if (row.length < tuning::kMinSelectedLength || !rows_fit || !choose_descent(planner, job))
    return Selection::kNone;
  if (job.k <= kMaxRanked) return Selection::kAnyOrder;
  return job.sorted && 2 * job.k > row.length ? Selection::kNone : Selection::kInIndexOrder;
}

size_t plan(Planner& planner, const Select& job, const void* workspace, Mode mode) {
  if (suits_teams(job)) {
    if (mode == Mode::kPlan) plan_teams(planner, job);
    return 0;
  }
  const SortRows& row = job.row;
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): selection() has found one
  const auto [selects, tree] = choose_descent(planner, job).value();
  const int words = selects->words;
  Arena arena(workspace);
  const auto scratch = [&](int bytes, i64 length) {
    return Rows{arena.take_rows(row.rows, length, bytes, row.layout), length};
  };
  std::vector<Rows> levels = {{view_of(row, SortRows::kInput), row.length}};
  for (int level = 1; level <= tree.top; ++level)
    levels.push_back(scratch(4 * words, tree.levels[level].length));
  const Rows list = tree.top > 0 ? scratch(4, 1 + job.k) : Rows{};
  if (mode == Mode::kSize) return arena.bytes();

  const Rows lengths = {View::per_row(job.lengths, row.layout)};
  const auto add = [&, &tree = tree](const Kernel& kernel, int level, const Rows& second, const Rows& out,
                                     const Rows& second_out, i64 groups_per_row, u32 flags) {
    const bool is_large = level == 0 && row.rows * row.length > tuning::kFewElements;
    planner.add_rows<SelectConstants>(kernel, {levels[level], second, out, second_out}, row.layout,
                                      groups_per_row, is_large, [&](SelectConstants& constants) {
                                        constants.header.length = low_word(row.length);
                                        constants.order =
                                            level == 0 ? order_of(row.codec, row.key_bytes)
                                                       : order_of(KeyCodec<u64>::identity(), 4 * words);
                                        constants.mode = flags | (job.lengths.type.is_signed ? kIsSigned : 0);
                                        constants.k = low_word(job.k);
                                        constants.filler_low = static_cast<u32>(job.filler);
                                        constants.filler_high = static_cast<u32>(job.filler >> 32);
                                        constants.group_bits = tree.levels[level].group_bits;
                                        constants.fan_bits = level < tree.top ? tree.fan_bits(level + 1) : 0;
                                      });
  };
  const Kernel& folds = *planner.kernels(Family::kFindMinima, words).front();
  for (int level = 0; level < tree.top; ++level)
    add(folds, level, lengths, levels[level + 1], {}, ceil_div(levels[level].length, folds.slots()), 0);
  for (int level = tree.top; level > 0; --level)
    add(*selects, level, level == tree.top ? lengths : list, {}, list, 1, 0);
  const Rows& second = tree.top == 0 ? lengths : list;
  add(*selects, 0, second, {view_of(row, SortRows::kValues), job.k},
      {view_of(row, SortRows::kIndices), job.k}, 1, job.sorted ? kRanks : 0);
  if (job.keys != nullptr)
    add(*selects, 0, second, {View::packed(address_of(job.keys), row.key_bytes, job.k, row.layout), job.k},
        {}, 1, kWritesKeys);
  return arena.bytes();
}

}  // namespace ts::shader
