// Chooses the method for sampling, and has those for rows that group_sample.cu cannot take, such as float64,
// strided or very long ones.
//
// They need no sort. A weighted radix select finds each cut: every pass is a histogram, of counts or of
// masses, over a narrower window of keys. The draw then inverts the cumulative mass. Masses are integers, so
// their sums are exact in any order.
//
// With many rows, one block makes all passes over a row, and is bound by reading it. In a long row it first
// lists the likeliest tokens by a threshold filter, and reads only those unless the cut lies beyond them.
// With few rows, several blocks share each pass, which is then a launch, and latency is the bound.
#include <bit>

#include "backend/gpu/sampling/decisions.cuh"
#include "backend/gpu/sampling/group_sample.h"
#include "backend/gpu/sampling/passes.cuh"

namespace ts::gpu {
namespace {

using namespace sampling;

template <class Row>
TS_DEVICE void fill_bins(Row& row) {
  for (int bin = lanes::thread_index(); bin < bin_count(); bin += lanes::block_threads()) row.bins[bin] = {};
  lanes::barrier();
  Passes(row).make_pass();
  lanes::barrier();
}

template <class Key>
TS_KERNEL(tuning::kSampleThreads, sizeof(Key) == 4 ? tuning::kSampleBlocksPerMultiprocessor : 1)
sample_rows(TS_ARGUMENT SampleJob<Key> job, i64 first_block) {
  SampledRow<Key, tuning::kSampleItems> row(job, first_block + lanes::block_index());
  while (row.state.phase != Progress<Key>::kDone) {
    fill_bins(row);
    const bool found_range = row.state.phase == Progress<Key>::kRange;
    Decisions(row).decide();
    if (found_range && job.shortlist_capacity > 0) Passes(row).try_shortlist();
    lanes::barrier();
  }
}

TS_DEVICE int own_bin(int i) { return i * lanes::block_threads() + lanes::thread_index(); }

// Each block decides for itself what the previous launch's sums call for. Returns whether it makes a pass.
template <class Row, class Turn>
TS_DEVICE bool resume(Row& row, const Turn& before) {
  using State = Progress<typename Row::Key>;
  u64 sums[kBinsPerThread];
  TS_UNROLL
  for (int i = 0; i < kBinsPerThread; ++i) sums[i] = before.bins[own_bin(i)];
  const bool has_bins = before.has_bins;
  row.state = before.progress;
  const auto phase = row.state.phase;
  // One block is enough to draw.
  if (phase == State::kDone || (phase == State::kSum && row.draws() && row.share > 0)) return false;
  if (phase != State::kRange) row.set_scales();
  if (!has_bins) return true;
  TS_UNROLL
  for (int i = 0; i < kBinsPerThread; ++i) row.bins[own_bin(i)] = Bin::of(sums[i]);
  lanes::barrier();
  Decisions(row).decide();
  lanes::barrier();
  // Other blocks may still be reading the logits that a write in place would change.
  return row.state.phase != State::kDone && phase != State::kSum;
}

template <class Key>
TS_KERNEL(tuning::kSampleThreads, tuning::kSampleBlocksPerMultiprocessor)
sample_shared_rows(TS_ARGUMENT SampleJob<Key> job, i64 first_block) {
  constexpr int kTurns = SharedRow<Key>::kTurns;
  lanes::follow_earlier_kernel();
  const i64 block = first_block + lanes::block_index();
  SampledRow<Key, tuning::kSharedSampleItems> row(job, quotient(block, job.shares));
  row.share = static_cast<int>(block - row.number * job.shares);
  auto& turns = job.shared_rows[row.number].turns;
  auto& own = turns[job.turn % kTurns];
  const bool passes = job.turn == 0 || resume(row, turns[(job.turn + kTurns - 1) % kTurns]);
  if (row.share == 0) {
    TS_UNROLL
    for (int i = 0; i < kBinsPerThread; ++i) turns[(job.turn + 1) % kTurns].bins[own_bin(i)] = 0;
    if (lanes::thread_index() == 0) {
      own.progress = row.state;
      own.has_bins = passes;
    }
  }
  if (!passes) return;
  fill_bins(row);
  if (job.turn == 0) {
    // Nothing has cleared these, and each span has one writer.
    row.for_each_span([&](u32 span, u32 /*begin*/, u32 /*end*/) {
      const u32 bin = span + lanes::lane_index() * bin_count() / 2;
      if (lanes::lane_index() < 2) own.bins[bin] = row.bins[bin].value();
    });
    return;
  }
  TS_UNROLL
  for (int i = 0; i < kBinsPerThread; ++i) {
    if (row.bins[own_bin(i)].value() != 0)
      lanes::atomic_add(own.bins + own_bin(i), row.bins[own_bin(i)].value());
  }
}

enum Method { kWarpRadixSelect, kBlockRadixSelect, kThresholdFilter, kGridRadixSelect, kGroupFilter };
constexpr const char* kNames[] = {"warp_radix_select", "block_radix_select", "threshold_filter",
                                  "grid_radix_select", "group_filter"};

i64 blocks_per_row(const Sample& job, const DeviceLimits& limits) {
  return i64{tuning::kSampleBlocksPerMultiprocessor} * limits.multiprocessors / job.row.rows;
}

struct SamplePlan {
  SamplePlan(const Sample& job, Method method, const DeviceLimits& limits) {
    const i64 places = job.row.length + kChunk - 1;
    threads = static_cast<int>(
        lesser<u64>(std::bit_ceil<u64>(greater<i64>(job.row.length / tuning::kSampleItems, lanes::kMaxLanes)),
                    tuning::kSampleThreads));
    while (shared_bytes() > limits.shared_bytes) threads /= 2;
    const int items = method == kGridRadixSelect ? tuning::kSharedSampleItems : tuning::kSampleItems;
    const i64 shortest_span = ceil_div(places, threads * kBinsPerThread / 2);
    span = static_cast<u32>(round_up(shortest_span, items * lanes::kMinLanes));
    const i64 useful = ceil_div(ceil_div(places, span), threads / lanes::kMinLanes);
    if (method == kGridRadixSelect)
      shares = static_cast<int>(greater<i64>(lesser(blocks_per_row(job, limits), useful), 2));
    if (method == kThresholdFilter)
      job.row.key_bytes == 8 ? add_shortlist<u64>(job, limits) : add_shortlist<u32>(job, limits);
  }

