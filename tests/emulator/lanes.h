// The lane layer on the host: every thread is a fiber, and every collective a meeting point.
#pragma once

#include <bit>
#include <source_location>

#include "emulator/scheduler.h"

#define TS_DEVICE inline
#define TS_DEVICE_COLD inline
#define TS_ARGUMENT const
#define TS_KERNEL(threads, blocks) void

namespace ts::lanes {

inline constexpr int kLanes = TS_EMULATED_LANES;
using Mask = std::conditional_t<kLanes == 64, u64, u32>;
using Site = std::source_location;

inline int thread_index() { return emulator::running.thread; }
inline int block_threads() { return emulator::running.threads; }
inline u32 block_index() { return emulator::running.block; }
inline void follow_earlier_kernel() {}
inline char* shared_memory() { return emulator::running.shared; }

inline u32 shuffle(u32 value, int lane, Site site = Site::current()) {
  return emulator::meet_warp(value, site).values[lane & (kLanes - 1)];
}
inline u32 shuffle_xor(u32 value, int mask, Site site = Site::current()) {
  return shuffle(value, thread_index() ^ mask, site);
}
inline Mask ballot(bool vote, Site site = Site::current()) {
  return static_cast<Mask>(emulator::meet_warp(vote, site).votes);
}

inline void warp_sync(Site site = Site::current()) { emulator::meet_warp(0, site); }
inline int barrier_count(bool vote, Site site = Site::current()) { return emulator::meet_block(vote, site); }
inline bool barrier_any(bool vote, Site site = Site::current()) { return barrier_count(vote, site) != 0; }
inline void barrier(Site site = Site::current()) { barrier_any(false, site); }

#define TS_HAS_CLUSTERS
inline void cluster_barrier(Site site = Site::current()) { emulator::meet_cluster(site); }
template <class T>
T* in_cluster_block(T* own, int block) {
  return reinterpret_cast<T*>(emulator::shared_memory_of(block) +
                              (reinterpret_cast<const char*>(own) - shared_memory()));
}

// One fiber runs at a time, so plain updates are atomic. Their order varies with the seed.
inline u32 atomic_add(u32* counter, u32 amount) { return (*counter += amount) - amount; }
inline void atomic_add(u64* counter, u64 amount) { *counter += amount; }
inline void atomic_max(u32* greatest, u32 value) { *greatest = greater(*greatest, value); }
inline void atomic_min(u64* least, u64 value) { *least = lesser(*least, value); }

inline void fail_assertion(const char* message) { emulator::running.failed_assertion = message; }

#define TS_HAS_FALLBACK_REPORTS
inline void report_fallback(const char* method) { emulator::note_fallback(method); }

inline void fence() {}
inline void pause(int /*nanoseconds*/) {}
inline void await_other_block(int /*nanoseconds*/, Site site = Site::current()) {
  emulator::wait_for_other_block(site);
}

inline void prefetch(const void* /*address*/) {}
inline u32 hidden_one() { return 1; }

inline int popcount(Mask mask) { return std::popcount(mask); }
inline int leading_zeros(u32 value) { return std::countl_zero(value); }
inline int leading_zeros(u64 value) { return std::countl_zero(value); }
inline int trailing_zeros(u32 value) { return std::countr_zero(value); }
inline int trailing_zeros(u64 value) { return std::countr_zero(value); }

}  // namespace ts::lanes
