// Sorts segments. Threads share the shorter ones by where they start, then sort each long one together.
#include <algorithm>
#include <numeric>
#include <utility>

#include "backend/cpu/primitives.h"
#include "backend/cpu/sort/bucket_sort/distribution.h"
#include "backend/cpu/sort/key_sorter.h"
#include "backend/cpu/sort/rank_sort.h"

namespace ts::cpu {
namespace {

template <class Raw, class Index>
class SegmentSorter {
  using Key = KeyOf<Raw>;

 public:
  // Loops take a copy, which their stores cannot change.
  struct Line {
    explicit Line(const SortRows& row)
        : input(static_cast<const Raw*>(row.input)),
          values(static_cast<Raw*>(row.values)),
          indices(static_cast<Index*>(row.indices)),
          step(row.step) {}
    [[nodiscard]] Raw read(i64 at) const { return input[at * step.of[SortRows::kInput]]; }
    [[nodiscard]] Index& index(i64 at) const { return indices[at * step.of[SortRows::kIndices]]; }
    void write(i64 at, Raw bits, i64 origin) const {
      values[at * step.of[SortRows::kValues]] = bits;
      index(at) = static_cast<Index>(origin);
    }
    void copy(Span span) const {
      for (i64 at = span.begin; at < span.end; ++at) write(at, read(at), at);
    }

    const Raw* input;
    Raw* values;
    Index* indices;
    Offsets step;
  };

  SegmentSorter(const Kernels& kernels, const SortRows& row, i64 capacity)
      : kernels_(kernels),
        row_(row),
        codec_(row.codec.as<Key>()),
        bits_(capacity),
        sorter_(kernels, capacity, {.keys = false, .order = true}) {}

  void sort(Span segment) {
    const i64 count = segment.size();
    const Line row = row_;
    Raw* const bits = bits_.data();
    for (i64 i = 0; i < count; ++i) bits[i] = row.read(segment.begin + i);
    if (count <= tuning::kMaxRankedLength) return sort_by_ranking(segment);
    kernels_.elements<Raw>().encode(bits, count, codec_, sorter_.keys());
    const SortedKeys<Key> sorted = sorter_.sort(1, count);
    for (i64 i = 0; i < count; ++i) {
      const u32 column = sorted.order[i] & sorted.mask;
      row.write(segment.begin + i, bits[column], segment.begin + column);
    }
  }

  static void copy(const SortRows& row, Span span, int threads) {
    parallel_for(threads, ceil_div(span.size(), tuning::kTaskElements),
                 [&](i64 task) { Line(row).copy(part_of(span, tuning::kTaskElements, task)); });
  }

  static void sort_together(const Kernels& kernels, const SortRows& row, Span segment, int threads) {
    SortRows part = row;
    part.input = static_cast<const Raw*>(row.input) + segment.begin * row.step.of[SortRows::kInput];
    part.values = static_cast<Raw*>(row.values) + segment.begin * row.step.of[SortRows::kValues];
    part.indices = &Line(row).index(segment.begin);
    part.length = segment.size();
    sort_rows(kernels, part, threads);
    for_each_share(segment, threads, [&](Span share, i64 /*number*/) {
      for (i64 at = share.begin; at < share.end; ++at)
        Line(row).index(at) += static_cast<Index>(segment.begin);
    });
  }

 private:
  void sort_by_ranking(Span segment) const {
    const int count = static_cast<int>(segment.size());
    Ranks ranks;
    rank_keys(count, [&](int i) { return codec_.encode(bits_[i]); }, ranks);
    const Line row = row_;
    for (int i = 0; i < count; ++i) row.write(segment.begin + ranks[i], bits_[i], segment.begin + i);
  }

  const Kernels& kernels_;
  Line row_;
  KeyCodec<Key> codec_;
  Buffer<Raw> bits_;
  KeySorter<Key> sorter_;
};

// Held within bounds, in case another thread has changed the offsets since they were checked.
class Bounds {
 public:
  explicit Bounds(const SortSegments& job)
      : type_(job.offset_type),
        offsets_(job.offsets),
        step_(job.offsets_step),
        segments_(job.segments),
        length_(job.row.length) {}

