// Segmented sort by binning on length, as in Hou et al. (2017), but the bins stay on the device, so the
// launches depend only on the sizes of the arguments. Tiny segments get a rank sort, short ones a warp or a
// block, and the rest join the sample sort at the level that they need; each of those is stable. Bound by
// those sorts, and for small inputs by the number of launches.
#include "backend/gpu/gpu_primitives.h"
#include "backend/gpu/sort/sample_sort/plan.cuh"
#include "backend/gpu/sort/tile_sort.cuh"
#include "backend/gpu/sort/tiny_segments.cuh"

namespace ts::gpu {
namespace {

using tuning::kSegmentShapeCount;
using tuning::kSegmentShapes;
constexpr int kSegmentThreads = 256;  // A block reserves its entries in each list with one atomic.

template <class Key, int kShape>
using ShortTile = Tile<Key, kSegmentShapes[kShape].threads, kSegmentShapes[kShape].items,
                       kSegmentShapes[kShape].block_threads, kSegmentShapes[kShape].resident_blocks>;

// An entry in a list of short segments has the segment's offset above this many bits of length.
constexpr int kLengthBits = 16;

struct SegmentJob {
  i64 blocks;
  sample_sort::Counters* counters;
  sample_sort::Slice* pieces;
  sample_sort::Lists lists[sample_sort::kMaxLevels];  // By remaining levels, less one.
  sample_sort::Sizes sizes;
  int capacities[kSegmentShapeCount];
  u64* short_segments[kSegmentShapeCount];
  SortSegments sort;
};

TS_DEVICE i64 thread_number(i64 first_block) {
  return (first_block + lanes::block_index()) * kSegmentThreads + lanes::thread_index();
}

TS_KERNEL(kSegmentThreads, 4) check_offsets(TS_ARGUMENT SegmentJob job, i64 first_block) {
  lanes::follow_earlier_kernel();
  const i64 number = thread_number(first_block);
  if (number <= job.sort.segments && job.sort.is_bad(number))
    lanes::atomic_max(&job.counters->bad_offsets, 1);
}

TS_DEVICE void list_long_segment(const SegmentJob& job, i64 place, i64 length) {
  const sample_sort::Lists& lists = job.lists[job.sizes.levels_for(length) - 1];
  const u32 first_tile =
      lanes::atomic_add(&lists.sizes->tiles, sample_sort::tiles_in(length, lists.tile_size));
  lists.segments[lanes::atomic_add(&lists.sizes->segments, 1)] = {
      {}, place, length, 0, job.sizes.largest_key, {}, first_tile, 0};
}

TS_KERNEL(kSegmentThreads, 4) list_segments(TS_ARGUMENT SegmentJob job, i64 first_block) {
  lanes::follow_earlier_kernel();
  if (job.counters->bad_offsets != 0) return;
  constexpr int kPieces = kSegmentShapeCount;
  u32* const entries = reinterpret_cast<u32*>(lanes::shared_memory());
  const int thread = lanes::thread_index();
  if (thread <= kPieces) entries[thread] = 0;
  const i64 number = thread_number(first_block);
  const i64 place = number < job.sort.segments ? job.sort.offset(number) : 0;
  const i64 length = number < job.sort.segments ? job.sort.offset(number + 1) - place : 0;
  int list = 0;
  while (list < kPieces && length > job.capacities[list]) ++list;
  if (length > job.sizes.piece_size) list_long_segment(job, place, length);
  const bool is_listed = length > tuning::kMaxTinySegment && length <= job.sizes.piece_size;
  lanes::barrier();
  const u32 rank = is_listed ? lanes::atomic_add(&entries[list], 1) : 0;
  lanes::barrier();
  if (thread <= kPieces && entries[thread] > 0) {
    u32* size = thread == kPieces ? &job.counters->pieces : &job.counters->short_segments[thread];
    entries[thread] = lanes::atomic_add(size, entries[thread]);
  }
  lanes::barrier();
  if (!is_listed) return;
  if (list == kPieces) {
    job.pieces[entries[list] + rank] = {{}, place, 0, static_cast<int>(length), 0, {}};
  } else {
    job.short_segments[list][entries[list] + rank] = place << kLengthBits | length;
  }
}

template <class Tile>
TS_DEVICE void sort_short_segment(const SortRows& row, i64 place, int length) {
  using Key = typename Tile::Key;
  Key* const elements = Tile::elements(Tile::own_row());
  const auto offset = [&](int item, int operand) {
    return (place + Tile::rank()) * row.step.of[operand] + item * Tile::kThreads * row.step.of[operand];
  };
  Key bits[Tile::kItems];
  with_element_type<Key>(row.key_bytes, [&](auto element) {
    const auto* input = static_cast<const decltype(element)*>(row.input);
    TS_UNROLL
    for (int item = 0; item < Tile::kItems; ++item)
      bits[item] = Tile::holds(item, length) ? input[offset(item, SortRows::kInput)] : 0;
  });
  TS_UNROLL
  for (int item = 0; item < Tile::kItems; ++item) elements[Tile::input_column(item)] = bits[item];
  TileSort<Tile>::run(row.codec.as<Key>(), length);

  u32 columns[Tile::kItems];
  TS_UNROLL
  for (int item = 0; item < Tile::kItems; ++item) {
    const int slot = Tile::own_row() * Tile::kCapacity + Tile::input_column(item);
    columns[item] = Tile::words()[Tile::word_at(slot)] & Tile::kColumnMask;
  }
  const auto write = [&](auto* data, int operand, auto value_of) {
    TS_UNROLL
    for (int item = 0; item < Tile::kItems; ++item) {
      if (Tile::holds(item, length)) data[offset(item, operand)] = value_of(columns[item]);
    }
  };
  with_index_type(row.index_bytes, [&](auto index) {
    using Index = decltype(index);
    write(static_cast<Index*>(row.indices), SortRows::kIndices,
          [&](u32 column) { return static_cast<Index>(place) + column; });
  });
  with_element_type<Key>(row.key_bytes, [&](auto element) {
    using Element = decltype(element);
    write(static_cast<Element*>(row.values), SortRows::kValues,
          [&](u32 column) { return static_cast<Element>(elements[column]); });
  });
  Tile::sync();
}

template <class Tile, int kShape>
TS_KERNEL(Tile::kBlockThreads, Tile::kResidentBlocks)
sort_short_segments(TS_ARGUMENT SegmentJob job, i64 first_block) {
  lanes::follow_earlier_kernel();
  if (job.counters->bad_offsets != 0) return;
  const i64 count = job.counters->short_segments[kShape];
  const int at_once = Tile::threads() / Tile::kThreads;
  TS_NO_UNROLL
  for (i64 first = (first_block + lanes::block_index()) * at_once; first < count;
       first += job.blocks * at_once) {
    const i64 number = first + Tile::own_row();
    const u64 entry = number < count ? job.short_segments[kShape][number] : 0;
    sort_short_segment<Tile>(job.sort.row, static_cast<i64>(entry >> kLengthBits),
                             static_cast<int>(entry % (1 << kLengthBits)));
  }
}

template <class Key>
TS_KERNEL(kSegmentThreads, 5)
sort_tiny_segments(TS_ARGUMENT SegmentJob job, i64 first_block) {
  lanes::follow_earlier_kernel();
  if (job.counters->bad_offsets != 0) return;
  const i64 number = lesser(thread_number(first_block), job.sort.segments);
  const i64 place = job.sort.offset(number);
  const i64 length = job.sort.offset(lesser(number + 1, job.sort.segments)) - place;
  TinySegments<Key>::sort(job.sort.row, place,
                          length <= tuning::kMaxTinySegment ? static_cast<u32>(length) : 0);
}

TS_KERNEL(kSegmentThreads, 4) copy_outside_segments(TS_ARGUMENT SegmentJob job, i64 first_block) {
  lanes::follow_earlier_kernel();
  const SortRows& row = job.sort.row;
  const bool bad = job.counters->bad_offsets != 0;
  const i64 begin = bad ? 0 : job.sort.offset(0);
  const i64 inside = bad ? 0 : job.sort.offset(job.sort.segments) - begin;
  for (i64 number = thread_number(first_block); number < row.length - inside;
       number += job.blocks * kSegmentThreads) {
    const i64 place = number < begin ? number : number + inside;
    const u64 bits = read_element(row.input, place * row.step.of[SortRows::kInput], row.key_bytes);
    write_element(row.values, place * row.step.of[SortRows::kValues], row.key_bytes, bits);
    write_element(row.indices, place * row.step.of[SortRows::kIndices], row.index_bytes, place);
  }
}

class SegmentPlan {
 public:
  SegmentPlan(const SortSegments& sort, const DeviceLimits& limits, Arena& arena)
      : whole_(with_positions(sort.row)),
        sample_sort_(whole_, greater<i64>(sort.segments, 1), limits, arena) {
    job_.counters = sample_sort_.job().counters;
    job_.pieces = sample_sort_.job().pieces;
    job_.sizes = sample_sort_.job();
    job_.sort = sort;
    for (int level = 0; level < sample_sort_.levels(); ++level)
      job_.lists[sample_sort_.levels() - 1 - level] = sample_sort_.lists(level);
    for (int shape = 0; shape < kSegmentShapeCount; ++shape) {
      job_.capacities[shape] =
          lesser(kSegmentShapes[shape].threads * kSegmentShapes[shape].items, job_.sizes.piece_size / 2);
      job_.short_segments[shape] = arena.take<u64>(most_of(shape));
    }
  }

