// What the Vulkan, WebGPU and Metal back ends offer beyond the primitives.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "backend/backend.h"
#include "tensorsort/shader.h"

struct ts_plan {
  std::vector<ts_dispatch> dispatches;
};

namespace ts {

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
  virtual void choose_device(int device) = 0;
  [[nodiscard]] virtual std::optional<KernelCode> kernel(size_t index) const = 0;
};

}  // namespace ts
