// The Device interface for Vulkan, WebGPU and Metal: allocation, copies and the caller's attachments.
#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "backend/shader/runtime/devices.h"

namespace ts::shader {
namespace {

// Host data is staged in parts of at most this many bindings, so that tests reach that path by lowering the
// size of a binding.
constexpr u64 kMaxStagedBindings = 64;
// Addresses are never used again, so one mistaken size must not take them all.
constexpr u64 kMaxImportedBytes = u64{1} << 44;

// A driver takes longer to make a buffer than to run a small call. So up to this many, of up to this size,
// are kept for later calls.
constexpr size_t kMaxSpareBuffers = 16;
constexpr size_t kMaxSpareBytes = 1 << 20;

// Powers of two make a spare buffer fit many calls.
size_t capacity_for(size_t bytes) { return bytes <= kMaxSpareBytes ? std::bit_ceil(bytes) : bytes; }

void* take_buffer(OpenDevice& open, size_t bytes) {
  const auto spare =
      std::ranges::find(open.spare_buffers, capacity_for(bytes), [](const auto& one) { return one.first; });
  if (spare == open.spare_buffers.end()) {
    open.spare_buffers.reserve(kMaxSpareBuffers);  // Or returning it could fail.
    return open.own->create_buffer(capacity_for(bytes));
  }
  void* const handle = spare->second;
  open.spare_buffers.erase(spare);
  return handle;
}

void return_buffer(OpenDevice& open, void* handle, size_t bytes) {
  open.own->recorder().forget(handle);
  if (bytes > kMaxSpareBytes) return open.own->destroy_buffer(handle);
  if (open.spare_buffers.size() == kMaxSpareBuffers) {
    open.own->destroy_buffer(open.spare_buffers.front().second);
    open.spare_buffers.erase(open.spare_buffers.begin());
  }
  open.spare_buffers.emplace_back(capacity_for(bytes), handle);
}

class ApiDevice final : public ShaderDevice {
 public:
  explicit ApiDevice(Devices& devices) : devices_(devices) {}

  [[nodiscard]] const std::string& description() const override { return devices_.description(); }

  [[nodiscard]] int current_device() const override {
    devices_.get(chosen_);
    return chosen_;
  }

  void choose_device(int device) override {
    if (!devices_.get(device, "the host's data")->own)
      fail(TS_ERROR_VALUE, "GPU ", device, " is attached; choose one of the library's own");
    chosen_ = device;
  }

  void require_device(const char* argument, int device) const override { devices_.get(device, argument); }

  void require_reachable(const char* argument, const void* data, Extent extent, int device) const override {
    const std::optional<Buffer> buffer = devices_.buffers.holding(address_of(data));
    if (!buffer || buffer->device != device) {
      fail(TS_ERROR_VALUE, argument, " is said to be on GPU ", device, " but ", data,
           " is no address there; those come from ts_allocate and ts_import_buffer");
    }
    // A long stride would otherwise reach the addresses of another buffer.
    const i64 offset = address_of(data) - buffer->address;
    if (offset + extent.begin < 0 || offset + extent.end > buffer->bytes) {
      fail(TS_ERROR_VALUE, argument, " takes bytes ", offset + extent.begin, " to ", offset + extent.end,
           " of a buffer that has ", buffer->bytes);
    }
  }

  [[nodiscard]] u64 max_staged_bytes(int device) const override {
    const auto open = own_device(device, "copy to or from");
    return lesser(open->own->max_buffer_bytes(), kMaxStagedBindings * open->limits.binding_bytes);
  }

  [[nodiscard]] bool can_wait(const Queue& queue) const override {
    return devices_.get(queue.device)->own != nullptr;
  }
  void require_waiting(int device) const override { own_device(device, "wait to read"); }

  int attach(const ts_attachment& attachment, const std::optional<ts_limits>& limits) override {
    return devices_.attach(attachment, limits);
  }
  void detach(int device) override { devices_.detach(device); }

  void* import_buffer(int device, void* buffer, size_t bytes) override {
    if (devices_.get(device)->own)
      fail(TS_ERROR_VALUE, "GPU ", device, " is the library's own; attach the buffer's device");
    if (buffer == nullptr) fail(TS_ERROR_VALUE, "buffer is NULL; pass the API's handle");
    if (bytes == 0 || bytes % 4 != 0 || bytes > kMaxImportedBytes)
      fail(TS_ERROR_VALUE, "bytes is ", bytes,
           "; it must be the buffer's size, a positive multiple of 4 up to 2^44");
    return pointer_to(devices_.buffers.add({device, buffer, 0, static_cast<i64>(bytes), true}));
  }

