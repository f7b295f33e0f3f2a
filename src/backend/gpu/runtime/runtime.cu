// The runtime on CUDA and on HIP, whose calls differ by little more than a prefix.
#include "backend/gpu/runtime/runtime.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <map>
#include <mutex>

#include "backend/gpu/lanes/lanes.cuh"
#include "core/error.h"

#ifdef __HIP__
#define TS_GPU(name) hip##name
#define TS_GPU_NAME "HIP"
#else
#define TS_GPU(name) cuda##name
#define TS_GPU_NAME "CUDA"
#endif

namespace ts::gpu::runtime {
namespace {

using Status = TS_GPU(Error_t);
using Stream = TS_GPU(Stream_t);

#ifdef __HIP__
constexpr Status kOutOfMemory = hipErrorOutOfMemory;
// With any lower threshold, ROCm has zeroed or freed buffers that were in use (ROCm/rocm-systems#10943).
constexpr u64 kPooledBytes = UINT64_MAX;
Status allocate_pinned(void** memory, size_t bytes) { return hipHostMalloc(memory, bytes); }
Status free_pinned(void* memory) { return hipHostFree(memory); }
#else
constexpr Status kOutOfMemory = cudaErrorMemoryAllocation;
constexpr u64 kPooledBytes = u64{1} << 30;  // The pool keeps this much between calls.
Status allocate_pinned(void** memory, size_t bytes) { return cudaMallocHost(memory, bytes); }
Status free_pinned(void* memory) { return cudaFreeHost(memory); }
#endif

bool is_pinned(int device_type) {
  return device_type == TS_DEVICE_CUDA_HOST || device_type == TS_DEVICE_ROCM_HOST;
}

// A failed call is also recorded for the next check, which would then report it again.
void forget_error() { static_cast<void>(TS_GPU(GetLastError)()); }

template <class... Parts>
void check(Status status, const Parts&... doing) {
  if (status == TS_GPU(Success)) return;
  forget_error();
  fail(status == kOutOfMemory ? TS_ERROR_MEMORY : TS_ERROR_BACKEND, TS_GPU_NAME " could not ", doing..., ": ",
       TS_GPU(GetErrorString)(status));
}

// One-time set-up is no part of a graph, so it may run while a stream is being captured.
class OutsideCapture {
 public:
  OutsideCapture() { exchange(); }
  ~OutsideCapture() { exchange(); }

