#include "backend/shader/runtime/limits.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdlib>

#include "core/base.h"
#include "core/error.h"

namespace ts::shader {
namespace {

constexpr char kVariable[] = "TENSORSORT_SHADER_LIMITS";

bool set_limit(ts_limits& limits, std::string_view name, u32 value) {
  constexpr std::pair<std::string_view, u32 ts_limits::*> kFields[] = {
      {"binding_alignment", &ts_limits::binding_alignment}, {"shared_bytes", &ts_limits::shared_bytes},
      {"workgroup_size", &ts_limits::workgroup_size},       {"workgroup_count", &ts_limits::workgroup_count},
      {"subgroup_size", &ts_limits::subgroup_size},         {"generic", &ts_limits::generic}};
  const auto* field = std::ranges::find(kFields, name, [](const auto& entry) { return entry.first; });
  if (field != std::end(kFields)) limits.*field->second = value;
  if (name == "binding_bytes") limits.binding_bytes = value;
  return field != std::end(kFields) || name == "binding_bytes";
}

}  // namespace

void require_workable(const ts_limits& limits, const char* argument) {
  const auto require = [&](bool holds, const char* name, u64 value, const char* valid) {
    if (!holds) fail(TS_ERROR_VALUE, argument, " has ", name, " ", value, "; it must be ", valid);
  };
  const u32 lanes = limits.subgroup_size;
  require(limits.binding_bytes >= 16384, "binding_bytes", limits.binding_bytes, "at least 16384");
  require(std::has_single_bit(limits.binding_alignment) && limits.binding_alignment <= 256,
          "binding_alignment", limits.binding_alignment, "a power of two up to 256");
  require(limits.shared_bytes >= 16384, "shared_bytes", limits.shared_bytes, "at least 16384");
  require(limits.workgroup_size >= 128, "workgroup_size", limits.workgroup_size, "at least 128");
  require(limits.workgroup_count >= 1, "workgroup_count", limits.workgroup_count, "at least 1");
  require(lanes == 0 || (std::has_single_bit(lanes) && lanes >= 4 && lanes <= 128), "subgroup_size", lanes,
          "0, or a power of two from 4 to 128");
}

ts_limits lowered(ts_limits limits, const ts_limits& wanted) {
  limits.binding_bytes = lesser(limits.binding_bytes, wanted.binding_bytes);
  limits.binding_alignment = greater(limits.binding_alignment, wanted.binding_alignment);
  limits.shared_bytes = lesser(limits.shared_bytes, wanted.shared_bytes);
  limits.workgroup_size = lesser(limits.workgroup_size, wanted.workgroup_size);
  limits.workgroup_count = lesser(limits.workgroup_count, wanted.workgroup_count);
  limits.generic |= wanted.generic;
  if (wanted.subgroup_size != limits.subgroup_size) limits.subgroup_size = 0;
  return limits;
}

ts_limits in_effect(ts_limits limits) {
  limits.binding_bytes = lesser<u64>(limits.binding_bytes, UINT32_MAX) / 4 * 4;
  const char* text = std::getenv(kVariable);
  ts_limits wanted = limits;
  for (std::string_view rest = text == nullptr ? "" : text; !rest.empty();) {
    const std::string_view setting = rest.substr(0, rest.find(','));
    rest.remove_prefix(lesser(setting.size() + 1, rest.size()));
    const size_t equals = lesser(setting.find('='), setting.size());
    const char* const end = setting.data() + setting.size();
    u32 value = 0;
    const auto [stop, error] =
        std::from_chars(setting.data() + lesser(equals + 1, setting.size()), end, value);
    if (error != std::errc() || stop != end || !set_limit(wanted, setting.substr(0, equals), value)) {
      fail(TS_ERROR_VALUE, kVariable, " holds \"", setting,
           "\"; use NAME=NUMBER with the names of ts_limits, such as shared_bytes=16384");
    }
  }
  require_workable(wanted, text == nullptr ? "the device" : kVariable);
  return lowered(limits, wanted);
}

}  // namespace ts::shader
