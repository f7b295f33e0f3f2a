// A histogram of 64-bit weights in shared memory, and the search for the bin in which their running sum passes a target.
#pragma once

#include "common/workgroup.slang"
#include "sampling/parameters.slang"

static const uint kBinBits = THREAD_BITS + 2;  // log2 of kBins.
static const uint kBins = kBinsPerThread * kThreads;
// 64-bit bins: all the low words, and then the high ones.
groupshared Atomic<uint> bin_words[2 * kBins];

struct Sum : IScanned {
  U64 value;
  static Sum identity() { return Sum(U64(0, 0)); }
  static Sum combine(Sum earlier, Sum later) { return Sum(earlier.value + later.value); }
  Sum in_lane(uint lane) { return Sum(U64(from_lane(value.high, lane), from_lane(value.low, lane))); }
  void share(uint part) {
    shared_words[part] = value.low;
    shared_words[kThreads + part] = value.high;
  }
  static Sum shared(uint part) { return Sum(U64(shared_words[kThreads + part], shared_words[part])); }
};

void add_to_bin(uint bin, U64 amount) {
  if (amount.is_zero()) return;
  const uint carried = amount.high + uint(bin_words[bin].add(amount.low) + amount.low < amount.low);
  if (carried != 0) bin_words[kBins + bin].add(carried);
}

// Neighbours in one bin are added up first, since atomics on it would serialise. All the low words' atomics are
// issued before any carry waits for one. An item that weighs nothing may have a bin out of range.
void add_to_bins(uint bins[kItems], uint weights[kItems]) {
  U64 sums[kItems];
  U64 sum = U64(0, 0);
  EACH(item, kItems) {
    sum = sum + U64(0, weights[item]);
    const bool ends_run = either(item + 1 == kItems, bins[item] != bins[(item + 1) % kItems]);
    sums[item] = pick(ends_run, sum, U64(0, 0));
    sum = pick(ends_run, U64(0, 0), sum);
  }
  uint before[kItems] = {};
  EACH(item, kItems) {
    if (sums[item].low != 0) before[item] = bin_words[bins[item]].add(sums[item].low);
  }
  uint carried = 0;
  EACH(item, kItems) {
    sums[item].high += uint(before[item] + sums[item].low < before[item]);
    carried |= sums[item].high;
  }
  if (carried == 0) return;
  EACH(item, kItems) {
    if (sums[item].high != 0) bin_words[kBins + bins[item]].add(sums[item].high);
  }
}

struct Crossing {
  uint bin;
  U64 rest;  // The target, minus the weight of all earlier bins.
  U64 left;  // The bin's weight, minus `rest`. Zero if the sum never passes the target; the others then mean nothing.
};

// Finds the bin in which the running weight exceeds `target`. If its top bit is set, the stage's own target is computed
// from the total weight instead. Threads share the total as part 0, `rest` as 1, `left` as 2 and the bin in word 3.
Crossing cross_bins(Filter filter, uint stage, U64 target) {
  U64 weights[kBinsPerThread];
  U64 own = U64(0, 0);
  EACH(i, kBinsPerThread) {
    weights[i] = U64(bin_words[kBins + thread * kBinsPerThread + i].load(), bin_words[thread * kBinsPerThread + i].load());
    own = own + weights[i];
  }
  U64 before = before_in_team(Sum(own), THREAD_BITS).value;
  barrier();
  if (thread == kThreads - 1) {
    Sum(before + own).share(0);
    Sum.identity().share(2);
  }
  barrier();
  if (target.is_negative()) target = filter.target(stage, Sum.shared(0).value);
  EACH(i, kBinsPerThread) {
    if (!(target < before) && target - before < weights[i]) {
      Sum(target - before).share(1);
      Sum(weights[i] - (target - before)).share(2);
      shared_words[3] = thread * kBinsPerThread + i;
    }
    before = before + weights[i];
  }
  barrier();
  return Crossing(shared_words[3], Sum.shared(1).value, Sum.shared(2).value);
}
