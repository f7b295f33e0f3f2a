// Writes a sorted row of 16-bit integers from its scanned counts, which are too many for shared memory.
#include "sort/constants.h"
typedef RadixConstants Constants;

#include "sort/fill_row.slang"

struct TableCounts : ICounts {
  uint row;
  // Searches keep between these keys.
  uint least;
  uint greatest;

  // The scan is exclusive, and runs on from one row to the next.
  uint start_of(uint key) { return table[constants.counts + row * kCountedKeys + key] - row * constants.header.length; }
  uint end_of(uint key) {
    if (key + 1 == kCountedKeys) return constants.header.length;
    return start_of(key + 1);
  }

  uint key_at(uint column) {
    uint low = least;
    uint high = greatest;
    while (low < high) {
      const uint middle = (low + high + 1) / 2;
      if (start_of(middle) <= column) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    return low;
  }
};

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  thread = thread_id.x;
  static const uint kSpan = 2 * kThreads * kItems;
  const uint groups_per_row = fill_groups(2 * constants.header.length, kThreads * kItems);
  const uint group = constants.header.first_group + group_id.x;
  const uint row = group / groups_per_row;
  const uint part = group - row * groups_per_row;
  TableCounts counts = TableCounts(row, 0, kCountedKeys - 1);
  // A row that starts in the middle of a word moves the workgroup's columns back by one.
  counts.least = counts.key_at(max(part * kSpan, 1) - 1);
  counts.greatest = counts.key_at((part + 1) * kSpan - 1);
  fill_row<16, TableCounts>(counts, row, part);
}
