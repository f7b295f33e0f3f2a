// Element types: their names, and which of them are keys.
#pragma once

#include <string>

#include "core/mass.h"
#include "core/number_format.h"
#include "core/ordered_key.h"
#include "core/scan_rule.h"
#include "tensorsort/tensorsort.h"

namespace ts {

inline constexpr ts_dtype kInt32 = {TS_CODE_INT, 32, 1};
inline constexpr ts_dtype kInt64 = {TS_CODE_INT, 64, 1};
inline constexpr ts_dtype kFloat32 = {TS_CODE_FLOAT, 32, 1};
inline constexpr ts_dtype kFloat64 = {TS_CODE_FLOAT, 64, 1};
inline constexpr ts_dtype kBool = {TS_CODE_BOOL, 8, 1};

inline bool same_dtype(ts_dtype a, ts_dtype b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}
inline bool is_integer(ts_dtype dtype) { return dtype.code == TS_CODE_INT || dtype.code == TS_CODE_UINT; }

inline ts_dtype unsigned_dtype(int bytes) { return {TS_CODE_UINT, static_cast<u8>(8 * bytes), 1}; }

std::string dtype_name(ts_dtype dtype);

// Refuses a type that is no key. `argument` names the tensor in the message.
KeyCodec<u64> make_codec(const char* argument, ts_dtype dtype, bool descending, int nan_rule);

// Refuses a type that is no key.
NumberFormat make_number_format(const char* argument, ts_dtype dtype);

// Refuses a type that is no float.
LogitFormat make_logit_format(const char* argument, ts_dtype dtype);

// `out` is `input`, or for a sum a wider integer type or float32.
ScanRule make_scan_rule(ts_dtype input, ts_dtype out, int op);

}  // namespace ts
