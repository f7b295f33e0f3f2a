#pragma once

#include "core/base.h"

namespace ts::gpu {

// Hands out parts of a workspace. Without one it only adds up their sizes.
class Arena {
 public:
  explicit Arena(void* memory) : memory_(static_cast<char*>(memory)) {}

  template <class T>
  T* take(i64 count) {
    constexpr size_t kAlignment = 128;
    const size_t start = bytes_;
    bytes_ += round_up(count * sizeof(T), kAlignment);
    return memory_ == nullptr || count == 0 ? nullptr : reinterpret_cast<T*>(memory_ + start);
  }
  [[nodiscard]] size_t bytes() const { return bytes_; }

 private:
  char* memory_;
  size_t bytes_ = 0;
};

}  // namespace ts::gpu
