// A device of our own, from wgpu-native, with all that its adapter allows. That library reports an error from
// within the call that caused it, and aborts if it is handed invalid commands, so each step is checked first.
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "backend/shader/runtime/webgpu/api.h"
#include "backend/shader/runtime/webgpu/recorder.h"
#include "backend/shader/runtime/webgpu/subgroups.h"
#include "core/error.h"

namespace ts::shader::webgpu {
namespace {

// Each write to the queue allocates a staging buffer, so larger uploads share ours.
constexpr size_t kMaxWaitingUploadBytes = 1 << 20;

// What the device has reported. An error belongs to the thread whose call caused it.
class Errors {
 public:
  void add_loss(std::string_view message) {
    const std::lock_guard lock(mutex_);
    loss_ = message;
  }

  void add(WGPUErrorType type, std::string_view message) {
    // wgpu-native counts a buffer that does not fit as a validation error.
    const bool is_memory =
        type == WGPUErrorType_OutOfMemory || message.find("Not enough memory") != std::string_view::npos;
    const std::lock_guard lock(mutex_);
    first_of_thread_.try_emplace(
        std::this_thread::get_id(), is_memory ? TS_ERROR_MEMORY : TS_ERROR_BACKEND,
        concat(is_memory ? "out of memory on the WebGPU device: " : "WebGPU failed: ", message));
  }

  // Throws a loss every time, and this thread's error once.
  void check() {
    const std::lock_guard lock(mutex_);
    if (loss_) fail(TS_ERROR_BACKEND, "the WebGPU device is lost: ", *loss_);
    if (const auto error = first_of_thread_.extract(std::this_thread::get_id()))
      fail(error.mapped().status(), error.mapped().what());
  }

 private:
  std::mutex mutex_;
  std::optional<std::string> loss_;
  std::map<std::thread::id, Failure> first_of_thread_;
};

class OwnDevice final : public DriverDevice {
 public:
  OwnDevice(const Functions& functions, WGPUAdapter adapter, bool has_subgroups)
      : gpu_(functions),
        device_(request(adapter, has_subgroups)),
        queue_(own(gpu_.wgpuDeviceGetQueue(device_.get()), gpu_.wgpuQueueRelease)),
        recorder_(functions, device_.get(), TS_STREAM_COMMANDS, [this] { check(); }),
        outgoing_(recorder_.make_buffer(WGPUBufferUsage_MapWrite | WGPUBufferUsage_CopySrc, kStagingBytes)),
        incoming_(recorder_.make_buffer(WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst, kStagingBytes)) {
    if (has_subgroups) recorder_.use_subgroups(ask_subgroup_size());
  }

  [[nodiscard]] Recorder& recorder() override { return recorder_; }
  [[nodiscard]] u64 max_buffer_bytes() const override { return limits_.maxBufferSize; }
  [[nodiscard]] bool has_float64() const override { return has_float64_; }

  void* create_buffer(size_t bytes) override {
    return recorder_
        .make_buffer(WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst, bytes)
        .release();
  }

  void destroy_buffer(void* buffer) noexcept override {
    gpu_.wgpuBufferDestroy(static_cast<WGPUBuffer>(buffer));
    gpu_.wgpuBufferRelease(static_cast<WGPUBuffer>(buffer));
  }

  void upload(void* buffer, size_t offset, const char* from, size_t bytes) override {
    if (bytes <= kMaxWaitingUploadBytes && waiting_uploads_ < kMaxWaitingUploads) {
      check();
      gpu_.wgpuQueueWriteBuffer(queue_.get(), static_cast<WGPUBuffer>(buffer), offset, from, bytes);
      ++waiting_uploads_;
      return check();
    }
    map(outgoing_.get(), WGPUMapMode_Write, bytes);
    std::memcpy(gpu_.wgpuBufferGetMappedRange(outgoing_.get(), 0, bytes), from, bytes);
    gpu_.wgpuBufferUnmap(outgoing_.get());
    submit([&](WGPUCommandEncoder encoder) {
      gpu_.wgpuCommandEncoderCopyBufferToBuffer(encoder, outgoing_.get(), 0, static_cast<WGPUBuffer>(buffer),
                                                offset, bytes);
    });
    wait();
  }

  void download(char* to, void* buffer, size_t offset, size_t bytes) override {
    submit([&](WGPUCommandEncoder encoder) {
      gpu_.wgpuCommandEncoderCopyBufferToBuffer(encoder, static_cast<WGPUBuffer>(buffer), offset,
                                                incoming_.get(), 0, bytes);
    });
    map(incoming_.get(), WGPUMapMode_Read, bytes);
    std::memcpy(to, gpu_.wgpuBufferGetConstMappedRange(incoming_.get(), 0, bytes), bytes);
    gpu_.wgpuBufferUnmap(incoming_.get());
  }

