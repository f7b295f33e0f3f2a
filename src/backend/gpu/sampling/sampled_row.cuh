// One row as a block samples it: its parameters, its progress, its bins, and the ways of reading it.
#pragma once

#include "backend/gpu/gpu_primitives.h"
#include "backend/gpu/sampling/shortlist.cuh"
#include "backend/gpu/select/wide_bin.cuh"

namespace ts::gpu::sampling {

inline constexpr int kBinsPerThread = 4;
inline constexpr int kMaxBins = kBinsPerThread * tuning::kSampleThreads;

// Where the sampling of one row stands between passes. It starts as all zeros.
template <class Key>
struct Progress {
  enum Phase : u32 {
    kRange,  // Find the range of the keys.
    kTopK,   // Narrow a window of keys to where top-k's count is reached.
    kTopP,   // The same for top-p's mass.
    kSum,    // Add up what stays, span by span.
    kWrite,
    kDone
  };

  u64 need;             // Of the weight in the window; 0 until top-p knows the total.
  Extremes<Key> range;  // Of the keys above -inf.
  Extremes<Key> window;
  Key cut;       // Tokens with a lower key stay.
  u32 ties;      // How many tokens whose key equals the cut stay.
  u32 ties_end;  // The place before which those lie.
  Phase phase;
};

// What the blocks that share a row hand from one launch to the next. It is triple-buffered: one set of bins
// is read while another is filled and the third is cleared.
template <class Key>
struct SharedRow {
  static constexpr int kTurns = 3;
  struct Turn {
    Progress<Key> progress;
    bool has_bins;  // Of the pass that `progress` calls for.
    u64 bins[kMaxBins];
  };
  Turn turns[kTurns];
};

template <class Key>
struct SampleJob {
  KeyCodec<Key> codec;
  u32 span;    // The length of the row's parts that are summed separately. Each has two bins.
  int shares;  // Blocks to a row.
  int turn;    // With several launches, the number of this one.
  u32 shortlist_capacity;
  SharedRow<Key>* shared_rows;
  Sample sample;
};

// The bin at which a running sum exceeds a target.
struct Crossing {
  u64 rest;  // Of the target, after the earlier bins.
  u64 weight;
  u32 bin;
};

struct alignas(16) Scratch {
  Extremes<u64> extremes[lanes::kMaxWarps];
  u64 warp_sums[lanes::kMaxWarps];
  Crossing crossing;
  u32 shortlist_size;
  // The bins follow, and then the shortlist.
};

TS_DEVICE int bin_count() { return kBinsPerThread * lanes::block_threads(); }

template <class KeyType, int kItemCount>
struct SampledRow {
  using Key = KeyType;
  static constexpr int kItems = kItemCount;
  static constexpr int kChunks = kItems / kChunk;

  TS_DEVICE SampledRow(const SampleJob<Key>& whole_job, i64 row_number)
      : job(whole_job),
        number(row_number),
        filter(job.sample.filter_of(number)),
        logits(job.sample.row, job.sample.row.row_start(number), job.sample.row.length),
        scratch(*reinterpret_cast<Scratch*>(lanes::shared_memory())),
        bins(reinterpret_cast<Bin*>(&scratch + 1)) {}

  // A span has two bins.
  [[nodiscard]] TS_DEVICE Bin* second_bins() const { return bins + bin_count() / 2; }
  [[nodiscard]] TS_DEVICE u32 spans() const { return ceil_div(logits.end(), job.span); }
  [[nodiscard]] TS_DEVICE bool draws() const { return job.sample.row.values == nullptr; }
  [[nodiscard]] TS_DEVICE Key dead_key() const { return static_cast<Key>(job.sample.format.dead_key); }

  TS_DEVICE void set_scales() {
    greatest = job.codec.decode(state.range.low);
    scales = Scales(widen(greatest), filter.temperature);
  }
  [[nodiscard]] TS_DEVICE float widen(Key bits) const { return job.sample.format.widen(bits, greatest); }
  [[nodiscard]] TS_DEVICE u32 mass(Key bits) const { return scales.mass(widen(bits)); }
  [[nodiscard]] TS_DEVICE u32 mass_after_min_p(Key bits) const {
    const u32 own = mass(bits);
    return own >= filter.least_mass() ? own : 0;
  }
  [[nodiscard]] TS_DEVICE bool is_before_cut(Key key, u32 place) const {
    return key < state.cut || (key == state.cut && place < state.ties_end);
  }

  [[nodiscard]] TS_DEVICE int window_shift() const {
    return greater(
        bit_length(state.window.high - state.window.low) - bit_length(static_cast<u32>(bin_count() - 1)), 0);
  }

  // Each warp takes whole spans.
  template <class Visit>
  TS_DEVICE void for_each_span(Visit visit) const {
    const u32 warps = lanes::block_threads() / lanes::kLanes;
    for (u32 span = share * warps + lanes::warp_index(); span < spans(); span += job.shares * warps)
      visit(span, span * job.span, lesser((span + 1) * job.span, logits.end()));
  }

  // Reads this lane's part of the warp's batch that starts at `first`. Places outside the row read as NaN.
  TS_DEVICE void load_batch(u32 first, u32 (&places)[kChunks], Key (&bits)[kItems]) const {
    TS_UNROLL
    for (int chunk = 0; chunk < kChunks; ++chunk)
      places[chunk] = first + group_start() +
                      (chunk * lanes::kMinLanes + lanes::lane_index() % lanes::kMinLanes) * kChunk;
    logits.load(places, bits, job.codec.magnitude_mask);
  }
  // A span may end halfway through the batch of a wide warp.
  TS_DEVICE static u32 group_start() {
    return lanes::lane_index() / lanes::kMinLanes * lanes::kMinLanes * kItems;
  }

  // Calls `visit(key, logit)` for this lane's part.
  template <class Visit>
  TS_DEVICE void for_each_token(u32 begin, u32 end, Visit visit) const {
    for (u32 first = begin; first + group_start() < end; first += lanes::kLanes * kItems) {
      u32 places[kChunks];
      Key bits[kItems];
      load_batch(first, places, bits);
      float widened[kItems];
      job.sample.format.widen_all(bits, greatest, widened);
      TS_UNROLL
      for (int i = 0; i < kItems; ++i) visit(job.codec.encode(bits[i]), widened[i]);
    }
  }

  [[nodiscard]] TS_DEVICE Shortlist<Key, kItems> shortlist() const {
    return {bins + bin_count(), job.shortlist_capacity, scratch.shortlist_size};
  }

  // Calls `visit(key, logit)` for each token that may survive the filters.
  template <class Visit>
  TS_DEVICE void for_each_candidate(Visit visit) const {
    if (is_shortlisted) {
      shortlist().for_each([&](Key key, u32 /*place*/) { visit(key, widen(job.codec.decode(key))); });
    } else {
      for_each_span([&](u32 /*span*/, u32 begin, u32 end) { for_each_token(begin, end, visit); });
    }
  }

  const SampleJob<Key>& job;
  i64 number;
  int share = 0;
  Filter filter;
  ChunkedRow<Key> logits;
  Scratch& scratch;
  Bin* bins;
  Progress<Key> state = {};
  Key greatest = 0;  // The bits of the greatest logit.
  Scales scales = {};
  bool is_shortlisted = false;
};

// The method for rows of up to kMostSampledItems for each lane.
void sample_in_warps(const Sample& job, const Target& target);

}  // namespace ts::gpu::sampling
