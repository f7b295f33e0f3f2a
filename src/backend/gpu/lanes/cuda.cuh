// The lane layer on NVIDIA GPUs.
#pragma once

#include <cuda_runtime.h>

#include "core/base.h"

// What assert() calls. <cassert> declares it only without NDEBUG.
#ifdef NDEBUG
extern "C" __host__ __device__ void __assert_fail(const char*, const char*, unsigned int,
                                                  const char*) noexcept;
#else
#include <cassert>
#endif

#define TS_DEVICE __device__ __forceinline__
#define TS_DEVICE_COLD __device__ __noinline__
// Lets a kernel index its argument without copying it to local memory.
#define TS_ARGUMENT const __grid_constant__

// Multiprocessors differ in how many threads they hold, and ptxas warns when asked for more.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
#define TS_RESIDENT_THREADS 2048
#else
#define TS_RESIDENT_THREADS 1024
#endif
// `blocks` is how many should fit on one multiprocessor; it caps the registers.
#define TS_KERNEL(threads, blocks) \
  __global__ void __launch_bounds__(threads, ts::lesser<int>(blocks, TS_RESIDENT_THREADS / (threads)))

namespace ts::lanes {

inline constexpr int kLanes = 32;
using Mask = u32;
inline constexpr Mask kWholeWarp = ~0U;

TS_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
TS_DEVICE int block_threads() { return static_cast<int>(blockDim.x); }
TS_DEVICE u32 block_index() { return blockIdx.x; }

// Lets the next kernel be set up meanwhile, and waits for the results of the one before.
TS_DEVICE void follow_earlier_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents; griddepcontrol.wait;" : : : "memory");
#endif
}

TS_DEVICE u32 shuffle(u32 value, int lane) { return __shfl_sync(kWholeWarp, value, lane); }
TS_DEVICE u32 shuffle_xor(u32 value, int mask) { return __shfl_xor_sync(kWholeWarp, value, mask); }
TS_DEVICE Mask ballot(bool vote) { return __ballot_sync(kWholeWarp, vote); }

TS_DEVICE void warp_sync() { __syncwarp(); }
TS_DEVICE void barrier() { __syncthreads(); }
TS_DEVICE bool barrier_any(bool vote) { return __syncthreads_or(vote) != 0; }
TS_DEVICE int barrier_count(bool vote) { return __syncthreads_count(vote); }

TS_DEVICE char* shared_memory() {
  extern __shared__ __align__(16) char dynamic_shared[];
  return dynamic_shared;
}

TS_DEVICE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" : : "l"(address)); }

TS_DEVICE u32 atomic_add(u32* counter, u32 amount) { return atomicAdd(counter, amount); }
TS_DEVICE void atomic_add(u64* counter, u64 amount) {
  atomicAdd(reinterpret_cast<unsigned long long*>(counter), amount);
}
TS_DEVICE void atomic_max(u32* greatest, u32 value) { atomicMax(greatest, value); }
TS_DEVICE void atomic_min(u64* least, u64 value) {
  atomicMin(reinterpret_cast<unsigned long long*>(least), value);
}

TS_DEVICE void fail_assertion([[maybe_unused]] const char* message) {
#ifdef __CUDA_ARCH__
  __assert_fail(message, "tensorsort", 0, "validate");
#endif
}

TS_DEVICE void fence() { __threadfence(); }
TS_DEVICE void pause(int nanoseconds) { __nanosleep(nanoseconds); }
TS_DEVICE void await_other_block(int nanoseconds) { pause(nanoseconds); }

// A 1 that the compiler cannot see. Integer comparisons and logic run at half rate on one unit; multiplying
// by this moves an addition or a copy to the multiplier, which is otherwise idle.
TS_DEVICE u32 hidden_one() { return blockDim.y; }

#define TS_HAS_COMPILER_HINTS
template <class T>
TS_DEVICE T opaque(T value) {
  if constexpr (sizeof(T) == 8) {
    asm volatile("" : "+l"(value));
  } else {
    asm volatile("" : "+r"(value));
  }
  return value;
}

template <class T>
TS_DEVICE T* in_global_memory(T* address) {
  __builtin_assume(__isGlobal(address));
  return address;
}

template <class T>
TS_DEVICE T* in_shared_memory(T* address) {
  __builtin_assume(__isShared(address));
  return address;
}

#define TS_HAS_LOAD_ONCE
template <class T>
TS_DEVICE T load_once(const T* from) {
  using Part = std::conditional_t<sizeof(T) == 4, u32, std::conditional_t<sizeof(T) == 8, uint2, uint4>>;
  Part parts[sizeof(T) / sizeof(Part)];
  TS_UNROLL
  for (size_t i = 0; i < sizeof(T) / sizeof(Part); ++i)
    parts[i] = __ldcs(reinterpret_cast<const Part*>(from) + i);
  T whole;
  __builtin_memcpy(&whole, parts, sizeof(T));
  return whole;
}

