// Run-length encoding of a sorted row, by head flags and a prefix sum, with a workgroup for each tile. It runs twice
// so that no workgroup waits for another: to count each tile's runs, and after a scan of the counts to write them.
// Neighbours are compared by ordered key, so runs are exactly the sort's ties. Bound by memory.
#include "search/constants.h"
typedef RunsConstants Constants;

#include "common/ordered_key.slang"
#include "common/rows.slang"
#include "common/workgroup.slang"

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  thread = thread_id.x;
  const Row row = Row(0);
  const uint tile = constants.header.first_group + group_id.x;
  const uint first = (tile * kThreads + thread) * kItems;
  const uint length = constants.header.length;
  const uint starts_row = uint((constants.mode & kStartsRow) != 0);
  // The element before this thread's comes first.
  uint elements[kItems + 1];
  EACH(i, kItems + 1) elements[i] = row.at(kSource, max(min(first + i, length), starts_row) - starts_row);
  Number bits[kItems + 1];
  load_numbers(kSource, elements, bits);
  Number keys[kItems + 1] = bits;
  Codec().encode_all(keys);
  bool is_head[kItems];
  uint heads = 0;
  EACH(item, kItems) {
    is_head[item] = either(!(keys[item] == keys[item + 1]), first + item < starts_row);
    heads += uint(is_head[item]);
  }
  const uint before = sum_before(heads);
  if ((constants.mode & kCountsRuns) != 0) {
    if (thread == kThreads - 1) store_u64<kOut>(row.at(kOut, tile), U64(0, before + heads));
    return;
  }

  const U64 earlier_runs = U64(constants.runs_high, constants.runs_low);
  const U64 position = U64(constants.first_high, constants.first_low);
  const bool writes_numbers = (constants.mode & kWritesNumbers) != 0;
  const bool writes_starts = is_present(kSecondOut) && !writes_numbers;
  uint runs = load(kSecondSource, row.at(kSecondSource, tile), 0) - earlier_runs.low + before;
  EACH(item, kItems) {
    const uint column = first + item;
    if (is_head[item] && is_present(kOut)) store_number(row.at(kOut, runs), bits[item + 1]);
    if (is_head[item] && writes_starts) store_u64<kSecondOut>(row.at(kSecondOut, runs), position + U64(0, column));
    runs += uint(is_head[item]);
    if (writes_numbers && column < length) store_u64<kSecondOut>(row.at(kSecondOut, column), earlier_runs + U64(0, runs) - U64(0, 1));
  }
  if (writes_starts && (constants.mode & kEndsRow) != 0 && length - 1 - first < kItems)
    store_u64<kSecondOut>(row.at(kSecondOut, runs), position + U64(0, length));
}