  template <class Key>
  void add_shortlist(const Sample& job, const DeviceLimits& limits) {
    using List = Shortlist<Key, tuning::kSampleItems>;
    const size_t room =
        greater(lesser(limits.shared_bytes, tuning::kSampleSharedBytes), shared_bytes()) - shared_bytes();
    const size_t capacity =
        lesser<size_t>(room / List::kEntryBytes, job.row.length / tuning::kTokensPerShortlisted);
    shortlist_capacity = capacity < List::kMinCapacity ? 0 : static_cast<u32>(capacity);
    shortlist_bytes = shortlist_capacity * List::kEntryBytes;
  }

  [[nodiscard]] size_t shared_bytes() const {
    return sizeof(Scratch) + sizeof(Bin) * kBinsPerThread * threads + shortlist_bytes;
  }

  // The worst case for a shared row: the range, the windows of each cut, the sums, the draw, and a write.
  [[nodiscard]] int launches(const Sample& job) const {
    const int windows = ceil_div(8 * job.row.key_bytes, index_bits(i64{kBinsPerThread} * threads));
    return 3 + (job.may_cut_by_count() ? windows : 0) + (job.may_cut_by_mass() ? windows : 0) +
           (job.row.values != nullptr ? 1 : 0);
  }

  int threads;
  u32 span;
  int shares = 1;
  u32 shortlist_capacity = 0;
  size_t shortlist_bytes = 0;
};

Method choose(const Sample& job, const Queue& queue) {
  const DeviceLimits limits = runtime::limits(queue.device);
  const auto can_filter = [&] { return SamplePlan(job, kThresholdFilter, limits).shortlist_capacity > 0; };
  for (const Method method : {kBlockRadixSelect, kThresholdFilter, kGridRadixSelect}) {
    if (queue.forces(kNames[method]) && (method != kThresholdFilter || can_filter())) return method;
  }
  if (queue.forces(kNames[kGroupFilter]) && group_sample_can(job, queue.device)) return kGroupFilter;
  const i64 length = job.row.length;
  if (length <= i64{tuning::kMostSampledItems} * lanes::kMinLanes) return kWarpRadixSelect;
  if (group_sample_can(job, queue.device)) return kGroupFilter;
  const bool cuts = job.may_cut_by_count() || job.may_cut_by_mass();
  const int min_blocks = cuts ? tuning::kMinBlocksPerRowForCuts : tuning::kMinBlocksPerRow;
  const bool workspace_is_small = 2 * length * job.row.key_bytes > i64{sizeof(SharedRow<u64>)};
  if (length >= tuning::kMinSharedSampleLength && blocks_per_row(job, limits) >= min_blocks &&
      workspace_is_small)
    return kGridRadixSelect;
  return length >= tuning::kMinShortlistedLength && can_filter() ? kThresholdFilter : kBlockRadixSelect;
}

template <class Key>
void sample_in_blocks(const Sample& sample, Method method, void* workspace, const Target& target) {
  const SamplePlan plan(sample, method, target.limits);
  auto* const rows = static_cast<SharedRow<Key>*>(workspace);
  const KeyCodec<Key> codec = sample.row.codec.as<Key>();
  SampleJob<Key> job = {codec, plan.span, plan.shares, 0, plan.shortlist_capacity, rows, sample};
  const Grid grid = {sample.row.rows * plan.shares, plan.threads, plan.shared_bytes()};
  if (plan.shares == 1) return launch("sample_rows", sample_rows<Key>, job, grid, target);
  for (; job.turn < plan.launches(sample); ++job.turn)
    launch("sample_shared_rows", sample_shared_rows<Key>, job, grid, target, true);
}

}  // namespace

size_t GpuPrimitives::sample_workspace(const Sample& job, const Queue& queue) const {
  return choose(job, queue) == kGridRadixSelect ? job.row.rows * sizeof(SharedRow<u64>) : 0;
}

void GpuPrimitives::sample(const Sample& job, void* workspace, const Queue& queue) {
  const Method method = choose(job, queue);
  const Target target(queue, "sample", kNames[method]);
  if (method == kWarpRadixSelect) return sample_in_warps(job, target);
  if (method == kGroupFilter) return sample_by_groups(job, target);
  (job.row.key_bytes == 8 ? sample_in_blocks<u64> : sample_in_blocks<u32>)(job, method, workspace, target);
}

bool GpuPrimitives::samples_in_one_step(const Sample& job, const Queue& queue) const {
  const bool has_shared_k = job.per_row[Sample::kTopK].data == nullptr && job.shared.top_k > 0;
  return choose(job, queue) == kGroupFilter && (!has_shared_k || queue.forces(kNames[kGroupFilter]) ||
                                                group_sample_lists(job, job.shared.top_k, queue.device));
}

}  // namespace ts::gpu