  void run(const ts_plan& plan) override {
    submit([&](WGPUCommandEncoder encoder) { recorder_.record(plan, encoder, nullptr); });
    wait();
  }

  double time(const ts_plan& before, const ts_plan& plan) override {
    u64 ticks[2];
    const WGPUQuerySetDescriptor descriptor = {.type = WGPUQueryType_Timestamp, .count = 2};
    const auto clock =
        own(gpu_.wgpuDeviceCreateQuerySet(device_.get(), &descriptor), gpu_.wgpuQuerySetRelease);
    const auto resolved =
        recorder_.make_buffer(WGPUBufferUsage_QueryResolve | WGPUBufferUsage_CopySrc, sizeof ticks);
    submit([&](WGPUCommandEncoder encoder) {
      const WGPUPassTimestampWrites timestamps = {nullptr, clock.get(), 0, 1};
      recorder_.record(before, encoder, nullptr);
      recorder_.record(plan, encoder, &timestamps);
    });
    wait();
    submit([&](WGPUCommandEncoder encoder) {
      gpu_.wgpuCommandEncoderResolveQuerySet(encoder, clock.get(), 0, 2, resolved.get(), 0);
    });
    wait();
    download(reinterpret_cast<char*>(ticks), resolved.get(), 0, sizeof ticks);
    return static_cast<double>(ticks[1] - ticks[0]) * gpu_.wgpuQueueGetTimestampPeriod(queue_.get()) * 1e-9;
  }

 private:
  Owned<WGPUDevice> request(WGPUAdapter adapter, bool has_subgroups) {
    gpu_.wgpuAdapterGetLimits(adapter, &limits_);
    // Recording needs no immediates, and their limit is refused without the feature.
    limits_.maxImmediateSize = 0;
    std::vector<WGPUFeatureName> features;
    if (has_subgroups) features.push_back(static_cast<WGPUFeatureName>(WGPUNativeFeature_Subgroup));
    // The shaders reach a float64's bits through 64-bit integers.
    const auto floats = static_cast<WGPUFeatureName>(WGPUNativeFeature_ShaderF64);
    const auto integers = static_cast<WGPUFeatureName>(WGPUNativeFeature_ShaderInt64);
    has_float64_ =
        gpu_.wgpuAdapterHasFeature(adapter, floats) && gpu_.wgpuAdapterHasFeature(adapter, integers);
    if (has_float64_) features.insert(features.end(), {floats, integers});
    if (gpu_.wgpuAdapterHasFeature(adapter, WGPUFeatureName_TimestampQuery))
      features.push_back(WGPUFeatureName_TimestampQuery);
    const auto on_loss = [](const WGPUDevice*, WGPUDeviceLostReason, WGPUStringView message, void* errors,
                            void*) { static_cast<Errors*>(errors)->add_loss(text_of(message)); };
    const auto on_error = [](const WGPUDevice*, WGPUErrorType type, WGPUStringView message, void* errors,
                             void*) { static_cast<Errors*>(errors)->add(type, text_of(message)); };
    const WGPUDeviceDescriptor descriptor = {
        .requiredFeatureCount = features.size(),
        .requiredFeatures = features.data(),
        .requiredLimits = &limits_,
        .deviceLostCallbackInfo = {nullptr, WGPUCallbackMode_AllowSpontaneous, on_loss, &errors_},
        .uncapturedErrorCallbackInfo = {nullptr, on_error, &errors_}};
    WGPUDevice device = nullptr;
    std::string reason;
    const auto on_answer = [](WGPURequestDeviceStatus, WGPUDevice made, WGPUStringView message, void* to,
                              void* why) {
      *static_cast<WGPUDevice*>(to) = made;
      *static_cast<std::string*>(why) = text_of(message);
    };
    gpu_.wgpuAdapterRequestDevice(
        adapter, &descriptor,
        {nullptr, WGPUCallbackMode_AllowSpontaneous, on_answer, static_cast<void*>(&device), &reason});
    if (device == nullptr) fail(TS_ERROR_BACKEND, "WebGPU opened no device: ", reason);
    return own(device, gpu_.wgpuDeviceRelease);
  }

