// Gives buffers addresses, so that the operations can treat them as they treat any GPU's memory.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "core/base.h"

namespace ts::shader {

// Never dereferenced.
using Address = i64;
inline Address address_of(const void* pointer) {
  return static_cast<Address>(reinterpret_cast<std::uintptr_t>(pointer));
}
inline void* pointer_to(Address address) { return reinterpret_cast<void*>(address); }

struct Buffer {
  int device;
  void* handle;
  Address address;
  i64 bytes;
  bool is_imported;
};

class Buffers {
 public:
  // With 64-bit pointers, addresses lie far above the host's, and apart for each API.
  explicit Buffers(int device_type) : first_(kHasWidePointers ? Address{device_type} << kAddressBits : 0) {}

  // Sets the buffer's address, and returns it.
  Address add(Buffer buffer);
  void remove(Address address);
  void remove_device(int device);
  [[nodiscard]] std::optional<Buffer> holding(Address address) const;
  // Throws unless one of the device's buffers holds all of [begin, end).
  [[nodiscard]] Buffer require(int device, Address begin, Address end) const;

 private:
  static constexpr bool kHasWidePointers = sizeof(void*) == 8;
  static constexpr int kAddressBits = kHasWidePointers ? 58 : 32;

  mutable std::mutex mutex_;
  std::map<Address, Buffer> by_address_;
  Address first_;
  Address used_ = 0;
};

}  // namespace ts::shader
