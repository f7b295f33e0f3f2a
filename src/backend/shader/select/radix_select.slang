// Radix select (Alabi et al., 2012) of the first k keys, by one workgroup from registers. Its input is a whole row,
// the top level of a min tree, or the children of the k groups chosen one level up. Its histograms divide the
// remaining range of keys evenly, instead of taking fixed digits, so shared leading bits cost no pass. Keys equal to
// the k-th are taken in column order, which gives the stable answer. Bound by its chain of barriers.
#include "common/constants.h"
typedef SelectConstants Constants;

#include "common/ordered_key.slang"
#include "common/rows.slang"
#include "common/workgroup.slang"

// Where the chosen keys start in shared memory, after their columns.
static const uint kRankedKeys = kMaxRanked;

static const uint kCountersPerThread = 2;
static const uint kCounterBits = THREAD_BITS + 1;
groupshared Atomic<uint> counters[kCountersPerThread * kThreads];

// The first `wanted` keys are those below the result, and then the earliest of those that equal it.
Number find_threshold(Number keys[kItems], uint present, uint wanted) {
  Number low = all_ones();
  Number high = widened(0);
  EACH(item, kItems) {
    low = pick((present >> item & 1) != 0, lesser(low, keys[item]), low);
    high = pick((present >> item & 1) != 0, greater(high, keys[item]), high);
  }
  low = group_least(low);
  high = group_greatest(high);
  while (uniform(low < high)) {
    const uint shift = max(bit_length(high - low), kCounterBits) - kCounterBits;
    EACH(i, kCountersPerThread) counters[i * kThreads + thread].store(0);
    barrier();
    EACH(item, kItems) {
      if (!either(keys[item] < low, high < keys[item]) && (present >> item & 1) != 0)
        counters[(keys[item] - low >> shift).word[0]].add(present >> item & 1);
    }
    barrier();
    const uint first = counters[2 * thread].load();
    const uint second = counters[2 * thread + 1].load();
    const uint left = wanted - sum_before(first + second);
    barrier();
    if (left - 1 < first + second) {
      shared_words[0] = 2 * thread + uint(left > first);
      shared_words[1] = select(left > first, left - first, left);
      shared_words[2] = select(left > first, second, first);
    }
    barrier();
    wanted = shared_words[1];
    low = low + (widened(shared_words[0]) << shift);
    high = low + lesser(high - low, (widened(1) << shift) - widened(1));
    low = pick(wanted == shared_words[2], high, low);
  }
  return low;
}

Number ranked_key(uint slot) { return number(shared_words[kRankedKeys * kWords + slot], shared_words[kRankedKeys + slot]); }

void write_results(Row row, uint count) {
  ROLLED for (uint slot = thread; slot < constants.k; slot += kThreads) {
    const bool is_real = slot < count;
    const uint column = select(is_real, shared_words[slot], 0);
    uint rank = slot;
    if ((constants.mode & kRanks) != 0 && is_real) {
      const Number key = ranked_key(slot);
      rank = 0;
      for (uint other = 0; other < count; ++other)
        rank += uint(either(ranked_key(other) < key, both(ranked_key(other) == key, other < slot)));
    }
    const Number bits = load_number(kSource, row.at(kSource, column));
    const Number key = pick(is_real, Codec().encode(bits), all_ones());
    store_number(row.at(kOut, rank), pick((constants.mode & kWritesKeys) != 0, key, pick(is_real, bits, number(U64(constants.filler_high, constants.filler_low)))));
    if (is_present(kSecondOut)) store_u64<kSecondOut>(row.at(kSecondOut, rank), pick(is_real, U64(0, column), U64(~0u, ~0u)));
  }
}

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  thread = thread_id.x;
  const Row row = Row(constants.header.first_group + group_id.x);
  const uint fan_bits = constants.fan_bits;
  // The list from the level above starts with the row's length, so it is read like the caller's lengths.
  const uint row_length = row.given_length(U64(0, 0), (constants.mode & kIsSigned) != 0);
  const uint length = row_length + low_bits(constants.group_bits) >> constants.group_bits;
  const uint groups = min(constants.k, length + low_bits(fan_bits) >> fan_bits);
  const uint count = min(constants.k, length);

  uint columns[kItems];
  uint elements[kItems];
  uint present = 0;
  EACH(chunk, kItems / 4) {
    uint first = thread * kItems + 4 * chunk;
    if (fan_bits != 0) {
      const uint group = first >> fan_bits;
      first = group < groups ? load(kSecondSource, row.at(kSecondSource, 1 + group), 0) << fan_bits | first & low_bits(fan_bits) : length;
    }
    EACH(i, 4) {
      columns[4 * chunk + i] = first + i;
      elements[4 * chunk + i] = row.at(kSource, select(first + i < length, first + i, 0));
      present |= uint(first + i < length) << (4 * chunk + i);
    }
  }
  Number keys[kItems];
  load_numbers(kSource, elements, keys);
  Codec().encode_all(keys);

  const Number threshold = find_threshold(keys, present, count);
  uint below = 0;
  uint ties = 0;
  EACH(item, kItems) {
    below += select(keys[item] < threshold, present >> item & 1, 0);
    ties += select(keys[item] == threshold, present >> item & 1, 0);
  }
  const uint wanted_ties = count - group_sum(below);
  const uint before = sum_before(below | ties << 16);
  uint tie = before >> 16;
  uint slot = (before & 0xffff) + min(tie, wanted_ties);
  barrier();
  EACH(item, kItems) {
    if ((present >> item & 1) == 0) continue;
    if (either(keys[item] < threshold, both(keys[item] == threshold, tie < wanted_ties))) {
      shared_words[slot] = columns[item];
      if ((constants.mode & kRanks) != 0) {
        EACH(plane, kWords) shared_words[kRankedKeys * (1 + plane) + slot] = keys[item].word[plane];
      }
      ++slot;
    }
    tie += uint(keys[item] == threshold);
  }
  barrier();

  if (is_present(kOut)) {
    write_results(row, count);
  } else {
    if (thread == 0) store_word<kSecondOut>(row.at(kSecondOut, 0), row_length);
    for (uint group = thread; group < count; group += kThreads) store_word<kSecondOut>(row.at(kSecondOut, 1 + group), shared_words[group]);
  }
}
