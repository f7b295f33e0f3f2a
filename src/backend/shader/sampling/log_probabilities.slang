// The log-softmax of a row at some of its tokens, and their ranks, by one workgroup. It reads the row for its greatest
// logit, for the softmax's denominator, and once for each rank. The arithmetic is that of core/log_softmax.h, which
// explains it. Bound by those reads.
#include "sampling/constants.h"
typedef LogProbabilityConstants Constants;

#include "common/workgroup.slang"
#include "sampling/logits.slang"
#include "sampling/mass.slang"

static const uint kFineMassBits = 39;
static const uint kNoToken = ~0u;

#define EACH_BATCH(first) ROLLED for (uint first = thread * kItems; first < constants.header.length; first += kThreads * kItems)

U64 fine_mass(uint halvings) { return U64(0, exp2_of_fraction(halvings << 7)) << kFineMassBits - 31 >> min(halvings >> 25, 63); }

float log_of_fine_mass(U64 total) {
  const uint zeros = 32 - bit_length(total.high | 1u << kFineMassBits - 32);
  uint significand = (total << zeros).high;
  uint logarithm = 63 - kFineMassBits - zeros;
  ROLLED for (uint bit = 0; bit < 27; ++bit) {
    const uint square = multiply_high(significand, significand);
    logarithm = logarithm << 1 | square >> 31;
    significand = square << (1 - (square >> 31));
  }
  const uint units = asuint(rounded_to_float(multiply_high(logarithm, 2977044472u)));
  return asfloat(select(units == 0, 0, units - (27u << 23)));
}

// For a logit above -inf. Shaders promise nothing about arithmetic on infinities.
uint log_probability(uint logit, uint greatest, float log_total) {
  const bool is_infinitely_far = either(greatest == kFloatInfinity, logit == (kSign | kFloatInfinity));
  const uint distance = select(logit == greatest, 0, select(is_infinitely_far, kFloatInfinity, asuint(asfloat(greatest) - asfloat(logit))));
  const uint magnitude = select(distance == kFloatInfinity, distance, asuint(asfloat(distance) + log_total));
  return select(magnitude == 0, 0, magnitude | kSign);
}

Number least_key(Row row) {
  Number least = all_ones();
  EACH_BATCH(first) {
    Number bits[kItems];
    load_logits(row, first, constants.header.length, bits);
    EACH(item, kItems) least = lesser(least, Codec().encode(bits[item]));
  }
  return group_least(least);
}

U64 total_mass(Row row, Scales scales) {
  U64 total = U64(0, 0);
  EACH_BATCH(first) {
    Number bits[kItems];
    load_logits(row, first, constants.header.length, bits);
    EACH(item, kItems) {
      const bool counts = both(first + item < constants.header.length, Codec().encode(bits[item]) < first_masked_key());
      total = total + fine_mass(select(counts, scales.halvings(bits[item]), ~0u));
    }
  }
  return group_sum(total);
}

uint rank_of(Row row, uint token) {
  const Number key = Codec().encode(load_number(kSource, row.at(kSource, token)));
  uint before = 0;
  EACH_BATCH(first) {
    Number bits[kItems];
    load_logits(row, first, constants.header.length, bits);
    EACH(item, kItems) {
      const Number other = Codec().encode(bits[item]);
      before += uint(both(first + item < constants.header.length, either(other < key, both(other == key, first + item < token))));
    }
  }
  return 1 + group_sum(before);
}

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  thread = thread_id.x;
  const Row row = Row(constants.header.first_group + group_id.x);
  const Number least = least_key(row);
  const Scales scales = Scales(pick(least < first_masked_key(), Codec().decode(least), widened(0)), kFloatOne);
  const float log_total = log_of_fine_mass(total_mass(row, scales));
  ROLLED for (uint place = thread; place < constants.token_count; place += kThreads) {
    const uint token = load(kSecondSource, row.at(kSecondSource, place), 0);
    const Number bits = load_number(kSource, row.at(kSource, select(token == kNoToken, 0, token)));
    const bool is_possible = both(token != kNoToken, Codec().encode(bits) < first_masked_key());
    const uint logprob = log_probability(widen_logit(bits, scales.greatest_bits), scales.greatest, log_total);
    store_word<kOut>(row.at(kOut, place), select(is_possible, logprob, kSign | kFloatInfinity));
  }
  ROLLED for (uint place = 0; is_present(kSecondOut) && place < constants.token_count; ++place) {
    const uint token = load(kSecondSource, row.at(kSecondSource, place), 0);
    const uint rank = rank_of(row, select(token == kNoToken, 0, token));
    if (thread == 0) store_u64<kSecondOut>(row.at(kSecondOut, place), pick(token == kNoToken, U64(~0u, ~0u), U64(0, rank)));
  }
}
