// Writes each sorted element's rank to the column that it came from. Scattered writes to global memory are
// slow, so ranks are put in order in shared memory: whole rows if they fit, and otherwise windows of columns,
// after a pass that partitions the ranks by window. Bound by memory bandwidth.
#include "backend/gpu/gpu_primitives.h"
#include "backend/gpu/runtime/arena.h"
#include "backend/gpu/scan/block_scan.cuh"
#include "backend/gpu/statistics/sorted_ranks.cuh"

namespace ts::gpu {
namespace {

constexpr int kMaxThreads = 1024;
constexpr int kWindowThreads = 512;
constexpr i64 kMinTile = 2048;
constexpr i64 kMaxWindow = 16384;
constexpr i64 kMaxWindows = 4096;
constexpr i64 kRunLength = 16;  // A tile should write this many neighbouring entries to each window.

// A column, and twice its rank.
struct alignas(8) Entry {
  u32 column;
  u32 doubled;
};

struct ScatterJob : ScatterRanks {
  u32 tile;            // A block's elements.
  u32 inverse_length;  // 2^32 over the length, rounded up.
  int window_bits;
  u32 windows;  // Of each row, or 0 if the ranks are not partitioned.
  u32* filled;  // How many entries each window has so far.
  Entry* entries;
};

// A block has whole rows. Their pitch in shared memory is odd, so that a column of them spans all banks.
template <class Key>
TS_KERNEL(kMaxThreads, 1)
scatter_in_blocks(TS_ARGUMENT ScatterJob job, i64 first_block) {
  const auto length = static_cast<u32>(job.length);
  const i64 first_row = (first_block + lanes::block_index()) * (job.tile / length);
  const auto rows = static_cast<u32>(lesser<i64>(job.tile / length, job.rows - first_row));
  auto* const staged = reinterpret_cast<u32*>(lanes::shared_memory());
  const auto row_of = [&](u32 i) { return length == 1 ? i : multiply_high(i, job.inverse_length); };
  lanes::follow_earlier_kernel();
  for_each_rank<Key, u32>(
      job, first_row * length, rows * length, [&](u32 i) { return i - row_of(i) * length; },
      [&](u32 i, u32 column, i64 doubled) {
        staged[row_of(i) * (length | 1) + column] = static_cast<u32>(doubled);
      });
  lanes::barrier();
  const i64 row_stride = job.layout.rank > 0 ? job.layout.axes[0].stride.of[0] : 0;
  const bool is_across = job.step != 1 && rows > 1;
  for (u32 i = lanes::thread_index(); i < rows * length; i += lanes::block_threads()) {
    const u32 row = is_across ? i % rows : row_of(i);
    const u32 column = is_across ? i / rows : i - row * length;
    write_rank(job, (first_row + row) * row_stride + column * job.step, staged[row * (length | 1) + column]);
  }
}

struct RowPart {
  i64 row;
  i64 begin;
  u32 count;
};

TS_DEVICE RowPart part_of_block(const ScatterJob& job, i64 first_block, i64 size) {
  const i64 parts = ceil_div(job.length, size);
  const i64 row = quotient(first_block + lanes::block_index(), parts);
  const i64 begin = (first_block + lanes::block_index() - row * parts) * size;
  return {row, begin, static_cast<u32>(lesser(size, job.length - begin))};
}

// A counting sort of a tile by window. The columns are a permutation, so each window's size is known.
template <class Key>
TS_KERNEL(kMaxThreads, 1)
partition_ranks(TS_ARGUMENT ScatterJob job, i64 first_block) {
  const RowPart part = part_of_block(job, first_block, job.tile);
  const i64 first = part.row * job.length + part.begin;
  const u32 threads = lanes::block_threads();
  auto* const staged = reinterpret_cast<Entry*>(lanes::shared_memory());
  auto* const next = reinterpret_cast<u32*>(staged + job.tile);
  u32* const offsets = next + job.windows;  // From a place in `staged` to one in the row's entries.
  for (u32 window = lanes::thread_index(); window < job.windows; window += threads) next[window] = 0;
  lanes::follow_earlier_kernel();
  lanes::barrier();
  TS_NO_UNROLL
  for (u32 base = lanes::thread_index(); base < part.count; base += kRanksPerThread * threads) {
    u32 columns[kRanksPerThread];
    TS_UNROLL
    for (u32 item = 0; item < kRanksPerThread; ++item)
      columns[item] =
          (static_cast<const u32*>(job.order) + first)[lesser(base + item * threads, part.count - 1)];
    TS_UNROLL
    for (u32 item = 0; item < kRanksPerThread; ++item) {
      if (base + item * threads < part.count) lanes::atomic_add(next + (columns[item] >> job.window_bits), 1);
    }
  }
  lanes::barrier();
  const u32 each = ceil_div(job.windows, threads);
  const u32 own_end = lesser((lanes::thread_index() + 1) * each, job.windows);
  u32 own = 0;
  for (u32 window = lanes::thread_index() * each; window < own_end; ++window) own += next[window];
  u32 start = block_exclusive_sum(own, offsets + job.windows);
  for (u32 window = lanes::thread_index() * each; window < own_end; ++window) {
    const u32 count = next[window];
    const u32 earlier =
        count > 0 ? lanes::atomic_add(job.filled + part.row * job.windows + window, count) : 0;
    offsets[window] = (window << job.window_bits) + earlier - start;
    next[window] = start;
    start += count;
  }
  lanes::barrier();
  for_each_rank<Key, u32>(
      job, first, part.count, [&](u32 i) { return part.begin + i; },
      [&](u32 /*i*/, u32 column, i64 doubled) {
        staged[lanes::atomic_add(next + (column >> job.window_bits), 1)] = {column,
                                                                            static_cast<u32>(doubled)};
      });
  lanes::barrier();
  Entry* const entries = job.entries + part.row * job.length;
  for (u32 i = lanes::thread_index(); i < part.count; i += threads) {
    const Entry entry = staged[i];
    entries[offsets[entry.column >> job.window_bits] + i] = entry;
  }
}

TS_KERNEL(kWindowThreads, 3) scatter_in_windows(TS_ARGUMENT ScatterJob job, i64 first_block) {
  const RowPart part = part_of_block(job, first_block, i64{1} << job.window_bits);
  const Entry* const entries = job.entries + part.row * job.length + part.begin;
  const i64 start = job.layout.offsets(part.row).of[0] + part.begin * job.step;
  auto* const staged = reinterpret_cast<u32*>(lanes::shared_memory());
  lanes::follow_earlier_kernel();
  TS_NO_UNROLL
  for (u32 base = lanes::thread_index(); base < part.count; base += kRanksPerThread * kWindowThreads) {
    Entry own[kRanksPerThread];
    TS_UNROLL
    for (u32 item = 0; item < kRanksPerThread; ++item)
      own[item] = entries[lesser(base + item * kWindowThreads, part.count - 1)];
    TS_UNROLL
    for (u32 item = 0; item < kRanksPerThread; ++item) {
      if (base + item * kWindowThreads < part.count)
        staged[own[item].column - static_cast<u32>(part.begin)] = own[item].doubled;
    }
  }
  lanes::barrier();
  for (u32 i = lanes::thread_index(); i < part.count; i += kWindowThreads)
    write_rank(job, start + i * job.step, staged[i]);
}

// For any length and layout.
template <class Key, class Position>
TS_KERNEL(kMaxThreads, 1)
scatter_directly(TS_ARGUMENT ScatterJob job, i64 first_block) {
  const RowPart part = part_of_block(job, first_block, kMinTile);
  const i64 start = job.layout.offsets(part.row).of[0];
  lanes::follow_earlier_kernel();
  for_each_rank<Key, Position>(
      job, part.row * job.length + part.begin, part.count, [&](u32 i) { return part.begin + i; },
      [&](u32 /*i*/, Position column, i64 doubled) {
        write_rank(job, start + static_cast<i64>(column) * job.step, doubled);
      });
}

size_t partition_bytes(i64 tile, i64 windows) {
  return tile * sizeof(Entry) + (2 * windows + lanes::kMaxWarps) * sizeof(u32);
}
size_t block_bytes(const ScatterJob& job) { return job.tile / job.length * (job.length | 1) * sizeof(u32); }

// The tile is 0 for a direct scatter.
ScatterJob plan(const ScatterRanks& ranks, Arena& arena, size_t shared_bytes) {
  ScatterJob job = {ranks};
  // Below 2^16, multiplying by the inverse divides exactly.
  if (job.length < 1 << 16 && job.layout.rank <= 1) {
    job.tile = static_cast<u32>(greater<i64>(kMinTile / job.length, 1) * job.length);
    job.inverse_length = static_cast<u32>(ceil_div(i64{1} << 32, job.length));
    if (block_bytes(job) <= shared_bytes) return job;
  }
  // With fewer windows, more lanes would count into the same one.
  constexpr i64 kFewWindows = 64;
  i64 window = kMinTile;
  while (window < kMaxWindow && window * kFewWindows < job.length && 2 * window * sizeof(u32) <= shared_bytes)
    window *= 2;
  const i64 windows = ceil_div(job.length, window);
  i64 tile = 2 * kMinTile;
  if (job.length < tile || windows > kMaxWindows || partition_bytes(tile, windows) > shared_bytes)
    return {ranks};
  while (tile < kRunLength * windows && partition_bytes(2 * tile, windows) <= shared_bytes) tile *= 2;
  return {ranks,
          static_cast<u32>(tile),
          0,
          index_bits(window),
          static_cast<u32>(windows),
          arena.take<u32>(job.rows * windows),
          arena.take<Entry>(job.rows * job.length)};
}

template <class Key>
void scatter(const ScatterJob& job, const Target& target) {
  if (job.tile == 0) {
    return launch(
        "scatter_directly", job.position_bytes == 8 ? scatter_directly<Key, u64> : scatter_directly<Key, u32>,
        job,
        {job.rows * ceil_div(job.length, kMinTile), job.length < kMinTile / 4 ? lanes::kMaxLanes : 256, 0},
        target, true);
  }
  const auto threads = static_cast<int>(
      lesser<i64>(round_up(ceil_div<i64>(job.tile, 2 * kRanksPerThread), lanes::kMaxLanes), kMaxThreads));
  if (job.windows == 0) {
    return launch("scatter_in_blocks", scatter_in_blocks<Key>, job,
                  {ceil_div<i64>(job.rows * job.length, job.tile), threads, block_bytes(job)}, target, true);
  }
  clear(job.filled, job.rows * job.windows * sizeof(u32), target);
  launch("partition_ranks", partition_ranks<Key>, job,
         {job.rows * ceil_div<i64>(job.length, job.tile), threads, partition_bytes(job.tile, job.windows)},
         target, true);
  launch("scatter_in_windows", scatter_in_windows, job,
         {job.rows * job.windows, kWindowThreads, sizeof(u32) << job.window_bits}, target, true);
}

}  // namespace

size_t GpuPrimitives::scatter_ranks_workspace(const ScatterRanks& job, const Queue& queue) const {
  Arena arena(nullptr);
  plan(job, arena, runtime::limits(queue.device).shared_bytes);
  return arena.bytes();
}

void GpuPrimitives::scatter_ranks(const ScatterRanks& job, void* workspace, const Queue& queue) {
  const Target target(queue, "scatter_ranks", "elementwise");
  Arena arena(workspace);
  (job.key_bytes == 8 ? scatter<u64> : scatter<u32>)(plan(job, arena, target.limits.shared_bytes), target);
}

}  // namespace ts::gpu
