// Counting sort of dense rows of 16-bit integers without a payload. No key moves: each row's keys are
// counted, a scan of the counts gives each key its stretch of the result, and that is filled.
#include "backend/shader/sort/sort.h"

namespace ts::shader {
namespace {

// This many counting workgroups fill a device. Each ends by adding all its counters to the row's table.
constexpr i64 kEnoughWorkgroups = 256;
constexpr i64 kKeysPerWord = 2;

// A shorter row has too few elements for each count to repay scanning and searching them.
constexpr i64 kMinLength = 1 << 20;
// Each range of keys reads the row again. With more of them, a radix sort is quicker.
constexpr i64 kMaxRanges = 4;

i64 table_bytes(i64 rows) { return rows * kCountedKeys * 4; }

const Kernel& counting_kernel(const Planner& planner) {
  return *planner.kernels(Family::kCountKeys, 1).front();
}

// All of the kernel's shared memory holds counters of 2 bytes.
i64 ranges_of(const Kernel& counter) { return kCountedKeys / (counter.shared_bytes / 2); }

}  // namespace

bool can_count_keys(const Planner& planner, const RowSort& job) {
  return job.row.key_bytes == 2 && job.field.mask == kCountedKeys - 1 && job.field.whole.only_flips() &&
         job.results.payload.data == 0 && job.has_dense_rows(planner) &&
         table_bytes(job.row.rows) <= planner.max_span();
}

bool counting_pays(const Planner& planner, const RowSort& job) {
  return job.row.length >= kMinLength && !job.is_small() && ranges_of(counting_kernel(planner)) <= kMaxRanges;
}

void plan_counting_sort(Planner& planner, const RowSort& job, Arena& arena, Mode mode) {
  const i64 length = job.row.length;
  const Address counts = arena.take(table_bytes(job.row.rows));
  const Address scan_workspace = take_scan_workspace(planner, arena, counts, job.row.rows * kCountedKeys);
  if (mode == Mode::kSize) return;

  const Kernel& counter = counting_kernel(planner);
  const Kernel& filler = *planner.kernels(Family::kFillKeys, 1).front();
  const i64 ranges = ranges_of(counter);
  const auto add_box = [&](RadixConstants& constants, const Bound& bound, i64 rows) {
    const i64 wanted_chunks = ceil_div(kEnoughWorkgroups, rows * ranges);
    const i64 chunk = round_up(ceil_div(length, wanted_chunks), kKeysPerWord * counter.slots());
    constants.header.length = low_word(length);
    constants.order = order_of(job.field, job.row.key_bytes);
    constants.counts = bound.element(kTable, counts, 4);
    constants.chunks = low_word(ceil_div(length, chunk));
    constants.chunk_length = low_word(chunk);
    plan_zero(planner, {counts, counts + table_bytes(rows)});
    planner.add_tiled(counter, rows * constants.chunks * ranges, bound, constants);
    plan_scan_of_counts(planner, counts, rows * kCountedKeys, scan_workspace);
    planner.add_tiled(filler,
                      rows * fill_groups(low_word(length * job.row.key_bytes), low_word(filler.slots())),
                      bound, constants);
  };
  planner.for_each_box_of_rows<RadixConstants>(
      {Rows{job.input.keys, length}, {}, {job.results.keys, length}, {}}, job.layout,
      {counts, counts + table_bytes(job.row.rows)}, add_box);
}

}  // namespace ts::shader
