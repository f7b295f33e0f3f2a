// One result for each element, by the operation in `mode`: validate an integer, convert a number, clamp, subtract
// neighbours, or copy a column with its index (top-k of every column). Conversions use integer arithmetic alone, so
// they do not depend on a device's rounding. Bound by memory.
#include "elementwise/constants.h"
typedef ElementwiseConstants Constants;

#include "common/number_format.slang"
#include "common/ordered_key.slang"
#include "common/rows.slang"

// Compares as signed numbers. An unsigned one with its top bit set is past every limit.
bool is_bad(Row row, uint column, U64 lowest, U64 highest, bool is_signed) {
  const U64 own = load_u64(kSource, row.at(kSource, column), is_signed);
  if (is_present(kSecondSource)) {
    const bool is_start = (constants.mode & kFindsRoom) != 0;
    const U64 second = load_u64(kSecondSource, row.at(kSecondSource, column), both(is_signed, !is_start));
    if (both(!is_start, second < own)) return true;
    highest = pick(is_start, highest - lesser(second, highest), highest);
  }
  const bool is_empty = (highest - lowest).is_negative();
  return is_empty || both(!is_signed, own.is_negative()) || highest - lowest < own - lowest;
}

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  const U64 bound = U64(constants.bound_high, constants.bound_low);
  const U64 filler = U64(constants.filler_high, constants.filler_low);
  const bool is_signed = (constants.mode & kIsSigned) != 0;
  ROLLED for (uint item = 0; item < kItems; ++item) {
    const uint index = element_number(group_id, thread_id, item);
    if (index >= constants.count) return;
    const Row row = Row(index / constants.header.length);
    const uint column = index % constants.header.length;
    if ((constants.mode & kValidates) != 0) {
      if (is_bad(row, column, filler, bound, is_signed)) store_word<kOut>(constants.operands[kOut].start, constants.bad_status);
    } else if ((constants.mode & kConverts) != 0) {
      const U64 raw = load_u64(kSource, row.at(kSource, column), false);
      const NumberFormat from = NumberFormat.source();
      const NumberFormat to = NumberFormat.target();
      store_u64<kOut>(row.at(kOut, column), to.is_float() ? to.nearest(from.unpack(raw)) : from.extend(raw));
    } else if ((constants.mode & (kClamps | kSubtracts)) != 0) {
      const U64 own = load_u64(kSource, row.at(kSource, column), is_signed);
      U64 result = pick(own < bound, own, bound);
      if (is_present(kSecondSource)) result = load_u64(kSecondSource, row.at(kSecondSource, column), is_signed) - own;
      if ((constants.mode & kFindsRoom) != 0) {
        const uint multiple = bound.low;
        const uint rest = (result.high % multiple * ((0 - multiple) % multiple) + result.low % multiple) % multiple;
        result = U64(0, (multiple - rest) % multiple);
      }
      store_u64<kOut>(row.at(kOut, column), result);
    } else {
      const bool is_real = column < row.given_length(bound, is_signed);
      const Number bits = load_number(kSource, row.at(kSource, column));
      const Number key = pick(is_real, Codec().encode(bits), all_ones());
      store_number(row.at(kOut, column), pick((constants.mode & kWritesKeys) != 0, key, pick(is_real, bits, number(filler))));
      if (is_present(kSecondOut))
        store_u64<kSecondOut>(row.at(kSecondOut, column), pick(is_real, bound + U64(0, column), U64(~0u, ~0u)));
    }
  }
}
