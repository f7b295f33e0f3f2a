// Top-k of rows of any length, in one read. A tree holds the least key of each group of neighbours, and of
// each group of groups. The first k groups of a level hold the first k of the level below, ties included, so
// one block per row walks down it and looks only into those. Nothing is guessed, so the data hardly matters.
// Bound by the first level's reading.
#include "backend/gpu/primitives.h"
#include "backend/gpu/select/block_select.cuh"
#include "backend/min_tree.h"

namespace ts::gpu {
namespace {

constexpr int kItems = 16;
constexpr int kItemBits = 4;
constexpr int kChunks = kItems / kChunk;
constexpr int kMaxThreads = 1024;
using tuning::kMinimaThreads;

template <class Key>
struct Descent {
  KeyCodec<Key> codec;
  MinTree tree;
  Key* minima;
  int level;  // The rest is for a launch that builds this level.
  int batches;
  i64 blocks_per_row;
  Select select;

  [[nodiscard]] TS_DEVICE Key* keys_of(int at_level, i64 row) const {
    return minima + tree.start(at_level, row, select.row.rows);
  }
  [[nodiscard]] TS_DEVICE ChunkedRow<Key> row_at(int at_level, i64 row, const ChunkedRow<Key>& input) const {
    if (at_level == 0) return input;
    const int bits = tree.levels[at_level].group_bits;
    return {keys_of(at_level, row), 0, sizeof(Key), 1, (input.end() + (i64{1} << bits) - 1) >> bits};
  }
};

// Returns the bits of the keys that are present.
template <Reading kReading, class Key>
TS_DEVICE u32 load_keys(const Descent<Key>& job, int level, const ChunkedRow<Key>& row,
                        const u32 (&places)[kChunks], Key (&keys)[kItems]) {
  const u32 present = row.template load<kReading>(places, keys);
  if (level == 0) encode_all(job.codec, keys);
  pad(keys, present);
  return present;
}

template <class Key>
TS_KERNEL(kMinimaThreads, sizeof(Key) == 4 ? 6 : 4)
find_minima(TS_ARGUMENT Descent<Key> job, i64 first_block) {
  using namespace lanes;
  follow_earlier_kernel();
  const i64 block = first_block + block_index();
  const i64 number = quotient(block, job.blocks_per_row);
  const ChunkedRow<Key> input(job.select.row, job.select.row.row_start(number), job.select.length_of(number));
  const ChunkedRow<Key> row = job.row_at(job.level - 1, number, input);
  const int fan_bits = job.tree.fan_bits(job.level);
  Key* const minima = job.keys_of(job.level, number);
  u32 first = (static_cast<u32>(block - number * job.blocks_per_row) * job.batches * kMinimaThreads +
               thread_index()) *
              kItems;
  for (int batch = 0; batch < job.batches && first - lane_index() * kItems < row.end();
       ++batch, first += kMinimaThreads * kItems) {
    u32 places[kChunks];
    TS_UNROLL
    for (int chunk = 0; chunk < kChunks; ++chunk) places[chunk] = first + chunk * kChunk;
    Key keys[kItems];
    load_keys<Reading::kOnce>(job, job.level - 1, row, places, keys);
    Key lows[kChunks];
    TS_UNROLL
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      const Key* const own = keys + chunk * kChunk;
      lows[chunk] = lesser(lesser(own[0], own[1]), lesser(own[2], own[3]));
    }
    const auto put = [&](u32 place, Key key) {
      if (place < row.end() && (place & ((1U << fan_bits) - 1)) == 0) minima[place >> fan_bits] = key;
    };
    if (fan_bits >= kItemBits) {
      put(first,
          team_min(lesser(lesser(lows[0], lows[1]), lesser(lows[2], lows[3])), 1 << (fan_bits - kItemBits)));
    } else {
      TS_UNROLL
      for (int chunk = 0; chunk < kChunks; ++chunk)
        put(places[chunk], fan_bits == kItemBits - 1 ? lesser(lows[chunk], lows[chunk ^ 1]) : lows[chunk]);
    }
  }
}

template <class Key>
struct Shared {
  typename BlockSelect<Key, kItems>::Scratch scratch;
  Key ranked[tuning::kMaxRankedResults];
  // The chosen places follow.

