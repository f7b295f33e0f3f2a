// Makes one segment ready for its level: finds the runs of each of its tiles, and chooses its buckets.
//
// Buckets of equal width are the cheapest to find, and serve if a sample says that none would overfill.
// Otherwise the sorted sample gives splitters, which balance any distribution. A key that repeats among them gets a
// bucket to itself, which needs no sorting however large it is. Only speed depends on the sample.
#pragma once

#include "backend/gpu/block/sort_tile.cuh"
#include "backend/gpu/elements.cuh"
#include "backend/gpu/split/sampling.h"
#include "backend/gpu/split/work.h"

namespace ts::gpu::split {

TS_DEVICE int significant_bits(u64 value) { return value == 0 ? 0 : 64 - lanes::leading_zeros(value); }

template <class Tile>
class Splitters {
  using Key = typename Tile::Key;
  static constexpr int kThreads = Tile::kThreads;
  static constexpr int kItems = Tile::kItems;

 public:
  TS_DEVICE Splitters(const Job& job, u32 number)
      : job_(job),
        number_(number),
        segment_(job.level.rows == 0 ? job.level.lists.segments[number] : row_as_segment(job, number)) {}

  TS_DEVICE void run() {
    const Level& level = job_.level;
    if (level.remaining == 0) return read_runs();
    const int key_bits = significant_bits(segment_.high - segment_.low);
    const int depth =
        lesser(job_.depth_for(segment_.length, level.remaining), key_bits);
    if (depth > 0 && depth < key_bits) {
      sample_bits_ = lesser(job_.sample_bits_for(segment_.length, level.remaining),
                            Tile::kColumnBits);
      samples_ = 1 << sample_bits_;
    }
    segment_.runs.starts == nullptr ? read_input() : read_runs();
    for (int bucket = lanes::thread_index(); bucket < 1 << depth; bucket += kThreads)
      job_.bucket_places[job_.first_bucket_of(segment_) + bucket] = 0;

    // With no sample there is a bucket for each key, or one for all.
    segment_.buckets = {segment_.low, lesser<int>(key_bits - depth, 8 * sizeof(Key) - 1), depth};
    lanes::barrier();
    if (samples_ > 0 && !try_equal_widths(depth)) choose_splitters(depth);
    if (lanes::thread_index() == 0) level.lists.segments[number_] = segment_;
  }

 private:
  TS_DEVICE static Segment row_as_segment(const Job& job, u32 row) {
    const i64 length = job.sort.length;
    return {{}, row * length, length, 0, job.codec.mask, {}, row * tiles_in(length, job.tile_size), 0};
  }

  TS_DEVICE void list_tile(u32 tile, Runs runs, u32 skipped) const {
    const Lists& lists = job_.level.lists;
    const i64 rank = i64{tile} * lists.tile_size;
    lists.tiles[segment_.first_tile + tile] = {
        runs,    segment_.place + rank,
        skipped, static_cast<int>(lesser<i64>(segment_.length - rank, lists.tile_size)),
        number_, segment_.low == segment_.high};
  }

  // `find(rank)` gives an offset from `keys`, or kNowhere.
  static constexpr i64 kNowhere = INT64_MIN;
  template <class Find>
  TS_DEVICE void read_samples(const void* keys, Find find) const {
    constexpr int kInFlight = 8;
    TS_NO_UNROLL
    for (int first = lanes::thread_index(); first < samples_; first += kInFlight * kThreads) {
      i64 offsets[kInFlight];
      TS_UNROLL
      for (int i = 0; i < kInFlight; ++i) {
        const int number = first + i * kThreads;
        offsets[i] = number < samples_ ? find(sampled_rank(number, sample_bits_, segment_.length)) : kNowhere;
      }
      Key bits[kInFlight];
      with_element_type<Key>(job_.sort.key_bytes, [&](auto element) {
        TS_UNROLL
        for (int i = 0; i < kInFlight; ++i)
          bits[i] = offsets[i] == kNowhere ? 0 : static_cast<const decltype(element)*>(keys)[offsets[i]];
      });
      TS_UNROLL
      for (int i = 0; i < kInFlight; ++i) {
        if (offsets[i] != kNowhere) Tile::elements(0)[first + i * kThreads] = bits[i];
      }
    }
  }

  TS_DEVICE void read_input() const {
    const i64 first = job_.offsets_of(segment_.place).of[SortRows::kInput];
    read_samples(job_.sort.input, [&](i64 rank) { return first + rank * job_.sort.step.of[SortRows::kInput]; });
    if (job_.level.rows != 0) return;
    for (u32 tile = lanes::thread_index(); tile < tiles_in(segment_.length, job_.tile_size); tile += kThreads)
      list_tile(tile, {}, 0);
  }

  [[nodiscard]] TS_DEVICE const u16* starts_of(u32 run) const {
    return lanes::in_global_memory(segment_.runs.starts) + i64{run} * job_.starts_pitch;
  }

