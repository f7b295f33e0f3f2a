// Copies logits, with a filler for each token whose bit in the mask is clear. Bound by memory.
#include "sampling/constants.h"
typedef MaskConstants Constants;

#include "common/rows.slang"

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  ROLLED for (uint item = 0; item < kItems; ++item) {
    const uint index = element_number(group_id, thread_id, item);
    if (index >= constants.count) return;
    const Row row = Row(index / constants.header.length);
    const uint token = index % constants.header.length;
    const bool is_allowed = (load(kSecondSource, row.at(kSecondSource, token / 32), 0) >> token % 32 & 1) != 0;
    const U64 logit = load_u64(kSource, row.at(kSource, token), false);
    store_u64<kOut>(row.at(kOut, token), pick(is_allowed, logit, U64(constants.filler_high, constants.filler_low)));
  }
}
