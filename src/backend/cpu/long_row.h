// Sorts one long row on any number of threads: distributes it into buckets, then sorts each in the cache.
//
// The cells come from a sample of the keys, which affects only speed. A bucket that turns out too large is
// distributed again over its exact range, which is at least 256 times narrower each time. Where a result has
// room for them, the records between the two steps live in its memory.
#pragma once

#include <algorithm>

#include "backend/cpu/patch_sorter.h"
#include "backend/cpu/tally.h"

namespace ts::cpu {

#pragma pack(push, 4)
template <class Key, class Position>
struct [[gnu::may_alias]] Record {
  Key key;
  Position position;
  static Record of(Key key, i64 at) { return {key, static_cast<Position>(at)}; }
};

// For values alone.
template <class Key>
struct [[gnu::may_alias]] Record<Key, void> {
  Key key;
  static Record of(Key key, i64 /*at*/) { return {key}; }
};
#pragma pack(pop)

template <class Raw, class Position>
class LongRowSorter {
  using Key = KeyOf<Raw>;
  using Entry = Record<Key, Position>;
  static constexpr bool kHasPositions = !std::is_void_v<Position>;

 public:
  explicit LongRowSorter(const LongRow& row)
      : row_(row),
        job_(row.job),
        codec_(job_.codec.as<Key>()),
        max_bucket_(
            lesser<i64>(greater(tuning::kMinSharedLength, job_.length / (8 * row.threads)), INT32_MAX)),
        borrowed_(room_in_results()),
        own_records_(borrowed_ == nullptr ? job_.length : 0),
        records_(borrowed_ == nullptr ? own_records_.data() : borrowed_) {}

  void sort() {
    const std::vector<Key> sample = sorted_sample();
    if (!kHasPositions && tally(sample)) return;
    RowTwins<Raw> twins(row_);
    const auto make_reader = [&] { return InputReader(row_, &twins); };
    // Without the sample's extremes, so that a few outliers cannot squeeze all else into one cell.
    Distribution<Key> distribution(row_.kernels, job_.length, {sample[1], sample[sample.size() - 2]},
                                   row_.threads);
    distribution.count(make_reader);
    twins.start_second_reading();
    fault_in_records();
    distribution.scatter(make_reader, records_);
    sort_buckets(distribution.buckets(), 0);
    twins.put_back();
  }

 private:
  struct InputReader : RowReader<Raw> {
    using RowReader<Raw>::RowReader;
    static Entry record(Key key, i64 at) { return Entry::of(key, at); }
  };

  struct RecordReader {
    explicit RecordReader(const Entry* first) : records(first) {}
    const Key* keys(Span block) {
      copy_keys(records + block.begin, block.size(), buffer.data());
      return buffer.data();
    }
    static Lookahead lookahead() { return {}; }
    [[nodiscard]] Entry record(Key /*key*/, i64 at) const { return records[at]; }

    const Entry* records;
    Buffer<Key> buffer{tuning::kStreamElements};
  };

  struct BucketWorker {
    BucketWorker(const LongRow& row, i64 capacity)
        : sorter(row.kernels, capacity, wanted_by(row.job)),
          positions(kHasPositions ? capacity : 0),
          values(row.job, SortRows::kValues, 1, capacity),
          indices(row.job, SortRows::kIndices, 1, capacity) {}

    KeySorter<Key> sorter;
    Buffer<std::conditional_t<kHasPositions, Position, u32>> positions;
    Staging values;
    Staging indices;
  };

  static void copy_keys(const Entry* __restrict records, i64 count, Key* __restrict keys) {
    for (i64 i = 0; i < count; ++i) keys[i] = records[i].key;
  }

  // A bucket is read whole before its part of the results is written, so the two can share memory.
  [[nodiscard]] Entry* room_in_results() const {
    constexpr SortRows::Operand kResult = kHasPositions ? SortRows::kIndices : SortRows::kValues;
    const int item_bytes = kHasPositions ? job_.index_bytes : job_.key_bytes;
    if (job_.in_place || item_bytes != sizeof(Entry) || job_.step.of[kResult] != 1) return nullptr;
    return static_cast<Entry*>(kHasPositions ? job_.indices : job_.values) +
           job_.row_start(row_.row).of[kResult];
  }

  // Every thread scatters to every page. Were they to fault a new one in together, each would clear a copy of
  // it.
  void fault_in_records() const {
    if (row_.threads == 1) return;
    for_each_share({0, job_.length}, [this](Span share, i64 /*number*/) {
      for (i64 i = share.begin; i < share.end; i += 4096 / sizeof(Entry)) records_[i].key = 0;
    });
  }

  [[nodiscard]] std::vector<Key> sorted_sample() const {
    constexpr u64 kGoldenRatio = 0x9e3779b97f4a7c15;
    KeySorter<Key> sorter(row_.kernels, tuning::kSampleSize, {.keys = true, .order = false});
    for (size_t i = 0; i < tuning::kSampleSize; ++i) {
      sorter.keys()[i] = row_.key_at<Raw>(static_cast<i64>((i * kGoldenRatio >> 8) % job_.length));
    }
    const Key* sorted = sorter.sort(1, tuning::kSampleSize).keys;
    return {sorted, sorted + tuning::kSampleSize};
  }

