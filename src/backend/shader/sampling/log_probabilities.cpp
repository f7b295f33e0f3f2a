// Plans log-probabilities: a workgroup for each row, once for the drawn tokens and once for the likeliest.
#include "backend/shader/plans.h"
#include "backend/shader/sampling/constants.h"

namespace ts::shader {

void plan_log_probabilities(Planner& planner, const LogProbabilities& job) {
  // Each rank takes a read of the row, so this bounds the time of a dispatch.
  constexpr int kMaxRanks = 16;
  const Kernel& kernel = *planner.kernels(Family::kLogProbabilities, words_in(job.logits.bytes)).front();
  const auto add = [&](const LogProbabilities::List& list, const RowView& ranks, int first, int count) {
    const auto part = [&](const RowView& whole) {
      View view = View::of(whole);
      view.data += first * view.step * view.bytes;
      return Rows{view, count};
    };
    planner.for_each_box_of_rows<LogProbabilityConstants>(
        {{{View::of(job.logits), job.length}, part(list.tokens), part(list.logprobs), part(ranks)}},
        rows_of(job.rows), {}, [&](LogProbabilityConstants& constants, const Bound& bound, i64 rows) {
          constants.header.length = job.length;
          constants.order = order_of(job.codec, job.logits.bytes);
          constants.shape = planner.shape(kernel, 0, 0);
          constants.narrow_float = word_of(job.format.narrow);
          constants.token_count = count;
          planner.add(kernel, rows, bound, constants);
        });
  };
  for (int first = 0; first < job.drawn.count; first += kMaxRanks)
    add(job.drawn, job.ranks, first, lesser(job.drawn.count - first, kMaxRanks));
  if (job.top.count > 0) add(job.top, {}, 0, job.top.count);
}

}  // namespace ts::shader
