// The first step of an LSD radix pass (Satish, Harris and Garland, 2009): counts the digits in one chunk of a row.
// Keys are read as whole words, and a thread adds a run of equal digits at once. Integer counts are exact in any
// order of the atomics. Bound by those atomics, in shared memory.
#include "sort/constants.h"
typedef RadixConstants Constants;

#define ADDS_TO_TABLE  // Makes its words atomic.
#include "sort/radix_sort/digit_table.slang"

groupshared Atomic<uint> digit_counts[kDigits];

// Counts those elements of this thread's words that lie within the `count` from `begin` on.
void count_words(uint first_word, uint words[kItems], uint begin, uint count) {
  const uint packing_bits = packing_bits_of(kSource);
  const uint width = 32 >> packing_bits;
  ROLLED for (uint part = 0; part < 1u << packing_bits; ++part) {
    uint digits[kItems];
    EACH(item, kItems) digits[item] = words[item] >> part * width & ~0u >> (32 - width);
    keys_to_digits(digits);
    uint repeats = 0;
    EACH(item, kItems) {
      repeats += uint(((first_word + item * kThreads) << packing_bits) + part - begin < count);
      if (either(item + 1 == kItems, digits[item] != digits[(item + 1) % kItems])) {
        digit_counts[digits[item]].add(repeats);
        repeats = 0;
      }
    }
  }
}

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  thread = thread_id.x;
  const uint group = constants.header.first_group + group_id.x;
  const uint chunks = ceil_div(constants.header.length, constants.chunk_length);
  const uint row = group / chunks;
  const uint chunk = group - row * chunks;
  const uint column = chunk * constants.chunk_length;
  const uint count = min(constants.chunk_length, constants.header.length - column);
  const uint begin = Row(row).at(kSource, 0) + column;
  EACH(i, kOwnDigits) digit_counts[i * kThreads + thread].store(0);
  barrier();

  const uint last_word = (begin + count - 1) >> packing_bits_of(kSource);
  ROLLED for (uint first = (begin >> packing_bits_of(kSource)) + thread; first <= last_word; first += kSlots) {
    uint words[kItems];
    EACH(item, kItems) words[item] = min(first + item * kThreads, last_word);
    load_words(kSource, words);
    count_words(first, words, begin, count);
  }
  barrier();
  EACH(i, kOwnDigits) {
    const uint digit = i * kThreads + thread;
    uint unused;
    // A table with fewer chunks has only the row's totals.
    if (constants.chunks < chunks) {
      ATOMIC_ADD(table[entry_of(row, digit, 0)], digit_counts[digit].load(), unused);
    } else {
      STORE(table[entry_of(row, digit, chunk)], digit_counts[digit].load());
    }
  }
}
