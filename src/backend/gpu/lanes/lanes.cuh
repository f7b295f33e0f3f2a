// The lane layer: all that a kernel knows of the hardware. Each platform's header supplies, in ts::lanes:
//
//   kLanes, Mask                                  the width of a warp, and a bit for each of its lanes
//   thread_index, block_threads, block_index      one-dimensional grids only
//   shuffle, shuffle_xor, ballot                  every lane of the warp must take part
//   warp_sync, barrier                            these order shared memory too
//   barrier_any, barrier_count                    barriers that also take a vote
//   shared_memory                                 the block's dynamic shared memory, 16-byte aligned
//   atomic_add, atomic_min, atomic_max
//   fence, pause, await_other_block               for waiting on a block that is known to have started
//   follow_earlier_kernel                         comes first in a kernel whose launch is chained
//   fail_assertion                                prints a message and stops the kernel, in any build
//   popcount, leading_zeros, trailing_zeros, hidden_one, prefetch
//
// A TS_HAS_ macro says that the platform has a faster form of a function whose portable form is below.
// Kernels call a power-of-two group of threads that works on one row a "team".
// Host code must not read kLanes: one HIP binary serves targets of both widths.
#pragma once

#include <cmath>

#include "core/narrow_float.h"

#if defined(TS_EMULATED_LANES)
#include "emulator/lanes.h"
#elif defined(__HIP__)
#include "backend/gpu/lanes/hip.cuh"
#else
#include "backend/gpu/lanes/cuda.cuh"
#endif

