// Reductions and scans over a workgroup. Without subgroups, each thread is a subgroup of its own.
#pragma once

#include "common/u64.slang"

#if SUBGROUPS
// log2 of the subgroup size. WGSL's uniformity analysis rejects the built-in once Slang has copied it to a variable.
uint lane_bits() {
  const uint known = known_traits >> kKnownLaneBitsShift;
  return select(known != 0, known, WGSL != 0 ? constants.shape >> kLaneBitsShift & 15 : firstbithigh(WaveGetLaneCount()));
}
uint from_lane(uint value, uint lane) { return shuffle(value, lane & low_bits(lane_bits())); }
#else
uint lane_bits() { return 0; }
uint from_lane(uint value, uint lane) { return value; }
#endif

uint reduced<let kSums : bool>(uint a, uint b) { return kSums ? a + b : max(a, b); }

#if SUBGROUPS
// Of two threads `distance` apart, the lower gets the reduction of their `first` values, and the upper of their `second`.
uint reduce_one_of<let kSums : bool>(uint first, uint second, uint distance) {
  const bool is_upper = (thread & distance) != 0;
  return reduced<kSums>(select(is_upper, second, first), from_lane(select(is_upper, first, second), thread ^ distance));
}

// Gives every thread the maximum, or the sum, of each of up to four values, by a butterfly of shuffles. It avoids the
// subgroup's own reductions: NVIDIA's driver 580 can guard their instruction with the wrong predicate, and drop lanes.
// It is no barrier if the workgroup is a single subgroup.
void group_reduce<let kSums : bool, let kCount : uint>(inout uint values[kCount]) {
  static const uint kSharingBits = kCount > 2 ? 2 : kCount - 1;
  static const uint kSharing = 1u << kSharingBits;  // kCount, rounded up to a power of two. A subgroup has at least 4 lanes.
  const uint lane = thread & low_bits(lane_bits());
  // After the first steps, a lane has only the value numbered lane % kSharing.
  uint own[4] = {};
  EACH(i, kCount) own[i] = values[i];
  uint value = own[0];
  if (kCount > 1) value = reduce_one_of<kSums>(own[0], own[1], 1);
  if (kCount > 2) value = reduce_one_of<kSums>(value, reduce_one_of<kSums>(own[2], own[3], 1), 2);
  for (uint bit = kSharingBits; bit < lane_bits(); ++bit) value = reduced<kSums>(value, from_lane(value, thread ^ 1u << bit));

  if (lane_bits() < THREAD_BITS) {
    // Each subgroup then reduces the results of them all.
    const uint word_bits = THREAD_BITS - lane_bits() + kSharingBits;
    const uint reader_bits = min(word_bits, lane_bits());
    barrier();
    if (lane < kSharing) shared_words[(thread >> lane_bits()) * kSharing + lane] = value;
    barrier();
    value = 0;
    for (uint first = 0; first < 1u << word_bits; first += 1u << reader_bits)
      value = reduced<kSums>(value, shared_words[first + (lane & low_bits(reader_bits))]);
    for (uint bit = kSharingBits; bit < reader_bits; ++bit) value = reduced<kSums>(value, from_lane(value, thread ^ 1u << bit));
  }
  // Even a single value is read from a fixed lane. Otherwise NVIDIA's compiler seems not to know that all lanes agree, and
  // kernels that loop on the result take up to twice as long.
  EACH(i, kCount) values[i] = from_lane(value, i);
}
#else
// The same by a tree in shared memory. Every thread computes the last level, which saves a broadcast.
void group_reduce<let kSums : bool, let kCount : uint>(inout uint values[kCount]) {
  static const uint kFanIn = 8;
  barrier();
  EACH(i, kCount) shared_words[i * kThreads + thread] = values[i];
  for (uint parts = kThreads;;) {
    barrier();
    const uint left = max(parts / kFanIn, 1);
    if (left == 1 || thread < left) {
      EACH(i, kCount) values[i] = 0;
      for (uint part = thread & (left - 1); part < parts; part += left) {
        EACH(i, kCount) values[i] = reduced<kSums>(values[i], shared_words[i * kThreads + part]);
      }
    }
    if (left == 1) break;
    if (thread < left) {
      EACH(i, kCount) shared_words[i * kThreads + thread] = values[i];
    }
    parts = left;
  }
}
#endif

uint group_max(uint value) {
  uint values[1] = {value};
  group_reduce<false, 1>(values);
  return uniform(values[0]);
}

uint group_sum(uint value) {
  uint values[1] = {value};
  group_reduce<true, 1>(values);
  return uniform(values[0]);
}

// In three parts, so that no sum overflows. It needs three shared words for each thread.
U64 group_sum(U64 value) {
  uint parts[3] = {value.low & low_bits(21), (value >> 21).low & low_bits(21), value.high >> 10};
  group_reduce<true, 3>(parts);
  return U64(0, parts[0]) + (U64(0, parts[1]) << 21) + U64(parts[2] << 10, 0);
}

