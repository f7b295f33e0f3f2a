// The handler that JAX calls. It uses XLA's C interface, because the C++ layer over that would tie it to
// runtimes no older than the headers.
#include <xla/ffi/api/c_api.h>

#include <algorithm>

#include "operand.h"

namespace native {
namespace {

enum Operation : std::int32_t { kSort, kArgsort, kSortWithIndices, kTopk };

// The call's one attribute, an array.
struct Options {
  Operation operation;
  std::int32_t axis;
  std::int32_t descending;
  std::int32_t nan;
  std::int32_t dtype;
};

// An error of XLA's own, to be handed back to it.
struct XlaFailure {
  XLA_FFI_Error* error;
};

template <class Arguments>
Arguments ask(XLA_FFI_Error* (*function)(Arguments*), Arguments arguments) {
  arguments.struct_size = sizeof arguments;
  if (XLA_FFI_Error* const error = function(&arguments)) throw XlaFailure{error};
  return arguments;
}

ts_tensor tensor_of(const void* buffer, ts_dtype dtype, ts_device device) {
  const auto& held = *static_cast<const XLA_FFI_Buffer*>(buffer);
  return {held.data, device, static_cast<std::int32_t>(held.rank), dtype, held.dims, nullptr, 0};
}

ts_dtype index_dtype_of(const void* buffer) {
  const XLA_FFI_DataType type = static_cast<const XLA_FFI_Buffer*>(buffer)->dtype;
  return {type == XLA_FFI_DataType_U32 ? std::uint8_t{TS_CODE_UINT} : std::uint8_t{TS_CODE_INT},
          type == XLA_FFI_DataType_S64 ? std::uint8_t{64} : std::uint8_t{32}, 1};
}

ts_status operate(const XLA_FFI_CallFrame& frame, ts_device device, const ts_context& context) {
  const auto& given = *static_cast<const Options*>(static_cast<XLA_FFI_Array*>(frame.attrs.attrs[0])->data);
  const void* const last = frame.rets.rets[frame.rets.size - 1];
  const ts_tensor x = tensor_of(frame.args.args[0], unpack_dtype(given.dtype), device);
  const ts_tensor values = tensor_of(frame.rets.rets[0], x.dtype, device);
  const ts_tensor indices = tensor_of(last, index_dtype_of(last), device);
  const ts_sort_options sort = {sizeof sort, given.axis, given.descending, given.nan, 0};
  const ts_topk_options topk = {sizeof topk, given.axis, given.descending, 1, given.nan};
  switch (given.operation) {
    case kSort: return ts_sort(&x, &values, &sort, &context);
    case kArgsort: return ts_argsort(&x, &indices, &sort, &context);
    case kSortWithIndices: return ts_sort_with_indices(&x, &values, &indices, &sort, &context);
    default:
      return ts_topk(&x, values.shape[values.ndim + given.axis], nullptr, &values, &indices, &topk, &context);
  }
}

ts_status operate_on_gpu(const XLA_FFI_CallFrame& frame, std::int32_t device_type) {
  const XLA_FFI_Api& api = *frame.api;
  const ts_device device = {device_type,
                            ask(api.XLA_FFI_DeviceOrdinal_Get, {.ctx = frame.ctx}).device_ordinal};
  ts_context context = TS_CONTEXT_INIT;
  context.stream = ask(api.XLA_FFI_Stream_Get, {.ctx = frame.ctx}).stream;
  context.workspace_query = &context.workspace_bytes;
  if (const ts_status status = operate(frame, device, context); status != TS_OK) return status;
  context.workspace_query = nullptr;
  const std::size_t bytes = context.workspace_bytes;
  if (bytes == 0) return operate(frame, device, context);

  // XLA hands memory out again in the order of its stream, so this may go back while the work is queued.
  context.workspace =
      ask(api.XLA_FFI_DeviceMemory_Allocate, {.ctx = frame.ctx, .size = bytes, .alignment = 16}).data;
  const ts_status status = operate(frame, device, context);
  ask(api.XLA_FFI_DeviceMemory_Free, {.ctx = frame.ctx, .size = bytes, .data = context.workspace});
  return status;
}

// A runtime refuses a version newer than its own. All that is used here is the same from 0.1 on.
int minor_version = XLA_FFI_API_MINOR;

void describe(const XLA_FFI_CallFrame& frame) {
  XLA_FFI_Metadata& metadata =
      *reinterpret_cast<XLA_FFI_Metadata_Extension*>(frame.extension_start)->metadata;
  metadata.api_version = {XLA_FFI_Api_Version_STRUCT_SIZE, nullptr, XLA_FFI_API_MAJOR, minor_version};
  metadata.traits = 0;
}

template <std::int32_t kDeviceType>
XLA_FFI_Error* handle(XLA_FFI_CallFrame* frame) {
  if (frame->extension_start != nullptr && frame->extension_start->type == XLA_FFI_Extension_Metadata) {
    describe(*frame);
    return nullptr;
  }
  try {
    const ts_status status = kDeviceType == TS_DEVICE_CPU
                                 ? operate(*frame, {TS_DEVICE_CPU, 0}, TS_CONTEXT_INIT)
                                 : operate_on_gpu(*frame, kDeviceType);
    if (status == TS_OK) return nullptr;
    const XLA_FFI_Error_Code code = status == TS_ERROR_MEMORY    ? XLA_FFI_Error_Code_RESOURCE_EXHAUSTED
                                    : status == TS_ERROR_BACKEND ? XLA_FFI_Error_Code_INTERNAL
                                                                 : XLA_FFI_Error_Code_INVALID_ARGUMENT;
    XLA_FFI_Error_Create_Args error = {sizeof error, nullptr, ts_last_error(), code};
    return frame->api->XLA_FFI_Error_Create(&error);
  } catch (const XlaFailure& failure) {
    return failure.error;
  }
}

}  // namespace

void add_xla_handlers(nb::module_& module) {
  module.def("xla_handlers", [](int runtime_minor_version) {
    minor_version = std::min(runtime_minor_version, XLA_FFI_API_MINOR);
    nb::dict handlers;
    handlers["cpu"] = nb::capsule(reinterpret_cast<void*>(handle<TS_DEVICE_CPU>));
    handlers["CUDA"] = nb::capsule(reinterpret_cast<void*>(handle<TS_DEVICE_CUDA>));
    handlers["ROCM"] = nb::capsule(reinterpret_cast<void*>(handle<TS_DEVICE_ROCM>));
    return handlers;
  });
}

}  // namespace native
