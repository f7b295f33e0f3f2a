// The handler through which JAX runs every operation. It uses XLA's C interface, because the C++ layer over
// that would tie it to runtimes no older than the headers.
#include <xla/ffi/api/c_api.h>

#include <algorithm>
#include <exception>
#include <string>
#include <vector>

#include "native.h"

namespace native {
namespace {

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

// A call has three attributes, which XLA sorts by name: "backend" and "name" are strings, and "numbers" is an
// array of int64. That holds the threads, the check, the options, and a dtype for each input and result, with
// 0 for those that are absent. An option that is a symbol is the first size of an operand after the inputs.
enum Attribute { kBackend, kName, kNumbers };

std::string text_of(const XLA_FFI_CallFrame& frame, Attribute attribute) {
  const auto& bytes = *static_cast<const XLA_FFI_ByteSpan*>(frame.attrs.attrs[attribute]);
  return {bytes.ptr, bytes.len};
}

// XLA hands memory out again in the order of its stream, so this may go back while the work is queued.
class Workspace {
 public:
  explicit Workspace(const XLA_FFI_CallFrame& frame) : frame_(frame) {}

  static void* allocate(void* argument, size_t bytes) {
    auto& own = *static_cast<Workspace*>(argument);
    try {
      own.memory_ = ask(own.frame_.api->XLA_FFI_DeviceMemory_Allocate,
                        {.ctx = own.frame_.ctx, .size = bytes, .alignment = 16})
                        .data;
      own.bytes_ = bytes;
    } catch (const XlaFailure&) {
      own.error_ = std::current_exception();
    }
    return own.memory_;
  }

  void release() const {
    if (error_) std::rethrow_exception(error_);
    if (memory_ != nullptr)
      ask(frame_.api->XLA_FFI_DeviceMemory_Free, {.ctx = frame_.ctx, .size = bytes_, .data = memory_});
  }

 private:
  const XLA_FFI_CallFrame& frame_;
  void* memory_ = nullptr;
  size_t bytes_ = 0;
  std::exception_ptr error_;
};

ts_status run(const XLA_FFI_CallFrame& frame, ts_device device, ts_context& context) {
  const ts_operation* operation = ts_operation_named(text_of(frame, kName).c_str());
  if (operation == nullptr) return ts_run(operation, nullptr, nullptr, nullptr);
  const auto& array = *static_cast<const XLA_FFI_Array*>(frame.attrs.attrs[kNumbers]);
  const std::span numbers(static_cast<const std::int64_t*>(array.data), array.size);
  const std::string backend = text_of(frame, kBackend);
  context.backend = backend.empty() ? nullptr : backend.c_str();
  context.threads = static_cast<std::int32_t>(numbers[0]);
  context.check = numbers[1] != 0 ? TS_CHECK_ASSERT : TS_CHECK_NEVER;

  const auto dtypes = numbers.subspan(2 + operation->option_count);
  const size_t input_count = dtypes.size() - operation->result_count;
  std::vector<ts_tensor> tensors(dtypes.size());
  std::vector<const ts_tensor*> present(dtypes.size());
  void** operand = frame.args.args;
  void** result = frame.rets.rets;
  for (size_t i = 0; i < dtypes.size(); ++i) {
    if (dtypes[i] == 0) continue;
    const auto& buffer = *static_cast<const XLA_FFI_Buffer*>(i < input_count ? *operand++ : *result++);
    tensors[i] = {
        buffer.data, device, static_cast<std::int32_t>(buffer.rank), unpack_dtype(dtypes[i]), buffer.dims,
        nullptr,     0};
    present[i] = &tensors[i];
  }
  ts_value options[TS_MAX_OPTIONS];
  for (int i = 0; i < operation->option_count; ++i) {
    const bool is_symbol = operation->options[i].kind == TS_OPTION_SIZE && TS_IS_SYMBOL(numbers[2 + i]);
    options[i].integer = is_symbol ? static_cast<const XLA_FFI_Buffer*>(*operand++)->dims[0] : numbers[2 + i];
  }
  const ts_arguments arguments = {sizeof arguments,
                                  present.data(),
                                  options,
                                  present.data() + input_count,
                                  static_cast<int>(input_count),
                                  operation->option_count,
                                  operation->result_count};
  return ts_run(operation, &arguments, &context, nullptr);
}

ts_status run_on(const XLA_FFI_CallFrame& frame, std::int32_t device_type) {
  ts_context context = TS_CONTEXT_INIT;
  if (device_type == TS_DEVICE_CPU) return run(frame, {TS_DEVICE_CPU, 0}, context);
  Workspace workspace(frame);
  context.stream = ask(frame.api->XLA_FFI_Stream_Get, {.ctx = frame.ctx}).stream;
  context.allocate_workspace = Workspace::allocate;
  context.allocate_workspace_argument = &workspace;
  const ts_status status =
      run(frame, {device_type, ask(frame.api->XLA_FFI_DeviceOrdinal_Get, {.ctx = frame.ctx}).device_ordinal},
          context);
  workspace.release();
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
    const ts_status status = run_on(*frame, kDeviceType);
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
