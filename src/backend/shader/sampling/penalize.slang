// Repetition, presence and frequency penalties, in place. A thread takes one place of a row's sorted history, and acts
// if a run of equal tokens starts there. It is the shaders' form of core/penalty.h, with float64 arithmetic in
// integers, which every device has. Bound by memory latency.
#include "sampling/constants.h"
typedef PenalizeConstants Constants;

#include "common/number_format.slang"
#include "sampling/records.slang"

// Indices in a row's record of parameters.
static const uint kRepetition = 0;
static const uint kPresence = 1;
static const uint kFrequency = 2;

Unpacked unpack_float32(uint bits) { return NumberFormat(23 | 2 << kFormatSizeShift | kFormatIsSigned | kFormatHasInfinity).unpack(U64(0, bits)); }
Unpacked unpack_uint32(uint value) { return NumberFormat(2 << kFormatSizeShift).unpack(U64(0, value)); }

// These two take finite numbers, of which the second is a float32. Bits that do not fit set the lowest.
Unpacked product(Unpacked a, Unpacked b) {
  const uint factor = b.significand.high;
  const U64 top = share_of(a.significand, factor) | U64(0, uint(a.significand.low * factor != 0));
  const uint shift = uint(!top.is_negative());
  return Unpacked(a.is_negative != b.is_negative, false, a.exponent + b.exponent + 1 - int(shift), top << shift);
}

// Long division of positive numbers, a byte at a time.
Unpacked quotient(Unpacked a, Unpacked b) {
  const uint divisor = b.significand.high >> 8;
  U64 result = U64(0, 0);
  uint rest = 0;
  ROLLED for (uint digit = 0; digit < 10; ++digit) {
    rest = rest << 8 | a.significand.high >> 24;
    a.significand = a.significand << 8;
    result = result << 8 | U64(0, rest / divisor);
    rest %= divisor;
  }
  const uint shift = 32 - bit_length(result.high);
  return Unpacked(false, false, a.exponent - b.exponent + 7 - int(shift), result << shift | U64(0, uint(rest != 0)));
}

U64 sum_of_doubles(U64 a, U64 b) {
  const Number sum = float_sum(number(a), number(b));
  return U64(sum.word[1], sum.word[0]);
}

bool is_finite(Unpacked value) { return both(!value.is_nan, value.exponent != kInfiniteExponent); }

U64 penalized(U64 logit, Row row, uint count) {
  const NumberFormat format = NumberFormat.source();
  const NumberFormat wide = NumberFormat.target();
  const Unpacked repetition = unpack_float32(real_parameter(row, kRepetition, constants.repetition));
  const Unpacked presence = unpack_float32(real_parameter(row, kPresence, constants.presence));
  const Unpacked frequency = unpack_float32(real_parameter(row, kFrequency, constants.frequency));
  const bool is_valid = is_finite(repetition) && !repetition.is_negative && !repetition.significand.is_zero() &&
                        is_finite(presence) && is_finite(frequency);
  if (!is_valid) return format.sign() - U64(0, 1);
  const Unpacked value = format.unpack(logit);
  if (!is_finite(value)) return logit;
  const bool divides = both(!value.is_negative, !value.significand.is_zero());
  const U64 scaled = format.nearest(wide.unpack(wide.nearest(divides ? quotient(value, repetition) : product(value, repetition))));
  if (!is_finite(format.unpack(scaled))) return scaled;
  U64 lowered_by = sum_of_doubles(wide.nearest(presence), wide.nearest(product(unpack_uint32(count), frequency)));
  lowered_by.high ^= kSign;
  return format.nearest(wide.unpack(sum_of_doubles(wide.nearest(format.unpack(scaled)), lowered_by)));
}

U64 load_result(uint element) {
  if (!is_narrow(kOut)) return extended(U64(load_out(element, planes_of(kOut) - 1), load_out(element, 0)), size_bits(kOut), false);
  const uint bits = 8u << size_bits(kOut);
  return U64(0, LOAD(out_words[element >> packing_bits_of(kOut)]) >> (element * bits & 31) & low_bits(bits));
}

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  const uint length = constants.header.length;
  const uint index = element_number(group_id, thread_id, 0);
  if (index >= constants.count) return;
  const Row row = Row(index / length);
  const uint place = index % length;
  const uint token = load(kSource, row.at(kSource, place), 0);
  if (token == constants.vocabulary || (place > 0 && load(kSource, row.at(kSource, place - 1), 0) == token)) return;
  uint last = place;
  ROLLED for (uint step = 1u << bit_length(length) - 1; step > 0; step /= 2) {
    if (last + step < length && load(kSource, row.at(kSource, last + step), 0) == token) last += step;
  }
  store_u64<kOut>(row.at(kOut, token), penalized(load_result(row.at(kOut, token)), row, last + 1 - place));
}
