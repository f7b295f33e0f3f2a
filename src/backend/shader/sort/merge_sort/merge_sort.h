// The merge passes that the sorts of long rows and of segments share.
#pragma once

#include "backend/shader/sort/sort.h"

namespace ts::shader {

// The kernels and sizes of a multiway merge sort.
struct Merging {
  // For runs that are to grow to `length`, by up to `max_ways` at a time.
  Merging(const Planner& planner, const Kernel& merge_kernel, i64 length, i64 max_ways);

  // Adds the dispatches that partition the runs and merge them. `constants` has the operands and the runs.
  void add_pass(Planner& planner, i64 pieces, Bound bound, SortConstants constants) const;

  const Kernel* sorts;
  const Kernel* partitions;
  const Kernel* merges;
  i64 piece;  // The elements that one workgroup sorts or merges.
  i64 ways;   // The runs that a pass joins into one.
  int passes;
};

Merging cheapest_merging(const Planner& planner, const RowSort& job, i64 length);

// For a row that no binding holds: block odd-even transposition (Baudet and Stevenson, 1978). Even and odd
// pairs of sorted blocks merge in turn, for as many rounds as there are blocks. A merge binds only two
// blocks.
struct BlockRounds {
  BlockRounds(i64 row_length, i64 bindable, i64 granule)
      : length(row_length), block(length <= bindable ? length : bindable / 2 / granule * granule) {}

  [[nodiscard]] i64 count() const {
    const i64 blocks = ceil_div(length, block);
    return blocks <= 2 ? blocks - 1 : blocks;
  }

  // Calls visit(first column, end) for each pair of the round, and for the blocks that are left over.
  template <class Visit>
  void for_each_pair(i64 round, Visit visit) const {
    for (i64 first = -(round % 2) * block; first < length; first += 2 * block)
      visit(greater<i64>(first, 0), lesser(first + 2 * block, length));
  }

  i64 length;
  i64 block;
};

}  // namespace ts::shader