namespace ts::lanes {

inline constexpr int kMinLanes = 32;
inline constexpr int kMaxLanes = 64;
inline constexpr int kMaxWarps = 1024 / kMinLanes;

TS_DEVICE int lane_index() { return thread_index() & (kLanes - 1); }
TS_DEVICE int warp_index() { return static_cast<int>(static_cast<u32>(thread_index()) / kLanes); }
TS_DEVICE Mask lanes_below() { return (Mask{1} << lane_index()) - 1; }

template <class Combine>
TS_DEVICE u32 butterfly(u32 value, Combine combine) {
  TS_UNROLL
  for (int distance = kLanes / 2; distance > 0; distance /= 2)
    value = combine(value, shuffle_xor(value, distance));
  return value;
}

#ifndef TS_HAS_WARP_REDUCE
TS_DEVICE u32 warp_min(u32 value) {
  return butterfly(value, [](u32 a, u32 b) { return lesser(a, b); });
}
TS_DEVICE u32 warp_max(u32 value) {
  return butterfly(value, [](u32 a, u32 b) { return greater(a, b); });
}
TS_DEVICE u32 warp_sum(u32 value) {
  return butterfly(value, [](u32 a, u32 b) { return a + b; });
}
#endif

#ifndef TS_HAS_WARP_SCAN
TS_DEVICE u32 warp_inclusive_sum(u32 sum) {
  TS_UNROLL
  for (int distance = 1; distance < kLanes; distance *= 2) {
    const u32 earlier = shuffle(sum, (lane_index() - distance) & (kLanes - 1));
    if (lane_index() >= distance) sum += earlier;
  }
  return sum;
}
#endif

#ifndef TS_HAS_LESSER_OR_GREATER
TS_DEVICE u32 lesser_or_greater(u32 own, u32 other, bool wants_lesser) {
  return (other < own) == wants_lesser ? other : own;
}
#endif

#ifndef TS_HAS_QUICK_FLOAT64
// A number below 2^51, in the type that is cheapest to compare and to add.
using Wide = u64;
TS_DEVICE Wide as_wide(u64 bits) { return bits; }
TS_DEVICE u64 bits_of(Wide number) { return number; }
#endif

#ifndef TS_HAS_COMPILER_HINTS
// Hides where a value came from, so that what follows from it is computed afresh, not kept in registers.
template <class T>
TS_DEVICE T opaque(T value) {
  return value;
}

template <class T>
TS_DEVICE T* in_global_memory(T* address) {
  return address;
}

template <class T>
TS_DEVICE T* in_shared_memory(T* address) {
  return address;
}
#endif

#ifndef TS_HAS_LOAD_ONCE
// For 4, 8, 16 or 32 bytes that will not be needed again, and so need not push other data out of the cache.
template <class T>
TS_DEVICE T load_once(const T* from) {
  return *from;
}
#endif

#ifndef TS_HAS_ASYNC_COPY
// For words of 4, 8 or 16 bytes. The calling thread may read the copy after finish_copies().
template <class Word>
TS_DEVICE void start_copy(Word* to_shared, const Word* from_global) {
  *to_shared = *from_global;
}
TS_DEVICE void finish_copies() {}
#endif

#ifndef TS_HAS_CLUSTERS
// A barrier for all blocks of a thread block cluster. It orders their shared and global memory.
TS_DEVICE void cluster_barrier() { barrier(); }

// The same place in the shared memory of a block of this cluster, which has started and not yet ended.
template <class T>
TS_DEVICE T* in_cluster_block(T* own, int /*block*/) {
  return own;
}
#endif

#ifndef TS_HAS_FALLBACK_REPORTS
// Says that the data forced a slower method. Only the emulator reports it: on a GPU it costs nothing.
TS_DEVICE void report_fallback(const char* /*method*/) {}
#endif

#ifndef TS_HAS_QUICK_ARITHMETIC
// May be off in the last few bits.
TS_DEVICE float rough_quotient(float a, float b) { return a / b; }
// Within 5e-7.
TS_DEVICE float rough_sigmoid(float x) { return 1 / (1 + expf(-x)); }
#endif

#ifndef TS_HAS_FLOAT16
TS_DEVICE float widen_float16(u32 bits) { return NarrowFloat{16, 10, 0x7c00, true}.widen(bits); }
#endif

#ifndef TS_HAS_MATCH
// The lanes that have this lane's `value`, which fits kBits bits.
template <int kBits>
TS_DEVICE Mask match(u32 value) {
  Mask peers = ~Mask{0};
  TS_UNROLL
  for (int bit = 0; bit < kBits; ++bit) {
    const bool set = (value >> bit & 1) != 0;
    const Mask with_bit = ballot(set);
    peers &= set ? with_bit : ~with_bit;
  }
  return peers;
}
#endif

TS_DEVICE u64 warp_min(u64 value) {
  const u32 high = warp_min(static_cast<u32>(value >> 32));
  return u64{high} << 32 | warp_min(value >> 32 == high ? static_cast<u32>(value) : ~0U);
}

TS_DEVICE u64 warp_max(u64 value) { return ~warp_min(~value); }

template <class Key>
TS_DEVICE Key shuffle_xor_key(Key key, int mask) {
  Key other = shuffle_xor(static_cast<u32>(key), mask);
  if constexpr (sizeof(Key) == 8)
    other |= static_cast<Key>(shuffle_xor(static_cast<u32>(key >> 32), mask)) << 32;
  return other;
}

TS_DEVICE u32 bits_of(float number) {
  u32 bits;
  __builtin_memcpy(&bits, &number, sizeof bits);
  return bits;
}

// The least value among each `team` neighbouring lanes; a power of two.
template <class Word>
TS_DEVICE Word team_min(Word value, int team) {
  if (team == kLanes) return warp_min(value);
  for (int distance = team / 2; distance > 0; distance /= 2)
    value = lesser(value, shuffle_xor_key(value, distance));
  return value;
}

struct WideSums {
  u64 before;
  u64 total;
};

// The exclusive prefix sum and the total, over each `team` neighbouring lanes.
TS_DEVICE WideSums team_sums(u64 value, int team) {
  WideSums sums = {0, value};
  for (int distance = 1; distance < team; distance *= 2) {
    const u64 other = shuffle_xor(static_cast<u32>(sums.total), distance) |
                      static_cast<u64>(shuffle_xor(static_cast<u32>(sums.total >> 32), distance)) << 32;
    sums = {sums.before + ((lane_index() & distance) != 0 ? other : 0), sums.total + other};
  }
  return sums;
}

TS_DEVICE u64 shuffle_wide(u64 value, int lane) {
  return u64{shuffle(static_cast<u32>(value >> 32), lane)} << 32 | shuffle(static_cast<u32>(value), lane);
}

// Three 32-bit scans of 24 bits each, so that none can overflow.
TS_DEVICE u64 warp_inclusive_wide_sum(u64 value) {
  constexpr u32 kPart = (1U << 24) - 1;
  const u64 low = warp_inclusive_sum(static_cast<u32>(value) & kPart);
  const u64 middle = warp_inclusive_sum(static_cast<u32>(value >> 24) & kPart);
  return low + (middle << 24) + (u64{warp_inclusive_sum(static_cast<u32>(value >> 48))} << 48);
}

// For values whose sum is below 2^56.
TS_DEVICE u64 warp_wide_sum(u64 value) {
  return warp_sum(static_cast<u32>(value) & 0xffffff) + (u64{warp_sum(static_cast<u32>(value >> 24))} << 24);
}

// A word that another block of the same kernel writes.
template <class Word>
TS_DEVICE Word load_published(const Word* word) {
  return *static_cast<const volatile Word*>(word);
}

TS_DEVICE void publish(u64* word, u64 value) { *static_cast<volatile u64*>(word) = value; }

// Moves four words with one instruction.
struct alignas(16) Quad {
  u32 word[4];
};

// The distance to the next 16-byte boundary.
TS_DEVICE int bytes_to_quad(const void* address) {
  return static_cast<int>(-reinterpret_cast<std::uintptr_t>(address) % sizeof(Quad));
}

TS_DEVICE void load_quad(u32* to, const u32* from) {
  const Quad quad = *reinterpret_cast<const Quad*>(from);
  TS_UNROLL
  for (int i = 0; i < 4; ++i) to[i] = quad.word[i];
}

TS_DEVICE void store_quad(u32* to, const u32* from) {
  *reinterpret_cast<Quad*>(to) = Quad{{from[0], from[1], from[2], from[3]}};
}

}  // namespace ts::lanes

namespace ts::gpu {

// Keeping an index as a byte offset saves a multiplication at each use.
template <class T>
TS_DEVICE T& at_offset(T* array, u32 bytes) {
  using Byte = std::conditional_t<std::is_const_v<T>, const char, char>;
  return *reinterpret_cast<T*>(reinterpret_cast<Byte*>(array) + bytes);
}

template <class Key>
TS_DEVICE int bit_length(Key value) {
  return value == 0 ? 0 : 8 * static_cast<int>(sizeof(Key)) - lanes::leading_zeros(value);
}

}  // namespace ts::gpu
