// The one read of Floyd and Rivest's (1975) selection. Sorted keys from a sample, the cuts, divide a row's
// keys into classes: 2i for those between cuts i - 1 and i, and 2i + 1 for the copies of cut i. A block
// counts each class in its span of the row, and appends the keys of the classes around the wanted ranks to
// lists. Each warp collects those in shared memory first, so that all its lanes have one to write. Memory
// bandwidth limits its speed, or with many cuts the search among them.
#pragma once

#include "backend/gpu/statistics/brackets.cuh"

namespace ts::gpu {

inline constexpr int kReadThreads = 128;
inline constexpr u32 kReadTile = kReadThreads * kSelectItems;

template <class Key>
class CountAndList {
  static constexpr int kHalf = kSelectItems / 2;  // A warp has room to stage half of its items.

 public:
  struct Memory {
    Key cuts[Classes::kCuts];
    u32 counts[2 * Classes::kCuts];
    u32 list_start[Classes::kCuts + 1];
    // For each warp and list: how many keys it adds, and then the place of the first.
    u32 listing[kReadThreads / lanes::kMinLanes][Classes::kCuts];
    Key staged_keys[kReadThreads * kHalf];
    u32 staged_places[kReadThreads * kHalf];
  };

  TS_DEVICE CountAndList(const BracketJob& job, i64 row_number)
      : job_(job),
        row_number_(row_number),
        row_(job.row, job.row.row_start(row_number), job.row.length),
        classes_(job.classes_of(row_number)) {}

  TS_DEVICE void run(u32 span) {
    const int thread = lanes::thread_index();
    if (thread < cuts()) memory().cuts[thread] = static_cast<Key>(classes_.cuts[thread]);
    if (thread <= cuts()) memory().list_start[thread] = classes_.list_start[thread];
    if (thread < 2 * cuts()) memory().counts[thread] = 0;
    const bool is_thin = classes_.is_one_thin_bracket;
    const u32 top_class = classes_.top;
    lanes::barrier();

    const u32 end = static_cast<u32>(lesser<u64>(u64{span + 1} * job_.span_length, row_.end()));
    is_thin ? read_around_one_bracket(span * job_.span_length, end, top_class)
            : read_and_search(span * job_.span_length, end, top_class);
    lanes::barrier();
    if (thread >= 2 * cuts()) return;
    if (memory().counts[thread] != 0) lanes::atomic_add(classes_.totals + thread, memory().counts[thread]);
    if (thread % 2 == 1) job_.copies_of(row_number_, thread / 2)[span] = memory().counts[thread];
  }

 private:
  TS_DEVICE static Memory& memory() { return *reinterpret_cast<Memory*>(lanes::shared_memory()); }
  TS_DEVICE static int first_staged() { return lanes::warp_index() * lanes::kLanes * kHalf; }
  [[nodiscard]] TS_DEVICE int cuts() const { return 1 << job_.level_count; }
  [[nodiscard]] TS_DEVICE static bool has_list(u32 cut) {
    return memory().list_start[cut + 1] != memory().list_start[cut];
  }

  // Padding gets the greatest key, which is never listed. Adding a negative number takes it off that count.
  TS_DEVICE void load(u32 first, Key (&keys)[kSelectItems], u32 top_class) const {
    const u32 present = load_striped<Reading::kOnce>(row_, first, keys);
    encode_all(job_.row.codec.as<Key>(), keys);
    if (present == (1U << kSelectItems) - 1) return;
    TS_UNROLL
    for (int i = 0; i < kSelectItems; ++i)
      keys[i] = (present >> i & 1) != 0 ? keys[i] : static_cast<Key>(job_.nan_key());
    lanes::atomic_add(memory().counts + top_class, lanes::popcount(present) - kSelectItems);
  }

  // Finds each key's class, by a binary search among the cuts.
  template <int kCount>
  TS_DEVICE static void classify(int cut_count, const Key (&keys)[kCount], u32 (&found)[kCount]) {
    constexpr u32 kBytes = sizeof(Key);
    TS_UNROLL
    for (u32& offset : found) offset = 0;
    TS_NO_UNROLL
    for (u32 step = cut_count / 2 * kBytes; step >= kBytes; step /= 2) {
      const Key* const probed = &at_offset(memory().cuts, step - kBytes);
      TS_UNROLL
      for (int i = 0; i < kCount; ++i) found[i] += at_offset(probed, found[i]) < keys[i] ? step : 0;
    }
    TS_UNROLL
    for (int i = 0; i < kCount; ++i)
      found[i] = found[i] / (kBytes / 2) + (at_offset(memory().cuts, found[i]) == keys[i] ? 1 : 0);
  }

  // For one wanted rank: two comparisons settle most keys, and only those in its bracket are searched.
  TS_DEVICE void read_around_one_bracket(u32 first, u32 end, u32 top_class) {
    const Key low = memory().cuts[0];
    const Key width = memory().cuts[top_class / 2 - 1] - low;
    const auto top = static_cast<Key>(job_.nan_key());
    u32 below = 0;
    u32 tops = 0;
    u32 outside = 0;
    TS_NO_UNROLL
    for (; first < end; first += kReadTile) {
      Key keys[kSelectItems];
      load(first, keys, top_class);
      u32 wanted = 0;
      Key greatest = 0;
      TS_UNROLL
      for (int i = 0; i < kSelectItems; ++i) {
        if (keys[i] < low) ++below;
        if (keys[i] - low <= width) wanted |= 1U << i;
        greatest = greater(greatest, keys[i]);
      }
      if (greatest == top) {
        TS_UNROLL
        for (const Key key : keys) tops += key == top ? 1 : 0;
      }
      outside += kSelectItems - lanes::popcount(wanted);
      stage(first, keys, wanted);
    }
    list_staged();
    const u32 sums[] = {lanes::warp_sum(below), lanes::warp_sum(outside - below - tops),
                        lanes::warp_sum(tops)};
    if (lanes::lane_index() != 0) return;
    lanes::atomic_add(memory().counts, sums[0]);
    lanes::atomic_add(memory().counts + top_class - 1, sums[1]);
    lanes::atomic_add(memory().counts + top_class, sums[2]);
  }

