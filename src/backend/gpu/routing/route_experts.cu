// Routes each row with one warp, in one launch. Bound by arithmetic.
#include "backend/gpu/gpu_primitives.h"
#include "backend/gpu/routing/shortlist_router.cuh"
#include "backend/gpu/routing/warp_router.cuh"

namespace ts::gpu {
namespace {

using namespace routing;

constexpr int kThreads = 128;            // Small, so that few rows still reach many multiprocessors.
constexpr int kMaxSharedExperts = 1024;  // The keys of more are kept in the workspace.

struct RouteJob : RouteExperts {
  u32* workspace;
  int row_words;  // Of shared memory: a list of groups or experts, and then the keys.
  int list_words;
  int group_size;
  int rows_per_block;  // The host does not know how wide a warp is, so this may be more than the warps.
};

// Calls `route(row, list)` for each of this warp's rows.
template <class Route>
TS_DEVICE void for_each_row(const RouteJob& job, i64 first_block, Route route) {
  lanes::follow_earlier_kernel();
  TS_NO_UNROLL
  for (int turn = lanes::warp_index(); turn < job.rows_per_block; turn += kThreads / lanes::kLanes) {
    const i64 row = (first_block + lanes::block_index()) * job.rows_per_block + turn;
    if (row < job.rows) route(row, reinterpret_cast<u32*>(lanes::shared_memory()) + turn * job.row_words);
  }
}

TS_DEVICE_COLD void route_exactly(const RouteJob& job, i64 row, u32* list) {
  WarpRouter(job, row, list,
             job.length <= kMaxSharedExperts ? list + job.list_words : job.workspace + row * job.length)
      .run();
}

TS_KERNEL(kThreads, 8) route_rows(TS_ARGUMENT RouteJob job, i64 first_block) {
  for_each_row(job, first_block, [&](i64 row, u32* list) { route_exactly(job, row, list); });
}

template <int kItems>
TS_KERNEL(kThreads, kItems < 16 ? 10 : 8)
route_shortlists(TS_ARGUMENT RouteJob job, i64 first_block) {
  for_each_row(job, first_block, [&](i64 row, u32* list) {
    if (ShortlistRouter<kItems>(job, job.group_size, row, list).run()) return;
    lanes::report_fallback("warp_select");
    lanes::warp_sync();
    route_exactly(job, row, list);
  });
}

using Kernel = void (*)(RouteJob, i64);

Kernel shortlist_kernel(const RouteExperts& job) {
  return ShortlistRouter<4>::suits(job)    ? route_shortlists<4>
         : ShortlistRouter<8>::suits(job)  ? route_shortlists<8>
         : ShortlistRouter<16>::suits(job) ? route_shortlists<16>
                                           : nullptr;
}

}  // namespace

size_t GpuPrimitives::route_experts_workspace(const RouteExperts& job, const Queue& /*queue*/) const {
  return job.length <= kMaxSharedExperts ? 0 : job.rows * job.length * sizeof(u32);
}

void GpuPrimitives::route_experts(const RouteExperts& job, void* workspace, const Queue& queue) {
  const Kernel quick = queue.forces("warp_select") ? nullptr : shortlist_kernel(job);
  const int list_words = greater(greater(job.rule.k, job.rule.groups), ShortlistRouter<4>::kMaxCandidates);
  const int row_words = list_words + (job.length <= kMaxSharedExperts ? job.length : 0);
  const Target target(queue, "route_experts", quick != nullptr ? "threshold_filter" : "warp_select");
  const size_t row_bytes = row_words * sizeof(u32);
  const auto rows_per_block =
      static_cast<int>(lesser<size_t>(kThreads / lanes::kMinLanes, target.limits.shared_bytes / row_bytes));
  launch(quick != nullptr ? "route_shortlists" : "route_rows", quick != nullptr ? quick : route_rows,
         RouteJob{job, static_cast<u32*>(workspace), row_words, list_words, job.length / job.rule.groups,
                  rows_per_block},
         {ceil_div(job.rows, rows_per_block), kThreads, rows_per_block * row_bytes}, target, true);
}

}  // namespace ts::gpu
