// Writes a sorted row of one-byte integers from the scanned table of a radix pass. Bound by memory.
#include "sort/constants.h"
typedef RadixConstants Constants;

#include "sort/fill_row.slang"
#include "sort/radix_sort/digit_table.slang"

// Shared memory holds the column at which each digit ends.
struct SharedCounts : ICounts {
  uint key_at(uint column, uint least) {
    uint digit = 0;
    EACH(bit, kDigitBits) {
      const uint step = kDigits / 2 >> bit;
      digit += select(shared_words[digit + step - 1] <= column, step, 0);
    }
    return digit;
  }

  uint end_of(uint key) { return shared_words[key]; }
};

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  thread = thread_id.x;
  const uint length = constants.header.length;
  const uint groups_per_row = fill_groups(length, kSlots);
  const uint group = constants.header.first_group + group_id.x;
  const uint row = group / groups_per_row;
  EACH(i, kOwnDigits) {
    const uint next = i * kThreads + thread + 1;
    shared_words[next - 1] = next < kDigits ? first_column(row, next, 0) : length;
  }
  barrier();
  fill_row<kDigitBits, SharedCounts>(SharedCounts(), row, group - row * groups_per_row);
}
