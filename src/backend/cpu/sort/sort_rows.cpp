// Shares a sort among threads: whole rows to each where there are enough, else all threads to each row.
#include "backend/cpu/primitives.h"
#include "backend/cpu/sort/bucket_sort/rows.h"
#include "backend/cpu/sort/presorted.h"

namespace ts::cpu {
namespace {

template <class Raw>
void sort_long_row(const LongRow& row) {
  if (copy_if_monotone<Raw>(row)) return;
  if (counts_values(row.job)) return count_values(row.job, row.row, 1, row.threads);
  const auto sample = sorted_sample<KeyOf<Raw>>(row.kernels, row.job.length,
                                                [&](i64 column) { return row.key_at<Raw>(column); });
  if (row.job.indices == nullptr) {
    if (!sort_by_tally<Raw>(row, sample)) LongRowSorter<Raw, void>(row).sort(sample);
  } else if constexpr (sizeof(Raw) == 1) {
    sort_bytes(row.kernels, with_positions(row.job), row.row, row.threads);
  } else if (row.job.length <= i64{1} << 32) {
    LongRowSorter<Raw, u32>(row).sort(sample);
  } else {
    LongRowSorter<Raw, u64>(row).sort(sample);
  }
}

// The values first, since the indices may overwrite the input.
void sort_single_elements(const SortRows& job, int threads) {
  const auto fill = [&](SortRows::Operand result, void* out, int item_bytes, i64 source_length) {
    Gather copy = {item_bytes, {}, job.input, nullptr, out, job.rows, source_length, 0, {}};
    for (int axis = 0; axis < job.layout.rank; ++axis) {
      const auto [size, stride] = job.layout.axes[axis];
      copy.layout.append({size, {{source_length * stride.of[SortRows::kInput], 0, stride.of[result]}}});
    }
    if (out != nullptr) gather(copy, threads);
  };
  fill(SortRows::kValues, job.values, job.key_bytes, 1);
  fill(SortRows::kIndices, job.indices, job.index_bytes, 0);
}

template <class Raw>
void sort_rows_of(const Kernels& kernels, const SortRows& job, int threads) {
  const bool is_light = job.indices == nullptr && sizeof(Raw) >= 4 &&
                        job.length * job.key_bytes * threads <= tuning::kMaxInCacheValueBytes;
  const bool is_long = job.length > tuning::kMaxInCacheLength && !is_light;
  if (threads > 1 && job.length >= tuning::kMinSharedLength &&
      job.rows < (is_long ? 2 * threads : threads / 2 + 1)) {
    threads = static_cast<int>(lesser<i64>(threads, job.length / tuning::kTaskElements));
    for (i64 row = 0; row < job.rows; ++row) sort_long_row<Raw>({kernels, job, row, threads});
  } else if (sizeof(Raw) == 1 && counts_values(job)) {
    count_values(job, 0, job.rows, threads);
  } else if (is_long || counts_values(job)) {
    parallel_for(threads, job.rows, [&](i64 row) { sort_long_row<Raw>({kernels, job, row, 1}); });
  } else {
    const i64 rows = rows_per_task(job, threads);
    parallel_for(
        threads, ceil_div(job.rows, rows), [&] { return PatchSorter<Raw>(kernels, job, rows, job.length); },
        [&](PatchSorter<Raw>& sorter, i64 task) {
          stop_if_asked(StopPoint::kNoRowHalfWritten);
          sorter.sort({task * rows, lesser(rows, job.rows - task * rows), 0, job.length}, 0);
        });
  }
}

}  // namespace

void sort_rows(const Kernels& kernels, const SortRows& job, int threads) {
  if (job.length == 1) return sort_single_elements(job, threads);
  with_unsigned(job.key_bytes, [&](auto raw) { sort_rows_of<decltype(raw)>(kernels, job, threads); });
}

}  // namespace ts::cpu
