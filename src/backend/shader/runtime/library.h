// Opens an API's library at run time, so that the back end loads without it.
#pragma once

#include <dlfcn.h>

#include <string>
#include <vector>

#include "core/error.h"

namespace ts::shader {

// The first of `paths` that opens. It stays open.
inline void* open_library(const std::vector<std::string>& paths, const char* what, const char* advice) {
  std::string reason;
  for (const std::string& path : paths) {
    if (void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
    const char* error = dlerror();
    if (reason.empty()) reason = error;
  }
  fail(TS_ERROR_BACKEND, what, " was not found (", reason, "); ", advice);
}

}  // namespace ts::shader