// A comparison and a conditional copy on the multiplier, where the compiler would compute both and choose.
#define TS_HAS_LESSER_OR_GREATER
TS_DEVICE u32 lesser_or_greater(u32 own, u32 other, bool wants_lesser) {
  asm("{ .reg .pred take, wants_greater;"
      "  setp.eq.u32 wants_greater, %2, 0;"
      "  setp.lt.xor.u32 take, %1, %0, wants_greater;"
      "  @take mul.lo.u32 %0, %1, %3; }"
      : "+r"(own)
      : "r"(other), "r"(static_cast<u32>(wants_lesser)), "r"(hidden_one()));
  return own;
}

// Data-centre GPUs compare or add doubles in one instruction, on a unit that sorting leaves idle; others take
// 32 times as long. The bits of a small integer are a subnormal double, with the same order and sums.
#if __CUDA_ARCH__ == 700 || __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
#define TS_HAS_QUICK_FLOAT64
using Wide = double;
TS_DEVICE Wide as_wide(u64 bits) { return __longlong_as_double(static_cast<long long>(bits)); }
TS_DEVICE u64 bits_of(Wide number) { return __double_as_longlong(number); }
#endif

#if __CUDA_ARCH__ >= 800
#define TS_HAS_ASYNC_COPY
template <class Word>
TS_DEVICE void start_copy(Word* to_shared, const Word* from_global) {
  const auto to = static_cast<u32>(__cvta_generic_to_shared(to_shared));
  if constexpr (sizeof(Word) == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" : : "r"(to), "l"(from_global));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;"
                 :
                 : "r"(to), "l"(from_global), "n"(sizeof(Word)));
  }
}
TS_DEVICE void finish_copies() { asm volatile("cp.async.wait_all;" : : : "memory"); }
#endif

#if __CUDA_ARCH__ >= 900
#define TS_HAS_CLUSTERS
TS_DEVICE void cluster_barrier() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" : : : "memory");
}

template <class T>
TS_DEVICE T* in_cluster_block(T* own, int block) {
  return static_cast<T*>(__cluster_map_shared_rank(own, block));
}
#endif

#define TS_HAS_QUICK_ARITHMETIC
TS_DEVICE float rough_quotient(float a, float b) { return __fdividef(a, b); }
TS_DEVICE float rough_sigmoid(float x) {
  asm("mul.f32 %0, %0, -1.44269504; ex2.approx.ftz.f32 %0, %0; add.f32 %0, %0, 1.0; rcp.approx.ftz.f32 %0, "
      "%0;"
      : "+f"(x));
  return x;
}

#define TS_HAS_FLOAT16
TS_DEVICE float widen_float16(u32 bits) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(static_cast<u16>(bits)));
  return wide;
}

// The shuffle itself says whether its source lane exists.
#define TS_HAS_WARP_SCAN
TS_DEVICE u32 warp_inclusive_sum(u32 sum) {
  TS_UNROLL
  for (int distance = 1; distance < kLanes; distance *= 2) {
    asm volatile(
        "{ .reg .pred exists; .reg .u32 earlier;"
        "  shfl.sync.up.b32 earlier|exists, %0, %1, 0, 0xffffffff;"
        "  @exists add.u32 %0, %0, earlier; }"
        : "+r"(sum)
        : "r"(distance));
  }
  return sum;
}

#define TS_HAS_MATCH
template <int kBits>
TS_DEVICE Mask match(u32 value) {
  return __match_any_sync(kWholeWarp, value);
}

TS_DEVICE int popcount(Mask mask) { return __popc(mask); }
TS_DEVICE int leading_zeros(u32 value) { return __clz(static_cast<int>(value)); }
TS_DEVICE int leading_zeros(u64 value) { return __clzll(static_cast<long long>(value)); }
TS_DEVICE int trailing_zeros(u32 value) { return __ffs(static_cast<int>(value)) - 1; }
TS_DEVICE int trailing_zeros(u64 value) { return __ffsll(static_cast<long long>(value)) - 1; }

#if __CUDA_ARCH__ >= 800
#define TS_HAS_WARP_REDUCE
TS_DEVICE u32 warp_min(u32 value) { return __reduce_min_sync(kWholeWarp, value); }
TS_DEVICE u32 warp_max(u32 value) { return __reduce_max_sync(kWholeWarp, value); }
TS_DEVICE u32 warp_sum(u32 value) { return __reduce_add_sync(kWholeWarp, value); }
#endif

}  // namespace ts::lanes
