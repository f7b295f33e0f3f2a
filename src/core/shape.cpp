#include "core/shape.h"

#include "core/error.h"

namespace ts {

std::string shape_text(std::span<const i64> shape) {
  std::string text = "[";
  for (const i64 size : shape)
    text += (text.size() > 1 ? ", " : "") + (TS_IS_SYMBOL(size) ? "?" : std::to_string(size));
  return text + "]";
}

i64 SizeArithmetic::apply(int arithmetic, i64 a, i64 b) const {
  if (!is_known(a) || !is_known(b)) return combine_(argument_, arithmetic, a, b);
  i64 result = 0;
  switch (arithmetic) {
    case TS_SIZE_ADD: return __builtin_add_overflow(a, b, &result) ? INT64_MAX : result;
    case TS_SIZE_MULTIPLY: return __builtin_mul_overflow(a, b, &result) ? INT64_MAX : result;
    case TS_SIZE_MIN: return lesser(a, b);
    default: return greater(a, b);
  }
}

i64 SizeArithmetic::product(std::span<const i64> sizes) const {
  i64 count = 1;
  for (const i64 size : sizes) {
    if (size == 0) return 0;
    count = count == 1 ? size : apply(TS_SIZE_MULTIPLY, count, size);
  }
  return count;
}

void SizeArithmetic::require_shape(const char* name, std::span<const i64> actual,
                                   std::span<const i64> wanted) const {
  if (differ(actual, wanted))
    fail(TS_ERROR_VALUE, name, " has shape ", shape_text(actual), "; it must be ", shape_text(wanted));
}

}  // namespace ts
