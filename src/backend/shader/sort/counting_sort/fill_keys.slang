// Writes a sorted row of 16-bit integers from its scanned counts, which are too many for shared memory.
#include "sort/constants.h"
typedef RadixConstants Constants;

#include "sort/fill_row.slang"

struct TableCounts : ICounts {
  uint row;

  // The scan is exclusive, and runs on from one row to the next.
  uint start_of(uint key) { return table[constants.counts + row * kCountedKeys + key] - row * constants.header.length; }
  uint end_of(uint key) {
    if (key + 1 == kCountedKeys) return constants.header.length;
    return start_of(key + 1);
  }

  // Gallops, since the key is usually the next one; a thread's first search only bisects.
  uint key_at(uint column, uint least) {
    uint low = least;
    uint high = kCountedKeys - 1;
    for (uint stride = select(least == 0, kCountedKeys, 1); low < high; stride = min(2 * stride, kCountedKeys)) {
      const uint probe = low + min(stride, (high - low + 1) / 2);
      if (start_of(probe) <= column) {
        low = probe;
      } else {
        high = probe - 1;
      }
    }
    return low;
  }
};

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  thread = thread_id.x;
  const uint groups_per_row = fill_groups(2 * constants.header.length, kThreads * kItems);
  const uint group = constants.header.first_group + group_id.x;
  const uint row = group / groups_per_row;
  fill_row<16, TableCounts>(TableCounts(row), row, group - row * groups_per_row);
}
