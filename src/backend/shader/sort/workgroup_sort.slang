// Sorts a tile's rows, and leaves in each slot a word that says which element belongs there.
// It sorts 32-bit words by bucket sort or a sorting network. A word packs the top bits of (key - least key) above
// the column, so words are distinct and the order is stable. Truncation can only misorder keys whose top bits tie;
// tied_runs.slang fixes those, in bounded time on any input. Keys without a payload need no column, if each
// stands for one bit pattern: their words hold them whole, and equal words may come in any order.
#pragma once

#include "sort/packing.slang"
#include "sort/sorting_network.slang"
#include "sort/tied_runs.slang"
#if BUCKETS
#include "sort/bucket_sort.slang"
#endif

// Of merge_neighbours(): more than the fullest allowed bucket takes to get in order.
static const uint kMaxMergeRounds = 12;

// A row that has the tile to itself may start in any arrangement, so its keys can stay as load_striped() leaves them.
void load_keys(Tile tile, bool is_striped, out Number keys[kItems]) {
  if (is_striped) {
    uint items[kWords][kItems];
    barrier();
    load_striped(tile, kSource, 0, items);
    EACH(plane, kWords) {
      if (KEEPS_KEYS != 0) write_items<THREAD_BITS>(items[plane], key_region(plane));
      EACH(item, kItems) keys[item].word[plane] = items[plane][item];
    }
  } else {
    if (KEEPS_KEYS != 0) load_planes<kWords>(tile, kSource, 0);
    EACH(plane, kWords) {
      if (KEEPS_KEYS == 0) load_planes<1>(tile, kSource, plane);
      uint parts[kItems];
      read_items<0>(parts, key_region(plane));
      EACH(item, kItems) keys[item].word[plane] = parts[item];
    }
  }
  Codec().encode_all(keys);
}

// A bit for each of this thread's striped items that lies within `length` slots.
uint striped_items(uint length) {
  const uint items = (length + kThreads - 1 - thread) / kThreads;
  return select(items == 0, 0, kAllItems >> (kItems - max(items, 1)));
}

// The slot that one of this thread's items was loaded from.
uint loaded_slot(uint item, bool is_striped) { return select(is_striped, thread, thread * kItems) + item * select(is_striped, kThreads, 1); }

// `real` has a bit for each word that is not padding, and none of them exceeds `largest`.
// With `is_nearly_sorted`, merging neighbours is tried first, as it is after buckets.
void sort_words(inout uint words[kItems], uint row_bits, uint column_bits, bool is_striped, uint real, uint largest, bool is_nearly_sorted) {
  bool is_placed = is_nearly_sorted;  // Whether merging neighbours may finish the sort, and later whether it has.
#if BUCKETS
  uint slots[kItems] = {};
  bool uses_buckets = false;
  if (row_bits == kSlotBits && !is_placed) uses_buckets = !is_crowded(words, real, largest);
  if (uses_buckets) count_buckets(words, real, largest, slots);
#endif
  if (real != kAllItems) {
#if BUCKETS
    // The first bucket starts at slot 0, so this leaves padding in its own column.
    EACH(item, kItems) slots[item] = select((real >> item & 1) != 0, slots[item], loaded_slot(item, is_striped));
#endif
    EACH(item, kItems) words[item] |= select((real >> item & 1) != 0, 0, ~low_bits(column_bits));
  }
#if BUCKETS
  if (uses_buckets) is_placed = place_in_buckets(words, slots);
#endif
  sort_own(words, row_bits);
#if BUCKETS
  if (is_placed) is_placed = merge_neighbours(words, kMaxMergeRounds);
#endif
  // Only the short networks of kernels without buckets repay unrolling.
  if (!is_placed) merge_threads<(BUCKETS == 0 && THREADS <= 64)>(words, row_bits);
}

// Whether a tile's keys are likely to fit their words untruncated. A long row's tile sort is left out: the choice slows it.
bool expects_whole_keys() { return (is_narrow(kSource) && (MERGED != 0 || is_known(kHasWholeRows))) || is_known(kHasCloseKeys); }

