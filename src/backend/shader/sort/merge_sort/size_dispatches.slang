// The first step of a merge sort whose length only the device knows. It clamps that count, leaves it in the table
// for the other kernels, and writes the number of workgroups of each indirect dispatch, with a thread for each.
#include "sort/constants.h"
typedef SizingConstants Constants;

#include "common/rows.slang"

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  const uint length = Row(0).clamped(kSource, constants.is_signed != 0, constants.header.length);
  if (thread_id.x == 0) table[constants.length_word] = length;
  const uint pieces = ceil_div(length, constants.piece);
  uint passes = 0;
  for (uint runs = pieces; runs > 1; runs = ceil_div(runs, constants.ways)) ++passes;

  const uint step = thread_id.x / kIndirectParts;
  const uint part = thread_id.x % kIndirectParts;
  uint groups = select(step == passes % 2, pieces, 0);
  const uint later_passes = step / 2 - 1;
  if (step >= coarse_step(0) && later_passes < passes) {
    const bool has_coarse = has_coarse_pass(passes - later_passes, constants.ways, pieces);
    groups = step == coarse_step(later_passes) ? select(has_coarse, pieces / kCoarseSpacing, 0) : pieces;
  }
  const uint word = indirect_word(step, part);
  const uint whole_parts = groups / constants.max_groups;
  store_word<kOut>(word, part < whole_parts ? constants.max_groups : select(part == whole_parts, groups % constants.max_groups, 0));
  store_word<kOut>(word + 1, 1);
  store_word<kOut>(word + 2, 1);
}
