// Radix select (Alabi et al., 2012) of a row's first k keys, by one workgroup from registers. If the row has a min
// tree, whose levels hold the least key of each group of neighbours in the level below, it selects k keys on the top
// level, then k among those groups' members, and so on down to the elements. Its histograms divide the remaining
// range of keys evenly, instead of taking fixed digits, so shared leading bits cost no pass. Keys equal to the k-th
// are taken in column order, which gives the stable answer. Bound by its barriers.
#include "select/constants.h"
typedef SelectConstants Constants;

#include "common/workgroup.slang"
#include "select/min_tree.slang"

// Shared memory starts with the chosen columns. Its upper half has the groups that the level above chose, and in the
// end the keys to rank. A large k, which needs neither, may fill both halves with columns.
static const uint kUpperHalf = kThreads * (kItems == 4 ? 2 : 4);
// Three words that scans leave alone: the bin of the k-th key, how many of its keys are wanted, and how many it has.
static const uint kCrossing = kThreads;

static const uint kCounterBits = THREAD_BITS + 1;
// They are zero between uses.
groupshared Atomic<uint> counters[2 * kThreads];

uint take_counter(uint index) {
  const uint count = counters[index].load();
  counters[index].store(0);
  return count;
}

// What to choose from on one level: all its keys, or the members of the chosen groups. Slot i holds the i-th.
struct Candidates {
  uint length;    // Of the level.
  uint fan_bits;  // 0 for all its keys.
  uint groups;

  // The slots that hold one. Only the last group can be short.
  uint count() {
    if (fan_bits == 0) return length;
    const uint last = max(groups, 1) - 1;
    return select(groups == 0, 0, (last << fan_bits) + min(length - (shared_words[kUpperHalf + last] << fan_bits), 1u << fan_bits));
  }

  // For an empty slot, any number.
  uint column_of(uint slot) {
    return fan_bits == 0 ? slot : shared_words[kUpperHalf + (slot >> fan_bits)] << fan_bits | slot & low_bits(fan_bits);
  }
};

// The first keys are those below `key`, and then the earliest `ties` of those that equal it.
struct Threshold {
  Number key;
  uint ties;
};

// No key is below `low`, and at least `wanted` are at most `high`.
Threshold find_threshold(Number keys[kItems], Number low, Number high, uint wanted) {
  while (uniform(both(low < high, wanted > 0))) {
    const uint shift = max(bit_length(high - low), kCounterBits) - kCounterBits;
    // The addend is not a constant 1: NVIDIA's driver would aggregate that across lanes, several times more slowly.
    const uint one = 1 + OPAQUE_ZERO;
    EACH(item, kItems) {
      if (!(high - low < keys[item] - low)) counters[(keys[item] - low >> shift).word[0]].add(one);
    }
    barrier();
    const uint first = take_counter(2 * thread);
    const uint second = take_counter(2 * thread + 1);
    const uint left = wanted - sum_before(first + second);
    if (left - 1 < first + second) {
      shared_words[kCrossing] = 2 * thread + uint(left > first);
      shared_words[kCrossing + 1] = select(left > first, left - first, left);
      shared_words[kCrossing + 2] = select(left > first, second, first);
    }
    barrier();
    wanted = shared_words[kCrossing + 1];
    low = low + (widened(shared_words[kCrossing]) << shift);
    high = low + lesser(high - low, (widened(1) << shift) - widened(1));
    // If the whole bin is wanted, there is nothing left to find.
    low = pick(wanted == shared_words[kCrossing + 2], high, low);
  }
  return Threshold(low, wanted);
}

