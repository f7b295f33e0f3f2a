// A whole sampling step in one launch, with a cluster for each row. The first read of the row finds its
// greatest logit and its groups' minima. Each row then takes the cheapest way for its own parameters: with a
// small top-k the leader works on a short list, and otherwise the cluster reads the row again.
#include "backend/gpu/sampling/group_sample.h"

#include "backend/gpu/sampling/group_results.cuh"
#include "backend/gpu/sampling/streamed_cut.cuh"

namespace ts::gpu {
namespace {

struct GroupJob {
  GroupPlan plan;
  LogitOrder order;
  const u32* allowed;  // May be null.
  i64 allowed_step;
  Sample sample;
};

// Each parameter has a warp of its own, so that their reads overlap.
TS_DEVICE void read_filter(const Sample& job, u32 number) {
  auto& scratch = GroupMemory::scratch();
  const auto own = [&](Sample::Parameter parameter, u32 otherwise) {
    return job.per_row[parameter].data == nullptr ? otherwise : job.per_row[parameter].float_bits(number);
  };
  const int from_end = lanes::block_threads() - 1 - lanes::thread_index();
  if (from_end % lanes::kMinLanes != 0) return;
  const PerRow& top_k = job.per_row[Sample::kTopK];
  switch (from_end / lanes::kMinLanes) {
    case 0: scratch.filter.uniform = job.draws > 0 ? job.uniform_of(number, 0) : 0; break;
    case 1: scratch.filter.temperature = own(Sample::kTemperature, job.shared.temperature); break;
    case 2: scratch.filter.top_p = own(Sample::kTopP, job.shared.top_p); break;
    case 3: scratch.filter.min_p = own(Sample::kMinP, job.shared.min_p); break;
    case 4: scratch.filter.top_k = top_k.data == nullptr ? job.shared.top_k : top_k.integer(number); break;
    default: break;
  }
}

// For the leader. Returns the last position that top-k and top-p keep, and sets the size of the list.
template <class Raw, class Candidates>
TS_DEVICE u64 cut_of_candidates(const GroupedLogits<Raw>& logits, Candidates& candidates, u32 k, u32& size) {
  const auto listed = candidates.list_candidates(k);
  size = listed.size;
  const u64 cut = candidates.find_cut(listed, k);
  if (k == 1 || !logits.filter().has_top_p()) return cut;
  return find_listed_cut(
      size, {{logits.everything().low, cut}, {0, logits.filter().nucleus_fraction()}},
      [&](u32 key) { return logits.mass_of(key); }, GroupMemory::scratch().cuts[1]);
}

template <class Raw, bool kDraws>
TS_KERNEL(1024, 1)
sample_groups(TS_ARGUMENT GroupJob job, i64 first_block) {
  const GroupPlan& plan = job.plan;
  const u32 block = static_cast<u32>(first_block) + lanes::block_index();
  const u32 number = block / plan.blocks;
  const Cluster cluster = {plan.blocks, static_cast<int>(block - number * plan.blocks)};
  const GroupedRow row(job.order, static_cast<const Raw*>(plan.input) + number * plan.row_step, plan.length,
                       job.allowed == nullptr ? nullptr : job.allowed + number * job.allowed_step);
  const GroupMemory memory(plan);
  GroupFilter candidates(row, memory, job.order.last_key());
  if (lanes::thread_index() == 0) memory.scratch().list_size = 0;
  lanes::follow_earlier_kernel();
  const u32 own_least = candidates.find_minima(cluster, [&] { read_filter(job.sample, number); });
  const u32 least_key = cluster_extremes(cluster, {own_least, 0}).low;

  const Filter& filter = memory.scratch().filter;
  const bool has_tokens = least_key != kNoKey && filter.is_valid();
  const auto most = static_cast<u32>(filter.most_tokens(plan.length));
  const bool lists = most < plan.length && most <= plan.greatest_k();
  if (kDraws && !cluster.is_leader() && (lists || !has_tokens)) return;
  const GroupedLogits<Raw> logits = {job.sample,
                                     number,
                                     cluster,
                                     row,
                                     memory,
                                     least_key,
                                     Scales(job.order.word(has_tokens ? least_key : 0), filter.temperature),
                                     filter.least_mass()};
  u64 cut = logits.everything().high;
  u32 size = 0;
  if (has_tokens && lists) {
    if (cluster.is_leader()) cut = cut_of_candidates(logits, candidates, most, size);
    if (!kDraws) cut = cluster.broadcast(cut, memory.scratch().message);
  } else if (has_tokens &&
             (most < plan.length || filter.has_top_p() || (kDraws && !logits.scales.is_near()))) {
    cut = StreamedCut(logits).find(most, most < plan.length);
  } else if (has_tokens && kDraws) {
    StreamedCut(logits).sum_everything();
  }

  const GroupResults results(logits, cut);
  if (!kDraws) return results.write(has_tokens);
  if (cluster.is_leader()) lists || !has_tokens ? results.draw_from_list(size) : results.draw_from_tiles();
}

template <bool kDraws>
auto kernel_for(int bytes) {
  return bytes == 4 ? sample_groups<u32, kDraws> : sample_groups<u16, kDraws>;
}

std::optional<GroupPlan> plan_for(const Sample& job, int device) {
  if (job.allowed.bytes != 0 && job.allowed.step != 1) return std::nullopt;
  return GroupPlan::make(job.row, 0, device);
}

}  // namespace

bool group_sample_can(const Sample& job, int device) { return plan_for(job, device).has_value(); }

bool group_sample_lists(const Sample& job, i64 k, int device) {
  return GroupPlan::make(job.row, k, device).has_value();
}

void sample_by_groups(const Sample& job, const Target& target) {
  const GroupPlan plan =
      plan_for(job, target.queue.device).value();  // NOLINT(bugprone-unchecked-optional-access)
  const int bytes = job.row.key_bytes;
  launch("sample_groups", job.draws > 0 ? kernel_for<true>(bytes) : kernel_for<false>(bytes),
         GroupJob{plan, LogitOrder::of(job.format), static_cast<const u32*>(job.allowed.data),
                  job.allowed.row_step, job},
         plan.grid(job.row.rows), target, true);
}

}  // namespace ts::gpu
