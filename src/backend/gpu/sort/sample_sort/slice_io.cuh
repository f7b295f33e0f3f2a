// Brings a slice into shared memory, and writes it out in a given order.
//
// The keys go first; the payload then takes their place, so its width costs no shared memory. Loading both at
// once is slower: the shared memory comes out of the first-level cache, which gathering needs.
#pragma once

#include "backend/gpu/elementwise/element_types.cuh"
#include "backend/gpu/sort/counting_sort.cuh"
#include "backend/gpu/sort/sample_sort/run_map.cuh"

namespace ts::gpu::sample_sort {

// Places that follow one another, in the results or in a level's records.
struct Destination {
  void* keys;  // May be null.
  i64 key_step;
  void* payload;
  i64 payload_step;
  int payload_bytes;

  TS_DEVICE static Destination in_records(const Job& job, Records records, i64 place) {
    return {advanced(records.keys, place, job.sort.key_bytes), 1,
            advanced(records.payload, place, job.payload_bytes), 1, job.payload_bytes};
  }

  // Without a result for them, keys that are still to be merged go to the spare records.
  TS_DEVICE static Destination in_results(const Job& job, i64 place, bool needs_keys) {
    const SortRows& sort = job.sort;
    const Offsets at = job.offsets_of(place);
    Destination to = {nullptr, 1, advanced(sort.indices, at.of[SortRows::kIndices], sort.index_bytes),
                      sort.step.of[SortRows::kIndices], sort.index_bytes};
    if (sort.values != nullptr) {
      to.keys = advanced(sort.values, at.of[SortRows::kValues], sort.key_bytes);
      to.key_step = sort.step.of[SortRows::kValues];
    } else if (needs_keys) {
      to.keys = advanced(job.level.to.keys, place, sort.key_bytes);
    }
    return to;
  }

 private:
  TS_DEVICE static void* advanced(void* data, i64 count, int item_bytes) {
    return data == nullptr ? nullptr : static_cast<char*>(data) + count * item_bytes;
  }
};

// kFinishes says whether it writes the results or a level's records. With kPlain it serves only a job that
// is_plain(), in half the code: a kernel that runs once spends much of its time fetching instructions.
template <class Key, int kThreads, int kItems, bool kFinishes, bool kPlain>
class SliceIo {
  using Map = RunMap<kThreads, kItems>;

 public:
  // What is the same for all threads waits here, not in their registers.
  struct Shared {
    Map map;
    Slice slice;
    Destination to;
  };

  TS_DEVICE SliceIo(const Job& job, Shared& shared) : job_(job), shared_(shared) {}

  [[nodiscard]] TS_DEVICE const Slice& slice() const { return shared_.slice; }
  TS_DEVICE static int output_slot(int item) { return item * kThreads + lanes::thread_index(); }

  // Starts to fill this thread's input slots; lanes::finish_copies() and a barrier must follow.
  template <class FindDestination>
  TS_DEVICE void load_keys(const Slice& slice, Key* elements, FindDestination find_destination) const {
    if (lanes::thread_index() == kThreads - 1) {
      shared_.slice = slice;
      shared_.to = find_destination();
    }
    const SortRows& sort = job_.sort;
    const bool reads_words = !kPlain && job_.packs_positions && slice.runs.starts != nullptr;
    const auto with_type = [&](auto body) {
      with_element_type<Key>(reads_words ? 4 : key_bytes(), [&](auto element) { body(element, elements); });
    };
    if (slice.runs.starts == nullptr) {
      const i64 first = job_.offsets_of(slice.place).of[SortRows::kInput];
      load_range(slice.length, sort.input, first, sort.step.of[SortRows::kInput], with_type);
    } else {
      load_runs(slice, true, reads_words ? job_.level.from.payload : job_.level.from.keys, 0, 1, with_type);
    }
  }

