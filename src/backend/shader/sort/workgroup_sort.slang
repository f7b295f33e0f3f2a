// Sorts a tile's rows, and leaves in each slot's low bits the column that belongs there.
// It sorts 32-bit words by bucket sort or a sorting network. A word packs the top bits of (key - least key) above
// the column, so words are distinct and the order is stable. Truncation can only misorder keys whose top bits tie;
// odd-even transposition on the whole keys fixes those. If that does not finish in a few rounds, the fallback is an
// LSD radix sort with the network as its stable pass, which takes bounded time on any input.
#pragma once

#include "common/ordered_key.slang"
#include "sort/key_range.slang"
#include "sort/sorting_network.slang"
#include "tile/tile_io.slang"
#if BUCKETS
#include "sort/bucket_sort.slang"
#endif

// Enough for short runs of ties. A run of n can need n / 2 rounds, so long ones go to the radix sort.
static const uint kMaxTieRounds = 4;

// The keys of the elements that were loaded into these slots.
void keys_at<let kCount : uint>(Tile tile, uint slots[kCount], out Number keys[kCount]) {
  EACH(plane, kWords) {
    uint parts[kCount];
#if KEEPS_KEYS
    EACH(i, kCount) parts[i] = shared_words[key_region(plane) + place_of(slots[i])];
#else
    const Placement placement = placement_of(kSource);
    EACH(i, kCount) {
      parts[i] = tile.origin(placement) + (slots[i] >> tile.row_bits) * placement.row_step +
                 (slots[i] & low_bits(tile.row_bits)) * placement.step;
    }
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

// Odd-even transposition over the tied pairs. It swaps only strictly greater keys, so it is stable. Returns
// whether it finished.
bool fix_ties(Tile tile, uint ties) {
  // An isolated pair needs one comparison. Only pairs that may overlap another are compared again.
  const uint chained = ties & (ties << 1 | ties >> 1 | 1 | 1u << (kItems - 1));
  bool is_unsettled = group_any(ties != 0);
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

// Least significant digit first. A word holds a digit and the element's place after the pass before.
void radix_sort(Tile tile, Range range, uint range_bits, uint row_bits) {
  report_fallback(kRadixFallback);
  const uint real = tile.real_items(0);
  ROLLED for (uint shift = 0; shift < range_bits; shift += 32 - row_bits) {
    recompute_addresses(shift);
    uint columns[kItems];
    read_items<0>(columns);
    ROLLED for (uint item = 0; item < kItems; ++item) {
      const uint slot = thread * kItems + item;
      uint digit = ~0u;
      if ((real >> item & 1) != 0) {
        const uint slots[1] = {source_slot(slot, shared_words[place_of(slot)], row_bits)};
        Number keys[1];
        keys_at(tile, slots, keys);
        digit = (range.offset_of(keys[0]) >> shift).word[0];
      }
      shared_words[place_of(slot)] = digit << row_bits | slot & low_bits(row_bits);
    }
    uint words[kItems];
    read_items<0>(words);
    sort_own(words, row_bits);
    merge_threads<false>(words, row_bits);
    publish_own(columns);
    read_source_slots(words, row_bits, columns);
    publish_own(columns);
  }
}

void load_keys(Tile tile, out Number keys[kItems]) {
  if (KEEPS_KEYS != 0) load_planes<kWords>(tile, kSource, 0);
  EACH(plane, kWords) {
    if (KEEPS_KEYS == 0) load_planes<1>(tile, kSource, plane);
    uint parts[kItems];
    read_items<0>(parts, key_region(plane));
    EACH(item, kItems) keys[item].word[plane] = parts[item];
  }
  Codec().encode_all(keys);
}

// Rows have at least two slots. Ends with a barrier.
void order_tile(Tile tile, uint row_bits) {
  prepare_votes();
#if BUCKETS
  empty_buckets();
#endif
  Number keys[kItems];
  load_keys(tile, keys);
  recompute_addresses(2);
  const uint real = tile.real_items(0);
  if (real != kAllItems) {
    EACH(item, kItems) keys[item] = pick((real >> item & 1) != 0, keys[item], keys[0]);
  }
  const Range range = find_range(keys, real != 0);
  const uint range_bits = uniform(range.bits);
  const uint shift = max(range_bits + row_bits, 32) - 32;
  const uint mask = low_bits(row_bits);

  recompute_addresses(64);
  uint words[kItems];
  EACH(item, kItems)
  words[item] = source_slot((range.offset_of(keys[item]) >> shift).word[0] << row_bits, thread * kItems + item, row_bits);
#if BUCKETS
  uint slots[kItems] = {};
  if (row_bits == kSlotBits) count_buckets(words, real, (range.width >> shift).word[0] << row_bits | mask, slots);
#endif
  if (real != kAllItems) {
    EACH(item, kItems) words[item] |= select((real >> item & 1) != 0, 0, ~mask);
  }
  bool is_placed = false;
#if BUCKETS
  if (row_bits == kSlotBits) is_placed = place_in_buckets(words, real, slots);
#endif
  sort_own(words, row_bits);
#if BUCKETS
  if (is_placed) merge_neighbours(words);
#endif
  if (!is_placed) merge_threads<(BUCKETS == 0 && THREADS <= 64)>(words, row_bits);
  publish_own(words);
  if (shift == 0) return;
  recompute_addresses(1);
  if (!fix_ties(tile, find_ties(tile, words, row_bits))) radix_sort(tile, range, range_bits, row_bits);
}
