// What each API's driver supplies. A driver only replays plans; calls on one device come one at a time.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "backend/shader/runtime/kernel.h"
#include "backend/shader_backend.h"

namespace ts::shader {

// Records plans for one device, the caller's or ours.
class Recorder {
 public:
  virtual ~Recorder() = default;
  [[nodiscard]] virtual ts_limits limits() const = 0;
  // Adds the plan to the API's command buffer or open pass. If it throws, it has added nothing.
  virtual void record(const ts_plan& plan, void* commands) = 0;
  // Makes the plan's pipelines now, and not when they are first recorded.
  virtual void compile(const ts_plan& plan) = 0;
  // Drops whatever refers to a buffer.
  virtual void forget(void* /*buffer*/) {}
};

// A device that the library opened itself. Each call but upload() waits for it. Sizes and offsets are
// multiples of 4.
class DriverDevice {
 public:
  virtual ~DriverDevice() = default;
  [[nodiscard]] virtual Recorder& recorder() = 0;
  [[nodiscard]] virtual u64 max_buffer_bytes() const = 0;
  [[nodiscard]] virtual bool has_float64() const { return false; }
  virtual void* create_buffer(size_t bytes) = 0;
  virtual void destroy_buffer(void* buffer) noexcept = 0;
  virtual void upload(void* buffer, size_t offset, const char* from, size_t bytes) = 0;
  virtual void download(char* to, void* buffer, size_t offset, size_t bytes) = 0;
  virtual void run(const ts_plan& plan) = 0;
  // Runs both, and returns the seconds that the device took for the second.
  virtual double time(const ts_plan& before, const ts_plan& plan) = 0;
};

// Transfers pass through a buffer of this size.
inline constexpr size_t kStagingBytes = 32 << 20;
// Up to this many uploads go with the next submission, which spares a small call a wait for the GPU.
inline constexpr size_t kMaxWaitingUploads = 16;

enum class DeviceKind { kDiscrete, kIntegrated, kOther, kSoftware };  // The best first.

struct FoundDevice {
  std::string name;
  DeviceKind kind;
  std::function<std::unique_ptr<DriverDevice>()> open;
};

struct Api {
  const char* name;
  int device_type;
  bool is_exclusive;  // The bindings of one dispatch may not overlap.
  std::span<const Kernel> kernels;
  std::vector<FoundDevice> (*find_devices)();  // Throws the reason if there is none.
  std::unique_ptr<Recorder> (*attach_device)(const ts_attachment& attachment);
};

// The back end that plans for this API and runs on its driver.
Backend* open_api(const char* core_version, const Api& api);

}  // namespace ts::shader
