#include "abi/aliases.h"

#include <cstring>

namespace ts {
namespace {

constexpr std::uintptr_t kSmallestPage = 4096;

// Two maps of one byte agree in their page offset and their contents. Only where both hold is the byte
// changed through `result` and put back, to see whether `input` follows.
bool start_at_one_byte(const Tensor& input, const Tensor& result) {
  const auto distance =
      reinterpret_cast<std::uintptr_t>(input.data) - reinterpret_cast<std::uintptr_t>(result.data);
  if (distance % kSmallestPage != 0 || !input.on_host() || !result.on_host()) return false;
  if (std::memcmp(input.data, result.data, lesser(input.item_bytes, result.item_bytes)) != 0) return false;
  const volatile char* const read = input.data;
  volatile char* const written = result.data;
  const char original = *written;
  *written = static_cast<char>(~original);
  const bool follows = *read != original;
  *written = original;
  return follows && *read == original;
}

}  // namespace

bool resolve_aliases(Tensor& input, std::initializer_list<const Tensor*> results, const ts_context& context) {
  // A workspace query touches no memory.
  if (input.count == 0 || context.workspace_query != nullptr) return false;
  for (const Tensor* result : results) {
    if (result == nullptr || result->count == 0) continue;
    if (result->data != input.data && !start_at_one_byte(input, *result)) continue;
    input.data = result->data;
    return true;
  }
  return false;
}

}  // namespace ts
