// Sorts each segment by the method that its length calls for. A task takes the short segments that start in
// its span of the row, which balances any mix of lengths; all threads then sort each long segment together.
#include <algorithm>
#include <numeric>
#include <utility>

#include "backend/cpu/primitives.h"
#include "backend/cpu/sort/key_sorter.h"
#include "backend/cpu/sort/rank_sort.h"

namespace ts::cpu {
namespace {

template <class Raw, class Index>
class SegmentSorter {
  using Key = KeyOf<Raw>;

 public:
  // Loops take a local copy, so that the compiler need not reload it after each store.
  struct StridedRow {
    explicit StridedRow(const SortRows& row)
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

  SegmentSorter(const Invocation& call, const SortRows& row, i64 capacity)
      : call_(call),
        row_(row),
        codec_(row.codec.as<Key>()),
        bits_(capacity),
        sorter_(call, capacity, {.keys = false, .order = true}) {}

  void sort(Span segment) {
    const i64 count = segment.size();
    const StridedRow row = row_;
    Raw* const bits = bits_.data();
    for (i64 i = 0; i < count; ++i) bits[i] = row.read(segment.begin + i);
    if (count <= tuning::kMaxRankSortLength && !call_.forces("sorting_network"))
      return sort_by_ranking(segment);
    call_.report_method(key_sorter_method(count));
    call_.kernels.elements<Raw>().encode(bits, count, codec_, sorter_.keys());
    const SortedKeys<Key> sorted = sorter_.sort(1, count);
    for (i64 i = 0; i < count; ++i) {
      const u32 column = sorted.order[i] & sorted.mask;
      row.write(segment.begin + i, bits[column], segment.begin + column);
    }
  }

  static void copy(const SortRows& row, Span span, int threads) {
    parallel_for(threads, ceil_div(span.size(), tuning::kTaskElements),
                 [&](i64 task) { StridedRow(row).copy(part_of(span, tuning::kTaskElements, task)); });
  }

  static void sort_together(const Invocation& call, const SortRows& row, Span segment) {
    SortRows part = row;
    part.input = static_cast<const Raw*>(row.input) + segment.begin * row.step.of[SortRows::kInput];
    part.values = static_cast<Raw*>(row.values) + segment.begin * row.step.of[SortRows::kValues];
    part.indices = &StridedRow(row).index(segment.begin);
    part.length = segment.size();
    sort_rows(call, part);
    for_each_share(segment, call.threads, [&](Span share, i64 /*number*/) {
      for (i64 at = share.begin; at < share.end; ++at)
        StridedRow(row).index(at) += static_cast<Index>(segment.begin);
    });
  }

 private:
  void sort_by_ranking(Span segment) const {
    call_.report_method("rank_sort");
    const int count = static_cast<int>(segment.size());
    Ranks ranks;
    rank_keys(count, [&](int i) { return codec_.encode(bits_[i]); }, ranks);
    const StridedRow row = row_;
    for (int i = 0; i < count; ++i) row.write(segment.begin + ranks[i], bits_[i], segment.begin + i);
  }

  const Invocation& call_;
  StridedRow row_;
  KeyCodec<Key> codec_;
  Buffer<Raw> bits_;
  KeySorter<Key> sorter_;
};

// The segments' offsets, clamped to the row in case another thread has changed them since they were checked.
class SegmentOffsets {
 public:
  explicit SegmentOffsets(const SortSegments& job)
      : type_(job.offset_type),
        offsets_(job.offsets),
        step_(job.offsets_step),
        segments_(job.segments),
        length_(job.row.length) {}

  i64 operator[](i64 number) const {
    return std::clamp<i64>(type_.read(offsets_, number * step_), 0, length_);
  }

  // Calls visit(offsets, count) for blocks of the segments that start within `starts`. A block has one more
  // offset than segments, and they never decrease.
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
void sort_segments_with(const Invocation& call, const SortSegments& job) {
  const SortRows& row = job.row;
  const SegmentOffsets bounds(job);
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

  const auto make_sorter = [&] { return Sorter(call, row, capacity); };
  parallel_spans(call.threads, row.length, tuning::kTaskElements, make_sorter,
                 [&](Sorter& sorter, Span starts) {
                   bounds.for_each_block(starts, [&](const i64* offsets, i64 count) {
                     const typename Sorter::StridedRow line(row);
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
  for (const Span segment : long_ones) Sorter::sort_together(call, row, segment);
  Sorter::copy(row, {0, bounds[0]}, call.threads);
  Sorter::copy(row, {bounds[job.segments], row.length}, call.threads);
}

}  // namespace

void CpuPrimitives::sort_segments(const SortSegments& job, void* /*workspace*/, const Queue& queue) {
  const Invocation call("sort_segments", kernels_, queue);
  if (!call.start("per_segment")) return;
  with_unsigned(job.row.key_bytes, [&]<class Raw>(Raw /*zero*/) {
    job.row.index_bytes == 8 ? sort_segments_with<SegmentSorter<Raw, u64>>(call, job)
                             : sort_segments_with<SegmentSorter<Raw, u32>>(call, job);
  });
}

}  // namespace ts::cpu
