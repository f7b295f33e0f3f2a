// Multisequence selection (Varman et al., 1991): finds where one piece of a multiway merge ends in each sorted run,
// with a thread for each run. Each round takes a pivot from a run whose interval is widest, and ranks it in the
// others. Unlike the paper's, pivots and searches start by interpolation, which usually takes five to seven rounds,
// and a boundary may fall `slack` short. Every fourth pivot bisects, which bounds the rounds. Ties go to the earlier
// run, so each partition is a prefix of the stable order. Bound by the latency of its loads.
#include "common/constants.h"
typedef SortConstants Constants;

#include "common/memory.slang"
#include "common/ordered_key.slang"
#include "common/workgroup.slang"
#include "sort/merge_sort/runs.slang"

Number key_at(Codec codec, uint origin, uint column) {
  Number bits;
  EACH(plane, kWords) bits.word[plane] = load(kSource, origin + column * placement_of(kSource).step, plane);
  return codec.field_of(codec.encode(bits));
}

// The first column in [low, high) that comes after the pivot, by galloping from `guess`.
uint rank_of(Number pivot, bool wins_ties, Codec codec, uint origin, uint low, uint high, uint guess) {
  uint stride = 1u << bit_length(min(guess - low, high - guess)) / 2;
  while (low < high) {
    const Number key = key_at(codec, origin, guess);
    const bool is_before = either(key < pivot, both(wins_ties, key == pivot));
    low = select(is_before, guess + 1, low);
    high = select(is_before, high, guess);
    guess = select(is_before, guess + stride, guess - stride);
    guess = select(guess - low < high - low, guess, low + (high - low) / 2);
    stride = min(2 * stride, 1u << 30);
  }
  return low;
}

// Any of the widest runs will do; a fixed choice would walk through sorted input one run at a time.
uint choose_run(uint width, uint round) {
  const uint noise = (thread + 1) * (2 * round + 1) * 0x9e3779b1u >> 16;
  return group_max(bit_length(width) << 26 | noise << 10 | thread) & 1023;
}

Number from_thread(Number value, uint owner) {
  barrier();
  if (thread == owner) {
    EACH(plane, kWords) shared_words[plane] = value.word[plane];
  }
  barrier();
  return number(shared_words[kTop], shared_words[0]);
}

void read_partition(uint group, out uint own, out uint sum) {
  const uint entry = partition_entry(group, min(thread, constants.ways - 1));
  own = thread < constants.ways ? table[entry] - (thread > 0 ? table[entry - 1] : 0) : 0;
  sum = table[partition_entry(group, constants.ways - 1)];
}

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  thread = thread_id.x;
  const uint given = constants.header.first_group + group_id.x;
  const uint group = (constants.shape & kCoarsePartition) != 0 ? (given + 1) * kCoarseSpacing - 1 : given;
  const Piece piece = find_piece(group, 1, true);
  const bool follows_coarse =
      (constants.shape & kFinePartition) != 0 &&
      (!is_counted() || has_coarse_pass(piece.run_pieces, ceil_div(piece.row_length, piece_length())));
  const uint past_coarse = follows_coarse ? group % kCoarseSpacing + 1 : 0;
  if (!uniform(piece.exists && past_coarse != kCoarseSpacing)) return;
  const Runs runs = Runs(piece);
  const Codec codec = Codec();
  const uint run_start = thread < ceil_div(runs.length, runs.run_length) ? thread * runs.run_length : runs.length;
  const Placement keys = placement_of(kSource);
  const uint origin = row_origin(keys, piece.batch, piece.row) + (runs.start + run_start) * keys.step;

  // This run's boundary lies in [low, high]. Over all runs, those sum to `below` and `above`.
  uint low = 0;
  uint high = min(runs.run_length, runs.length - run_start);
  uint below = 0;
  uint above = runs.length;
  if (past_coarse > 0 && past_coarse <= runs.piece_number) read_partition(group - past_coarse, low, below);
  if (past_coarse > 0 && (runs.piece_number + kCoarseSpacing - past_coarse) * piece_length() < runs.length)
    read_partition(group + kCoarseSpacing - past_coarse, high, above);
  below = uniform(below);
  above = uniform(above);
  const uint wanted = uniform(min((runs.piece_number + 1) * piece_length(), runs.length));
  for (uint round = 0; above > wanted && below + constants.slack < wanted; ++round) {
    const float share = round % 4 == 3 ? 0.5 : float(wanted - constants.slack / 2 - below) / float(above - below);
    const uint guess = low + min(uint(share * float(high - low)), max(high - low, 1) - 1);
    const uint owner = choose_run(high - low, round);
    Number pivot = widened(0);
    if (thread == owner) pivot = key_at(codec, origin, guess);
    pivot = from_thread(pivot, owner);
    const uint rank = thread == owner ? guess + 1 : rank_of(pivot, thread < owner, codec, origin, low, high, guess);
    const uint ranks = group_sum(rank);
    if (ranks <= wanted) {
      low = rank;
      below = ranks;
    } else {
      high = rank - uint(thread == owner);
      above = ranks - 1;
    }
  }
  const uint boundary = above == wanted ? high : low;
  const uint before = sum_before(boundary);
  if (thread < constants.ways) table[partition_entry(group, thread)] = before + boundary;
}