Number group_greatest(Number own) {
  const uint top = group_max(own.word[kTop]);
  if (kWords == 1) return widened(top);
  return number(top, group_max(select(own.word[kTop] == top, own.word[0], 0)));
}

Number group_least(Number own) { return group_greatest(own ^ all_ones()) ^ all_ones(); }

// Gives every thread the least of all `least` and the greatest of all `greatest`. Their top words pass through the first
// two of `maxima`; any others are reduced in the same step, and are the caller's to set.
void group_extremes<let kCount : uint>(inout Number least, inout Number greatest, inout uint maxima[kCount]) {
  maxima[0] = ~least.word[kTop];
  maxima[1] = greatest.word[kTop];
  group_reduce<false, kCount>(maxima);
  uint lows[2] = {select(~least.word[kTop] == maxima[0], ~least.word[0], 0), select(greatest.word[kTop] == maxima[1], greatest.word[0], 0)};
  if (kWords == 2) group_reduce<false, 2>(lows);
  least = number(~maxima[0], ~lows[0]);
  greatest = number(maxima[1], lows[1]);
}

void group_extremes(inout Number least, inout Number greatest) {
  uint tops[2] = {};
  group_extremes<2>(least, greatest, tops);
}

// group_any() is a workgroup-wide vote. It acts as a barrier, and preserves the tile's slots.
#if TIGHT
void prepare_votes() {}

bool group_any(bool vote) {
  barrier();
  const uint borrowed = shared_words[0];
  barrier();
  if (thread == 0) shared_words[0] = 0;
  barrier();
  if (vote) shared_words[0] = 1;
  barrier();
  const bool any_vote = uniform(shared_words[0] != 0);
  barrier();
  if (thread == 0) shared_words[0] = borrowed;
  barrier();
  return any_vote;
}
#else
static uint ballots;

// A barrier must follow.
void prepare_votes() {
  ballots = 0;
  if (thread < 2) shared_words[kFlagWords + thread] = 0;
}

#if WGSL
// The load has a barrier on each side. The uniformity analysis needs its address to be a constant.
bool group_any(bool vote) {
  if (vote) shared_words[kFlagWords] = 1;
  if (load_uniformly(kFlagWords) == 0) return false;
  if (thread == 0) shared_words[kFlagWords] = 0;
  barrier();
  return true;
}
#else
// A thread votes by storing the ballot's number, so no word needs clearing. Two words alternate to save a barrier.
bool group_any(bool vote) {
  const uint word = kFlagWords + ++ballots % 2;
  if (vote) shared_words[word] = ballots;
  barrier();
  return shared_words[word] == ballots;
}
#endif
#endif

interface IScanned {
  static This identity();
  static This combine(This earlier, This later);
  This in_lane(uint lane);
  void share(uint part);
  static This shared(uint part);
};

T scan_lanes<T : IScanned>(T own, uint lane, uint steps) {
  for (uint step = 0; step < steps; ++step) {
    const T other = own.in_lane(thread - (1u << step));
    if (lane >= 1u << step) own = T.combine(other, own);
  }
  return own;
}

// An exclusive scan (Hillis and Steele, 1986) within each team of 2^team_bits neighbouring threads.
T before_in_team<T : IScanned>(T own, uint team_bits) {
  const uint rank = thread & low_bits(team_bits);
  const uint lane = rank & low_bits(lane_bits());
  T before = T.identity();
#if SUBGROUPS
  own = scan_lanes(own, lane, min(team_bits, lane_bits()));
  const T previous = own.in_lane(thread - 1);
  if (lane > 0) before = previous;
#endif
  if (team_bits <= lane_bits()) return before;

  const bool leads = lane == low_bits(lane_bits());
  const uint part = thread >> lane_bits();
  const uint earlier_parts = rank >> lane_bits();
#if SUBGROUPS
  if (team_bits == THREAD_BITS && team_bits <= 2 * lane_bits()) {
    barrier();
    if (leads) own.share(part);
    barrier();
    const T parts = scan_lanes(T.shared(lane), lane, team_bits - lane_bits()).in_lane(part - 1);
    return part > 0 ? T.combine(parts, before) : before;
  }
#endif
  for (uint distance = 1;; distance *= 2) {
    barrier();
    if (leads) own.share(part);
    barrier();
    if (distance == 1u << (team_bits - lane_bits())) break;
    if (leads && earlier_parts >= distance) own = T.combine(T.shared(part - distance), own);
  }
  if (earlier_parts > 0) before = T.combine(T.shared(part - 1), before);
  return before;
}

struct Count : IScanned {
  uint value;
  static Count identity() { return Count(0); }
  static Count combine(Count earlier, Count later) { return Count(earlier.value + later.value); }
  Count in_lane(uint lane) { return Count(from_lane(value, lane)); }
  void share(uint part) { shared_words[part] = value; }
  static Count shared(uint part) { return Count(shared_words[part]); }
};

uint sum_before(uint value) { return before_in_team(Count(value), THREAD_BITS).value; }