  i64 operator[](i64 number) const {
    return std::clamp<i64>(type_.read(offsets_, number * step_), 0, length_);
  }

  // Calls visit(offsets, count) for blocks of the segments that start within `starts`. A block has one more
  // offset than segments, and none falls.
  template <class Visit>
  void for_each_block(Span starts, Visit visit) const {
    i64 offsets[kBlock + 1];
    const i64 past = first_from(starts.end);
    i64 number = first_from(starts.begin);
    for (offsets[0] = (*this)[number]; number < past; number += kBlock) {
      const i64 count = lesser(kBlock, past - number);
      read(number, count, offsets);
      visit(offsets, count);
      offsets[0] = offsets[count];
    }
  }

 private:
  static constexpr i64 kBlock = 128;

  [[nodiscard]] i64 first_from(i64 start) const {
    i64 number = 0;
    for (i64 past = segments_; number < past;) {
      const i64 middle = std::midpoint(number, past);
      (*this)[middle] < start ? number = middle + 1 : past = middle;
    }
    return number;
  }

  // Picks the type once for a block. Checked offsets are never negative, so their sign does not matter.
  void read(i64 number, i64 count, i64* __restrict offsets) const {
    with_unsigned(type_.bytes, [&]<class Offset>(Offset /*zero*/) {
      const Offset* const given = static_cast<const Offset*>(offsets_) + number * step_;
      u64 latest = offsets[0];
#pragma GCC unroll 4
      for (i64 i = 1; i <= count; ++i) {
        latest = greater(latest, lesser<u64>(given[i * step_], length_));
        offsets[i] = static_cast<i64>(latest);
      }
    });
  }

  IndexType type_;
  const void* offsets_;
  i64 step_;
  i64 segments_;
  i64 length_;
};

bool sizes_at_most(const i64* offsets, i64 count, i64 most) {
  i64 signs = 0;
  for (i64 i = 0; i < count; ++i) signs |= most - (offsets[i + 1] - offsets[i]);
  return signs >= 0;
}

template <class Sorter>
void sort_segments_with(const Kernels& kernels, const SortSegments& job, int threads) {
  const SortRows& row = job.row;
  const Bounds bounds(job);
  std::vector<Span> long_ones;
  i64 capacity = 1;
  bounds.for_each_block({0, row.length}, [&](const i64* offsets, i64 count) {
    if (sizes_at_most(offsets, count, capacity)) return;
    for (i64 i = 0; i < count; ++i) {
      const Span segment = {offsets[i], offsets[i + 1]};
      segment.size() < tuning::kMinSharedLength ? void(capacity = greater(capacity, segment.size()))
                                                : long_ones.push_back(segment);
    }
  });

  parallel_for(
      threads, ceil_div(row.length, tuning::kTaskElements), [&] { return Sorter(kernels, row, capacity); },
      [&](Sorter& sorter, i64 task) {
        const Span starts = part_of({0, row.length}, tuning::kTaskElements, task);
        bounds.for_each_block(starts, [&](const i64* offsets, i64 count) {
          const typename Sorter::Line line(row);
          if (sizes_at_most(offsets, count, 1)) return line.copy({offsets[0], offsets[count]});
          for (i64 i = 0; i < count; ++i) {
            const Span segment = {offsets[i], offsets[i + 1]};
            if (segment.size() <= 1) {
              line.copy(segment);
            } else if (segment.size() <= capacity) {
              sorter.sort(segment);
            }
          }
        });
      });
  for (const Span segment : long_ones) Sorter::sort_together(kernels, row, segment, threads);
  Sorter::copy(row, {0, bounds[0]}, threads);
  Sorter::copy(row, {bounds[job.segments], row.length}, threads);
}

}  // namespace

void sort_segments(const Kernels& kernels, const SortSegments& job, int threads) {
  with_unsigned(job.row.key_bytes, [&]<class Raw>(Raw /*zero*/) {
    job.row.index_bytes == 8 ? sort_segments_with<SegmentSorter<Raw, u64>>(kernels, job, threads)
                             : sort_segments_with<SegmentSorter<Raw, u32>>(kernels, job, threads);
  });
}

}  // namespace ts::cpu
