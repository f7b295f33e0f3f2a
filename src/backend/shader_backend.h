// What the Vulkan, WebGPU and Metal back ends offer beyond the primitives.
#pragma once

#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "backend/backend.h"
#include "tensorsort/shader.h"

struct ts_plan {
  std::vector<ts_dispatch> dispatches;
  // For indirect dispatches: their place in the workspace. Plans with the same one never run at the same
  // time.
  std::pair<void*, std::int64_t> owner = {};
  int threads = 1;  // The most that may compile its pipelines at once.
};

namespace ts {

// A kernel's code and its specialisation constants.
using PipelineKey = std::tuple<const void*, u32, u32>;
inline PipelineKey pipeline_key(const ts_dispatch& dispatch) {
  return {dispatch.code, dispatch.specialization[0], dispatch.specialization[1]};
}

struct KernelCode {
  const char* name;
  std::string_view code;
};

class ShaderDevice : public Device {
 public:
  // `limits` takes the place of the attachment's own pointer. Returns the device's number.
  virtual int attach(const ts_attachment& attachment, const std::optional<ts_limits>& limits) = 0;
  virtual void detach(int device) = 0;
  virtual void* import_buffer(int device, void* buffer, size_t bytes) = 0;
  // Compiles the dispatches' pipelines, or with no driver adds the dispatches to `stream`.
  virtual void prepare(int device, const ts_plan& pipelines, void* stream) = 0;
  virtual void choose_device(int device) = 0;
  [[nodiscard]] virtual std::optional<KernelCode> kernel(size_t index) const = 0;
};

}  // namespace ts