  // `order` holds the input slot for each output slot. Overwrites the first 8 bytes a slot of shared memory.
  TS_DEVICE void store(const Key* elements, const u32 (&order)[kItems]) const {
    const Destination& to = shared_.to;
    if constexpr (sizeof(Key) == 4 && !kPlain) {
      if (job_.packs_positions)
        return kFinishes ? store_unpacked(elements, order) : store_packed(elements, order);
    }
    if (to.keys != nullptr) {
      with_element_type<Key>(key_bytes(), [&](auto element) {
        write(static_cast<decltype(element)*>(to.keys), to.key_step,
              [&](int item) { return elements[order[item]]; });
      });
    }
    if (job_.payload_bytes == 0) return;
    if (shared_.slice.runs.starts == nullptr && job_.payload == nullptr) {
      const i64 first = job_.column_of(shared_.slice.place);
      return with_index_type(to.payload_bytes, [&](auto index) {
        using Index = decltype(index);
        write(static_cast<Index*>(to.payload), to.payload_step,
              [&](int item) { return static_cast<Index>(first) + order[item]; });
      });
    }
    if (kPlain || job_.payload_bytes == 4) return move_payload<u32, u32, 1>(order, 0);
    if (job_.payload_bytes == 8) return move_payload<u64, u64, 1>(order, 0);
    if (job_.payload_bytes == 1) return move_payload<u8, u32, 1>(order, 0);
    if (job_.payload_bytes == 2) return move_payload<u16, u32, 1>(order, 0);
    move_payload<u64, u64, 2>(order, 0);
    move_payload<u64, u64, 2>(order, 1);
  }

 private:
  [[nodiscard]] TS_DEVICE int key_bytes() const { return kPlain ? sizeof(Key) : job_.sort.key_bytes; }

  TS_DEVICE void store_packed(const u32* elements, const u32 (&order)[kItems]) const {
    const u32 first = static_cast<u32>(job_.column_of(shared_.slice.place)) % (1 << kWindowBits);
    write(static_cast<u32*>(shared_.to.payload), 1,
          [&](int item) { return (elements[order[item]] << kWindowBits) + first + order[item]; });
  }

