// Quantiles of sorted rows. A thread takes one quantile of one row, and neighbouring lanes take neighbouring
// rows, so that the writes coalesce. Bound by the scattered reads.
#include "backend/gpu/lanes/lanes.cuh"
#include "backend/gpu/statistics/select_ranks.h"

namespace ts::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kRowsPerTile = 32;

TS_KERNEL(kThreads, 4) pick_from_sorted(TS_ARGUMENT RanksJob job, i64 first_block) {
  const i64 task = ((first_block + lanes::block_index()) * kThreads + lanes::thread_index()) / kRowsPerTile;
  const i64 tile = quotient(task, job.count);
  const i64 which = task - tile * job.count;
  const i64 row = tile * kRowsPerTile + lanes::thread_index() % kRowsPerTile;
  lanes::follow_earlier_kernel();
  if (row >= job.row.rows) return;
  const Offsets start = job.row.row_start(row);
  const auto is_number = [&](i64 column) {
    return job.row.codec.encode(job.element_at(start, column)) != job.nan_key();
  };
  i64 numbers = job.row.length;
  if (job.rule.nans != RankRule::kOrdered && !is_number(numbers - 1)) {
    numbers = 0;
    for (i64 step = i64{1} << index_bits(job.row.length); step > 0; step /= 2)
      numbers += numbers + step < job.row.length && is_number(numbers + step - 1) ? step : 0;
  }
  const QuantilePlace place = job.place(which, numbers);
  job.put_quantile(start, which, job.element_at(start, place.rank), job.element_at(start, place.upper_rank()),
                   place.fraction);
}

}  // namespace

void GpuPrimitives::pick_quantiles(const SelectRanks& job, const Queue& queue) {
  const i64 threads = round_up(job.row.rows, kRowsPerTile) * job.count;
  launch("pick_from_sorted", pick_from_sorted, RanksJob(job), {ceil_div(threads, kThreads), kThreads, 0},
         {queue, "pick_quantiles", "elementwise"}, true);
}

}  // namespace ts::gpu
