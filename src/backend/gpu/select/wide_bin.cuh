// 64-bit sums in shared memory, which has only 32-bit atomics everywhere.
#pragma once

#include "backend/gpu/lanes/lanes.cuh"

namespace ts::gpu {

TS_DEVICE void add_to_halves(u32* low, u32* high, u64 amount) {
  const auto own_low = static_cast<u32>(amount);
  const u32 carried =
      static_cast<u32>(amount >> 32) + (lanes::atomic_add(low, own_low) + own_low < own_low ? 1 : 0);
  if (carried != 0) lanes::atomic_add(high, carried);
}

struct alignas(8) Bin {
  u32 low;
  u32 high;

  TS_DEVICE static Bin of(u64 value) { return {static_cast<u32>(value), static_cast<u32>(value >> 32)}; }
  [[nodiscard]] TS_DEVICE u64 value() const { return u64{high} << 32 | low; }

  TS_DEVICE void add(u64 amount) { add_to_halves(&low, &high, amount); }
};

}  // namespace ts::gpu
