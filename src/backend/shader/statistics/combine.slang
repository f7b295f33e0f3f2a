// Makes each result from the elements at its place in the two sources, by one of the rules of Combine in
// backend/statistics_jobs.h. Two neighbours count as one element of twice the size. Bound by memory.
#include "statistics/constants.h"
typedef CombineConstants Constants;

#include "common/ordered_key.slang"
#include "common/rows.slang"
#include "statistics/quantile.slang"

uint method() { return constants.mode >> kMethodShift & 7; }
bool has_two_sides() { return either(method() == kLinear, method() == kMidpoint); }

U64 key_of(U64 bits) {
  const Number key = Codec().encode(number(bits));
  return U64(kWords == 2 ? key.word[kTop] : 0, key.word[0]);
}

// Element `side` of a pair, or the only one.
U64 load_side(uint element, uint side, uint size_bits) {
  if (size_bits == 3) return U64(load(kSource, element, 2 * side + 1), load(kSource, element, 2 * side));
  if (size_bits == 2) return U64(0, load(kSource, element, side));
  return U64(0, load(kSource, element, 0) >> (side * 8 << size_bits) & low_bits(8u << size_bits));
}

QuantilePlace place_of(U64 wanted, U64 numbers) {
  const U64 length = U64(constants.length_high, constants.length_low);
  const NumberFormat format = NumberFormat.source();
  if (method() == kGivenRank) {
    const U64 rank = format.extend(wanted);
    const bool is_too_low = either(rank.is_zero(), both(format.is_signed(), rank.is_negative()));
    return QuantilePlace(pick(is_too_low, U64(0, 0), lesser(rank, length) - U64(0, 1)), U64(0, 0));
  }
  const bool has_place = either((constants.mode & kOmitsNans) != 0, numbers == length);
  return place_quantile(method(), format, wanted, pick(has_place, numbers, U64(0, 0)));
}

void combine(Row row, uint column) {
  const uint rule = constants.mode & 7;
  const NumberFormat from = NumberFormat.source();
  const NumberFormat to = NumberFormat.target();
  const U64 constant = U64(constants.constant_high, constants.constant_low);
  const U64 marker = U64(constants.marker_high, constants.marker_low);
  const uint first = row.at(kSource, column);
  const uint place = row.at(kOut, column);
  U64 a = U64(0, 0);
  if (is_present(kSource)) a = load_side(first, 0, rule == kInterpolates ? from.size_bits() : size_bits(kSource));
  U64 b = marker;
  if (is_present(kSecondSource)) b = load_u64(kSecondSource, row.at(kSecondSource, column), false);

  U64 result = pick(b == marker, constant, a);
  if (rule == kTakesMagnitude) {
    result = pick((a & from.sign()).is_zero(), a, pick(from.is_float(), a - from.sign(), U64(0, 0) - a));
  } else if (rule == kMasksKey) {
    result = pick(b.is_zero(), U64(~0u, ~0u), key_of(a) + constant);
  } else if (rule == kCompares) {
    result = U64(0, uint(!(key_of(a) == key_of(b))));
  } else if (rule == kAdds) {
    result = a + b + constant;
    if (to.is_float()) {
      Unpacked doubled = NumberFormat(kUint64Code).unpack(result);
      doubled.exponent -= 1;
      result = to.nearest(doubled);
    }
  } else if (rule == kInterpolates) {
    result = interpolate(from, to, a, load_side(first, uint(has_two_sides()), from.size_bits()), b);
  } else if (rule != kReplaces) {
    const QuantilePlace found = place_of(pick(is_present(kSource), a, constant), b);
    result = pick(rule == kFindsRanks, found.rank, found.fraction);
    if (rule == kFindsRanks && has_two_sides()) {
      const U64 upper = found.rank + U64(0, uint(!either(found.fraction.is_zero(), found.fraction == float64_nan())));
      store<kOut>(place, 2, upper.low, false);
      store<kOut>(place, 3, upper.high, false);
    }
  }
  store<kOut>(place, 0, result.low, false);
  if (planes_of(kOut) > 1) store<kOut>(place, 1, result.high, false);
}

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  ROLLED for (uint item = 0; item < kItems; ++item) {
    const uint index = element_number(group_id, thread_id, item);
    if (index >= constants.count) return;
    combine(Row(index / constants.header.length), index % constants.header.length);
  }
}
