// The devices of one API: ours, numbered from 0 with the best first, and those that the caller attached.
#pragma once

#include <map>
#include <mutex>

#include "backend/shader/runtime/buffers.h"
#include "backend/shader/runtime/driver.h"

namespace ts::shader {

struct OpenDevice {
  std::mutex mutex;  // Held over each call to the driver.
  ts_limits limits;
  // At most one is set. With neither, it only makes plans.
  std::unique_ptr<DriverDevice> own;
  std::unique_ptr<Recorder> attached;
  // Small buffers of our own that are not in use, each with its size.
  std::vector<std::pair<size_t, void*>> spare_buffers;
};

class Devices {
 public:
  explicit Devices(const Api& given) : api(given) {}

  // Throws the reason if we have no device of our own.
  const std::string& description();
  // Opens one of ours on first use. An error names `argument`.
  std::shared_ptr<OpenDevice> get(int number, const char* argument = "the data");

  int attach(const ts_attachment& attachment, const std::optional<ts_limits>& limits);
  void detach(int number);

  const Api api;
  Buffers buffers{api.device_type};

 private:
  static constexpr int kFirstAttached = 1 << 16;

  std::once_flag searched_;
  std::vector<FoundDevice> found_;
  std::string description_;  // Or why there is none.
  std::mutex mutex_;
  std::map<int, std::shared_ptr<OpenDevice>> open_;
  int next_attached_ = kFirstAttached;
};

ShaderDevice* new_device(Devices& devices);

}  // namespace ts::shader
