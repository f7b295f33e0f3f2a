#include "backend/cpu/cpu_backend.h"

#include <cstdlib>
#include <string_view>

#include "backend/cpu/primitives.h"
#include "backend/cpu/runtime/device.h"
#include "core/error.h"

namespace ts::cpu {
namespace {

const Kernels& choose_kernels() {
  std::vector<const Kernels*> usable = vector_kernels();
  usable.push_back(&portable_kernels());
  const char* named = std::getenv("TENSORSORT_ISA");
  if (named == nullptr || *named == '\0') return *usable.front();
  std::string names;
  for (const Kernels* kernels : usable) {
    if (std::string_view(named) == kernels->name) return *kernels;
    names += concat(names.empty() ? "" : ", ", kernels->name);
  }
  fail(TS_ERROR_BACKEND, "TENSORSORT_ISA is \"", named, "\"; this machine and build can run ", names);
}

}  // namespace

Backend* make_backend() {
  const Kernels& kernels = choose_kernels();
  return new Backend{*new CpuDevice(kernels.name), *new CpuPrimitives(kernels)};
}

}  // namespace ts::cpu
