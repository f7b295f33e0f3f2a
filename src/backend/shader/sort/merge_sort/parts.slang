// A piece of a merge takes one part of each sorted run, and its tile's slots hold those parts one after another.
// This finds any slot's element in constant time, by a rank query on a bitmap of the slots at which parts begin.
#pragma once

#include "common/workgroup.slang"
#include "tile/tile.slang"

static const uint kMaxParts = kSlots / kMinElementsPerRun < kMaxWays ? kSlots / kMinElementsPerRun : kMaxWays;

// A word for each ITEMS slots, at most 16. Its low half has their bits of the bitmap, and its high half the number
// of parts that begin before them.
static const uint kEarlierPartsShift = 16;
groupshared Atomic<uint> part_starts[kThreads];
// For each part that is not empty: what to add to a slot to get its element's offset from the tile's origin.
groupshared uint part_offsets[kMaxParts];

uint part_at(uint slot) {
  const uint word = part_starts[slot / kItems].load();
  return (word >> kEarlierPartsShift) + countbits(word & low_bits(slot % kItems + 1)) - 1;
}

// The offset of one slot's element from the tile's origin.
uint source_column(uint slot) { return slot + part_offsets[part_at(slot)]; }

// Fills those two arrays from the table, which says for each piece and run r how many elements runs 0 to r have
// given so far. A barrier must follow.
void share_parts(Tile tile) {
  static const uint kOwnRuns = (kMaxParts + kThreads - 1) / kThreads;
  const bool has_earlier_piece = tile.runs.piece_number > 0;
  uint begins[kOwnRuns];  // kSlots for an empty part.
  uint offsets[kOwnRuns];
  part_starts[thread].store(0);
  EACH(i, kOwnRuns) {
    const uint run = i * kThreads + thread;
    begins[i] = kSlots;
    offsets[i] = 0;
    if (run >= constants.ways) continue;
    const uint entry = partition_entry(tile.group, run);
    const uint taken_of_earlier_runs = has_earlier_piece && run > 0 ? table[entry - constants.ways - 1] : 0;
    const uint taken = has_earlier_piece ? table[entry - constants.ways] : 0;
    const uint begin = (run > 0 ? table[entry - 1] : 0) - taken_of_earlier_runs;
    begins[i] = select(begin < table[entry] - taken, begin, kSlots);
    offsets[i] = tile.runs.start + run * tile.runs.run_length + taken - taken_of_earlier_runs - begin - tile.first_column;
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
