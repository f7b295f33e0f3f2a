// Bitonic top-k (Shanbhag, Pirk and Madden, 2018) for k up to eight, by a team of threads for each row. Unlike the
// paper's, it is one dispatch: each thread keeps its best eight in registers, and then the team's lists merge in
// pairs. An entry is the whole key and then its column, so ties go to the earlier column. Bound by arithmetic.
#include "select/constants.h"
typedef SelectConstants Constants;

#include "common/ordered_key.slang"
#include "common/rows.slang"

static const uint kAbsent = ~0u;

// The entry of a narrow key fits the high word.
U64 entry_of<let kIsNarrow : bool>(uint key, uint column) { return kIsNarrow ? U64(key << 16 | column, 0) : U64(key, column); }
uint column_of<let kIsNarrow : bool>(U64 entry) { return kIsNarrow ? entry.high & 0xffff : entry.low; }

void order<let kIsNarrow : bool>(inout U64 first, inout U64 second) {
  const U64 least = kIsNarrow ? U64(min(first.high, second.high), 0) : pick(second < first, second, first);
  second = kIsNarrow ? U64(max(first.high, second.high), 0) : pick(second < first, first, second);
  first = least;
}

// Orders each item with the one whose number differs in these bits.
void order_pairs<let kIsNarrow : bool>(inout U64 entries[kItems], uint bits) {
  EACH(item, kItems) {
    if (item < (item ^ bits)) order<kIsNarrow>(entries[item], entries[item ^ bits]);
  }
}

// Keeps the best half of two sorted lists, sorted.
void keep_best<let kIsNarrow : bool>(inout U64 best[kItems], U64 others[kItems]) {
  EACH(item, kItems) order<kIsNarrow>(best[item], others[kItems - 1 - item]);
  EACH(step, ITEM_BITS) order_pairs<kIsNarrow>(best, kItems >> (step + 1));
}

void read_sorted<let kIsNarrow : bool>(Row row, uint first, uint step, uint length, out U64 entries[kItems]) {
  uint elements[kItems];
  EACH(item, kItems) elements[item] = row.at(kSource, min(first + item * step, constants.header.length - 1));
  Number keys[kItems];
  load_numbers(kSource, elements, keys);
  Codec().encode_all(keys);
  EACH(item, kItems) {
    const uint column = first + item * step;
    entries[item] = pick(column < length, entry_of<kIsNarrow>(keys[item].word[0], column), U64(kAbsent, kAbsent));
  }
  EACH(stage, ITEM_BITS) {
    order_pairs<kIsNarrow>(entries, low_bits(stage + 1));
    EACH(step, ITEM_BITS) {
      if (step < stage) order_pairs<kIsNarrow>(entries, 1u << stage >> (step + 1));
    }
  }
}

// Leaves each team's columns, best first, in the slots of its first thread.
void find_winners<let kIsNarrow : bool>(Row row, uint length, uint team) {
  U64 best[kItems];
  U64 others[kItems];
  read_sorted<kIsNarrow>(row, thread & (team - 1), team, length, best);
  ROLLED for (uint first = team * kItems; first < constants.header.length; first += team * kItems) {
    read_sorted<kIsNarrow>(row, first + (thread & (team - 1)), team, length, others);
    keep_best<kIsNarrow>(best, others);
  }
  ROLLED for (uint distance = 1; distance < team; distance *= 2) {
    EACH(item, kItems) {
      shared_words[item * kThreads + thread] = best[item].high;
      if (!kIsNarrow) shared_words[(kItems + item) * kThreads + thread] = best[item].low;
    }
    barrier();
    EACH(item, kItems) {
      const uint slot = item * kThreads + (thread ^ distance);
      others[item] = U64(shared_words[slot], kIsNarrow ? 0 : shared_words[kItems * kThreads + slot]);
    }
    barrier();
    keep_best<kIsNarrow>(best, others);
  }
  if ((thread & (team - 1)) == 0) {
    EACH(item, kItems) shared_words[item * (kThreads + 1) + thread] = column_of<kIsNarrow>(best[item]);
  }
  barrier();
}

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  thread = thread_id.x;
  const uint team_bits = constants.shape & kRowBitsMask;
  const uint team = 1u << team_bits;
  const uint row_count = constants.first_row;
  const uint number = (constants.header.first_group + group_id.x) * (kThreads >> team_bits) + (thread >> team_bits);
  // A team past the last row still comes to the barriers.
  const Row row = Row(min(number, row_count - 1));
  const uint length = row.given_length(U64(0, 0), (constants.mode & kIsSigned) != 0);
  if (is_narrow(kSource)) {
    find_winners<true>(row, length, team);
  } else {
    find_winners<false>(row, length, team);
  }

  const uint leader = thread & ~(team - 1);
  const uint count = min(constants.k, length);
  ROLLED for (uint rank = thread - leader; rank < constants.k && number < row_count; rank += team) {
    const bool is_real = rank < count;
    const uint column = select(is_real, shared_words[rank * (kThreads + 1) + leader], 0);
    uint slot = rank;
    if ((constants.mode & kRanks) == 0 && is_real) {
      slot = 0;
      for (uint other = 0; other < count; ++other) slot += uint(shared_words[other * (kThreads + 1) + leader] < column);
    }
    store_number(row.at(kOut, slot), pick(is_real, load_number(kSource, row.at(kSource, column)), widened(constants.filler_low)));
    store_u64<kSecondOut>(row.at(kSecondOut, slot), pick(is_real, U64(0, column), U64(~0u, ~0u)));
  }
}
