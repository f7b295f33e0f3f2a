#include "backend/registry.h"

#include <dlfcn.h>
#include <pthread.h>

#ifdef __linux__
#include <link.h>
#endif

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <mutex>

#include "backend/cpu/cpu_backend.h"
#include "core/error.h"
#include "core/tensor.h"

namespace ts {
namespace {

constexpr BackendInfo kBackends[] = {
    {"cpu", TS_DEVICE_CPU},       {"cuda", TS_DEVICE_CUDA},     {"hip", TS_DEVICE_ROCM},
    {"vulkan", TS_DEVICE_VULKAN}, {"webgpu", TS_DEVICE_WEBGPU}, {"metal", TS_DEVICE_METAL},
};

// Resolved when the library loads, since the loader may know it by a relative path.
std::filesystem::path own_directory() noexcept {
  Dl_info self{};
  if (dladdr(kBackends, &self) == 0) return {};
  std::error_code ignored;
  return std::filesystem::absolute(self.dli_fname, ignored).parent_path();
}
// Never destroyed, since another thread may open a back end while the process exits.
const std::filesystem::path& kOwnDirectory = *new std::filesystem::path(own_directory());

// PyTorch's ROCm wheels bring a HIP runtime of their own, and a second one would not know its streams and
// memory. Making the loaded one global lets our library's calls bind to it first.
void prefer_loaded_hip_runtime() {
#ifdef __linux__
  const char* loaded = nullptr;
  const auto find = [](dl_phdr_info* library, size_t /*size*/, void* found) {
    if (std::strstr(library->dlpi_name, "/libamdhip64") == nullptr) return 0;
    *static_cast<const char**>(found) = library->dlpi_name;
    return 1;
  };
  if (dl_iterate_phdr(find, static_cast<void*>(&loaded)) != 0)
    dlopen(loaded, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
#endif
}

Backend* load_library(const char* name) {
  const char* chosen = std::getenv("TENSORSORT_BACKEND_DIR");
  const auto directory = chosen != nullptr && *chosen != '\0' ? std::filesystem::path(chosen) : kOwnDirectory;
  const auto path = directory / concat("libtensorsort_", name, ".so");
  if (!std::filesystem::exists(path)) {
    fail(TS_ERROR_BACKEND, "it is not part of this build (there is no ", path.string(), ")");
  }
  if (std::string_view(name) == "hip") prefer_loaded_hip_runtime();
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library == nullptr ? nullptr : dlsym(library, kOpenBackendSymbol);
  if (entry == nullptr) fail(TS_ERROR_BACKEND, dlerror());
  return reinterpret_cast<OpenBackend*>(entry)(TS_VERSION);
}

// Back ends are never destroyed: work may still be queued when the process exits.
struct Slot {
  std::atomic<Backend*> backend = nullptr;
  std::mutex mutex;
  std::string why_not;
};

// A bit for each device type whose driver this process has started, and the same for the processes that it
// was forked from. A child has a driver's state but not its threads, and would wait for them for ever.
std::atomic<u32> started_drivers = 0;
std::atomic<u32> inherited_drivers = 0;
[[maybe_unused]] const int kForkHandler =
    pthread_atfork(nullptr, nullptr, [] { inherited_drivers = started_drivers.load(); });

u32 driver_of(const BackendInfo& info) {
  // wgpu-native runs on Vulkan's driver.
  const int type = info.device_type == TS_DEVICE_WEBGPU ? TS_DEVICE_VULKAN : info.device_type;
  return type == TS_DEVICE_CPU ? 0 : 1U << type;
}

}  // namespace

std::span<const BackendInfo> known_backends() { return kBackends; }

const BackendInfo& backend_named(std::string_view name) {
  for (const BackendInfo& info : kBackends) {
    if (name == info.name) return info;
  }
  std::string names;
  for (const BackendInfo& info : kBackends) names += concat(names.empty() ? "\"" : ", \"", info.name, '"');
  fail(TS_ERROR_VALUE, "backend is \"", name, "\"; use one of ", names);
}

const BackendInfo& backend_of(ts_device device) {
  for (const BackendInfo& info : kBackends) {
    if (device.device_type == info.device_type) return info;
  }
  fail(TS_ERROR_VALUE, "the data is on ", device_name(device),
       "; it must be in host, CUDA, ROCm, Vulkan, WebGPU or Metal memory");
}

Backend& open_backend(const BackendInfo& info) {
  static auto* const slots = new Slot[std::size(kBackends)];
  Slot& slot = slots[&info - kBackends];
  if ((inherited_drivers.load(std::memory_order_relaxed) & driver_of(info)) != 0) {
    fail(TS_ERROR_BACKEND, "backend \"", info.name,
         "\" cannot run here: this process is a fork of one that had started "
         "the GPU's driver; start it anew instead, as multiprocessing's \"spawn\" method does");
  }
  if (Backend* const open = slot.backend.load(std::memory_order_acquire)) return *open;
  const std::lock_guard lock(slot.mutex);
  if (slot.backend == nullptr && slot.why_not.empty()) {
    try {
      slot.backend = info.device_type == TS_DEVICE_CPU ? cpu::make_backend() : load_library(info.name);
      started_drivers |= driver_of(info);
    } catch (const std::bad_alloc&) {
      throw;  // The next call tries again.
    } catch (const std::exception& error) {
      slot.why_not = error.what();
    }
  }
  if (slot.backend == nullptr)
    fail(TS_ERROR_BACKEND, "backend \"", info.name, "\" cannot run here: ", slot.why_not);
  return *slot.backend;
}

}  // namespace ts
