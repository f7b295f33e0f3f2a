// A mock of the metal-cpp calls that the Metal driver makes. Kernels run on the MSL emulator when a command
// buffer is committed. It enforces the rules of Apple's documentation and of the MSL specification.
// Members in snake case are the mock's own.
#pragma once

#include <Foundation/Foundation.hpp>
#include <array>
#include <functional>
#include <map>

#pragma GCC visibility push(default)

namespace mock {

// What the next calls should get wrong.
struct Faults {
  bool fails_to_allocate = false;
  bool fails_to_compile = false;
  NS::UInteger most_threads = 1024;  // That a pipeline turns out to allow.
  NS::Integer command_error = 0;
};
Faults& faults();

}  // namespace mock

namespace MTL {

using NS::UInteger;
using ResourceOptions = UInteger;
inline constexpr ResourceOptions ResourceStorageModeShared = 0;
inline constexpr ResourceOptions ResourceStorageModePrivate = 32;
inline constexpr ResourceOptions ResourceHazardTrackingModeUntracked = 256;
enum HazardTrackingMode { HazardTrackingModeUntracked = 1, HazardTrackingModeTracked };
enum BarrierScope { BarrierScopeBuffers = 1 };
enum DataType { DataTypeUInt = 33 };
enum DispatchType { DispatchTypeSerial, DispatchTypeConcurrent };
enum GPUFamily { GPUFamilyApple7 = 1007 };
enum PipelineOption { PipelineOptionNone };
enum CommandBufferStatus {
  CommandBufferStatusNotEnqueued,
  CommandBufferStatusCommitted = 2,
  CommandBufferStatusCompleted = 4,
  CommandBufferStatusError
};
enum CommandBufferError { CommandBufferErrorTimeout = 2, CommandBufferErrorOutOfMemory = 8 };

struct Size {
  UInteger width, height, depth;
};

struct Buffer : NS::Referencing<Buffer> {
  void* contents();
  [[nodiscard]] HazardTrackingMode hazardTrackingMode() const;

  std::vector<std::uint32_t> words;
  ResourceOptions options = 0;
};

struct CompileOptions : NS::Referencing<CompileOptions> {
  void setFastMathEnabled(bool is_enabled) { has_fast_math = is_enabled; }

  bool has_fast_math = true;
};

struct FunctionConstantValues : NS::Referencing<FunctionConstantValues> {
  void setConstantValue(const void* value, DataType /*type*/, UInteger index) {
    words.at(index) = *static_cast<const std::uint32_t*>(value);
  }

  std::array<std::uint32_t, 2> words = {};
};

// A kernel, as its source declares it.
struct Declaration {
  std::string name;
  UInteger threads = 0;
  UInteger shared_bytes = 0;
  std::map<UInteger, bool> is_writable;  // For the index of each buffer argument.
  std::array<std::uint32_t, 2> function_constants = {};
};

struct Function : NS::Referencing<Function> {
  Declaration kernel;
};

struct Library : NS::Referencing<Library> {
  Function* newFunction(const NS::String* name, const FunctionConstantValues* values, NS::Error** error);

  Declaration kernel;
};

struct ComputePipelineDescriptor : NS::Referencing<ComputePipelineDescriptor> {
  void setComputeFunction(Function* given) { function = NS::RetainPtr(given); }
  void setMaxTotalThreadsPerThreadgroup(UInteger threads) { most_threads = threads; }

  NS::SharedPtr<Function> function;
  UInteger most_threads = 0;
};

struct ComputePipelineState : NS::Referencing<ComputePipelineState> {
  [[nodiscard]] UInteger maxTotalThreadsPerThreadgroup() const { return most_threads; }

  Declaration kernel;
  UInteger most_threads = 0;
  std::uint32_t lanes = 0;
};

struct CommandBuffer;

// Commands in the same group of a concurrent encoder may overlap in time; each barrier starts a new group.
struct Position {
  int encoder;
  int group;
};

template <class Self>
struct CommandEncoder : NS::Referencing<Self> {  // NOLINT(bugprone-crtp-constructor-accessibility)
  ~CommandEncoder() override {
    mock::require(commands == nullptr, "an encoder is released without endEncoding");
  }
  void endEncoding();

