// Sample sort, step 2 (see work.cuh): chooses a segment's buckets. Buckets of equal width need no search, and
// serve if the sample says that none would overfill. Otherwise the sorted sample gives splitters. Any buckets
// give the right answer. It has little work for each segment, so it is bound by latency.
#pragma once

#include "backend/gpu/sort/sample_sort/sample_keys.cuh"
#include "backend/gpu/sort/tile_sort.cuh"

namespace ts::gpu::sample_sort {

// For keys that are encoded already.
struct Encoded {
  template <class Key>
  TS_DEVICE static Key encode(Key key) {
    return key;
  }
  TS_DEVICE static bool is_float() { return false; }
};

template <class Tile>
class Splitters {
  using Key = typename Tile::Key;
  static constexpr int kThreads = Tile::kThreads;
  static constexpr int kAtOnce = tuning::kSamplesRankedAtOnce;

 public:
  // The job's `sharers` blocks all come here for a segment, each with its own `share`.
  TS_DEVICE Splitters(const Job& job, u32 number, int share)
      : job_(job),
        number_(number),
        share_(share),
        segment_(job.level.rows == 0 ? job.level.lists.segments[number] : row_as_segment(job, number)) {}

  TS_DEVICE void run() {
    const Level& level = job_.level;
    const int key_bits = bit_length(segment_.high - segment_.low);
    const int depth =
        level.remaining == 0 ? 0 : lesser(job_.depth_for(segment_.length, level.remaining), key_bits);
    const bool needs_sample = depth > 0 && depth < key_bits;
    const int sample_bits =
        needs_sample ? lesser(job_.sample_bits_for(segment_.length, level.remaining), Tile::kColumnBits) : 0;
    samples_ = 1 << sample_bits;
    SampleKeys<Tile>(job_, segment_, number_, sample_bits).run();
    if (level.remaining == 0) return;

    // With no sample there is a bucket for each key, or one for all.
    segment_.buckets = {segment_.low, lesser<int>(key_bits - depth, 8 * sizeof(Key) - 1), depth};
    if (needs_sample && !try_equal_widths(depth)) {
      segment_.buckets = {0, Buckets::kBySplitters, depth};
      job_.sharers == 1 ? splitters_by_sorting(depth) : splitters_by_counting(depth);
    }
    if (share_ > 0) return;
    for (int bucket = lanes::thread_index(); bucket < 1 << depth; bucket += kThreads)
      job_.bucket_places[job_.first_bucket_of(segment_) + bucket] = 0;
    if (lanes::thread_index() == 0) level.lists.segments[number_] = segment_;
  }

 private:
  TS_DEVICE static Segment row_as_segment(const Job& job, u32 row) {
    const i64 length = job.sort.length;
    return {{}, row * length, length, 0, job.codec.mask, {}, row * tiles_in(length, job.tile_size), 0};
  }

  TS_DEVICE static Key sample(u32 number) { return Tile::elements(0)[number]; }

  TS_DEVICE bool try_equal_widths(int depth) {
    // Over a whole row, the bits of floats are seldom spread evenly.
    if (job_.codec.is_float() && segment_.runs.starts == nullptr) return false;
    u32* const counts = Tile::words();
    for (int bucket = lanes::thread_index(); bucket < 1 << depth; bucket += kThreads) counts[bucket] = 0;
    Key low = sample(0);
    Key high = low;
    for (int number = lanes::thread_index(); number < samples_; number += kThreads) {
      low = lesser(low, sample(number));
      high = greater(high, sample(number));
    }
    const KeyRange<Key> range = team_range<Tile>(low, high);
    // One wider than the sample, so that the end buckets, which take all keys beyond, start out empty.
    const Key origin = range.low - (range.low > segment_.low ? 1 : 0);
    const Key top = range.high + (range.high < segment_.high ? 1 : 0);
    const int width_bits = greater(bit_length(top - origin) - depth, 0);
    segment_.buckets = {origin, width_bits, depth};
    if (width_bits == 0) return true;
    const u32 most =
        job_.level.remaining == 1
            ? quotient(i64{samples_} * job_.piece_size * tuning::kMaxPieceQuarters / 4, segment_.length)
            : (samples_ >> depth) * tuning::kMaxShareQuarters / 4;
    bool overfills = false;
    for (int number = lanes::thread_index(); number < samples_; number += kThreads)
      overfills |= lanes::atomic_add(&counts[(sample(number) - origin) >> width_bits], 1) >= most;
    return !lanes::barrier_any(overfills);
  }

