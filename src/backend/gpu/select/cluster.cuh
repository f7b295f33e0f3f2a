// The blocks of a thread block cluster, which may be just one. Reaching another block's shared memory is
// slow, so the first block, the leader, makes the decisions, and the others only report to it.
#pragma once

#include "backend/gpu/lanes/lanes.cuh"

namespace ts::gpu {

struct Cluster {
  static constexpr int kMaxBlocks = 16;

  int blocks = 1;
  int rank = 0;

  [[nodiscard]] TS_DEVICE bool is_leader() const { return rank == 0; }
  TS_DEVICE void barrier() const { blocks > 1 ? lanes::cluster_barrier() : lanes::barrier(); }

  // The same shared memory in the leader.
  template <class T>
  [[nodiscard]] TS_DEVICE T* in_leader(T* own) const {
    return lanes::in_cluster_block(own, 0);
  }

  // Gives every thread the `value` of the leader's threads. A cluster barrier must lie between two calls that
  // use one `slot`, which is in shared memory.
  template <class T>
  TS_DEVICE T broadcast(const T& value, T& slot) const {
    if (blocks == 1) return value;
    if (is_leader() && lanes::thread_index() < blocks)
      *lanes::in_cluster_block(&slot, lanes::thread_index()) = value;
    lanes::cluster_barrier();
    return slot;
  }
};

}  // namespace ts::gpu
