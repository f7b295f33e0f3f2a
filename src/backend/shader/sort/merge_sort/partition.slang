// Multisequence selection (Varman et al., 1991): finds where one piece of a multiway merge ends in each sorted run.
// Each round ranks a pivot in all runs, which narrows an interval in each, until the piece ends at most `slack` elements
// early or only equal keys are left. Of those, the earlier runs' come first, so each partition is a prefix of the stable order.
// Bound by its scattered loads.
#include "sort/constants.h"
typedef SortConstants Constants;

#include "sort/merge_sort/interpolation.slang"
#include "sort/merge_sort/runs.slang"

static const uint kFirstMedianTurn = 2;
static const uint kTurns = 6;

// `below` elements of all runs lie before the intervals, and `above` before their ends. Moves `low` to the boundaries that
// have `wanted` before them, or up to `slack` fewer.
//
// The first pivots are interpolated, and on evenly spread keys one or two are enough. Later ones are keys of the runs, each
// ranked without its equals and then with them. They take turns: two that suit presorted data, three medians of the guesses,
// which suit random data, and the median of the intervals' middles, which bounds the rounds.
void search(inout Boundaries own, uint below, uint above, uint wanted, uint run_count) {
  if (above == wanted) own.low = own.high;
  if (above == wanted || below + constants.slack >= wanted) return;
  const uint target = wanted - constants.slack / 2;
  Interpolation line = Interpolation(own, target - below, above - below);
  // Interpolation ends with a miss of more than this. It shrinks, so that a poor line is soon given up.
  uint tolerance = uniform(select(line.slope > 0, piece_length(), 0));
  uint turn = kFirstMedianTurn;
  // No key in the intervals lies outside these.
  Number least = widened(0);
  Number greatest = all_ones();
  bool ranks_equals = false;
  ROLLED while (true) {
    Number pivot = least;
    if (tolerance != 0) {
      pivot = greater(line.pivot(), least);
    } else if (!ranks_equals) {
      const uint total = above - below;
      const bool is_presorted = turn < kFirstMedianTurn;
      const float share = turn == kTurns - 1 ? 0.5 : float(target - below) / float(total);
      pivot = own.weighted_quantile(share, is_presorted ? target - below : total / 2, is_presorted);
      pivot = greater(pivot, least + widened(1)) - widened(1);
      turn = (turn + 1) % kTurns;
    }
    pivot = lesser(pivot, greatest - widened(1));
    uint columns[kItems];
    own.rank(pivot, columns);
    uint passed = 0;
    EACH(item, kItems) passed += columns[item] - own.low[item];
    passed = below + group_sum(passed);
    if (passed <= wanted) {
      own.low = columns;
      below = passed;
      least = pivot + widened(1);
    } else {
      own.high = columns;
      above = passed;
      greatest = pivot;
    }
    if (below + constants.slack >= wanted) return;
    if (uniform(least == greatest)) break;

    const float miss = select(passed < target, float(target - passed), -float(passed - target));
    EACH(item, kItems) own.guess_from(item, columns[item], miss / float(run_count));
    line.offset += line.slope * miss;
    ranks_equals = tolerance == 0 && !ranks_equals && passed <= wanted;
    // A line that is so far off comes from runs that are unlike each other.
    if (tolerance != 0 && abs(miss) > float(piece_length())) turn = 0;
    tolerance = select(abs(miss) <= float(tolerance), uint(abs(miss)) / 3, 0);
  }
  own.take_in_order(wanted - below);
}

// Sets `columns` to where another workgroup's piece ends in this thread's runs. Returns the elements before that.
uint read_partition(uint group, uint starts[kItems], out uint columns[kItems]) {
  EACH(item, kItems) {
    const uint entry = partition_entry(group, min(run_of(item), constants.ways - 1));
    columns[item] = starts[item] + (run_of(item) < constants.ways ? table[entry] - (run_of(item) > 0 ? table[entry - 1] : 0) : 0);
  }
  return table[partition_entry(group, constants.ways - 1)];
}

void write_partition(uint group, uint starts[kItems], uint columns[kItems]) {
  uint own = 0;
  EACH(item, kItems) own += columns[item] - starts[item];
  uint sum = sum_before(own);
  EACH(item, kItems) {
    sum += columns[item] - starts[item];
    if (run_of(item) < constants.ways) table[partition_entry(group, run_of(item))] = sum;
  }
}

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  thread = thread_id.x;
  // With long runs, a coarse dispatch first finds every kCoarseSpacing-th boundary. The fine one then searches
  // between those, and `past_coarse` counts the pieces since the last.
  const uint given = constants.header.first_group + group_id.x;
  const uint group = (constants.shape & kCoarsePartition) != 0 ? (given + 1) * kCoarseSpacing - 1 : given;
  const Piece piece = find_piece(group, 1, true);
  const bool follows_coarse =
      (constants.shape & kFinePartition) != 0 &&
      (!is_counted() || has_coarse_pass(piece.run_pieces, constants.ways, ceil_div(piece.row_length, piece_length())));
  const uint past_coarse = follows_coarse ? group % kCoarseSpacing + 1 : 0;
  if (!uniform(piece.exists && past_coarse != kCoarseSpacing)) return;
  const Runs runs = Runs(piece);
  const uint run_count = ceil_div(runs.length, runs.run_length);

  Boundaries own = {};
  own.any_column = runs.start;
  own.origin = row_origin(placement_of(kSource), piece.batch, piece.row);
  uint starts[kItems];
  EACH(item, kItems) {
    const uint skipped = select(run_of(item) < run_count, run_of(item) * runs.run_length, runs.length);
    starts[item] = runs.start + skipped;
    own.high[item] = starts[item] + min(runs.run_length, runs.length - skipped);
  }
  own.low = starts;
  // The elements of all runs that lie before `low`, and before `high`.
  uint below = 0;
  uint above = runs.length;
  if (past_coarse > 0 && past_coarse <= runs.piece_number) below = read_partition(group - past_coarse, starts, own.low);
  if (past_coarse > 0 && (runs.piece_number + kCoarseSpacing - past_coarse) * piece_length() < runs.length)
    above = read_partition(group + kCoarseSpacing - past_coarse, starts, own.high);
  const uint wanted = min((runs.piece_number + 1) * piece_length(), runs.length);
  search(own, uniform(below), uniform(above), uniform(wanted), run_count);
  write_partition(group, starts, own.low);
}
