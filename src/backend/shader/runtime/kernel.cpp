// Undoes pack.py and renumber.py.
#include "backend/shader/runtime/kernel.h"

#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace ts::shader {
namespace {

constexpr u32 kFirstLocalId = 2048;

u32 take_leb128(std::string_view& bytes) {
  u32 number = 0;
  for (int shift = 0;; shift += 7) {
    const auto byte = static_cast<u8>(bytes.front());
    bytes.remove_prefix(1);
    number |= (byte & 127U) << shift;
    if (byte < 128) return number;
  }
}

std::string decode_spirv(std::string_view coded, const u32* table) {
  const u32 variables = take_leb128(coded);
  u32 variable_turns = 0;
  u32 new_id = kFirstLocalId + variables;
  std::vector<u32> ids;
  std::vector<u32> words;
  while (!coded.empty()) {
    const u32 number = take_leb128(coded);
    if (number % 2 == 0) {
      ids.push_back(number == 0   ? new_id++
                    : number == 2 ? kFirstLocalId + variable_turns++ % variables
                                  : ids[ids.size() - (number / 2 - 1)]);
    }
    words.push_back(number % 2 == 0 ? ids.back() : table[number / 2]);
  }
  return {reinterpret_cast<const char*>(words.data()), 4 * words.size()};
}

std::string put_together(const Kernel& kernel) {
  std::string code;
  for (std::string_view rest = kernel.stretches; !rest.empty();) {
    const char* const start = kernel.dictionary->bytes + take_leb128(rest);
    code.append(start, take_leb128(rest));
  }
  return kernel.dictionary->words == nullptr ? code : decode_spirv(code, kernel.dictionary->words);
}

}  // namespace

std::string_view Kernel::code() const {
  static std::mutex mutex;
  // Never destroyed: another thread may still be planning when the process exits.
  static auto& made = *new std::map<const Kernel*, std::string>;
  const std::lock_guard lock(mutex);
  std::string& text = made[this];
  if (text.empty()) text = put_together(*this);
  return text;
}

}  // namespace ts::shader
