// Sampling and filtering, without a sort. A row goes through a few passes, and each leaves only sums in bins:
// a histogram that narrows the window in which a cut lies, or one total for each span of the row. Masses are
// integers, so the sums are exact in any order.
//
// With rows to spare, one block makes all of a row's passes. In a long row the second shortlists the
// likeliest tokens, and the others read only those, unless the cut lies beyond them. Bound by reading the
// row.
//
// With few rows, several blocks share each pass, which is then a launch. Each begins by deciding for itself
// what follows from the sums of the pass before, which is quicker than waiting to be told. Bound by those
// latencies.
#include <bit>

#include "backend/gpu/select/sample_decisions.cuh"
#include "backend/gpu/select/sample_passes.cuh"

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
    const bool was_survey = row.state.phase == Progress<Key>::kSurvey;
    Decisions(row).decide();
    if (was_survey && job.shortlist_capacity > 0) Passes(row).try_shortlist();
    lanes::barrier();
  }
}

TS_DEVICE int own_bin(int i) { return i * lanes::block_threads() + lanes::thread_index(); }

// Goes on from the launch before. Returns whether this one makes a pass.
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
  if (phase != State::kSurvey) row.set_scales();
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

struct SamplePlan {
  SamplePlan(const Sample& job, const DeviceLimits& limits) {
    const i64 places = job.row.length + kChunk - 1;
    threads = static_cast<int>(
        lesser<u64>(std::bit_ceil<u64>(greater<i64>(job.row.length / tuning::kSampleItems, lanes::kMaxLanes)),
                    tuning::kSampleThreads));
    while (shared_bytes() > limits.shared_bytes) threads /= 2;
    const i64 spare = i64{tuning::kSampleBlocksPerMultiprocessor} * limits.multiprocessors / job.row.rows;
    const bool cuts = job.may_cut_by_count() || job.may_cut_by_mass();
    const bool is_shared = job.row.length >= tuning::kMinSharedSampleLength &&
                           spare >= (cuts ? tuning::kMinSharesForCuts : tuning::kMinShares) &&
                           2 * job.row.length * job.row.key_bytes > i64{sizeof(SharedRow<u64>)};
    const int items = is_shared ? tuning::kSharedSampleItems : tuning::kSampleItems;
    span = round_up(ceil_div(places, threads * kBinsPerThread / 2), items * lanes::kMinLanes);
    const i64 useful = ceil_div(ceil_div(places, span), threads / lanes::kMinLanes);
    shares = is_shared ? static_cast<int>(lesser(spare, useful)) : 1;
    if (shares == 1 && job.row.length >= tuning::kMinShortlistedLength)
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

  // The most that a shared row takes: a survey, the windows of each cut, the sums, their decision, and a
  // write.
  [[nodiscard]] int launches(const Sample& job) const {
    const int windows = ceil_div(8 * job.row.key_bytes, index_bits(i64{kBinsPerThread} * threads));
    return 3 + (job.may_cut_by_count() ? windows : 0) + (job.may_cut_by_mass() ? windows : 0) +
           (job.row.values != nullptr ? 1 : 0);
  }

  int threads;
  i64 span;
  int shares;
  u32 shortlist_capacity = 0;
  size_t shortlist_bytes = 0;
};

template <class Key>
void sample_keys(const Sample& sample, void* workspace, const Target& target) {
  const SamplePlan plan(sample, target.limits);
  SampleJob<Key> job = {sample.row.codec.as<Key>(),
                        static_cast<u32>(plan.span),
                        plan.shares,
                        0,
                        plan.shortlist_capacity,
                        static_cast<SharedRow<Key>*>(workspace),
                        sample};
  const Grid grid = {sample.row.rows * plan.shares, plan.threads, plan.shared_bytes()};
  if (plan.shares == 1) return launch(sample_rows<Key>, job, grid, target);
  for (; job.turn < plan.launches(sample); ++job.turn)
    launch(sample_shared_rows<Key>, job, grid, target, true);
}

}  // namespace

size_t sample_workspace(const Sample& job, const DeviceLimits& limits) {
  return SamplePlan(job, limits).shares > 1 ? job.row.rows * sizeof(SharedRow<u64>) : 0;
}

void sample(const Sample& job, void* workspace, const Target& target) {
  if (teams_can_sample(job)) return sample_in_teams(job, target);
  job.row.key_bytes == 8 ? sample_keys<u64>(job, workspace, target)
                         : sample_keys<u32>(job, workspace, target);
}

}  // namespace ts::gpu
