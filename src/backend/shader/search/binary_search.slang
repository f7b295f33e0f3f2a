// Branchless binary search. Every search takes the same number of steps, so a thread runs several in lockstep and
// their reads overlap. It compares ordered keys, exactly as the sorts do. A sorted row that no binding holds is
// searched a window at a time, and the counts add up. Bound by the latency of its reads.
#include "search/constants.h"
typedef SearchConstants Constants;

#include "common/locate.slang"
#include "common/number_format.slang"
#include "common/ordered_key.slang"

// The shaders' form of Search::converted() in backend/jobs.h.
Number converted(uint element, inout bool is_right) {
  Unpacked value = NumberFormat.source().unpack(load_u64(kSecondSource, element, false));
  if (both(value.is_nan, !NumberFormat.target().is_float())) {
    const bool is_lowest = either((constants.mode & kNanIsLowest) != 0, both(value.is_negative, (constants.mode & kNanIsHighest) == 0));
    value = Unpacked(is_lowest, false, kInfiniteExponent, U64(0, 1));
  }
  bool is_exact;
  const U64 bits = NumberFormat.target().truncate(value, is_exact);
  if (!is_exact) is_right = value.is_negative == ((constants.mode & kDescends) != 0);
  return number(bits);
}

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  const uint first = (constants.header.first_group + group_id.x) * kThreads * kItems + thread_id.x;
  const Codec codec = Codec();
  uint rows[kItems];
  uint sought[kItems];
  uint outs[kItems];
  uint places[kItems];
  Number keys[kItems];
  bool is_right[kItems];
  EACH(item, kItems) {
    const uint index = min(first + item * kThreads, constants.header.length - 1);
    locate(index, rows[item], sought[item], outs[item]);
    keys[item] = number(kWords == 1 ? constants.first_low : constants.first_high, constants.first_low) + widened(index);
    places[item] = 0;
    is_right[item] = (constants.mode & kIsRight) != 0;
  }
  if ((constants.mode & kConvertsValues) != 0) {
    EACH(item, kItems) keys[item] = converted(sought[item], is_right[item]);
  } else if (is_present(kSecondSource)) {
    load_numbers(kSecondSource, sought, keys);
  }
  codec.encode_all(keys);

  ROLLED for (uint length = constants.window_length; length > 0; length /= 2) {
    const uint stride = length - length / 2;
    uint elements[kItems];
    EACH(item, kItems) elements[item] = rows[item] + (places[item] + stride - 1) * constants.starts.size;
    Number probed[kItems];
    load_numbers(kSource, elements, probed);
    codec.encode_all(probed);
    EACH(item, kItems) places[item] += select(either(probed[item] < keys[item], both(is_right[item], probed[item] == keys[item])), stride, 0);
  }

  EACH(item, kItems) {
    if (first + item * kThreads >= constants.header.length) continue;
    U64 place = U64(0, places[item]);
    if ((constants.mode & kAddsUp) != 0) place = place + U64(load_out(outs[item], planes_of(kOut) - 1), load_out(outs[item], 0));
    store_u64<kOut>(outs[item], place);
  }
}