  CommandBuffer* commands = nullptr;  // Null once it has ended.
  Position position = {};
};

struct BlitCommandEncoder : CommandEncoder<BlitCommandEncoder> {
  void copyFromBuffer(Buffer* from, UInteger from_offset, Buffer* to, UInteger to_offset, UInteger bytes);
};

struct ComputeCommandEncoder : CommandEncoder<ComputeCommandEncoder> {
  void setComputePipelineState(ComputePipelineState* given) { pipeline = NS::RetainPtr(given); }
  void setBuffer(Buffer* buffer, UInteger offset, UInteger index);
  void setBytes(const void* bytes, UInteger length, UInteger index);
  void dispatchThreadgroups(Size groups, Size threads);
  void dispatchThreadgroups(Buffer* indirect, UInteger offset, Size threads);
  void memoryBarrier(BarrierScope scope);
  // Stands for a kernel of the host program's that reads and writes all of a buffer.
  void dispatch_host_kernel(Buffer* buffer, const std::function<void(std::vector<std::uint32_t>&)>& kernel);

  void require_ready(Size threads);

  struct Argument {
    NS::SharedPtr<Buffer> buffer;  // Null after setBytes.
    UInteger offset;
    std::vector<char> bytes;
  };
  DispatchType dispatch_type = DispatchTypeSerial;
  NS::SharedPtr<ComputePipelineState> pipeline;
  std::map<UInteger, Argument> arguments;
};

struct CommandBuffer : NS::Referencing<CommandBuffer> {
  ComputeCommandEncoder* computeCommandEncoder(DispatchType type = DispatchTypeSerial);
  BlitCommandEncoder* blitCommandEncoder();
  void commit();
  void waitUntilCompleted();
  [[nodiscard]] CommandBufferStatus status() const { return state; }
  [[nodiscard]] NS::Error* error() const { return failure.get(); }
  [[nodiscard]] double GPUStartTime() const { return 0; }
  [[nodiscard]] double GPUEndTime() const { return 1; }

  // Words [first, end) of a buffer, which a command has read or written.
  struct Access {
    const Buffer* buffer;
    std::size_t first, end;
  };
  struct Command {
    Position position;
    std::function<std::vector<Access>()> run;
  };
  std::vector<Command> commands;
  int encoders = 0;
  bool has_open_encoder = false;
  CommandBufferStatus state = CommandBufferStatusNotEnqueued;
  NS::SharedPtr<NS::Error> failure;
};

struct CommandQueue : NS::Referencing<CommandQueue> {
  CommandBuffer* commandBuffer() { return CommandBuffer::alloc()->autorelease(); }
};

struct Device : NS::Referencing<Device> {
  [[nodiscard]] NS::String* name() const;
  [[nodiscard]] bool supportsFamily(GPUFamily /*family*/) const { return is_apple; }
  [[nodiscard]] bool hasUnifiedMemory() const { return true; }
  [[nodiscard]] UInteger maxBufferLength() const { return UInteger{1} << 31; }
  [[nodiscard]] UInteger maxThreadgroupMemoryLength() const { return 32 << 10; }
  [[nodiscard]] Size maxThreadsPerThreadgroup() const { return {1024, 1024, 1024}; }
  CommandQueue* newCommandQueue() { return CommandQueue::alloc(); }
  Buffer* newBuffer(UInteger bytes, ResourceOptions options);
  Library* newLibrary(const NS::String* source, const CompileOptions* options, NS::Error** error);
  ComputePipelineState* newComputePipelineState(const ComputePipelineDescriptor* descriptor,
                                                PipelineOption option, std::nullptr_t reflection,
                                                NS::Error** error);

  bool is_apple = true;
};

// An Apple GPU, and one of an Intel Mac.
NS::Array* CopyAllDevices();

}  // namespace MTL

#pragma GCC visibility pop
