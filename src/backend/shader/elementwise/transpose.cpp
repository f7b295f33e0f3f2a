// Plans the copies of transpose.slang.
#include "backend/shader/elementwise/constants.h"
#include "backend/shader/plans.h"

namespace ts::shader {

void add_transpose(Planner& planner, const Box& box) {
  const Kernel& kernel = *planner.kernels(Family::kTranspose, 1).front();
  const Bound bound = planner.bind(box);
  const i64 blocks = ceil_div(box.axis(0).size, kBlockSide) * ceil_div(box.axis(1).size, kBlockSide);
  const u32 traits = box.rows() * box.axis(0).size > kFewElements ? kIsSpecialized : 0;
  planner.add(kernel, blocks * box.axis(2).size, bound, Planner::tiled<TransposeConstants>(box, bound),
              traits);
}

void plan_transpose(Planner& planner, const View& to, const View& from, i64 length, const Layout& layout) {
  Box whole({from, {}, to, {}}, layout, 0, length);
  whole.arrange(2, 0);
  whole.for_each_part(3, planner.max_span(), 1, [&](const Box& box) { add_transpose(planner, box); });
}

}  // namespace ts::shader
