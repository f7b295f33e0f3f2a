// Brings a slice into shared memory, and writes it out in a given order.
//
// A bit for each slot says whether a run begins there, so counting bits tells a slot its run. The keys go
// first; the payload then takes their place, so its width costs no shared memory.
#pragma once

#include "backend/gpu/block/scan.cuh"
#include "backend/gpu/elements.cuh"
#include "backend/gpu/split/work.h"

namespace ts::gpu::split {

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

template <class Key, int kThreads, int kItems>
class SliceIo {
  static constexpr int kSlots = kThreads * kItems;
  static constexpr int kHeadWords = kSlots / 32;
  // One scan sums the runs' lengths and, above them, counts the runs that are not empty.
  static constexpr int kLengthBits = 23;
  static_assert(kThreads <= 1 << (32 - kLengthBits) && kHeadWords <= kThreads);

 public:
  struct alignas(16) Shared {
    u32 heads[kHeadWords];
    i64 leaps[kThreads];  // From a slot to its element's place, for each run.
    u32 warp_sums[lanes::kMaxWarps];
    int end;
  };

  TS_DEVICE SliceIo(const Job& job, const Slice& slice, Shared& shared)
      : job_(job), slice_(slice), shared_(shared) {}

  // Input order runs through a warp's lanes, then its items, then the warps.
  TS_DEVICE static int input_slot(int item) {
    return (lanes::warp_index() * kItems + item) * lanes::kLanes + lanes::lane_index();
  }
  TS_DEVICE static int output_slot(int item) { return item * kThreads + lanes::thread_index(); }

  // Each thread fills its own input slots.
  TS_DEVICE void load_keys(Key* elements) {
    const bool in_input = slice_.runs.starts == nullptr;
    const i64 first = in_input ? job_.offsets_of(slice_.place).of[SortRows::kInput] : 0;
    with_element_type<Key>(job_.sort.key_bytes, [&](auto element) {
      using Element = decltype(element);
      if (in_input) {
        copy_stretch(static_cast<const Element*>(job_.sort.input) + first, job_.sort.step.of[SortRows::kInput],
                     elements);
      } else {
        copy_runs<1>(static_cast<const Element*>(job_.level.from.keys), elements);
      }
    });
  }

  // `order` holds the input slot for each output slot. Overwrites 8 bytes a slot at the start of shared memory.
  TS_DEVICE void store(const Key* elements, const u32 (&order)[kItems], const Destination& to) {
    if (to.keys != nullptr) {
      with_element_type<Key>(job_.sort.key_bytes, [&](auto element) {
        write(static_cast<decltype(element)*>(to.keys), to.key_step,
              [&](int item) { return elements[order[item]]; });
      });
    }
    if (job_.payload_bytes == 0) return;
    if (slice_.runs.starts == nullptr && job_.payload == nullptr) {
      const i64 first = job_.column_of(slice_.place);
      return with_index_type(to.payload_bytes, [&](auto index) {
        using Index = decltype(index);
        write(static_cast<Index*>(to.payload), to.payload_step,
              [&](int item) { return static_cast<Index>(first) + order[item]; });
      });
    }
    switch (job_.payload_bytes) {
      case 1: return move_payload<u8, 1>(order, to);
      case 2: return move_payload<u16, 1>(order, to);
      case 4: return move_payload<u32, 1>(order, to);
      case 8: return move_payload<u64, 1>(order, to);
      default: return move_payload<u64, 2>(order, to);
    }
  }

 private:
  template <class Part, int kParts>
  TS_DEVICE void move_payload(const u32 (&order)[kItems], const Destination& to) {
    auto* staged = reinterpret_cast<Part*>(lanes::shared_memory());
    TS_NO_UNROLL
    for (int part = 0; part < kParts; ++part) {
      lanes::barrier();
      if (slice_.runs.starts == nullptr) {
        const i64 step = job_.payload_step * kParts;
        copy_stretch(static_cast<const Part*>(job_.payload) + slice_.place * step + part, step, staged);
      } else {
        copy_runs<kParts>(static_cast<const Part*>(job_.level.from.payload) + part, staged);
      }
      lanes::barrier();
      const auto value_of = [&](int item) { return staged[order[item]]; };
      if (sizeof(Part) == 4 && to.payload_bytes == 8) {
        write(static_cast<u64*>(to.payload), to.payload_step, value_of);
      } else {
        write(static_cast<Part*>(to.payload) + part, to.payload_step * kParts, value_of);
      }
    }
  }

