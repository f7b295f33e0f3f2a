// Metal. Each plan is one compute encoder, whose dispatches run in order; its constants go inline.
#import <Metal/Metal.h>

#include <cstring>
#include <map>

#include "backend/shader/runtime/driver.h"
#include "core/error.h"

namespace ts::shader {
namespace {

// A SIMD group has this many threads on every Apple GPU.
constexpr u32 kAppleLanes = 32;

const char* text_of(NSError* error) {
  return error == nil ? "no reason given" : error.localizedDescription.UTF8String;
}

id<MTLBuffer> buffer_of(void* handle) { return (__bridge id<MTLBuffer>)handle; }

class EncoderRecorder final : public Recorder {
 public:
  explicit EncoderRecorder(id<MTLDevice> device) : device_(device) {}

  [[nodiscard]] ts_limits limits() const override {
    // Reductions over a SIMD group came with the family Apple7.
    const bool has_subgroups = [device_ supportsFamily:MTLGPUFamilyApple7];
    return {sizeof(ts_limits),
            device_.maxBufferLength,
            16,
            static_cast<u32>(device_.maxThreadgroupMemoryLength),
            static_cast<u32>(device_.maxThreadsPerThreadgroup.width),
            INT32_MAX,
            has_subgroups ? kAppleLanes : 0,
            0};
  }

  void record(const ts_plan& plan, void* commands) override {
    @autoreleasepool {
      for (const ts_dispatch& dispatch : plan.dispatches) pipeline_for(dispatch);
      id<MTLComputeCommandEncoder> encoder = [(__bridge id<MTLCommandBuffer>)commands computeCommandEncoder];
      if (encoder == nil) fail(TS_ERROR_BACKEND, "Metal gave no compute encoder");
      for (const ts_dispatch& dispatch : plan.dispatches) encode(dispatch, encoder);
      [encoder endEncoding];
    }
  }

 private:
  void encode(const ts_dispatch& dispatch, id<MTLComputeCommandEncoder> encoder) {
    [encoder setComputePipelineState:pipeline_for(dispatch)];
    for (NSUInteger i = 0; i < TS_BINDINGS; ++i) {
      const ts_binding& binding = dispatch.bindings[i];
      // Metal's validation wants every argument of a kernel bound.
      if (binding.buffer == nullptr) {
        [encoder setBytes:dispatch.constants length:sizeof(u32) atIndex:i];
      } else {
        [encoder setBuffer:buffer_of(binding.buffer) offset:binding.offset atIndex:i];
      }
    }
    [encoder setBytes:dispatch.constants length:sizeof dispatch.constants atIndex:TS_BINDINGS];
    [encoder dispatchThreadgroups:MTLSizeMake(dispatch.workgroups, 1, 1)
            threadsPerThreadgroup:MTLSizeMake(dispatch.workgroup_size, 1, 1)];
  }

  id<MTLLibrary> library_for(const ts_dispatch& dispatch) {
    if (const auto known = libraries_.find(dispatch.code); known != libraries_.end()) return known->second;
    MTLCompileOptions* options = [MTLCompileOptions new];
    // Sums must keep their order, their infinities and their NaNs.
    if (@available(macOS 15.0, *)) {
      options.mathMode = MTLMathModeSafe;
    } else {
      options.fastMathEnabled = NO;
    }
    NSString* source = [NSString stringWithUTF8String:static_cast<const char*>(dispatch.code)];
    NSError* error = nil;
    id<MTLLibrary> library = [device_ newLibraryWithSource:source options:options error:&error];
    if (library == nil)
      fail(TS_ERROR_BACKEND, "Metal cannot compile ", dispatch.kernel, ": ", text_of(error));
    return libraries_[dispatch.code] = library;
  }

  id<MTLComputePipelineState> pipeline_for(const ts_dispatch& dispatch) {
    const PipelineKey key = pipeline_key(dispatch);
    if (const auto known = pipelines_.find(key); known != pipelines_.end()) return known->second;
    MTLFunctionConstantValues* values = [MTLFunctionConstantValues new];
    for (NSUInteger i = 0; i < std::size(dispatch.specialization); ++i)
      [values setConstantValue:&dispatch.specialization[i] type:MTLDataTypeUInt atIndex:i];
    NSError* error = nil;
    MTLComputePipelineDescriptor* descriptor = [MTLComputePipelineDescriptor new];
    descriptor.computeFunction = [library_for(dispatch) newFunctionWithName:@"run"
                                                             constantValues:values
                                                                      error:&error];
    // Otherwise the compiler may take so many registers that the threadgroup does not fit.
    descriptor.maxTotalThreadsPerThreadgroup = dispatch.workgroup_size;
    id<MTLComputePipelineState> pipeline = nil;
    if (descriptor.computeFunction != nil) {
      pipeline = [device_ newComputePipelineStateWithDescriptor:descriptor
                                                        options:MTLPipelineOptionNone
                                                     reflection:nil
                                                          error:&error];
    }
    if (pipeline == nil) fail(TS_ERROR_BACKEND, "Metal cannot make ", dispatch.kernel, ": ", text_of(error));
    if (pipeline.maxTotalThreadsPerThreadgroup < dispatch.workgroup_size) {
      fail(TS_ERROR_BACKEND, dispatch.kernel, " has ", dispatch.workgroup_size,
           " threads, but its maxTotalThreadsPerThreadgroup is ", pipeline.maxTotalThreadsPerThreadgroup,
           "; lower the limit workgroup_size");
    }
    return pipelines_[key] = pipeline;
  }

