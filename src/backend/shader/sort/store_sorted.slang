// Writes a sorted tile's keys (from kSource to kOut) and payload (from kSecondSource to kSecondOut), one 32-bit plane at a
// time. The sort has left a word in each slot of shared memory. Its low bits are the column that belongs there, unless it
// holds a whole key and there is no payload. A payload without a source is each element's position; merges and segments
// always have a source. recompute_addresses() changes no value, and only saves registers.
#pragma once

#include "sort/workgroup_sort.slang"

uint payload_planes() { return min(planes_of(kSecondSource), planes_of(kSecondOut)); }
bool widens_payload() { return payload_planes() < planes_of(kSecondOut); }

// Turns a column of the tile into one plane of its position in the whole row: the low word, or the high one.
Lookup position_lookup(Tile tile, uint plane) {
  const uint first = constants.position_low + tile.first_column;
  return Lookup(plane == 0 ? kColumn : kCarry, first, constants.position_high + uint(first < tile.first_column));
}

#if KEEPS_KEYS
// For a tile that keeps its keys in shared memory, in regions beside the words. The payload then passes through the first.
void store_from_slots(Tile tile) {
  for (uint plane = 0; is_present(kOut) && plane < kWords; ++plane)
    store_plane<kOut>(tile, plane, Lookup(kInSourceSlot, key_region(plane)), false);
  recompute_addresses(8);
  for (uint plane = 0; is_present(kSecondOut) && plane < payload_planes(); ++plane) {
    if (is_present(kSecondSource)) {
      load_planes<1>(tile, kSecondSource, plane);
      store_plane<kSecondOut>(tile, plane, Lookup(kInSourceSlot, key_region(0)), widens_payload());
    } else if (MERGED == 0 && LISTED == 0) {
      store_plane<kSecondOut>(tile, plane, position_lookup(tile, plane), widens_payload());
    }
  }
}
#else
// The words, in the order of load_striped(). With them in registers, the slots are free for each plane to pass through.
struct Permutation {
  Tile tile;
  uint words[kItems];

  void read_slots(out uint items[kItems]) {
    EACH(item, kItems) items[item] = shared_words[place_of(source_slot(item * kThreads + thread, words[item], tile.row_bits))];
  }

  void apply(inout uint items[kItems]) {
    barrier();
    write_items<THREAD_BITS>(items);
    barrier();
    read_slots(items);
  }
};

// Both words of a 64-bit key are read together and written together, which halves the accesses to each cache line.
void store_wide_keys(Tile tile, Permutation order) {
  uint planes[2][kItems];
  load_striped(tile, kSource, 0, planes);
  EACH(plane, 2) order.apply(planes[plane]);
  const uint first = tile.origin(placement_of(kOut)) + thread;
  EACH(item, kItems) {
    if (item * kThreads + thread < tile.count()) {
      EACH(plane, 2) store_word<kOut>(2 * (first + item * kThreads) + plane, planes[plane][item]);
    }
  }
}

// A merge's payload is loaded while its keys are stored. Loading both at once would take too many registers.
void store_merged_pairs(Tile tile, Permutation order) {
  uint keys[1][kItems];
  uint payload[1][kItems];
  load_striped(tile, kSource, 0, keys);
  barrier();
  write_items<THREAD_BITS>(keys[0]);
  barrier();
  recompute_addresses(8);
  load_striped(tile, kSecondSource, 0, payload);
  order.read_slots(keys[0]);
  store_striped<kOut>(tile, 0, keys[0], false);
  order.apply(payload[0]);
  store_striped<kSecondOut>(tile, 0, payload[0], widens_payload());
}

void store_keys(Tile tile, Permutation order, bool unpacks) {
  if (kWords == 2 && is_known(kIsContiguous)) return store_wide_keys(tile, order);
  for (uint plane = 0; plane < kWords; ++plane) {
    uint items[kItems] = order.words;
    if (unpacks) {
      unpack_keys(items);
    } else {
      load_planes<1>(tile, kSource, plane);
      order.read_slots(items);
    }
    store_striped<kOut>(tile, plane, items, false);
  }
}

void store_payload(Tile tile, Permutation order) {
  for (uint plane = 0; plane < payload_planes(); ++plane) {
    uint items[kItems] = order.words;
    if (MERGED != 0 || is_present(kSecondSource)) {
      load_planes<1>(tile, kSecondSource, plane);
      order.read_slots(items);
    } else {
      const uint unused[kItems] = {};
      position_lookup(tile, plane).apply(tile.row_bits, unused, items);
    }
    store_striped<kSecondOut>(tile, plane, items, widens_payload());
  }
}

// With `unpacks`, the words hold the keys themselves.
void store_from_registers(Tile tile, bool unpacks) {
  Permutation order;
  order.tile = tile;
  read_items<THREAD_BITS>(order.words);
#if MERGED && WORDS == 1
  // Not where the keys may be unpacked: a kernel with both paths takes too many registers.
  if (is_known(kIsContiguous) && is_present(kOut) && is_present(kSecondOut) && payload_planes() == 1 && !expects_whole_keys())
    return store_merged_pairs(tile, order);
#endif
  if (is_present(kOut)) store_keys(tile, order, unpacks);
  recompute_addresses(8);
  if (is_present(kSecondOut)) store_payload(tile, order);
}
#endif
