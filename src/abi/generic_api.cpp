// Runs any operation from its description. Every call of an operation, in any language, passes through here.
#include "abi/generic_api.h"

#include <cstring>

#include "abi/guard.h"
#include "abi/prepared_call.h"
#include "backend/cpu/runtime/interruption.h"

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

// Returns whether some result starts where an input does. If host memory is mapped twice, as a file may be,
// the input gets the result's address first, so that the checks for overlap see it.
bool resolve_aliases(Arguments& arguments) {
  bool any = false;
  for (Tensor& input : arguments.inputs()) {
    for (const Tensor& result : arguments.results()) {
      if (input.count == 0 || result.count == 0) continue;
      if (result.data != input.data && !start_at_one_byte(input, result)) continue;
      input.data = result.data;
      any = true;
      break;
    }
  }
  return any;
}

}  // namespace

const Operation& known(const ts_operation* operation) {
  if (operation == nullptr) fail(TS_ERROR_VALUE, "operation is NULL; get one from ts_operation_named()");
  return static_cast<const Operation&>(*operation);
}

ts_arguments read_arguments(const ts_arguments* given) {
  return read_options("arguments", given, ts_arguments TS_ARGUMENTS_INIT);
}

i64 run(const Operation& operation, const ts_arguments& given, const ts_context* given_context,
        ts_plan* collected) {
  Arguments arguments(operation, given, nullptr);
  const ts_context context = read_options("context", given_context, ts_context TS_CONTEXT_INIT);
  if (context.prepare_from != 0 && collected == nullptr) {
    prepare(operation, given, context, arguments.input(0).device);
    return 0;
  }
  operation.declare(arguments);
  // A workspace query touches no memory.
  const bool is_in_place = context.workspace_query == nullptr && resolve_aliases(arguments);
  arguments.check_memory();

  using cpu::StopPoint;
  const StopPoint in_place = operation.permutes ? StopPoint::kNoRowHalfWritten : StopPoint::kNowhere;
  const cpu::Interruption interruption(context, is_in_place ? in_place : StopPoint::kAnywhere);
  Call call(context, arguments.input(0), collected);
  if (call.is_query()) *context.workspace_query = 0;
  operation.run(arguments, call);
  call.finish();
  return arguments.length;
}

}  // namespace ts

const ts_operation* ts_operation_named(const char* name) {
  for (int index = 0; name != nullptr && ts_operation_at(index) != nullptr; ++index) {
    if (std::strcmp(ts_operation_at(index)->name, name) == 0) return ts_operation_at(index);
  }
  return nullptr;
}

ts_status ts_query_results(const ts_operation* operation, const ts_arguments* arguments,
                           ts_result_type* types) {
  return ts::guard(operation != nullptr ? operation->name : "query_results", [&] {
    if (types == nullptr) ts::fail(TS_ERROR_VALUE, "types is NULL; pass room for each result");
    ts::Arguments checked(ts::known(operation), ts::read_arguments(arguments), types);
    ts::known(operation).declare(checked);
  });
}

ts_status ts_run(const ts_operation* operation, const ts_arguments* arguments, const ts_context* context,
                 int64_t* length) {
  return ts::guard(operation != nullptr ? operation->name : "run", [&] {
    const ts::i64 found = ts::run(ts::known(operation), ts::read_arguments(arguments), context);
    if (length != nullptr) *length = found;
  });
}
