// Quantiles and given ranks of whole rows, by key_select.cuh. A block keeps a row in its registers and finds
// each number in turn; or else a cluster takes one number of a row, and reads the row in each pass. The first
// is bound by instructions, and the second by those reads, which mostly hit the cache.
#include "backend/gpu/statistics/key_select.cuh"
#include "backend/gpu/statistics/select_ranks.h"

namespace ts::gpu {
namespace {

constexpr int kMaxThreads = 1024;
constexpr int kClusterThreads = 512;
constexpr int kBlocksPerMultiprocessor = 2;

struct RowsJob : RanksJob {
  int cluster_blocks;
};

// The elements whose bits their keys do not tell, as one thread or the whole row has them.
template <class Key>
struct Ambiguous {
  u32 nans = 0;
  u32 negative_zeros = 0;

  // What is not in the row must have the bits 0.
  TS_DEVICE void add(const SelectRanks& job, const Key* bits) {
    if (job.rule.nans == RankRule::kOrdered) return;
    const KeyCodec<Key> codec = job.row.codec.as<Key>();
    const Key nan = codec.decode(static_cast<Key>(job.nan_key()));
    bool has_negative_zero = false;
    TS_UNROLL
    for (int i = 0; i < kSelectItems; ++i) {
      nans += codec.collapses(bits[i]) || bits[i] == nan ? 1 : 0;
      has_negative_zero |= bits[i] == codec.float_sign;
    }
    negative_zeros |= has_negative_zero && codec.is_float() ? 1 : 0;
  }

  TS_DEVICE void add_up(const SelectRanks& job, const Cluster& cluster) {
    if (job.rule.nans == RankRule::kOrdered) return;
    if (cluster.blocks == 1 && !lanes::barrier_any((nans | negative_zeros) != 0)) return;
    u32 sums[] = {nans, negative_zeros};
    cluster_reduce(cluster, sums, 0U, [](u32 own) { return lanes::warp_sum(own); });
    *this = {sums[0], sums[1]};
  }
};

template <class Key, class Keys>
TS_DEVICE void find_number(const RanksJob& job, const Cluster& cluster, const Keys& keys, i64 row, i64 which,
                           const Ambiguous<Key>& ambiguous) {
  const bool writes = cluster.is_leader() && lanes::thread_index() == 0;
  const auto length = static_cast<u32>(job.row.length);
  const QuantilePlace place = job.place(which, length - ambiguous.nans);
  if (writes) job.put_fraction(row, which, place);
  if (!place.exists()) return;
  Candidates<Key> found =
      select_among<Key>(cluster, {0, static_cast<Key>(job.nan_key()), length, static_cast<u32>(place.rank)},
                        place.fraction != 0, keys_alone(keys));
  TS_NO_UNROLL
  for (int side = 0; side < job.rule.sides(); ++side) {
    if (side == 1 && place.fraction != 0 && ++found.rank >= found.count)
      found = {found.next, found.next, 1, 0};
    const i64 slot = which * job.rule.sides() + side;
    if ((job.row.indices != nullptr || ambiguous.negative_zeros != 0) && job.needs_column(found.low, side)) {
      const u32 column = select_column(cluster, keys, found, 0, length - 1);
      if (writes) job.put_column(job.row.row_start(row), slot, column);
    } else if (writes) {
      job.put_key(job.row.row_start(row), slot, found.low);
    }
  }
}

template <class Key>
TS_KERNEL(kMaxThreads, 1)
select_in_registers(TS_ARGUMENT RowsJob job, i64 first_block) {
  const i64 number = first_block + lanes::block_index();
  const ChunkedRow<Key> row(job.row, job.row.row_start(number), job.row.length);
  HeldKeys<Key> held;
  held.skew = row.skew();
  lanes::follow_earlier_kernel();
  const u32 present = load_striped<Reading::kOnce>(row, 0, held.keys);
  Ambiguous<Key> ambiguous;
  ambiguous.add(job, held.keys);
  ambiguous.add_up(job, {});
  encode_all(job.row.codec.as<Key>(), held.keys);
  pad(held.keys, present);
  TS_NO_UNROLL
  for (i64 which = 0; which < job.count; ++which) find_number(job, {}, held, number, which, ambiguous);
}

template <class Key>
TS_KERNEL(kClusterThreads, kBlocksPerMultiprocessor)
select_in_clusters(TS_ARGUMENT RowsJob job, i64 first_block) {
  const i64 task = quotient(first_block + lanes::block_index(), job.cluster_blocks);
  const i64 number = quotient(task, job.count);
  const Cluster cluster = {job.cluster_blocks, static_cast<int>(lanes::block_index() % job.cluster_blocks)};
  const StreamedKeys<Key> keys = {
      cluster, {job.row, job.row.row_start(number), job.row.length}, job.row.codec.as<Key>()};
  lanes::follow_earlier_kernel();
  Ambiguous<Key> ambiguous;
  if (job.rule.nans != RankRule::kOrdered)
    keys.for_each([](Key, u32) {}, [&](const Key* bits) { ambiguous.add(job, bits); });
  ambiguous.add_up(job, cluster);
  find_number(job, cluster, keys, number, task - number * job.count, ambiguous);
}

}  // namespace

bool register_select_can(const SelectRanks& job) {
  return most_places(job.row) <= kMaxThreads * kSelectItems;
}

void run_register_select(const SelectRanks& job, const Target& target) {
  const auto threads =
      static_cast<int>(round_up(ceil_div(most_places(job.row), kSelectItems), lanes::kMaxLanes));
  launch("select_in_registers", job.row.key_bytes == 8 ? select_in_registers<u64> : select_in_registers<u32>,
         {RanksJob(job), 1}, {job.row.rows, threads, sizeof(SelectMemory)}, target, true);
}

bool cluster_select_can(const SelectRanks& job) { return job.row.length <= kMaxChunkedLength; }

int cluster_size(i64 tasks, i64 keys, const Target& target) {
  const i64 most = lesser(
      lesser<i64>(runtime::cluster_blocks(target.queue.device), keys / (kClusterThreads * kSelectItems)),
      kBlocksPerMultiprocessor * target.limits.multiprocessors / tasks);
  return static_cast<int>(std::bit_floor<u64>(greater<i64>(most, 1)));
}

void run_cluster_select(const SelectRanks& job, const Target& target) {
  const i64 tasks = job.row.rows * job.count;
  const int blocks = cluster_size(tasks, job.row.length, target);
  launch("select_in_clusters", job.row.key_bytes == 8 ? select_in_clusters<u64> : select_in_clusters<u32>,
         {RanksJob(job), blocks}, {tasks * blocks, kClusterThreads, sizeof(SelectMemory), blocks}, target,
         true);
}

}  // namespace ts::gpu
