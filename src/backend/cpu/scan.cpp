// Scans. A row is cut into chunks and those into groups, whose totals are combined pairwise. The cuts depend
// on the layout alone, so any number of threads gives the same bits. Bound by memory.
#include <array>

#include "backend/cpu/distribution.h"
#include "backend/cpu/primitives.h"
#include "backend/cpu/scan_group.h"

namespace ts::cpu {
namespace {

using tuning::kScanChunk;
using tuning::kScanGroup;

// The running total of a stream of totals, for several rows at once. Like the digits of a binary counter, two
// subtotals of equal size merge into one.
template <class Arithmetic>
class PairwiseTotals {
  using Value = typename Arithmetic::Value;

 public:
  PairwiseTotals(const Arithmetic& arithmetic, i64 most_rows, i64 most_totals)
      : pitch_(most_rows),
        subtotals_((index_bits(most_totals) + 2) * pitch_),
        running_((index_bits(most_totals) + 2) * pitch_) {
    std::fill_n(running_.data(), pitch_, arithmetic.identity());
  }

  void restart() { count_ = 0; }
  [[nodiscard]] const Value* running() const { return running_.data() + std::popcount(count_) * pitch_; }
  // Where to put the next totals before calling add().
  [[nodiscard]] Value* next() const { return subtotals_.data() + std::popcount(count_) * pitch_; }

  void add(i64 rows) {
    i64 top = std::popcount(count_) * pitch_;
    for (int merges = std::countr_one(count_++); merges > 0; --merges) {
      top -= pitch_;
      for (i64 at = top; at < top + rows; ++at)
        subtotals_[at] = Arithmetic::combine(subtotals_[at], subtotals_[at + pitch_]);
    }
    for (i64 at = top; at < top + rows; ++at)
      running_[at + pitch_] = Arithmetic::combine(running_[at], subtotals_[at]);
  }

 private:
  i64 pitch_;
  u64 count_ = 0;
  Buffer<Value> subtotals_;
  Buffer<Value> running_;
};

template <class Raw, class Arithmetic>
class Scanner {
  using Value = typename Arithmetic::Value;
  using Totals = PairwiseTotals<Arithmetic>;

 public:
  Scanner(const Scan& job, Arithmetic arithmetic)
      : job_(job), arithmetic_(arithmetic), chunks_(ceil_div(job.length, kScanChunk)) {}

  void run(int threads) const {
    if (job_.is_across() && job_.length > 1 && job_.layout.fastest().size >= tuning::kMinScanRowsAcross)
      return scan_across(threads);
    if (threads > 1 && job_.rows < 2 * threads && chunks_ > 2) return scan_rows_together(threads);
    const i64 rows = ceil_div(kScanChunk, job_.length);
    const Offsets stride = job_.layout.fastest().stride;
    const auto make_totals = [&] {
      return std::array{Totals(arithmetic_, 1, kScanChunk / kScanGroup), Totals(arithmetic_, 1, chunks_)};
    };
    parallel_for(
        threads, ceil_div(job_.rows, rows), make_totals, [&](std::array<Totals, 2>& totals, i64 task) {
          const Span span = part_of({0, job_.rows}, rows, task);
          for_each_run(job_.layout, span.begin, span.end, [&](Offsets start, i64 /*first*/, i64 count) {
            if (job_.length < tuning::kMinVectorScanLength<Raw>)
              return job_.exclusive ? scan_short_rows<true>(start, count)
                                    : scan_short_rows<false>(start, count);
            for (i64 row = 0; row < count; ++row) {
              scan_row(start, totals[0], totals[1]);
              for (int i = 0; i < kOperands; ++i) start.of[i] += stride.of[i];
            }
          });
        });
  }

 private:
  [[nodiscard]] const Raw* input(Offsets start, i64 column) const {
    return static_cast<const Raw*>(job_.input) + start.of[Scan::kInput] + column * job_.step.of[Scan::kInput];
  }
  [[nodiscard]] Raw* out(Offsets start, i64 column) const {
    return static_cast<Raw*>(job_.out) + start.of[Scan::kOut] + column * job_.step.of[Scan::kOut];
  }

  // A float sum's identity is -0.0, but an empty sum is +0.0.
  void mend_first(Raw* first) const {
    if (job_.exclusive) *first = static_cast<Raw>(job_.rule.empty);
  }

