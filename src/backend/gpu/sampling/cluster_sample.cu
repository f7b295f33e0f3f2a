// A whole sampling step in one launch and one read of the logits: a thread block cluster holds each row in
// shared memory. Few rows are bound by the latency of cluster barriers, and many by computing the masses.
#include "backend/gpu/sampling/cluster_sample.h"

#include "backend/gpu/sampling/resident_sampler.cuh"

namespace ts::gpu {
namespace {

constexpr int kMaxRankedDraws = 8;  // Each takes a pass over the row and a cluster barrier.

template <class Work>
struct ClusterJob {
  ResidentShape shape;
  i64 ahead;
  Work work;
};

// The log-softmax of a row, before any of its tokens are masked or filtered.
class ResidentLogprobs {
 public:
  TS_DEVICE ResidentLogprobs(const LogProbabilities& job, i64 number, const ChunkedRow<u32>& input,
                             ResidentLogits& row)
      : job_(job), number_(number), input_(input), row_(row), order_{job.format.narrow}, all_(row.live) {}

  TS_DEVICE void write_top() {
    const Extremes<u32> bests = row_.find_best_keys();
    if (bests.low <= bests.high) {
      greatest_ = order_.word(bests.low);
      const Scales scales(greatest_, kFloatOne);
      u64 mass = 0;
      row_.sweep([&](float logit) { mass += fine_mass(scales.halvings(logit)); });
      mass = row_.cluster.sums(mass).total;
      if (row_.cluster.rank() == 0 && lanes::thread_index() < greater(job_.top.count, 1)) log_total_ = log_of_fine_mass(mass);
    }
    if (job_.top.count == 0) return;
    const u64 top = row_.live_within({0, row_.find_rank(bests, job_.top.count, order_.nan_key())});
    row_.for_each_in_order(top, [&](u32 rank, u64 position) {
      job_.top.tokens.write(number_, rank, row_.place_at(position) - input_.skew());
      job_.top.logprobs.write(number_, rank, logprob_of(row_.key_at(position)));
    });
  }

  // For tokens that the cluster has written before a barrier.
  TS_DEVICE void write_drawn() const {
    row_.live = all_;
    row_.forget_best_keys();
    for (int draw = 0; draw < job_.drawn.count; ++draw) {
      const int token = job_.drawn.token(number_, draw);
      const u32 place = greater(token, 0) + input_.skew();
      const u32 key = token < 0 ? order_.nan_key() : order_.key(job_.format.widen(input_.at(place), 0U));
      const u64 through = token < 0 ? 0 : row_.live_within({0, row_.position_of(key, place)});
      const u64 rank = row_.cluster.sums(row_.count_of(through)).total;
      if (!row_.cluster.is_first_thread()) continue;
      job_.drawn.logprobs.write(number_, draw, logprob_of(key));
      job_.ranks.write(number_, draw, token < 0 ? ~u64{0} : rank);
    }
  }

 private:
  [[nodiscard]] TS_DEVICE u32 logprob_of(u32 key) const {
    return key <= order_.last_possible_key() ? log_probability(order_.word(key), greatest_, log_total_)
                                             : kFloatSign | kFloatInfinity;
  }

  const LogProbabilities& job_;
  i64 number_;
  const ChunkedRow<u32>& input_;
  ResidentLogits& row_;
  LogitOrder order_;
  u64 all_;
  float greatest_ = 0;
  float log_total_ = 0;  // Only in the threads that write results.
};

// Calls `body(number, input, row, sampler)` once the row is in shared memory.
template <class Body>
TS_DEVICE void with_row(const ResidentShape& shape, i64 ahead, const Sample& job, i64 first_block, Body body) {
  lanes::follow_earlier_kernel();
  const i64 block = first_block + lanes::block_index();
  const i64 number = quotient(block, shape.blocks);
  const ChunkedRow<u32> input(job.row, job.row.row_start(number), job.row.length);
  ResidentLogits row(shape, static_cast<int>(block - number * shape.blocks), {job.format.narrow}, input);
  ResidentSampler sampler(job, number, input, row);
  row.finish_reading(job.row.key_bytes);
  if (ahead > 0 && number + ahead < job.row.rows) {
    const ChunkedRow<u32> next(job.row, job.row.row_start(number + ahead), job.row.length);
    const int first = row.first_place() - lanes::lane_index() * row.items();
    for (int i = lanes::lane_index() * 16; i < row.items() * lanes::kLanes; i += 16 * lanes::kLanes) next.prefetch(first + i);
  }
  body(number, input, row, sampler);
}

template <bool kDraws>
TS_KERNEL(ResidentShape::kMaxThreads, 1)
sample_clusters(TS_ARGUMENT ClusterJob<Sample> job, i64 first_block) {
  with_row(job.shape, job.ahead, job.work, first_block,
           [](i64 /*number*/, const ChunkedRow<u32>& /*input*/, ResidentLogits& row, ResidentSampler& sampler) {
             if (sampler.filter() && kDraws) return sampler.draw();
             row.cluster.barrier();
             kDraws ? sampler.give_no_token() : sampler.write();
           });
}

TS_KERNEL(ResidentShape::kMaxThreads, 1)
sample_clusters_with_logprobs(TS_ARGUMENT ClusterJob<SampleWithLogprobs> job, i64 first_block) {
  with_row(job.shape, job.ahead, job.work.sample, first_block,
           [&](i64 number, const ChunkedRow<u32>& input, ResidentLogits& row, ResidentSampler& sampler) {
             ResidentLogprobs logprobs(job.work.logprobs, number, input, row);
             logprobs.write_top();
             sampler.filter() ? sampler.draw() : sampler.give_no_token();
             row.cluster.barrier();
             logprobs.write_drawn();
           });
}

i64 ahead() { const char* a = std::getenv("TS_A"); return a ? atoi(a) : 0; }

}  // namespace

bool cluster_sample_can(const Sample& job, int device) { return ResidentShape::plan(job.row, device).has_value(); }

void sample_in_clusters(const Sample& job, const Target& target) {
  const ResidentShape shape = *ResidentShape::plan(job.row, target.queue.device);
  launch("sample_clusters", job.draws > 0 ? sample_clusters<true> : sample_clusters<false>,
         ClusterJob<Sample>{shape, ahead(), job}, shape.grid(job.row.rows), target, true);
}

bool cluster_logprobs_can(const LogProbabilities& job) {
  return job.drawn.count <= kMaxRankedDraws && job.top.count <= kMaxSortedResults;
}

void sample_with_logprobs_in_clusters(const SampleWithLogprobs& job, const Target& target) {
  const ResidentShape shape = *ResidentShape::plan(job.sample.row, target.queue.device);
  launch("sample_clusters_with_logprobs", sample_clusters_with_logprobs, ClusterJob<SampleWithLogprobs>{shape, ahead(), job},
         shape.grid(job.sample.row.rows), target, true);
}

}  // namespace ts::gpu
