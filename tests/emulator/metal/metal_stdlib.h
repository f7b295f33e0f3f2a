// As much of Metal's standard library as the generated MSL uses, on the emulator's fibers. Every access to a
// buffer or an array is checked against its bounds.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "emulator/scheduler.h"

namespace metal {

using uint = unsigned int;
using ushort = unsigned short;
using Site = std::source_location;

struct uint3 {
  uint x, y, z;
};

struct Binding {
  std::span<uint> words;
  // Of the words that the dispatch has touched.
  std::size_t first = SIZE_MAX;
  std::size_t end = 0;
};

// What a dispatch has bound, and whether it has kept within that.
struct Bindings {
  Binding buffers[5];
  void* constants;
  uint function_constants[2];
  uint lanes;
  const char* overrun;
};
inline Bindings bound;

struct EmulatedKernel {
  const char* name;
  void (*run)();
};
// Each generated file adds its own.
bool add_kernel(EmulatedKernel kernel);

[[gnu::cold]] inline std::size_t overrun(const char* what) {
  bound.overrun = what;
  return 0;
}

template <class T, int kSize>
struct array {
  template <class Index>
  [[gnu::always_inline]] T& operator[](Index index) {
    return items[static_cast<uint>(index) < kSize ? index : overrun("an array")];
  }
  template <class Index>
  [[gnu::always_inline]] const T& operator[](Index index) const {
    return const_cast<array&>(*this)[index];
  }
  T items[kSize];
};

template <class T>
struct atomic {
  T value;
};
using atomic_uint = atomic<uint>;

// Stands for `uint device*`.
struct DevicePointer {
  DevicePointer operator+(uint distance) const { return {binding, at + distance}; }
  uint& operator*() const {
    static uint elsewhere[1];
    if (at >= binding->words.size()) return elsewhere[overrun("a binding")];
    if (at < binding->first) binding->first = at;
    if (at >= binding->end) binding->end = at + 1;
    return binding->words[at];
  }
  explicit operator atomic_uint*() const { return reinterpret_cast<atomic_uint*>(&**this); }

  Binding* binding;
  std::size_t at = 0;
};

template <class T>
T min(T a, T b) {
  return b < a ? b : a;
}
template <class T>
T max(T a, T b) {
  return a < b ? b : a;
}
template <class T>
T clamp(T value, T low, T high) {
  return min(max(value, low), high);
}
inline float abs(float value) { return value < 0 ? -value : value; }
template <class T>
T select(T if_false, T if_true, bool condition) {
  return condition ? if_true : if_false;
}
inline uint mulhi(uint a, uint b) { return static_cast<uint>(1ULL * a * b >> 32); }
inline uint clz(uint value) { return std::countl_zero(value); }
inline uint ctz(uint value) { return std::countr_zero(value); }
inline uint popcount(uint value) { return std::popcount(value); }
template <class To, class From>
To as_type(From from) {
  return std::bit_cast<To>(from);
}

// One fiber runs at a time.
enum memory_order { memory_order_relaxed };
inline uint atomic_load_explicit(atomic_uint* word, memory_order) { return word->value; }
inline void atomic_store_explicit(atomic_uint* word, uint value, memory_order) { word->value = value; }
inline uint atomic_fetch_add_explicit(atomic_uint* word, uint value, memory_order) {
  return std::exchange(word->value, word->value + value);
}
inline uint atomic_fetch_and_explicit(atomic_uint* word, uint value, memory_order) {
  return std::exchange(word->value, word->value & value);
}
inline uint atomic_fetch_or_explicit(atomic_uint* word, uint value, memory_order) {
  return std::exchange(word->value, word->value | value);
}

enum class mem_flags { mem_threadgroup };
inline void threadgroup_barrier(mem_flags, const Site& site = Site::current()) {
  ts::emulator::meet_block(false, site);
}

// simd_sum and simd_max are left out, so that no kernel can use them: see group_reduce() in the shaders.
inline uint simd_shuffle(uint value, ushort lane, const Site& site = Site::current()) {
  return ts::emulator::meet_warp(value, site).values[lane < bound.lanes ? lane : overrun("a SIMD group")];
}

}  // namespace metal
