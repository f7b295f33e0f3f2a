// Scans one short stretch of a row. Sums use 16-byte vectors on every instruction set, so that floats round
// alike everywhere; memory, not arithmetic, bounds them.
#pragma once

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "backend/backend.h"
#include "backend/cpu/tuning.h"

namespace ts::cpu {

// Which of two NaNs a sum keeps is up to the compiler, and so could differ between the ways that threads
// share.
template <class Value>
Value with_plain_nan(Value sum) {
  if constexpr (std::is_floating_point_v<Value>)
    return std::isnan(sum) ? std::numeric_limits<Value>::quiet_NaN() : sum;
  return sum;
}

template <class Lane>
class VectorScan {
  using Vector [[gnu::vector_size(16)]] = Lane;
  using Bits = decltype(Vector{} == Vector{});
  static constexpr int kLanes = 16 / sizeof(Lane);
  using Lanes = std::make_integer_sequence<int, kLanes>;

 public:
  // Returns the total. Writes nothing if `out` is null.
  static Lane run(const void* input, void* out, i64 count, Lane before, bool exclusive) {
    const Vector base = all(before);
    Vector running = all(kIdentity);
    i64 i = 0;
    for (; i + kLanes <= count; i += kLanes) {
      // The hardware's own prefetch stops at the end of each small page.
      __builtin_prefetch(static_cast<const char*>(input) + i * sizeof(Lane) + tuning::kScanPrefetchBytes, 0,
                         2);
      Vector local;
      std::memcpy(&local, static_cast<const Lane*>(input) + i, sizeof local);
      local = prefix<1>(local);
      if (out != nullptr) {
        const Vector result = base + (running + (exclusive ? shifted<1>(local, Lanes{}) : local));
        std::memcpy(static_cast<Lane*>(out) + i, &result, sizeof result);
      }
      running += all(local[kLanes - 1]);
    }
    Lane total = running[0];
    for (; i < count; ++i) {
      Lane value;
      std::memcpy(&value, static_cast<const Lane*>(input) + i, sizeof value);
      const Lane earlier = std::exchange(total, static_cast<Lane>(total + value));
      value = static_cast<Lane>(before + (exclusive ? earlier : total));
      if (out != nullptr) std::memcpy(static_cast<Lane*>(out) + i, &value, sizeof value);
    }
    if constexpr (std::is_floating_point_v<Lane>) {
      if (out != nullptr && std::isunordered(before, total)) [[unlikely]]
        make_nans_plain(out, count);
    }
    return total;
  }

 private:
  static void make_nans_plain(void* sums, i64 count) {
    for (Lane* sum = static_cast<Lane*>(sums); count-- > 0; ++sum) {
      Lane value;
      std::memcpy(&value, sum, sizeof value);
      value = with_plain_nan(value);
      std::memcpy(sum, &value, sizeof value);
    }
  }

  static constexpr Lane kIdentity = -Lane{0};

  template <int... kIndices>
  static Vector filled(Lane value, std::integer_sequence<int, kIndices...> /*lanes*/) {
    return Vector{(static_cast<void>(kIndices), value)...};
  }
  static Vector all(Lane value) { return filled(value, Lanes{}); }

  template <int kBy, int... kIndices>
  static Vector shifted(Vector vector, std::integer_sequence<int, kIndices...> /*lanes*/) {
    // Shifting in zeros takes one instruction everywhere; the identity's sign is added afterwards.
    const Bits moved =
        __builtin_shufflevector(Bits{}, std::bit_cast<Bits>(vector), (kLanes + kIndices - kBy)...);
    return std::bit_cast<Vector>(moved |
                                 std::bit_cast<Bits>(Vector{(kIndices < kBy ? kIdentity : Lane{0})...}));
  }

  template <int kBy>
  static Vector prefix(Vector vector) {
    if constexpr (kBy < kLanes) return prefix<2 * kBy>(shifted<kBy>(vector, Lanes{}) + vector);
    return vector;
  }
};

// For up to kScanGroup elements. Returns their total, and writes nothing if `out` is null.
template <class Raw, class Arithmetic, class Value = typename Arithmetic::Value>
Value scan_group(const Scan& job, const Arithmetic& arithmetic, const Raw* input, Raw* out, i64 count,
                 Value before) {
  const i64 input_step = job.step.of[Scan::kInput];
  const i64 out_step = job.step.of[Scan::kOut];
  const bool exclusive = job.exclusive;
  if constexpr (std::is_arithmetic_v<Value>) {
    using Lane = std::conditional_t<std::is_integral_v<Value>, Raw, Value>;
    if (sizeof(Lane) == sizeof(Raw) && input_step == 1 && out_step == 1)
      return VectorScan<Lane>::run(input, out, count, static_cast<Lane>(before), exclusive);
    Value values[tuning::kScanGroup];
    for (i64 i = 0; i < count; ++i) values[i] = arithmetic.read(input[i * input_step]);
    const Value total = VectorScan<Value>::run(values, values, count, before, exclusive);
    for (i64 i = 0; out != nullptr && i < count; ++i)
      out[i * out_step] = static_cast<Raw>(arithmetic.written(values[i]));
    return total;
  } else {
    // Taking the least of anything twice changes nothing, so the total may include `before`.
    for (i64 i = 0; i < count; ++i) {
      const Value earlier = before;
      const Value value = arithmetic.read(input[i * input_step]);
      if (value.key < before.key) [[unlikely]]
        before = value;
      if (out != nullptr) out[i * out_step] = static_cast<Raw>(exclusive ? earlier.bits : before.bits);
    }
    return before;
  }
}

}  // namespace ts::cpu