  // A bucket ends with its last sample.
  [[nodiscard]] TS_DEVICE u64* splitters() const { return job_.splitters + job_.first_bucket_of(segment_); }

  TS_DEVICE void splitters_by_sorting(int depth) const {
    TileSort<Tile, Encoded>::run({}, samples_);
    for (int bucket = lanes::thread_index(); bucket < 1 << depth; bucket += kThreads) {
      const int rank = (bucket + 1) * (samples_ >> depth) - 1;
      splitters()[bucket] = sample(Tile::words()[Tile::word_at(rank)] & Tile::kColumnMask);
    }
  }

  // With blocks to spare, a rank sort is quicker than one block's sort, and takes the same time on any data.
  TS_DEVICE void splitters_by_counting(int depth) const {
    constexpr int kWarps = kThreads / lanes::kLanes;
    const int per_bucket = samples_ >> depth;
    TS_NO_UNROLL
    for (int first = (share_ * kWarps + lanes::warp_index()) * kAtOnce; first < samples_;
         first += job_.sharers * kWarps * kAtOnce) {
      Key keys[kAtOnce];
      u32 ranks[kAtOnce] = {};
      TS_UNROLL
      for (int i = 0; i < kAtOnce; ++i) keys[i] = sample(first + i);
      for_each_sample(0, first, [&](Key other) {
        TS_UNROLL
        for (int i = 0; i < kAtOnce; ++i)
          if (other <= keys[i]) ranks[i] = ranks[i] * lanes::hidden_one() + 1;
      });
      for_each_sample(first, samples_, [&](Key other) {
        TS_UNROLL
        for (int i = 0; i < kAtOnce; ++i)
          if (other < keys[i]) ranks[i] = ranks[i] * lanes::hidden_one() + 1;
      });
      TS_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        int rank = static_cast<int>(lanes::warp_sum(ranks[i]));
        TS_UNROLL
        for (int earlier = 0; earlier < i; ++earlier) rank += keys[earlier] == keys[i] ? 1 : 0;
        if (lanes::lane_index() == 0 && ((rank + 1) & (per_bucket - 1)) == 0)
          splitters()[rank / per_bucket] = keys[i];
      }
    }
  }

  // The lanes of a warp take turns, kAtOnce samples each.
  template <class Visit>
  TS_DEVICE static void for_each_sample(int begin, int end, Visit visit) {
    struct alignas(16) Several {
      Key keys[kAtOnce];
    };
    for (int number = begin + lanes::lane_index() * kAtOnce; number < end;
         number += lanes::kLanes * kAtOnce) {
      const Several several = *reinterpret_cast<const Several*>(Tile::elements(0) + number);
      TS_UNROLL
      for (int i = 0; i < kAtOnce; ++i) visit(several.keys[i]);
    }
  }

  const Job& job_;
  u32 number_;
  int share_;
  Segment segment_;
  int samples_ = 0;
};

template <class Tile>
TS_KERNEL(Tile::kThreads, Tile::kResidentBlocks)
choose_buckets(TS_ARGUMENT Job job, i64 first_block) {
  lanes::follow_earlier_kernel();
  const i64 block = first_block + lanes::block_index();
  // For whole rows this is the first kernel, so it clears the counters.
  if (job.level.rows != 0 && block == 0 && lanes::thread_index() < static_cast<int>(sizeof(Counters) / 4))
    reinterpret_cast<u32*>(job.counters)[lanes::thread_index()] = 0;
  const i64 segments = job.level.rows == 0 ? job.level.lists.sizes->segments : job.level.rows;
  TS_NO_UNROLL
  for (i64 number = block; number < segments * job.sharers; number += job.blocks) {
    const auto task = static_cast<u32>(number);
    Splitters<Tile>(job, task / job.sharers, static_cast<int>(task % job.sharers)).run();
    lanes::barrier();
  }
}

}  // namespace ts::gpu::sample_sort
