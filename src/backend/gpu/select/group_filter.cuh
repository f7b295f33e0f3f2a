// Lists the few elements of a row among which its first k lie, in one launch. A cluster reads the row, and
// keeps the least key of each group of 16: the delegates of Dr. Top-k (Gaihre et al., 2021). The k groups
// with the least of those hold the first k elements, so the cluster's first block, the leader, reads only
// about k groups again.
//
// A "place" is an element's index, give or take the row's alignment, and its "position" is one number with
// its key above its place. So positions are in the order of a stable sort.
#pragma once

#include "backend/gpu/select/group_memory.cuh"
#include "backend/gpu/select/grouped_row.cuh"

namespace ts::gpu {

template <class Row>
class GroupFilter {
 public:
  // Keys after `last_key` are never chosen.
  TS_DEVICE GroupFilter(const Row& row, const GroupMemory& memory, u32 last_key)
      : row_(row), memory_(memory), histogram_(memory.scratch().histogram), last_key_(last_key) {}

  // Stores the minima of this block's groups, here and in the leader, and returns this thread's least. It
  // calls `meanwhile()` while the first reads are on their way. A cluster barrier must follow.
  template <class Meanwhile>
  TS_DEVICE u32 find_minima(const Cluster& cluster, Meanwhile meanwhile) const {
    using namespace lanes;
    const u32 own_group = (warp_index() * cluster.blocks + cluster.rank) * kLanes + lane_index();
    row_.prefetch(own_group);
    row_.prefetch(own_group + cluster.blocks * block_threads());
    histogram_.clear();
    // The leader's shared memory may be written only once it has started.
    if (cluster.blocks > 1) cluster_barrier();
    meanwhile();
    u32 least = kNoKey;
    for_each_own_group(cluster, row_.groups(), [&](u32 group) {
      typename Row::Word words[kGroup];
      row_.load(group, words);
      auto best = row_.order().last_word();
      TS_UNROLL
      for (const auto word : words) best = row_.order().better(best, word);
      const u32 key = row_.order().key(best) <= last_key_ ? row_.order().key(best) : kNoKey;
      least = lesser(least, key);
      memory_.minima()[group] = key;
      if (!cluster.is_leader()) cluster.in_leader(memory_.minima())[group] = key;
    });
    return least;
  }

  struct Listed {
    u32 size;
    WeightedSelect select;  // What is left of finding the k-th among them.
  };

  // For the leader. Lists the positions of the candidates in index order. `k` is at most half the capacity.
  TS_DEVICE Listed list_candidates(u32 k) {
    WeightedSelect select = {bound_by_minima(k), {.weight = k}};
    const u32 groups = choose_groups(select.window, k);
    for (;;) {
      const u32 size = list_through(groups, select.window.high);
      if (size <= memory_.capacity()) return {size, select};
      lanes::report_fallback("radix_select");
      if (select.window.low == select.window.high) return {0, select};  // Only if the caller races with this.
      const auto for_each = [&](auto visit) {
        for (u32 slot = lanes::thread_index(); slot < groups; slot += lanes::block_threads()) {
          const u32 group = memory_.chosen_groups()[slot];
          row_.for_each(group, row_.find_keys(group, select.window), visit);
        }
      };
      const bool ends_at_kth = select.narrow(histogram_, for_each, One{});
      if (ends_at_kth) select = {{select.window.high, select.window.high}, {.weight = 1}};
    }
  }

  // A position that the first k reach up to, and no other element.
  TS_DEVICE u64 find_cut(Listed listed, u32 k) const {
    if (listed.size <= k) return listed.select.window.high;
    return find_listed_cut(listed.size, listed.select, One{}, memory_.scratch().cuts[0]);
  }

 private:
  static constexpr int kQuad = 4;
  struct One {
    TS_DEVICE u32 operator()(u32 /*key*/) const { return 1; }
  };

  // Each thread of the leader owns consecutive minima: an odd number of quads, to avoid bank conflicts, and
  // at most 15. Those past the row are kNoKey.
  [[nodiscard]] TS_DEVICE u32 own_quads() const { return share_of_block(ceil_div(row_.groups(), kQuad)) | 1; }
  [[nodiscard]] TS_DEVICE u32 first_own_group() const { return lanes::thread_index() * own_quads() * kQuad; }

  // Calls `visit(keys)` for each quad of this thread's minima.
  template <class Visit>
  TS_DEVICE void for_each_quad(Visit visit) const {
    const u32 end = lesser(first_own_group() + own_quads() * kQuad, row_.groups());
    TS_NO_UNROLL
    for (u32 group = first_own_group(); group < end; group += kQuad) {
      u32 keys[kQuad];
      lanes::load_quad(keys, memory_.minima() + group);
      visit(keys);
    }
  }

  // A window that holds the first k. For a small k, it comes from just the least minimum of each thread.
  TS_DEVICE Window bound_by_minima(u32 k) const {
    // That needs twice as many threads with minima as k.
    const bool counts_all = 2 * k * own_quads() * kQuad > row_.groups();
    Extremes<u32> own = {kNoKey, 0};  // `high` is one too great, which turns kNoKey into 0.
    for_each_quad([&](const u32(&keys)[kQuad]) {
      TS_UNROLL
      for (const u32 key : keys) own = {lesser(own.low, key), greater(own.high, key + 1)};
    });
    const Extremes<u32> range =
        block_extremes({own.low, counts_all ? own.high : own.low + 1}, memory_.scratch().warp_extremes);
    if (range.high == 0) return Window::of_keys(last_key_, last_key_);
    if (k == 1) return Window::of_keys(range.low, range.low);
    return Window::of_keys(range.low, bound_of_rank({range.low, range.high - 1}, k, counts_all, own.low));
  }

