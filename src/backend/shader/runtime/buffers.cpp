#include "backend/shader/runtime/buffers.h"

#include <algorithm>

#include "core/error.h"

namespace ts::shader {
namespace {

constexpr i64 kGap = 1 << 16;  // Between buffers, so that an address just past one is in no other.

}  // namespace

// Addresses are not used again, so one that was freed is refused. 32 bits have too few for that, and start
// again whenever no buffer is left.
Address Buffers::add(Buffer buffer) {
  const std::lock_guard lock(mutex_);
  const auto is_same_buffer = [&](const auto& entry) {
    return entry.second.device == buffer.device && entry.second.handle == buffer.handle;
  };
  if (buffer.is_imported && std::ranges::any_of(by_address_, is_same_buffer)) {
    fail(TS_ERROR_VALUE, "buffer ", buffer.handle,
         " is already imported; use its address, or ts_free that first");
  }
  if (!kHasWidePointers && by_address_.empty()) used_ = 0;
  if (buffer.bytes > (i64{1} << kAddressBits) - 2 * kGap - used_) {
    fail(TS_ERROR_MEMORY, "out of addresses: the buffers may have 2^", kAddressBits, " bytes in all");
  }
  buffer.address = first_ + used_ + kGap;
  used_ += round_up(buffer.bytes, kGap) + kGap;
  by_address_.emplace(buffer.address, buffer);
  return buffer.address;
}

void Buffers::remove(Address address) {
  const std::lock_guard lock(mutex_);
  by_address_.erase(address);
}

void Buffers::remove_device(int device) {
  const std::lock_guard lock(mutex_);
  std::erase_if(by_address_, [&](const auto& entry) { return entry.second.device == device; });
}

std::optional<Buffer> Buffers::holding(Address address) const {
  const std::lock_guard lock(mutex_);
  auto after = by_address_.upper_bound(address);
  if (after == by_address_.begin()) return std::nullopt;
  const Buffer& buffer = (--after)->second;
  return address < buffer.address + buffer.bytes ? std::optional(buffer) : std::nullopt;
}

Buffer Buffers::require(int device, Address begin, Address end) const {
  const std::optional<Buffer> buffer = holding(begin);
  if (!buffer || buffer->device != device) {
    fail(TS_ERROR_VALUE, "address ", pointer_to(begin), " is in no buffer of GPU ", device,
         "; addresses there come from ts_allocate and ts_import_buffer");
  }
  if (end > buffer->address + buffer->bytes) {
    fail(TS_ERROR_VALUE, "bytes ", begin - buffer->address, " to ", end - buffer->address,
         " are asked of a buffer that has ", buffer->bytes);
  }
  return *buffer;
}

}  // namespace ts::shader
