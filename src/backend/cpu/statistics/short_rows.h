// Quantiles and given ranks of short rows: sorts many rows side by side, and reads the wanted places.
#pragma once

#include "backend/cpu/sort/batch_sorter.h"
#include "backend/cpu/statistics/places.h"

namespace ts::cpu {

template <class Raw>
class ShortRows {
  using Key = KeyOf<Raw>;

 public:
  ShortRows(const Invocation& call, const SelectRanks& job, i64 rows)
      : call_(call),
        job_(job),
        codec_(job.row.codec.as<Key>()),
        length_(job.row.length),
        batch_(lesser(rows, rows_per_batch(length_))),
        input_(job.row, SortRows::kInput, rows, length_),
        sorter_(call, batch_ * length_,
                {.keys = job.row.indices == nullptr, .order = job.row.indices != nullptr}),
        numbers_(batch_),
        places_(job, job.rule.nans != RankRule::kOrdered && rows > 1) {}

  void run(Span rows) {
    const auto* elements = static_cast<const Raw*>(input_.read({rows.begin, rows.size(), 0, length_}));
    for (i64 number = 0; number < ceil_div(rows.size(), batch_); ++number, elements += batch_ * length_)
      run_batch(part_of(rows, batch_, number), elements);
  }

 private:
  struct SortedRow {
    const Raw* elements;
    const Key* keys;  // Unless indices are wanted.
    i64 numbers;
    bool has_negative_zero;
  };

  void run_batch(Span rows, const Raw* elements) {
    const Ambiguous met =
        call_.kernels.elements<Raw>().encode(elements, rows.size() * length_, codec_, sorter_.keys());
    for (i64 row = 0; row < rows.size(); ++row)
      numbers_[row] = count_numbers(call_, job_, sorter_.keys() + row * length_, length_, met);
    const SortedKeys<Key> sorted = sorter_.sort(rows.size(), length_);
    const Offsets stride = job_.row.layout.fastest().stride;
    for_each_run(job_.row.layout, rows.begin, rows.end, [&](Offsets start, i64 first_row, i64 count) {
      for (i64 row = first_row; row < first_row + count; ++row) {
        const i64 first = (row - rows.begin) * length_;
        const SortedRow own = {elements + first, job_.row.indices == nullptr ? sorted.keys + first : nullptr,
                               numbers_[row - rows.begin], (met & kNegativeZeros) != 0};
        if (job_.row.indices != nullptr) {
          write_columns(row, start, own, sorted.order + first, sorted.mask);
        } else if (job_.interpolates) {
          write_quantiles(start, own);
        } else {
          write_values(row, start, own);
        }
        for (int i = 0; i < kOperands; ++i) start.of[i] += stride.of[i];
      }
    });
  }

  void write_columns(i64 number, const Offsets& start, const SortedRow& row, const u32* order, u32 mask) {
    for (const Sought<Key>& one : places_.of(number, row.numbers))
      job_.put(start, one.slot, order[one.rank] & mask, row.elements[order[one.rank] & mask]);
  }

  void write_values(i64 number, const Offsets& start, const SortedRow& row) {
    for (const Sought<Key>& one : places_.of(number, row.numbers))
      job_.put(start, one.slot, 0, element_at(row, one.rank));
  }

  void write_quantiles(const Offsets& start, const SortedRow& row) {
    for (i64 which = 0; const QuantilePlace place : places_.among(row.numbers)) {
      const Raw lower = element_at(row, place.rank);
      const auto upper =
          place.fraction == 0 ? lower : static_cast<Raw>(codec_.decode(row.keys[place.upper_rank()]));
      job_.put_quantile(start, which++, lower, upper, place.fraction);
    }
  }

  Raw element_at(const SortedRow& row, i64 rank) const {
    const auto bits = static_cast<Raw>(codec_.decode(row.keys[rank]));
    if (!row.has_negative_zero || bits != 0) return bits;
    // The two zeros share a key, so this counts through the row's.
    i64 earlier = row.keys + rank - std::lower_bound(row.keys, row.keys + rank, row.keys[rank]);
    i64 column = 0;
    for (; earlier >= 0 && column < length_; ++column)
      earlier -= (row.elements[column] & codec_.magnitude_mask) == 0 ? 1 : 0;
    return row.elements[column - 1];
  }

  const Invocation& call_;
  const SelectRanks& job_;
  KeyCodec<Key> codec_;
  i64 length_;
  i64 batch_;
  Staging input_;
  KeySorter<Key> sorter_;
  Buffer<i64> numbers_;
  Places<Key> places_;
};

}  // namespace ts::cpu
