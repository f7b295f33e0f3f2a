// The first step of a counting sort of 16-bit integers: adds one chunk of a row to the row's table of counts. Shared
// memory cannot hold a counter for every key, so several workgroups read the chunk, and each counts one range of keys.
#include "sort/constants.h"
typedef RadixConstants Constants;

#define ADDS_TO_TABLE  // Makes its words atomic.
#include "common/rows.slang"

// Each word has two 16-bit counters: for a key of the range's lower half, and for one of its upper half.
static const uint kSharedWords = BINS * kThreads;
static const uint kKeysInRange = 2 * kSharedWords;
groupshared Atomic<uint> counters[kSharedWords];

// A round reads at most 2^15 elements, so a counter cannot overflow if each round starts with these bits clear.
static const uint kTopBits = 0x80008000;
static const uint kWordsPerRound = kThreads * kItems;
#if THREADS * ITEMS > 16384
#error A round could overflow a counter.
#endif

void add_to_table(uint entry, uint count) {
  uint unused;
  if (count != 0) ATOMIC_ADD(table[entry], count, unused);
}

// Moves the bits `mask` of every counter to the table. `entry` is that of the range's first key.
void flush(uint entry, uint mask) {
  barrier();
  ROLLED for (uint index = thread; index < kSharedWords; index += kThreads) {
    const uint word = counters[index].load();
    if ((word & mask) != 0) {
      counters[index].store(word & ~mask);
      add_to_table(entry + index, word & mask & 0xffff);
      add_to_table(entry + kSharedWords + index, (word & mask) >> 16);
    }
  }
  barrier();
}

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  thread = thread_id.x;
  // The workgroups that share a chunk are neighbours, so that all but one may find it in the cache.
  static const uint kRanges = kCountedKeys / kKeysInRange;
  const uint group = constants.header.first_group + group_id.x;
  const uint first_key = group % kRanges * kKeysInRange;
  const uint row = group / kRanges / constants.chunks;
  const uint chunk = group / kRanges - row * constants.chunks;
  const uint row_entry = constants.counts + row * kCountedKeys;
  const uint flip = constants.order.flip & (kCountedKeys - 1);
  const uint begin = Row(row).at(kSource, 0);
  const uint end = begin + constants.header.length;

  // The loop below reads whole words, so an element that shares its word with one outside the row is counted here.
  if (chunk == 0 && first_key == 0 && thread < 2 && (select(thread == 0, begin, end) & 1) != 0)
    add_to_table(row_entry + (load(kSource, select(thread == 0, begin, end - 1), 0) ^ flip), 1);

  ROLLED for (uint index = thread; index < kSharedWords; index += kThreads) counters[index].store(0);
  barrier();
  const uint first_word = (begin + 1) / 2 + chunk * (constants.chunk_length / 2);
  const uint end_word = min(first_word + constants.chunk_length / 2, end / 2);
  ROLLED for (uint first = first_word; first < end_word; first += kWordsPerRound) {
    uint words[kItems];
    EACH(item, kItems) words[item] = min(first + item * kThreads + thread, end_word - 1);
    load_words(kSource, words);
    // The last round's flush comes here, so that this round's loads finish during its barriers.
    if (first != first_word) flush(row_entry + first_key, kTopBits);
    EACH(item, kItems) {
      const bool is_real = first + item * kThreads + thread < end_word;
      // Turns both elements into keys, and those of this workgroup's range into offsets from its first.
      const uint keys = words[item] ^ (flip ^ first_key) * 0x10001;
      EACH(part, 2) {
        const uint key = keys >> 16 * part & 0xffff;
        if (both(is_real, key < kKeysInRange)) counters[key % kSharedWords].add(select(key < kSharedWords, 1u, 1u << 16));
      }
    }
  }
  flush(row_entry + first_key, ~0u);
}
