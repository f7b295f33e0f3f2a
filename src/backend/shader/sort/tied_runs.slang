// Orders the runs of a tile's words that tie once their keys are truncated (see workgroup_sort.slang). Short runs get
// odd-even transposition on whole keys. Otherwise TiedRuns makes words by which all runs are sorted again together,
// from the next bits of their keys, as in an MSD radix sort: once for 32-bit keys, and up to three times for 64.
#pragma once

#include "common/ordered_key.slang"
#include "sort/key_range.slang"
#include "tile/tile_io.slang"

// Enough for a run of six ties.
static const uint kMaxTieRounds = 4;

// The keys of the elements that were loaded into these slots.
void keys_at<let kCount : uint>(Tile tile, uint slots[kCount], out Number keys[kCount]) {
#if MERGED && !KEEPS_KEYS
  uint columns[kCount];
  EACH(i, kCount) columns[i] = source_column(slots[i]);
#endif
  EACH(plane, kWords) {
    uint parts[kCount];
#if KEEPS_KEYS
    EACH(i, kCount) parts[i] = shared_words[key_region(plane) + place_of(slots[i])];
#elif MERGED
    EACH(i, kCount) parts[i] = tile.origin(placement_of(kSource)) + columns[i] * placement_of(kSource).step;
    load_plane(kSource, plane, parts);
#else
    const Placement placement = placement_of(kSource);
    EACH(i, kCount)
      parts[i] = tile.origin(placement) + tile.offset(kSource, placement, slots[i] >> tile.row_bits, slots[i] & low_bits(tile.row_bits));
    load_plane(kSource, plane, parts);
#endif
    EACH(i, kCount) keys[i].word[plane] = parts[i];
  }
  recomputed_codec().encode_all(keys);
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

// Rolled loops keep the arrays of TiedRuns out of the registers, where this rare path would leave room for fewer
// workgroups at once, whatever the input. The smallest workgroups have registers to spare, and in WGSL clearing the
// arrays' memory costs more. The bound is kItems, in a form that prevents unrolling.
#if WGSL || THREADS == 32
#define IN_BATCHES(first) for (uint first = 0; first < kItems; first += kBatch)
#else
#define IN_BATCHES(first) ROLLED for (uint first = 0; first < kItems + OPAQUE_ZERO; first += kBatch)
#endif

// A thread's part of the runs while they are sorted.
struct TiedRuns {
  // For each slot: its column, then the slot where its run starts, then the bits that number that run's elements.
  uint entries[kItems];
  Number keys[kItems];  // Later the low word of each is the word to sort.

  static const uint kStartShift = kSlotBits;
  static const uint kWidthShift = 2 * kSlotBits;

  // Reads the sorted words' columns, and their keys, from last to first. Returns the number of descents within
  // runs, and sets `differing` to the bits in which neighbours within runs differ.
  [mutating]
  uint load(Tile tile, Range range, uint row_bits, uint ties, out Number differing) {
    const uint real = tile.real_items(0);
    const uint following = (thread + 1) % kThreads * kItems;
    const uint slot[1] = {select(ties >> (kItems - 1) != 0, source_slot(following, shared_words[place_of(following)], row_bits), 0)};
    Number next[1];
    keys_at(tile, slot, next);
    next[0] = range.offset_of(next[0]);
    differing = widened(0);
    uint descents = 0;
    IN_BATCHES(done) {
      const uint end = kItems - done;
      uint slots[kBatch];
      EACH(i, kBatch) {
        const uint item = end - 1 - i;
        const uint word = shared_words[place_of(thread * kItems + item)];
        entries[item] = word & low_bits(row_bits);
        slots[i] = select((real >> item & 1) != 0, source_slot(thread * kItems + item, word, row_bits), 0);
      }
      Number batch[kBatch];
      keys_at(tile, slots, batch);
      EACH(i, kBatch) {
        const Number key = range.offset_of(batch[i]);
        const bool is_tied = (ties >> (end - 1 - i) & 1) != 0;
        differing = differing | pick(is_tied, key ^ next[0], widened(0));
        descents += uint(both(is_tied, next[0] < key));
        keys[end - 1 - i] = key;
        next[0] = key;
      }
    }
    return descents;
  }

  // A run of n words owns n / 2^row_bits of all 32-bit values, from its start on. That is room for a digit of
  // 31 - row_bits above each word's place in the run, which keeps the sort stable. The digit is the key's bits from
  // `shift` on, moved up by `spare_bits`. Returns the longest of this thread's runs, less one.
  [mutating]
  uint make_words(uint row_bits, uint ties, uint shift, uint spare_bits) {
    const uint first = thread * kItems;
    const uint ends = ~ties & kAllItems;
    const uint first_start = before_in_team(Greatest(select(ends != 0, first + bit_length(ends), 0)), THREAD_BITS).value;
    barrier();
    uint start = first_start;
    ROLLED for (uint pending = ends; pending != 0; pending &= pending - 1) {
      const uint last = first + firstbitlow(pending);
      shared_words[place_of(start)] = last - start;
      start = last + 1;
    }
    barrier();
    uint longest = 0;
    IN_BATCHES(batch) {
      EACH(i, kBatch) {
        const uint item = batch + i;
        const uint earlier_ends = ends & low_bits(item);
        start = select(earlier_ends != 0, first + bit_length(earlier_ends), first_start);
        const uint last = shared_words[place_of(start)];
        const uint digit = (keys[item] >> shift).word[0] << spare_bits & low_bits(31 - row_bits);
        keys[item].word[0] = (start << (32 - row_bits)) + (digit << bit_length(last)) + (first + item - start);
        entries[item] |= start << kStartShift | bit_length(last) << kWidthShift;
        longest = max(longest, last);
      }
    }
    return longest;
  }

  // Leaves the columns in the slots, in the order of the sorted words, and clears the ties that those have settled.
  [mutating]
  void permute(uint words[kItems], inout uint ties) {
    const uint first = thread * kItems;
    EACH(item, kItems) keys[item].word[0] = words[item];
    if (kWords == 2) {
      publish_own(words);
      IN_BATCHES(batch) EACH(i, kBatch) {
        const uint item = batch + i;
        const uint differing = keys[item].word[0] ^ shared_words[place_of((first + item + 1) % kSlots)];
        ties &= ~(uint(differing >> (entries[item] >> kWidthShift) != 0) << item);
      }
    }
    publish();
    IN_BATCHES(batch) EACH(i, kBatch) {
      const uint item = batch + i;
      const uint start = entries[item] >> kStartShift & (kSlots - 1);
      entries[item] = shared_words[place_of(start + (keys[item].word[0] & low_bits(entries[item] >> kWidthShift)))];
    }
    publish();
  }

  [mutating]
  void publish() {
    barrier();
    IN_BATCHES(batch) EACH(i, kBatch) shared_words[place_of(thread * kItems + batch + i)] = entries[batch + i];
    barrier();
  }
};
