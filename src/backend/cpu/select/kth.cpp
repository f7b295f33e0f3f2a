// The k-th element of each row, by quickselect (Hoare, 1961) with a stable partition, so that ties keep their
// order, and a sorting network for the last few keys. A long row first keeps only the keys between two of a
// sample (Floyd and Rivest, 1975), but in one round only; if the k-th lies outside, that side is read
// instead. After too many bad pivots, they bisect the range of values. Bound by the first pass's reads.
#include <bit>
#include <numeric>
#include <random>

#include "backend/cpu/primitives.h"
#include "backend/cpu/sort/batch_sorter.h"
#include "backend/cpu/sort/bucket_sort/bucket_sort.h"

namespace ts::cpu {
namespace {

// Up to this many keys, a sorting network is quicker than more partitions.
constexpr size_t kMaxSortedLength = 128;
// From this length, the passes that a sample saves cost more than sorting it.
constexpr size_t kMinSampledLength = 1 << 15;
// The bracket reaches this many samples to each side of the k-th's place: over three standard deviations.
constexpr size_t kSampleMargin = 52;

enum class Method { kSortingNetwork, kFloydRivest, kQuickselect };

Candidate<Method> choose(const Select& job, const Invocation& call) {
  const size_t length = job.row.length;
  return call.pick<Method>({
      {Method::kSortingNetwork, "sorting_network", length <= tuning::kMaxNetworkLength,
       length <= kMaxSortedLength},
      {Method::kFloydRivest, "floyd_rivest", true, length >= kMinSampledLength},
      {Method::kQuickselect, "quickselect", true, true},
  });
}

template <class Raw>
class KthFinder {
  using Key = KeyOf<Raw>;
  static constexpr Range<Key> kAnyKey = {0, ~Key{0}};

 public:
  KthFinder(const Invocation& call, const Select& job, i64 rows)
      : call_(call),
        key_kernels_(call.kernels.keys<Key>()),
        job_(job),
        length_(job.row.length),
        codec_(job.row.codec.as<Key>()),
        input_(job.row, SortRows::kInput, rows, length_),
        sorter_(call, kMaxSortedLength, {.keys = false, .order = true}),
        keys_(2 * length_),
        columns_(2 * length_) {}

  void run(Span rows, Method method) {
    const auto* elements = static_cast<const Raw*>(input_.read({rows.begin, rows.size(), 0, length_}));
    for (i64 row = rows.begin; row < rows.end; ++row, elements += length_)
      job_.put(row, job_.row.row_start(row), 0, find(elements, method));
  }

 private:
  struct Kept {
    size_t below;
    size_t count;
    [[nodiscard]] bool holds(size_t rank) const { return rank >= below && rank < below + count; }
  };

  [[nodiscard]] Pairs<Key> left() const { return {keys_.data(), columns_.data()}; }
  [[nodiscard]] Pairs<Key> right() const { return left().from(length_); }

  u32 find(const Raw* row, Method method) {
    const size_t rank = job_.k - 1;
    const Range<Key> guess = method == Method::kFloydRivest ? bracket_from_sample(row) : kAnyKey;
    Kept kept = keep(row, guess);
    if (!kept.holds(rank)) {
      call_.report_fallback("outside_bracket");
      kept = rank < kept.below ? keep(row, {0, guess.low - 1}) : keep(row, {guess.high + 1, kAnyKey.high});
    }
    // It can miss again only if another thread has changed the row.
    if (!kept.holds(rank)) {
      call_.report_fallback("reread_input");
      kept = keep(row, kAnyKey);
    }
    return quickselect(kept.count, rank - kept.below);
  }

  Range<Key> bracket_from_sample(const Raw* row) const {
    const auto sample = sorted_sample<Key>(call_, length_, [&](i64 at) { return codec_.encode(row[at]); });
    const size_t place = (job_.k - 1) * sample.size() / length_;
    return {place >= kSampleMargin ? sample[place - kSampleMargin] : kAnyKey.low,
            place + kSampleMargin < sample.size() ? sample[place + kSampleMargin] : kAnyKey.high};
  }

  // Leaves the keys within `range`, and their columns, on the left.
  Kept keep(const Raw* row, Range<Key> range) const {
    Kept kept = {};
    for_each_block({0, length_}, [&](Span block) {
      stop_if_asked();
      const Pairs<Key> tail = left().from(kept.count);
      size_t count = block.size();
      call_.kernels.elements<Raw>().encode(row + block.begin, count, codec_, tail.keys);
      call_.kernels.iota(static_cast<u32>(block.begin), 1, count, tail.payload);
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
    for (int budget = 2 * static_cast<int>(std::bit_width(count)); count > kMaxSortedLength; --budget) {
      // Fixed places would keep meeting the same phase of periodic data.
      const auto any_key = [&] { return rest.keys[(u64{random_()} * count) >> 32]; };
      const auto [lower, upper] = std::minmax({any_key(), any_key()});
      Key pivot = std::clamp(any_key(), lower, upper);
      // A pass that removes nothing hints at ties, and only then is the range worth reading.
      if (is_stuck || budget <= 0) {
        const auto [low, high] = key_kernels_.range(rest.keys, count);
        if (low == high) return rest.payload[rank];
        if (budget <= 0) call_.report_fallback("midpoint_pivots");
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

  const Invocation& call_;
  const KeyKernels<Key>& key_kernels_;
  const Select& job_;
  i64 length_;
  KeyCodec<Key> codec_;
  Staging input_;
  KeySorter<Key> sorter_;
  Buffer<Key> keys_;  // The left side's, and then the right's.
  Buffer<u32> columns_;
  std::linear_congruential_engine<u32, 1'664'525, 1'013'904'223, 0> random_;  // It changes only the time.
};

}  // namespace

// Positions are 32 bits wide, and a strided row is copied whole.
bool CpuPrimitives::finds_kth(const Select& job, const Queue& /*queue*/) const {
  return job.row.length <=
         (job.row.step.of[SortRows::kInput] == 1 ? UINT32_MAX : tuning::kMaxStridedTaskElements);
}

void CpuPrimitives::find_kth(const Select& job, const Queue& queue) {
  const Invocation call("find_kth", kernels_, queue);
  const Candidate<Method> chosen = choose(job, call);
  if (!call.start(chosen.name)) return;
  if (chosen.method == Method::kSortingNetwork) return select_from_short_rows(call, job, job.k - 1);
  const i64 rows = rows_per_task(job.row, call.threads);
  with_unsigned(job.row.key_bytes, [&]<class Raw>(Raw /*zero*/) {
    parallel_spans(
        call.threads, job.row.rows, rows, [&] { return KthFinder<Raw>(call, job, rows); },
        [&](KthFinder<Raw>& finder, Span span) { finder.run(span, chosen.method); });
  });
}

}  // namespace ts::cpu
