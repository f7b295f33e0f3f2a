// Plans routing to experts: a workgroup for each row.
#include "backend/shader/plans.h"
#include "backend/shader/routing/constants.h"

namespace ts::shader {

void plan_route_experts(Planner& planner, const RouteExperts& job) {
  const routing::Rule& rule = job.rule;
  const Kernel& kernel = *planner.kernels(Family::kRouteExperts, 1).front();
  planner.for_each_box_of_rows<RouteConstants>(
      {{{View::of(job.logits), job.length},
        {View::of(job.bias), job.length},
        {View::of(job.weights), rule.k},
        {View::of(job.experts), rule.k}}},
      rows_of(job.rows), {}, [&](RouteConstants& constants, const Bound& bound, i64 rows) {
        constants.header.length = job.length;
        constants.shape = planner.shape(kernel, 0, 0);
        constants.narrow_float = word_of(job.format.narrow);
        constants.mode = (rule.sums_best_two ? kSumsBestTwo : 0) | (rule.is_sigmoid ? kIsSigmoid : 0) |
                         (rule.renormalizes ? kRenormalizes : 0);
        constants.k = rule.k;
        constants.groups = rule.groups;
        constants.top_groups = rule.top_groups;
        constants.scale_sign = rule.scale_sign;
        constants.scale_significand = rule.scale.significand;
        constants.scale_halvings = rule.scale.halvings;
        planner.add(kernel, rows, bound, constants);
      });
}

}  // namespace ts::shader