  // Takes the runs in batches, whose running sums tell which run holds an element of a given rank.
  TS_DEVICE void read_runs() const {
    const Runs& runs = segment_.runs;
    const int tile_size = job_.level.lists.tile_size;
    u32* const ends = Tile::words();
    i64 begin = 0;
    TS_NO_UNROLL
    for (u32 first = 0; first < runs.count && begin < segment_.length; first += Tile::kCapacity) {
      const int count = static_cast<int>(lesser<u32>(runs.count - first, Tile::kCapacity));
      sum_runs(starts_of(first), count, ends);
      const i64 end = begin + ends[skewed(count - 1)];
      struct Spot {
        u32 run;
        u32 skipped;
      };
      const auto find = [&](i64 rank) {
        const auto within = static_cast<u32>(rank - begin);
        int run = 0;
        TS_NO_UNROLL
        for (int step = 1 << (31 - lanes::leading_zeros(static_cast<u32>(count))); step > 0; step /= 2) {
          if (run + step < count && ends[skewed(run + step - 1)] <= within) run += step;
        }
        return Spot{first + run, within - (run == 0 ? 0 : ends[skewed(run - 1)])};
      };
      for (u32 tile = tiles_in(begin, tile_size) + lanes::thread_index(); i64{tile} * tile_size < end;
           tile += kThreads) {
        const Spot spot = find(i64{tile} * tile_size);
        list_tile(tile,
                  {starts_of(spot.run), runs.first_tile_place + i64{spot.run} * job_.tile_size,
                   runs.count - spot.run, runs.buckets},
                  spot.skipped);
      }
      read_samples(job_.level.from.keys, [&](i64 rank) {
        if (rank < begin || rank >= end) return kNowhere;
        const Spot spot = find(rank);
        return runs.first_tile_place + i64{spot.run} * job_.tile_size + *starts_of(spot.run) + spot.skipped;
      });
      begin = end;
      lanes::barrier();
    }
  }

  TS_DEVICE void sum_runs(const u16* starts, int count, u32* ends) const {
    u32 lengths[kItems];
    // Two lanes read the two bounds of a run, which mostly share a sector.
    const int thread = lanes::thread_index();
    starts += thread % 2 * segment_.runs.buckets;
    TS_NO_UNROLL
    for (int first = 0; first < Tile::kCapacity; first += Tile::kCapacity / 2) {
      const auto run = [&](int item) { return first + item * kThreads / 2 + thread / 2; };
      TS_UNROLL
      for (int item = 0; item < kItems; ++item) lengths[item] = run(item) < count ? starts[run(item) * job_.starts_pitch] : 0;
      TS_UNROLL
      for (int item = 0; item < kItems; ++item) {
        const u32 end = lanes::shuffle_xor(lengths[item], 1);
        if (thread % 2 == 0) ends[skewed(run(item))] = end - lengths[item];
      }
    }
    lanes::barrier();
    Tile::read_words(lengths, lanes::thread_index());
    TS_UNROLL
    for (int item = 1; item < kItems; ++item) lengths[item] += lengths[item - 1];
    const u32 before = block_exclusive_sum(lengths[kItems - 1], Tile::scratch().warp_sums);
    TS_UNROLL
    for (int item = 0; item < kItems; ++item) lengths[item] += before;
    Tile::write_words(lengths);
    lanes::barrier();
  }

  [[nodiscard]] TS_DEVICE Key sample(u32 number) const { return job_.codec.as<Key>().encode(Tile::elements(0)[number]); }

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
    const int width_bits = greater(significant_bits(top - origin) - depth, 0);
    segment_.buckets = {origin, width_bits, depth};
    if (width_bits == 0) return true;
    const u32 most = job_.level.remaining == 1
                         ? quotient(i64{samples_} * job_.piece_size * tuning::kMaxPieceQuarters / 4, segment_.length)
                         : (samples_ >> depth) * tuning::kMaxShareQuarters / 4;
    bool overfills = false;
    for (int number = lanes::thread_index(); number < samples_; number += kThreads)
      overfills |= lanes::atomic_add(&counts[(sample(number) - origin) >> width_bits], 1) >= most;
    return !lanes::barrier_any(overfills);
  }

  TS_DEVICE void choose_splitters(int depth) {
    TileSort<Tile, FieldCodec<Key>>::run(job_.codec.as<Key>(), samples_);
    const int last = (1 << depth) - 1;
    const auto splitter = [&](int bucket) {
      return sample(Tile::words()[Tile::word_at(((bucket + 1) * samples_ >> depth) - 1)] & Tile::kColumnMask);
    };
    for (int bucket = lanes::thread_index(); bucket < last; bucket += kThreads) {
      const Key key = splitter(bucket);
      const bool begins_repeats = bucket + 1 < last && splitter(bucket + 1) == key &&
                                  (bucket == 0 ? key > segment_.low : splitter(bucket - 1) < key);
      job_.splitters[job_.first_bucket_of(segment_) + bucket] = key - (begins_repeats ? 1 : 0);
    }
    segment_.buckets = {0, Buckets::kBySplitters, depth};
  }

  const Job& job_;
  u32 number_;
  Segment segment_;
  int sample_bits_ = 0;
  int samples_ = 0;
};

template <class Tile>
TS_KERNEL(Tile::kThreads, Tile::kResidentBlocks)
choose_buckets(TS_ARGUMENT Job job, i64 first_block) {
  const i64 block = first_block + lanes::block_index();
  // No kernel comes before the rows' own to clear the counters.
  if (job.level.rows != 0 && block == 0 && lanes::thread_index() < static_cast<int>(sizeof(Counters) / 4))
    reinterpret_cast<u32*>(job.counters)[lanes::thread_index()] = 0;
  const i64 segments = job.level.rows == 0 ? job.level.lists.sizes->segments : job.level.rows;
  TS_NO_UNROLL
  for (i64 number = block; number < segments; number += job.blocks) {
    Splitters<Tile>(job, static_cast<u32>(number)).run();
    lanes::barrier();
  }
}

}  // namespace ts::gpu::split
