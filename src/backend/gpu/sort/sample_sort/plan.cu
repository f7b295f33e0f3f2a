#include "backend/gpu/sort/sample_sort/plan.cuh"

#include "backend/gpu/sort/sample_sort/merge.cuh"
#include "backend/gpu/sort/sort.h"
#include "core/error.h"

namespace ts::gpu::sample_sort {
namespace {

TS_KERNEL(1 << tuning::kMaxDepth, 1) pack_buckets(TS_ARGUMENT Job job, i64 first_block) {
  lanes::follow_earlier_kernel();
  const i64 segments = job.level.rows == 0 ? job.level.lists.sizes->segments : job.level.rows;
  for (i64 number = first_block + lanes::block_index(); number < segments; number += job.blocks) {
    Packing(job, static_cast<u32>(number)).run();
    lanes::barrier();
  }
}

TS_KERNEL(tuning::kMergeThreads, 1) merge_tiles(TS_ARGUMENT Job job, i64 /*first_block*/) {
  lanes::follow_earlier_kernel();
  Merge::run(job);
}

struct CountedRow {
  const void* count;
  IndexType type;
  i64 most;
  Sizes sizes;
  Counters* counters;
  Slice* pieces;
  Lists lists[kMaxLevels];  // By remaining levels, less one.
};

// Lists the first `count` elements as the only piece, or as a segment on the first level that they need.
TS_KERNEL(lanes::kMaxLanes, 1) list_counted_row(TS_ARGUMENT CountedRow row, i64 /*first_block*/) {
  lanes::follow_earlier_kernel();
  static_assert(sizeof(Counters) / 4 <= lanes::kMaxLanes);
  if (lanes::thread_index() < static_cast<int>(sizeof(Counters) / 4))
    reinterpret_cast<u32*>(row.counters)[lanes::thread_index()] = 0;
  const i64 length = lesser(row.type.read(row.count, 0), row.most);
  lanes::barrier();
  if (lanes::thread_index() != 0 || length <= 0) return;
  if (length <= row.sizes.piece_size) {
    row.counters->pieces = 1;
    row.pieces[0] = {{}, 0, 0, static_cast<int>(length), 0, {}};
    return;
  }
  const Lists& lists = row.lists[row.sizes.levels_for(length) - 1];
  *lists.sizes = {1, tiles_in(length, lists.tile_size)};
  lists.segments[0] = {{}, 0, length, 0, row.sizes.largest_key, {}, 0, 0};
}

int capacity_of(int piece_shape) {
  return tuning::kPieceShapes[piece_shape].threads * tuning::kPieceShapes[piece_shape].items;
}

// The codec for keys that are packed above their positions.
FieldCodec<u64> above_position(FieldCodec<u64> codec) {
  KeyCodec<u64>& whole = codec.whole;
  for (u64* bits : {&whole.negative_flip, &whole.float_sign, &whole.positive_flip, &whole.collapsed_key})
    *bits <<= kWindowBits;
  for (u64* bound : {&whole.negative_above, &whole.magnitude_mask, &whole.collapse_above})
    *bound = ((*bound + 1) << kWindowBits) - 1;
  codec.shift += kWindowBits;
  return codec;
}

// Whether so many rows interleave that a tile would read one element of each cache line.
bool is_interleaved(const SortRows& sort) {
  return sort.is_across(SortRows::kInput) &&
         (sort.in_place || sort.layout.axes[0].size >= tuning::kMinTransposedInputs);
}

bool is_dense(const SortRows& sort, int operand) {
  return sort.step.of[operand] == 1 &&
         (sort.rows == 1 || (sort.layout.rank == 1 && sort.layout.axes[0].stride.of[operand] == sort.length));
}

void make_dense(SortRows& sort, int operand) {
  sort.step.of[operand] = 1;
  i64 stride = sort.length;
  for (int i = 0; i < sort.layout.rank; stride *= sort.layout.axes[i++].size)
    sort.layout.axes[i].stride.of[operand] = stride;
}

void lay_input_as_values(SortRows& sort) {
  sort.step.of[SortRows::kInput] = sort.step.of[SortRows::kValues];
  for (int i = 0; i < sort.layout.rank; ++i)
    sort.layout.axes[i].stride.of[SortRows::kInput] = sort.layout.axes[i].stride.of[SortRows::kValues];
}

// Of a copy of one operand between two jobs that differ only in where their rows lie.
Layout layout_of_copy(const SortRows& to, const SortRows& from, int operand) {
  Axis axes[kMaxLayoutRank + 1] = {{to.length, {{from.step.of[operand], 0, to.step.of[operand]}}}};
  for (int i = 0; i < to.layout.rank; ++i) {
    const Axis& axis = to.layout.axes[i];
    axes[i + 1] = {axis.size, {{from.layout.axes[i].stride.of[operand], 0, axis.stride.of[operand]}}};
  }
  Layout layout;
  layout.append_in_memory_order(axes, to.layout.rank + 1, Gather::kOut);
  return layout;
}

}  // namespace

Plan::Plan(const SortPairs& job, i64 segments, const DeviceLimits& limits, Arena& arena)
    : given_(job.row),
      kernels_(given_.key_bytes == 8 ? kernels_for<u64>() : kernels_for<u32>()),
      segments_(segments),
      elements_(given_.rows * given_.length) {
  job_.codec = job.field;
  job_.largest_key = job.field.mask;
  job_.payload = job.payload;
  job_.payload_step = job.payload_step;
  const bool narrow_positions =
      job.payload == nullptr && given_.length <= tuning::kMaxLengthFor32BitPositions;
  job_.payload_bytes = narrow_positions ? lesser(given_.index_bytes, 4) : given_.index_bytes;
  job_.sort = given_;
  choose_shapes(limits);
  place_records(arena);
  if (levels_ > 0 || segments_ > 0) place_lists(arena);
}

// If most pieces are left out, the largest are best, since they need the fewest buckets.
int Plan::piece_shape_for(int shape, const DeviceLimits& limits) const {
  constexpr int kLargest = tuning::kPieceShapeCount - 1;
  const int usual = tuning::kPartitionShapes[shape].piece_shape;
  const i64 wanted = lesser(given_.end_of_wanted, given_.length) - given_.first_wanted;
  const bool wants_few = wanted * tuning::kMinSkippedShare <= given_.length;
  return wants_few && usual + 1 == kLargest && kernels_.pieces[kLargest].shared_bytes <= limits.shared_bytes
             ? kLargest
             : usual;
}

int Plan::preferred_shape(const DeviceLimits& limits) const {
  const auto longest_for_one_level = [&](int shape) {
    return i64{bucket_size(capacity_of(piece_shape_for(shape, limits)))}
           << tuning::kPartitionShapes[shape].max_depth;
  };
  const i64 length = given_.length;
  if (elements_ <= tuning::kMaxLowLatencyElementsPerMultiprocessor * limits.multiprocessors &&
      length <= longest_for_one_level(tuning::kLowLatencyTiles)) {
    return tuning::kLowLatencyTiles;
  }
  const bool saves_a_level = length > longest_for_one_level(tuning::kUsualTiles) &&
                             length <= longest_for_one_level(tuning::kWideTiles);
  return saves_a_level || length > tuning::kMaxUsualTilesLength ? tuning::kWideTiles : tuning::kUsualTiles;
}

void Plan::choose_shapes(const DeviceLimits& limits) {
  const auto fits = [&](const Kernel& kernel) { return kernel.shared_bytes <= limits.shared_bytes; };
  shape_ = preferred_shape(limits);
  while (!fits(kernels_.partition[shape_]) ||
         !fits(kernels_.pieces[tuning::kPartitionShapes[shape_].piece_shape])) {
    if (++shape_ == tuning::kPartitionShapeCount) {
      fail(TS_ERROR_BACKEND, "this GPU gives a block ", limits.shared_bytes,
           " bytes of shared memory; long rows need 16384");
    }
  }
  const tuning::PartitionShape& shape = tuning::kPartitionShapes[shape_];
  piece_shape_ = piece_shape_for(shape_, limits);
  for (int alone = tuning::kPieceShapeCount - 1; alone >= 0 && given_.rows == 1 && segments_ == 0; --alone) {
    if (given_.length <= capacity_of(alone) && fits(kernels_.pieces[alone])) piece_shape_ = alone;
  }
  job_.tile_size = shape.threads * shape.items;
  job_.piece_size = capacity_of(piece_shape_);
  job_.max_depth = shape.max_depth;
  job_.buckets_per_tile = 2 * ceil_div(job_.tile_size, bucket_size(job_.piece_size));
  job_.starts_pitch = (1 << shape.max_depth) + 16;
  job_.wide_places = given_.length >= tuning::kMaxLengthFor32BitPositions;
  job_.seeks_runs = segments_ == 0 && given_.length <= bucket_size(job_.piece_size) << shape.max_depth;
  levels_ = job_.levels_for(given_.length);
  if (levels_ == 0 && given_.rows > 1) levels_ = 1;
  job_.packs_positions = levels_ == 1 && job_.seeks_runs && given_.key_bytes <= 2 &&
                         job_.payload == nullptr && job_.payload_bytes == 4 &&
                         given_.length <= tuning::kMaxWindows << kWindowBits;
}

// Where rows interleave in the results, a piece would write one element to each cache line. They are then
// sorted into the workspace, and copied from there.
bool Plan::should_transpose() const {
  const bool has_values = given_.values != nullptr;
  const bool has_indices = given_.indices != nullptr;
  const bool overwrites_unread_input = given_.in_place && !is_interleaved(given_) && levels_ % 2 == 1;
  return given_.is_across(has_values ? SortRows::kValues : SortRows::kIndices) && !overwrites_unread_input &&
         (!has_values || given_.values_gapless) && (!has_indices || given_.indices_gapless);
}

void Plan::place_records(Arena& arena) {
  SortRows& sort = job_.sort;
  const auto new_keys = [&] { return arena.take<char>(elements_ * sort.key_bytes); };
  const auto new_payload = [&] { return arena.take<char>(elements_ * job_.payload_bytes); };
  transposes_ = should_transpose();
  if (transposes_) {
    // The results and the last level's records trade places.
    last_ = {sort.values != nullptr ? sort.values : new_keys(), sort.indices};
    sort.values = sort.values != nullptr ? new_keys() : nullptr;
    sort.indices = arena.take<char>(elements_ * sort.index_bytes);
    sort.in_place = false;
    make_dense(sort, SortRows::kValues);
    make_dense(sort, SortRows::kIndices);
  } else if (levels_ > 0) {
    last_ = {new_keys(), new_payload()};
  }
  const bool has_bucket_for_each_key =
      levels_ == 1 && job_.largest_key >> job_.depth_for(sort.length, 1) == 0;
  copies_input_ = sort.scattered ||
                  (is_interleaved(given_) && (sort.values == nullptr || !sort.is_across(SortRows::kValues)));
  if (given_.values == nullptr && (!has_bucket_for_each_key || copies_input_)) spare_.keys = new_keys();
  if (copies_input_) {
    if (sort.scattered) sort.layout.rank = 0;
    sort.input = sort.values == nullptr ? spare_.keys : sort.values;
    sort.values == nullptr ? make_dense(sort, SortRows::kInput) : lay_input_as_values(sort);
    sort.in_place = true;
    sort.scattered = false;
  }
  job_.dense = is_dense(sort, SortRows::kInput) && (job_.payload == nullptr || job_.payload_step == 1) &&
               (sort.values == nullptr || is_dense(sort, SortRows::kValues)) &&
               (sort.indices == nullptr || is_dense(sort, SortRows::kIndices));
  if (levels_ < 2) return;
  // The results' own memory serves, unless one tile would overwrite another's input.
  const bool harmless = !sort.in_place || job_.dense;
  if (given_.values != nullptr) spare_.keys = harmless && sort.values_gapless ? sort.values : new_keys();
  const bool narrows_input = sort.indices == sort.input && job_.payload_bytes != sort.index_bytes;
  spare_.payload = harmless && sort.indices_gapless && !narrows_input ? sort.indices : new_payload();
}

void Plan::place_lists(Arena& arena) {
  job_.counters = arena.take<Counters>(1);
  const i64 most_too_long = elements_ / (job_.piece_size + 1);
  // Any two neighbouring packs together are longer than a piece.
  const auto most_packs = [&](i64 segments) { return 2 * elements_ / job_.piece_size + segments; };
  i64 inherited = segments_ == 0 ? given_.rows : 0;
  i64 usual_length = given_.length;
  for (int number = 0; number <= levels_; ++number) {
    const int remaining = levels_ - number;
    Stage& stage = stages_[number];
    Level& level = stage.level;
    level.remaining = remaining;
    level.rows = number == 0 && segments_ == 0 ? given_.rows : 0;
    level.from = remaining % 2 == 0 ? last_ : spare_;
    level.to = remaining % 2 == 0 ? spare_ : last_;
    level.lists.tile_size = remaining == 0 ? job_.piece_size : job_.tile_size;

    const i64 listed = remaining == 0 ? 0 : lesser(segments_, elements_ / job_.longest_for(remaining - 1));
    stage.most_segments = remaining == 0 ? lesser(inherited, most_too_long) : inherited + listed;
    level.most_tiles = level.rows > 0 ? level.rows * tiles_in(given_.length, job_.tile_size)
                                      : elements_ / level.lists.tile_size + stage.most_segments;
    stage.usual_length = segments_ == 0 ? usual_length : lesser(given_.length, job_.longest_for(remaining));
    level.lists.sizes = job_.counters == nullptr ? nullptr : &job_.counters->levels[number];
    level.lists.segments = arena.take<Segment>(stage.most_segments);
    level.lists.tiles = arena.take<Slice>(level.rows > 0 ? 0 : level.most_tiles);
    if (remaining == 0) break;

    stage.bucket_starts = arena.take<u16>(level.most_tiles * job_.starts_pitch);
    stage.bucket_places = arena.take<u64>(level.most_tiles * job_.buckets_per_tile);
    stage.splitters = arena.take<u64>(level.most_tiles * job_.buckets_per_tile);
    inherited = lesser(stage.most_segments << job_.depth_for(given_.length, remaining),
                       most_packs(stage.most_segments));
    usual_length >>= job_.depth_for(usual_length, remaining);
  }
  most_pieces_ = inherited + lesser(segments_, ceil_div(elements_, job_.piece_size / 2));
  job_.pieces = arena.take<Slice>(most_pieces_);
}

void Plan::copy_input(const Target& target) const {
  Layout layout = given_.scattered ? Layout{} : layout_of_copy(job_.sort, given_, SortRows::kInput);
  i64 stride = job_.sort.step.of[SortRows::kInput];
  for (int i = 0; given_.scattered && i < given_.layout.rank; stride *= given_.layout.axes[i++].size)
    layout.append({given_.layout.axes[i].size, {{given_.layout.axes[i].stride.of[0], 0, stride}}});
  strided_copy(const_cast<void*>(job_.sort.input), given_.input, given_.key_bytes, elements_, layout, target);
}

void Plan::copy_to_result(int operand, const Target& target) const {
  const bool is_values = operand == SortRows::kValues;
  void* const result = is_values ? given_.values : given_.indices;
  if (result == nullptr) return;
  strided_copy(result, is_values ? job_.sort.values : job_.sort.indices,
               is_values ? given_.key_bytes : given_.index_bytes, elements_,
               layout_of_copy(given_, job_.sort, operand), target);
}

Job Plan::job_on(const Stage& stage) const {
  Job job = job_;
  job.level = stage.level;
  if (stage.level.remaining > 0) job.next = (&stage + 1)->level.lists;
  job.bucket_starts = stage.bucket_starts;
  job.bucket_places = stage.bucket_places;
  job.splitters = stage.splitters;
  return job;
}

void Plan::start(const char* name, Kernel kernel, Job job, i64 blocks, const Target& target,
                 bool chained) const {
  // For a segmented sort, `blocks` is a worst case far above the usual.
  job.blocks =
      static_cast<u32>(segments_ > 0 ? speculative_blocks(blocks, elements_, target.limits) : blocks);
  launch(name, job.is_plain() ? kernel.plain_entry : kernel.entry, job,
         {job.blocks, kernel.threads, kernel.shared_bytes}, target, chained || segments_ > 0);
}

void Plan::choose_buckets(const Stage& stage, const Target& target) const {
  const Level& level = stage.level;
  const int bits = level.remaining == 0 ? 0 : job_.sample_bits_for(stage.usual_length, level.remaining);
  int shape = 0;
  while (shape + 1 < tuning::kPieceShapeCount && capacity_of(shape) < i64{1} << bits &&
         kernels_.splitters[shape + 1].shared_bytes <= target.limits.shared_bytes) {
    ++shape;
  }
  const Kernel kernel = kernels_.splitters[shape];
  const int samples = 1 << lesser(bits, index_bits(capacity_of(shape)));
  const int useful = ceil_div(samples, kernel.threads / lanes::kMinLanes * tuning::kSamplesRankedAtOnce);
  const int spare = level.rows == 0 ? 0 : static_cast<int>(target.limits.multiprocessors / level.rows);
  Job job = job_on(stage);
  job.sharers = spare * tuning::kMaxSamplesRankedByBlock >= samples ? lesser(spare, useful) : 1;
  start("choose_buckets", kernel, job, looping_blocks(stage.most_segments * job.sharers, target.limits),
        target);
}

void Plan::run(const Target& target) const {
  if (copies_input_) copy_input(target);
  // With wide tiles, blocks that start early would pile up on the first multiprocessors to come free.
  const bool chains = levels_ > 0 && shape_ != tuning::kWideTiles;
  for (int number = 0; number < levels_; ++number) {
    const Stage& stage = stages_[number];
    const int threads = greater(1 << job_.depth_for(given_.length, stage.level.remaining), lanes::kMaxLanes);
    choose_buckets(stage, target);
    start("partition_tiles", kernels_.partition[shape_], job_on(stage), stage.level.most_tiles, target);
    start("pack_buckets", {pack_buckets, threads, Packing::shared_bytes(threads)}, job_on(stage),
          looping_blocks(stage.most_segments, target.limits), target, chains);
  }
  const Stage& oversized = stages_[levels_];
  if (!job_.seeks_runs) choose_buckets(oversized, target);
  const i64 wanted = given_.rows * (lesser(given_.end_of_wanted, given_.length) - given_.first_wanted);
  const i64 usual_pieces = wanted * tuning::kUsualPieceQuarters / 4 / job_.piece_size + given_.rows +
                           (wanted < elements_ ? 2 * given_.rows + target.limits.multiprocessors : 0);
  Job finish = job_on(oversized);
  if (finish.packs_positions) finish.codec = above_position(finish.codec);
  start("sort_pieces", kernels_.pieces[piece_shape_], finish, levels_ == 0 ? most_pieces_ : usual_pieces,
        target, chains);
  if (levels_ == 0) return;
  start("merge_tiles", {merge_tiles, tuning::kMergeThreads, Merge::kSharedBytes}, job_on(oversized),
        lesser<i64>(oversized.level.most_tiles, target.limits.multiprocessors), target, chains);
  if (!transposes_) return;
  copy_to_result(SortRows::kValues, target);
  copy_to_result(SortRows::kIndices, target);
}

}  // namespace ts::gpu::sample_sort

namespace ts::gpu {

size_t sample_sort_workspace(const SortPairs& job, const DeviceLimits& limits) {
  Arena arena(nullptr);
  const sample_sort::Plan plan(job, job.count != nullptr ? 1 : 0, limits, arena);
  return arena.bytes();
}

void run_sample_sort(const SortPairs& job, void* workspace, const Target& target) {
  Arena arena(workspace);
  const sample_sort::Plan plan(job, job.count != nullptr ? 1 : 0, target.limits, arena);
  if (job.count != nullptr) {
    sample_sort::CountedRow row = {
        job.count, job.count_type, job.row.length, plan.job(), plan.job().counters, plan.job().pieces, {}};
    for (int level = 0; level < plan.levels(); ++level)
      row.lists[plan.levels() - 1 - level] = plan.lists(level);
    launch("list_counted_row", sample_sort::list_counted_row, row, {1, lanes::kMaxLanes, 0}, target, true);
  }
  plan.run(target);
}

}  // namespace ts::gpu
