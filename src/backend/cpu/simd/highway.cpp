// Compiles the kernels once for each instruction set: Highway includes this file again per target.
// The build sets TS_TARGETS. The kernels need vectors whose width is known at compile time.
#define HWY_DISABLED_TARGETS (~(TS_TARGETS | HWY_STATIC_FALLBACKS))
#define HWY_STATIC_FALLBACKS (HWY_EMU128 | HWY_SCALAR)

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "backend/cpu/simd/kernels.h"
#include "core/sorting_network.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/highway.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#if HWY_TARGET & TS_TARGETS
HWY_BEFORE_NAMESPACE();
namespace ts::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;
constexpr int kVectorBytes = HWY_MAX_BYTES;

// clang-format off
#include "backend/cpu/simd/loops-inl.h"
#include "backend/cpu/simd/shuffles-inl.h"
#include "backend/cpu/simd/words-inl.h"
#include "backend/cpu/simd/compress-inl.h"
#include "backend/cpu/simd/partition-inl.h"
// clang-format on

constexpr Kernels kKernels = make_kernels(HWY_TARGET == HWY_AVX3   ? "avx512"
                                          : HWY_TARGET == HWY_AVX2 ? "avx2"
                                          : HWY_TARGET == HWY_SSE4 ? "sse4"
                                          : HWY_TARGET == HWY_WASM ? "wasm"
                                                                   : "neon");

}  // namespace ts::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
std::vector<const ts::cpu::Kernels*> ts::cpu::vector_kernels() {
  std::vector<const Kernels*> usable;
  [[maybe_unused]] const auto offer = [&, supported = int64_t{HWY_SUPPORTED_TARGETS}](
                                          int64_t target, const Kernels& kernels) {
    if ((supported & target) != 0) usable.push_back(&kernels);
  };
#if HWY_TARGETS & HWY_AVX3
  offer(HWY_AVX3, N_AVX3::kKernels);
#endif
#if HWY_TARGETS & HWY_AVX2
  offer(HWY_AVX2, N_AVX2::kKernels);
#endif
#if HWY_TARGETS & HWY_SSE4
  offer(HWY_SSE4, N_SSE4::kKernels);
#endif
#if HWY_TARGETS & HWY_NEON
  offer(HWY_NEON, N_NEON::kKernels);
#endif
#if HWY_TARGETS & HWY_WASM
  offer(HWY_WASM, N_WASM::kKernels);
#endif
  return usable;
}
#endif
