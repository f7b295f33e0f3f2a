// Top-k: a shortlist from each row, and then a sort of many shortlists side by side. A long row is cut into
// parts, and their shortlists are selected from once more.
#include <algorithm>
#include <numeric>

#include "backend/cpu/primitives.h"
#include "backend/cpu/runtime/threads.h"
#include "backend/cpu/select/min_tree.h"
#include "backend/cpu/sort/batch_sorter.h"

namespace ts::cpu {
namespace {

// Orders the shortlists of a batch of rows, and writes the results.
template <class Raw>
class Finisher {
  using Key = KeyOf<Raw>;

 public:
  Finisher(const Kernels& kernels, const Select& job, i64 rows)
      : job_(job),
        width_(job.sorted && job.k <= i64{tuning::kMaxPaddedSelection} ? 2 * job.k : job.k),
        batch_(job.sorted ? lesser(rows, rows_per_batch(width_)) : 1),
        sorter_(kernels, job.sorted ? batch_ * width_ : 0, {.keys = false, .order = true}),
        columns_(batch_ * width_) {}

  // The longest shortlist that add() takes.
  [[nodiscard]] size_t width() const { return width_; }

  // Rows come in turn. `column_of` turns the list's payload into columns.
  template <class ColumnOf>
  void add(i64 row, Pairs<Key> list, size_t size, ColumnOf column_of) {
    i64* const columns = columns_.data() + waiting_ * width_;
    for (size_t i = 0; i < size; ++i) columns[i] = column_of(list.payload[i]);
    std::fill(columns + size, columns + width_, -1);
    if (!job_.sorted) return write(row, [&](i64 slot) { return columns[slot]; });
    // Padding with the greatest key keeps the range narrow, and the sort is stable.
    Key* const keys = sorter_.keys() + waiting_ * width_;
    Key greatest = 0;
    for (size_t i = 0; i < size; ++i) greatest = greater(greatest, keys[i] = list.keys[i]);
    std::fill(keys + size, keys + width_, greatest);
    next_row_ = row + 1;
    if (++waiting_ == batch_) flush();
  }

  void flush() {
    if (waiting_ == 0) return;
    const SortedKeys<Key> sorted = sorter_.sort(waiting_, width_);
    for (i64 i = 0; i < waiting_; ++i) {
      const i64* const columns = columns_.data() + i * width_;
      const u32* const order = sorted.order + i * width_;
      write(next_row_ - waiting_ + i, [&](i64 slot) { return columns[order[slot] & sorted.mask]; });
    }
    waiting_ = 0;
  }

 private:
  template <class ColumnIn>
  void write(i64 row, ColumnIn column_in) const {
    const Offsets start = job_.row.row_start(row);
    if (job_.lengths.data != nullptr) {
      for (i64 slot = 0; slot < job_.k; ++slot) job_.put(row, start, slot, column_in(slot));
      return;
    }
    const auto copy = [&, step = job_.row.step, k = job_.k]<class Index>(Index* indices) {
      const Raw* const input = static_cast<const Raw*>(job_.row.input) + start.of[SortRows::kInput];
      Raw* const values = static_cast<Raw*>(job_.row.values) + start.of[SortRows::kValues];
      for (i64 slot = 0; slot < k; ++slot) {
        const i64 column = column_in(slot);
        values[slot * step.of[SortRows::kValues]] = input[column * step.of[SortRows::kInput]];
        indices[start.of[SortRows::kIndices] + slot * step.of[SortRows::kIndices]] =
            static_cast<Index>(column);
      }
    };
    job_.row.index_bytes == 8 ? copy(static_cast<i64*>(job_.row.indices))
                              : copy(static_cast<u32*>(job_.row.indices));
  }

