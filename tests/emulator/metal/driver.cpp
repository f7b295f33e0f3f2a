// A Metal driver whose devices run the generated MSL on the host. They differ in the size of a SIMD group.
#include "backend/shader/runtime/driver.h"

#include <cstring>
#include <map>
#include <mutex>

#include "core/error.h"
#include "emulator/metal/metal_stdlib.h"

namespace {

std::map<std::string, void (*)()>& kernels() {
  static std::map<std::string, void (*)()> by_name;
  return by_name;
}

}  // namespace

bool metal::add_kernel(EmulatedKernel kernel) { return kernels().emplace(kernel.name, kernel.run).second; }

namespace ts::shader {
namespace {

// Shared memory and the fibers' stacks are static.
std::mutex one_at_a_time;

class EmulatedDevice final : public DriverDevice, public Recorder {
 public:
  explicit EmulatedDevice(u32 lanes) : lanes_(lanes) {}

  [[nodiscard]] Recorder& recorder() override { return *this; }
  // More shared memory than Apple's 32 KiB, so that every kernel gets its turn.
  [[nodiscard]] ts_limits limits() const override {
    return {sizeof(ts_limits), 1U << 31, 16, 48 << 10, 1024, 1U << 30, lanes_, 0};
  }
  [[nodiscard]] u64 max_buffer_bytes() const override { return 1U << 31; }

  void* create_buffer(size_t bytes) override { return std::memset(new u32[bytes / 4], 0xa5, bytes); }
  void destroy_buffer(void* buffer) noexcept override { delete[] static_cast<u32*>(buffer); }
  void upload(void* buffer, size_t offset, const char* from, size_t bytes) override {
    std::memcpy(static_cast<char*>(buffer) + offset, from, bytes);
  }
  void download(char* to, void* buffer, size_t offset, size_t bytes) override {
    std::memcpy(to, static_cast<char*>(buffer) + offset, bytes);
  }

  void run(const ts_plan& plan) override {
    const std::lock_guard lock(one_at_a_time);
    for (const ts_dispatch& dispatch : plan.dispatches) run(dispatch);
  }

  void record(const ts_plan& /*plan*/, void* /*commands*/) override {
    fail(TS_ERROR_BACKEND, "the emulator has no command buffers");
  }
  double time(const ts_plan& /*before*/, const ts_plan& /*plan*/) override {
    fail(TS_ERROR_BACKEND, "the emulator has no clock");
  }

 private:
  void run(ts_dispatch dispatch) {
    metal::bound = {.constants = dispatch.constants,
                    .function_constants = {dispatch.specialization[0], dispatch.specialization[1]},
                    .lanes = lesser(greater(lanes_, 1U), dispatch.workgroup_size)};
    for (int i = 0; i < TS_BINDINGS; ++i) {
      const auto [buffer, offset, bytes] = dispatch.bindings[i];
      if (buffer != nullptr) metal::bound.buffers[i] = {static_cast<u32*>(buffer) + offset / 4, bytes / 4};
    }
    emulator::running.threads = static_cast<int>(dispatch.workgroup_size);
    const bool is_backwards = random_() % 2 == 0;
    for (u32 group = 0; group < dispatch.workgroups; ++group) {
      emulator::running.block = is_backwards ? dispatch.workgroups - 1 - group : group;
      emulator::run_block(kernels().at(dispatch.kernel), static_cast<int>(metal::bound.lanes), false,
                          random_);
    }
    if (metal::bound.overrun != nullptr)
      fail(TS_ERROR_BACKEND, dispatch.kernel, " reached outside ", metal::bound.overrun);
  }

  u32 lanes_;
  std::mt19937_64 random_;
};

}  // namespace

const Api kApi = {"metal", TS_DEVICE_METAL, false};

std::vector<FoundDevice> find_devices() {
  std::vector<FoundDevice> found;
  for (const u32 lanes : {32, 4, 64, 128, 0}) {
    found.push_back({concat("MSL emulator, ", lanes, " lanes"), DeviceKind::kOther,
                     [lanes] { return std::make_unique<EmulatedDevice>(lanes); }});
  }
  return found;
}

std::unique_ptr<Recorder> attach_device(const ts_attachment& /*attachment*/) {
  fail(TS_ERROR_BACKEND, "the emulator has no device to attach");
}

}  // namespace ts::shader
