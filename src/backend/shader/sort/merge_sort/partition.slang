// Multisequence selection (Varman et al., 1991): finds where one piece of a multiway merge ends in each sorted run.
// A thread has ITEMS runs. Each round guesses every run's boundary by interpolation, takes the weighted median of the
// keys there as its pivot, and ranks that in all runs. Random keys take about two rounds, since a piece may end up to
// `slack` elements early. Every sixth round guesses the middles, which bounds the rounds. Ties go to the earlier run, so each
// partition is a prefix of the stable order. Bound by the latency of its loads.
#include "sort/constants.h"
typedef SortConstants Constants;

#include "common/ordered_key.slang"
#include "common/u64.slang"
#include "common/workgroup.slang"
#include "sort/merge_sort/runs.slang"

// Shared memory holds each thread's weight and proposed key, and from this word on the pivot.
static const uint kPivotWords = 3 * kThreads;

uint run_of(uint item) { return thread * kItems + item; }

// An element, and the run that it is in.
struct Pivot {
  Number key;
  uint run;

  // Whether an element of another run comes before this one.
  bool follows(Number other, uint other_run) { return either(other < key, both(other == key, other_run < run)); }
};

// This thread's runs. The boundary of each lies in [low, high], which count from the row's start.
struct Boundaries {
  uint origin;
  uint low[kItems];
  uint high[kItems];

  void keys_at<let kCount : uint>(uint columns[kCount], out Number keys[kCount]) {
    EACH(i, kCount) columns[i] = origin + columns[i] * placement_of(kSource).step;
    load_numbers(kSource, columns, keys);
    Codec().encode_all(keys);
  }

  // Each thread proposes the guess of its widest interval, with the weight of all its intervals. Here and in rank(),
  // `any_column` is a real one, which is read in place of an empty interval's.
  Pivot choose_pivot(uint guesses[kItems], uint total_weight, uint any_column) {
    uint weight = 0;
    uint widest = 0;
    uint column[1] = {any_column};
    Pivot own = Pivot(widened(0), run_of(0));
    EACH(item, kItems) {
      const uint width = high[item] - low[item];
      weight += width;
      column[0] = select(width > widest, guesses[item], column[0]);
      own.run = select(width > widest, run_of(item), own.run);
      widest = max(widest, width);
    }
    Number key[1];
    keys_at(column, key);
    own.key = key[0];
    barrier();
    shared_words[thread] = weight;
    EACH(plane, kWords) shared_words[(1 + plane) * kThreads + thread] = own.key.word[plane];
    barrier();
    uint before = 0;
    ROLLED for (uint first = 0; first < kThreads; first += 8) EACH(i, 8) {
      const uint other = first + i;
      const Number its = number(shared_words[kWords * kThreads + other], shared_words[kThreads + other]);
      // Any run of the other thread would do to break a tie; its last never precedes this thread's own.
      before += select(own.follows(its, other * kItems + kItems - 1), shared_words[other], 0);
    }
    if (both(before <= total_weight / 2, total_weight / 2 - before < weight)) {
      shared_words[kPivotWords] = own.run;
      EACH(plane, kWords) shared_words[kPivotWords + 1 + plane] = own.key.word[plane];
    }
    barrier();
    return Pivot(number(shared_words[kPivotWords + kWords], shared_words[kPivotWords + 1]), shared_words[kPivotWords]);
  }

  // Replaces each guess by the run's first column after the pivot. The searches run in step, so that their loads
  // overlap. Each gallops three times, then tries its interval's end, where the rank is in presorted data, and bisects.
  void rank(Pivot pivot, inout uint guesses[kItems], uint any_column) {
    uint from[kItems];
    uint to[kItems];
    uint strides[kItems];
    uint open = 0;
    EACH(item, kItems) {
      from[item] = select(run_of(item) == pivot.run, guesses[item] + 1, low[item]);
      to[item] = select(run_of(item) == pivot.run, guesses[item] + 1, high[item]);
      // Among random keys, a guess errs by about the square root of its distance from a known boundary.
      strides[item] = 1u << bit_length(min(guesses[item] - low[item], high[item] - guesses[item])) / 2;
      open |= to[item] - from[item];
    }
    ROLLED for (uint probe = 0; open != 0; ++probe) {
      uint columns[kItems];
      EACH(item, kItems) columns[item] = select(from[item] < to[item], guesses[item], any_column);
      Number keys[kItems];
      keys_at(columns, keys);
      open = 0;
      EACH(item, kItems) {
        const bool is_open = from[item] < to[item];
        const bool is_before = pivot.follows(keys[item], run_of(item));
        from[item] = select(both(is_open, is_before), guesses[item] + 1, from[item]);
        to[item] = select(both(is_open, !is_before), guesses[item], to[item]);
        const uint width = to[item] - from[item];
        const uint stride = strides[item] << (probe & 3);
        const uint next = probe < 3 ? select(is_before, guesses[item] + stride, guesses[item] - stride) : select(is_before, high[item] - 1, low[item]);
        guesses[item] = select(next - from[item] < width, next, from[item] + width / 2);
        open |= width;
      }
    }
    guesses = from;
  }
};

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
      (!is_counted() || has_coarse_pass(piece.run_pieces, ceil_div(piece.row_length, piece_length())));
  const uint past_coarse = follows_coarse ? group % kCoarseSpacing + 1 : 0;
  if (!uniform(piece.exists && past_coarse != kCoarseSpacing)) return;
  const Runs runs = Runs(piece);
  const uint run_count = ceil_div(runs.length, runs.run_length);

  Boundaries own;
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
  below = uniform(below);
  above = uniform(above);
  const uint wanted = uniform(min((runs.piece_number + 1) * piece_length(), runs.length));

  ROLLED for (uint round = 0; above > wanted && below + constants.slack < wanted; ++round) {
    const float share = round % 6 == 5 ? 0.5 : float(wanted - constants.slack / 2 - below) / float(above - below);
    uint columns[kItems];
    EACH(item, kItems) {
      const uint width = own.high[item] - own.low[item];
      columns[item] = own.low[item] + min(uint(share * float(width)), max(width, 1) - 1);
    }
    const Pivot pivot = own.choose_pivot(columns, above - below, runs.start);
    own.rank(pivot, columns, runs.start);
    uint passed = 0;
    EACH(item, kItems) passed += columns[item] - starts[item];
    passed = group_sum(passed);
    if (passed <= wanted) {
      own.low = columns;
      below = passed;
    } else {
      EACH(item, kItems) own.high[item] = columns[item] - uint(run_of(item) == pivot.run);
      above = passed - 1;
    }
  }
  if (above == wanted) own.low = own.high;
  write_partition(group, starts, own.low);
}
