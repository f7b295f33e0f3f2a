// The first steps of Floyd and Rivest's (1975) selection: a sample of each row, and from the sorted sample two
// keys that most likely bracket each wanted rank. Those keys are the "cuts".
#pragma once

#include "backend/gpu/sort/sample_positions.h"
#include "backend/gpu/statistics/key_select.cuh"
#include "backend/gpu/statistics/select_ranks.h"

namespace ts::gpu {

// The cuts of one row in one round, and what the read of the row finds. Class 2i holds the keys strictly between
// cuts i - 1 and i, and class 2i + 1 the copies of cut i. Zero is a cut too, because its key does not tell its sign.
struct Classes {
  static constexpr int kCuts = Bracketing::kMaxCuts + 1;

  u64 cuts[kCuts];            // Ascending, and padded with the greatest key.
  u32 list_start[kCuts + 1];  // For each class 2i. One that lies in no bracket has no room.
  u32 listed[kCuts];
  u32 totals[2 * kCuts];
  u32 top;  // The class of the greatest key.
};

struct BracketJob : RanksJob {
  Bracketing plan;
  int round_number;
  int level_count;  // Of a binary search among the cuts.
  i64 spans;        // A block reads one span of a row.
  u32 span_length;
  int cluster_blocks;
  void* samples;
  Classes* classes;   // [row][round]
  u32* copies;        // [row][cut][span]: how many copies of each cut a span has.
  void* listed_keys;  // [row][plan.capacity]
  u32* listed_columns;  // The same, or null.

  [[nodiscard]] TS_HOST_DEVICE int numbers_in(int own_round) const {
    return static_cast<int>(lesser<i64>(plan.per_round, count - i64{own_round} * plan.per_round));
  }
  [[nodiscard]] TS_DEVICE Classes& classes_of(i64 number) const { return classes[number * plan.rounds + round_number]; }
  [[nodiscard]] TS_DEVICE u32* copies_of(i64 number, u32 cut) const { return copies + ((number << level_count) + cut) * spans; }
};

inline constexpr int kSampleThreads = 256;

// One element from each of some equal strata. They are many, and a power of two.
template <class Key>
TS_KERNEL(kSampleThreads, 8) draw_samples(TS_ARGUMENT BracketJob job, i64 first_block) {
  const i64 sample = (first_block + lanes::block_index()) * kSampleThreads + lanes::thread_index();
  const int bits = lanes::trailing_zeros(static_cast<u64>(job.plan.samples));
  const auto stratum = static_cast<u32>(sample & (job.plan.samples - 1));
  const i64 column = (stratum * job.row.length + multiply_high(hash_of_stratum(stratum), static_cast<u32>(job.row.length))) >> bits;
  lanes::follow_earlier_kernel();
  if (sample >> bits >= job.row.rows) return;
  const i64 at = job.row.row_start(sample >> bits).of[SortRows::kInput] + column * job.row.step.of[SortRows::kInput];
  static_cast<Key*>(job.samples)[sample] = static_cast<Key>(job.row.codec.encode(read_element(job.row.input, at, job.row.key_bytes)));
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

struct CutMemory {
  struct Cut {
    u64 key;
    int sample;  // Its place in the sample.
  } given[Classes::kCuts], sorted[Classes::kCuts];
  u32 warp_sums[lanes::kMaxWarps];
};

// A block for each row and round, and a thread for each cut.
template <class Key>
TS_KERNEL(kSampleThreads, 4) choose_cuts(TS_ARGUMENT BracketJob job, i64 first_block) {
  CutMemory& memory = *reinterpret_cast<CutMemory*>(lanes::shared_memory());
  const i64 block = first_block + lanes::block_index();
  const i64 row = quotient(block, job.plan.rounds);
  const auto round = static_cast<int>(block - row * job.plan.rounds);
  const int thread = lanes::thread_index();
  const int ends = 2 * job.numbers_in(round);
  const auto size = static_cast<u32>(job.plan.samples);
  const Key* const sample = static_cast<const Key*>(job.samples) + row * size;
  const auto top = static_cast<Key>(job.nan_key());
  const auto zero = static_cast<Key>(job.row.codec.encode(0));
  const bool cuts_at_zero = job.row.indices == nullptr && job.row.codec.merges_zeros();
  lanes::follow_earlier_kernel();

  const bool has_nans = job.rule.nans != RankRule::kOrdered && sample[size - 1] == top;
  const u32 negatives = cuts_at_zero ? count_below(sample, size, zero) : 0;
  const auto numbers = static_cast<int>(has_nans ? count_below(sample, size, top) : size);
  CutMemory::Cut own = {top, numbers};
  if (thread < ends) {
    const auto [first, last] = job.bracket(i64{round} * job.plan.per_round + thread / 2, numbers, job.plan.deviations);
    own.sample = static_cast<int>(thread % 2 == 0 ? first : last);
    own.key = own.sample < 0 ? 0 : own.sample < numbers ? sample[own.sample] : top;
  } else if (thread == ends && cuts_at_zero) {
    own = {zero, static_cast<int>(negatives)};
  }
  if (thread < Classes::kCuts) memory.given[thread] = own;
  lanes::barrier();
  if (thread < Classes::kCuts) {
    int rank = thread > ends ? thread : 0;
    for (int i = 0; i <= ends && thread <= ends; ++i) {
      const CutMemory::Cut other = memory.given[i];
      rank += (other.key != own.key ? other.key < own.key : other.sample != own.sample ? other.sample < own.sample : i < thread) ? 1 : 0;
    }
    memory.sorted[rank] = own;
  }
  lanes::barrier();

  u32 room = 0;
  if (thread > 0 && thread < Classes::kCuts) {
    const CutMemory::Cut low = memory.sorted[thread - 1];
    const CutMemory::Cut high = memory.sorted[thread];
    bool is_bracketed = false;
    for (int i = 0; i < ends; i += 2) is_bracketed |= memory.given[i].key <= low.key && high.key <= memory.given[i + 1].key;
    if (is_bracketed && high.key - low.key > 1) room = static_cast<u32>(room_for(greater(high.sample - low.sample, 0)));
  }
  const lanes::WideSums rooms = block_sums(room, memory.warp_sums);
  Classes& classes = job.classes[block];
  if (thread <= Classes::kCuts) classes.list_start[thread] = static_cast<u32>(rooms.before * job.plan.capacity / greater<u64>(rooms.total, 1));
  if (thread < 2 * Classes::kCuts) classes.totals[thread] = 0;
  if (thread >= Classes::kCuts) return;
  classes.cuts[thread] = memory.sorted[thread].key;
  classes.listed[thread] = 0;
  if (memory.sorted[thread].key == top && (thread == 0 || memory.sorted[thread - 1].key != top)) classes.top = 2 * thread + 1;
}

}  // namespace ts::gpu
