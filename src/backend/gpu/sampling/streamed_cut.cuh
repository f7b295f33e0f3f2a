// The cut of top-p, or of a top-k too large for the list, by passes of a whole cluster over a row. Histograms
// narrow a window until the leader can list it. The pass that lists it also adds up the masses before it,
// tile by tile, for the draw. Groups that cannot matter are not read.
#pragma once

#include "backend/gpu/sampling/grouped_logits.cuh"

namespace ts::gpu {

template <class Raw>
class StreamedCut {
 public:
  TS_DEVICE explicit StreamedCut(const GroupedLogits<Raw>& logits)
      : logits_(logits), row_(logits.row), cluster_(logits.cluster), scratch_(GroupMemory::scratch()) {}

  // Returns the last position that top-k and top-p keep. It leaves the leader's tile sums complete, though a
  // barrier must follow.
  TS_DEVICE u64 find(u32 most_tokens, bool has_top_k) {
    const bool has_top_p = logits_.filter().has_top_p();
    u64 cut = logits_.everything().high;
    TS_NO_UNROLL
    for (int stage = has_top_k || !has_top_p ? 0 : 1; stage < (has_top_p ? 2 : 1); ++stage) {
      by_mass_ = stage == 1;
      select_.window = {logits_.everything().low, cut};
      select_.goal = {by_mass_ ? 0 : most_tokens, by_mass_ ? logits_.filter().nucleus_fraction() : 0};
      if (!has_top_k && !has_top_p) select_.window.low = cut;
      cut = cut_of_window(!has_top_k && (!has_top_p || narrow_linearly()));
    }
    return cut;
  }

  // A quicker way to the sums, if nothing cuts the row and its scales are near.
  TS_DEVICE void sum_everything() const {
    const u32 last_key = logits_.last_key_with(logits_.least_mass);
    for_each_own_group<kBackwards>(cluster_, row_.groups(), [&](u32 group) {
      u64 sum = 0;
      if (logits_.memory.minima()[group] <= last_key) {
        float words[kGroup];
        row_.load(group, words);
        u32 masses[kGroup];
        TS_UNROLL
        for (int i = 0; i < kGroup; ++i) masses[i] = logits_.scales.near_mass(words[i]);
        if (logits_.least_mass != 0) {
          TS_UNROLL
          for (u32& mass : masses) mass = logits_.after_min_p(mass);
        }
        TS_UNROLL
        for (const u32 mass : masses) sum += mass;
      }
      put_tile_sum(group, sum);
    });
    cluster_.barrier();
  }

 private:
  static constexpr u64 kOverflowed = ~u64{0};

  [[nodiscard]] TS_DEVICE u32 weigh(u32 key) const { return by_mass_ ? logits_.mass_of(key) : 1; }

  TS_DEVICE void put_tile_sum(u32 group, u64 own) const {
    const u64 sum = lanes::warp_wide_sum(own);
    if (lanes::lane_index() == 0)
      cluster_.in_leader(logits_.memory.tile_sums())[group / lanes::kLanes] = Bin::of(sum);
  }

  // Top-p's first histogram, with bins of equal width: those of keys would spend most on numbers near zero.
  // The width is a power of two, so that a bin's edges are exact. Returns false where they would not be.
  TS_DEVICE bool narrow_linearly() {
    constexpr u32 kBins = WeightedHistogram::kBins;
    const LogitOrder& order = logits_.order();
    // The bins span 22.6 to 45.3 temperatures, and no mass lies past 22.2.
    constexpr u32 kRoundsUpFromRoot2 = 0x4afb0d;
    const int power = 4 + 127 - static_cast<int>((logits_.filter().temperature + kRoundsUpFromRoot2) >> 23);
    if (power < 0 || power > 64 || !logits_.scales.is_near()) return false;
    const auto per_unit = same_bits<float>((127 + power) << 23);
    const auto width = same_bits<float>((127 - power) << 23);
    const auto top = static_cast<int>(floorf(order.word(logits_.least_key) * per_unit));
    const auto bottom = static_cast<float>(top - static_cast<int>(kBins));
    const u32 last_key_with_mass = logits_.last_key_with(0);
    // Each lane has a first bin of its own, since with many equal logits the atomics would queue. Tokens
    // without mass go there too, which saves a branch.
    const u32 own_bin = kBins + lanes::lane_index() % WeightedHistogram::kSpareBins;
    for_each_own_group<kBackwards>(cluster_, row_.groups(), [&](u32 group) {
      if (logits_.memory.minima()[group] > last_key_with_mass) return;
      float words[kGroup];
      row_.load(group, words);
      constexpr int kAtOnce = 4;
      TS_UNROLL
      for (int first = 0; first < kGroup; first += kAtOnce) {
        u32 bins[kAtOnce];
        u32 masses[kAtOnce];
        TS_UNROLL
        for (int i = 0; i < kAtOnce; ++i) {
          const float logit = words[first + i];
          const auto bin =
              static_cast<u32>(top - static_cast<int>(floorf(greater_number(bottom, logit * per_unit))));
          bins[i] = bin - 1 < kBins - 1 ? bin : own_bin;
          masses[i] = logits_.scales.near_mass(logit);
        }
        scratch_.histogram.add_all(bins, masses);
      }
    });
    scratch_.histogram.add_spare_bins_to_first();
    const auto crossing = scratch_.histogram.cross(cluster_, select_.goal);
    const auto edge = static_cast<float>(top - static_cast<int>(crossing.bin));
    const u32 last_key = order.key(edge * width);
    select_ = {Window::of_keys(lesser(order.key((edge + 1) * width) + 1, last_key), last_key),
               {crossing.needed, 0}};
    return true;
  }

