#include "backend/shader/runtime/webgpu/functions.h"

#include <cstdlib>
#include <filesystem>

#include "backend/shader/runtime/library.h"

namespace ts::shader::webgpu {
namespace {

#ifdef __APPLE__
constexpr char kSuffix[] = ".dylib";
#else
constexpr char kSuffix[] = ".so";
#endif

// The structs of webgpu.h changed until this version.
constexpr unsigned kNativeVersion = 29;

void* open_native() {
  // The Python package wgpu, installed beside this one, carries the library.
  Dl_info self{};
  dladdr(kSuffix, &self);
  const auto beside =
      std::filesystem::path(self.dli_fname).parent_path() / "../wgpu/resources/libwgpu_native-release";
  const char* chosen = std::getenv("TENSORSORT_WEBGPU_LIBRARY");
  void* library =
      open_library(chosen != nullptr && *chosen != '\0'
                       ? std::vector<std::string>{chosen}
                       : std::vector{beside.string() + kSuffix, std::string("libwgpu_native") + kSuffix},
                   "wgpu-native", "pip install 'tensorsort[webgpu]', or set TENSORSORT_WEBGPU_LIBRARY");
  const auto version = reinterpret_cast<decltype(&wgpuGetVersion)>(dlsym(library, "wgpuGetVersion"));
  const unsigned major = version == nullptr ? 0 : version() >> 24;
  if (major != kNativeVersion)
    fail(TS_ERROR_BACKEND, "wgpu-native is version ", major, "; it must be ", kNativeVersion);
  return library;
}

template <class Function>
void load(Function& function, void* address, const char* name) {
  if (address == nullptr) fail(TS_ERROR_BACKEND, "the WebGPU library has no ", name);
  function = reinterpret_cast<Function>(address);
}

}  // namespace

Functions Functions::for_recording(WGPUProcGetProcAddress loader) {
  void* library = loader != nullptr || dlsym(RTLD_DEFAULT, "wgpuDeviceCreateBuffer") != nullptr
                      ? RTLD_DEFAULT
                      : open_native();
  const auto find = [&](const char* name) {
    return loader != nullptr ? reinterpret_cast<void*>(loader({name, WGPU_STRLEN})) : dlsym(library, name);
  };
  Functions functions;
#define TS_LOAD(name) load(functions.name, find(#name), #name);
  TS_RECORDING_FUNCTIONS(TS_LOAD)
  return functions;
}

Functions Functions::native() {
  const auto find = [library = open_native()](const char* name) { return dlsym(library, name); };
  Functions functions;
  TS_RECORDING_FUNCTIONS(TS_LOAD)
  TS_NATIVE_FUNCTIONS(TS_LOAD)
  return functions;
}

}  // namespace ts::shader::webgpu
