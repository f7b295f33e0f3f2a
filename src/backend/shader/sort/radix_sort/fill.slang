// The last step of a counting sort: writes sorted one-byte integers from their scanned counts, four to a word,
// without reading the input again. That is exact because equal integers have equal bits, which does not hold for
// floats (zeros and NaNs). Bound by memory.
#include "common/constants.h"
typedef RadixConstants Constants;

#include "sort/radix_sort/digit_table.slang"

// Shared memory holds the column at which each digit ends.
uint digit_at(uint column) {
  uint digit = 0;
  EACH(bit, kDigitBits) {
    const uint step = kDigits / 2 >> bit;
    digit += select(shared_words[digit + step - 1] <= column, step, 0);
  }
  return digit;
}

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

  const uint flip = constants.order.flip & (kDigits - 1);
  const uint origin = Row(row).at(kOut, 0);
  const uint skew = origin & 3;
  uint digit = 0;
  uint digit_end = 0;
  // `first` counts bytes from the start of the row's first word.
  uint first = 4 * ((group - row * groups_per_row) * kSlots + thread);
  ROLLED for (uint item = 0; item < kItems && first < length + skew; ++item, first += 4 * kThreads) {
    const uint column = max(first, skew) - skew;
    if (column >= digit_end) {
      digit = digit_at(column);
      digit_end = shared_words[digit];
    }
    if (first >= skew && column + 4 <= digit_end) {
      store_word<kOut>((origin + column) / 4, (digit ^ flip) * 0x01010101);
      continue;
    }
    Packer<kOut> packer = Packer<kOut>();
    for (uint next = column; next < min(first + 4 - skew, length); ++next) packer.add(origin + next, digit_at(next) ^ flip);
    packer.flush();
  }
}
