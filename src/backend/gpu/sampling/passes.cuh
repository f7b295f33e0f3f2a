// The passes over a sampled row. All but the last leave only sums in bins.
#pragma once

#include "backend/gpu/sampling/sampled_row.cuh"

namespace ts::gpu::sampling {

template <class Row>
class Passes {
  using Key = typename Row::Key;
  static constexpr int kItems = Row::kItems;
  static constexpr int kChunks = Row::kChunks;
  using State = Progress<Key>;

 public:
  TS_DEVICE explicit Passes(Row& row) : row_(row) {}

  TS_DEVICE void make_pass() const {
    switch (row_.state.phase) {
      case State::kRange: return find_range();
      case State::kTopK: return count_window();
      case State::kTopP: return weigh_window();
      case State::kSum: return row_.is_shortlisted ? sum_shortlist() : sum_spans();
      default: return write();
    }
  }

  TS_DEVICE void try_shortlist() {
    const bool weighs = row_.state.phase == State::kTopP;
    const u32 most = row_.job.shortlist_capacity / 16 * tuning::kShortlistSixteenths;
    if (!weighs && (row_.state.phase != State::kTopK || row_.state.need >= most)) return;
    const u32 wanted = weighs ? most : lesser(most, 2 * static_cast<u32>(row_.state.need));
    const Key limit =
        lesser(row_.shortlist().guess_limit(row_.logits, row_.job.codec, wanted), row_.dead_key());
    if (limit <= row_.state.range.low) return;
    u64 total = 0;
    for (u32 first = lanes::warp_index() * lanes::kLanes * kItems; first < row_.logits.end();
         first += lanes::block_threads() * kItems) {
      u32 places[kChunks];
      Key keys[kItems];
      row_.load_batch(first, places, keys);
      if (weighs) {
        float widened[kItems];
        row_.job.sample.format.widen_all(keys, row_.greatest, widened);
        TS_UNROLL
        for (int i = 0; i < kItems; ++i) total += row_.scales.mass(widened[i]);
      }
      encode_all(row_.job.codec, keys);
      row_.shortlist().add_below(limit, keys, places);
    }
    total = block_wide_sums(total, row_.scratch.warp_sums).total;
    if (weighs) row_.state.need = row_.filter.nucleus_mass(total);
    row_.is_shortlisted = !row_.shortlist().has_overflowed();
    if (!row_.is_shortlisted) lanes::report_fallback("block_radix_select");
    if (row_.is_shortlisted) row_.state.window.high = lesser<Key>(row_.state.window.high, limit - 1);
  }

 private:
  TS_DEVICE void find_range() const {
    row_.for_each_span([&](u32 span, u32 begin, u32 end) {
      Extremes<Key> own = {~Key{0}, 0};
      row_.for_each_token(begin, end, [&](Key key, float /*logit*/) {
        own = {lesser(own.low, key), greater(own.high, key < row_.dead_key() ? key : 0)};
      });
      own = {lanes::warp_min(own.low), lanes::warp_max(own.high)};
      if (lanes::lane_index() != 0) return;
      row_.bins[span] = Bin::of(own.low);
      row_.second_bins()[span] = Bin::of(own.high);
    });
  }

  TS_DEVICE void count_window() const {
    const int shift = row_.window_shift();
    const Key low = row_.state.window.low;
    const Key spread = row_.state.window.high - low;
    row_.for_each_candidate([&](Key key, float /*logit*/) {
      if (key - low <= spread) lanes::atomic_add(&row_.bins[(key - low) >> shift].low, 1);
    });
  }

  TS_DEVICE void weigh_window() const {
    const int shift = row_.window_shift();
    const Key low = row_.state.window.low;
    // Of the ties at top-k's cut, only those that stay are weighed.
    const bool has_ties = row_.state.window.high == row_.state.cut;
    const Key count = row_.state.window.high - low + (has_ties ? 0 : 1);
    if (has_ties && row_.share == 0 && lanes::thread_index() == 0)
      row_.bins[count >> shift].add(u64{row_.state.ties} * row_.mass(row_.job.codec.decode(row_.state.cut)));
    // The first bin is added up in a register: with all keys equal, atomics on it would queue.
    u64 first_bin = 0;
    row_.for_each_candidate([&](Key key, float logit) {
      if (key - low >= count) return;
      const u32 own = row_.scales.mass(logit);
      const Key bin = (key - low) >> shift;
      first_bin += bin == 0 ? own : 0;
      if (bin != 0 && own != 0) row_.bins[bin].add(own);
    });
    if (first_bin != 0) row_.bins[0].add(first_bin);
  }

  TS_DEVICE void sum_shortlist() const {
    row_.shortlist().for_each([&](Key key, u32 place) {
      if (key == row_.state.cut) lanes::atomic_add(&row_.second_bins()[place / row_.job.span].low, 1);
      if (key < row_.state.cut && row_.draws())
        row_.bins[place / row_.job.span].add(row_.mass_after_min_p(row_.job.codec.decode(key)));
    });
  }

  TS_DEVICE void sum_spans() const {
    const u32 least = row_.filter.least_mass();
    row_.for_each_span([&](u32 span, u32 begin, u32 end) {
      u64 sum = 0;
      u32 ties = 0;
      row_.for_each_token(begin, end, [&](Key key, float logit) {
        ties += key == row_.state.cut ? 1 : 0;
        if (key >= row_.state.cut || !row_.draws()) return;
        const u32 own = row_.scales.mass(logit);
        sum += own >= least ? own : 0;
      });
      sum = lanes::warp_inclusive_wide_sum(sum);
      ties = lanes::warp_sum(ties);
      if (lanes::lane_index() != lanes::kLanes - 1) return;
      row_.bins[span] = Bin::of(sum);
      row_.second_bins()[span] = Bin::of(ties);
    });
  }

  TS_DEVICE void write() const {
    constexpr int kAtOnce = 8;
    const SortRows& job = row_.job.sample.row;
    const i64 origin = job.row_start(row_.number).of[SortRows::kValues];
    const u32 least = row_.filter.least_mass();
    row_.for_each_span([&](u32 /*span*/, u32 begin, u32 end) {
      for (u32 first = begin + lanes::lane_index(); first < end; first += kAtOnce * lanes::kLanes) {
        Key bits[kAtOnce];
        const auto place = [&](int i) { return first + i * lanes::kLanes; };
        TS_UNROLL
        for (int i = 0; i < kAtOnce; ++i) bits[i] = row_.logits.has(place(i)) ? row_.logits.at(place(i)) : 0;
        TS_UNROLL
        for (int i = 0; i < kAtOnce; ++i) {
          if (!row_.logits.has(place(i))) continue;
          const bool stays = row_.is_before_cut(row_.job.codec.encode(bits[i]), place(i)) &&
                             (least == 0 || row_.mass(bits[i]) >= least);
          write_element(job.values, origin + (place(i) - row_.logits.skew()) * job.step.of[SortRows::kValues],
                        job.key_bytes, stays ? bits[i] : row_.job.sample.format.minus_infinity);
        }
      }
    });
  }

  Row& row_;
};

}  // namespace ts::gpu::sampling
