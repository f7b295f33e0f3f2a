// A long row that is already in order is copied. One in reverse order is cut between unequal keys, and each
// piece is sorted into its mirrored place, which keeps ties stable. The check ends at the first block that
// rises and falls. Bound by memory.
#pragma once

#include <array>
#include <cstring>

#include "backend/cpu/sort/batch_sorter.h"
#include "backend/cpu/sort/long_row.h"

namespace ts::cpu {

template <class Raw>
Trend trend_of(const LongRow& row) {
  using Key = KeyOf<Raw>;
  constexpr i64 kPairs = tuning::kBlockElements - 1;
  std::atomic<int> seen = kFlat;
  const auto check = [&](RowReader<Raw>& reader, i64 number) {
    const int before = seen.load(std::memory_order_relaxed);
    if (before == kMixed) return;
    const Span block{number * kPairs, lesser((number + 1) * kPairs + 1, row.job.length)};
    const int trend = row.call.kernels.keys<Key>().trend(reader.keys(block), block.size());
    if ((trend & ~before) != 0) seen |= trend;
  };
  RowReader<Raw> first(row);
  check(first, 0);
  if (seen == kMixed) return kMixed;
  parallel_for(row.threads, ceil_div(row.job.length - 1, kPairs), [&] { return RowReader<Raw>(row); }, check);
  return static_cast<Trend>(seen.load());
}

inline void copy_in_order(const LongRow& row) {
  constexpr i64 kBlock = tuning::kBlockElements;
  const SortRows& job = row.job;
  u32 columns[kBlock];
  row.call.kernels.iota(0, 1, kBlock, columns);
  const auto make_stagings = [&] {
    return std::array{Staging(job, SortRows::kInput, 1, kBlock), Staging(job, SortRows::kValues, 1, kBlock),
                      Staging(job, SortRows::kIndices, 1, kBlock)};
  };
  parallel_spans(row.threads, job.length, kBlock, make_stagings, [&](auto& stagings, Span block) {
    auto& [input, values, indices] = stagings;
    const Tile tile = row.tile(block);
    if (void* to = values.prepare(tile)) {
      std::memmove(to, input.read(tile), tile.columns * job.key_bytes);
      values.commit(tile);
    }
    if (void* to = indices.prepare(tile)) {
      row.call.kernels.store_indices(columns, ~0U, tile.columns, tile.first_column, job.index_bytes, to);
      indices.commit(tile);
    }
  });
}

// Returns false, with nothing written, if the row needs a real sort.
template <class Raw>
bool copy_if_presorted(const LongRow& row) {
  constexpr i64 kPiece = tuning::kBlockElements;
  const i64 length = row.job.length;
  const Trend trend = trend_of<Raw>(row);
  const bool falls = trend == kFalls;
  if (trend == kMixed || (falls && row.job.in_place)) return false;
  row.call.report_method("presorted");
  if (!falls) {
    copy_in_order(row);
    return true;
  }

  // The pieces trade places, so none may end inside a run of ties.
  std::vector<i64> cuts = {0};
  i64 longest = 0;
  while (cuts.back() < length) {
    i64 cut = lesser(cuts.back() + kPiece, length);
    const i64 limit = cut + tuning::kMaxInCacheLength;
    while (cut < length && cut <= limit && row.key_at<Raw>(cut) == row.key_at<Raw>(cut - 1)) ++cut;
    if (cut > limit) {
      row.call.report_fallback("full_sort");
      return false;
    }
    longest = greater(longest, cut - cuts.back());
    cuts.push_back(cut);
  }
  parallel_for(
      row.threads, std::ssize(cuts) - 1, [&] { return BatchSorter<Raw>(row.call, row.job, 1, longest); },
      [&](BatchSorter<Raw>& sorter, i64 piece) {
        const Span span{cuts[piece], cuts[piece + 1]};
        sorter.sort(row.tile(span), length - span.end);
      });
  return true;
}

}  // namespace ts::cpu
