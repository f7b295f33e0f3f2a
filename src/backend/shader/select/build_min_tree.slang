// Builds one level of a min tree (backend/min_tree.h): the least key of each group of neighbours. This is a
// tournament tree with a wide fan-out, or the delegates of Dr. Top-k (Gaihre et al., 2021). Only the k groups with
// the least minima, the earlier on a tie, can hold one of the first k keys. Bound by memory.
#include "common/constants.h"
typedef SelectConstants Constants;

#include "common/ordered_key.slang"
#include "common/rows.slang"
#include "tile/slots.slang"

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  thread = thread_id.x;
  const uint group = constants.header.first_group + group_id.x;
  const uint longest = (constants.header.length - 1 >> constants.group_bits) + 1;
  const uint tiles = ceil_div(longest, kSlots);
  const Row row = Row(group / tiles);
  const uint first = group % tiles * kSlots;
  const uint length = row.given_length(U64(0, 0), (constants.mode & kIsSigned) != 0) + low_bits(constants.group_bits) >> constants.group_bits;

  uint elements[kItems];
  EACH(item, kItems) elements[item] = row.at(kSource, min(first + item * kThreads + thread, longest - 1));
  Number keys[kItems];
  load_numbers(kSource, elements, keys);
  Codec().encode_all(keys);
  EACH(plane, kWords) {
    uint parts[kItems];
    EACH(item, kItems) parts[item] = select(first + item * kThreads + thread < length, keys[item].word[plane], ~0u);
    if (plane > 0) barrier();
    write_items<THREAD_BITS>(parts);
    barrier();
    read_items<0>(parts);
    EACH(item, kItems) keys[item].word[plane] = parts[item];
  }

  const uint fan_bits = constants.fan_bits;
  EACH(bit, kItemBits) {
    EACH(item, kItems) {
      if ((item & low_bits(bit + 1)) == 0 && bit < fan_bits) keys[item] = lesser(keys[item], keys[item | 1u << bit]);
    }
  }
  if (fan_bits > kItemBits) {
    barrier();
    EACH(plane, kWords) shared_words[plane * kThreads + thread] = keys[0].word[plane];
    barrier();
    const uint team = 1u << (fan_bits - kItemBits);
    for (uint other = thread + 1; (other & (team - 1)) != 0; ++other)
      keys[0] = lesser(keys[0], number(shared_words[kTop * kThreads + other], shared_words[other]));
  }
  EACH(chunk, kItems / 4) {
    const uint column = first + thread * kItems + 4 * chunk;
    if (column < length && (column & low_bits(fan_bits)) == 0) store_number(row.at(kOut, column >> fan_bits), keys[4 * chunk]);
  }
}