  // Returns the chunk's total. Writes nothing if `before` is null.
  Value scan_chunk(Offsets start, i64 chunk, const Value* before, Totals& groups) const {
    const Span span = part_of({0, job_.length}, kScanChunk, chunk);
    groups.restart();
    for (i64 first = span.begin; first < span.end; first += kScanGroup) {
      *groups.next() =
          scan_group(job_, arithmetic_, input(start, first), before ? out(start, first) : nullptr,
                     lesser(kScanGroup, span.end - first),
                     before ? Arithmetic::combine(*before, *groups.running()) : *groups.running());
      groups.add(1);
    }
    return *groups.running();
  }

  void scan_row(Offsets start, Totals& groups, Totals& chunks) const {
    if (job_.length <= kScanGroup) {
      scan_group(job_, arithmetic_, input(start, 0), out(start, 0), job_.length, arithmetic_.identity());
    } else {
      chunks.restart();
      for (i64 chunk = 0; chunk < chunks_; ++chunk) {
        *chunks.next() = scan_chunk(start, chunk, chunks.running(), groups);
        chunks.add(1);
      }
    }
    mend_first(out(start, 0));
  }

  template <bool kExclusive>
  void scan_short_rows(Offsets start, i64 rows) const {
    const Offsets stride = job_.layout.fastest().stride;
    if (job_.length == 1 && stride.of[Scan::kInput] == 1 && stride.of[Scan::kOut] == 1)
      return scan_lone_elements<kExclusive>(input(start, 0), out(start, 0), rows);
    constexpr int kTogether = tuning::kShortScansTogether<Raw>;
    const i64 together = rows / kTogether * kTogether;
    scan_in_step<kExclusive, kTogether>(input(start, 0), out(start, 0), together);
    scan_in_step<kExclusive, 1>(input(start, 0) + together * stride.of[Scan::kInput],
                                out(start, 0) + together * stride.of[Scan::kOut], rows - together);
  }

  template <bool kExclusive>
  void scan_lone_elements(const Raw* from, Raw* to, i64 count) const {
    const Arithmetic arithmetic = arithmetic_;
    const auto empty = static_cast<Raw>(job_.rule.empty);
    for (i64 i = 0; i < count; ++i) {
      const Value total = Arithmetic::combine(arithmetic.identity(), arithmetic.read(from[i]));
      to[i] = kExclusive ? empty : static_cast<Raw>(arithmetic.written(total));
    }
  }

  // Several rows share the cost of a loop, and their sums do not wait for each other.
  template <bool kExclusive, int kTogether>
  void scan_in_step(const Raw* from, Raw* to, i64 rows) const {
    const Arithmetic arithmetic = arithmetic_;
    const i64 length = job_.length;
    const Offsets step = job_.step;
    const i64 from_stride = job_.layout.fastest().stride.of[Scan::kInput];
    const i64 to_stride = job_.layout.fastest().stride.of[Scan::kOut];
    const auto empty = static_cast<Raw>(job_.rule.empty);
    for (; rows > 0; rows -= kTogether, from += kTogether * from_stride, to += kTogether * to_stride) {
      Value totals[kTogether];
#pragma GCC unroll 8
      for (int row = 0; row < kTogether; ++row) {
        totals[row] = Arithmetic::combine(arithmetic.identity(), arithmetic.read(from[row * from_stride]));
        to[row * to_stride] = kExclusive ? empty : static_cast<Raw>(arithmetic.written(totals[row]));
      }
      const auto advance_to = [&](i64 i) {
        const Raw* const column = from + i * step.of[Scan::kInput];
        Raw* const sums = to + i * step.of[Scan::kOut];
#pragma GCC unroll 8
        for (int row = 0; row < kTogether; ++row) {
          const Value earlier = totals[row];
          totals[row] = Arithmetic::combine(earlier, arithmetic.read(column[row * from_stride]));
          sums[row * to_stride] = static_cast<Raw>(arithmetic.written(kExclusive ? earlier : totals[row]));
        }
      };
      // An unrolled loop would take longer to enter than the shortest rows do to scan.
      i64 i = 1;
      if (length % 2 == 0) advance_to(i++);
      for (; i < length; i += 2) advance_to(i), advance_to(i + 1);
    }
  }