 private:
  void exchange() { static_cast<void>(TS_GPU(ThreadExchangeStreamCaptureMode)(&mode_)); }
  TS_GPU(StreamCaptureMode) mode_ = TS_GPU(StreamCaptureModeRelaxed);
};

// A pool of our own, so that the settings of the device's default pool stay the host program's.
TS_GPU(MemPool_t) pool_of(int device) {
  static std::mutex mutex;
  static auto& pools = *new std::map<int, TS_GPU(MemPool_t)>;
  const std::lock_guard lock(mutex);
  auto& pool = pools[device];
  if (pool == nullptr) {
    const OutsideCapture outside_capture;
    TS_GPU(MemPoolProps) properties = {};
    properties.allocType = TS_GPU(MemAllocationTypePinned);
    properties.location = {TS_GPU(MemLocationTypeDevice), device};
    check(TS_GPU(MemPoolCreate)(&pool, &properties), "create a memory pool (pass a workspace instead)");
    u64 keep = kPooledBytes;
    check(TS_GPU(MemPoolSetAttribute)(pool, TS_GPU(MemPoolAttrReleaseThreshold), &keep),
          "set up a memory pool");
  }
  return pool;
}

// Every call needs the device's limits, so each is read once. Zero stands for not yet read.
constexpr int kCachedDevices = 64;
template <auto kWhich>
int attribute(int device) {
  static std::atomic<int> cache[kCachedDevices];
  int value = device < kCachedDevices ? cache[device].load() : 0;
  if (value != 0) return value;
  check(TS_GPU(DeviceGetAttribute)(&value, kWhich, device), "read the limits of device ", device);
  if (device < kCachedDevices) cache[device] = value;
  return value;
}

#ifndef __HIP__
// The runtime has loaded the driver by now.
template <class Signature>
Signature* driver_function(const char* name) {
  return reinterpret_cast<Signature*>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
}

// A lower limit makes a GPU take the methods and launch shapes of a smaller one.
size_t allowed_shared_bytes() {
  constexpr size_t kLeast = 16384;
  const char* const text = std::getenv("TENSORSORT_CUDA_SHARED_BYTES");
  if (text == nullptr || *text == '\0') return SIZE_MAX;
  char* end = nullptr;
  const size_t bytes = std::strtoull(text, &end, 10);
  if (*end != '\0' || bytes < kLeast)
    fail(TS_ERROR_VALUE, "TENSORSORT_CUDA_SHARED_BYTES is \"", text, "\"; use a number of at least ", kLeast);
  return bytes;
}
#endif

#if !defined(__HIP__) && CUDART_VERSION >= 12030  // Earlier releases cannot capture a chained launch.
#define TS_HAS_LAUNCH_ATTRIBUTES
__global__ void architecture_probe() {}

// Code built for an older GPU neither waits for the kernel ahead nor forms clusters, even on a device that
// could.
bool runs_sm90_code(int device) {
  static std::atomic<int> versions[kCachedDevices];
  if (device >= kCachedDevices) return false;
  if (versions[device] == 0) {
    cudaFuncAttributes attributes;
    check(cudaFuncGetAttributes(&attributes, architecture_probe), "find code for this GPU");
    versions[device] = attributes.ptxVersion;
  }
  return versions[device] >= 90;
}

constexpr int kPortableClusterBlocks = 8;

void allow_large_clusters(const void* kernel) {
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1),
        "allow a kernel large clusters");
}
#endif

#ifndef __HIP__
// Always the device's limit, so that threads launching one kernel at different sizes cannot race.
void allow_all_shared_memory(const void* kernel, int device) {
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             static_cast<int>(limits(device).shared_bytes)),
        "give a kernel more shared memory");
}
#endif

}  // namespace

int device_count() {
  int count = 0;
  check(TS_GPU(GetDeviceCount)(&count), "find a driver and a GPU");
  if (count == 0) fail(TS_ERROR_BACKEND, TS_GPU_NAME " finds no GPU");
#ifdef __HIP__
  // The program may have loaded a runtime of its own, and structs differ between major versions.
  int version = 0;
  check(hipRuntimeGetVersion(&version), "tell its version");
  if (version / 10'000'000 != HIP_VERSION_MAJOR) {
    fail(TS_ERROR_BACKEND, "it was built for HIP ", HIP_VERSION_MAJOR, " but this program has loaded HIP ",
         version / 10'000'000, "; build it with the same major version");
  }
#endif
  return count;
}

int current_device() {
  int device = 0;
  check(TS_GPU(GetDevice)(&device), "tell the current device");
  return device;
}

#ifdef __HIP__
std::string describe(int device) {
  hipDeviceProp_t properties;
  check(hipGetDeviceProperties(&properties, device), "describe device ", device);
  return concat(properties.name, " (", properties.gcnArchName, ")");
}

DeviceLimits limits(int device) {
  constexpr int kUsedByBarrierAny = 1024;  // HIP's reduction keeps some shared memory of its own.
  // A HIP grid is bounded by its threads, not its blocks.
  return {
      attribute<hipDeviceAttributeMultiprocessorCount>(device),
      static_cast<size_t>(attribute<hipDeviceAttributeMaxSharedMemoryPerBlock>(device) - kUsedByBarrierAny),
      INT32_MAX};
}

