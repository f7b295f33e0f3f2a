// The last token that top-p keeps, or a top-k too large for the list of candidates, by passes of a whole
// cluster over a row. Histograms narrow a window until the leader can list it. The pass that lists it also
// adds up the masses before it, tile by tile, for the draw. Groups that cannot matter are not read.
#pragma once

#include "backend/gpu/sampling/window_list.cuh"

namespace ts::gpu {

template <class Raw>
class StreamedCut {
 public:
  TS_DEVICE explicit StreamedCut(const GroupedLogits<Raw>& logits)
      : logits_(logits), row_(logits.row), cluster_(logits.cluster), scratch_(GroupMemory::scratch()) {}

  // Returns the last position that top-k and top-p keep. It leaves the leader's tile sums complete, though a
  // barrier must follow.
  TS_DEVICE u64 find(u32 most_tokens, bool has_top_k) {
    enum Stage { kTopK, kTopP };
    const bool has_top_p = logits_.filter().has_top_p();
    u64 cut = logits_.everything().high;
    // A loop, so that the two share their code. With neither, one stage runs just for the sums.
    TS_NO_UNROLL
    for (int stage = has_top_p && !has_top_k ? kTopP : kTopK; stage <= (has_top_p ? kTopP : kTopK); ++stage) {
      by_mass_ = stage == kTopP;
      select_.window = {has_top_k || has_top_p ? logits_.everything().low : cut, cut};
      select_.goal = {by_mass_ ? 0 : most_tokens, by_mass_ ? logits_.filter().nucleus_fraction() : 0};
      bool is_narrow = !has_top_k && !has_top_p;
      if (by_mass_ && !has_top_k) is_narrow = narrow_linearly();
      cut = cut_of_window(is_narrow);
    }
    return cut;
  }

