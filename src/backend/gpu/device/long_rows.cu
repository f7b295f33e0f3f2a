// Rows too long for a block: one radix pass per byte of the key. Passes alternate between the workspace and
// the results' own memory, and the last one writes the results.
#include "backend/gpu/device/radix_pass.cuh"
#include "backend/gpu/primitives.h"
#include "backend/gpu/tuning.h"

namespace ts::gpu {
namespace {

template <class Tile, int kThreads>
TS_KERNEL(kThreads, tuning::kRadixGroupsPerMultiprocessor)
count_digits(TS_ARGUMENT RadixPass pass, i64 first_block) {
  const Assignment group(pass, first_block + lanes::block_index(), pass.groups);
  Tile(pass, group.row).count(group.part);
}

TS_KERNEL(GroupSum::kThreads, 1) sum_groups(TS_ARGUMENT RadixPass pass, i64 first_block) {
  GroupSum::run(pass, first_block + lanes::block_index());
}

template <class Tile, int kThreads, int kResidentBlocks>
TS_KERNEL(kThreads, kResidentBlocks)
scatter_by_digit(TS_ARGUMENT RadixPass pass, i64 first_block) {
  const Assignment tile(pass, first_block + lanes::block_index(), pass.tiles);
  Tile(pass, tile.row).scatter(tile.part);
}

struct Kernels {
  void (*count)(RadixPass, i64);
  void (*scatter)(RadixPass, i64);
  tuning::RadixShape shape;
  size_t shared_bytes;
};

template <class Element, class Position, const tuning::RadixShape& kShape>
Kernels kernels() {
  using Tile = RadixTile<Element, Position, kShape.threads, kShape.items>;
  return {count_digits<Tile, kShape.threads>, scatter_by_digit<Tile, kShape.threads, kShape.resident_blocks>,
          kShape, sizeof(typename Tile::Shared)};
}

// Where each part of the workspace starts, and how rows are cut.
struct Plan {
  Plan(const SortRows& job, const DeviceLimits& limits)
      : position_bytes(job.length > tuning::kMaxLengthFor32BitPositions ? 8 : 4),
        // A pass cannot read and write the same memory, so one-byte keys sorted in place take an idle second.
        passes(job.key_bytes == 1 && job.in_place ? 2 : job.key_bytes) {
    const i64 elements = job.rows * job.length;
    with_unsigned(job.key_bytes, [&](auto element) {
      using Element = decltype(element);
      run =
          kernels<Element, u32, sizeof(Element) == 8 ? tuning::kLargeRadixTile64 : tuning::kLargeRadixTile>();
      if (elements < i64{run.shape.threads} * run.shape.items * limits.multiprocessors / 2 ||
          run.shared_bytes > limits.shared_bytes) {
        run = kernels<Element, u32, tuning::kQuickRadixTile>();
      }
      if (run.shared_bytes > limits.shared_bytes) run = kernels<Element, u32, tuning::kSmallRadixTile>();
      if (position_bytes == 8) run = kernels<Element, u64, tuning::kSmallRadixTile>();
    });

    const i64 tile_size = i64{run.shape.threads} * run.shape.items;
    const i64 wanted_groups =
        ceil_div(i64{tuning::kRadixGroupsPerMultiprocessor} * limits.multiprocessors, job.rows);
    constexpr i64 kMaxGroupSize = i64{1} << 31;  // A group is counted in 32 bits.
    tiles = ceil_div(job.length, tile_size);
    tiles_per_group = static_cast<int>(lesser(ceil_div(tiles, wanted_groups), kMaxGroupSize / tile_size));
    groups = static_cast<int>(ceil_div(tiles, tiles_per_group));

    const auto reserve = [this](bool needed, i64 size) {
      const size_t start = bytes;
      if (needed) bytes += round_up<size_t>(size, 256);
      return start;
    };
    group_sums = reserve(true, job.rows * groups * kDigits * 8);
    tile_counts = reserve(tiles_per_group > 1, job.rows * tiles * kDigits * 4);
    keys = reserve(passes > 1, elements * job.key_bytes);
    positions = reserve(passes > 1 && job.indices != nullptr, elements * position_bytes);
    spare_keys = reserve(passes > 2 && job.values == nullptr, elements * job.key_bytes);
  }

  int position_bytes;
  int passes;
  Kernels run{};
  i64 tiles;
  int tiles_per_group;
  int groups;
  size_t bytes = 0;
  size_t group_sums;
  size_t tile_counts;
  size_t keys;
  size_t positions;
  size_t spare_keys;
};

}  // namespace

size_t long_rows_workspace(const SortRows& job, const DeviceLimits& limits) {
  return Plan(job, limits).bytes;
}

void sort_long_rows(const SortRows& job, void* workspace, const Target& target) {
  const Plan plan(job, target.limits);
  char* const base = static_cast<char*>(workspace);
  const auto dense = [](void* data, int item_bytes) {
    return RowBuffer{data, RowBuffer::kDense, item_bytes};
  };
  const RowBuffer values{job.values, SortRows::kValues, job.key_bytes};
  const RowBuffer indices{job.indices, SortRows::kIndices, job.index_bytes};
  // Before the last pass a result without gaps serves as plain dense memory.
  const RowBuffer keys[2] = {job.values == nullptr ? dense(base + plan.spare_keys, job.key_bytes)
                             : job.values_gapless  ? dense(job.values, job.key_bytes)
                                                   : values,
                             dense(base + plan.keys, job.key_bytes)};
  const RowBuffer positions[2] = {
      job.indices_gapless ? dense(job.indices, lesser(plan.position_bytes, job.index_bytes)) : indices,
      job.indices == nullptr ? indices : dense(base + plan.positions, plan.position_bytes)};

  RadixPass pass{.keys_from = {const_cast<void*>(job.input), SortRows::kInput, job.key_bytes},
                 .keys_to = {},
                 .positions_from = {},
                 .positions_to = {},
                 .earlier_in_group = reinterpret_cast<u32*>(base + plan.tile_counts),
                 .group_sums = reinterpret_cast<u64*>(base + plan.group_sums),
                 .groups_summed = plan.groups > tuning::kMaxRadixGroupsSummedInPlace,
                 .across = job.is_across(SortRows::kInput),
                 .groups = plan.groups,
                 .tiles_per_group = plan.tiles_per_group,
                 .tiles = plan.tiles,
                 .shift = 0,
                 .sort = job};
  for (int remaining = plan.passes - 1; remaining >= 0; --remaining) {
    pass.keys_to = remaining == 0 ? values : keys[remaining % 2];
    pass.positions_to = remaining == 0 ? indices : positions[remaining % 2];
    launch(plan.run.count, pass,
           {job.rows * plan.groups, plan.run.shape.threads, (kDigits + lanes::kMaxWarps) * sizeof(u32)},
           target);
    if (pass.groups_summed) {
      launch(sum_groups, pass,
             {job.rows * GroupSum::kBlocksPerRow, GroupSum::kThreads,
              GroupSum::kThreads * sizeof(DigitSums<u64>)},
             target);
    }
    launch(plan.run.scatter, pass, {job.rows * plan.tiles, plan.run.shape.threads, plan.run.shared_bytes},
           target);
    pass.keys_from = pass.keys_to;
    pass.positions_from = pass.positions_to;
    pass.shift += kDigitBits;
  }
}

}  // namespace ts::gpu
