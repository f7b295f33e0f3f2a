// The primitives in which each result stands alone. Bound by memory.
#include "backend/gpu/lanes/lanes.cuh"
#include "backend/gpu/primitives.h"

namespace ts::gpu {
namespace {

constexpr int kThreads = tuning::kElementwiseThreads;
constexpr int kItems = tuning::kElementwiseItems;

TS_DEVICE i64 item_number(i64 first_block, int item) {
  return ((first_block + lanes::block_index()) * kItems + item) * kThreads + lanes::thread_index();
}

Grid grid_of(i64 count) { return {ceil_div(count, kThreads * kItems), kThreads, 0}; }

TS_KERNEL(kThreads, 8) derive_items(TS_ARGUMENT Derive job, i64 first_block) {
  lanes::follow_earlier_kernel();
  u64 results[kItems];
  TS_UNROLL
  for (int item = 0; item < kItems; ++item)
    results[item] = job.at(lesser(item_number(first_block, item), job.count - 1));
  TS_UNROLL
  for (int item = 0; item < kItems; ++item) {
    const i64 number = item_number(first_block, item);
    if (number < job.count) write_element(job.out, number * job.out_step, job.out_bytes, results[item]);
  }
}

TS_KERNEL(kThreads, 8) select_items(TS_ARGUMENT Select job, i64 first_block) {
  for (int item = 0; item < kItems; ++item) {
    const i64 row = quotient(item_number(first_block, item), job.k);
    const i64 slot = item_number(first_block, item) - row * job.k;
    if (row < job.row.rows) job.put(row, job.row.row_start(row), slot, slot < job.length_of(row) ? slot : -1);
  }
}

struct Stretch {
  char* start;
  i64 bytes;
};

TS_KERNEL(kThreads, 8) zero_quads(TS_ARGUMENT Stretch job, i64 first_block) {
  constexpr i64 kQuad = sizeof(lanes::Quad);
  const i64 head = lesser<i64>(lanes::bytes_to_quad(job.start), job.bytes);
  const i64 quads = (job.bytes - head) / kQuad;
  lanes::follow_earlier_kernel();
  TS_UNROLL
  for (int item = 0; item < kItems; ++item) {
    if (item_number(first_block, item) < quads)
      reinterpret_cast<lanes::Quad*>(job.start + head)[item_number(first_block, item)] = {};
  }
  const i64 odd = item_number(first_block, 0);
  if (odd < job.bytes - quads * kQuad) job.start[odd < head ? odd : odd + quads * kQuad] = 0;
}

}  // namespace

void zero(void* memory, size_t bytes, const Target& target) {
  const Stretch job = {static_cast<char*>(memory), static_cast<i64>(bytes)};
  launch(zero_quads, job, grid_of(ceil_div(job.bytes, sizeof(lanes::Quad))), target, true);
}

void derive(const Derive& job, const Target& target) {
  launch(derive_items, job, grid_of(job.count), target, true);
}

void select_all(const Select& job, const Target& target) {
  launch(select_items, job, grid_of(job.row.rows * job.k), target);
}

}  // namespace ts::gpu
