// The GPU runtime on the host. It is stricter than hardware: new memory holds noise, writes past either end
// of an allocation or of shared memory are caught, and a launch past the device's limits is refused.
#include "backend/gpu/runtime/runtime.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <set>
#include <vector>

#include "core/error.h"
#include "emulator/scheduler.h"
#include "emulator/settings.h"

namespace ts::gpu::runtime {
namespace {

constexpr int kLanes = TS_EMULATED_LANES;
constexpr int kMaxBlockThreads = 1024;

class GuardedMemory {
 public:
  explicit GuardedMemory(size_t bytes) : bytes_(bytes), storage_(new char[bytes + 2 * kGuardBytes]) {
    std::fill_n(storage_.get(), kGuardBytes, kGuard);
    std::fill_n(data() + bytes, kGuardBytes, kGuard);
  }

  [[nodiscard]] char* data() const { return storage_.get() + kGuardBytes; }
  [[nodiscard]] size_t size() const { return bytes_; }

  void poison(u64 noise) const {
    constexpr size_t kMaxPoisonedBytes = 64 << 20;  // The pages of a huge allocation stay untouched.
    const size_t bytes = lesser(bytes_, kMaxPoisonedBytes);
    for (size_t at = 0; at < bytes; at += sizeof noise) {
      noise = noise * 6364136223846793005 + 1442695040888963407;
      at + sizeof noise <= bytes ? std::memcpy(data() + at, &noise, sizeof noise)
                                 : std::memcpy(data() + at, &noise, bytes - at);
    }
  }

  void require_intact(const char* what) const {
    const auto intact = [](const char* guard) {
      return std::count(guard, guard + kGuardBytes, kGuard) == kGuardBytes;
    };
    if (!intact(storage_.get()) || !intact(data() + bytes_)) {
      fail(TS_ERROR_BACKEND, "a kernel wrote outside ", what, " of ", bytes_, " bytes");
    }
  }

 private:
  static constexpr i64 kGuardBytes = 1024;
  static constexpr char kGuard = 0x5a;

