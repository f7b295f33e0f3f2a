// Top-k of short rows: sorts many rows side by side, and writes only the wanted places.
#include "backend/cpu/primitives.h"
#include "backend/cpu/sort/batch_sorter.h"

namespace ts::cpu {
namespace {

template <class Raw, class Index>
void write_ranks(const Select& job, Span rows, const Raw* elements, const u32* order, u32 mask) {
  const i64 length = job.row.length;
  const i64 count = job.k;
  const Offsets step = job.row.step;
  const Offsets stride = job.row.layout.fastest().stride;
  for_each_run(job.row.layout, rows.begin, rows.end, [&](Offsets start, i64 first_row, i64 run) {
    Raw* const values =
        static_cast<Raw*>(job.row.values) + start.of[SortRows::kValues];  // Null if not wanted.
    Index* const indices = static_cast<Index*>(job.row.indices) + start.of[SortRows::kIndices];
    for (i64 slot = 0; slot < count; ++slot) {
      for (i64 row = 0, at = (first_row - rows.begin) * length; row < run; ++row, at += length) {
        const u32 column = order[at + slot] & mask;
        if (values != nullptr)
          values[row * stride.of[SortRows::kValues] + slot * step.of[SortRows::kValues]] =
              elements[at + column];
        indices[row * stride.of[SortRows::kIndices] + slot * step.of[SortRows::kIndices]] = column;
      }
    }
  });
}

template <class Raw>
void select_from_rows_of(const Invocation& call, const Select& job) {
  const i64 length = job.row.length;
  const i64 rows = rows_per_task(job.row, call.threads);
  const i64 batch = lesser(rows, rows_per_batch(length));
  const auto codec = job.row.codec.as<KeyOf<Raw>>();
  const auto write = job.row.index_bytes == 8 ? write_ranks<Raw, u64> : write_ranks<Raw, u32>;
  struct Worker {
    Staging input;
    KeySorter<KeyOf<Raw>> sorter;
  };
  const auto make_worker = [&] {
    return Worker{{job.row, SortRows::kInput, rows, length},
                  {call, static_cast<size_t>(batch * length), {.keys = false, .order = true}}};
  };
  parallel_spans(call.threads, job.row.rows, rows, make_worker, [&](Worker& worker, Span span) {
    const auto* elements = static_cast<const Raw*>(worker.input.read({span.begin, span.size(), 0, length}));
    for (i64 number = 0; number < ceil_div(span.size(), batch); ++number, elements += batch * length) {
      const Span part = part_of(span, batch, number);
      call.kernels.elements<Raw>().encode(elements, part.size() * length, codec, worker.sorter.keys());
      const auto sorted = worker.sorter.sort(part.size(), length);
      if (!job.sorted) worker.sorter.put_in_column_order(sorted, part.size(), length, job.k);
      write(job, part, elements, sorted.order, sorted.mask);
    }
  });
}

}  // namespace

void select_from_short_rows(const Invocation& call, const Select& job) {
  with_unsigned(job.row.key_bytes, [&](auto raw) { select_from_rows_of<decltype(raw)>(call, job); });
}

}  // namespace ts::cpu
