// Sorts a tile's rows, and leaves in each slot's low bits the column that belongs there.
// It sorts 32-bit words by bucket sort or a sorting network. A word packs the top bits of (key - least key) above
// the column, so words are distinct and the order is stable. Truncation can only misorder keys whose top bits tie;
// tied_runs.slang fixes those, in bounded time on any input.
#pragma once

#include "sort/tied_runs.slang"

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
  const uint largest = (range.width >> shift).word[0] << row_bits | mask;
  bool uses_buckets = false;
  if (row_bits == kSlotBits) uses_buckets = !is_crowded(words, real, largest);
  if (uses_buckets) count_buckets(words, real, largest, slots);
#endif
  if (real != kAllItems) {
    EACH(item, kItems) words[item] |= select((real >> item & 1) != 0, 0, ~mask);
  }
  bool is_placed = false;
#if BUCKETS
  if (uses_buckets) is_placed = place_in_buckets(words, real, slots);
#endif
  sort_own(words, row_bits);
#if BUCKETS
  if (is_placed) merge_neighbours(words, ~0u);
#endif
  if (!is_placed) merge_threads<(BUCKETS == 0 && THREADS <= 64)>(words, row_bits);
  publish_own(words);
  if (shift == 0) return;
  recompute_addresses(1);
  const uint ties = find_ties(tile, words, row_bits);
  if (!fix_ties(tile, ties)) sort_tied_runs(tile, range, row_bits, ties);
}