bool can_reach(const void* memory, int device) {
  hipPointerAttribute_t attributes;
  bool known = hipPointerGetAttributes(&attributes, memory) == hipSuccess;
  if (!known) forget_error();
#if HIP_VERSION_MAJOR >= 6
  // From this release on, plain host memory is no error.
  known = known && attributes.type != hipMemoryTypeUnregistered;
#endif
  return known || attribute<hipDeviceAttributePageableMemoryAccess>(device) != 0;
}

std::uintptr_t enter_device(int device) {
  const int previous = current_device();
  check(hipSetDevice(device), "select device ", device);
  return previous;
}

void leave_device(std::uintptr_t previous) noexcept {
  static_cast<void>(hipSetDevice(static_cast<int>(previous)));
}
#else
std::string describe(int device) {
  cudaDeviceProp properties;
  check(cudaGetDeviceProperties(&properties, device), "describe device ", device);
  return concat(properties.name, " (sm_", properties.major, properties.minor, ")");
}

DeviceLimits limits(int device) {
  static const size_t kAllowed = allowed_shared_bytes();
  return {attribute<cudaDevAttrMultiProcessorCount>(device),
          lesser<size_t>(attribute<cudaDevAttrMaxSharedMemoryPerBlockOptin>(device), kAllowed),
          i64{attribute<cudaDevAttrMaxGridDimX>(device)} * lanes::kMinLanes};
}

bool can_reach(const void* memory, int device) {
  cudaPointerAttributes attributes;
  check(cudaPointerGetAttributes(&attributes, memory), "look up address ", memory);
  return attributes.type != cudaMemoryTypeUnregistered ||
         attribute<cudaDevAttrPageableMemoryAccess>(device) != 0;
}

// A thread without a context reports device 0, and selecting that would make a context of hundreds of MiB
// there. So the context itself is put back, which only the driver can do.
std::uintptr_t enter_device(int device) {
  static const auto get_context = driver_function<int(void**)>("cuCtxGetCurrent");
  void* previous = nullptr;
  get_context(&previous);
  check(cudaSetDevice(device), "select device ", device);
  return reinterpret_cast<std::uintptr_t>(previous);
}

void leave_device(std::uintptr_t previous) noexcept {
  static const auto set_context = driver_function<int(void*)>("cuCtxSetCurrent");
  set_context(reinterpret_cast<void*>(previous));
}
#endif

int cluster_blocks([[maybe_unused]] int device) {
#ifdef TS_HAS_LAUNCH_ATTRIBUTES
  static std::atomic<int> cache[kCachedDevices];
  if (device >= kCachedDevices) return 1;
  if (cache[device] != 0) return cache[device];
  const OnDevice on_device(device);
  int blocks = 1;
  if (runs_sm90_code(device)) {
    // Asks for blocks that each fill a multiprocessor, so that the answer holds for every kernel.
    constexpr int kMostBlocks = 16;
    const auto* const probe = reinterpret_cast<const void*>(architecture_probe);
    const cudaLaunchConfig_t config = {dim3(kMostBlocks), dim3(1024), limits(device).shared_bytes};
    allow_all_shared_memory(probe, device);
    allow_large_clusters(probe);
    check(cudaOccupancyMaxPotentialClusterSize(&blocks, probe, &config), "tell the size of a cluster");
    blocks = lesser(greater(blocks, 1), kMostBlocks);
  }
  return cache[device] = blocks;
#else
  return 1;
#endif
}

void* acquire(size_t bytes, int device, void* stream) {
  void* memory = nullptr;
  check(TS_GPU(MallocFromPoolAsync)(&memory, bytes, pool_of(device), static_cast<Stream>(stream)),
        "allocate ", bytes, " bytes");
  return memory;
}

void release(void* memory, void* stream) {
  check(TS_GPU(FreeAsync)(memory, static_cast<Stream>(stream)), "free memory");
}