  TS_DEVICE void read_and_search(u32 first, u32 end, u32 top_class) {
    u64 listed_cuts = 0;
    for (int cut = 0; cut < cuts(); ++cut) listed_cuts |= u64{has_list(cut)} << cut;
    TS_NO_UNROLL
    for (; first < end; first += kReadTile) {
      Key keys[kSelectItems];
      load(first, keys, top_class);
      u32 found[kSelectItems];
      classify(cuts(), keys, found);
      u32 wanted = 0;
      TS_UNROLL
      for (int i = 0; i < kSelectItems; ++i) {
        const u32 is_listed = static_cast<u32>(listed_cuts >> found[i] / 2) & ~found[i] & 1;
        wanted |= is_listed << i;
        if (is_listed == 0) lanes::atomic_add(memory().counts + found[i], 1);
      }
      stage(first, keys, wanted);
    }
    list_staged();
  }

  // Collects the keys that have a bit in `wanted`. They are counted when they are listed.
  TS_DEVICE void stage(u32 first, const Key (&keys)[kSelectItems], u32 wanted) {
    // One sum across the warp serves both halves of the items, with 16 bits for each.
    const u32 own = lanes::popcount(wanted & ((1U << kHalf) - 1)) | lanes::popcount(wanted >> kHalf) << 16;
    const u32 through = lanes::warp_inclusive_sum(own);
    const u32 totals = lanes::shuffle(through, lanes::kLanes - 1);
    TS_UNROLL
    for (int half = 0; half < 2; ++half) {
      const u32 total = totals >> 16 * half & 0xffff;
      if (staged_ + total > lanes::kLanes * kHalf) list_staged();
      u32 slot = first_staged() + staged_ + ((through - own) >> 16 * half & 0xffff);
      TS_UNROLL
      for (int i = half * kHalf; i < (half + 1) * kHalf; ++i) {
        if ((wanted >> i & 1) == 0) continue;
        memory().staged_keys[slot] = keys[i];
        if (job_.listed_columns != nullptr) memory().staged_places[slot] = striped_place(first, i);
        ++slot;
      }
      staged_ += total;
    }
  }

  TS_DEVICE void list_staged() {
    list_keys(job_, row_number_, row_.skew(), staged_);
    staged_ = 0;
  }

  // Counts the warp's staged keys, and appends each that has a list to it.
  TS_DEVICE_COLD static void list_keys(const BracketJob& job, i64 row_number, u32 skew, u32 staged) {
    using namespace lanes;
    const int cut_count = 1 << job.level_count;
    u32* const listing = memory().listing[warp_index()];
    for (int cut = lane_index(); cut < cut_count; cut += kLanes) listing[cut] = 0;
    warp_sync();
    Key keys[kHalf];
    u32 found[kHalf];
    TS_UNROLL
    for (int i = 0; i < kHalf; ++i)
      keys[i] = i * kLanes + lane_index() < static_cast<int>(staged)
                    ? memory().staged_keys[first_staged() + i * kLanes + lane_index()]
                    : 0;
    classify(cut_count, keys, found);
    // From here on, `found` has each key's list, and its place among the warp's keys of that list.
    constexpr u32 kNotListed = ~0U;
    TS_UNROLL
    for (int i = 0; i < kHalf; ++i) {
      const bool is_real = i * kLanes + lane_index() < static_cast<int>(staged);
      if (is_real) atomic_add(memory().counts + found[i], 1);
      const u32 cut = found[i] / 2;
      found[i] = is_real && found[i] % 2 == 0 && has_list(cut) ? cut << 16 | atomic_add(listing + cut, 1)
                                                               : kNotListed;
    }
    warp_sync();
    for (int cut = lane_index(); cut < cut_count; cut += kLanes) {
      if (listing[cut] != 0) listing[cut] = atomic_add(job.classes_of(row_number).listed + cut, listing[cut]);
    }
    warp_sync();
    TS_UNROLL
    for (int i = 0; i < kHalf; ++i) {
      if (found[i] == kNotListed) continue;
      const u32 cut = found[i] >> 16;
      const u32 place = listing[cut] + (found[i] & 0xffff);
      // A list that overflows has a count above its room, and is not used.
      if (place >= memory().list_start[cut + 1] - memory().list_start[cut]) continue;
      const i64 slot = row_number * job.plan.capacity + memory().list_start[cut] + place;
      static_cast<Key*>(job.listed_keys)[slot] = keys[i];
      if (job.listed_columns != nullptr)
        job.listed_columns[slot] = memory().staged_places[first_staged() + i * kLanes + lane_index()] - skew;
    }
    warp_sync();
  }

  const BracketJob& job_;
  i64 row_number_;
  ChunkedRow<Key> row_;
  Classes& classes_;
  u32 staged_ = 0;  // The same for the whole warp.
};

template <class Key>
TS_KERNEL(kReadThreads, sizeof(Key) == 4 ? 8 : 5)
count_and_list(TS_ARGUMENT BracketJob job, i64 first_block) {
  const i64 block = first_block + lanes::block_index();
  const i64 row_number = quotient(block, job.spans);
  CountAndList<Key> work(job, row_number);
  lanes::follow_earlier_kernel();
  work.run(static_cast<u32>(block - row_number * job.spans));
}

}  // namespace ts::gpu
