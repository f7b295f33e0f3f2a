#pragma once

#include "backend/gpu/lanes/lanes.cuh"

namespace ts::gpu {

// A 64-bit sum in shared memory, which has only 32-bit atomics everywhere.
struct alignas(8) Bin {
  u32 low;
  u32 high;

  TS_DEVICE static Bin of(u64 value) { return {static_cast<u32>(value), static_cast<u32>(value >> 32)}; }
  [[nodiscard]] TS_DEVICE u64 value() const { return u64{high} << 32 | low; }

  TS_DEVICE void add(u64 amount) {
    const auto [own_low, own_high] = of(amount);
    const u32 carried = own_high + (lanes::atomic_add(&low, own_low) + own_low < own_low ? 1 : 0);
    if (carried != 0) lanes::atomic_add(&high, carried);
  }
};

}  // namespace ts::gpu