// Returns whether the keys are to be unpacked from the words, which spares reading them again. Rows have at least two
// slots. Ends with a barrier. The calls of recompute_addresses() change no value: they save registers, and their
// arguments need only differ.
bool order_tile(Tile tile, uint row_bits) {
  prepare_votes();
#if BUCKETS
  empty_buckets();
#endif
  Number keys[kItems];
  const bool is_striped = MERGED != 0 || (is_known(kIsContiguous) && row_bits == kSlotBits);
  load_keys(tile, is_striped, keys);
  recompute_addresses(2);
  uint real = is_striped ? striped_items(tile.length) : tile.real_items(0);
  if (real != kAllItems) {
    EACH(item, kItems) keys[item] = pick((real >> item & 1) != 0, keys[item], keys[0]);
  }
  const Range range = find_range(keys, real != 0);
  // The low bits of the keys that the words leave out.
  uint shift = max(uniform(range.bits) + row_bits, 32) - 32;
  bool packs_keys = false;
  // Without a payload, equal keys may swap places, so their columns need not take the room of any key bits.
  const bool is_alone = !is_present(kSecondOut);
  // Beside a payload, the mere choice slows the kernel, so it is offered only where it is likely to be taken.
  if (kWords == 1 && KEEPS_KEYS == 0 && (is_alone || (expects_whole_keys() && shift == 0)))
    packs_keys = is_known(kOnlyFlips) ? !Codec().has_field : uniform(range.has_plain_keys);
  const uint column_bits = select(is_alone && packs_keys && shift != 0, 0, row_bits);
  if (is_alone && packs_keys) shift = 0;
  save_packing(range, column_bits);

  recompute_addresses(64);
  uint words[kItems];
  EACH(item, kItems) {
    const uint slot = loaded_slot(item, is_striped);
    // A striped tile holds one row, so a slot is its own column, unless the words have no bits for one.
    const uint column = is_striped ? slot * min(column_bits, 1) : slot & low_bits(column_bits);
    words[item] = ((range.offset_of(keys[item]) >> shift).word[0] << column_bits) + column;
  }
  uint largest = (range.width >> shift).word[0] << column_bits | low_bits(column_bits);
  uint ties = 0;
  bool is_nearly_sorted = false;
  TiedRuns runs;
  // Later rounds sort the runs of ties. As one loop, the kernel holds the sort's code only once.
  ROLLED for (uint round = 0;; ++round) {
    recompute_addresses(round);
    sort_words(words, row_bits, column_bits, is_striped, real, largest, is_nearly_sorted);
    recompute_addresses(round + 1);
    if (round == 0) {
      publish_own(words);
      if (shift == 0) break;
      ties = find_ties(tile, words, row_bits);
      if (fix_ties(tile, ties)) break;
    } else {
      runs.permute(words, ties);
      if (kWords == 1 || shift == 0) break;
    }

    Number differing;
    const uint descents = runs.load(tile, saved_range(), row_bits, ties, differing);
    if (!group_any(descents != 0)) break;
    report_fallback(kTiedRunsFallback);
    // The most descents that any thread has, and the highest bit in which any two keys that tie differ.
    uint most[2] = {descents, bit_length(differing)};
    group_reduce<false, 2>(most);
    // The next digit is the key's bits from that one down. If they are fewer than a digit holds, they go to its top,
    // which spreads the words over the buckets.
    const uint digit_bits = 31 - row_bits;
    shift = uniform(max(most[1], digit_bits) - digit_bits);
    const uint longest = runs.make_words(row_bits, ties, shift, digit_bits + shift - most[1]);
    EACH(item, kItems) words[item] = runs.keys[item].word[0];
    real = kAllItems;
    largest = ~0u;
    is_nearly_sorted = false;
#if BUCKETS
    if (row_bits == kSlotBits) {
      empty_buckets();
      // With few descents, the long runs are most likely of equal keys, and need not move.
      is_nearly_sorted = !group_any(both(longest >= kMaxBucketLoad, most[0] > kItems / 3));
    }
#endif
  }
  return packs_keys;
}