  void run(const Target& target) {
    const Grid per_offset = {ceil_div(job_.sort.segments + 1, kSegmentThreads), kSegmentThreads,
                             (kSegmentShapeCount + 1) * sizeof(u32)};
    clear(job_.counters, sizeof(sample_sort::Counters), target);
    launch("check_offsets", check_offsets, job_, per_offset, target, true);
    launch("list_segments", list_segments, job_, per_offset, target, true);
    // First, since its levels may borrow any part of the results' memory.
    sample_sort_.run(target);
    const auto shapes = std::make_integer_sequence<int, kSegmentShapeCount>{};
    job_.sort.row.key_bytes == 8 ? sort_short<u64>(shapes, target) : sort_short<u32>(shapes, target);
    launch_looping("copy_outside_segments", copy_outside_segments,
                   {ceil_div(job_.sort.row.length, kSegmentThreads), kSegmentThreads, 0}, target);
  }

 private:
  [[nodiscard]] i64 most_of(int shape) const {
    const int shorter = shape == 0 ? tuning::kMaxTinySegment : job_.capacities[shape - 1];
    return shorter == job_.capacities[shape]
               ? 0
               : lesser(job_.sort.segments, job_.sort.row.length / (shorter + 1));
  }

  void launch_looping(const char* name, void (*kernel)(SegmentJob, i64), Grid grid, const Target& target) {
    job_.blocks = grid.blocks = speculative_blocks(grid.blocks, job_.sort.row.length, target.limits);
    launch(name, kernel, job_, grid, target, true);
  }

