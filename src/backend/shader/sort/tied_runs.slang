// Orders the runs of a tile's words that tie once their keys are truncated (see workgroup_sort.slang). Short runs get
// odd-even transposition on whole keys. Otherwise all runs are sorted again together, by the next bits of their keys,
// as in an MSD radix sort: once for 32-bit keys, and up to three times for 64.
#pragma once

#include "common/ordered_key.slang"
#include "sort/key_range.slang"
#include "sort/sorting_network.slang"
#include "tile/tile_io.slang"
#if BUCKETS
#include "sort/bucket_sort.slang"
#endif

// Enough for a run of six ties.
static const uint kMaxTieRounds = 4;

// Twice what the fullest bucket needs.
static const uint kMaxMergeRounds = 12;

// The keys of the elements that were loaded into these slots.
void keys_at<let kCount : uint>(Tile tile, uint slots[kCount], out Number keys[kCount]) {
  EACH(plane, kWords) {
    uint parts[kCount];
#if KEEPS_KEYS
    EACH(i, kCount) parts[i] = shared_words[key_region(plane) + place_of(slots[i])];
#else
    const Placement placement = placement_of(kSource);
    EACH(i, kCount)
      parts[i] = tile.origin(placement) + tile.offset(kSource, placement, slots[i] >> tile.row_bits, slots[i] & low_bits(tile.row_bits));
    load_plane(kSource, plane, parts);
#endif
    EACH(i, kCount) keys[i].word[plane] = parts[i];
  }
  Codec().encode_all(keys);
}

// Bit i is set if this thread's word i and the next one in the row differ only in their columns.
uint find_ties(Tile tile, uint words[kItems], uint row_bits) {
  const uint following = shared_words[place_of((thread + 1) % kThreads * kItems)];
  uint ties = 0;
  EACH(item, kItems) {
    const uint next = item + 1 < kItems ? words[(item + 1) % kItems] : following;
    if ((words[item] ^ next) <= low_bits(row_bits)) ties |= 1u << item;
  }
  return ties == 0 ? 0 : ties & tile.real_items(1);
}

// Odd-even transposition over the tied pairs. It swaps only strictly greater keys, so it is stable. Its time is
// quadratic in a run of ties, so it gives up on a long one. Returns whether it finished.
bool fix_ties(Tile tile, uint ties) {
  // An isolated pair needs one comparison. Only pairs that may overlap another are compared again.
  const uint chained = ties & (ties << 1 | ties >> 1 | 1 | 1u << (kItems - 1));
  const uint two_in_a_row = ties & ties >> 1;
  bool is_unsettled = group_any(ties != 0);
  if (is_unsettled) {
    if (group_any((two_in_a_row & two_in_a_row >> 2 & ties >> 4) != 0)) return false;
  }
  ROLLED for (uint round = 0; is_unsettled && round < kMaxTieRounds; ++round) {
    uint swapped = 0;
    ROLLED for (uint parity = 0; parity < 2; ++parity) {
      if (parity == 1) barrier();
      for (uint pending = ties & 0x55555555u << parity; pending != 0; pending &= pending - 1) {
        const uint item = firstbitlow(pending);
        const uint slot = thread * kItems + item;
        const uint left = shared_words[place_of(slot)];
        const uint right = shared_words[place_of(slot + 1)];
        const uint slots[2] = {source_slot(slot, left, tile.row_bits), source_slot(slot, right, tile.row_bits)};
        Number keys[2];
        keys_at(tile, slots, keys);
        if (keys[1] < keys[0]) {
          shared_words[place_of(slot)] = right;
          shared_words[place_of(slot + 1)] = left;
          swapped |= 1u << item;
        }
      }
    }
    ties = chained;
    is_unsettled = group_any((swapped & chained) != 0);
  }
  return !is_unsettled;
}

struct Greatest : IScanned {
  uint value;
  static Greatest identity() { return Greatest(0); }
  static Greatest combine(Greatest earlier, Greatest later) { return Greatest(max(earlier.value, later.value)); }
  Greatest in_lane(uint lane) { return Greatest(from_lane(value, lane)); }
  void share(uint part) { shared_words[part] = value; }
  static Greatest shared(uint part) { return Greatest(shared_words[part]); }
};

// While the runs are sorted, one register for each slot keeps its column, then the slot where its run starts, then
// the bits that number that run's elements.
static const uint kStartShift = kSlotBits;
static const uint kWidthShift = 2 * kSlotBits;

// Adds the last two to each column. Returns the longest of this thread's runs, less one.
uint describe_runs(uint ties, inout uint runs[kItems]) {
  const uint first = thread * kItems;
  const uint ends = ~ties & kAllItems;
  uint start = before_in_team(Greatest(select(ends != 0, first + bit_length(ends), 0)), THREAD_BITS).value;
  barrier();
  EACH(item, kItems) {
    runs[item] |= start << kStartShift;
    if ((ends >> item & 1) != 0) {
      shared_words[place_of(start)] = first + item - start;
      start = first + item + 1;
    }
  }
  barrier();
  uint longest = 0;
  EACH(item, kItems) {
    const uint last = shared_words[place_of(runs[item] >> kStartShift)];
    runs[item] |= bit_length(last) << kWidthShift;
    longest = max(longest, last);
  }
  return longest;
}

