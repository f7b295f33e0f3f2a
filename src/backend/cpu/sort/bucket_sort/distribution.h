// One stable pass that cuts a long sequence of keys into buckets of about equal size, on several threads.
//
// A range of keys is divided into equal cells, with keys outside it counted to the end cells. An exact
// histogram groups neighbouring cells into buckets, so a bucket is too large only if it is a single cell.
// Bound by memory.
#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include "backend/cpu/runtime/buffer.h"
#include "backend/cpu/runtime/threads.h"
#include "backend/cpu/simd/kernels.h"

namespace ts::cpu {

struct Span {
  i64 begin;
  i64 end;
  [[nodiscard]] i64 size() const { return end - begin; }
};

// Part `number` of `whole`, cut into parts of `size`.
inline Span part_of(Span whole, i64 size, i64 number) {
  return {lesser(whole.begin + number * size, whole.end),
          lesser(whole.begin + (number + 1) * size, whole.end)};
}

// Calls body(block) for each block of `span` that is small enough to stream through the first-level cache.
template <class Body>
void for_each_block(Span span, Body&& body) {
  for (i64 begin = span.begin; begin < span.end; begin += tuning::kStreamElements) {
    body(Span{begin, lesser(begin + tuning::kStreamElements, span.end)});
  }
}

// Calls body(share, its number) for one share of `span` per thread.
template <class Body>
void for_each_share(Span span, int threads, Body body) {
  parallel_for(threads, threads,
               [&](i64 number) { body(part_of(span, ceil_div(span.size(), threads), number), number); });
}

template <class Visit>
TS_HOST_DEVICE void for_each_with_lookahead(size_t count, Lookahead lookahead, Visit visit) {
  constexpr size_t kStep = 16;
  size_t i = 0;
  for (; i + kStep <= count; i += kStep) {
    lookahead.advance<2>();
    for (size_t j = 0; j < kStep; ++j) visit(i + j);
  }
  for (; i < count; ++i) visit(i);
}

// A Reader, one to a thread, has `const Key* keys(Span block)`, `lookahead()` and `Record record(Key, i64
// at)`.
template <class Key>
class Distribution {
 public:
  // Keys that are spread evenly need fewer cells, whose tables then fit the first-level cache.
  Distribution(const Kernels& kernels, i64 count, Range<Key> range, int threads, bool is_even = false)
      : kernels_(kernels.keys<Key>()),
        count_(count),
        threads_(threads),
        chunks_(greater<i64>(threads, ceil_div(count, kMaxChunk))),
        range_(range),
        truncation_(Truncation<Key>::to_fit(
            range, lesser(cell_bits(count / chunks_), is_even ? tuning::kEvenCellBits : 32))),
        cells_(truncation_(range.high) + 1),
        histograms_(chunks_ * cells_) {}

  template <class MakeReader>
  void count(MakeReader make_reader) {
    parallel_for(threads_, chunks_, make_reader, [&](auto& reader, i64 chunk) {
      u32* histogram = histograms_.data() + chunk * cells_;
      std::fill_n(histogram, cells_, 0);
      for_each_block(chunk_span(chunk), [&](Span block) {
        for_each_cell(reader, block, [histogram](u16 cell, Key /*key*/, i64 /*at*/) { ++histogram[cell]; });
      });
    });
    group_cells();
  }