  template <class Stored, class ValueOf>
  TS_DEVICE void write(Stored* to, i64 step, ValueOf value_of) const {
    const int reach = slice_.length - lanes::thread_index();
    to += lanes::thread_index() * step;
    if (step == 1) {
      Stored values[kItems];
      TS_UNROLL
      for (int item = 0; item < kItems; ++item) values[item] = static_cast<Stored>(value_of(item));
      TS_UNROLL
      for (int item = 0; item < kItems; ++item) {
        if (item * kThreads < reach) to[item * kThreads] = values[item];
      }
      return;
    }
    TS_UNROLL
    for (int item = 0; item < kItems; ++item, to += kThreads * step) {
      if (item * kThreads < reach) *to = static_cast<Stored>(value_of(item));
    }
  }

  template <class Stored, class Held>
  TS_DEVICE void copy_stretch(const Stored* from, i64 step, Held* to) const {
    const int reach = slice_.length - input_slot(0);
    from += input_slot(0) * step;
    if (step != 1) {
      for (int i = 0; i < lesser(reach, kItems * lanes::kLanes); i += lanes::kLanes)
        to[input_slot(0) + i] = from[i * step];
      return;
    }
    Stored values[kItems];
    TS_UNROLL
    for (int item = 0; item < kItems; ++item)
      values[item] = item * lanes::kLanes < reach ? from[item * lanes::kLanes] : 0;
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) to[input_slot(item)] = values[item];
  }

  template <int kParts, class Stored, class Held>
  TS_DEVICE void copy_runs(const Stored* from, Held* to) {
    from += (slice_.runs.first_tile_place + input_slot(0)) * kParts;
    TS_NO_UNROLL
    for (u32 first_run = 0, begin = 0; begin < static_cast<u32>(slice_.length); first_run += kThreads) {
      if (!all_mapped_) map_runs(first_run, begin);
      const u32 count = shared_.end - begin;
      all_mapped_ = count == static_cast<u32>(slice_.length) && first_run == 0;
      const auto is_mapped = [&](int item) { return input_slot(item) - begin < count; };

      const int first_word = lanes::warp_index() * kItems * lanes::kLanes / 32;
      u32 earlier = 0;
      TS_UNROLL
      for (int word = 0; word < kHeadWords; word += lanes::kLanes) {
        if (word + lanes::lane_index() < first_word)
          earlier += lanes::popcount(shared_.heads[word + lanes::lane_index()]);
      }
      const i64* leaps = shared_.leaps + lanes::warp_sum(earlier) - 1;
      const auto* heads = reinterpret_cast<const lanes::Mask*>(shared_.heads) + lanes::warp_index() * kItems;
      Stored values[kItems];
      TS_UNROLL
      for (int item = 0; item < kItems; ++item) {
        const int run = lanes::popcount(heads[item] & (lanes::lanes_below() * 2 + 1));
        values[item] = is_mapped(item) ? from[(leaps[run] + item * lanes::kLanes) * kParts] : 0;
        leaps += lanes::popcount(heads[item]);
      }
      TS_UNROLL
      for (int item = 0; item < kItems; ++item) {
        if (is_mapped(item)) to[input_slot(item)] = values[item];
      }
      begin += count;
      if (!all_mapped_) lanes::barrier();
    }
  }

  // Maps one run for each thread to the slots from `begin` on.
  TS_DEVICE void map_runs(u32 first_run, u32 begin) {
    const Runs& runs = slice_.runs;
    const u32 run = first_run + lanes::thread_index();
    u32 start = 0;
    u32 length = 0;
    if (run < runs.count) {
      start = runs.starts[run] + (run == 0 ? slice_.skipped : 0);
      length = (runs.starts + runs.ends_offset)[run] - start;
    }
    if (lanes::thread_index() < kHeadWords) shared_.heads[lanes::thread_index()] = 0;
    const u32 before = block_exclusive_sum(length + (length > 0 ? 1U << kLengthBits : 0), shared_.warp_sums);
    const u32 slot = begin + before % (1U << kLengthBits);
    if (length > 0 && slot < static_cast<u32>(slice_.length)) {
      const i64 place = i64{run} * job_.tile_size + start;
      shared_.leaps[before >> kLengthBits] = place - slot;
      lanes::atomic_add(&shared_.heads[slot / 32], 1U << slot % 32);
      prefetch_payload(runs.first_tile_place + place, lesser(length, slice_.length - slot));
    }
    if (lanes::thread_index() == kThreads - 1) shared_.end = lesser<int>(slot + length, slice_.length);
    lanes::barrier();
  }

  TS_DEVICE void prefetch_payload(i64 place, u32 count) const {
    if (!(job_.flags & 1) || job_.payload_bytes == 0) return;
    const char* payload = static_cast<const char*>(job_.level.from.payload) + place * job_.payload_bytes;
    const u32 bytes = count * job_.payload_bytes;
    for (u32 at = 0; at < lesser(bytes, 512U); at += 128) lanes::prefetch(payload + at);
    lanes::prefetch(payload + bytes - 1);
  }

  const Job& job_;
  const Slice& slice_;
  Shared& shared_;
  bool all_mapped_ = false;
};

}  // namespace ts::gpu::split