  void prepare(int device, const ts_plan& pipelines, void* stream) override {
    const auto open = devices_.get(device);
    const std::lock_guard lock(open->mutex);
    if (!open->attached && stream == nullptr)
      fail(TS_ERROR_VALUE, "stream is NULL; with no device attached, pass a ts_plan");
    if (open->attached) return open->attached->compile(pipelines);
    std::ranges::copy(pipelines.dispatches, std::back_inserter(static_cast<ts_plan*>(stream)->dispatches));
  }

  [[nodiscard]] std::optional<KernelCode> kernel(size_t index) const override {
    const std::span<const Kernel> kernels = devices_.api.kernels;
    if (index >= kernels.size() || kernels[index].uses_float64) return std::nullopt;
    const Kernel& kernel = kernels[index];
    return KernelCode{kernel.name, kernel.code()};
  }

  // A call on a device of our own waits for its work, so memory is in the queue's order already.
  void* acquire(size_t bytes, const Queue& queue) override {
    if (!devices_.get(queue.device)->own) {
      fail(TS_ERROR_VALUE,
           "workspace is NULL; on an attached device the caller supplies it, and this call needs ", bytes,
           " bytes");
    }
    return allocate(bytes, devices_.api.device_type, queue.device);
  }

  void release(void* memory, const Queue& queue) noexcept override {
    try {
      free(memory, devices_.api.device_type, queue.device);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next call reports a lost device
    }
  }

  void* allocate(size_t bytes, int /*device_type*/, int device) override {
    const auto open = own_device(device, "allocate");
    const std::lock_guard lock(open->mutex);
    if (bytes > open->own->max_buffer_bytes() / 4 * 4) {
      fail(TS_ERROR_MEMORY, "out of memory: ", bytes,
           " bytes are needed in one buffer, and this device's limit is ", open->own->max_buffer_bytes());
    }
    bytes = round_up<size_t>(bytes, 4);
    return pointer_to(
        devices_.buffers.add({device, take_buffer(*open, bytes), 0, static_cast<i64>(bytes), false}));
  }

  void free(void* memory, int /*device_type*/, int device) override {
    if (memory == nullptr) return;
    const Buffer buffer = devices_.buffers.require(device, address_of(memory), address_of(memory));
    if (buffer.address != address_of(memory)) fail(TS_ERROR_VALUE, "memory is not the start of its buffer");
    const auto open = devices_.get(device);
    const std::lock_guard lock(open->mutex);
    devices_.buffers.remove(buffer.address);
    if (open->attached) open->attached->forget(buffer.handle);
    if (open->own) return_buffer(*open, buffer.handle, buffer.bytes);
  }

  // Drivers move whole words, so a partial word at either end is read, changed and written back.
  void copy(void* to, const void* from, size_t bytes, Direction direction, const Queue& queue) override {
    const bool uploads = direction == Direction::kToDevice;
    const Address address = address_of(uploads ? to : from);
    const auto open = own_device(queue.device, "copy to or from");
    const Buffer buffer = devices_.buffers.require(queue.device, address, address + static_cast<i64>(bytes));
    const std::lock_guard lock(open->mutex);
    for (size_t done = 0, count = 0; done < bytes; done += count) {
      const size_t offset = address - buffer.address + done;
      const size_t skew = offset % 4;
      if (skew == 0 && bytes - done >= 4) {
        count = lesser((bytes - done) / 4 * 4, kStagingBytes);
        uploads ? open->own->upload(buffer.handle, offset, static_cast<const char*>(from) + done, count)
                : open->own->download(static_cast<char*>(to) + done, buffer.handle, offset, count);
        continue;
      }
      char word[4];
      count = lesser(4 - skew, bytes - done);
      open->own->download(word, buffer.handle, offset - skew, sizeof word);
      if (uploads) {
        std::memcpy(word + skew, static_cast<const char*>(from) + done, count);
        open->own->upload(buffer.handle, offset - skew, word, sizeof word);
      } else {
        std::memcpy(static_cast<char*>(to) + done, word + skew, count);
      }
    }
  }

  void order_streams(int /*device*/, void* /*earlier*/, void* /*later*/) override {
    fail(TS_ERROR_VALUE, "on ", devices_.api.name,
         " the caller orders its command buffers when it submits them");
  }

 private:
  std::shared_ptr<OpenDevice> own_device(int device, const char* action) const {
    std::shared_ptr<OpenDevice> open = devices_.get(device);
    if (!open->own)
      fail(TS_ERROR_VALUE, "GPU ", device, " is attached, so the library cannot ", action, " its memory");
    return open;
  }

  Devices& devices_;
  std::atomic<int> chosen_ = 0;
};

}  // namespace

ShaderDevice* new_device(Devices& devices) { return new ApiDevice(devices); }

}  // namespace ts::shader