  // Reads each chunk twice: for its total, and then to scan it.
  void scan_rows_together(int threads) const {
    const Buffer<Value> before(job_.rows * chunks_);
    const auto for_each_chunk = [&](auto body) {
      parallel_for(
          threads, job_.rows * chunks_, [&] { return Totals(arithmetic_, 1, kScanChunk / kScanGroup); },
          [&](Totals& groups, i64 task) {
            body(job_.layout.offsets(task / chunks_), task % chunks_, before[task], groups);
          });
    };
    for_each_chunk([&](Offsets start, i64 chunk, Value& total, Totals& groups) {
      total = scan_chunk(start, chunk, nullptr, groups);
    });
    Totals chunks(arithmetic_, 1, chunks_);
    for (i64 task = 0; task < job_.rows * chunks_; ++task) {
      if (task % chunks_ == 0) chunks.restart();
      *chunks.next() = std::exchange(before[task], *chunks.running());
      chunks.add(1);
    }
    for_each_chunk([&](Offsets start, i64 chunk, const Value& earlier, Totals& groups) {
      scan_chunk(start, chunk, &earlier, groups);
      if (chunk == 0) mend_first(out(start, 0));
    });
  }

  // Rows that lie side by side advance together, each in a lane of its own.
  void scan_across(int threads) const {
    if (job_.rows * job_.length < 2 * kScanChunk) threads = 1;
    const i64 rows = lesser(round_up(ceil_div(job_.rows, threads), tuning::kMinScanRowsAcross),
                            tuning::kMaxScanRowsAcross);
    const Offsets stride = job_.layout.fastest().stride;
    parallel_for(
        threads, ceil_div(job_.rows, rows),
        [&] { return Totals(arithmetic_, rows, ceil_div(job_.length, tuning::kScanGroupAcross)); },
        [&](Totals& groups, i64 task) {
          const Span span = part_of({0, job_.rows}, rows, task);
          for_each_run(job_.layout, span.begin, span.end, [&](Offsets start, i64 /*first*/, i64 count) {
            groups.restart();
            for (i64 column = 0; column < job_.length; ++column) {
              if (column % tuning::kScanGroupAcross == 0) {
                if (column > 0) groups.add(count);
                std::fill_n(groups.next(), count, arithmetic_.identity());
              }
              job_.exclusive ? advance<true>(start, column, count, groups)
                             : advance<false>(start, column, count, groups);
            }
            for (i64 row = 0; row < count; ++row) mend_first(out(start, 0) + row * stride.of[Scan::kOut]);
          });
        });
  }

  template <bool kExclusive>
  void advance(Offsets start, i64 column, i64 rows, const Totals& groups) const {
    const Arithmetic arithmetic = arithmetic_;
    const Raw* const from = input(start, column);
    Raw* const to = out(start, column);
    const Value* const before = groups.running();
    Value* const totals = groups.next();
    const auto run = [&](auto from_stride, auto to_stride) {
      for (i64 row = 0; row < rows; ++row) {
        const Value earlier = totals[row];
        const Value total = Arithmetic::combine(earlier, arithmetic.read(from[row * from_stride]));
        totals[row] = total;
        to[row * to_stride] = static_cast<Raw>(arithmetic.written(
            with_plain_nan(Arithmetic::combine(before[row], kExclusive ? earlier : total))));
      }
    };
    const Offsets stride = job_.layout.fastest().stride;
    constexpr std::integral_constant<i64, 1> kOne;
    stride.of[Scan::kInput] == 1 && stride.of[Scan::kOut] == 1
        ? run(kOne, kOne)
        : run(stride.of[Scan::kInput], stride.of[Scan::kOut]);
  }

  const Scan& job_;
  Arithmetic arithmetic_;
  i64 chunks_;
};

}  // namespace

void scan(const Scan& job, int threads) {
  with_unsigned(job.item_bytes, [&]<class Raw>(Raw /*zero*/) {
    with_arithmetic<Raw>(job.rule, [&]<class Arithmetic>(Arithmetic arithmetic) {
      Scanner<Raw, Arithmetic>(job, arithmetic).run(threads);
    });
  });
}

}  // namespace ts::cpu
