// The primitives in which each result is independent of the others. A thread takes a few items, striped so
// that accesses coalesce, and computes them with the code in jobs.h that the CPU uses too. Bound by memory.
#include <memory>

#include "backend/gpu/elementwise/assertions.cuh"
#include "backend/gpu/gpu_primitives.h"

namespace ts::gpu {
namespace {

constexpr char kMethod[] = "elementwise";
constexpr int kThreads = 256;
constexpr int kItems = 4;  // For each thread, so that several loads are in flight.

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
    if (row < job.row.rows) job.put(row, job.start_of(row), slot, slot < job.length_of(row) ? slot : -1);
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

// For the rules that pass over whole inputs, so all reads come first.
TS_KERNEL(kThreads, 6) combine_items(TS_ARGUMENT Combine job, i64 first_block) {
  lanes::follow_earlier_kernel();
  u64 firsts[kItems];
  u64 seconds[kItems];
  i64 places[kItems];
  TS_UNROLL
  for (int item = 0; item < kItems; ++item) {
    const Offsets at = job.layout.offsets(lesser(item_number(first_block, item), job.count - 1));
    firsts[item] = job.first_at(at);
    seconds[item] = job.second_at(at);
    places[item] = at.of[Combine::kOut];
  }
  TS_UNROLL
  for (int item = 0; item < kItems; ++item) {
    if (item_number(first_block, item) < job.count)
      write_element(job.out, places[item], job.bytes[Combine::kOut], job.of(firsts[item], seconds[item]));
  }
}

// For the others, which have one result for each quantile.
TS_KERNEL(kThreads, 4) combine_quantiles(TS_ARGUMENT Combine job, i64 first_block) {
  const i64 number = (first_block + lanes::block_index()) * kThreads + lanes::thread_index();
  lanes::follow_earlier_kernel();
  if (number < job.count) job.apply(job.layout.offsets(number));
}

// With neither address, a bad number fails an assertion.
struct ValidateJob : Validate {
  u64* first;   // Is lowered to a bad number's position.
  u32* status;  // Gets the job's `argument`.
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
  if (job.first != nullptr) {
    lanes::atomic_min(job.first, first_bad);
  } else if (job.status != nullptr) {
    *job.status = job.argument;
  } else {
    fail_assertion(job.argument);
  }
}

struct ByteRange {
  char* start;
  i64 bytes;
};

TS_KERNEL(kThreads, 8) zero_quads(TS_ARGUMENT ByteRange job, i64 first_block) {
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

void clear(void* memory, size_t bytes, const Target& target) {
  const ByteRange job = {static_cast<char*>(memory), static_cast<i64>(bytes)};
  launch("zero_quads", zero_quads, job, grid_of(ceil_div(job.bytes, sizeof(lanes::Quad))), target, true);
}

void GpuPrimitives::zero(void* memory, size_t bytes, const Queue& queue) {
  clear(memory, bytes, {queue, "zero", kMethod});
}

void GpuPrimitives::derive(const Derive& job, const Queue& queue) {
  launch("derive_items", derive_items, job, grid_of(job.count), {queue, "derive", kMethod}, true);
}

void GpuPrimitives::convert(const Convert& job, const Queue& queue) {
  launch("convert_items", convert_items, job, grid_of(job.count), {queue, "convert", kMethod}, true);
}

void GpuPrimitives::combine(const Combine& job, const Queue& queue) {
  const Target target(queue, "combine", kMethod);
  job.rule <= Combine::kSum ? launch("combine_items", combine_items, job, grid_of(job.count), target, true)
                            : launch("combine_quantiles", combine_quantiles, job,
                                     {ceil_div(job.count, kThreads), kThreads, 0}, target, true);
}

void GpuPrimitives::select_all(const Select& job, const Queue& queue) {
  launch("select_items", select_items, job, grid_of(job.row.rows * job.k), {queue, "select_all", kMethod});
}

std::optional<i64> GpuPrimitives::find_bad(const Validate& job, const Queue& queue) {
  const Target target(queue, "find_bad", kMethod);
  const auto release = [&](u64* memory) { device_.release(memory, queue); };
  const std::unique_ptr<u64, decltype(release)> word(static_cast<u64*>(device_.acquire(8, queue)), release);
  runtime::fill_with_ones(word.get(), sizeof(u64), queue.stream);
  launch("validate_items", validate_items, {job, word.get(), nullptr}, grid_of(job.count), target, true);
  const i64 first = device_.fetch({sizeof(u64), true}, word.get(), 0, queue);
  return first < 0 ? std::nullopt : std::optional(first);
}

void GpuPrimitives::flag_bad(const Validate& job, u32* status, const Queue& queue) {
  const Target target(queue, "flag_bad", kMethod);
  launch("validate_items", validate_items, {job, nullptr, status}, grid_of(job.count), target, true);
}

}  // namespace ts::gpu