  TS_DEVICE u32* chosen() { return reinterpret_cast<u32*>(this + 1); }
};

template <class Key>
TS_KERNEL(kMaxThreads, 1)
descend(TS_ARGUMENT Descent<Key> job, i64 first_block) {
  using namespace lanes;
  const Select& select = job.select;
  auto& shared = *reinterpret_cast<Shared<Key>*>(shared_memory());
  const BlockSelect<Key, kItems> block(shared.scratch);
  follow_earlier_kernel();
  const i64 number = first_block + block_index();
  const Offsets start = select.row.row_start(number);
  const ChunkedRow<Key> input(select.row, start, select.length_of(number));
  const auto k = static_cast<u32>(select.k);

  u32 count = 0;
  Extremes<Key> window = {};
  for (int level = job.tree.top; level >= 0 && input.end() > 0; --level) {
    const ChunkedRow<Key> row = job.row_at(level, number, input);
    const bool is_top = level == job.tree.top;
    const int fan_bits = is_top ? 0 : job.tree.fan_bits(level + 1);
    u32 places[kChunks];
    TS_UNROLL
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      const u32 slot = thread_index() * kItems + chunk * kChunk;
      const u32 group = slot >> fan_bits;
      places[chunk] = is_top          ? slot
                      : group < count ? ((shared.chosen()[group] - group) << fan_bits) + slot
                                      : kNowhere;
    }
    Key keys[kItems];
    const u32 present = load_keys<Reading::kUsual>(job, level, row, places, keys);
    // Once k groups are chosen, the last of their minima bounds the result.
    if (count < k) window = block.extremes(keys, present);
    count = lesser(k, row.length());
    window.high = block.select(keys, present, window, count, [&](u32 slot, int item) {
      shared.chosen()[slot] = places[item / kChunk] + item % kChunk;
      if (select.sorted) shared.ranked[slot] = keys[item];
    });
    barrier();
  }

  for (u32 slot = thread_index(); slot < k; slot += block_threads()) {
    u32 rank = slot;
    if (select.sorted && slot < count) {
      const Key key = shared.ranked[slot];
      rank = 0;
      for (u32 other = 0; other < count; ++other)
        rank += shared.ranked[other] < key || (shared.ranked[other] == key && other < slot) ? 1 : 0;
    }
    select.put(number, start, rank, slot < count ? i64{shared.chosen()[slot] - input.skew()} : -1);
  }
}

size_t shared_bytes(const Select& job) {
  return (job.row.key_bytes == 8 ? sizeof(Shared<u64>) : sizeof(Shared<u32>)) + job.k * sizeof(u32);
}

// It allows for any skew, so that the workspace's size does not depend on an address.
std::optional<MinTree> plan_tree(const Select& job) {
  constexpr i64 kSlots = i64{kMaxThreads} * kItems;
  return MinTree::plan(job.row.length + kChunk - 1, job.k, kSlots, index_bits(lanes::kMinLanes) + kItemBits);
}

// For a job that selection() has accepted.
MinTree tree_of(const Select& job) {
  return plan_tree(job).value();  // NOLINT(bugprone-unchecked-optional-access)
}

template <class Key>
void select_by_descent(const Select& select, void* workspace, const Target& target) {
  Descent<Key> job = {
      select.row.codec.as<Key>(), tree_of(select), static_cast<Key*>(workspace), 0, 0, 0, select};
  const MinTree& tree = job.tree;
  const i64 rows = select.row.rows;
  i64 slots = tree.top == 0 ? most_places(select.row) : tree.levels[tree.top].length;
  for (job.level = 1; job.level <= tree.top; ++job.level) {
    const i64 tiles = ceil_div(tree.levels[job.level - 1].length, kMinimaThreads * kItems);
    const i64 spare =
        rows * tiles / (i64{tuning::kMinimaBlocksPerMultiprocessor} * target.limits.multiprocessors);
    job.blocks_per_row = ceil_div(tiles, lesser<i64>(spare + 1, tuning::kMaxMinimaBatches));
    job.batches = static_cast<int>(ceil_div(tiles, job.blocks_per_row));
    launch(find_minima<Key>, job, {rows * job.blocks_per_row, kMinimaThreads, 0}, target, job.level > 1);
    slots = greater(slots, select.k << tree.fan_bits(job.level));
  }
  const auto threads = static_cast<int>(round_up(ceil_div(slots, kItems), lanes::kMaxLanes));
  launch(descend<Key>, job, {rows, greater(threads, tuning::kMinSelectThreads), shared_bytes(select)}, target,
         tree.top > 0);
}

}  // namespace

Selection selection(const Select& job, const DeviceLimits& limits) {
  if (teams_can_select(job, most_places(job.row))) return Selection::kAnyOrder;
  if (sieve_suits(job, limits)) return Selection::kInIndexOrder;
  const i64 length = job.row.length;
  // A row that a team would take but for its skew must not need a workspace either.
  const bool is_skewed_out = most_places(job.row) > length && teams_can_select(job, length);
  if ((length < tuning::kMinBlockSelection && !is_skewed_out) || length > kMaxChunkedLength ||
      shared_bytes(job) > limits.shared_bytes || !plan_tree(job)) {
    return Selection::kNone;
  }
  if (job.k <= tuning::kMaxRankedResults) return Selection::kAnyOrder;
  return job.sorted && 2 * job.k > length ? Selection::kNone : Selection::kInIndexOrder;
}

size_t select_workspace(const Select& job, const DeviceLimits& limits) {
  if (teams_can_select(job, most_places(job.row)) || sieve_suits(job, limits)) return 0;
  return tree_of(job).size(job.row.rows) * greater(job.row.key_bytes, 4);
}

void select(const Select& job, void* workspace, const Target& target) {
  if (teams_can_select(job, most_places(job.row))) return select_in_teams(job, target);
  if (sieve_suits(job, target.limits)) return select_by_sieve(job, target);
  job.row.key_bytes == 8 ? select_by_descent<u64>(job, workspace, target)
                         : select_by_descent<u32>(job, workspace, target);
}

}  // namespace ts::gpu
