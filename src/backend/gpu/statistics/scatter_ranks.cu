// Writes each sorted element's rank to the column that it came from. An element with ties finds their run by
// searching. Scattered writes are several times quicker while they stay in the L2 cache, so a long row is
// read a few times, each for one window of its columns. Bound by those writes.
#include "backend/gpu/gpu_primitives.h"
#include "backend/gpu/lanes/lanes.cuh"

namespace ts::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kItems = 4;
constexpr i64 kWindowBytes = 16 << 20;
constexpr i64 kMaxWindows = 16;  // More would cost as much as writing past the cache.

struct ScatterJob : ScatterRanks {
  i64 blocks_per_window;
  i64 window;
};

TS_DEVICE u64 rank_at(const ScatterRanks& job, i64 at, i64 place) {
  if (job.method == TieMethod::kOrdinal) return place + 1;
  if (job.method == TieMethod::kDense) return read_element(job.dense_ranks, at, job.position_bytes) + 1;
  const i64 before = job.method == TieMethod::kMax ? 0 : job.ties_beside(at, -1, place);
  const i64 after = job.method == TieMethod::kMin ? 0 : job.ties_beside(at, 1, job.length - 1 - place);
  return job.rank_of_run(place - before, place + after + 1);
}

TS_KERNEL(kThreads, 8) scatter_items(TS_ARGUMENT ScatterJob job, i64 first_block) {
  const i64 window = quotient(first_block + lanes::block_index(), job.blocks_per_window);
  const i64 first = (first_block + lanes::block_index() - window * job.blocks_per_window) * kThreads * kItems + lanes::thread_index();
  lanes::follow_earlier_kernel();
  i64 columns[kItems];
  TS_UNROLL
  for (int item = 0; item < kItems; ++item) {
    const i64 at = first + i64{item} * kThreads;
    columns[item] = at < job.rows * job.length ? static_cast<i64>(read_element(job.order, at, job.position_bytes)) : -1;
  }
  TS_UNROLL
  for (int item = 0; item < kItems; ++item) {
    if (static_cast<u64>(columns[item] - window * job.window) >= static_cast<u64>(job.window)) continue;
    const i64 at = first + i64{item} * kThreads;
    const i64 row = job.rows == 1 ? 0 : quotient(at, job.length);
    write_element(job.out, job.layout.offsets(row).of[0] + columns[item] * job.step, job.format.bits / 8,
                  rank_at(job, at, at - row * job.length));
  }
}

}  // namespace

void GpuPrimitives::scatter_ranks(const ScatterRanks& job, const Queue& queue) {
  const i64 needed = ceil_div(job.length * (job.format.bits / 8), kWindowBytes);
  const i64 windows = needed <= kMaxWindows ? needed : 1;
  const i64 blocks = ceil_div(job.rows * job.length, kThreads * kItems);
  launch("scatter_items", scatter_items, {job, blocks, ceil_div(job.length, windows)}, {blocks * windows, kThreads, 0},
         {queue, "scatter_ranks", "elementwise"}, true);
}

}  // namespace ts::gpu
