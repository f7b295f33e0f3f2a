// The primitives in which each result stands alone. Bound by memory.
#include "backend/gpu/assertions.cuh"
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

TS_KERNEL(kThreads, 4) convert_items(TS_ARGUMENT Convert job, i64 first_block) {
  lanes::follow_earlier_kernel();
  TS_NO_UNROLL
  for (int item = 0; item < kItems; ++item) {
    if (item_number(first_block, item) < job.count)
      job.apply(job.layout.offsets(item_number(first_block, item)));
  }
}

struct ValidateJob : Validate {
  BadNumberReport report;
};

TS_KERNEL(kThreads, 8) validate_items(TS_ARGUMENT ValidateJob job, i64 first_block) {
  lanes::follow_earlier_kernel();
  i64 first_bad = job.count;
  TS_UNROLL
  for (int item = kItems - 1; item >= 0; --item) {
    const i64 number = lesser(item_number(first_block, item), job.count - 1);
    if (job.is_bad(number)) first_bad = number;
  }
  // One lane reports for its warp, since each failed assertion prints a line.
  if (!lanes::ballot(first_bad < job.count)) return;
  first_bad = static_cast<i64>(lanes::warp_min(static_cast<u64>(first_bad)));
  if (lanes::lane_index() != 0) return;
  if (job.report.first != nullptr) {
    lanes::atomic_min(job.report.first, first_bad);
  } else if (job.report.status != nullptr) {
    *job.report.status = job.argument;
  } else {
    fail_assertion(job.argument);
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

void convert(const Convert& job, const Target& target) {
  launch(convert_items, job, grid_of(job.count), target, true);
}

void validate(const Validate& job, const BadNumberReport& report, const Target& target) {
  launch(validate_items, ValidateJob{job, report}, grid_of(job.count), target, true);
}

void select_all(const Select& job, const Target& target) {
  launch(select_items, job, grid_of(job.row.rows * job.k), target);
}

}  // namespace ts::gpu
