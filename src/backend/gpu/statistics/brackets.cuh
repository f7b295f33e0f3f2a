// The first steps of Floyd and Rivest's (1975) selection: a sample of each row, and from the sample two
// keys that most likely bracket each wanted rank. Those keys are the "cuts".
#pragma once

#include "backend/gpu/sort/sample_positions.h"
#include "backend/gpu/statistics/key_select.cuh"
#include "backend/gpu/statistics/select_ranks.h"

namespace ts::gpu {

// The cuts of one row in one round, and what the read of the row finds. Class 2i holds the keys strictly
// between cuts i - 1 and i, and class 2i + 1 the copies of cut i. A zero within a bracket is a cut too,
// because its key does not tell its sign.
struct Classes {
  static constexpr int kCuts = Bracketing::kMaxCuts + 1;

  u64 cuts[kCuts];            // Ascending, and padded with the greatest key.
  u32 list_start[kCuts + 1];  // For each class 2i. One that lies in no bracket has no room.
  u32 listed[kCuts];
  u32 totals[2 * kCuts];
  u32 top;                   // The class of the greatest key.
  bool is_one_thin_bracket;  // Whether few keys lie from the first cut to the last that is not padding.
};

struct BracketJob : RanksJob {
  Bracketing plan;
  int round_number;
  int level_count;  // Of a binary search among the cuts.
  i64 spans;        // A block reads one span of a row.
  u32 span_length;
  int cluster_blocks;
  void* samples;
  Classes* classes;     // [row][round]
  u32* copies;          // [row][cut][span]: how many copies of each cut a span has.
  void* listed_keys;    // [row][plan.capacity]
  u32* listed_columns;  // The same, or null.