  template <class Tile, int kShape>
  void sort_short(const Target& target) {
    int threads = Tile::kBlockThreads;
    while (threads > greater(Tile::kThreads, lanes::kMaxLanes) &&
           Tile::shared_bytes(threads) > target.limits.shared_bytes)
      threads /= 2;
    launch_looping(
        "sort_short_segments", sort_short_segments<Tile, kShape>,
        {ceil_div(most_of(kShape), threads / Tile::kThreads), threads, Tile::shared_bytes(threads)}, target);
  }

  template <class Key, int... kShapes>
  void sort_short(std::integer_sequence<int, kShapes...> /*shapes*/, const Target& target) {
    const size_t bytes = TinySegments<Key>::shared_bytes(kSegmentThreads);
    launch("sort_tiny_segments", sort_tiny_segments<Key>, job_,
           {ceil_div(job_.sort.segments, kSegmentThreads), kSegmentThreads, bytes}, target, true);
    (sort_short<ShortTile<Key, kShapes>, kShapes>(target), ...);
  }

  SortPairs whole_;
  sample_sort::Plan sample_sort_;
  SegmentJob job_{};
};

}  // namespace

size_t GpuPrimitives::sort_segments_workspace(const SortSegments& job, const Queue& queue) const {
  Arena arena(nullptr);
  const SegmentPlan plan(job, runtime::limits(queue.device), arena);
  return arena.bytes();
}

void GpuPrimitives::sort_segments(const SortSegments& job, void* workspace, const Queue& queue) {
  const Target target(queue, "sort_segments", "length_binning");
  Arena arena(workspace);
  SegmentPlan(job, target.limits, arena).run(target);
}

}  // namespace ts::gpu
