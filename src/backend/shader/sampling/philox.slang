// The uniform number of each draw of each row, as a float64, from Philox4x32-10 (Salmon et al., 2011). It is the
// shaders' form of Seeds in backend/serving_jobs.h.
#include "sampling/constants.h"
typedef PhiloxConstants Constants;

#include "common/rows.slang"

struct Counter {
  uint a;
  uint b;
  uint c;
  uint d;
};

// The first of the four words.
uint philox(U64 key, Counter counter) {
  ROLLED for (uint round = 0; round < 10; ++round) {
    counter = Counter(multiply_high(0xcd9e8d57, counter.c) ^ counter.b ^ key.low, 0xcd9e8d57 * counter.c,
                      multiply_high(0xd2511f53, counter.a) ^ counter.d ^ key.high, 0xd2511f53 * counter.a);
    key = U64(key.high + 0xbb67ae85, key.low + 0x9e3779b9);
  }
  return counter.a;
}

U64 own_or_shared(Row row, uint operand, uint is_signed, U64 shared) {
  return is_present(operand) ? load_u64(operand, row.at(operand, 0), is_signed != 0) : shared;
}

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  const uint index = element_number(group_id, thread_id, 0);
  if (index >= constants.count) return;
  const uint row_number = index / constants.header.length;
  const uint draw = index % constants.header.length;
  const Row row = Row(row_number);
  const U64 seed = own_or_shared(row, kSource, constants.seeds_are_signed, U64(constants.seed_high, constants.seed_low));
  const U64 step = own_or_shared(row, kSecondSource, constants.steps_are_signed, U64(constants.step_high, constants.step_low));
  const uint word = philox(seed, Counter(step.low, step.high, draw, constants.shares_seed * (constants.first_row + row_number)));
  // word / 2^32. The significand's leading bit adds the last 1 to the exponent.
  const U64 bits = U64(1023 - 34 + bit_length(word) << 20, 0) + (U64(0, word) << (53 - bit_length(word)));
  store_u64<kOut>(row.at(kOut, draw), pick(word == 0, U64(0, 0), bits));
}
