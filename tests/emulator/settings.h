// What a test may change about the emulated device.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ts::emulator {

struct Settings {
  int multiprocessors = 2;
  std::size_t shared_bytes = 227 << 10;
  std::int64_t grid_threads = std::int64_t{1} << 32;
  std::size_t memory_bytes = std::size_t{1} << 40;
  bool lanes_in_order = false;  // As hardware tends to serve them; otherwise the seed decides.
  std::uint64_t seed = 1;
  bool is_capturing = false;  // Kernels still run at once, and a failed assertion fails the call.
  int cluster_blocks = 4;     // With 32 lanes. The 64-lane device has no clusters.
};

using Configure = void(const Settings& settings);
inline constexpr char kConfigureSymbol[] = "tensorsort_emulator_configure";

}  // namespace ts::emulator

extern "C" [[gnu::visibility("default")]] ts::emulator::Configure tensorsort_emulator_configure;