  TS_DEVICE void store_unpacked(const u32* elements, const u32 (&order)[kItems]) const {
    const Destination& to = shared_.to;
    u32 words[kItems];
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) words[item] = elements[order[item]];
    const auto key_of = [&](int item) { return words[item] >> kWindowBits; };
    if (to.keys != nullptr) {
      job_.sort.key_bytes == 2 ? write(static_cast<u16*>(to.keys), to.key_step, key_of)
                               : write(static_cast<u8*>(to.keys), to.key_step, key_of);
    }
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) words[item] %= 1 << kWindowBits;
    TS_NO_UNROLL
    for (int window = 1; window << kWindowBits < job_.sort.length; ++window) {
      const int first_slot = shared_.map.first_slot_of_window(window);
      TS_UNROLL
      for (int item = 0; item < kItems; ++item)
        words[item] += static_cast<int>(order[item]) >= first_slot ? 1 << kWindowBits : 0;
    }
    with_index_type(to.payload_bytes, [&](auto index) {
      write(static_cast<decltype(index)*>(to.payload), to.payload_step,
            [&](int item) { return words[item]; });
    });
  }

  // Copies *address_of(item) to each slot in [begin, end).
  template <class Stored, bool kFromStart = true, class Held, class AddressOf>
  TS_DEVICE static void copy(Held* to, int first_slot, int begin, int end, AddressOf address_of) {
    const auto is_wanted = [&](int item) {
      return (kFromStart || item * lanes::kLanes >= begin - first_slot) &&
             item * lanes::kLanes < end - first_slot;
    };
    to += first_slot;
    if constexpr (sizeof(Stored) == sizeof(Held)) {
      TS_UNROLL
      for (int item = 0; item < kItems; ++item) {
        const Stored* from = address_of(item);
        if (is_wanted(item)) lanes::start_copy(to + item * lanes::kLanes, from);
      }
    } else {
      Held values[kItems];
      TS_UNROLL
      for (int item = 0; item < kItems; ++item) {
        const Stored* from = address_of(item);
        values[item] = is_wanted(item) ? *from : 0;
      }
      TS_UNROLL
      for (int item = 0; item < kItems; ++item) {
        if (is_wanted(item)) to[item * lanes::kLanes] = values[item];
      }
    }
  }

  // `with_type(body)` calls body(a zero of the stored type, where the slots are).
  template <class WithType>
  TS_DEVICE static void load_range(int length, const void* data, i64 first, i64 step, WithType with_type) {
    const int first_slot = first_input_slot<kItems>();
    with_type([&](auto type, auto* to) {
      using Stored = decltype(type);
      const Stored* from = static_cast<const Stored*>(data) + first + first_slot * step;
      if (kPlain || step == 1)
        return copy<Stored>(to, first_slot, 0, length, [&](int item) { return from + item * lanes::kLanes; });
      from -= lanes::kLanes * step;
      copy<Stored>(to, first_slot, 0, length, [&](int /*item*/) { return from += lanes::kLanes * step; });
    });
  }

  // Each record has `parts` of the stored type.
  template <class WithType>
  TS_DEVICE void load_runs(const Slice& slice, bool are_keys, const void* data, int part, int parts,
                           WithType with_type) const {
    Map& map = shared_.map;
    const int length = slice.length;
    int begin = -static_cast<int>(slice.skipped);
    TS_NO_UNROLL
    for (u32 first_run = 0; begin < length; first_run += kThreads) {
      if (are_keys || first_run > 0 || !map.is_whole()) {
        if (!are_keys || first_run > 0) lanes::barrier();
        map.build(job_, slice, first_run, begin);
      }
      const int first_slot = first_input_slot<kItems>();
      const i64 place = slice.runs.first_tile_place + i64{first_run} * job_.tile_size + first_slot;
      int deltas[kItems];
      map.find(first_slot, deltas);
      const int end = map.end();
      with_type([&](auto type, auto* to) {
        using Stored = decltype(type);
        const Stored* from =
            lanes::in_global_memory(lanes::opaque(static_cast<const Stored*>(data) + place * parts + part));
        copy<Stored, false>(to, first_slot, begin, end, [&](int item) {
          return from + i64{lanes::opaque(deltas[item])} * parts + item * lanes::kLanes * parts;
        });
      });
      begin = end;
    }
  }

  template <class Stored, class Held, int kParts>
  TS_DEVICE void move_payload(const u32 (&order)[kItems], int part) const {
    const Slice& slice = shared_.slice;
    auto* const staged = reinterpret_cast<Held*>(lanes::shared_memory());
    const auto with_type = [&](auto body) { body(Stored{}, staged); };
    lanes::barrier();
    if (slice.runs.starts == nullptr) {
      const i64 step = job_.payload_step * kParts;
      load_range(slice.length, job_.payload, slice.place * step + part, step, with_type);
    } else {
      load_runs(slice, false, job_.level.from.payload, part, kParts, with_type);
    }
    lanes::finish_copies();
    lanes::barrier();
    const Destination& to = shared_.to;
    const auto value_of = [&](int item) { return staged[lanes::opaque(order[item])]; };
    if (sizeof(Stored) == 4 && to.payload_bytes == 8)
      return write(static_cast<u64*>(to.payload), to.payload_step, value_of);
    write(static_cast<Stored*>(to.payload) + part, to.payload_step * kParts, value_of);
  }

  template <class Stored, class ValueOf>
  TS_DEVICE void write(Stored* to, i64 step, ValueOf value_of) const {
    const int thread = lanes::opaque(lanes::thread_index());
    const int reach = shared_.slice.length - thread;
    to = lanes::in_global_memory(to) + thread * step;
    const auto write_all = [&](i64 stride) {
      constexpr int kGroup = lesser(kItems, 8);
      TS_UNROLL
      for (int first = 0; first < kItems; first += kGroup) {
        Stored values[kGroup];
        TS_UNROLL
        for (int i = 0; i < kGroup; ++i) values[i] = static_cast<Stored>(value_of(first + i));
        TS_UNROLL
        for (int i = 0; i < kGroup; ++i, to += stride) {
          if ((first + i) * kThreads < reach) *to = values[i];
        }
      }
    };
    kPlain || step == 1 ? write_all(kThreads) : write_all(kThreads * step);
  }

  const Job& job_;
  Shared& shared_;
};

}  // namespace ts::gpu::sample_sort
