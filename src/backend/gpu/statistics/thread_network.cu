// Quantiles and given ranks of short rows. A thread sorts a whole row in its registers, by Batcher's (1968)
// networks. Neighbouring lanes take neighbouring rows, so reads along axis 0 of a matrix coalesce. It takes
// the same time on any data. Bound by the integer units.
#include "backend/gpu/elementwise/element_types.cuh"
#include "backend/gpu/sort/registers.cuh"
#include "backend/gpu/statistics/select_ranks.h"

namespace ts::gpu {
namespace {

constexpr int kThreads = 64;
constexpr int kMaxWires = 64;

template <int kWires, class Key>
TS_DEVICE void sort_keys(Key* keys) {
  if constexpr (kWires < kMaxWires) {
    run_network<Sorter<kWires>>(keys);
  } else {
    constexpr int kHalf = kWires / 2;
    run_network<Sorter<kHalf>>(keys);
    run_network<Sorter<kHalf>>(keys + kHalf);
    TS_UNROLL
    for (int i = 0; i < kHalf; ++i) order(keys[i], keys[kWires - 1 - i]);
    run_network<BitonicMerger<kHalf, 2>>(keys);
  }
}

// The column of the copy of `key` that has `earlier` copies before it.
template <class Key>
TS_DEVICE int find_copy(const SortRows& row, i64 start, Key key, int earlier) {
  const KeyCodec<Key> codec = row.codec.as<Key>();
  int column = 0;
  with_element_type<Key>(row.key_bytes, [&]<class Raw>(Raw /*zero*/) {
    const Raw* input = static_cast<const Raw*>(row.input) + start;
    for (int i = 0; i < static_cast<int>(row.length); ++i, input += row.step.of[SortRows::kInput]) {
      if (codec.encode(*input) == key && earlier-- == 0) column = i;
    }
  });
  return column;
}

template <class Key, int kWires>
TS_KERNEL(kThreads, kWires * sizeof(Key) <= 256 ? 10 : 4)
sort_in_threads(TS_ARGUMENT RanksJob job, i64 first_block) {
  const i64 row = (first_block + lanes::block_index()) * kThreads + lanes::thread_index();
  lanes::follow_earlier_kernel();
  if (row >= job.row.rows) return;
  const Offsets start = job.row.row_start(row);
  const KeyCodec<Key> codec = job.row.codec.as<Key>();
  const auto length = static_cast<int>(job.row.length);
  Key keys[kWires];
  with_element_type<Key>(job.row.key_bytes, [&]<class Raw>(Raw /*zero*/) {
    const Raw* input = static_cast<const Raw*>(job.row.input) + start.of[SortRows::kInput];
    TS_UNROLL
    for (int i = 0; i < kWires; ++i, input += job.row.step.of[SortRows::kInput])
      keys[i] = i < length ? *input : 0;
  });
  bool has_negative_zero = false;
  TS_UNROLL
  for (int i = 0; i < kWires; ++i) {
    has_negative_zero |= keys[i] == codec.float_sign;
    keys[i] = i < length ? codec.encode(keys[i]) : ~Key{0};
  }
  sort_keys<kWires>(keys);
  // Registers cannot be indexed by a rank.
  Key* const sorted = reinterpret_cast<Key*>(lanes::shared_memory()) + lanes::thread_index();
  TS_UNROLL
  for (int i = 0; i < kWires; ++i) sorted[i * kThreads] = keys[i];

  int numbers = length;
  while (job.rule.nans != RankRule::kOrdered && numbers > 0 &&
         sorted[(numbers - 1) * kThreads] == job.nan_key())
    --numbers;
  const auto column_at = [&](int rank) {
    int earlier = 0;
    while (earlier < rank && sorted[(rank - 1 - earlier) * kThreads] == sorted[rank * kThreads]) ++earlier;
    return find_copy(job.row, start.of[SortRows::kInput], sorted[rank * kThreads], earlier);
  };
  TS_NO_UNROLL
  for (i64 which = 0; which < job.count; ++which) {
    const QuantilePlace place = job.place(which, numbers);
    job.put_fraction(row, which, place);
    u64 lower = 0;
    u64 bits = 0;
    TS_NO_UNROLL
    for (int side = 0; side < job.rule.sides(); ++side) {
      const auto rank = static_cast<int>(side == 0 ? place.rank : place.upper_rank());
      const bool needs_column = (job.row.indices != nullptr || has_negative_zero) &&
                                job.needs_column(sorted[rank * kThreads], side);
      const int column = needs_column ? column_at(rank) : 0;
      bits = needs_column ? job.element_at(start, column) : codec.decode(sorted[rank * kThreads]);
      lower = side == 0 ? bits : lower;
      if (!job.interpolates) job.put(start, which * job.rule.sides() + side, column, bits);
    }
    if (job.interpolates) job.put_quantile(start, which, lower, bits, place.fraction);
  }
}

int wires_for(i64 length) { return length <= 8 ? 8 : length <= 32 ? 32 : kMaxWires; }
size_t shared_bytes(const SortRows& row) {
  return size_t{kThreads} * wires_for(row.length) * greater(row.key_bytes, 4);
}

template <class Key>
auto kernel_for(int wires) {
  return wires == 8    ? sort_in_threads<Key, 8>
         : wires == 32 ? sort_in_threads<Key, 32>
                       : sort_in_threads<Key, kMaxWires>;
}

}  // namespace

bool thread_network_can(const SelectRanks& job, const DeviceLimits& limits) {
  return job.row.length <= kMaxWires && shared_bytes(job.row) <= limits.shared_bytes;
}

void run_thread_network(const SelectRanks& job, const Target& target) {
  const int wires = wires_for(job.row.length);
  launch("sort_in_threads", job.row.key_bytes == 8 ? kernel_for<u64>(wires) : kernel_for<u32>(wires),
         RanksJob(job), {ceil_div(job.row.rows, kThreads), kThreads, shared_bytes(job.row)}, target, true);
}

}  // namespace ts::gpu