void* allocate(size_t bytes, int device_type) {
  void* memory = nullptr;
  check(device_type == TS_DEVICE_CUDA_MANAGED ? TS_GPU(MallocManaged)(&memory, bytes)
        : is_pinned(device_type)              ? allocate_pinned(&memory, bytes)
                                              : TS_GPU(Malloc)(&memory, bytes),
        "allocate ", bytes, " bytes");
  return memory;
}

void free(void* memory, int device_type) {
  check(is_pinned(device_type) ? free_pinned(memory) : TS_GPU(Free)(memory), "free memory");
}

void fill_with_ones(void* memory, size_t bytes, void* stream) {
  check(TS_GPU(MemsetAsync)(memory, 0xff, bytes, static_cast<Stream>(stream)), "fill ", bytes, " bytes");
}

bool is_capturing(void* stream) {
  auto status = TS_GPU(StreamCaptureStatusNone);
  check(TS_GPU(StreamIsCapturing)(static_cast<Stream>(stream), &status),
        "tell whether a stream is being captured");
  return status != TS_GPU(StreamCaptureStatusNone);
}

void copy(void* to, const void* from, size_t bytes, Direction direction, void* stream) {
  const auto kind = direction == Direction::kToHost ? TS_GPU(MemcpyDeviceToHost) : TS_GPU(MemcpyHostToDevice);
  check(TS_GPU(MemcpyAsync)(to, from, bytes, kind, static_cast<Stream>(stream)), "copy ", bytes, " bytes");
  wait(stream);
}

void wait(void* stream) {
  check(TS_GPU(StreamSynchronize)(static_cast<Stream>(stream)), "finish the stream's work");
}

void order_streams(void* earlier, void* later) {
  TS_GPU(Event_t) event;
  check(TS_GPU(EventCreateWithFlags)(&event, TS_GPU(EventDisableTiming)), "create an event");
  Status status = TS_GPU(EventRecord)(event, static_cast<Stream>(earlier));
  if (status == TS_GPU(Success)) status = TS_GPU(StreamWaitEvent)(static_cast<Stream>(later), event, 0);
  static_cast<void>(TS_GPU(EventDestroy)(event));
  check(status, "order two streams");
}

void launch(const Launch& launch) {
#ifndef __HIP__
  constexpr size_t kSharedBytesWithoutAsking = 48 << 10;
  if (launch.shared_bytes > kSharedBytesWithoutAsking)
    allow_all_shared_memory(launch.kernel, launch.queue.device);
#endif
  i64 first_block = launch.first_block;
  void* arguments[] = {const_cast<void*>(launch.arguments), &first_block};
  const dim3 blocks(static_cast<u32>(launch.blocks));
  const auto stream = static_cast<Stream>(launch.queue.stream);
#ifdef TS_HAS_LAUNCH_ATTRIBUTES
  if ((launch.chained || launch.cluster_blocks > 1) && runs_sm90_code(launch.queue.device)) {
    cudaLaunchAttribute attributes[] = {{cudaLaunchAttributeProgrammaticStreamSerialization},
                                        {cudaLaunchAttributeClusterDimension}};
    attributes[0].val.programmaticStreamSerializationAllowed = launch.chained ? 1 : 0;
    attributes[1].val.clusterDim = {static_cast<u32>(launch.cluster_blocks), 1, 1};
    if (launch.cluster_blocks > kPortableClusterBlocks) allow_large_clusters(launch.kernel);
    const cudaLaunchConfig_t config = {blocks, dim3(launch.threads), launch.shared_bytes,
                                       stream, attributes,           launch.cluster_blocks > 1 ? 2U : 1U};
    return check(cudaLaunchKernelExC(&config, launch.kernel, arguments), "launch a kernel");
  }
#endif
  check(TS_GPU(LaunchKernel)(launch.kernel, blocks, dim3(launch.threads), arguments, launch.shared_bytes,
                             stream),
        "launch a kernel");
}

}  // namespace ts::gpu::runtime