// Gives each tied element the first bits of its key in which any two that tie differ. Returns how many bits follow
// those, or ~0 if the keys are in order already. `disorder` is the most descents within runs that any thread has.
uint next_digits(Tile tile, Range range, uint row_bits, uint ties, uint columns[kItems], out uint digits[kItems],
                 out uint disorder) {
  const uint real = tile.real_items(0);
  const uint following = (thread + 1) % kThreads * kItems;
  uint slots[kItems + 1];
  EACH(item, kItems)
  slots[item] = select((real >> item & 1) != 0, source_slot(thread * kItems + item, columns[item], row_bits), 0);
  slots[kItems] = select(ties >> (kItems - 1) != 0, source_slot(following, shared_words[place_of(following)], row_bits), 0);
  Number keys[kItems + 1];
  keys_at(tile, slots, keys);
  EACH(item, kItems + 1) keys[item] = range.offset_of(keys[item]);
  Number differing = widened(0);
  uint descents = 0;
  EACH(item, kItems) {
    differing = differing | pick((ties >> item & 1) != 0, keys[item] ^ keys[item + 1], widened(0));
    descents |= uint(keys[item + 1] < keys[item]) << item;
  }
  uint found[2] = {countbits(descents & ties), bit_length(differing)};
  group_reduce<false, 2>(found);
  disorder = uniform(found[0]);
  const uint digit_bits = 31 - row_bits;
  const uint shift = max(found[1], digit_bits) - digit_bits;
  const uint spare_bits = digit_bits + shift - found[1];  // Fewer bits still fill the digit, which suits buckets.
  EACH(item, kItems) digits[item] = (keys[item] >> shift).word[0] << spare_bits & low_bits(digit_bits);
  return uniform(found[0] == 0 ? ~0u : shift);
}

// A run of n words owns n / 2^row_bits of all 32-bit values, from its start on. That is room for a digit of
// 31 - row_bits above each word's place in the run, which keeps the sort stable.
void sort_tied_runs(Tile tile, Range range, uint row_bits, uint ties) {
  uint runs[kItems];
  read_items<0>(runs);
  ROLLED for (uint shift = 1; shift != 0;) {
    recompute_addresses(shift);
    EACH(item, kItems) runs[item] &= low_bits(row_bits);
    uint words[kItems];
    uint disorder;
    shift = next_digits(tile, range, row_bits, ties, runs, words, disorder);
    if (shift == ~0u) {
      publish_own(runs);
      return;
    }
    report_fallback(kTiedRunsFallback);
    const uint longest = describe_runs(ties, runs);
    EACH(item, kItems) {
      const uint start = runs[item] >> kStartShift & (kSlots - 1);
      words[item] = (start << (32 - row_bits)) + (words[item] << (runs[item] >> kWidthShift)) + (thread * kItems + item - start);
    }
    bool is_placed = false;
#if BUCKETS
    if (row_bits == kSlotBits) {
      empty_buckets();
      // With few descents, the long runs are most likely of equal keys, and need not move.
      is_placed = !group_any(both(longest >= kMaxBucketLoad, disorder > kItems / 3));
      // NVIDIA's driver 580 miscompiles the kernels of two words if they hold this second bucket sort.
      if (kWords == 1 && !is_placed) {
        if (!is_crowded(words, kAllItems, ~0u)) {
          uint slots[kItems] = {};
          count_buckets(words, kAllItems, ~0u, slots);
          is_placed = place_in_buckets(words, kAllItems, slots);
        }
      }
    }
#endif
    sort_own(words, row_bits);
#if BUCKETS
    if (is_placed) is_placed = merge_neighbours(words, kMaxMergeRounds);
#endif
    if (!is_placed) merge_threads<false>(words, row_bits);

    recompute_addresses(shift + 1);
    if (kWords == 2) {
      publish_own(words);
      const uint following = shared_words[place_of((thread + 1) % kThreads * kItems)];
      EACH(item, kItems) {
        const uint next = item + 1 < kItems ? words[(item + 1) % kItems] : following;
        ties &= ~(uint((words[item] ^ next) >> (runs[item] >> kWidthShift) != 0) << item);
      }
    }
    publish_own(runs);
    EACH(item, kItems) {
      const uint start = runs[item] >> kStartShift & (kSlots - 1);
      runs[item] = shared_words[place_of(start + (words[item] & low_bits(runs[item] >> kWidthShift)))];
    }
    publish_own(runs);
    if (kWords == 1) return;
  }
}
