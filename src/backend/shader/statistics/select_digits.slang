// MSD radix select (Alabi et al., 2012) of several ranks in long rows. Each digit takes two dispatches: many
// workgroups count the digits of the keys that match what is known so far, and then one for each rank picks its
// digit. The column's digits follow the key's, which gives the stable answer; all but the first of those read
// only a small part of the row. Bound by the reads and the shared atomics.
#include "statistics/constants.h"
typedef DigitsConstants Constants;
#define ADDS_TO_TABLE

#include "common/ordered_key.slang"
#include "common/rows.slang"
#include "common/workgroup.slang"

groupshared Atomic<uint> bins[kSlotsPerGroup * kDigits];

uint all_slots() { return constants.rows * constants.slots; }
uint rank_word(uint slot) { return constants.table_start + 2 * slot; }
uint known_word(uint slot) { return constants.table_start + known_digits_start(all_slots()) + kKnownWords * slot; }
uint bin_word(uint slot) { return constants.table_start + digit_counts_start(all_slots()) + kDigits * slot; }

bool is_in_column() { return (constants.mode & kInColumn) != 0; }
uint shift() { return constants.mode & 63; }

// The digits found so far, in their places.
struct Known {
  Number key;
  uint column;
};

Known known_of(uint slot) {
  return Known(number(LOAD(table[known_word(slot) + kTop]), LOAD(table[known_word(slot)])), LOAD(table[known_word(slot) + 2]));
}

void count_digits(uint group) {
  const uint slot_groups = ceil_div(constants.slots, kSlotsPerGroup);
  const uint chunks = ceil_div(constants.header.length, kDigitsChunk);
  const uint first_slot = group % slot_groups * kSlotsPerGroup;
  const uint begin = group / slot_groups % chunks * kDigitsChunk;
  const uint end = min(begin + kDigitsChunk, constants.header.length);
  const uint row = group / slot_groups / chunks;
  const uint slot = (constants.first_row + row) * constants.slots + first_slot;
  const uint slots = min(constants.slots - first_slot, kSlotsPerGroup);
  const Number key_mask = pick(is_in_column(), all_ones(), all_ones() << shift() << kDigitBits);
  const uint column_mask = select(is_in_column(), ~0u << (shift() & 31) << kDigitBits, 0);

  // A slot that knows the same digits as the one before it takes that one's counts.
  Known known[kSlotsPerGroup];
  uint counting = 0;
  uint overlapping = 0;
  EACH(i, kSlotsPerGroup) {
    known[i] = known_of(slot + min(i, slots - 1));
    const Known before = known[max(i, 1) - 1];
    counting |= uint(i == 0 || !both(known[i].key == before.key, known[i].column == before.column)) << i;
    overlapping |= uint(both(known[i].column < constants.first_column + end, (known[i].column | ~column_mask) >= constants.first_column + begin));
  }
  ROLLED for (uint bin = thread; bin < slots * kDigits; bin += kThreads) bins[bin].store(0);
  barrier();

  const Codec codec = Codec();
  const Number top = all_ones() >> (32 * kWords - (8u << size_bits(kSource)));
  uint numbers = 0;
  ROLLED for (uint first = begin + thread; first < end && overlapping != 0; first += kItems * kThreads) {
    uint elements[kItems];
    EACH(i, kItems) elements[i] = Row(row).at(kSource, min(first + i * kThreads, end - 1));
    Number bits[kItems];
    load_numbers(kSource, elements, bits);
    EACH(i, kItems) {
      const Number key = codec.encode(pick((constants.mode & kDropsSign) != 0, bits[i] & codec.magnitude_mask, bits[i]));
      const uint column = constants.first_column + first + i * kThreads;
      const uint digit = select(is_in_column(), column >> (shift() & 31), (key >> shift()).word[0]) & (kDigits - 1);
      const uint present = select(first + i * kThreads < end, counting, 0);
      numbers += present & uint(key < top);
      EACH(other, kSlotsPerGroup) {
        // The addend is not a constant 1: NVIDIA's driver would aggregate that across lanes, several times more slowly.
        if (both((present >> other & 1) != 0, both((key & key_mask) == known[other].key, (column & column_mask) == known[other].column)))
          bins[other * kDigits + digit].add(present >> other & 1);
      }
    }
  }
  barrier();

  uint unused;
  ROLLED for (uint bin = thread; bin < slots * kDigits; bin += kThreads) {
    const uint count = bins[firstbithigh(counting & low_bits(bin / kDigits + 1)) * kDigits + bin % kDigits].load();
    if (count != 0) ATOMIC_ADD(table[bin_word(slot) + bin], count, unused);
  }
  if ((constants.mode & kCountsNumbers) != 0) {
    numbers = group_sum(numbers);
    if (thread == 0 && first_slot == 0)
      ATOMIC_ADD(table[constants.table_start + number_counts_start(all_slots()) + constants.first_row + row], numbers, unused);
  }
}

// After the last digit, the column takes the place of the rank.
void pick_digit(uint slot) {
  const uint rank = LOAD(table[rank_word(slot)]);
  const uint first = LOAD(table[bin_word(slot) + 2 * thread]);
  const uint second = LOAD(table[bin_word(slot) + 2 * thread + 1]);
  EACH(i, 2) STORE(table[bin_word(slot) + 2 * thread + i], 0);
  const uint left = rank - sum_before(first + second);
  if (left >= first + second) return;
  const uint digit = 2 * thread + uint(left >= first);
  const uint word = known_word(slot) + select(is_in_column(), 2, shift() / 32);
  const uint known = LOAD(table[word]) | digit << (shift() & 31);
  STORE(table[word], known);
  STORE(table[rank_word(slot)], select(both(is_in_column(), shift() == 0), known, left - select(left >= first, first, 0)));
}

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  thread = thread_id.x;
  const uint group = constants.header.first_group + group_id.x;
  if ((constants.mode & kPicksDigit) != 0) {
    pick_digit(group);
  } else {
    count_digits(group);
  }
}
