// A tile is the THREADS x ITEMS elements that a workgroup holds, and a slot is one position in it. This lays the
// slots out in shared memory. Thread t owns slots [t * ITEMS, (t + 1) * ITEMS).
#pragma once

#include "common/platform.slang"

static const uint kItemBits = ITEM_BITS;
static const uint kSlotBits = THREAD_BITS + ITEM_BITS;
static const uint kSlots = 1u << kSlotBits;
static const uint kAllItems = ~0u >> (32 - kItems);

// A slot's shared word. Padding, or a swizzle if TIGHT, avoids bank conflicts at strides of ITEMS, 32 and 1,024.
// If a and b have no bit in common, place_of(a | b) is joined(place_of(a), place_of(b)), so constants fold.
#if TIGHT
uint place_of(uint slot) { return slot ^ (slot >> 5 & 31) ^ (slot >> 10 << 2 & 31); }
uint joined(uint place, uint other) { return place ^ other; }
#else
uint place_of(uint slot) { return slot + (slot >> 5) + (KEEPS_KEYS != 0 ? 0 : (slot >> 10) * 4); }
uint joined(uint place, uint other) { return place + other; }
#endif

// A no-op that makes NVIDIA's compiler recompute each item's addresses from `thread`, where it would keep them all in registers.
void recompute_addresses(uint salt) { thread = (thread ^ salt * OPAQUE_ZERO) & (kThreads - 1); }

// A tile that KEEPS_KEYS has one more region of slots for each plane of them.
uint key_region(uint plane) { return KEEPS_KEYS != 0 ? (1 + plane) * place_of(kSlots) : 0; }

// The slot that a sorted word came from: its low bits are its column, in the same row as `slot`.
uint source_slot(uint slot, uint word, uint row_bits) { return slot & ~low_bits(row_bits) | word & low_bits(row_bits); }

// A thread's items are the slots that differ in bits [shift, shift + kItemBits).
uint first_slot(uint shift, uint owner) { return owner >> shift << (shift + kItemBits) | owner & low_bits(shift); }

void read_items<let kShift : uint>(out uint items[kItems], uint region = 0) {
  const uint first = place_of(first_slot(kShift, thread));
  EACH(item, kItems) items[item] = shared_words[region + joined(first, place_of(item << kShift))];
}

void write_items<let kShift : uint>(uint items[kItems], uint region = 0) {
  const uint first = place_of(first_slot(kShift, thread));
  EACH(item, kItems) shared_words[region + joined(first, place_of(item << kShift))] = items[item];
}

void publish_own(uint items[kItems]) {
  barrier();
  write_items<0>(items);
  barrier();
}
