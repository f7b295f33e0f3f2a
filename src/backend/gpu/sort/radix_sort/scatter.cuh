// The radix sort's scatter (see pass.cuh). A block orders its tile by a stable counting sort, so that each
// digit's elements are written as one run. Keys alone are bound by shared memory's bank conflicts; with a
// payload, by the cache's rate for writes of part of a line.
#pragma once

#include "backend/gpu/elementwise/element_types.cuh"
#include "backend/gpu/sort/counting_sort.cuh"
#include "backend/gpu/sort/radix_sort/pass.cuh"
#include "backend/gpu/sort/registers.cuh"

namespace ts::gpu::radix_sort {

template <class Element, int kThreadCount>
class Scatter {
  using Key = KeyOf<Element>;

 public:
  static constexpr int kThreads = kThreadCount;
  static constexpr int kItems = tuning::kDigitItems;
  static constexpr int kSlots = kThreads * kItems;

  using Sorter = CountingSort<kThreads, kItems, true>;
  struct Shared {
    Element elements[kSlots];
    u32 shifts[kDigits];  // From a slot in the ordered tile to a place in the row.
    u32 warp_sums[lanes::kMaxWarps];
    Offsets start;  // Kept here, because registers are short.
    u32 tile;
    Sorter sorter;  // The payload later takes its place, and may reach beyond it.
  };

  static size_t shared_bytes(int payload_bytes) {
    return sizeof(Shared) - sizeof(Sorter) + greater(size_t{kSlots} * payload_bytes, sizeof(Sorter));
  }

  TS_DEVICE static void run(const Pass& pass, i64 row, u32 tile) {
    const int thread = lanes::thread_index();
    const int length = pass.length_of(tile);
    const Offsets start = pass.rows.offsets(row);
    const i64 first = start.of[Pass::kKeys] + tile * kSlots;
    if (thread == 0) {
      shared().start = start;
      shared().tile = tile;
    }
    lanes::follow_earlier_kernel();
    stage(shared().elements, static_cast<const Element*>(pass.keys) + first, length);
    for (int byte = thread * kLineBytes; pass.payload != nullptr && byte < length * pass.payload_bytes;
         byte += kThreads * kLineBytes)
      lanes::prefetch(static_cast<const char*>(pass.payload) + first * pass.payload_bytes + byte);
    u32 place = 0;
    if (pass.tiles > 1) {
      if (thread < kDigits)
        place = pass.of_tile(row, tile)[thread] + pass.of_group(row, tile >> pass.group_bits)[thread];
      place += block_exclusive_sum(pass.total(row), shared().warp_sums);
    }
    if (thread < kDigits) shared().shifts[thread] = place;
    lanes::finish_copies();

    u32 order[kItems];
    shared().sorter.run(
        kBits, length, order, [&](int first_slot, u32(&found)[kItems]) { classify(pass, first_slot, found); },
        [&](u32 starts) {
          if (pass.tiles == 1) return;
          const int thread = lanes::opaque(lanes::thread_index());
          shared().shifts[2 * thread] -= starts & 0xffff;
          shared().shifts[2 * thread + 1] -= starts >> 16;
        });
    stage_payload(pass, shared().start.of[Pass::kKeys] + shared().tile * kSlots, length);
    length == kSlots ? store<true>(pass, length, order) : store<false>(pass, length, order);
  }

 private:
  static constexpr int kLineBytes = 128;

  TS_DEVICE static Shared& shared() { return *reinterpret_cast<Shared*>(lanes::shared_memory()); }
  template <class Word>
  TS_DEVICE static Word* staged_payload() {
    return reinterpret_cast<Word*>(&shared().sorter);
  }

  template <class Body>
  TS_DEVICE static void with_payload_type(int bytes, Body body) {
    bytes == 8 ? body(u64{}) : with_element_type<u32>(bytes, body);
  }

  template <class Word>
  TS_DEVICE static void stage(Word* to, const Word* from, int length) {
    const int thread = lanes::thread_index();
    if (lanes::bytes_to_quad(from) == 0) {
      constexpr int kInQuad = sizeof(lanes::Quad) / sizeof(Word);
      TS_UNROLL
      for (int first = 0; first < kSlots; first += kThreads * kInQuad) {
        const int slot = first + thread * kInQuad;
        if (slot + kInQuad <= length)
          lanes::start_copy(reinterpret_cast<lanes::Quad*>(to + slot),
                            reinterpret_cast<const lanes::Quad*>(from + slot));
      }
      if (thread < length % kInQuad) to[length - 1 - thread] = from[length - 1 - thread];
      return;
    }
    constexpr int kAtOnce = 8;
    TS_NO_UNROLL
    for (int slot = thread; slot < length; slot += kAtOnce * kThreads) {
      Word read[kAtOnce];
      TS_UNROLL
      for (int i = 0; i < kAtOnce; ++i) read[i] = from[lesser(slot + i * kThreads, length - 1)];
      TS_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        if (slot + i * kThreads < length) to[slot + i * kThreads] = read[i];
      }
    }
  }