  // A key at or after the k-th minimum, with at most k / 8 + 32 more up to it, unless they equal it. It
  // counts all of this thread's minima, or else just `own`. One histogram is mostly enough.
  TS_DEVICE u32 bound_of_rank(Extremes<u32> range, u32 k, bool counts_all, u32 own) const {
    for (u32 needed = k;;) {
      const int shift = WeightedHistogram::shift_for(range.high - range.low);
      const auto count = [&](u32 key) {
        if (key - range.low <= range.high - range.low) histogram_.count((key - range.low) >> shift);
      };
      if (counts_all) {
        for_each_quad([&](const u32(&keys)[kQuad]) {
          TS_UNROLL
          for (const u32 key : keys) count(key);
        });
      } else {
        count(own);
      }
      const auto crossing = histogram_.cross({}, {needed, 0});
      if (crossing.weight == 0) return last_key_;
      range.low += crossing.bin << shift;
      range.high = range.low + lesser(range.high - range.low, (1U << shift) - 1);
      needed = static_cast<u32>(crossing.needed);
      if (shift == 0 || crossing.weight - needed <= k / 8 + lanes::kMinLanes) return range.high;
    }
  }

  // A bit for each of this thread's groups whose minimum is at most `key`.
  [[nodiscard]] TS_DEVICE u64 groups_through(u32 key) const {
    u64 found = 0;
    int item = 0;
    for_each_quad([&](const u32(&keys)[kQuad]) {
      u32 bits = 0;
      TS_UNROLL
      for (int i = 0; i < kQuad; ++i) bits |= keys[i] <= key ? 1U << i : 0;
      found |= u64{bits} << item;
      item += kQuad;
    });
    const u32 first = first_own_group();
    return found & ((u64{1} << lesser<u32>(greater(row_.groups(), first) - first, item)) - 1);
  }

  // Lists the groups that reach the window, and returns their number. If they are too many, as with ties or
  // sorted data, it first ends the window at about the k-th of them.
  TS_DEVICE u32 choose_groups(Window& window, u32 k) {
    u64 chosen = groups_through(key_at(window.high));
    lanes::WideSums slots = prefix_count(chosen);
    if (slots.total > lesser(2 * k + lanes::kMinLanes, memory_.capacity())) {
      lanes::report_fallback("exact_groups");
      chosen = choose_fewer_groups(window, k);
      slots = prefix_count(chosen);
    }
    for (u16* to = memory_.chosen_groups() + slots.before; chosen != 0; chosen &= chosen - 1)
      *to++ = static_cast<u16>(first_own_group() + lanes::trailing_zeros(chosen));
    lanes::barrier();
    return static_cast<u32>(slots.total);
  }

  // Takes the groups before a tighter bound, and of those at the bound only as many as k needs.
  TS_DEVICE u64 choose_fewer_groups(Window& window, u32 k) {
    const u32 low = key_at(window.low);
    const u32 key = low == key_at(window.high)
                        ? low
                        : bound_of_rank({low, lesser(key_at(window.high), kNoKey - 1)}, k, true, 0);
    u64 chosen = key == low ? 0 : groups_through(key - 1);
    u64 ties = groups_through(key) & ~chosen;
    const u64 wanted = k - lesser<u64>(prefix_count(chosen).total, k);
    u32 end = 0;  // Of the last tie that is taken, as a place.
    for (u64 rank = prefix_count(ties).before; ties != 0 && rank < wanted; ++rank, ties &= ties - 1) {
      chosen |= ties & -ties;
      end = (first_own_group() + lanes::trailing_zeros(ties) + 1) * kGroup;
    }
    window.high =
        position_of(key, 0) + block_extremes<u32>({0, end}, memory_.scratch().warp_extremes).high - 1;
    return chosen;
  }

  // Returns how many elements of the chosen groups lie at or before `last`, even if the list cannot hold
  // them.
  TS_DEVICE u32 list_through(u32 groups, u64 last) {
    u32 size = 0;
    TS_NO_UNROLL
    for (u32 first = 0; first < groups; first += lanes::block_threads()) {
      const u32 slot = first + lanes::thread_index();
      const u32 group = slot < groups ? memory_.chosen_groups()[slot] : 0;
      u32 found = slot < groups ? row_.find_keys(group, {0, last}) : 0;
      if (place_at(last) < group * kGroup + kGroup - 1) {
        row_.for_each(group, found, [&](u64 position) {
          if (position > last) found ^= 1U << place_at(position) % kGroup;
        });
      }
      const lanes::WideSums slots = prefix_count(found);
      u32 to = size + static_cast<u32>(slots.before);
      size += static_cast<u32>(slots.total);
      if (size <= memory_.capacity())
        row_.for_each(group, found, [&](u64 position) { memory_.list()[to++] = position; });
    }
    lanes::barrier();
    return size;
  }

  // The block's prefix sum of the subsets' sizes. Calls take turns with two buffers, which saves a barrier.
  TS_DEVICE lanes::WideSums prefix_count(u64 subset) {
    return block_sums(
        lanes::popcount(static_cast<u32>(subset)) + lanes::popcount(static_cast<u32>(subset >> 32)),
        memory_.scratch().sums[turn_ ^= 1]);
  }

  const Row& row_;
  const GroupMemory& memory_;
  WeightedHistogram& histogram_;
  u32 last_key_;
  int turn_ = 0;
};

}  // namespace ts::gpu