  [[nodiscard]] TS_HOST_DEVICE int numbers_in(int own_round) const {
    return static_cast<int>(lesser<i64>(plan.per_round, count - i64{own_round} * plan.per_round));
  }
  [[nodiscard]] TS_DEVICE bool cuts_at_zero() const {
    return row.indices == nullptr && row.codec.merges_zeros();
  }
  [[nodiscard]] TS_DEVICE Classes& classes_of(i64 number) const {
    return classes[number * plan.rounds + round_number];
  }
  [[nodiscard]] TS_DEVICE u32* copies_of(i64 number, u32 cut) const {
    return copies + ((number << level_count) + cut) * spans;
  }
};

inline constexpr int kSampleThreads = 256;

// One element from each of some equal strata, whose number is a power of two.
TS_DEVICE u64 sampled_element(const BracketJob& job, const Offsets& start, u32 stratum) {
  const i64 offset = multiply_high(hash_of_stratum(stratum), static_cast<u32>(job.row.length));
  return job.element_at(start, (stratum * job.row.length + offset) >>
                                   lanes::trailing_zeros(static_cast<u64>(job.plan.samples)));
}

template <class Key>
TS_KERNEL(kSampleThreads, 8)
draw_samples(TS_ARGUMENT BracketJob job, i64 first_block) {
  const i64 sample = (first_block + lanes::block_index()) * kSampleThreads + lanes::thread_index();
  const i64 row = sample >> lanes::trailing_zeros(static_cast<u64>(job.plan.samples));
  lanes::follow_earlier_kernel();
  if (row >= job.row.rows) return;
  const u64 bits =
      sampled_element(job, job.row.row_start(row), static_cast<u32>(sample - row * job.plan.samples));
  static_cast<Key*>(job.samples)[sample] = static_cast<Key>(job.row.codec.encode(bits));
}

// How many of the sorted keys are below `key`. The block's threads probe at even distances.
template <class Key>
TS_DEVICE u32 count_below(const Key* sorted, u32 count, Key key) {
  u32 below = 0;
  for (u32 step = count; step > 1;) {
    step = ceil_div(step, kSampleThreads - 1);
    const u32 probe = below + (lanes::thread_index() + 1) * step - 1;
    below += step * lanes::barrier_count(probe < count && sorted[probe] < key);
  }
  return below;
}

struct Cut {
  u64 key;
  int sample;  // Its place in the sorted sample.
};

struct CutMemory {
  SelectMemory select;
  Cut given[Classes::kCuts];
  Cut sorted[Classes::kCuts];
};

// Sorts the cuts, and divides the lists' room among the classes within brackets. Each of the first `ends`
// threads has the low or the high end of a bracket. The sample has `negatives` keys below zero, and `numbers`
// below NaN.
TS_DEVICE void make_classes(const BracketJob& job, Classes& classes, Cut own, int ends, int negatives,
                            int numbers) {
  CutMemory& memory = *reinterpret_cast<CutMemory*>(lanes::shared_memory());
  const int thread = lanes::thread_index();
  const auto is_bracketed = [&](u64 low, u64 high) {
    bool is_within = false;
    for (int i = 0; i < ends; i += 2)
      is_within |= memory.given[i].key <= low && high <= memory.given[i + 1].key;
    return is_within;
  };
  if (thread < ends) memory.given[thread] = own;
  lanes::barrier();
  if (thread >= ends) own = {job.nan_key(), numbers};
  if (thread == ends) {
    const u64 zero = job.row.codec.encode(0);
    if (job.cuts_at_zero() && is_bracketed(zero, zero)) own = {zero, negatives};
    memory.given[ends] = own;
  }
  lanes::barrier();
  if (thread < Classes::kCuts) {
    int rank = thread > ends ? thread : 0;
    for (int i = 0; i <= ends && thread <= ends; ++i) {
      const Cut other = memory.given[i];
      rank += (other.key != own.key         ? other.key < own.key
               : other.sample != own.sample ? other.sample < own.sample
                                            : i < thread)
                  ? 1
                  : 0;
    }
    memory.sorted[rank] = own;
  }
  lanes::barrier();

  u32 room = 0;
  if (thread > 0 && thread < Classes::kCuts) {
    const Cut low = memory.sorted[thread - 1];
    const Cut high = memory.sorted[thread];
    if (high.key - low.key > 1 && is_bracketed(low.key, high.key))
      room = static_cast<u32>(room_for(greater(high.sample - low.sample, 0)));
  }
  const lanes::WideSums rooms = block_sums(room, memory.select.warp_sums);
  if (thread <= Classes::kCuts)
    classes.list_start[thread] =
        static_cast<u32>(rooms.before * job.plan.capacity / greater<u64>(rooms.total, 1));
  if (thread < 2 * Classes::kCuts) classes.totals[thread] = 0;
  if (thread >= Classes::kCuts) return;
  classes.cuts[thread] = memory.sorted[thread].key;
  classes.listed[thread] = 0;
  if (memory.sorted[thread].key == job.nan_key() &&
      (thread == 0 || memory.sorted[thread - 1].key != job.nan_key()))
    classes.top = 2 * thread + 1;
}

// Whether a bracket with this many samples, ends included, is worth telling apart by two comparisons first.
TS_DEVICE bool is_thin(const BracketJob& job, u32 samples, u64 high) {
  return samples <= job.plan.samples / 4 && high < job.nan_key();
}

// A block for each row and round.
template <class Key>
TS_KERNEL(kSampleThreads, 4)
cut_sorted_sample(TS_ARGUMENT BracketJob job, i64 first_block) {
  const i64 block = first_block + lanes::block_index();
  const i64 row = quotient(block, job.plan.rounds);
  const auto round_number = static_cast<int>(block - row * job.plan.rounds);
  const int thread = lanes::thread_index();
  const int ends = 2 * job.numbers_in(round_number);
  const auto size = static_cast<u32>(job.plan.samples);
  const Key* const sample = static_cast<const Key*>(job.samples) + row * size;
  const auto top = static_cast<Key>(job.nan_key());
  lanes::follow_earlier_kernel();

  const bool has_nans = job.rule.nans != RankRule::kOrdered && sample[size - 1] == top;
  const u32 negatives =
      job.cuts_at_zero() ? count_below(sample, size, static_cast<Key>(job.row.codec.encode(0))) : 0;
  const auto numbers = static_cast<int>(has_nans ? count_below(sample, size, top) : size);
  const auto key_at = [&](i64 place) { return place < 0 ? 0 : place < numbers ? sample[place] : top; };
  const auto [first, last] =
      job.bracket(i64{round_number} * job.plan.per_round + (thread < ends ? thread / 2 : 0), numbers,
                  job.plan.deviations);
  const i64 own = thread % 2 == 0 ? first : last;
  const bool may_be_thin = ends == 2 && key_at(last) < top;
  const u32 within = may_be_thin ? count_below<Key>(sample, size, key_at(last) + 1) -
                                       count_below(sample, size, key_at(first))
                                 : size;
  if (thread == 0) job.classes[block].is_one_thin_bracket = is_thin(job, within, key_at(last));
  make_classes(job, job.classes[block], {key_at(own), static_cast<int>(own)}, ends,
               static_cast<int>(negatives), numbers);
}

inline constexpr int kUnsortedSampleThreads = Bracketing::kSamplesPerBlock / kSelectItems;

// For one number. A cluster for each row draws the sample into its registers, and narrows down each end.
template <class Key>
TS_KERNEL(kUnsortedSampleThreads, 2)
cut_unsorted_sample(TS_ARGUMENT BracketJob job, i64 first_block) {
  const Cluster cluster = {job.cluster_blocks, static_cast<int>(lanes::block_index() % job.cluster_blocks)};
  const i64 row = quotient(first_block + lanes::block_index(), job.cluster_blocks);
  const Offsets start = job.row.row_start(row);
  const KeyCodec<Key> codec = job.row.codec.as<Key>();
  const auto top = static_cast<Key>(job.nan_key());
  const auto size = static_cast<u32>(job.plan.samples);
  const auto stratum = [&](int item) {
    return (cluster.rank * kSelectItems + item) * kUnsortedSampleThreads +
           static_cast<u32>(lanes::thread_index());
  };
  lanes::follow_earlier_kernel();
  HeldKeys<Key> held;
  TS_UNROLL
  for (int i = 0; i < kSelectItems; ++i)
    held.keys[i] = stratum(i) < size ? static_cast<Key>(sampled_element(job, start, stratum(i))) : 0;
  u32 counts[] = {0, 0};  // Of NaNs and of negatives.
  TS_UNROLL
  for (int i = 0; i < kSelectItems; ++i) {
    held.keys[i] = stratum(i) < size ? codec.encode(held.keys[i]) : ~Key{0};
    counts[0] += stratum(i) < size && held.keys[i] == top ? 1 : 0;
    counts[1] += held.keys[i] < codec.encode(0) ? 1 : 0;
  }
  cluster_reduce(cluster, counts, 0U, [](u32 own) { return lanes::warp_sum(own); });
  const auto numbers = static_cast<int>(size - (job.rule.nans != RankRule::kOrdered ? counts[0] : 0));

  const auto [first, last] = job.bracket(0, numbers, job.plan.deviations);
  Cut ends[] = {{0, -1}, {top, numbers}};
  u32 within = numbers;
  TS_NO_UNROLL
  for (int side = 0; side < 2; ++side) {
    const i64 place = side == 0 ? first : last;
    if (place < 0 || place >= numbers) continue;
    const auto few = static_cast<u32>(greater<i64>((last - first) / Bracketing::kSlackDivisor, 1));
    const Candidates<Key> near =
        narrow_down<Key>(cluster, {0, top, size, static_cast<u32>(place)}, few, keys_alone(held));
    const auto before = static_cast<u32>(place - near.rank);
    // The copies of a cut need no room.
    const bool is_one_key = near.low == near.high;
    if (side == 0) {
      ends[0] = {near.low, static_cast<int>(is_one_key ? before + near.count : before) - 1};
      within -= before;
    } else {
      ends[1] = {near.high, static_cast<int>(is_one_key ? before : before + near.count)};
      within -= numbers - (before + near.count);
    }
  }
  if (!cluster.is_leader()) return;
  if (lanes::thread_index() == 0) job.classes[row].is_one_thin_bracket = is_thin(job, within, ends[1].key);
  make_classes(job, job.classes[row], lanes::thread_index() == 0 ? ends[0] : ends[1], 2,
               static_cast<int>(counts[1]), numbers);
}

}  // namespace ts::gpu
