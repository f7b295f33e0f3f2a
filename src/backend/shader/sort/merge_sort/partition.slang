// Multisequence selection (Varman et al., 1991): finds where one piece of a multiway merge ends in each sorted run.
// Each round ranks a pivot in all runs, which narrows an interval in each, until the piece ends at most `slack` elements
// early or only equal keys are left. Of those, the earlier runs' come first, so each partition is a prefix of the stable order.
// Its speed is bound by its scattered loads.
#include "sort/constants.h"
typedef SortConstants Constants;

#include "sort/merge_sort/interpolation.slang"
#include "sort/merge_sort/runs.slang"

// Pivots that are keys of the runs are chosen in a cycle of turns. Turns 0 and 1 assume presorted data. Turns 2 to 4 take
// the median of the guesses, which suits random data. Turn 5 takes that of the intervals' middles, which bounds the rounds.
static const uint kFirstMedianTurn = 2;
static const uint kTurns = 6;

// Moves `own.low` to boundaries whose rank (the elements of all runs before them) is `wanted`, or up to `slack` less.
// The first pivots are interpolated, and on evenly spread keys one or two are enough. Later ones are keys of the runs.
void search(inout Boundaries own, uint low_rank, uint high_rank, uint wanted, uint run_count) {
  if (high_rank == wanted) own.low = own.high;
  if (high_rank == wanted || low_rank + constants.slack >= wanted) return;
  const uint target = wanted - constants.slack / 2;
  Interpolation line = Interpolation(own, target - low_rank, high_rank - low_rank);
  // The miss in rank beyond which interpolation is given up, and 0 once it has been. It shrinks with each round.
  uint tolerance = uniform(select(line.slope > 0, piece_length(), 0));
  uint turn = kFirstMedianTurn;
  // No key in the intervals lies outside these.
  Number least = widened(0);
  Number greatest = all_ones();
  // A round counts the keys up to its pivot. So a key K of the runs takes two: with the pivot K - 1, and then, if the
  // boundary lies further on, with K, which by then is `least`.
  bool repeats_key = false;
  ROLLED while (true) {
    Number pivot = least;
    if (tolerance != 0) {
      pivot = greater(line.pivot(), least);
    } else if (!repeats_key) {
      const uint total = high_rank - low_rank;
      const bool assumes_presorted = turn < kFirstMedianTurn;
      const float share = turn == kTurns - 1 ? 0.5 : float(target - low_rank) / float(total);
      pivot = own.weighted_quantile(share, assumes_presorted ? target - low_rank : total / 2, assumes_presorted);
      pivot = greater(pivot, least + widened(1)) - widened(1);
      turn = (turn + 1) % kTurns;
    }
    pivot = lesser(pivot, greatest - widened(1));
    uint columns[kItems];
    own.rank(pivot, columns);
    uint passed = 0;
    EACH(item, kItems) passed += columns[item] - own.low[item];
    passed = low_rank + group_sum(passed);
    if (passed <= wanted) {
      own.low = columns;
      low_rank = passed;
      least = pivot + widened(1);
    } else {
      own.high = columns;
      high_rank = passed;
      greatest = pivot;
    }
    if (low_rank + constants.slack >= wanted) return;
    if (uniform(least == greatest)) break;

    const float miss = select(passed < target, float(target - passed), -float(passed - target));
    EACH(item, kItems) own.guess_from(item, columns[item], miss / float(run_count));
    line.correct(miss);
    repeats_key = tolerance == 0 && !repeats_key && passed <= wanted;
    // Runs for which the line is so far off hold different ranges of keys, as in presorted data.
    if (tolerance != 0 && abs(miss) > float(piece_length())) turn = 0;
    tolerance = select(abs(miss) <= float(tolerance), uint(abs(miss)) / 3, 0);
  }
  own.take_in_order(wanted - low_rank);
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
  // The ranks of `low` and of `high`.
  uint low_rank = 0;
  uint high_rank = runs.length;
  if (past_coarse > 0 && past_coarse <= runs.piece_number) low_rank = read_partition(group - past_coarse, starts, own.low);
  if (past_coarse > 0 && (runs.piece_number + kCoarseSpacing - past_coarse) * piece_length() < runs.length)
    high_rank = read_partition(group + kCoarseSpacing - past_coarse, starts, own.high);
  const uint wanted = min((runs.piece_number + 1) * piece_length(), runs.length);
  search(own, uniform(low_rank), uniform(high_rank), uniform(wanted), run_count);
  write_partition(group, starts, own.low);
}
