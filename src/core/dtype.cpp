#include "core/dtype.h"

#include "core/error.h"

namespace ts {
namespace {

struct FloatFormat {
  u8 code;
  u8 bits;
  u8 fraction_bits;
  u64 largest_number;  // The bits of +inf, or of the maximum where there is no infinity.
};

constexpr FloatFormat kFloatFormats[] = {
    {TS_CODE_FLOAT, 32, 23, 0x7f800000}, {TS_CODE_FLOAT, 64, 52, 0x7ff0000000000000},
    {TS_CODE_FLOAT, 16, 10, 0x7c00},     {TS_CODE_BFLOAT, 16, 7, 0x7f80},
    {TS_CODE_FLOAT8_E4M3FN, 8, 3, 0x7e}, {TS_CODE_FLOAT8_E5M2, 8, 2, 0x7c},
};

const FloatFormat* float_format(ts_dtype dtype) {
  for (const FloatFormat& format : kFloatFormats) {
    if (format.code == dtype.code && format.bits == dtype.bits) return &format;
  }
  return nullptr;
}

NarrowFloat narrow_float(const FloatFormat& format) {
  return {format.bits, format.fraction_bits, static_cast<u32>(format.largest_number),
          format.code != TS_CODE_FLOAT8_E4M3FN};
}

}  // namespace

std::string dtype_name(ts_dtype dtype) {
  const int bits = dtype.bits;
  switch (dtype.code) {
    case TS_CODE_INT: return concat("int", bits);
    case TS_CODE_UINT: return concat("uint", bits);
    case TS_CODE_FLOAT: return concat("float", bits);
    case TS_CODE_OPAQUE: return concat("opaque", bits);
    case TS_CODE_BFLOAT: return concat("bfloat", bits);
    case TS_CODE_COMPLEX: return concat("complex", bits);
    case TS_CODE_BOOL: return bits == 8 ? "bool" : concat("bool", bits);
    case TS_CODE_FLOAT8_E4M3FN: return concat("float", bits, "_e4m3fn");
    case TS_CODE_FLOAT8_E5M2: return concat("float", bits, "_e5m2");
    default: return concat("DLPack code ", int{dtype.code}, " of ", bits, " bits");
  }
}

KeyCodec<u64> make_codec(const char* argument, ts_dtype dtype, bool descending, int nan_rule) {
  const u64 ones = dtype.bits >= 64 ? ~u64{0} : (u64{1} << dtype.bits) - 1;
  const u64 sign = ones ^ (ones >> 1);
  const u64 direction = descending ? ones : 0;
  KeyCodec<u64> codec{.negative_above = ones,
                      .negative_flip = 0,
                      .float_sign = 0,
                      .positive_flip = direction,
                      .magnitude_mask = ones,
                      .collapse_above = ones,
                      .collapsed_key = 0};

  if (is_integer(dtype) && dtype.bits <= 64) {
    if (dtype.code == TS_CODE_INT) codec.positive_flip ^= sign;
    return codec;
  }
  if (dtype.code == TS_CODE_BOOL && dtype.bits == 8) {
    codec.collapse_above = 1;
    codec.collapsed_key = 1 ^ direction;
    return codec;
  }
  if (const FloatFormat* format = float_format(dtype)) {
    const bool total = nan_rule == TS_NAN_TOTAL;
    codec.negative_above = total ? sign - 1 : sign;
    codec.negative_flip = ones ^ direction;
    codec.float_sign = sign;
    codec.magnitude_mask = sign - 1;
    codec.collapse_above = total ? ones : format->largest_number;
    codec.collapsed_key = nan_rule == TS_NAN_LAST ? ones : ones ^ direction;
    return codec;
  }
  fail(TS_ERROR_TYPE, argument, " has type ", dtype_name(dtype),
       ", which has no order here; keys are bool, integers of 8 to 64 bits, float16, bfloat16, float32, "
       "float64, float8_e4m3fn or float8_e5m2");
}

NumberFormat make_number_format(const char* argument, ts_dtype dtype) {
  make_codec(argument, dtype, false, TS_NAN_LARGEST);
  const FloatFormat* format = float_format(dtype);
  if (format == nullptr) return {dtype.bits, 0, dtype.code == TS_CODE_INT, dtype.code == TS_CODE_BOOL, false};
  return {dtype.bits, format->fraction_bits, true, false, narrow_float(*format).has_infinity};
}

LogitFormat make_logit_format(const char* argument, ts_dtype dtype) {
  const FloatFormat* format = float_format(dtype);
  if (format == nullptr)
    fail(TS_ERROR_TYPE, argument, " has type ", dtype_name(dtype), "; it must be a float type");
  const NarrowFloat narrow = narrow_float(*format);
  const u64 lowest = format->largest_number | u64{1} << (dtype.bits - 1);
  // Descending, a negative float is its own key.
  return {narrow, lowest, narrow.has_infinity ? lowest : lowest + 1};
}

ScanRule make_scan_rule(ts_dtype input, ts_dtype out, int op) {
  const NumberFormat format = make_number_format("x", input);
  ScanRule rule = {};
  rule.input_bytes = input.bits / 8;
  rule.out_bytes = out.bits / 8;
  rule.input_is_signed = format.is_signed;
  rule.input_is_bool = format.is_bool;
  rule.codec = make_codec("x", input, op == TS_SCAN_MAX, TS_NAN_LARGEST);
  if (op == TS_SCAN_SUM) {
    rule.kind = format.is_float() ? ScanRule::kFloatSum : ScanRule::kIntegerSum;
    if (format.is_float() && format.bits < 32) rule.narrow = narrow_float(*float_format(input));
    return rule;
  }
  rule.kind = ScanRule::kLeast;
  if (format.is_float()) rule.codec.collapsed_key = 0;
  rule.empty = op == TS_SCAN_MAX ? format.lowest() : format.highest();
  return rule;
}

}  // namespace ts
