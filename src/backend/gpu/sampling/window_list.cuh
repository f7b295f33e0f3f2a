// The last pass of a cluster over a row of logits, once a narrow window holds its cut. It gives the leader a
// list of the window's tokens, and for each tile the mass of those before the window. The leader then finds
// the cut, and adds the window's part to those sums.
#pragma once

#include "backend/gpu/sampling/grouped_logits.cuh"

namespace ts::gpu {

template <class Raw>
class WindowList {
 public:
  static constexpr u64 kOverflowed = ~u64{0};

  TS_DEVICE WindowList(const GroupedLogits<Raw>& logits, Window window)
      : logits_(logits), row_(logits.row), scratch_(GroupMemory::scratch()), window_(window) {}

  // The list is in no order. Above its mass, each tile's sum counts its tokens in the window. Returns the
  // range of the keys that this thread has found there.
  [[nodiscard]] TS_DEVICE Extremes<u32> fill() const {
    const Cluster& cluster = logits_.cluster;
    Extremes<u32> keys = {~0U, 0};
    for_each_own_group(cluster, row_.groups(), [&](u32 group) {
      const u32 next = group + cluster.blocks * lanes::block_threads();
      if (next < row_.groups() && logits_.reaches(next, window_.high)) row_.prefetch(next);
      u64 sum = 0;
      if (logits_.reaches(group, window_.high)) {
        float words[kGroup];
        row_.load(group, words);
        const u32 earlier = logits_.before(window_.low, group, words);
        const u32 inside = logits_.before(window_.high + 1, group, words) & ~earlier;
        if (inside != 0) add(group, inside, words, keys);
        sum = mass_of(group, earlier, words) + (u64{count_of(inside)} << kTileMassBits);
      }
      logits_.put_tile_sum(group, sum);
    });
    if (!cluster.is_leader()) give_to_leader();
    cluster.barrier();
    return keys;
  }

  // For the leader: the position at which the weights reach the goal, unless the list has overflowed.
  template <class Weigh>
  TS_DEVICE u64 find_cut(Goal goal, Weigh weigh) const {
    const u32 size = scratch_.list_size;
    u64 cut = kOverflowed;
    if (size <= logits_.memory.capacity()) {
      logits_.for_each_tile([](u32 /*tile*/, Bin& sum) { sum = Bin::of(mass_in(sum)); });
      const auto for_each = [&](auto visit) { for_each_listed(size, visit); };
      cut = WeightedSelect{window_, goal}.find_cut(scratch_.histogram, for_each, weigh);
      for_each([&](u64 position) {
        if (position <= cut)
          logits_.memory.tile_sums()[place_at(position) / kGroup / lanes::kLanes].add(
              kept_mass(key_at(position)));
      });
    }
    lanes::barrier();
    if (lanes::thread_index() == 0) scratch_.list_size = 0;
    lanes::barrier();
    return cut;
  }

  // For the leader, if all of the window's tokens have this key: the position of the last of the first
  // `ties`.
  [[nodiscard]] TS_DEVICE u64 cut_among_ties(u32 key, u64 ties) const {
    using namespace lanes;
    u32 own = 0;
    logits_.for_each_tile([&](u32 /*tile*/, Bin sum) { own += count_in(sum); });
    const WideSums counts = block_sums(own, scratch_.sums[0]);
    i64 rest = static_cast<i64>(lesser(ties, counts.total) - counts.before);
    logits_.for_each_tile([&](u32 tile, Bin& sum) {
      const i64 count = count_in(sum);
      if (rest > 0 && rest <= count) scratch_.last_tie = {tile, static_cast<u32>(rest)};
      sum = Bin::of(mass_in(sum) + lesser(greater<i64>(rest, 0), count) * kept_mass(key));
      rest -= count;
    });
    barrier();
    // Every warp reads that tile again.
    const u32 group = scratch_.last_tie.tile * kLanes + lane_index();
    float words[kGroup];
    row_.load(group, words);
    u32 inside = logits_.within(window_, group, words);
    u32 place = 0;
    for (u32 earlier = warp_inclusive_sum(count_of(inside)) - count_of(inside);
         inside != 0 && earlier < scratch_.last_tie.count; ++earlier, inside &= inside - 1)
      place = group * kGroup + trailing_zeros(inside);
    return position_of(key, warp_max(place));
  }

 private:
  TS_DEVICE static u32 count_of(u32 subset) { return lanes::popcount(subset); }
  TS_DEVICE static u32 count_in(Bin sum) { return static_cast<u32>(sum.value() >> kTileMassBits); }
  TS_DEVICE static u64 mass_in(Bin sum) { return sum.value() % (u64{1} << kTileMassBits); }
  [[nodiscard]] TS_DEVICE u32 kept_mass(u32 key) const { return logits_.after_min_p(logits_.mass_of(key)); }

  [[nodiscard]] TS_DEVICE u64 mass_of(u32 group, u32 subset, const float (&words)[kGroup]) const {
    constexpr u32 kMostReadAgain = 10;  // More are quicker to take from the registers, all at once.
    const auto mass = [&](float logit) { return logits_.after_min_p(logits_.scales.mass(logit)); };
    u64 sum = 0;
    if (count_of(subset) > kMostReadAgain) {
      TS_UNROLL
      for (int i = 0; i < kGroup; ++i)
        sum += mass((subset >> i & 1) != 0 ? words[i] : LogitOrder::last_word());
      return sum;
    }
    for (; subset != 0; subset &= subset - 1)
      sum += mass(row_.word_of(row_.bits_at(group * kGroup + lanes::trailing_zeros(subset))));
    return sum;
  }

  // Adds some of a group's tokens to this block's list, and their keys to a range.
  TS_DEVICE void add(u32 group, u32 subset, const float (&words)[kGroup], Extremes<u32>& keys) const {
    const auto widen = [&](u32 key) { keys = {lesser(keys.low, key), greater(keys.high, key)}; };
    u32 slot = lanes::atomic_add(&scratch_.list_size, count_of(subset));
    if (slot + count_of(subset) <= logits_.memory.capacity()) {
      return row_.for_each(group, subset, [&](u64 position) {
        GroupMemory::list()[slot++] = position;
        widen(key_at(position));
      });
    }
    TS_UNROLL
    for (int i = 0; i < kGroup; ++i) {
      if ((subset >> i & 1) != 0) widen(logits_.order().key(words[i]));
    }
  }

  // All at once, since each access to another block is slow.
  TS_DEVICE void give_to_leader() const {
    using namespace lanes;
    barrier();
    const u32 size = scratch_.list_size;
    if (thread_index() == 0)
      scratch_.list_start = atomic_add(logits_.cluster.in_leader(&scratch_.list_size), size);
    barrier();
    const u32 start = scratch_.list_start;
    u64* const list = GroupMemory::list();
    for (u32 slot = thread_index(); slot < size && start + size <= logits_.memory.capacity();
         slot += block_threads())
      logits_.cluster.in_leader(list)[start + slot] = list[slot];
    if (thread_index() == 0) scratch_.list_size = 0;
  }

  const GroupedLogits<Raw>& logits_;
  const typename GroupedLogits<Raw>::Row& row_;
  GroupMemory::Scratch& scratch_;
  Window window_;
};

}  // namespace ts::gpu
