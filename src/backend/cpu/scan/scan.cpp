// Shares a scan among threads: whole rows to each where there are enough, else chunks of a row, in two
// passes. No sum depends on where the cuts are. Bound by memory.
#include <vector>

#include "backend/cpu/primitives.h"
#include "backend/cpu/scan/row_scans.h"
#include "backend/cpu/sort/bucket_sort/distribution.h"

namespace ts::cpu {
namespace {

using tuning::kScanChunk;

template <class In, class Out, class Arithmetic>
class Scanner {
  using Method = std::conditional_t<std::is_floating_point_v<typename Arithmetic::Value>,
                                    OrderedScan<In, Out, Arithmetic>, RunningScan<In, Out, Arithmetic>>;
  using Run = ScanRun<In, Out>;
  using State = typename Method::State;

 public:
  Scanner(const Kernels& kernels, const Scan& job, Arithmetic arithmetic)
      : job_(job),
        arithmetic_(arithmetic),
        method_(kernels, job, arithmetic),
        chunks_(ceil_div(job.length, kScanChunk)) {}

  void run(int threads) const {
    if (job_.is_across() && job_.length > 1 && job_.layout.fastest().size >= tuning::kMinScanRowsAcross)
      return scan_across(threads);
    if (threads > 1 && job_.rows < 2 * threads && chunks_ > 2) return scan_rows_together(threads);
    parallel_stretches(threads, job_.rows, ceil_div(kScanChunk, job_.length), [&](i64 begin, i64 end) {
      for_each_run(job_.layout, begin, end, [&](Offsets start, i64 /*first*/, i64 rows) {
        job_.length > tuning::kScanGroup ? scan_rows(start, rows) : scan_short_rows(start, rows);
      });
    });
  }

 private:
  [[nodiscard]] Run run_at(Offsets start, const Offsets& step) const {
    return {static_cast<const In*>(job_.input) + start.of[Scan::kInput],
            static_cast<Out*>(job_.out) + start.of[Scan::kOut], step.of[Scan::kInput], step.of[Scan::kOut]};
  }

  // A float sum starts from -0.0, but an empty sum is +0.0.
  void write_empty_result(Out* first) const {
    if (job_.exclusive) *first = static_cast<Out>(job_.rule.empty);
  }

  void scan_chunk(Run row, i64 chunk, State& state, bool writes) const {
    const Span span = part_of({0, job_.length}, kScanChunk, chunk);
    Run run = row.moved(job_.step, span.begin);
    if (!writes) run.out = nullptr;
    method_.along_row(run, span.size(), state);
    if (writes && chunk == 0) write_empty_result(row.out);
  }

  void scan_rows(Offsets start, i64 rows) const {
    const Offsets stride = job_.layout.fastest().stride;
    for (i64 row = 0; row < rows; ++row) {
      State state = method_.start();
      for (i64 chunk = 0; chunk < chunks_; ++chunk) {
        if (chunk > 0) stop_if_asked();
        scan_chunk(run_at(start, job_.step).moved(stride, row), chunk, state, true);
      }
    }
  }

  void scan_short_rows(Offsets start, i64 rows) const {
    const Offsets stride = job_.layout.fastest().stride;
    const Run run = run_at(start, job_.step);
    job_.length == 1 ? copy_lone_elements(run_at(start, stride), rows)
                     : method_.short_rows(run, rows, stride);
    for (i64 row = 0; job_.exclusive && row < rows; ++row) write_empty_result(run.moved(stride, row).out);
  }

  void copy_lone_elements(Run rows, i64 count) const {
    const auto copy = [&, arithmetic = arithmetic_](auto input_step, auto out_step) {
      for (i64 i = 0; i < count; ++i) {
        const auto value =
            Arithmetic::combine(arithmetic.identity(), arithmetic.read(rows.input[i * input_step]));
        rows.out[i * out_step] = static_cast<Out>(arithmetic.written(value));
      }
    };
    constexpr std::integral_constant<i64, 1> kOne;
    rows.is_dense() ? copy(kOne, kOne) : copy(rows.input_step, rows.out_step);
  }

  // Reads each chunk twice: for its total, and then to scan it.
  void scan_rows_together(int threads) const {
    std::vector<State> states(job_.rows * chunks_, method_.start());
    const auto scan_all = [&](bool writes) {
      parallel_for(threads, std::ssize(states), [&](i64 task) {
        scan_chunk(run_at(job_.layout.offsets(task / chunks_), job_.step), task % chunks_, states[task],
                   writes);
      });
    };
    scan_all(false);
    for (i64 row = 0; row < job_.rows; ++row) {
      State earlier = method_.start();
      for (i64 chunk = 0; chunk < chunks_; ++chunk) {
        const State own = std::exchange(states[row * chunks_ + chunk], earlier);
        if (chunk + 1 < chunks_) Method::append(earlier, own);
      }
    }
    scan_all(true);
  }

  // Rows that lie side by side advance together, each in a lane of its own.
  void scan_across(int threads) const {
    if (job_.rows * job_.length < 2 * kScanChunk) threads = 1;
    const i64 rows = lesser(round_up(ceil_div(job_.rows, threads), tuning::kMinScanRowsAcross),
                            tuning::kMaxScanRowsAcross);
    parallel_for(
        threads, ceil_div(job_.rows, rows), [&] { return method_.across_scratch(rows); },
        [&](const auto& scratch, i64 task) {
          const Span span = part_of({0, job_.rows}, rows, task);
          for_each_run(job_.layout, span.begin, span.end, [&](Offsets start, i64 /*first*/, i64 count) {
            const Run run = run_at(start, job_.layout.fastest().stride);
            method_.across_rows(run, count, scratch);
            for (i64 row = 0; row < count; ++row) write_empty_result(run.out + row * run.out_step);
          });
        });
  }

  const Scan& job_;
  Arithmetic arithmetic_;
  Method method_;
  i64 chunks_;
};

}  // namespace

void scan(const Kernels& kernels, const Scan& job, int threads) {
  with_scan_types(job.rule, [&]<class In, class Out>(In /*zero*/, Out /*zero*/, auto arithmetic) {
    Scanner<In, Out, decltype(arithmetic)>(kernels, job, arithmetic).run(threads);
  });
}

}  // namespace ts::cpu
