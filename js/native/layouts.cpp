// The TypeScript reads and writes the C ABI's structs as 32-bit words. These are the places that it relies
// on.
#include <cstddef>

#include "tensorsort/generic.h"
#include "tensorsort/shader.h"

#define TS_AT_WORD(type, member, word) static_assert(offsetof(type, member) == 4 * (word))

TS_AT_WORD(ts_tensor, strides, 6);
TS_AT_WORD(ts_tensor, byte_offset, 8);
TS_AT_WORD(ts_operation, inputs, 5);
TS_AT_WORD(ts_operation, options, 42);
TS_AT_WORD(ts_operation, results, 138);
TS_AT_WORD(ts_option, choices, 4);
TS_AT_WORD(ts_result_type, shape, 4);
TS_AT_WORD(ts_arguments, result_count, 6);
TS_AT_WORD(ts_context, status, 8);
TS_AT_WORD(ts_context, prepare_from, 16);
TS_AT_WORD(ts_limits, binding_bytes, 2);
TS_AT_WORD(ts_attachment, limits, 7);
TS_AT_WORD(ts_dispatch, constants, 5);
TS_AT_WORD(ts_dispatch, specialization, 37);
TS_AT_WORD(ts_dispatch, bindings, 40);
TS_AT_WORD(ts_dispatch, kind, 70);
static_assert(sizeof(ts_input) == 12 && sizeof(ts_option) == 24 && sizeof(ts_result) == 12);
static_assert(sizeof(ts_result_type) == 4 * 132 && sizeof(ts_binding) == 24);
