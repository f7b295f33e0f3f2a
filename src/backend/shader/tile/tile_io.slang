// Coalesced loads and stores between memory and a tile's slots, one 32-bit plane at a time. Only the path for a
// tile with a single stride (a line) is unrolled: unrolling the others would raise the kernel's register count.
#pragma once

#include "tile/tile.slang"
#if MERGED
#include "sort/merge_sort/parts.slang"
#endif

// Accesses that a thread has in flight together. More would hide more latency, and take more registers.
static const uint kBatch = 4;

// Reads planes of a line into registers. Item i is slot i * THREADS + thread. Padding gets some element's bits.
void load_striped<let kPlanes : uint>(Tile tile, uint operand, uint first_plane, out uint items[kPlanes][kItems]) {
  const Placement placement = placement_of(operand);
  const uint planes = planes_of(operand);
  uint columns[kItems];
#if MERGED
  EACH(item, kItems) columns[item] = select(item * kThreads + thread < tile.length, source_column(item * kThreads + thread), 0);
#else
  EACH(item, kItems) columns[item] = min(item * kThreads + thread, tile.count() - 1);
#endif
  EACH(plane, kPlanes) {
    const uint first = tile.origin(placement) * planes + first_plane + plane;
    EACH(item, kItems) items[plane][item] = first + columns[item] * (placement.step * planes);
    load_all(operand, items[plane]);
  }
}

// Loads `kPlanes` planes into the key regions. Padding gets some element's bits.
void load_planes<let kPlanes : uint>(Tile tile, uint operand, uint first_plane) {
  const Placement placement = placement_of(operand);
  barrier();
  if (tile.is_line(operand, placement)) {
    uint items[kPlanes][kItems];
    load_striped(tile, operand, first_plane, items);
    EACH(plane, kPlanes) write_items<THREAD_BITS>(items[plane], key_region(plane));
  } else {
    ROLLED for (uint first = thread; first < kSlots; first += kBatch * kThreads) {
      Transfer transfers[kBatch];
      EACH(i, kBatch) transfers[i] = Transfer(tile, operand, placement, first + i * kThreads);
      EACH(plane, kPlanes) {
        uint batch[kBatch];
        EACH(i, kBatch) batch[i] = transfers[i].element;
        load_plane(operand, first_plane + plane, batch);
        EACH(i, kBatch) shared_words[key_region(plane) + place_of(transfers[i].slot)] = batch[i];
      }
    }
  }
  barrier();
}

static const uint kInSlot = 0;        // The slot's own word.
static const uint kInSourceSlot = 1;  // The word of its source_slot(), in the region at `base`.
static const uint kColumn = 2;        // Its source column plus `base`: the low word of a position.
static const uint kCarry = 3;         // The carry of that sum plus `high`: the high word.

// What to store for each slot.
struct Lookup {
  uint kind;
  uint base;
  uint high = 0;

  void apply<let kCount : uint>(uint row_bits, uint slots[kCount], inout uint words[kCount]) {
    if (kind == kInSourceSlot) {
      EACH(i, kCount) words[i] = shared_words[base + place_of(source_slot(slots[i], words[i], row_bits))];
    } else if (kind != kInSlot) {
      EACH(i, kCount) words[i] = base + (words[i] & low_bits(row_bits));
    }
    if (kind == kCarry) {
      EACH(i, kCount) words[i] = high + uint(words[i] < base);
    }
  }

  uint at(uint row_bits, uint slot) {
    const uint slots[1] = {slot};
    uint words[1] = {shared_words[place_of(slot)]};
    apply(row_bits, slots, words);
    return words[0];
  }
};

