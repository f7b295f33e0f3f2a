// The last step of an LSD radix pass (Satish, Harris and Garland, 2009): orders a tile by one digit in shared memory,
// then writes each digit's run where the scanned table says. Ranks come from atomics on a bit mask, not from one-bit
// splits or subgroup ballots, so any device can run it. Each team of 16 threads ranks its own consecutive columns in
// order, which makes the pass stable. Bound by shared memory.
#include "sort/constants.h"
typedef RadixConstants Constants;

#include "common/workgroup.slang"
#include "sort/radix_sort/digit_table.slang"

// A team has a counter for each digit: count so far << 16 | mask of the members whose current item has that digit.
static const uint kTeamSize = 16;
static const uint kTeams = kThreads / kTeamSize;
static const uint kCounters = kTeams * kDigits;
// The counters, and later the tile's slots.
groupshared Atomic<uint> cells[kCounters > kSlots ? kCounters : kSlots];

// For each digit, in shared memory: the slots that its run begins and ends at, and how far the run moves.
static const uint kRunBounds = kThreads;
static const uint kRunShifts = kRunBounds + kDigits;

struct Tile {
  uint row;
  uint number;

  uint length() { return min(constants.header.length - number * kSlots, kSlots); }
  // This thread's items lie kTeamSize apart from here on.
  uint own_column() { return number * kSlots + thread / kTeamSize * kTeamSize * kItems + thread % kTeamSize; }

  // Past the row's end, its last element repeats.
  void load_own(uint operand, uint plane, out uint items[kItems]) {
    const uint start = Row(row).at(operand, 0);
    const uint first = own_column();
    EACH(item, kItems) items[item] = start + min(first + item * kTeamSize, constants.header.length - 1);
    load_plane(operand, plane, items);
  }
};

// Replaces each digit by its counter's index << 16 | its rank among the team's elements with that digit.
void rank_in_team(inout uint items[kItems]) {
  const uint member = thread % kTeamSize;
  EACH(i, kCounters / kThreads) cells[i * kThreads + thread].store(0);
  EACH(item, kItems) {
    const uint counter = thread / kTeamSize * kDigits + items[item];
    barrier();
    if (item > 0) cells[items[max(item, 1) - 1] >> 16].add(0 - (1u << member));
    cells[counter].add(1u << kTeamSize | 1u << member);
    barrier();
    const uint word = cells[counter].load();
    items[item] = counter << 16 | (word >> kTeamSize) - countbits((word & low_bits(kTeamSize)) >> member);
  }
}

// Replaces each counter by its first element's slot, and notes the runs.
void place_runs(Tile tile) {
  uint columns[kOwnDigits];
  uint totals[kOwnDigits] = {};
  uint sum = 0;
  barrier();
  EACH(i, kOwnDigits) {
    const uint digit = thread * kOwnDigits + i;
    columns[i] = first_column(tile.row, digit, tile.number);
    EACH(team, kTeams) totals[i] += cells[team * kDigits + digit].load() >> kTeamSize;
    sum += totals[i];
  }
  uint slot = sum_before(sum);
  EACH(i, kOwnDigits) {
    const uint digit = thread * kOwnDigits + i;
    shared_words[kRunBounds + digit] = slot | min(slot + totals[i], tile.length()) << 16;
    shared_words[kRunShifts + digit] = columns[i] - slot;
    EACH(team, kTeams) {
      const uint count = cells[team * kDigits + digit].load() >> kTeamSize;
      cells[team * kDigits + digit].store(slot);
      slot += count;
    }
  }
  barrier();
}

void share_in_order(uint items[kItems], uint slots[kItems]) {
  barrier();
  EACH(item, kItems) cells[slots[item] & 0xffff].store(items[item]);
  barrier();
}

// The thread with a run's first element in a word writes all of the run's elements in that word.
void store_narrow<let kOperand : uint>(uint slot, uint digit, uint element) {
  const uint per_word = 4 >> size_bits(kOperand);
  const uint skew = element & (per_word - 1);
  const uint bounds = shared_words[kRunBounds + digit];
  if (both(skew != 0, slot != (bounds & 0xffff))) return;
  const uint count = min(per_word - skew, (bounds >> 16) - slot);
  const uint width = 32 / per_word;
  uint bits = 0;
  EACH(i, 4) {
    if (i < per_word) bits |= cells[min(slot + i, kSlots - 1)].load() << i * width;
  }
  const uint mask = ~0u >> (32 - count * width) << skew * width;
  Packer<kOperand> packer = Packer<kOperand>(element / per_word, mask, bits << skew * width & mask);
  packer.flush();
}

void store_runs<let kOperand : uint>(Tile tile, uint slots[kItems], uint plane, bool widens) {
  const uint origin = Row(tile.row).at(kOperand, 0);
  EACH(item, kItems) {
    const uint slot = item * kThreads + thread;
    const uint digit = slots[item] >> 16;
    const uint element = origin + shared_words[kRunShifts + digit] + slot;
    if (is_narrow(kOperand)) {
      if (slot < tile.length()) store_narrow<kOperand>(slot, digit, element);
    } else {
      const uint value = cells[slot].load();
      if (slot < tile.length()) store<kOperand>(element, plane, value, widens);
    }
  }
}

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  thread = thread_id.x;
  const uint group = constants.header.first_group + group_id.x;
  const Tile tile = Tile(group / constants.chunks, group % constants.chunks);

  uint items[kItems];
  tile.load_own(kSource, 0, items);
  uint slots[kItems] = items;
  keys_to_digits(slots);
  // Padding comes last.
  EACH(item, kItems) slots[item] |= select(tile.own_column() + item * kTeamSize < constants.header.length, 0, kDigits - 1);
  rank_in_team(slots);
  place_runs(tile);
  EACH(item, kItems) slots[item] = cells[slots[item] >> 16].load() + (slots[item] & 0xffff);

  // The high half of `slots` gets the digit of the slot that this thread writes out.
  share_in_order(items, slots);
  EACH(item, kItems) items[item] = cells[item * kThreads + thread].load();
  keys_to_digits(items);
  EACH(item, kItems) slots[item] |= items[item] << 16;
  if (is_present(kOut)) store_runs<kOut>(tile, slots, 0, false);
  if (!is_present(kSecondOut)) return;

  const uint planes = min(planes_of(kSecondSource), planes_of(kSecondOut));
  for (uint plane = 0; plane < planes; ++plane) {
    if (is_present(kSecondSource)) {
      tile.load_own(kSecondSource, plane, items);
    } else {
      EACH(item, kItems) items[item] = tile.own_column() + item * kTeamSize;
    }
    share_in_order(items, slots);
    store_runs<kSecondOut>(tile, slots, plane, planes < planes_of(kSecondOut));
  }
}
