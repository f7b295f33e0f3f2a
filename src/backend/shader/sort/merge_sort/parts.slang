// A piece of a merge takes one part of each sorted run, and its tile's slots hold those parts one after another.
// This finds any slot's element in constant time, by a rank query on a bitmap of the slots at which parts begin.
#pragma once

#include "common/workgroup.slang"
#include "tile/tile.slang"

// For each ITEMS slots: their bits of the bitmap, and from this bit on the number of parts that begin before them.
static const uint kEarlierPartsShift = 16;
groupshared Atomic<uint> part_starts[kThreads];
// For each part that is not empty: how far its elements lie from the tile's origin, less their slots.
groupshared uint part_offsets[kMaxWays];

uint part_at(uint slot) {
  const uint word = part_starts[slot / kItems].load();
  return (word >> kEarlierPartsShift) + countbits(word & low_bits(slot % kItems + 1)) - 1;
}

// The offset of one slot's element from the tile's origin.
uint source_column(uint slot) { return slot + part_offsets[part_at(slot)]; }

// A barrier must follow.
void share_parts(Tile tile) {
  static const uint kOwnRuns = (kMaxWays + kThreads - 1) / kThreads;
  const bool follows = tile.runs.piece_number > 0;
  uint begins[kOwnRuns];  // kSlots for an empty part.
  uint offsets[kOwnRuns];
  part_starts[thread].store(0);
  EACH(i, kOwnRuns) {
    const uint run = i * kThreads + thread;
    begins[i] = kSlots;
    offsets[i] = 0;
    if (run >= constants.ways) continue;
    const uint entry = partition_entry(tile.group, run);
    const uint taken_before = follows && run > 0 ? table[entry - constants.ways - 1] : 0;
    const uint taken = follows ? table[entry - constants.ways] : 0;
    const uint begin = (run > 0 ? table[entry - 1] : 0) - taken_before;
    begins[i] = select(begin < table[entry] - taken, begin, kSlots);
    offsets[i] = tile.runs.start + run * tile.runs.run_length + taken - taken_before - begin - tile.first_column;
  }
  barrier();
  EACH(i, kOwnRuns) {
    if (begins[i] < kSlots) part_starts[begins[i] / kItems].or(1u << begins[i] % kItems);
  }
  barrier();
  const uint starts = part_starts[thread].load();
  part_starts[thread].store(sum_before(countbits(starts)) << kEarlierPartsShift | starts);
  barrier();
  EACH(i, kOwnRuns) {
    if (begins[i] < kSlots) part_offsets[part_at(begins[i])] = offsets[i];
  }
}
