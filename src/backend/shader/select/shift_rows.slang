// The steps of top-k with `starts`, by `mode`: copy each row from its start, cut each row's length to what follows
// its start, or add each row's start to its indices. Bound by memory.
#include "select/constants.h"
typedef ShiftConstants Constants;

#include "common/rows.slang"

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  ROLLED for (uint item = 0; item < kItems; ++item) {
    const uint index = element_number(group_id, thread_id, item);
    if (index >= constants.count) return;
    const Row row = Row(index / constants.header.length);
    const uint column = index % constants.header.length;
    const uint start = row.clamped(kSecondSource, constants.starts_are_signed != 0, constants.row_length);
    U64 result = U64(0, constants.row_length - start);
    if (constants.mode == kShiftsRows) {
      result = load_u64(kSource, row.at(kSource, min(start + column, constants.row_length - 1)), false);
    } else if (constants.mode == kAddsStarts) {
      const uint found = load_out(row.at(kOut, column), 0);
      result = pick(found == ~0u, U64(~0u, ~0u), U64(0, found + start));
    } else if (is_present(kSource)) {
      result.low = row.clamped(kSource, constants.source_is_signed != 0, result.low);
    }
    store_u64<kOut>(row.at(kOut, column), result);
  }
}