  // wgpu-native does not report the subgroup size, so a small shader reads it.
  u32 ask_subgroup_size() {
    static constexpr std::string_view kCode = R"(
        @id(0) override formats: u32;
        @id(1) override traits: u32;
        @group(0) @binding(0) var<storage, read_write> answer: u32;
        @compute @workgroup_size(1) fn run(@builtin(subgroup_size) size: u32) { answer = size; })";
    u32 size = 0;
    const auto answer = recorder_.make_buffer(WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc, sizeof size);
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): its size goes with it
    run({{{"subgroup_size", kCode.data(), kCode.size(), 1, 1, {}, {}, {{answer.get(), 0, sizeof size}}}}});
    download(reinterpret_cast<char*>(&size), answer.get(), 0, sizeof size);
    return size;
  }

  void check() { errors_.check(); }

  // The caller must wait before the next, since a device that is lost meanwhile would abort that.
  template <class Record>
  void submit(Record record) {
    const auto encoder =
        own(gpu_.wgpuDeviceCreateCommandEncoder(device_.get(), nullptr), gpu_.wgpuCommandEncoderRelease);
    check();
    record(encoder.get());
    const auto finished =
        own(gpu_.wgpuCommandEncoderFinish(encoder.get(), nullptr), gpu_.wgpuCommandBufferRelease);
    check();
    WGPUCommandBuffer commands = finished.get();
    gpu_.wgpuQueueSubmit(queue_.get(), 1, &commands);
    waiting_uploads_ = 0;
  }

  void wait() {
    check();
    gpu_.wgpuDevicePoll(device_.get(), true, nullptr);
    check();
  }

  void map(WGPUBuffer buffer, WGPUMapMode mode, size_t bytes) {
    const auto on_answer = [](WGPUMapAsyncStatus status, WGPUStringView, void* self, void*) {
      static_cast<OwnDevice*>(self)->is_mapped_ = status == WGPUMapAsyncStatus_Success;
    };
    check();
    is_mapped_ = false;
    gpu_.wgpuBufferMapAsync(buffer, mode, 0, bytes,
                            {nullptr, WGPUCallbackMode_AllowSpontaneous, on_answer, this});
    wait();
    if (!is_mapped_) fail(TS_ERROR_BACKEND, "the WebGPU device maps no buffer; it may be lost");
  }

  Functions gpu_;
  WGPULimits limits_ = {};
  Errors errors_;
  size_t waiting_uploads_ = 0;
  bool is_mapped_ = false;
  bool has_float64_ = false;
  Owned<WGPUDevice> device_;
  Owned<WGPUQueue> queue_;
  PassRecorder recorder_;
  Owned<WGPUBuffer> outgoing_;
  Owned<WGPUBuffer> incoming_;
};

DeviceKind kind_of(WGPUAdapterType type) {
  switch (type) {
    case WGPUAdapterType_DiscreteGPU: return DeviceKind::kDiscrete;
    case WGPUAdapterType_IntegratedGPU: return DeviceKind::kIntegrated;
    case WGPUAdapterType_CPU: return DeviceKind::kSoftware;
    default: return DeviceKind::kOther;
  }
}

// The instance and its adapters last as long as the process, like the back end.
std::vector<FoundDevice> find_devices() {
  const Functions gpu = Functions::native();
  WGPUInstanceExtras extras = {{nullptr, static_cast<WGPUSType>(WGPUSType_InstanceExtras)},
                               WGPUInstanceBackend_Primary};
  const WGPUInstanceDescriptor descriptor = {&extras.chain};
  WGPUInstance instance = gpu.wgpuCreateInstance(&descriptor);
  std::vector<WGPUAdapter> adapters(
      instance == nullptr ? 0 : gpu.wgpuInstanceEnumerateAdapters(instance, nullptr, nullptr));
  if (adapters.empty())
    fail(TS_ERROR_BACKEND, "WebGPU found no device; it needs a Vulkan, Metal or Direct3D 12 driver");
  gpu.wgpuInstanceEnumerateAdapters(instance, nullptr, adapters.data());

  std::vector<FoundDevice> found;
  for (WGPUAdapter adapter : adapters) {
    WGPUAdapterInfo info = {};
    gpu.wgpuAdapterGetInfo(adapter, &info);
    const bool has_subgroups =
        has_one_subgroup_size(info) &&
        gpu.wgpuAdapterHasFeature(adapter, static_cast<WGPUFeatureName>(WGPUNativeFeature_Subgroup));
    found.push_back({std::string(text_of(info.device)), kind_of(info.adapterType),
                     [=] { return std::make_unique<OwnDevice>(gpu, adapter, has_subgroups); }});
    gpu.wgpuAdapterInfoFreeMembers(info);
  }
  return found;
}

}  // namespace
}  // namespace ts::shader::webgpu

ts::Backend* tensorsort_open_webgpu(const char* core_version) {
  using namespace ts::shader;
  return open_api(core_version, webgpu::api(webgpu::find_devices, webgpu::attach_device));
}
