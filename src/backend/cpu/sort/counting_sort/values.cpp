// Counting sort (Seward, 1954) of dense rows of 8- or 16-bit integers. No element is moved: equal integers
// have equal bits, so the result is written as runs from the counts. Threads count and write equal shares of
// a row. Bound by the increments of the counters.
#include "backend/cpu/runtime/buffer.h"
#include "backend/cpu/sort/counting_sort/counting_sort.h"

namespace ts::cpu {
namespace {

template <class Raw>
class ValueCounter {
  static constexpr i64 kValues = i64{1} << (8 * sizeof(Raw));
  // Neighbours are counted apart where the cache has room, so that equal ones do not wait for each other.
  static constexpr i64 kTables = sizeof(Raw) == 1 ? 4 : 1;
  static constexpr i64 kMinShare = greater(2 * kValues, tuning::kTaskElements);

 public:
  ValueCounter(const SortRows& job, int threads)
      : job_(job),
        flip_(static_cast<Raw>(job.codec.encode(0))),
        threads_(static_cast<int>(std::clamp<i64>(job.length / kMinShare, 1, threads))),
        counts_(threads_ * kTables * kValues) {}

  void sort(i64 row) const {
    const Offsets start = job_.row_start(row);
    const Raw* const input = static_cast<const Raw*>(job_.input) + start.of[SortRows::kInput];
    Raw* const values = static_cast<Raw*>(job_.values) + start.of[SortRows::kValues];
    for_each_share({0, job_.length}, threads_, [&](Span share, i64 number) {
      count(input + share.begin, share.size(), counts_.data() + number * kTables * kValues);
    });
    for (i64 table = 1; table < threads_ * kTables; ++table)
      add(counts_.data() + table * kValues, counts_.data());
    for_each_share({0, job_.length}, threads_, [&](Span share, i64 /*number*/) { write(share, values); });
  }

 private:
  static void count(const Raw* elements, i64 length, u32* counts) {
    std::fill_n(counts, kTables * kValues, 0);
    i64 i = 0;
    for (; i + 8 <= length; i += 8) {
#pragma GCC unroll 8
      for (i64 j = 0; j < 8; ++j) ++counts[j % kTables * kValues + elements[i + j]];
    }
    for (; i < length; ++i) ++counts[elements[i]];
  }

  static void add(const u32* __restrict counts, u32* __restrict sums) {
    for (i64 value = 0; value < kValues; ++value) sums[value] += counts[value];
  }

  void write(Span share, Raw* values) const {
    if (share.size() == 0) return;
    const u32* const counts = counts_.data();
    size_t first = 0;
    i64 end = counts[flip_];
    while (end <= share.begin) end += counts[++first ^ flip_];
    const i64 head = lesser(end, share.end) - share.begin;
    std::fill_n(values + share.begin, head, static_cast<Raw>(first ^ flip_));
    write_runs(values + share.begin + head, share.size() - head, [=, flip = flip_](size_t run) {
      const auto value = static_cast<Raw>((first + 1 + run) ^ flip);
      return std::pair{value, counts[value]};
    });
  }

  const SortRows& job_;
  Raw flip_;  // An element XOR this is its key.
  int threads_;
  Buffer<u32> counts_;  // [share][table][value]
};

template <class Raw>
void count_values_of(const SortRows& job, Span rows, int threads) {
  const int sharing = rows.size() == 1 ? threads : 1;
  const i64 per_task = ceil_div(tuning::kLightTaskElements, job.length);
  const auto make_counter = [&] { return ValueCounter<Raw>(job, sharing); };
  parallel_spans(threads, rows.size(), per_task, make_counter, [&](const auto& counter, Span span) {
    for (i64 row = span.begin; row < span.end; ++row) counter.sort(rows.begin + row);
  });
}

}  // namespace

void counting_sort_values(const SortRows& job, Span rows, int threads) {
  (job.key_bytes == 1 ? count_values_of<u8> : count_values_of<u16>)(job, rows, threads);
}

}  // namespace ts::cpu