  const Select& job_;
  i64 width_;
  i64 batch_;
  KeySorter<Key> sorter_;
  Buffer<i64> columns_;
  i64 waiting_ = 0;
  i64 next_row_ = 0;
};

// One thread's means of making shortlists from patches of the input.
template <class Raw>
struct Lister {
  Lister(const Kernels& kernels, const Select& job, i64 rows, i64 columns)
      : input(job.row, SortRows::kInput, rows, columns), shortlist(kernels, columns, job.k) {}
  Staging input;
  Shortlist<KeyOf<Raw>> shortlist;
};

template <class Raw>
void select_whole_rows(const Kernels& kernels, const Select& job, int threads) {
  const SortRows& all = job.row;
  const i64 across = all.is_across(SortRows::kInput)
                         ? lesser(tuning::kStridedTaskRows, tuning::kMaxStridedTaskElements / all.length)
                         : 1;
  const i64 rows = lesser(greater(ceil_div(tuning::kTaskElements, all.length), across), all.rows);
  struct Worker {
    Lister<Raw> lister;
    Finisher<Raw> finisher;
  };
  const auto codec = all.codec.as<KeyOf<Raw>>();
  parallel_for(
      threads, ceil_div(all.rows, rows),
      [&] { return Worker{{kernels, job, rows, all.length}, {kernels, job, rows}}; },
      [&](Worker& worker, i64 task) {
        const Patch patch = {task * rows, lesser(rows, all.rows - task * rows), 0, all.length};
        const auto* elements = static_cast<const Raw*>(worker.lister.input.read(patch));
        auto& shortlist = worker.lister.shortlist;
        for (i64 row = patch.first_row; row < patch.first_row + patch.rows; ++row, elements += all.length) {
          const size_t size =
              shortlist.make(elements, job.length_of(row), codec, job.k, worker.finisher.width());
          worker.finisher.add(row, shortlist.list(), size, [](u32 column) { return column; });
        }
        worker.finisher.flush();
      });
}

template <class Raw>
void select_in_parts(const Kernels& kernels, const Select& job, i64 row, i64 part, int threads) {
  using Key = KeyOf<Raw>;
  const i64 length = job.length_of(row);
  const i64 parts = ceil_div(length, part);
  // Only the last part can have fewer than k.
  const i64 listed = length / part * job.k + lesser(length % part, job.k);
  const Buffer<Key> keys(listed);
  const Buffer<u32> columns(listed);
  parallel_for(
      threads, parts, [&] { return Lister<Raw>(kernels, job, 1, part); },
      [&](Lister<Raw>& lister, i64 number) {
        const Patch patch = {row, 1, number * part, lesser(part, length - number * part)};
        const size_t size = lister.shortlist.make(static_cast<const Raw*>(lister.input.read(patch)),
                                                  patch.columns, job.row.codec.as<Key>(), job.k, job.k);
        std::copy_n(lister.shortlist.list().keys, size, keys.data() + number * job.k);
        std::copy_n(lister.shortlist.list().payload, size, columns.data() + number * job.k);
      });
  Shortlist<Key> shortlist(kernels, listed, job.k);
  Finisher<Raw> finisher(kernels, job, 1);
  const size_t size = shortlist.make(keys.data(), listed, KeyCodec<Key>::identity(), job.k, job.k);
  finisher.add(row, shortlist.list(), size, [&](u32 place) { return place / job.k * part + columns[place]; });
}

bool is_sorted_whole(const Select& job) {
  return job.row.length <= tuning::kMaxSortedForTopk && job.sorted && job.lengths.data == nullptr;
}

}  // namespace

Selection selection(const Select& job) {
  if (is_sorted_whole(job)) return Selection::kAnyOrder;
  const i64 length = job.row.length;
  const bool parts_fit = job.k * tuning::kMinPartPerResult <= tuning::kMaxSelectedPart &&
                         ceil_div(length, tuning::kMaxSelectedPart) * job.k < INT32_MAX;
  const bool is_worthwhile =
      length <= tuning::kMaxSelectedPart ? !job.sorted || 2 * job.k <= length : parts_fit;
  return is_worthwhile ? Selection::kAnyOrder : Selection::kNone;
}

void select(const Kernels& kernels, const Select& job, int threads) {
  if (is_sorted_whole(job)) return take_short_ranks(kernels, job, 0, threads);
  const i64 length = job.row.length;
  const bool shares_rows = job.row.rows < threads;
  const i64 shortest = greater(tuning::kMinSelectedPart, job.k * tuning::kMinPartPerResult);
  const i64 part =
      lesser(shares_rows ? greater(ceil_div(length, threads), shortest) : length, tuning::kMaxSelectedPart);
  with_unsigned(job.row.key_bytes, [&](auto raw) {
    using Raw = decltype(raw);
    if (part >= length) return select_whole_rows<Raw>(kernels, job, threads);
    parallel_for(shares_rows ? 1 : threads, job.row.rows,
                 [&](i64 row) { select_in_parts<Raw>(kernels, job, row, part, shares_rows ? threads : 1); });
  });
}

void select_all(const Select& job, int threads) {
  parallel_stretches(threads, job.row.rows * job.k, tuning::kTaskElements, [&](i64 begin, i64 end) {
    for (i64 row = begin / job.k; row * job.k < end; ++row) {
      const Offsets start = job.row.row_start(row);
      const i64 length = job.length_of(row);
      for (i64 slot = greater<i64>(begin - row * job.k, 0); slot < lesser(end - row * job.k, job.k); ++slot)
        job.put(row, start, slot, slot < length ? slot : -1);
    }
  });
}

}  // namespace ts::cpu