  [[nodiscard]] bool tally(const std::vector<Key>& sample) const {
    RowTwins<Raw> twins(row_);
    const auto make_reader = [&] { return RowReader<Raw>(row_, &twins); };
    Tally<Raw> tally(row_, sample);
    if (!tally.count(make_reader)) return false;
    if (twins.start_second_reading()) {
      for_each_share({0, job_.length}, [&](Span share, i64 /*number*/) {
        auto reader = make_reader();
        for_each_block(share, [&](Span block) { reader.keys(block); });
      });
    }
    tally.write();
    twins.put_back();
    return true;
  }

  void sort_buckets(const std::vector<Span>& buckets, i64 offset) {
    std::vector<Span> ready;
    for (const Span bucket : buckets) {
      const Span span{offset + bucket.begin, offset + bucket.end};
      span.size() <= max_bucket_ ? ready.push_back(span) : split_large_bucket(span, ready);
    }
    if (ready.empty()) return;
    const i64 capacity = std::ranges::max(ready, {}, &Span::size).size();
    parallel_for(
        row_.threads, std::ssize(ready), [&] { return BucketWorker(row_, capacity); },
        [&](BucketWorker& worker, i64 bucket) { finish(worker, ready[bucket]); });
  }

  void split_large_bucket(Span span, std::vector<Span>& ready) {
    const Range<Key> range = exact_range(span);
    // Equal keys are in order already, in pieces of any size.
    if (range.low == range.high) return for_each_block(span, [&](Span piece) { ready.push_back(piece); });
    Distribution<Key> distribution(row_.kernels, span.size(), range, row_.threads);
    {
      const Buffer<Entry> copy(span.size());
      for_each_share(span, [&](Span share, i64 /*number*/) {
        std::copy_n(records_ + share.begin, share.size(), copy.data() + (share.begin - span.begin));
      });
      const auto make_reader = [&] { return RecordReader(copy.data()); };
      distribution.count(make_reader);
      distribution.scatter(make_reader, records_ + span.begin);
    }
    sort_buckets(distribution.buckets(), span.begin);
  }

  // Calls body(share, its number) for one share of `span` per thread.
  template <class Body>
  void for_each_share(Span span, Body body) const {
    parallel_for(row_.threads, row_.threads, [&](i64 number) {
      body(part_of(span, ceil_div(span.size(), row_.threads), number), number);
    });
  }

  [[nodiscard]] Range<Key> exact_range(Span span) const {
    std::vector<Range<Key>> ranges(row_.threads);
    const auto widen = [](Range<Key>& range, Range<Key> by) {
      range = {lesser(range.low, by.low), greater(range.high, by.high)};
    };
    for_each_share(span, [&](Span share, i64 number) {
      RecordReader reader(records_);
      Range<Key> range{~Key{0}, 0};
      for_each_block(share, [&](Span block) {
        widen(range, row_.kernels.keys<Key>().range(reader.keys(block), block.size()));
      });
      ranges[number] = range;
    });
    for (const Range<Key> range : ranges) widen(ranges[0], range);
    return ranges[0];
  }

  void finish(BucketWorker& worker, Span bucket) const {
    const Patch patch = row_.patch(bucket);
    const i64 count = bucket.size();
    const Entry* records = records_ + bucket.begin;
    auto* const positions = worker.positions.data();
    Key* const keys = worker.sorter.keys();
    for (i64 i = 0; i < count; ++i) {
      const Entry record = records[i];
      keys[i] = record.key;
      if constexpr (kHasPositions) positions[i] = record.position;
    }
    // This thread's next bucket is most likely the one that follows.
    worker.sorter.lookahead().aim(
        kHasPositions && borrowed_ == nullptr ? worker.indices.prepare(patch) : nullptr,
        count * job_.index_bytes, records + count, count * sizeof(Entry));
    const SortedKeys<Key> sorted = worker.sorter.sort(1, count);
    if (void* values = worker.values.prepare(patch)) {
      row_.kernels.elements<Raw>().decode(sorted.keys, count, codec_, static_cast<Raw*>(values));
      worker.values.commit(patch);
    }
    if constexpr (kHasPositions) {
      const auto write = [&]<class Index>(Index* indices) {
        for (i64 i = 0; i < count; ++i)
          indices[i] = static_cast<Index>(positions[sorted.order[i] & sorted.mask]);
      };
      void* indices = worker.indices.prepare(patch);
      job_.index_bytes == 8 ? write(static_cast<u64*>(indices)) : write(static_cast<u32*>(indices));
      worker.indices.commit(patch);
    }
  }

  const LongRow& row_;
  const SortRows& job_;
  KeyCodec<Key> codec_;
  i64 max_bucket_;
  Entry* borrowed_;
  Buffer<Entry> own_records_;
  Entry* records_;
};

}  // namespace ts::cpu