  size_t bytes_;
  std::unique_ptr<char[]> storage_;
};

struct Device {
  std::mutex mutex;
  emulator::Settings settings;
  std::mt19937_64 random{settings.seed};
  std::map<const char*, GuardedMemory> allocations;
  size_t allocated_bytes = 0;
  std::set<std::string> fallbacks;  // Of the running launch.
};

Device& device() {
  static Device& only = *new Device;
  return only;
}

}  // namespace

int device_count() { return 1; }
std::string describe(int /*device*/) { return concat("emulator with ", kLanes, " lanes"); }
int current_device() { return 0; }

std::uintptr_t enter_device(int device) { fail(TS_ERROR_BACKEND, "the emulator has no device ", device); }
void leave_device(std::uintptr_t /*previous*/) noexcept {}

bool is_capturing(void* /*stream*/) {
  const std::lock_guard lock(device().mutex);
  return device().settings.is_capturing;
}

DeviceLimits limits(int /*device*/) {
  const std::lock_guard lock(device().mutex);
  const emulator::Settings& settings = device().settings;
  return {settings.multiprocessors, settings.shared_bytes, settings.grid_threads};
}

int cluster_blocks(int /*device*/) {
  const std::lock_guard lock(device().mutex);
  return kLanes == 32 ? device().settings.cluster_blocks : 1;
}

bool can_reach(const void* memory, int /*device*/) {
  const std::lock_guard lock(device().mutex);
  const auto* address = static_cast<const char*>(memory);
  const auto after = device().allocations.upper_bound(address);
  if (after == device().allocations.begin()) return false;
  const GuardedMemory& nearest = std::prev(after)->second;
  return address < nearest.data() + nearest.size();
}

void* allocate(size_t bytes, int /*device_type*/) {
  const std::lock_guard lock(device().mutex);
  if (device().allocated_bytes + bytes > device().settings.memory_bytes) {
    fail(TS_ERROR_MEMORY, "the emulator could not allocate ", bytes, " bytes: out of memory");
  }
  GuardedMemory memory(bytes);
  memory.poison(device().random());
  char* const data = memory.data();
  device().allocations.emplace(data, std::move(memory));
  device().allocated_bytes += bytes;
  return data;
}

void free(void* memory, int /*device_type*/) {
  const std::lock_guard lock(device().mutex);
  const auto allocation = device().allocations.extract(static_cast<const char*>(memory));
  if (allocation.empty()) fail(TS_ERROR_BACKEND, memory, " is no allocation of the emulator");
  device().allocated_bytes -= allocation.mapped().size();
}

// Work is done by the time its launch returns, so streams need no order.
void* acquire(size_t bytes, int /*device*/, void* /*stream*/) { return allocate(bytes, TS_DEVICE_CUDA); }
void release(void* memory, void* /*stream*/) { free(memory, TS_DEVICE_CUDA); }
void fill_with_ones(void* memory, size_t bytes, void* /*stream*/) { std::memset(memory, 0xff, bytes); }
void wait(void* /*stream*/) {}
void order_streams(void* /*earlier*/, void* /*later*/) {}

void copy(void* to, const void* from, size_t bytes, Direction direction, void* /*stream*/) {
  const auto* on_device = static_cast<const char*>(direction == Direction::kToDevice ? to : from);
  if (!can_reach(on_device, 0) || !can_reach(on_device + bytes - 1, 0)) {
    fail(TS_ERROR_BACKEND, "a copy of ", bytes, " bytes leaves the device's memory");
  }
  std::memcpy(to, from, bytes);
}

void launch(const Launch& launch) {
  if (launch.cluster_blocks > cluster_blocks(0) || launch.blocks % launch.cluster_blocks != 0)
    fail(TS_ERROR_BACKEND, launch.blocks, " blocks cannot form clusters of ", launch.cluster_blocks);
  std::unique_lock lock(device().mutex);
  device().fallbacks.clear();
  const emulator::Settings& settings = device().settings;
  if (launch.threads % kLanes != 0 || launch.threads > kMaxBlockThreads || launch.blocks < 1 ||
      launch.blocks * launch.threads > settings.grid_threads || launch.shared_bytes > settings.shared_bytes) {
    fail(TS_ERROR_BACKEND, "the device's limits do not allow ", launch.blocks, " blocks of ", launch.threads,
         " threads with ", launch.shared_bytes, " bytes of shared memory");
  }
  std::vector<u32> clusters(launch.blocks / launch.cluster_blocks);
  std::iota(clusters.begin(), clusters.end(), 0);
  std::ranges::shuffle(clusters, device().random);
  std::vector<GuardedMemory> memories;
  std::vector<char*> shared(launch.cluster_blocks);
  for (char*& data : shared) data = memories.emplace_back(launch.shared_bytes).data();
  for (const u32 cluster : clusters) {
    for (const GuardedMemory& memory : memories) memory.poison(device().random());
    emulator::running = {0, launch.threads, cluster * launch.cluster_blocks, nullptr};
    emulator::run_cluster([&] { launch.call(launch.kernel, launch.arguments, launch.first_block); }, shared,
                          kLanes, settings.lanes_in_order, device().random);
    if (emulator::running.failed_assertion != nullptr)
      fail(TS_ERROR_BACKEND, "device-side assertion: ", emulator::running.failed_assertion);
  }
  for (const GuardedMemory& memory : memories) memory.require_intact("shared memory");
  for (const auto& [address, memory] : device().allocations) memory.require_intact("an allocation");
  const std::set<std::string> fallbacks = std::move(device().fallbacks);
  lock.unlock();
  for (const std::string& method : fallbacks) launch.queue.report_fallback(method.c_str());
}

}  // namespace ts::gpu::runtime

void ts::emulator::note_fallback(const char* method) { gpu::runtime::device().fallbacks.insert(method); }

void tensorsort_emulator_configure(const ts::emulator::Settings& settings) {
  auto& device = ts::gpu::runtime::device();
  const std::lock_guard lock(device.mutex);
  device.settings = settings;
  device.random.seed(settings.seed);
}
