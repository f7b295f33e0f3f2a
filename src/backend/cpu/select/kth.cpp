// The k-th element of each row, by a stable quickselect that leaves its last few keys to a network.
//
// A long row first keeps only the keys between two of a sample; if the k-th lies outside, that side is read
// instead. After too many bad pivots, they halve the range of values. Bound by the first pass.
#include <bit>
#include <numeric>

#include "backend/cpu/primitives.h"
#include "backend/cpu/sort/batch_sorter.h"
#include "backend/cpu/sort/bucket_sort/bucket_sort.h"

namespace ts::cpu {
namespace {

template <class Raw>
class KthFinder {
  using Key = KeyOf<Raw>;
  static constexpr Range<Key> kAnyKey = {0, ~Key{0}};

 public:
  KthFinder(const Kernels& kernels, const Select& job, i64 rows)
      : kernels_(kernels),
        key_kernels_(kernels.keys<Key>()),
        job_(job),
        length_(job.row.length),
        codec_(job.row.codec.as<Key>()),
        input_(job.row, SortRows::kInput, rows, length_),
        sorter_(kernels, tuning::kMaxSortedForKth, {.keys = false, .order = true}),
        keys_(2 * length_),
        columns_(2 * length_) {}

  void run(Span rows) {
    const auto* elements = static_cast<const Raw*>(input_.read({rows.begin, rows.size(), 0, length_}));
    for (i64 row = rows.begin; row < rows.end; ++row, elements += length_)
      job_.put(row, job_.row.row_start(row), 0, find(elements));
  }

 private:
  struct Kept {
    size_t below;
    size_t count;
  };

  [[nodiscard]] Pairs<Key> left() const { return {keys_.data(), columns_.data()}; }
  [[nodiscard]] Pairs<Key> right() const { return left().from(length_); }

  u32 find(const Raw* row) {
    const size_t rank = job_.k - 1;
    const Range<Key> guess = length_ < tuning::kMinSampledForKth ? kAnyKey : bracket_from_sample(row);
    Kept kept = keep(row, guess);
    if (rank < kept.below) {
      kept = keep(row, {0, guess.low - 1});
    } else if (rank >= kept.below + kept.count) {
      kept = keep(row, {guess.high + 1, kAnyKey.high});
    }
    // It can miss again only if another thread has changed the row.
    if (rank < kept.below || rank >= kept.below + kept.count) kept = keep(row, kAnyKey);
    return quickselect(kept.count, rank - kept.below);
  }

  Range<Key> bracket_from_sample(const Raw* row) const {
    const auto sample = sorted_sample<Key>(kernels_, length_, [&](i64 at) { return codec_.encode(row[at]); });
    const size_t place = (job_.k - 1) * sample.size() / length_;
    constexpr size_t kMargin = tuning::kKthSampleMargin;
    return {place >= kMargin ? sample[place - kMargin] : kAnyKey.low,
            place + kMargin < sample.size() ? sample[place + kMargin] : kAnyKey.high};
  }

  // Leaves the keys within `range`, and their columns, on the left.
  Kept keep(const Raw* row, Range<Key> range) const {
    Kept kept = {};
    for_each_block({0, length_}, [&](Span block) {
      stop_if_asked();
      const Pairs<Key> tail = left().from(kept.count);
      size_t count = block.size();
      kernels_.elements<Raw>().encode(row + block.begin, count, codec_, tail.keys);
      kernels_.count(static_cast<u32>(block.begin), 1, count, tail.payload);
      if (range.high != kAnyKey.high) count = key_kernels_.keep_up_to(tail, count, range.high, tail);
      const size_t below =
          range.low == 0 ? 0 : key_kernels_.partition(tail, count, range.low - 1, right(), tail);
      kept = {kept.below + below, kept.count + count - below};
    });
    return kept;
  }

  u32 quickselect(size_t count, size_t rank) {
    Pairs<Key> rest = left();
    bool is_stuck = false;
    for (int budget = 2 * static_cast<int>(std::bit_width(count)); count > tuning::kMaxSortedForKth;
         --budget) {
      const auto [lower, upper] = std::minmax(rest.keys[count / 4], rest.keys[count / 2]);
      Key pivot = std::clamp(rest.keys[count - count / 4], lower, upper);
      // A pass that parts nothing hints at ties, and only then is the range worth reading.
      if (is_stuck || budget <= 0) {
        const auto [low, high] = key_kernels_.range(rest.keys, count);
        if (low == high) return rest.payload[rank];
        pivot = budget > 0 ? lesser<Key>(pivot, high - 1) : std::midpoint(low, high);
      }
      const size_t lefts = key_kernels_.partition(rest, count, pivot, left(), right());
      is_stuck = lefts == count;
      const bool is_left = rank < lefts;
      rest = is_left ? left() : right();
      count = is_left ? lefts : count - lefts;
      rank -= is_left ? 0 : lefts;
    }
    std::copy_n(rest.keys, count, sorter_.keys());
    const SortedKeys<Key> sorted = sorter_.sort(1, count);
    return rest.payload[sorted.order[rank] & sorted.mask];
  }

  const Kernels& kernels_;
  const KeyKernels<Key>& key_kernels_;
  const Select& job_;
  i64 length_;
  KeyCodec<Key> codec_;
  Staging input_;
  KeySorter<Key> sorter_;
  Buffer<Key> keys_;  // The left side's, and then the right's.
  Buffer<u32> columns_;
};

}  // namespace

bool finds_kth(const Select& job) {
  return job.row.length <=
         (job.row.step.of[SortRows::kInput] == 1 ? UINT32_MAX : tuning::kMaxStridedTaskElements);
}

void find_kth(const Kernels& kernels, const Select& job, int threads) {
  if (job.row.length <= i64{tuning::kMaxSortedForKth})
    return take_short_ranks(kernels, job, job.k - 1, threads);
  const i64 rows = rows_per_task(job.row, threads);
  with_unsigned(job.row.key_bytes, [&]<class Raw>(Raw /*zero*/) {
    parallel_for(
        threads, ceil_div(job.row.rows, rows), [&] { return KthFinder<Raw>(kernels, job, rows); },
        [&](KthFinder<Raw>& finder, i64 task) { finder.run(part_of({0, job.row.rows}, rows, task)); });
  });
}

}  // namespace ts::cpu
