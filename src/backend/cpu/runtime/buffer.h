// Uninitialised scratch memory.
#pragma once

#ifdef _WIN32
#include <malloc.h>
#else
#include <sys/mman.h>
#endif

#include <cstdlib>
#include <memory>
#include <new>

#include "backend/cpu/runtime/machine.h"
#include "core/addressable.h"

namespace ts::cpu {

inline constexpr size_t kBufferAlignment = 64;

// Aligned to a cache line; release it with free_aligned.
inline void* allocate_aligned(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  const size_t alignment = bytes >= 2 * kHugePage ? kHugePage : kBufferAlignment;
  // A system that overcommits would grant this, and then kill the process for touching it.
  if (bytes >= size_t{1} << 30 && bytes > machine_bytes()) {
    fail(TS_ERROR_MEMORY, "out of host memory: ", bytes, " bytes are needed, and this machine has ",
         machine_bytes());
  }
#ifdef _WIN32
  void* const memory = _aligned_malloc(greater<size_t>(bytes, 1), alignment);
  if (memory == nullptr) throw std::bad_alloc();
#else
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, bytes) != 0) throw std::bad_alloc();
#endif
#ifdef MADV_HUGEPAGE
  // Faulting in small pages can take as long as the sort.
  if (alignment == kHugePage) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

inline void free_aligned(void* memory) {
#ifdef _WIN32
  _aligned_free(memory);
#else
  std::free(memory);
#endif
}

template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(u64 count) {
    if (count == 0) return;
    const size_t bytes = addressable(count * sizeof(T));
    if (bytes <= sizeof small_) {
      data_ = reinterpret_cast<T*>(small_);
    } else if (bytes <= kMaxPaddedBytes) {
      padded_.reset(::operator new(bytes + kBufferAlignment));
      data_ =
          reinterpret_cast<T*>(round_up(reinterpret_cast<std::uintptr_t>(padded_.get()), kBufferAlignment));
    } else {
      heap_.reset(allocate_aligned(bytes));
      data_ = static_cast<T*>(heap_.get());
    }
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  [[nodiscard]] T* data() const { return data_; }
  T& operator[](size_t index) const { return data_[index]; }

 private:
  // The allocator's own alignment splits blocks, which would take a good part of a short call.
  static constexpr size_t kMaxPaddedBytes = 64 << 10;

  struct Free {
    void operator()(void* memory) const { free_aligned(memory); }
  };
  struct Delete {
    void operator()(void* memory) const { ::operator delete(memory); }
  };

  alignas(16) char small_[256];  // Spares small calls the allocator.
  std::unique_ptr<void, Free> heap_;
  std::unique_ptr<void, Delete> padded_;
  T* data_ = nullptr;
};

}  // namespace ts::cpu
