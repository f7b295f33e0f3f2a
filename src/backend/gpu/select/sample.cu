// Sampling and filtering, without a sort. A row goes through a few passes, and each leaves only sums in bins:
// a histogram that narrows the window in which a cut lies, or one total for each span of the row. Masses are
// integers, so the sums are exact in any order.
//
// With rows to spare, one block makes all of a row's passes. In a long row the second shortlists the
// likeliest tokens, and the others read only those, unless the cut lies beyond them. With few rows, several
// blocks share each pass, and the last to finish decides on the next. Bound by reading the row.
#include <bit>

#include "backend/gpu/select/sample_decisions.cuh"
#include "backend/gpu/select/sample_passes.cuh"

namespace ts::gpu {
namespace {

using namespace sampling;

template <class Key>
TS_DEVICE void fill_bins(SampledRow<Key>& row) {
  for (int bin = lanes::thread_index(); bin < bin_count(); bin += lanes::block_threads()) row.bins[bin] = {};
  lanes::barrier();
  Passes<Key>(row).make_pass();
  lanes::barrier();
}

template <class Key>
TS_KERNEL(tuning::kSampleThreads, sizeof(Key) == 4 ? tuning::kSampleBlocksPerMultiprocessor : 1)
sample_rows(TS_ARGUMENT SampleJob<Key> job, i64 first_block) {
  SampledRow<Key> row(job, first_block + lanes::block_index());
  while (row.state.phase != Progress<Key>::kDone) {
    fill_bins(row);
    const bool was_survey = row.state.phase == Progress<Key>::kSurvey;
    Decisions<Key>(row).decide();
    if (was_survey && job.shortlist_capacity > 0) Passes<Key>(row).try_shortlist();
    lanes::barrier();
  }
}

// Blocks draw the shares of all passes in order, so they wait only for blocks that are running.
template <class Key>
TS_KERNEL(tuning::kSampleThreads, 1)
sample_shared_rows(TS_ARGUMENT SampleJob<Key> job, i64 first_block) {
  using namespace lanes;
  using State = Progress<Key>;
  SampledRow<Key> row(job, quotient(first_block + block_index(), job.shares));
  SharedRow<Key>& shared = job.shared_rows[row.number];
  while (true) {
    if (thread_index() == 0) {
      const u32 ticket = atomic_add(&shared.tickets, 1);
      while (load_published(&shared.decided) < ticket / job.shares)
        await_other_block(tuning::kSampleWaitNanoseconds);
      fence();
      row.scratch.share = static_cast<int>(ticket % job.shares);
    }
    barrier();
    row.share = row.scratch.share;
    row.state = shared.progress;
    if (row.state.phase == State::kDone) return;
    if (row.state.phase != State::kSurvey) row.set_scales();
    fill_bins(row);
    if (!Passes<Key>(row).merge_bins(shared)) continue;
    Decisions<Key>(row).decide();
    barrier();
    if (thread_index() == 0) {
      shared.progress = row.state;
      fence();
      atomic_add(&shared.decided, row.state.phase == State::kDone ? 1U << 31 : 1);
    }
  }
}

struct SamplePlan {
  SamplePlan(const Sample& job, const DeviceLimits& limits) {
    const i64 places = job.row.length + kChunk - 1;
    threads = static_cast<int>(lesser<u64>(
        std::bit_ceil<u64>(greater<i64>(job.row.length / kItems, lanes::kMaxLanes)), tuning::kSampleThreads));
    while (shared_bytes() > limits.shared_bytes) threads /= 2;
    span = round_up(ceil_div(places, threads * kBinsPerThread / 2), kItems * lanes::kMinLanes);
    const i64 spare = limits.multiprocessors / job.row.rows;
    const i64 useful = ceil_div(ceil_div(places, span), threads / lanes::kMinLanes);
    const bool cuts = job.may_cut_by_count() || job.may_cut_by_mass();
    const bool is_shared =
        job.row.length >= tuning::kMinSharedSampleLength && spare >= (cuts ? tuning::kMinSharesForCuts : 2);
    shares = is_shared ? static_cast<int>(lesser(spare, useful)) : 1;
    if (shares == 1 && job.row.length >= tuning::kMinShortlistedLength)
      job.row.key_bytes == 8 ? add_shortlist<u64>(job, limits) : add_shortlist<u32>(job, limits);
  }

  template <class Key>
  void add_shortlist(const Sample& job, const DeviceLimits& limits) {
    using List = Shortlist<Key, kItems>;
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

  int threads;
  i64 span;
  int shares;
  u32 shortlist_capacity = 0;
  size_t shortlist_bytes = 0;
};

template <class Key>
void sample_keys(const Sample& sample, void* workspace, const Target& target) {
  const SamplePlan plan(sample, target.limits);
  const SampleJob<Key> job = {sample.row.codec.as<Key>(),
                              static_cast<u32>(plan.span),
                              plan.shares,
                              plan.shortlist_capacity,
                              static_cast<SharedRow<Key>*>(workspace),
                              sample};
  const Grid grid = {sample.row.rows * plan.shares, plan.threads, plan.shared_bytes()};
  if (plan.shares > 1) runtime::zero(workspace, sample.row.rows * sizeof(SharedRow<Key>), target.stream);
  launch(plan.shares > 1 ? sample_shared_rows<Key> : sample_rows<Key>, job, grid, target);
}

}  // namespace

size_t sample_workspace(const Sample& job, const DeviceLimits& limits) {
  return SamplePlan(job, limits).shares > 1 ? job.row.rows * sizeof(SharedRow<u64>) : 0;
}

void sample(const Sample& job, void* workspace, const Target& target) {
  job.row.key_bytes == 8 ? sample_keys<u64>(job, workspace, target)
                         : sample_keys<u32>(job, workspace, target);
}

}  // namespace ts::gpu