  // A quicker way to the sums, if nothing cuts the row and Scales::is_near(). It goes backwards, to find the
  // end of the first pass still in the cache.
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
      logits_.put_tile_sum(group, sum);
    });
    cluster_.barrier();
  }

 private:
  static constexpr u32 kBins = WeightedHistogram::kBins;

  struct Weighed {
    u32 bin;
    u32 weight;
  };

  [[nodiscard]] TS_DEVICE u32 weigh(u32 key) const { return by_mass_ ? logits_.mass_of(key) : 1; }

  // Fills the histogram from the groups that reach a position, and finds the goal's bin. For each group,
  // `prepare(group, logits)` returns a function that weighs each item. An item outside the bins counts in bin
  // 0.
  template <class Prepare>
  TS_DEVICE WeightedHistogram::Crossing cross(u64 last, Prepare prepare) const {
    // Each lane has its own copy of bin 0, since with many equal logits the atomics would queue. Items
    // outside the bins go there too, which saves a branch.
    const u32 own_bin = kBins + lanes::lane_index() % WeightedHistogram::kSpareBins;
    for_each_own_group<kBackwards>(cluster_, row_.groups(), [&](u32 group) {
      if (!logits_.reaches(group, last)) return;
      float words[kGroup];
      row_.load(group, words);
      const auto weigh_item = prepare(group, words);
      constexpr int kAtOnce = 4;
      TS_UNROLL
      for (int first = 0; first < kGroup; first += kAtOnce) {
        u32 bins[kAtOnce];
        u32 weights[kAtOnce];
        TS_UNROLL
        for (int i = 0; i < kAtOnce; ++i) {
          const Weighed item = weigh_item(first + i, words[first + i]);
          bins[i] = item.bin - 1 < kBins - 1 ? item.bin : own_bin;
          weights[i] = item.weight;
        }
        scratch_.histogram.add_all(bins, weights);
      }
    });
    scratch_.histogram.add_spare_bins_to_first();
    return scratch_.histogram.cross(cluster_, select_.goal);
  }

  // Top-p's first histogram, with bins of equal width: those of keys would spend most on numbers near zero.
  // The width is a power of two, so that a bin's edges are exact. Returns false where they would not be.
  TS_DEVICE bool narrow_linearly() {
    const LogitOrder& order = logits_.order();
    // A bin is 1/16 of the power of two nearest to the temperature, which is held as a float's bits. So the
    // bins span at least 22.6 temperatures, and masses round to 0 from 32 ln 2 = 22.2 on.
    constexpr u32 kRoundsUpFromRoot2 = 0x4afb0d;
    const int power = 4 + 127 - static_cast<int>((logits_.filter().temperature + kRoundsUpFromRoot2) >> 23);
    if (power < 0 || power > 64 || !logits_.scales.is_near()) return false;
    const auto per_unit = same_bits<float>((127 + power) << 23);
    const auto width = same_bits<float>((127 - power) << 23);
    // Bin 0 is twice as wide, so that it has all logits close to the greatest.
    const int top = static_cast<int>(floorf(order.word(logits_.least_key) * per_unit)) - 1;
    const auto bottom = static_cast<float>(top - static_cast<int>(kBins));
    const auto crossing =
        cross(position_of(logits_.last_key_with(0), kLastPlace), [&](u32 /*group*/, const float(&)[kGroup]) {
          return [&](int /*item*/, float logit) {
            return Weighed{
                static_cast<u32>(top - static_cast<int>(floorf(greater_number(bottom, logit * per_unit)))),
                logits_.scales.near_mass(logit)};
          };
        });
    const auto edge = static_cast<float>(top - static_cast<int>(crossing.bin));
    const u32 last_key = order.key(edge * width);
    const u32 first_key = crossing.bin == 0 ? logits_.least_key : order.key((edge + 1) * width) + 1;
    select_ = {Window::of_keys(lesser(first_key, last_key), last_key), {crossing.needed, 0}};
    return true;
  }

  TS_DEVICE u64 cut_of_window(bool is_narrow) {
    for (;; is_narrow = false) {
      if (!is_narrow) narrow_by_keys();
      const WindowList<Raw> list(logits_, select_.window);
      const Extremes<u32> own_keys = list.fill();
      const auto weigh_key = [&](u32 key) { return weigh(key); };
      const u64 cut = cluster_.broadcast(cluster_.is_leader() ? list.find_cut(select_.goal, weigh_key) : 0,
                                         scratch_.message);
      if (cut != WindowList<Raw>::kOverflowed) return cut;
      const Extremes<u32> keys = cluster_extremes(cluster_, own_keys);
      if (keys.low == keys.high) {
        lanes::report_fallback("count_ties");
        const u64 ties = ceil_div<u64>(select_.goal.weight, greater(weigh(keys.low), 1U));
        return cluster_.broadcast(cluster_.is_leader() ? list.cut_among_ties(keys.low, ties) : 0,
                                  scratch_.message);
      }
      lanes::report_fallback("radix_select");
      // The keys may span far less than the window.
      const Window tight = Window::of_keys(keys.low, keys.high);
      select_.window = {greater(select_.window.low, tight.low), lesser(select_.window.high, tight.high)};
    }
  }

  TS_DEVICE void narrow_by_keys() {
    const Window window = select_.window;
    const u32 low = key_at(window.low);
    const int shift = WeightedHistogram::shift_for(key_at(window.high) - low);
    const auto crossing = cross(window.high, [&](u32 group, const float(&words)[kGroup]) {
      return [&, inside = logits_.within(window, group, words)](int item, float logit) {
        if ((inside >> item & 1) == 0) return Weighed{0, 0};
        return Weighed{(logits_.order().key(logit) - low) >> shift,
                       by_mass_ ? logits_.scales.mass(logit) : 1};
      };
    });
    const u64 first = position_of(low + (crossing.bin << shift), 0);
    select_.window = {greater(window.low, first),
                      lesser(window.high, first + position_of(1U << shift, 0) - 1)};
    select_.goal = {crossing.needed, 0};
    // There are fewer than k tokens.
    if (crossing.weight == 0) select_ = {{window.high, window.high}, {1, 0}};
  }

  const GroupedLogits<Raw>& logits_;
  const typename GroupedLogits<Raw>::Row& row_;
  const Cluster& cluster_;
  GroupMemory::Scratch& scratch_;
  WeightedSelect select_ = {};
  bool by_mass_ = false;
};

}  // namespace ts::gpu