  TS_DEVICE static void stage_payload(const Pass& pass, i64 first, int length) {
    if (pass.payload == nullptr) return;
    with_payload_type(pass.payload_bytes, [&]<class Word>(Word /*zero*/) {
      stage(staged_payload<Word>(), static_cast<const Word*>(pass.payload) + first, length);
    });
  }

  TS_DEVICE static void classify(const Pass& pass, int first_slot, u32 (&found)[kItems]) {
    constexpr int kGroup = kItems / 2;
    TS_UNROLL
    for (int first = 0; first < kItems; first += kGroup) {
      Key keys[kGroup];
      TS_UNROLL
      for (int i = 0; i < kGroup; ++i) keys[i] = shared().elements[first_slot + (first + i) * lanes::kLanes];
      encode_all(pass.digit.as<Key>(), keys);
      TS_UNROLL
      for (int i = 0; i < kGroup; ++i) found[first + i] = 4 * static_cast<u32>(keys[i]);
    }
  }

  template <bool kIsFull>
  TS_DEVICE static void store(const Pass& pass, int length, u32 (&order)[kItems]) {
    const int thread = lanes::opaque(lanes::thread_index());
    const Offsets& start = shared().start;
    const auto put = [&](auto* row, auto from_slot) {
      row = lanes::in_global_memory(lanes::opaque(row));
      TS_UNROLL
      for (int item = 0; item < kItems; ++item) {
        // Its place is found afresh for each result, because registers are short.
        const u32 word = lanes::opaque(order[item]);
        const int slot = item * kThreads + thread;
        if (kIsFull || slot < length) row[shared().shifts[word >> 16] + slot] = from_slot(word & 0xffff);
      }
    };
    if (pass.keys_out != nullptr)
      put(static_cast<Element*>(pass.keys_out) + start.of[Pass::kKeysOut],
          [](u32 slot) { return shared().elements[slot]; });
    if (pass.payload_out == nullptr) return;
    if (pass.payload != nullptr) {
      lanes::finish_copies();
      lanes::barrier();
    }
    with_payload_type(pass.payload_out_bytes, [&]<class Word>(Word /*zero*/) {
      Word* const row = static_cast<Word*>(pass.payload_out) + start.of[Pass::kPayloadOut];
      if constexpr (sizeof(Word) >= 4) {
        const u32 first = shared().tile * kSlots;
        if (pass.payload == nullptr) return put(row, [&](u32 slot) { return first + slot; });
        // Positions are kept in 32 bits between passes.
        if (pass.payload_bytes == 4) return put(row, [](u32 slot) { return staged_payload<u32>()[slot]; });
      }
      if constexpr (sizeof(Word) != 4) put(row, [](u32 slot) { return staged_payload<Word>()[slot]; });
    });
  }
};

template <class Tile>
TS_KERNEL(Tile::kThreads, tuning::kDigitResidentThreads / Tile::kThreads)
scatter_tiles(TS_ARGUMENT Pass pass, i64 first_block) {
  const i64 number = first_block + lanes::block_index();
  const i64 row = quotient(number, pass.tiles);
  Tile::run(pass, row, static_cast<u32>(number - row * pass.tiles));
}

// Integers that are their own digit need not move: a tile of the result is filled from the counts.
static TS_KERNEL(kDigits, 8) fill_tiles(TS_ARGUMENT Pass pass, i64 first_block) {
  auto* const ends = reinterpret_cast<u32*>(lanes::shared_memory());
  const int thread = lanes::thread_index();
  const i64 number = first_block + lanes::block_index();
  const i64 row = quotient(number, pass.groups);
  const u32 span = pass.tile_size << pass.group_bits;
  u32 place = static_cast<u32>(number - row * pass.groups) * span;
  const u32 end = place + lesser(span, pass.length - place);
  u8* const out = static_cast<u8*>(pass.keys_out) + pass.rows.offsets(row).of[Pass::kKeysOut];
  lanes::follow_earlier_kernel();
  const u32 total = pass.total(row);
  ends[thread] = block_exclusive_sum(total, ends + kDigits) + total;
  lanes::barrier();

  constexpr u32 kTogether = sizeof(lanes::Quad);
  const auto digit_at = [&](u32 at) {
    u32 digit = 0;
    TS_UNROLL
    for (u32 step = kDigits / 2; step > 0; step /= 2) digit += ends[digit + step - 1] <= at ? step : 0;
    return digit;
  };
  const auto flip = static_cast<u32>(pass.digit.whole.positive_flip);
  const u32 head = lesser<u32>(lanes::bytes_to_quad(out + place), end - place);
  if (static_cast<u32>(thread) < head) out[place + thread] = static_cast<u8>(digit_at(place + thread) ^ flip);
  for (place += head + thread * kTogether; place < end; place += kDigits * kTogether) {
    u32 digit = digit_at(place);
    if (lesser(ends[digit], end) - place >= kTogether) {
      const u32 word = ((digit ^ flip) & 0xff) * 0x01010101U;
      *reinterpret_cast<lanes::Quad*>(out + place) = {{word, word, word, word}};
      continue;
    }
    for (u32 at = place; at < lesser(place + kTogether, end); ++at) {
      while (ends[digit] <= at) ++digit;
      out[at] = static_cast<u8>(digit ^ flip);
    }
  }
}

}  // namespace ts::gpu::radix_sort
