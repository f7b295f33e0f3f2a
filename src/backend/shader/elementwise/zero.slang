// Writes zeros to whole words.
#include "elementwise/constants.h"
typedef ZeroConstants Constants;

#include "common/memory.slang"

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  const uint first = (constants.header.first_group + group_id.x) * kThreads * kItems + thread_id.x;
  EACH(item, kItems) {
    const uint word = first + item * kThreads;
    if (word < constants.header.length) store_word<kOut>(constants.start + word, 0);
  }
}