// For rows that lie back to back. Each thread fills whole words.
void store_packed<let kOperand : uint>(Tile tile, Lookup lookup) {
  const uint origin = tile.origin(placement_of(kOperand));
  const uint per_word = 4 >> size_bits(kOperand);
  const uint skew = origin & (per_word - 1);
  const uint padding = is_known(kIsContiguous) || tile.rows == 1 ? 0 : (1u << tile.row_bits) - tile.length;
  ROLLED for (uint first = thread * per_word; first < tile.count() + skew; first += kThreads * per_word) {
    if (padding == 0 && first >= skew && first - skew + per_word <= tile.count()) {
      const uint bits = 32 / per_word;
      uint word = 0;
      EACH(i, 4) {
        if (i < per_word) word |= (lookup.at(tile.row_bits, first - skew + i) & low_bits(bits)) << (i * bits);
      }
      store_word<kOperand>((origin + first - skew) / per_word, word);
      continue;
    }
    Packer<kOperand> packer = Packer<kOperand>();
    for (uint index = max(first, skew) - skew; index < min(first + per_word - skew, tile.count()); ++index)
      packer.add(origin + index, lookup.at(tile.row_bits, padding == 0 ? index : index + index / tile.length * padding));
    packer.flush();
  }
}

// NVIDIA's compiler branches around each guarded store, which serialises the loads. So a guard covers a batch.
void store_line<let kOperand : uint>(Tile tile, uint plane, Lookup lookup, bool widens) {
  const Placement placement = placement_of(kOperand);
  const uint first = tile.origin(placement) * planes_of(kOperand) + plane;
  const uint stride = placement.step * planes_of(kOperand);
  uint next = thread;
  EACH(batch, kItems / kBatch) {
    if (thread + (batch * kBatch + kBatch - 1) * kThreads < tile.count()) {
      uint slots[kBatch];
      uint items[kBatch];
      EACH(i, kBatch) {
        slots[i] = (batch * kBatch + i) * kThreads + thread;
        items[i] = shared_words[joined(place_of(thread), place_of((batch * kBatch + i) * kThreads))];
      }
      lookup.apply(tile.row_bits, slots, items);
      EACH(i, kBatch) store_with_high_word<kOperand>(first + slots[i] * stride, items[i], widens);
      next += kBatch * kThreads;
    }
  }
  ROLLED for (; next < tile.count(); next += kThreads) store_with_high_word<kOperand>(first + next * stride, lookup.at(tile.row_bits, next), widens);
}

void store_plane<let kOperand : uint>(Tile tile, uint plane, Lookup lookup, bool widens) {
  const Placement placement = placement_of(kOperand);
  const bool is_packed = is_known(kIsContiguous) || (LISTED == 0 && placement.step == 1 && (tile.rows == 1 || placement.row_step == tile.length));
  if (is_narrow(kOperand) && is_packed) {
    store_packed<kOperand>(tile, lookup);
  } else if (!is_narrow(kOperand) && tile.is_line(kOperand, placement)) {
    store_line<kOperand>(tile, plane, lookup, widens);
  } else {
    ROLLED for (uint first = thread; first < kSlots; first += kBatch * kThreads) {
      Transfer transfers[kBatch];
      uint slots[kBatch];
      uint items[kBatch];
      EACH(i, kBatch) {
        transfers[i] = Transfer(tile, kOperand, placement, first + i * kThreads);
        slots[i] = transfers[i].slot;
        items[i] = shared_words[place_of(slots[i])];
      }
      lookup.apply(tile.row_bits, slots, items);
      EACH(i, kBatch) {
        if (transfers[i].is_real) store<kOperand>(transfers[i].element, plane, items[i], widens);
      }
    }
  }
}

// For a barrier to depend on.
bool is_uniformly_line(Tile tile, uint operand, Placement placement) {
#if WGSL
  return MERGED != 0 || is_known(kIsContiguous) || uniform(tile.is_line(operand, placement));
#else
  return tile.is_line(operand, placement);
#endif
}

// Stores a plane from registers, in the order of load_striped().
void store_striped<let kOperand : uint>(Tile tile, uint plane, uint items[kItems], bool widens) {
  const Placement placement = placement_of(kOperand);
  if (is_narrow(kOperand) || !is_uniformly_line(tile, kOperand, placement)) {
    barrier();
    write_items<THREAD_BITS>(items);
    barrier();
    store_plane<kOperand>(tile, plane, Lookup(kInSlot, 0), widens);
    return;
  }
  const uint stride = placement.step * planes_of(kOperand);
  const uint first = tile.origin(placement) * planes_of(kOperand) + plane + thread * stride;
  EACH(item, kItems) {
    if (item * kThreads + thread < tile.count()) store_with_high_word<kOperand>(first + item * kThreads * stride, items[item], widens);
  }
}
