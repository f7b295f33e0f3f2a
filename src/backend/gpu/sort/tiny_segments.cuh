// Rank sort (Knuth's comparison counting) of one tiny segment for each lane: an element's place is the number
// of those with a lower (key, position). The warp's elements are dealt out evenly rather than by segment, so
// that reads and writes coalesce. Bound by the comparisons.
#pragma once

#include "backend/gpu/elementwise/element_types.cuh"
#include "backend/gpu/sort/tuning.h"

namespace ts::gpu {

template <class Key>
class TinySegments {
  static constexpr int kItems = tuning::kTinyItems;
  static_assert(tuning::kMaxTinySegment <= kItems * lanes::kMinLanes);

 public:
  static size_t shared_bytes(int threads) { return sizeof(Key) * kItems * threads; }

  TS_DEVICE static void sort(const SortRows& row, i64 place, u32 length) {
    // Slots number the warp's elements, and a round takes as many whole segments as fit.
    const u32 end = lanes::warp_inclusive_sum(length);
    const u32 total = lanes::shuffle(end, lanes::kLanes - 1);
    for (u32 first = 0; first < total;) {
      const u32 last = lanes::warp_max(end <= first + kItems * lanes::kLanes ? end : 0);
      sort_round(row, {place - (end - length), end - length, end}, first, last);
      first = last;
    }
  }

 private:
  struct Segment {
    i64 shift;  // From a slot to a place.
    u32 begin;
    u32 end;
  };

  TS_DEVICE static Segment segment_at(u32 slot, const Segment& own) {
    int lane = 0;
    TS_UNROLL
    for (int step = lanes::kLanes / 2; step > 0; step /= 2)
      lane += lanes::shuffle(own.end, lane + step - 1) <= slot ? step : 0;
    const u64 shift = lanes::shuffle(static_cast<u32>(own.shift), lane) |
                      u64{lanes::shuffle(static_cast<u32>(own.shift >> 32), lane)} << 32;
    const u32 ends = lanes::shuffle(own.begin | own.end << 16, lane);
    return {static_cast<i64>(shift), ends & 0xffff, ends >> 16};
  }

  TS_DEVICE static void sort_round(const SortRows& row, const Segment& own, u32 first, u32 last) {
    Key* const keys =
        reinterpret_cast<Key*>(lanes::shared_memory()) + lanes::warp_index() * lanes::kLanes * kItems;
    const auto slot_of = [&](int item) { return first + item * lanes::kLanes + lanes::lane_index(); };
    Segment segments[kItems] = {};
    Key bits[kItems] = {};
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) {
      if (first + item * lanes::kLanes < last) segments[item] = segment_at(slot_of(item), own);
    }
    with_element_type<Key>(row.key_bytes, [&]<class Element>(Element /*zero*/) {
      TS_UNROLL
      for (int item = 0; item < kItems; ++item) {
        if (slot_of(item) < last)
          bits[item] = static_cast<const Element*>(
              row.input)[(segments[item].shift + slot_of(item)) * row.step.of[SortRows::kInput]];
      }
    });
    TS_UNROLL
    for (int item = 0; item < kItems; ++item)
      keys[slot_of(item) - first] = row.codec.as<Key>().encode(bits[item]);
    lanes::warp_sync();

    TS_UNROLL
    for (int item = 0; item < kItems; ++item) {
      if (slot_of(item) >= last) break;
      const Segment& segment = segments[item];
      const u32 at = slot_of(item) - first;
      const Key key = keys[at];
      u32 slot = segment.begin;
      for (u32 other = segment.begin - first; other < segment.end - first; ++other) {
        if constexpr (sizeof(Key) == 4) {
          slot += (u64{keys[other]} << 32 | other) < (u64{key} << 32 | at) ? 1 : 0;
        } else {
          slot += (keys[other] < key) | ((keys[other] == key) & (other < at)) ? 1 : 0;
        }
      }
      const i64 to = segment.shift + slot;
      with_element_type<Key>(row.key_bytes, [&]<class Element>(Element /*zero*/) {
        static_cast<Element*>(row.values)[to * row.step.of[SortRows::kValues]] =
            static_cast<Element>(bits[item]);
      });
      with_index_type(row.index_bytes, [&]<class Index>(Index /*zero*/) {
        static_cast<Index*>(row.indices)[to * row.step.of[SortRows::kIndices]] =
            static_cast<Index>(segment.shift + slot_of(item));
      });
    }
    lanes::warp_sync();
  }
};

}  // namespace ts::gpu
