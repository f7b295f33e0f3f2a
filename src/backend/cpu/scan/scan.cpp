// Chooses how threads share a scan: whole rows to each, chunks of a row by reduce-then-scan, or neighbouring
// rows that advance together. Chunks are aligned blocks of Sklansky's network (1960), so no float sum depends
// on the method or on the threads. Bound by memory.
#include <vector>

#include "backend/cpu/primitives.h"
#include "backend/cpu/scan/row_scans.h"

namespace ts::cpu {
namespace {

// A task's share of a row. It is a power of two, as the order of float sums needs.
constexpr i64 kScanChunk = 1 << 16;
// Fewer neighbouring rows than this would not fill a vector.
constexpr i64 kMinRowsAcross = 16;
// The running totals of more would not stay in the cache.
constexpr i64 kMaxRowsAcross = 4096;

enum class Method { kAcrossRows, kReduceThenScan, kSequential };

Candidate<Method> choose(const Scan& job, const Invocation& call) {
  const bool has_idle_threads = call.threads > 1 && job.rows < 2 * call.threads;
  return call.pick<Method>({
      {Method::kAcrossRows, "across_rows", job.is_across() && job.length > 1,
       job.layout.fastest().size >= kMinRowsAcross},
      {Method::kReduceThenScan, "reduce_then_scan", job.length > kScanChunk,
       has_idle_threads && job.length > 2 * kScanChunk},
      {Method::kSequential, "sequential", true, true},
  });
}

template <class In, class Out, class Arithmetic>
class Scanner {
  using RowScan = std::conditional_t<std::is_floating_point_v<typename Arithmetic::Value>,
                                     OrderedScan<In, Out, Arithmetic>, RunningScan<In, Out, Arithmetic>>;
  using Run = ScanRun<In, Out>;
  using State = typename RowScan::State;

 public:
  Scanner(const Kernels& kernels, const Scan& job, Arithmetic arithmetic)
      : job_(job),
        arithmetic_(arithmetic),
        row_scan_(kernels, job, arithmetic),
        chunks_(ceil_div(job.length, kScanChunk)) {}

  void run(Method method, int threads) const {
    if (method == Method::kAcrossRows) return scan_across(threads);
    if (method == Method::kReduceThenScan) return reduce_then_scan(threads);
    parallel_spans(threads, job_.rows, ceil_div(kScanChunk, job_.length), [&](i64 begin, i64 end) {
      for_each_run(job_.layout, begin, end, [&](Offsets start, i64 /*first*/, i64 rows) {
        job_.length > kScanGroup ? scan_rows(start, rows) : scan_short_rows(start, rows);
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
    row_scan_.along_row(run, span.size(), state);
    if (writes && chunk == 0) write_empty_result(row.out);
  }

  void scan_rows(Offsets start, i64 rows) const {
    const Offsets stride = job_.layout.fastest().stride;
    for (i64 row = 0; row < rows; ++row) {
      State state = row_scan_.start();
      for (i64 chunk = 0; chunk < chunks_; ++chunk) {
        if (chunk > 0) stop_if_asked();
        scan_chunk(run_at(start, job_.step).moved(stride, row), chunk, state, true);
      }
    }
  }

  void scan_short_rows(Offsets start, i64 rows) const {
    const Offsets stride = job_.layout.fastest().stride;
    const Run run = run_at(start, job_.step);
    job_.length == 1 ? scan_rows_of_one(run_at(start, stride), rows)
                     : row_scan_.short_rows(run, rows, stride);
    for (i64 row = 0; job_.exclusive && row < rows; ++row) write_empty_result(run.moved(stride, row).out);
  }

  void scan_rows_of_one(Run rows, i64 count) const {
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
  void reduce_then_scan(int threads) const {
    std::vector<State> states(job_.rows * chunks_, row_scan_.start());
    const auto scan_all = [&](bool writes) {
      parallel_for(threads, std::ssize(states), [&](i64 task) {
        scan_chunk(run_at(job_.layout.offsets(task / chunks_), job_.step), task % chunks_, states[task],
                   writes);
      });
    };
    scan_all(false);
    for (i64 row = 0; row < job_.rows; ++row) {
      State earlier = row_scan_.start();
      for (i64 chunk = 0; chunk < chunks_; ++chunk) {
        const State own = std::exchange(states[row * chunks_ + chunk], earlier);
        if (chunk + 1 < chunks_) RowScan::append(earlier, own);
      }
    }
    scan_all(true);
  }

  // Rows that lie side by side advance together, each in a lane of its own.
  void scan_across(int threads) const {
    if (job_.rows * job_.length < 2 * kScanChunk) threads = 1;
    const i64 rows = lesser(round_up(ceil_div(job_.rows, threads), kMinRowsAcross), kMaxRowsAcross);
    const auto make_scratch = [&] { return row_scan_.across_scratch(rows); };
    parallel_spans(threads, job_.rows, rows, make_scratch, [&](const auto& scratch, Span span) {
      for_each_run(job_.layout, span.begin, span.end, [&](Offsets start, i64 /*first*/, i64 count) {
        const Run run = run_at(start, job_.layout.fastest().stride);
        row_scan_.across_rows(run, count, scratch);
        for (i64 row = 0; row < count; ++row) write_empty_result(run.out + row * run.out_step);
      });
    });
  }

  const Scan& job_;
  Arithmetic arithmetic_;
  RowScan row_scan_;
  i64 chunks_;
};

}  // namespace

void CpuPrimitives::scan(const Scan& job, void* /*workspace*/, const Queue& queue) {
  const Invocation call("scan", kernels_, queue);
  const Candidate<Method> chosen = choose(job, call);
  if (!call.start(chosen.name)) return;
  with_scan_types(job.rule, [&]<class In, class Out>(In /*zero*/, Out /*zero*/, auto arithmetic) {
    Scanner<In, Out, decltype(arithmetic)>(kernels_, job, arithmetic).run(chosen.method, call.threads);
  });
}

}  // namespace ts::cpu
