// The mock's devices, and what they make: buffers, libraries and pipelines.
#include <Metal/Metal.hpp>
#include <algorithm>
#include <regex>

#include "backend/shader/runtime/kernel.h"

mock::Faults& mock::faults() {
  static Faults current;
  return current;
}

namespace MTL {
namespace {

using mock::require;

std::nullptr_t refuse(NS::Error** error, const char* reason) {
  *error = NS::Error::alloc()->autorelease();
  (*error)->reason = reason;
  return nullptr;
}

std::map<UInteger, bool> buffer_arguments(const std::string& source) {
  static const std::regex kArgument(R"((constant|device)\* \w+ \[\[buffer\((\d+)\)\]\])");
  const size_t start = source.find("[[kernel]]");
  const std::string signature = source.substr(start, source.find('\n', start) - start);
  std::map<UInteger, bool> is_writable;
  for (std::sregex_iterator match(signature.begin(), signature.end(), kArgument), end; match != end; ++match)
    is_writable[std::stoul(match->str(2))] = match->str(1) == "device";
  return is_writable;
}

}  // namespace

void* Buffer::contents() { return (options & ResourceStorageModePrivate) != 0 ? nullptr : words.data(); }

HazardTrackingMode Buffer::hazardTrackingMode() const {
  return (options & ResourceHazardTrackingModeUntracked) != 0 ? HazardTrackingModeUntracked
                                                              : HazardTrackingModeTracked;
}

Function* Library::newFunction(const NS::String* name, const FunctionConstantValues* values,
                               NS::Error** error) {
  if (name->text != "run") return refuse(error, "there is no such function");
  Function* const function = Function::alloc();
  function->kernel = kernel;
  function->kernel.function_constants = values->words;
  return function;
}

NS::String* Device::name() const {
  return NS::String::string(is_apple ? "MSL emulator, as an Apple GPU" : "MSL emulator, as an Intel GPU",
                            NS::UTF8StringEncoding);
}

Buffer* Device::newBuffer(UInteger bytes, ResourceOptions options) {
  require(bytes > 0 && bytes <= maxBufferLength(), "a buffer has 1 to maxBufferLength bytes");
  if (mock::faults().fails_to_allocate) return nullptr;
  Buffer* const buffer = Buffer::alloc();
  buffer->words.resize((bytes + 3) / 4, 0xa5a5a5a5);
  buffer->options = options;
  return buffer;
}

Library* Device::newLibrary(const NS::String* source, const CompileOptions* options, NS::Error** error) {
  require(!options->has_fast_math,
          "fast math, which is the default, reorders sums and assumes that none is NaN");
  const std::span kernels = ts::shader::msl_kernels();
  const auto found =
      std::ranges::find_if(kernels, [&](const auto& kernel) { return source->text == kernel.code(); });
  if (found == kernels.end() || mock::faults().fails_to_compile)
    return refuse(error, "the compiler has failed");
  require(is_apple || !found->uses_subgroups, "reductions over a SIMD group need the family Apple7");
  Library* const library = Library::alloc();
  library->kernel = {found->name, found->threads, found->shared_bytes, buffer_arguments(source->text)};
  return library;
}

ComputePipelineState* Device::newComputePipelineState(const ComputePipelineDescriptor* descriptor,
                                                      PipelineOption /*option*/,
                                                      std::nullptr_t /*reflection*/, NS::Error** error) {
  require(descriptor->function.get() != nullptr, "a pipeline needs a function");
  if (descriptor->function->kernel.shared_bytes > maxThreadgroupMemoryLength())
    return refuse(error, "the threadgroup memory exceeds the device's");
  ComputePipelineState* const pipeline = ComputePipelineState::alloc();
  pipeline->kernel = descriptor->function->kernel;
  // Unless it is told how many threads must fit, the compiler may leave room for only one SIMD group.
  pipeline->most_threads =
      std::min(std::max<UInteger>(descriptor->most_threads, 32), mock::faults().most_threads);
  pipeline->lanes = is_apple ? 32 : 0;
  return pipeline;
}

NS::Array* CopyAllDevices() {
  static const std::vector<NS::Object*> kDevices = [] {
    Device* const intel = Device::alloc();
    intel->is_apple = false;
    return std::vector<NS::Object*>{Device::alloc(), intel};
  }();
  NS::Array* const array = NS::Array::alloc();
  array->objects = kDevices;
  return array;
}

}  // namespace MTL