  TS_DEVICE u64 cut_of_window(bool is_narrow) {
    for (;; is_narrow = false) {
      if (!is_narrow) narrow();
      const Extremes<u32> keys = list_window();
      const u64 cut = cluster_.broadcast(cluster_.is_leader() ? cut_of_list() : 0, scratch_.message);
      if (cut != kOverflowed) return cut;
      lanes::report_fallback("radix_select");
      // The keys may be far fewer than the window's, or all equal.
      const Extremes<u32> all = cluster_extremes(cluster_, keys);
      const Window tight = Window::of_keys(all.low, all.high);
      select_.window = {greater(select_.window.low, tight.low), lesser(select_.window.high, tight.high)};
    }
  }

  TS_DEVICE void narrow() {
    const Window window = select_.window;
    const auto for_each = [&](auto visit) {
      for_each_own_group(cluster_, row_.groups(), [&](u32 group) {
        if (logits_.reaches(group, window.high)) row_.for_each(group, row_.find_keys(group, window), visit);
      });
    };
    if (select_.narrow(scratch_.histogram, cluster_, for_each, [&](u32 key) { return weigh(key); }))
      select_ = {{select_.window.high, select_.window.high}, {1, 0}};
  }

  // Gives the leader the window's positions, in no order, and the tile sums of the tokens before it. Returns
  // the range of the keys that this thread has listed.
  TS_DEVICE Extremes<u32> list_window() const {
    using namespace lanes;
    const Window window = select_.window;
    const u32 capacity = logits_.memory.capacity();
    u64* const list = GroupMemory::list();
    const float first_logit = logits_.order().word(key_at(window.low));
    Extremes<u32> keys = {~0U, 0};
    for_each_own_group(cluster_, row_.groups(), [&](u32 group) {
      u64 sum = 0;
      if (const u32 next = group + cluster_.blocks * block_threads();
          next < row_.groups() && logits_.reaches(next, window.high))
        row_.prefetch(next);
      u32 found = logits_.reaches(group, window.high) ? row_.find_keys(group, {0, window.high}) : 0;
      for (; found != 0; found &= found - 1) {
        const u32 place = group * kGroup + trailing_zeros(found);
        const float logit = row_.word_of(row_.bits_at(place));
        if (logit <= first_logit) {
          const u32 key = logits_.order().key(logit);
          if (position_of(key, place) >= window.low) {
            if (position_of(key, place) > window.high) continue;
            keys = {lesser(keys.low, key), greater(keys.high, key)};
            if (const u32 slot = atomic_add(&scratch_.list_size, 1); slot < capacity)
              list[slot] = position_of(key, place);
            continue;
          }
        }
        sum += logits_.after_min_p(logits_.scales.mass(logit));
      }
      put_tile_sum(group, sum);
    });
    if (!cluster_.is_leader()) {
      barrier();
      const u32 size = scratch_.list_size;
      if (thread_index() == 0)
        scratch_.list_start = atomic_add(cluster_.in_leader(&scratch_.list_size), size);
      barrier();
      const u32 start = scratch_.list_start;
      for (u32 slot = thread_index(); slot < size && start + slot < capacity; slot += block_threads())
        cluster_.in_leader(list)[start + slot] = list[slot];
      if (thread_index() == 0) scratch_.list_size = 0;
    }
    cluster_.barrier();
    return keys;
  }

  // For the leader. It completes the tile sums, and empties the list.
  TS_DEVICE u64 cut_of_list() const {
    const u32 size = scratch_.list_size;
    u64 cut = kOverflowed;
    if (size <= logits_.memory.capacity()) {
      const auto for_each = [&](auto visit) { for_each_listed(size, visit); };
      cut =
          WeightedSelect(select_).find_cut(scratch_.histogram, for_each, [&](u32 key) { return weigh(key); });
      for_each([&](u64 position) {
        if (position <= cut)
          logits_.memory.tile_sums()[place_at(position) / kGroup / lanes::kLanes].add(
              logits_.after_min_p(logits_.mass_of(key_at(position))));
      });
    }
    lanes::barrier();
    if (lanes::thread_index() == 0) scratch_.list_size = 0;
    lanes::barrier();
    return cut;
  }

  const GroupedLogits<Raw>& logits_;
  const typename GroupedLogits<Raw>::Row& row_;
  const Cluster& cluster_;
  GroupMemory::Scratch& scratch_;
  WeightedSelect select_ = {};
  bool by_mass_ = false;
};

}  // namespace ts::gpu
