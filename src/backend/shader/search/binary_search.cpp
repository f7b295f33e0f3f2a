// Plans searchsorted. A sorted row that no binding holds is searched a window at a time.
#include "backend/shader/plans.h"
#include "backend/shader/search/constants.h"

namespace ts::shader {

void plan_search(Planner& planner, const Search& job) {
  const Kernel& kernel = *planner.kernels(Family::kBinarySearch, words_in(job.key_bytes)).front();
  const Layout& layout = job.layout;
  Box whole({View::of(job.sorted, job.key_bytes, job.step, layout, Search::kSorted),
             View::of(job.values, job.converts ? job.value_format.bits / 8 : job.key_bytes, 0, layout,
                      Search::kValues),
             View::of(job.out, job.index_bytes, 0, layout, Search::kOut), View{}},
            layout, 0, job.length);
  whole.arrange(kGatherRank, 0);
  whole.for_each_part(1 + kGatherRank, planner.max_span(), 1, [&](const Box& box) {
    const Bound bound = planner.bind(box);
    SearchConstants constants = {};
    Planner::place_axes(box, bound, constants);
    constants.order = order_of(job.codec, job.key_bytes);
    constants.window_length = low_word(box.axes[0].size);
    constants.mode = (job.right ? kIsRight : 0) | (box.axes[0].first > 0 ? kAddsUp : 0);
    if (job.converts) {
      constants.mode |= kConvertsValues | conversion_of(job.value_format, job.sorted_format) |
                        (job.descending ? kDescends : 0) | (job.nan_sign > 0 ? kNanIsHighest : 0) |
                        (job.nan_sign < 0 ? kNanIsLowest : 0);
    }
    std::tie(constants.first_low, constants.first_high) = halves(box.axis(1).first);
    planner.add(kernel, ceil_div(box.rows(), kernel.slots()), bound, constants);
  });
}

}  // namespace ts::shader
