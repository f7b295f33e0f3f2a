// Bucket sort of one row's words: shared-memory atomics scatter them into buckets of equal width, in linear time.
// Buckets are not sorted one by one. Each thread sorts its ITEMS slots, and neighbours merge-split until all are in
// order (block odd-even transposition; Baudet and Stevenson, 1978). Skewed keys take more rounds of that, and an
// overfull bucket falls back to the sorting network. Bound by shared memory's bank conflicts.
// In all functions, `real` has a bit for each of the thread's words that is not padding.
#pragma once

#include "sort/sorting_network.slang"

static const uint kBuckets = BUCKETS * kThreads;
// A fuller bucket would take more rounds of merging than the whole network costs.
static const uint kMaxBucketLoad = kItems == 8 ? 40 : 48;
// Words crowd if they lie within 2^-this of the range, which is a small part of a bucket.
static const uint kCrowdedBits = 16;

groupshared Atomic<uint> bucket_counts[kBuckets];

// A barrier must follow before they are filled.
void empty_buckets() { EACH(i, BUCKETS) bucket_counts[i * kThreads + thread].store(0); }

// Whether some thread has three words that all but coincide. Then a bucket is likely to overfill, and the
// atomics on its counter would run one after another.
bool is_crowded(uint words[kItems], uint real, uint largest) {
  static const uint kApart = kItems * 3 / 8;  // The three are far apart, since neighbours are close in any sorted row.
  uint closest = ~0u;
  EACH(item, kItems - 2 * kApart)
  closest = min(closest, (words[item] ^ words[item + kApart]) | (words[item] ^ words[item + 2 * kApart]));
  const bool is_close = both(closest < largest >> kCrowdedBits, real == kAllItems);
  if (is_close) report_fallback(kNetworkFallback);
  return group_any(is_close);
}

// Sets each of `slots` to bucket << 16 | rank in the bucket. No word, padding included, exceeds `largest`.
void count_buckets(uint words[kItems], uint real, uint largest, inout uint slots[kItems]) {
  const uint shift = max(bit_length(largest), 16) - 16;
  const uint scale = (kBuckets << 16) / ((largest >> shift) + 1);
  EACH(batch, kItems / 8) {
    if (real >> (8 * batch) == 0) continue;
    EACH(i, 8) {
      const uint item = 8 * batch + i;
      const uint bucket = (words[item] >> shift) * scale >> 16;
      // The addend is not a constant 1: NVIDIA's driver would aggregate that across lanes, several times more slowly.
      slots[item] = bucket << 16 | bucket_counts[bucket].add(real >> item & 1);
    }
  }
}

// Returns false, with the words unchanged, if a bucket is overfull.
bool place_in_buckets(inout uint words[kItems], uint slots[kItems]) {
  barrier();
  recompute_addresses(16);

  uint counts[BUCKETS];
  uint sum = 0;
  uint fullest = 0;
  EACH(i, BUCKETS) {
    counts[i] = bucket_counts[thread * BUCKETS + i].load();
    sum += counts[i];
    fullest = max(fullest, counts[i]);
  }
  if (fullest > kMaxBucketLoad) report_fallback(kNetworkFallback);
  if (group_any(fullest > kMaxBucketLoad)) return false;
  uint before = sum_before(sum);
  // Each counter becomes its bucket's first slot minus (bucket << 16), so adding bucket << 16 | rank gives a word's slot.
  EACH(i, BUCKETS) {
    const uint bucket = thread * BUCKETS + i;
    bucket_counts[bucket].store(before - (bucket << 16));
    before += counts[i];
  }
  barrier();

  EACH(item, kItems) slots[item] += bucket_counts[slots[item] >> 16].load();
  EACH(item, kItems) shared_words[place_of(slots[item])] = words[item];
  barrier();
  read_items<0>(words);
  return true;
}

// Each thread's words must be sorted. A round merges each half of them with the nearer half of a neighbour's.
// Returns whether all were in order within `most_rounds`.
bool merge_neighbours(inout uint words[kItems], uint most_rounds) {
  static const uint kHalf = kItems / 2;
  barrier();
  recompute_addresses(32);
  ROLLED for (uint round = 0; round < most_rounds; ++round) {
    write_items<0>(words);
    barrier();
    if (thread > 0) {
      const uint first = place_of((thread - 1) * kItems);
      EACH(item, kHalf) words[item] = max(words[item], shared_words[joined(first, kItems - 1 - item)]);
    }
    if (thread + 1 < kThreads) {
      const uint first = place_of((thread + 1) * kItems);
      EACH(item, kHalf) words[kItems - 1 - item] = min(words[kItems - 1 - item], shared_words[joined(first, item)]);
    }
    bitonic_stages(words, 0, kItemBits - 1);
    // Each half is now sorted, and in order with its neighbour's half. Only a thread's middle can be out of order.
    if (!group_any(words[kHalf - 1] > words[kHalf])) return true;
    merge_own_runs<kItemBits - 1>(words);
  }
  return false;
}
