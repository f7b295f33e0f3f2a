// The host's part of the radix sort (see pass.cuh): tile sizes, workspace and launches.
#include "backend/gpu/runtime/arena.h"
#include "backend/gpu/sort/radix_sort/count.cuh"
#include "backend/gpu/sort/radix_sort/scatter.cuh"
#include "backend/gpu/sort/sort.h"

namespace ts::gpu {
namespace {

using namespace radix_sort;

constexpr int kTile = tuning::kDigitThreads * tuning::kDigitItems;
constexpr int kWideTile = tuning::kWideDigitThreads * tuning::kDigitItems;

bool has_two_digits(const SortPairs& job) { return job.field.mask >= kDigits; }

// Calls `body` with a zero of the element's type, and a tile.
template <class Body>
void with_tile(const SortPairs& job, const DeviceLimits& limits, Body body) {
  const SortRows& sort = job.row;
  const bool is_large = sort.rows * sort.length >= tuning::kMinWideDigitElements * limits.multiprocessors;
  const bool is_wide = sort.length <= kWideTile ? sort.length > kTile
                                                : is_large && sort.indices != nullptr &&
                                                      (job.payload != nullptr || has_two_digits(job));
  with_unsigned(sort.key_bytes, [&]<class Element>(Element zero) {
    if constexpr (sizeof(Element) <= 2) {
      if (is_wide) return body(zero, Scatter<Element, tuning::kWideDigitThreads>{});
    }
    body(zero, Scatter<Element, tuning::kDigitThreads>{});
  });
}

// Whether each key is a single digit that decodes to its element, so that the counts give the sorted keys.
bool keys_are_digits(const SortPairs& job) {
  return job.row.key_bytes == 1 && job.field.mask == kDigits - 1 && job.field.whole.only_flips();
}

// The width of the payload in the workspace, between two passes.
int kept_payload_bytes(const SortPairs& job) {
  return job.row.indices == nullptr ? 0 : job.payload == nullptr ? 4 : job.row.index_bytes;
}

struct Passes {
  Pass first;
  void* kept_keys;
  void* kept_payload;
};

Passes plan(const SortPairs& job, const DeviceLimits& limits, Arena& arena) {
  const SortRows& sort = job.row;
  Pass pass = {};
  pass.digit = job.field;
  pass.key_bytes = sort.key_bytes;
  pass.keys = sort.input;
  pass.payload = job.payload;
  pass.keys_out = sort.values;
  pass.payload_out = sort.indices;
  pass.payload_bytes = kept_payload_bytes(job);
  pass.payload_out_bytes = sort.index_bytes;
  pass.length = static_cast<u32>(sort.length);
  pass.rows = sort.layout;
  with_tile(job, limits, [&](auto /*zero*/, auto tile) { pass.tile_size = tile.kSlots; });
  pass.tiles = static_cast<u32>(ceil_div(sort.length, pass.tile_size));
  const i64 wanted_blocks = i64{tuning::kCountingBlocksPerMultiprocessor} * limits.multiprocessors;
  const i64 most_in_group =
      lesser<i64>(lesser<i64>(pass.tiles / 4, sort.rows * pass.tiles / wanted_blocks),
                  lesser<i64>(tuning::kMaxCountedTiles, limits.shared_bytes / (kDigits * sizeof(u32))));
  pass.group_bits = index_bits(greater<i64>(most_in_group, 1) + 1) - 1;
  pass.groups = ceil_div(pass.tiles, 1U << pass.group_bits);
  if (pass.tiles == 1 && !has_two_digits(job)) return {pass, nullptr, nullptr};
  pass.before_tile = arena.take<u32>(sort.rows * pass.tiles * kDigits);
  pass.before_group = arena.take<u32>(sort.rows * (pass.groups + 1) * kDigits);
  const bool overwrites = sort.in_place && (sort.indices != nullptr || !keys_are_digits(job));
  const i64 kept = has_two_digits(job) || overwrites ? sort.rows * sort.length : 0;
  return {pass, arena.take<char>(kept * sort.key_bytes), arena.take<char>(kept * pass.payload_bytes)};
}

// Says that this operand's rows lie back to back.
void make_dense(Pass& pass, Pass::Operand operand) {
  i64 stride = pass.length;
  for (int i = 0; i < pass.rows.rank; stride *= pass.rows.axes[i++].size)
    pass.rows.axes[i].stride.of[operand] = stride;
}

// In place, a single pass would overwrite what other tiles have yet to read. So it reads from copies.
Pass from_copies(const Passes& passes, i64 rows, const Target& target) {
  Pass pass = passes.first;
  const auto is_overwritten = [&](const void* input) {
    return input != nullptr && (input == pass.keys_out || input == pass.payload_out);
  };
  const auto keep = [&](const void*& input, void* kept, int item_bytes) {
    make_dense(pass, Pass::kKeys);
    Layout layout;
    layout.append({pass.length, {{1, 0, 1}}});
    for (int i = 0; i < pass.rows.rank; ++i) {
      const Axis& axis = passes.first.rows.axes[i];
      layout.append(
          {axis.size, {{axis.stride.of[Pass::kKeys], 0, pass.rows.axes[i].stride.of[Pass::kKeys]}}});
    }
    strided_copy(kept, input, item_bytes, rows * pass.length, layout, target);
    input = kept;
  };
  if (is_overwritten(pass.keys)) keep(pass.keys, passes.kept_keys, pass.key_bytes);
  if (is_overwritten(pass.payload)) keep(pass.payload, passes.kept_payload, pass.payload_bytes);
  return pass;
}

void run(const SortPairs& job, Pass pass, const Target& target) {
  const i64 rows = job.row.rows;
  const bool is_large = rows * pass.tiles > i64{tuning::kFewDigitTiles} * target.limits.multiprocessors;
  const bool fills = keys_are_digits(job) && pass.tiles > 1 && pass.keys_out != nullptr &&
                     (pass.payload_out == nullptr || is_large);
  const Pass filled = pass;
  if (fills) pass.keys_out = nullptr;
  with_tile(job, target.limits, [&]<class Element, class Tile>(Element /*zero*/, Tile /*tile*/) {
    if (pass.tiles > 1) {
      const int counting = lesser(greater(64 << pass.group_bits, kDigits), kMaxCountThreads);
      launch("count_digits", count_digits<Element>, pass,
             {rows * pass.groups, counting, kDigits * sizeof(u32) << pass.group_bits}, target, true);
      const int summing =
          static_cast<int>(lesser<u32>(round_up(pass.groups * 2, lanes::kMaxLanes), kMaxCountThreads));
      launch("sum_groups", sum_groups, pass, {rows * kDigits / kSummedDigits, summing, summing * sizeof(u32)},
             target, true);
    }
    if (pass.keys_out == nullptr && pass.payload_out == nullptr) return;
    launch("scatter_tiles", scatter_tiles<Tile>, pass,
           {rows * pass.tiles, Tile::kThreads,
            Tile::shared_bytes(pass.payload == nullptr ? 0 : pass.payload_bytes)},
           target, true);
  });
  if (fills)
    launch("fill_tiles", fill_tiles, filled,
           {rows * pass.groups, kDigits, (kDigits + lanes::kMaxWarps) * sizeof(u32)}, target, true);
}

}  // namespace

bool radix_sort_is_best(const SortPairs& job, const DeviceLimits& limits) {
  const SortRows& sort = job.row;
  // A sort's workspace must stay within two copies of its results, even after the operation aligns it.
  constexpr size_t kAlignmentSlack = 256;
  const size_t two_copies = 2 * sort.rows * sort.length * (sort.key_bytes + sort.index_bytes);
  const size_t needed = radix_sort_workspace(job, limits);
  if (needed > 0 && needed + kAlignmentSlack > two_copies) return false;
  if (sort.length <= kWideTile) {
    const int eighths = job.payload != nullptr ? tuning::kMinPairsEighths : tuning::kMinRowEighths;
    const bool is_one_tile = sort.length <= kTile || sort.key_bytes <= 2;
    return !has_two_digits(job) && is_one_tile &&
           8 * sort.length > eighths * (sort.length > kTile ? kWideTile : kTile);
  }
  return !has_two_digits(job) || sort.indices == nullptr || sort.length > tuning::kMaxOneLevelLength ||
         sort.rows * sort.length <= tuning::kMaxTwoDigitElements * limits.multiprocessors;
}

bool radix_sort_can(const SortPairs& job, const DeviceLimits& limits) {
  const SortRows& sort = job.row;
  const auto is_contiguous = [](const void* data, i64 step) { return data == nullptr || step == 1; };
  if (job.field.mask >> 2 * kBits != 0 || sort.length > INT32_MAX || sort.scattered ||
      kept_payload_bytes(job) > 8 || sort.step.of[SortRows::kInput] != 1 ||
      !is_contiguous(job.payload, job.payload_step) ||
      !is_contiguous(sort.values, sort.step.of[SortRows::kValues]) ||
      !is_contiguous(sort.indices, sort.step.of[SortRows::kIndices])) {
    return false;
  }
  bool fits = false;
  with_tile(job, limits, [&](auto /*zero*/, auto tile) {
    fits = tile.shared_bytes(kept_payload_bytes(job)) <= limits.shared_bytes;
  });
  return fits;
}

size_t radix_sort_workspace(const SortPairs& job, const DeviceLimits& limits) {
  Arena arena(nullptr);
  plan(job, limits, arena);
  return arena.bytes();
}

void run_radix_sort(const SortPairs& job, void* workspace, const Target& target) {
  // Launches depend on which buffers are null, so a dry run needs some address for the workspace.
  Arena arena(target.queue.is_dry() ? reinterpret_cast<void*>(alignof(lanes::Quad)) : workspace);
  const Passes passes = plan(job, target.limits, arena);
  if (!has_two_digits(job)) {
    const bool copies = passes.kept_keys != nullptr;
    return run(job, copies ? from_copies(passes, job.row.rows, target) : passes.first, target);
  }
  Pass low = passes.first;
  low.digit.mask = kDigits - 1;
  low.keys_out = passes.kept_keys;
  low.payload_out = passes.kept_payload;
  low.payload_out_bytes = low.payload_bytes;
  make_dense(low, Pass::kKeysOut);
  make_dense(low, Pass::kPayloadOut);
  run(job, low, target);

  Pass high = passes.first;
  high.digit.mask >>= kBits;
  high.digit.shift += kBits;
  high.keys = passes.kept_keys;
  high.payload = passes.kept_payload;
  make_dense(high, Pass::kKeys);
  run(job, high, target);
}

}  // namespace ts::gpu