  id<MTLDevice> device_;
  std::map<const void*, id<MTLLibrary>> libraries_;
  std::map<PipelineKey, id<MTLComputePipelineState>> pipelines_;
};

class OwnDevice final : public DriverDevice {
 public:
  explicit OwnDevice(id<MTLDevice> device)
      : device_(device),
        queue_([device newCommandQueue]),
        recorder_(device),
        staging_(make_buffer(kStagingBytes, MTLResourceStorageModeShared)) {
    if (queue_ == nil) fail(TS_ERROR_BACKEND, "Metal gave no command queue");
  }

  [[nodiscard]] Recorder& recorder() override { return recorder_; }
  [[nodiscard]] u64 max_buffer_bytes() const override { return device_.maxBufferLength; }

  void* create_buffer(size_t bytes) override {
    return (__bridge_retained void*)make_buffer(bytes, MTLResourceStorageModePrivate);
  }
  void destroy_buffer(void* buffer) noexcept override { CFRelease(buffer); }

  void upload(void* buffer, size_t offset, const char* from, size_t bytes) override {
    std::memcpy(staging_.contents, from, bytes);
    copy(buffer_of(buffer), offset, staging_, 0, bytes);
  }

  void download(char* to, void* buffer, size_t offset, size_t bytes) override {
    copy(staging_, 0, buffer_of(buffer), offset, bytes);
    std::memcpy(to, staging_.contents, bytes);
  }

  void run(const ts_plan& plan) override { run_timed(plan); }

  double time(const ts_plan& before, const ts_plan& plan) override {
    run(before);
    return run_timed(plan);
  }

 private:
  id<MTLBuffer> make_buffer(size_t bytes, MTLResourceOptions options) {
    id<MTLBuffer> buffer = [device_ newBufferWithLength:bytes options:options];
    if (buffer == nil) fail(TS_ERROR_MEMORY, "out of memory on the Metal device, for ", bytes, " bytes");
    return buffer;
  }

  double run_timed(const ts_plan& plan) {
    return submit([&](id<MTLCommandBuffer> commands) { recorder_.record(plan, (__bridge void*)commands); });
  }

  void copy(id<MTLBuffer> to, size_t to_offset, id<MTLBuffer> from, size_t from_offset, size_t bytes) {
    submit([&](id<MTLCommandBuffer> commands) {
      id<MTLBlitCommandEncoder> encoder = [commands blitCommandEncoder];
      if (encoder == nil) fail(TS_ERROR_BACKEND, "Metal gave no blit encoder");
      [encoder copyFromBuffer:from
                 sourceOffset:from_offset
                     toBuffer:to
            destinationOffset:to_offset
                         size:bytes];
      [encoder endEncoding];
    });
  }

  // Returns the seconds that the device took.
  template <class Record>
  double submit(Record record) {
    @autoreleasepool {
      id<MTLCommandBuffer> commands = [queue_ commandBuffer];
      if (commands == nil) fail(TS_ERROR_BACKEND, "Metal gave no command buffer");
      record(commands);
      [commands commit];
      [commands waitUntilCompleted];
      if (commands.status == MTLCommandBufferStatusCompleted)
        return commands.GPUEndTime - commands.GPUStartTime;
      if (commands.error.code == MTLCommandBufferErrorOutOfMemory)
        fail(TS_ERROR_MEMORY, "out of memory on the Metal device: ", text_of(commands.error));
      fail(TS_ERROR_BACKEND, "the Metal device failed or is lost: ", text_of(commands.error));
    }
  }

  id<MTLDevice> device_;
  id<MTLCommandQueue> queue_;
  EncoderRecorder recorder_;
  id<MTLBuffer> staging_;
};

}  // namespace

const Api kApi = {"metal", TS_DEVICE_METAL, false};

std::vector<FoundDevice> find_devices() {
  std::vector<FoundDevice> found;
  @autoreleasepool {
    for (id<MTLDevice> listed in MTLCopyAllDevices()) {
      id<MTLDevice> device = listed;
      found.push_back({device.name.UTF8String,
                       device.hasUnifiedMemory ? DeviceKind::kIntegrated : DeviceKind::kDiscrete,
                       [device] { return std::make_unique<OwnDevice>(device); }});
    }
  }
  if (found.empty()) fail(TS_ERROR_BACKEND, "Metal found no device");
  return found;
}

std::unique_ptr<Recorder> attach_device(const ts_attachment& attachment) {
  return std::make_unique<EncoderRecorder>((__bridge id<MTLDevice>)attachment.device);
}

}  // namespace ts::shader
