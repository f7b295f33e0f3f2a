// Reductions and prefix sums over the threads of a thread block cluster, which may be a single block.
#pragma once

#include "backend/gpu/scan/block_scan.cuh"

namespace ts::gpu {

inline constexpr int kMaxClusterBlocks = 16;

// The whole warp's sum, modulo 2^64.
TS_DEVICE u64 warp_total(u64 value) {
  return lanes::warp_wide_sum(value << 16 >> 16) + (u64{lanes::warp_sum(static_cast<u32>(value >> 48))} << 48);
}

TS_DEVICE u64 shuffle_wide(u64 value, int lane) {
  return u64{lanes::shuffle(static_cast<u32>(value >> 32), lane)} << 32 | lanes::shuffle(static_cast<u32>(value), lane);
}

// All threads of the cluster make every call. A block may not end while another can still read its shared
// memory, so a kernel's last call is sums() or barrier().
class Cluster {
 public:
  // Successive calls take turns with the two copies, which saves a barrier.
  struct Shared {
    u64 warp_sums[2][lanes::kMaxWarps];
    u64 block_sums[2][kMaxClusterBlocks];
    Extremes<u32> warp_extremes[2][lanes::kMaxWarps];
    Extremes<u32> block_extremes[2];
  };

  TS_DEVICE Cluster(Shared& shared, int blocks, int rank) : shared_(shared), blocks_(blocks), rank_(rank) {}

  [[nodiscard]] TS_DEVICE int blocks() const { return blocks_; }
  [[nodiscard]] TS_DEVICE int rank() const { return rank_; }
  [[nodiscard]] TS_DEVICE bool is_first_thread() const { return rank_ == 0 && lanes::thread_index() == 0; }
  TS_DEVICE void barrier() const { blocks_ > 1 ? lanes::cluster_barrier() : lanes::barrier(); }

  // This may be the first call, since it reaches other blocks only after its barrier.
  TS_DEVICE Extremes<u32> extremes(Extremes<u32> own) {
    using namespace lanes;
    turn_ ^= 1;
    own = block_extremes(own, shared_.warp_extremes[turn_]);
    if (blocks_ == 1) return own;
    if (thread_index() == 0) shared_.block_extremes[turn_] = own;
    cluster_barrier();
    if (lane_index() < blocks_) own = *in_cluster_block(shared_.block_extremes + turn_, lane_index());
    return {warp_min(own.low), warp_max(own.high)};
  }

  // The sum of `value` over all earlier threads, and over all.
  TS_DEVICE lanes::WideSums sums(u64 value) {
    using namespace lanes;
    turn_ ^= 1;
    const u64 through = warp_inclusive_wide_sum(value);
    if (lane_index() == kLanes - 1) shared_.warp_sums[turn_][warp_index()] = through;
    lanes::barrier();
    const WideSums warps = add_up(shared_.warp_sums[turn_], block_threads() / kLanes, warp_index());
    const u64 before = through - value + warps.before;
    if (blocks_ == 1) return {before, warps.total};
    if (thread_index() < blocks_) in_cluster_block(shared_.block_sums[turn_], thread_index())[rank_] = warps.total;
    cluster_barrier();
    const WideSums all = add_up(shared_.block_sums[turn_], blocks_, rank_);
    return {before + all.before, all.total};
  }

 private:
  TS_DEVICE static lanes::WideSums add_up(const u64* parts, int count, int own) {
    const u64 part = lanes::lane_index() < count ? parts[lanes::lane_index()] : 0;
    return {warp_total(lanes::lane_index() < own ? part : 0), warp_total(part)};
  }

  Shared& shared_;
  int blocks_;
  int rank_;
  int turn_ = 0;
};

}  // namespace ts::gpu