  // Returns false if the keys no longer fit the counts, because another thread has changed them. Some records
  // are then missing, but nothing outside `records` has been written.
  template <class MakeReader, class Record>
  bool scatter(MakeReader make_reader, Record* records) const {
    const size_t buckets = buckets_.size();
    std::atomic<bool> fits = true;
    parallel_for(threads_, chunks_, make_reader, [&](auto& reader, i64 chunk) {
      std::vector<Record*> own_cursors(buckets);
      for (size_t bucket = 0; bucket < buckets; ++bucket)
        own_cursors[bucket] = records + starts_[bucket * chunks_ + chunk];
      const auto place = [&reader, cursors = own_cursors.data(), bucket_of = bucket_of_.data()](
                             u16 cell, Key key, i64 at) {
        Record* const cursor = cursors[bucket_of[cell]]++;
        // The hardware follows far fewer streams than there are buckets.
        __builtin_prefetch(reinterpret_cast<char*>(cursor) + 64, 1, 2);
        *cursor = reader.record(key, at);
      };
      Record* const end = records + count_;
      const auto place_if_inside = [&](u16 cell, Key key, i64 at) {
        own_cursors[bucket_of_[cell]] < end ? place(cell, key, at) : void(fits = false);
      };
      // Checking each record would cost a quarter of the time, so it is done only when a cursor is near the
      // end.
      i64 room = 0;
      for_each_block(chunk_span(chunk), [&](Span block) {
        if (room < block.size()) room = end - std::ranges::max(own_cursors);
        room < block.size() ? for_each_cell(reader, block, place_if_inside)
                            : for_each_cell(reader, block, place);
        room -= block.size();
      });
      for (size_t bucket = 0; bucket < buckets; ++bucket) {
        if (own_cursors[bucket] != records + starts_[bucket * chunks_ + chunk + 1]) fits = false;
      }
    });
    return fits;
  }

  [[nodiscard]] const std::vector<Span>& buckets() const { return buckets_; }

 private:
  static constexpr i64 kMaxChunk = i64{1} << 31;  // Histograms count in 32 bits.

  static int cell_bits(i64 chunk_size) {
    return lesser(greater(static_cast<int>(std::bit_width(static_cast<u64>(chunk_size))) - 3, 8),
                  sizeof(Key) == 8 ? tuning::kMaxCellBits64 : tuning::kMaxCellBits);
  }

  [[nodiscard]] Span chunk_span(i64 chunk) const {
    return part_of({0, count_}, ceil_div(count_, chunks_), chunk);
  }

  template <class Reader, class Visit>
  void for_each_cell(Reader& reader, Span block, Visit visit) const {
    stop_if_asked(StopPoint::kNoRowHalfWritten);
    u16 cells[tuning::kStreamElements];
    const Key* keys = reader.keys(block);
    kernels_.classify(keys, block.size(), range_, truncation_, cells);
    for_each_with_lookahead(block.size(), reader.lookahead(),
                            [=, &cells](size_t i) { visit(cells[i], keys[i], block.begin + i); });
  }

  void group_cells() {
    std::vector<i64> totals(cells_);
    for (i64 chunk = 0; chunk < chunks_; ++chunk) {
      for (i64 cell = 0; cell < cells_; ++cell) totals[cell] += histograms_[chunk * cells_ + cell];
    }
    const bool is_narrow = range_.high - range_.low <= UINT16_MAX;
    const i64 wanted = greater<i64>(4 * threads_, is_narrow ? tuning::kMinNarrowBuckets : 0);
    const i64 target =
        greater(lesser(tuning::kBucketElements, count_ / wanted), count_ / tuning::kMaxBuckets);
    std::vector<i64> first_cells = {0};
    buckets_ = {{0, 0}};
    bucket_of_.resize(cells_);
    for (i64 cell = 0; cell < cells_; ++cell) {
      const Span last = buckets_.back();
      if (totals[cell] > 0 && last.size() > 0 && last.size() + totals[cell] > target) {
        buckets_.push_back({last.end, last.end});
        first_cells.push_back(cell);
      }
      buckets_.back().end += totals[cell];
      bucket_of_[cell] = static_cast<u16>(buckets_.size() - 1);
    }
    first_cells.push_back(cells_);

    starts_.resize(buckets_.size() * chunks_ + 1, count_);
    i64 start = 0;
    for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
      for (i64 chunk = 0; chunk < chunks_; ++chunk) {
        starts_[bucket * chunks_ + chunk] = start;
        for (i64 cell = first_cells[bucket]; cell < first_cells[bucket + 1]; ++cell)
          start += histograms_[chunk * cells_ + cell];
      }
    }
  }

  const KeyKernels<Key>& kernels_;
  i64 count_;
  int threads_;
  i64 chunks_;
  Range<Key> range_;
  Truncation<Key> truncation_;
  i64 cells_;
  Buffer<u32> histograms_;  // [chunk][cell]
  std::vector<u16> bucket_of_;
  std::vector<Span> buckets_;
  std::vector<i64> starts_;  // [bucket][chunk], and then the count.
};

}  // namespace ts::cpu
