// Batcher's (1968) sorting networks over each row's words: odd-even merge sort in a thread's registers, then bitonic
// merges between threads. Short merges use subgroup shuffles. Long ones transpose through shared memory, so that
// each comparator has both words in one thread. A network is not stable, but words that are equal stand for
// equal results. Bound by the integer units, at one operation per word and stage.
#pragma once

#include "common/workgroup.slang"
#include "tile/slots.slang"

void order(inout uint words[kItems], uint low, uint high) {
  const uint least = min(words[low], words[high]);
  words[high] = max(words[low], words[high]);
  words[low] = least;
}

// Batcher's odd-even merge of neighbouring runs of 2^kRunBits words.
void merge_own_runs<let kRunBits : uint>(inout uint words[kItems]) {
  static const uint kRun = 1u << kRunBits;
  EACH(stage, kRunBits + 1) {
    const uint distance = kRun >> stage;
    EACH(low, kItems) {
      const bool is_low = ((low & distance) == 0) == (stage == 0);
      if (is_low && low / (2 * kRun) == (low + distance) / (2 * kRun)) order(words, low, low + distance);
    }
  }
}

void sort_own(inout uint words[kItems], uint row_bits) {
  if (row_bits > 0) merge_own_runs<0>(words);
  if (row_bits > 1) merge_own_runs<1>(words);
  if (row_bits > 2) merge_own_runs<2>(words);
#if ITEM_BITS > 3
  if (row_bits > 3) merge_own_runs<3>(words);
#endif
#if ITEM_BITS > 4
  if (row_bits > 4) merge_own_runs<4>(words);
#endif
}

// The stages of a bitonic merge that compare items 2^bit apart, for each bit in [first_bit, end_bit).
void bitonic_stages(inout uint words[kItems], uint first_bit, uint end_bit) {
  EACH(stage, kItemBits) {
    const uint bit = kItemBits - 1 - stage;
    if (bit >= first_bit && bit < end_bit) {
      EACH(low, kItems) {
        if ((low >> bit & 1) == 0) order(words, low, low + (1u << bit));
      }
    }
  }
}

#if SUBGROUPS
// Compare-exchange with thread (thread ^ mask): item with item, or if mirrored the first with the last.
void exchange<let kMirrored : bool>(inout uint words[kItems], uint mask, bool keeps_lesser) {
  uint others[kItems];
  EACH(item, kItems) others[item] = from_lane(words[kMirrored ? kItems - 1 - item : item], thread ^ mask);
  EACH(item, kItems) words[item] = select((others[item] < words[item]) == keeps_lesser, others[item], words[item]);
}
#endif

// The stages that compare slots 2^bit apart, for ITEM_BITS bits from kFirstBit up.
void shared_stages<let kFirstBit : uint>(uint merged_bits) {
  static const uint kShift = kFirstBit < THREAD_BITS ? kFirstBit : THREAD_BITS;
  if (kFirstBit >= kSlotBits || merged_bits <= kFirstBit) return;
  uint words[kItems];
  read_items<kShift>(words);
  bitonic_stages(words, kFirstBit - kShift, merged_bits - kShift);
  write_items<kShift>(words);
  barrier();
}

// Merges pairs of sorted runs into runs of 2^merged_bits words.
void merge_pairs(inout uint words[kItems], uint merged_bits) {
  const uint run_threads = 1u << (merged_bits - 1 - kItemBits);
  const bool is_second = (thread & run_threads) != 0;
#if SUBGROUPS
  if (merged_bits - kItemBits <= min(lane_bits(), SHUFFLE_STAGES)) {
    exchange<true>(words, 2 * run_threads - 1, !is_second);
    EACH(stage, SHUFFLE_STAGES - 1) {
      const uint distance = 1u << (SHUFFLE_STAGES - 2 - stage);
      if (distance < run_threads) exchange<false>(words, distance, (thread & distance) == 0);
    }
  } else
#endif
  {
    // The second run is written backwards, which makes the pair bitonic.
    const uint first = place_of((thread * kItems) ^ select(is_second, run_threads * kItems - 1, 0));
    const uint step = select(and(is_second, TIGHT == 0), ~0u, 1);
    barrier();
    EACH(item, kItems) shared_words[joined(first, item * step)] = words[item];
    barrier();
    shared_stages<4 * kItemBits>(merged_bits);
    shared_stages<3 * kItemBits>(merged_bits);
    shared_stages<2 * kItemBits>(merged_bits);
    shared_stages<kItemBits>(merged_bits);
    read_items<0>(words);
  }
  bitonic_stages(words, 0, kItemBits);
}

// Each thread's words must be sorted.
void merge_threads<let kUnrolled : bool>(inout uint words[kItems], uint row_bits) {
  if (kUnrolled) {
    EACH(level, THREAD_BITS) {
      if (kItemBits + level < row_bits) merge_pairs(words, kItemBits + level + 1);
    }
  } else {
    ROLLED for (uint merged_bits = kItemBits + 1; merged_bits <= row_bits; ++merged_bits) {
      recompute_addresses(merged_bits);
      merge_pairs(words, merged_bits);
    }
  }
}