// Lists the chosen columns in order. Each thread's keys lie THREADS slots apart, so they first mark their slots in
// a bitmap, of which each thread then takes ITEMS consecutive slots.
void list_columns(Number keys[kItems], Threshold threshold, Candidates candidates, uint count) {
  static const uint kTieShift = 16;
  EACH(item, kItems) {
    const uint bit = thread % kItems + select(keys[item] == threshold.key, kTieShift, 0);
    if (!(threshold.key < keys[item])) counters[(item * kThreads + thread) / kItems].or(1u << bit);
  }
  barrier();
  const uint marks = take_counter(thread);
  const uint below = marks & low_bits(kTieShift);
  const uint ties = marks >> kTieShift;
  const uint before = sum_before(countbits(below) | countbits(ties) << kTieShift);
  const uint earlier_ties = min(before >> kTieShift, threshold.ties);
  uint surplus = ties;
  for (uint taken = earlier_ties; both(taken < threshold.ties, surplus != 0); ++taken) surplus &= surplus - 1;
  uint place = (before & low_bits(kTieShift)) + earlier_ties;
  barrier();
  for (uint chosen = below | ties ^ surplus; both(chosen != 0, place < count); chosen &= chosen - 1)
    shared_words[place++] = candidates.column_of(thread * kItems + firstbitlow(chosen));
  barrier();
}

Number element_at(Row row, uint column) { return load_number(kSource, row.at(kSource, min(column, constants.header.length - 1))); }
Number ranked_key(uint place) { return number(shared_words[kUpperHalf + kTop * kMaxRanked + place], shared_words[kUpperHalf + place]); }

void write_results(Row row, uint count) {
  const bool ranks = (constants.mode & kRanks) != 0;
  if (ranks) {
    ROLLED for (uint place = thread; place < count; place += kThreads) {
      const Number key = Codec().encode(element_at(row, shared_words[place]));
      EACH(plane, kWords) shared_words[kUpperHalf + plane * kMaxRanked + place] = key.word[plane];
    }
    barrier();
  }
  ROLLED for (uint place = thread; place < constants.k; place += kThreads) {
    const bool is_real = place < count;
    const uint column = select(is_real, shared_words[place], 0);
    const Number bits = element_at(row, column);
    const Number key = pick(is_real, Codec().encode(bits), all_ones());
    uint rank = place;
    if (ranks && is_real) {
      rank = 0;
      for (uint other = 0; other < count; ++other)
        rank += uint(either(ranked_key(other) < key, both(ranked_key(other) == key, other < place)));
    }
    const Number value = pick(is_real, bits, number(U64(constants.filler_high, constants.filler_low)));
    store_number(row.at(kOut, rank), pick((constants.mode & kWritesKeys) != 0, key, value));
    if (is_present(kSecondOut)) store_u64<kSecondOut>(row.at(kSecondOut, rank), pick(is_real, U64(0, column), U64(~0u, ~0u)));
  }
}

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  thread = thread_id.x;
  const Tree tree = Tree(constants.header.first_group + group_id.x);
  EACH(i, 2) counters[i * kThreads + thread].store(0);
  barrier();
  Number least = widened(0);
  Number limit = all_ones();  // At least `count` keys are at most this.
  uint count = 0;
  ROLLED for (uint level = top_level();; --level) {
    const Candidates candidates = Candidates(tree.length_of(level), fan_bits_of(constants.fans, level), count);
    count = min(constants.k, candidates.length);
    const uint filled = candidates.count();
    uint columns[kItems];
    EACH(item, kItems) columns[item] = min(candidates.column_of(min(item * kThreads + thread, max(filled, 1) - 1)), max(candidates.length, 1) - 1);
    Number keys[kItems];
    tree.load_keys(level, columns, keys);
    // Empty slots come last and lose every tie, so they are never chosen. They are masked before `low` is taken,
    // since NVIDIA's driver 580 miscompiles a chain of conditional minima here.
    Number low = all_ones();
    Number high = widened(0);
    EACH(item, kItems) {
      high = greater(high, keys[item]);
      keys[item] = keys[item] | pick(item * kThreads + thread < filled, widened(0), all_ones());
      low = lesser(low, keys[item]);
    }
    if (level == top_level()) {
      least = group_least(low);
      // Each thread has a key up to the greatest of the threads' minima, so that is limit enough for THREADS keys.
      limit = group_greatest(pick(count <= kThreads, lesser(low, high), high));
    }

    const Threshold threshold = find_threshold(keys, least, limit, count);
    list_columns(keys, threshold, candidates, count);
    if (level == 0) break;
    ROLLED for (uint place = thread; place < count; place += kThreads) shared_words[kUpperHalf + place] = shared_words[place];
    barrier();
    limit = pick(count == constants.k, threshold.key, all_ones());
  }
  write_results(tree.row, count);
}
