// Sorts rows that fit the cache, from the input to the results, on one thread.
#pragma once

#include "backend/cpu/runtime/staging.h"
#include "backend/cpu/sort/ambiguous_elements.h"
#include "backend/cpu/sort/key_sorter.h"

namespace ts::cpu {

inline Wanted wanted_by(const SortRows& job) {
  return {.keys = job.values != nullptr,
          .order = job.indices != nullptr,
          .narrow = job.key_bytes <= 2 && job.indices == nullptr};
}

// How many rows go through the kernels together.
inline i64 rows_per_batch(i64 length) {
  const size_t rows = greater<size_t>(tuning::kBatchElements / length, 1);
  return static_cast<i64>(length <= i64{tuning::kMaxSideBySideLength} ? round_up(rows, tuning::kMaxLanes)
                                                                      : rows);
}

inline i64 rows_per_batch(const SortRows& job, i64 length) {
  const bool pairs_rows = wanted_by(job).narrow && length <= i64{tuning::kMaxNetworkLength};
  return rows_per_batch(length) * (pairs_rows ? 2 : 1);
}

inline i64 rows_per_task(const SortRows& job, int threads) {
  i64 rows = round_up(ceil_div(tuning::kTaskElements, job.length), rows_per_batch(job, job.length));
  if (job.is_across(SortRows::kInput) || job.is_across(SortRows::kValues) ||
      job.is_across(SortRows::kIndices)) {
    const i64 affordable = lesser(tuning::kMaxStridedTaskElements / job.length, ceil_div(job.rows, threads));
    rows = greater(rows, lesser(tuning::kStridedTaskRows, affordable));
  }
  return lesser(rows, job.rows);
}

template <class Raw>
class PatchSorter {
  using Key = KeyOf<Raw>;

 public:
  // For patches of up to `rows` by `columns`.
  PatchSorter(const Kernels& kernels, const SortRows& job, i64 rows, i64 columns)
      : kernels_(kernels),
        codec_(job.codec.as<Key>()),
        index_bytes_(job.index_bytes),
        batch_rows_(lesser(rows, rows_per_batch(job, columns))),
        input_(job, SortRows::kInput, rows, columns),
        values_(job, SortRows::kValues, rows, columns),
        indices_(job, SortRows::kIndices, rows, columns),
        sorter_(kernels, batch_rows_ * columns, wanted_by(job)),
        twins_(kernels, codec_),
        aside_(job.values != nullptr && !codec_.only_flips() ? batch_rows_ * columns : 0) {}

  // The sorted patch lands from column `destination` on.
  void sort(const Patch& patch, i64 destination) {
    const Patch result{patch.first_row, patch.rows, destination, patch.columns};
    const auto* input = static_cast<const Raw*>(input_.read(patch));
    auto* values = static_cast<Raw*>(values_.prepare(result));
    auto* indices = static_cast<char*>(indices_.prepare(result));
    const ElementKernels<Raw>& elements = kernels_.elements<Raw>();
    for (i64 row = 0; row < patch.rows; row += batch_rows_) {
      const i64 rows = lesser(batch_rows_, patch.rows - row);
      const i64 first = row * patch.columns;
      const i64 count = rows * patch.columns;
      const bool has_twins = elements.encode(input + first, count, codec_, sorter_.keys());
      const Twin* const aside_end =
          has_twins && values != nullptr ? set_twins_aside(input + first, count) : aside_.data();
      if (indices != nullptr) {
        sorter_.lookahead().aim(input + first + count, count * sizeof(Raw), indices + first * index_bytes_,
                                count * index_bytes_);
      } else {
        sorter_.lookahead().aim(input + first + count, count * sizeof(Raw), values + first,
                                count * sizeof(Raw));
      }
      const SortedKeys<Key> sorted = sorter_.sort(rows, patch.columns);
      if (values != nullptr) elements.decode(sorted.keys, count, codec_, values + first);
      if (aside_end != aside_.data()) put_twins_back(aside_end, values + first, patch.columns);
      if (indices != nullptr) {
        kernels_.store_indices(sorted.order, sorted.mask, count, patch.first_column, index_bytes_,
                               indices + first * index_bytes_);
      }
    }
    values_.commit(result);
    indices_.commit(result);
  }

 private:
  struct Twin {
    u32 place;
    Raw bits;
  };

  const Twin* set_twins_aside(const Raw* batch, i64 count) {
    Twin* end = aside_.data();
    twins_.find(batch, count, [&](size_t i) { *end++ = {static_cast<u32>(i), batch[i]}; });
    return end;
  }

  void put_twins_back(const Twin* end, Raw* batch, i64 length) const {
    for (const Twin* twin = aside_.data(); twin != end;) {
      const i64 row_start = twin->place / length * length;
      typename Twins<Raw>::Restorer row(twins_, batch + row_start, 1, length);
      for (; twin != end && twin->place < row_start + length; ++twin) row.put(twin->bits);
    }
  }

  const Kernels& kernels_;
  KeyCodec<Key> codec_;
  int index_bytes_;
  i64 batch_rows_;
  Staging input_;
  Staging values_;
  Staging indices_;
  KeySorter<Key> sorter_;
  Twins<Raw> twins_;
  Buffer<Twin> aside_;
};

}  // namespace ts::cpu
