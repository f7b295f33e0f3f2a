// A Metal driver whose devices run the generated MSL on the host. They differ in the size of a SIMD group.
#include <cstring>

#include "backend/shader/runtime/metal/api.h"
#include "core/error.h"
#include "emulator/metal/kernels.h"

namespace ts::shader::metal {
namespace {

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
    for (const ts_dispatch& dispatch : plan.dispatches) run(dispatch);
  }

  void record(const ts_plan& /*plan*/, void* /*commands*/) override {
    fail(TS_ERROR_BACKEND, "the emulator has no command buffers");
  }
  void compile(const ts_plan& /*plan*/) override {}
  double time(const ts_plan& /*before*/, const ts_plan& /*plan*/) override {
    fail(TS_ERROR_BACKEND, "the emulator has no clock");
  }

 private:
  void run(ts_dispatch dispatch) {
    if (dispatch.kind == TS_DISPATCH_SIZING)
      dispatch.bindings[TS_INDIRECT_BINDING] = {indirect_, 0, sizeof indirect_};
    if (dispatch.kind == TS_DISPATCH_INDIRECT) {
      const u32 groups = indirect_[dispatch.indirect_offset / 4];
      if (groups > dispatch.workgroups)
        fail(TS_ERROR_BACKEND, dispatch.kernel, " has more workgroups than its bound");
      if (groups == 0) return;
      dispatch.workgroups = groups;
    }
    ::metal::Bindings given = {.constants = dispatch.constants,
                               .function_constants = {dispatch.specialization[0], dispatch.specialization[1]},
                               .lanes = lanes_};
    for (int i = 0; i < TS_BINDINGS; ++i) {
      const auto [buffer, offset, bytes] = dispatch.bindings[i];
      if (buffer != nullptr) given.buffers[i].words = {static_cast<u32*>(buffer) + offset / 4, bytes / 4};
    }
    const char* const overrun =
        ::metal::run_kernel(dispatch.kernel, given, dispatch.workgroups, dispatch.workgroup_size).overrun;
    if (overrun != nullptr) fail(TS_ERROR_BACKEND, dispatch.kernel, " reached outside ", overrun);
  }

  u32 lanes_;
  u32 indirect_[TS_INDIRECT_BYTES / 4] = {};
};

}  // namespace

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

}  // namespace ts::shader::metal
