// Stands between the library and the heap, to make chosen allocations fail.
#pragma once

#include <cstddef>
#include <cstdint>

namespace test {

// While one lives, the library's allocations are numbered from 0, and `first` to `last` of them fail.
class FailingHeap {
 public:
  FailingHeap(std::int64_t first, std::int64_t last);
  ~FailingHeap();
  FailingHeap(const FailingHeap&) = delete;
  FailingHeap& operator=(const FailingHeap&) = delete;

  [[nodiscard]] static std::int64_t failures();
};

// In use by the whole process, drivers included.
std::int64_t heap_bytes();

}  // namespace test
