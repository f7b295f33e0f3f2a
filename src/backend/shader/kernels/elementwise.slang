// Clamps, differences, conversions, checks of integers, and the selection of every column. Bound by memory.
#include "constants.h"
typedef ElementwiseConstants Constants;

#include "number_format.slang"
#include "ordered_key.slang"
#include "rows.slang"

// Compares as signed numbers. An unsigned one with its top bit set is past every limit.
bool is_bad(Row row, uint column, Wide lowest, Wide highest, bool is_signed) {
  const Wide own = load_wide(kSource, row.at(kSource, column), is_signed);
  if (is_present(kSecondSource) && load_wide(kSecondSource, row.at(kSecondSource, column), is_signed) < own) return true;
  const bool is_empty = (highest - lowest).is_negative();
  return is_empty || both(!is_signed, own.is_negative()) || highest - lowest < own - lowest;
}

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  const Wide bound = Wide(constants.bound_high, constants.bound_low);
  const Wide filler = Wide(constants.filler_high, constants.filler_low);
  const bool is_signed = (constants.mode & kIsSigned) != 0;
  ROLLED for (uint item = 0; item < kItems; ++item) {
    const uint index = ((constants.header.first_group + group_id.x) * kItems + item) * kThreads + thread_id.x;
    if (index >= constants.count) return;
    const Row row = Row(index / constants.header.length);
    const uint column = index % constants.header.length;
    if ((constants.mode & kValidates) != 0) {
      if (is_bad(row, column, filler, bound, is_signed)) store_word<kOut>(constants.operands[kOut].start, constants.bad_status);
    } else if ((constants.mode & kConverts) != 0) {
      const Wide raw = load_wide(kSource, row.at(kSource, column), false);
      const NumberFormat from = NumberFormat.source();
      const NumberFormat to = NumberFormat.target();
      store_wide<kOut>(row.at(kOut, column), to.is_float() ? to.nearest(from.unpack(raw)) : from.extend(raw));
    } else if ((constants.mode & (kClamps | kSubtracts)) != 0) {
      const Wide own = load_wide(kSource, row.at(kSource, column), is_signed);
      Wide result = pick(own < bound, own, bound);
      if (is_present(kSecondSource)) result = load_wide(kSecondSource, row.at(kSecondSource, column), is_signed) - own;
      store_wide<kOut>(row.at(kOut, column), result);
    } else {
      const bool is_real = column < row.given_length(bound, is_signed);
      const Number bits = load_number(kSource, row.at(kSource, column));
      const Number key = pick(is_real, Codec().encode(bits), all_ones());
      store_number(row.at(kOut, column), pick((constants.mode & kWritesKeys) != 0, key, pick(is_real, bits, number(filler))));
      if (is_present(kSecondOut))
        store_wide<kSecondOut>(row.at(kSecondOut, column), pick(is_real, bound + Wide(0, column), Wide(~0u, ~0u)));
    }
  }
}
