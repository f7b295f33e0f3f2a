// What the methods that sort rows share.
#pragma once

#include "backend/shader/plans.h"
#include "backend/shader/sort/constants.h"

namespace ts::shader {

// Keys and their payload. Either may be absent.
struct Records {
  View keys;
  View payload;
};

// A sort whose operands are where the kernels will find them. `input` may be `results`.
struct RowSort {
  const SortRows& row;
  FieldCodec<u64> field;
  Layout layout;
  Records input;
  Records results;

  [[nodiscard]] bool is_small() const { return row.rows * row.length <= kFewElements; }
  // Whether every operand's rows are contiguous, and fit a binding.
  [[nodiscard]] bool has_dense_rows(const Planner& planner) const;
  [[nodiscard]] View scratch(Arena& arena, int bytes) const {
    return arena.take_rows(row.rows, row.length, bytes, layout);
  }
  // Visits boxes of whole columns [first, end) that fit their bindings.
  void for_each_box(const Planner& planner, const Records& from, const Records& to, i64 first, i64 end,
                    const std::function<void(const Box&)>& visit) const;
  // Sorts each `piece` of those columns on its own, padded to 2^row_bits slots of a tile.
  void sort_pieces(Planner& planner, const Kernel& kernel, i64 piece, int row_bits, const Records& from,
                   const Records& to, i64 first, i64 end) const;
  void sort_box(Planner& planner, const Kernel& kernel, i64 piece, int row_bits, const Box& box) const;
};

// The first kernel whose tile has at least `slots`, or null.
const Kernel* first_holding(const std::vector<const Kernel*>& kernels, i64 slots);

void plan_blocked_sort(Planner& planner, const RowSort& job, const Kernel& kernel, int row_bits);

// An exclusive sum of 32-bit counts, in place, and the workspace that it needs.
Address take_scan_workspace(Planner& planner, Arena& arena, Address counts, i64 length);
void plan_scan_of_counts(Planner& planner, Address counts, i64 length, Address workspace);

// For 16-bit integers alone.
bool can_count_keys(const Planner& planner, const RowSort& job);
bool counting_pays(const Planner& planner, const RowSort& job);
void plan_counting_sort(Planner& planner, const RowSort& job, Arena& arena, Mode mode);

// 0 if the job cannot be radix sorted. `fills_keys` makes it a counting sort, for one-byte integers only.
int radix_passes(const Planner& planner, const RowSort& job, bool fills_keys);
void plan_radix_sort(Planner& planner, const RowSort& job, bool fills_keys, Arena& arena, Mode mode);

int merge_passes(const Planner& planner, const RowSort& job);
void plan_merge_sort(Planner& planner, const RowSort& job, Arena& arena, Mode mode);
// `job` has the row of `pairs`, which has a count.
void plan_counted_sort(Planner& planner, const RowSort& job, const SortPairs& pairs, Arena& arena, Mode mode);

}  // namespace ts::shader
