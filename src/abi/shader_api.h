#pragma once

#include "backend/shader_backend.h"

namespace ts {

// Opens Vulkan, WebGPU or Metal. For any other type, the error names `argument`.
ShaderDevice& shader_backend(const char* argument, int device_type);

}  // namespace ts
