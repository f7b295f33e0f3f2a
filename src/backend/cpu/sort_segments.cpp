// Sorts segments. Threads share the shorter ones by where they start, then sort each long one together.
#include <algorithm>
#include <numeric>
#include <utility>

#include "backend/cpu/distribution.h"
#include "backend/cpu/key_sorter.h"
#include "backend/cpu/primitives.h"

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
    void copy(i64 at) const { write(at, read(at), at); }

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
    parallel_for(threads, ceil_div(span.size(), tuning::kTaskElements), [&](i64 task) {
      const Line line(row);
      const Span part = part_of(span, tuning::kTaskElements, task);
      for (i64 at = part.begin; at < part.end; ++at) line.copy(at);
    });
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
  // Counts what comes before each element, with no branch on the data.
  void sort_by_ranking(Span segment) const {
    const int count = static_cast<int>(segment.size());
    Key keys[tuning::kMaxRankedLength];
    u32 ranks[tuning::kMaxRankedLength];
    for (int i = 0; i < count; ++i) {
      const Key key = keys[i] = codec_.encode(bits_[i]);
      u32 rank = i;
      for (int earlier = 0; earlier < i; ++earlier) {
        const u32 is_passed = key < keys[earlier] ? 1 : 0;
        rank -= is_passed;
        ranks[earlier] += is_passed;
      }
      ranks[i] = rank;
    }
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

  // Calls visit(segment) for each one that starts within `starts`.
  template <class Visit>
  void for_each_segment(Span starts, Visit visit) const {
    const Bounds bounds = *this;
    i64 number = 0;
    for (i64 past = segments_; number < past;) {
      const i64 middle = std::midpoint(number, past);
      bounds[middle] < starts.begin ? number = middle + 1 : past = middle;
    }
    for (i64 begin = bounds[number]; number < bounds.segments_ && begin < starts.end;) {
      const i64 end = greater(begin, bounds[++number]);
      visit(Span{std::exchange(begin, end), end});
    }
  }

 private:
  IndexType type_;
  const void* offsets_;
  i64 step_;
  i64 segments_;
  i64 length_;
};

template <class Sorter>
void sort_segments_with(const Kernels& kernels, const SortSegments& job, int threads) {
  const SortRows& row = job.row;
  const Bounds bounds(job);
  std::vector<Span> long_ones;
  i64 capacity = 1;
  bounds.for_each_segment({0, row.length}, [&](Span segment) {
    if (segment.size() <= capacity) return;
    segment.size() < tuning::kMinSharedLength ? void(capacity = segment.size())
                                              : long_ones.push_back(segment);
  });

  parallel_for(
      threads, ceil_div(row.length, tuning::kTaskElements), [&] { return Sorter(kernels, row, capacity); },
      [&](Sorter& sorter, i64 task) {
        bounds.for_each_segment(part_of({0, row.length}, tuning::kTaskElements, task),
                                [&sorter, capacity, line = typename Sorter::Line(row)](Span segment) {
                                  if (segment.size() == 1) return line.copy(segment.begin);
                                  if (segment.size() <= capacity) sorter.sort(segment);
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

std::optional<i64> find_bad_offset(const SortSegments& job) {
  for (i64 number = 0, previous = 0; number <= job.segments; ++number) {
    const i64 own = job.offset(number);
    if (own < previous || own > job.row.length) return number;
    previous = own;
  }
  return std::nullopt;
}

}  // namespace ts::cpu
