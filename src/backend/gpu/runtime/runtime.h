// The host's side of the lane layer: devices, memory and launches. Every failure throws.
#pragma once

#include <optional>
#include <string>

#include "backend/backend.h"

namespace ts::gpu {

struct DeviceLimits {
  int multiprocessors;
  size_t shared_bytes;  // The most that one block may have.
  i64 grid_threads;     // The most that one launch may have.
};

namespace runtime {

// Throws the reason if there is no usable device.
int device_count();
std::string describe(int device);
DeviceLimits limits(int device);
// The most blocks in a thread block cluster, which run at once and reach each other's shared memory: 1 to 16.
int cluster_blocks(int device);
int current_device();
// Makes a device current. What it returns lets leave_device() put the thread back exactly as it was.
std::uintptr_t enter_device(int device);
void leave_device(std::uintptr_t previous) noexcept;
bool can_reach(const void* memory, int device);

// These act on the current device.
void* acquire(size_t bytes, int device, void* stream);
void release(void* memory, void* stream);
void* allocate(size_t bytes, int device_type);
void free(void* memory, int device_type);
void copy(void* to, const void* from, size_t bytes, Direction direction, void* stream);
void fill_with_ones(void* memory, size_t bytes, void* stream);
bool is_capturing(void* stream);
void wait(void* stream);
void order_streams(void* earlier, void* later);

// A kernel takes two arguments: a struct, and the number of its launch's first block.
struct Launch {
  const void* kernel;
  void (*call)(const void* kernel, const void* arguments, i64 first_block);  // For the emulator.
  const void* arguments;
  i64 first_block;
  i64 blocks;
  int threads;
  size_t shared_bytes;
  const Queue& queue;
  bool chained;  // Programmatic dependent launch: it may start before the previous kernel ends.
  int cluster_blocks;
};
void launch(const Launch& launch);

}  // namespace runtime

// Makes a device current, and restores the caller's.
class OnDevice {
 public:
  explicit OnDevice(int device) {
    if (device != runtime::current_device()) previous_ = runtime::enter_device(device);
  }
  ~OnDevice() {
    if (previous_) runtime::leave_device(*previous_);
  }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;

 private:
  std::optional<std::uintptr_t> previous_;
};

}  // namespace ts::gpu
