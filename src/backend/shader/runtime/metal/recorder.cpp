#include "backend/shader/runtime/metal/recorder.h"

#include "core/error.h"

namespace ts::shader::metal {
namespace {

constexpr u32 kAppleLanes = 32;  // In a SIMD group, on every Apple GPU.
constexpr u32 kBindingAlignment = 16;

NS::String* string_of(const char* text) { return NS::String::string(text, NS::UTF8StringEncoding); }

// Metal orders two encoders only where they share a tracked buffer, and an operation may record several
// plans.
void require_tracked_buffers(const ts_plan& plan) {
  for (const ts_dispatch& dispatch : plan.dispatches) {
    for (const ts_binding& binding : dispatch.bindings) {
      const auto* const buffer = static_cast<MTL::Buffer*>(binding.buffer);
      if (buffer != nullptr && buffer->hazardTrackingMode() == MTL::HazardTrackingModeUntracked) {
        fail(TS_ERROR_VALUE, "buffer ", binding.buffer,
             " is untracked, so Metal would not order the encoders that use it; attach with "
             "TS_STREAM_COMPUTE_PASS, and pass your open encoder as the stream");
      }
    }
  }
}

}  // namespace

NS::SharedPtr<MTL::Buffer> make_buffer(MTL::Device* device, size_t bytes, MTL::ResourceOptions options) {
  NS::SharedPtr<MTL::Buffer> buffer = NS::TransferPtr(device->newBuffer(bytes, options));
  if (!buffer) fail(TS_ERROR_MEMORY, "out of memory on the Metal device, for ", bytes, " bytes");
  return buffer;
}

EncoderRecorder::EncoderRecorder(MTL::Device* device, int stream_kind)
    : device_(NS::RetainPtr(device)),
      stream_kind_(stream_kind),
      // Untracked, or it would make all encoders that bind it wait for each other.
      unused_(make_buffer(device, TS_BINDINGS * kBindingAlignment,
                          MTL::ResourceStorageModePrivate | MTL::ResourceHazardTrackingModeUntracked)) {}

EncoderRecorder::~EncoderRecorder() {
  // Freeing an object may autorelease others.
  const auto pool = autorelease_pool();
  pipelines_.clear();
  libraries_.clear();
  indirect_buffers_.clear();
  unused_.reset();
}

ts_limits EncoderRecorder::limits() const {
  // Reductions over a SIMD group came with the family Apple7.
  const bool has_subgroups = device_->supportsFamily(MTL::GPUFamilyApple7);
  return {.size = sizeof(ts_limits),
          .binding_bytes = device_->maxBufferLength(),
          .binding_alignment = kBindingAlignment,
          .shared_bytes = static_cast<u32>(device_->maxThreadgroupMemoryLength()),
          .workgroup_size = static_cast<u32>(device_->maxThreadsPerThreadgroup().width),
          .workgroup_count = INT32_MAX,
          .subgroup_size = has_subgroups ? kAppleLanes : 0};
}

void EncoderRecorder::record(const ts_plan& plan, void* commands) {
  if (plan.dispatches.empty()) return;
  const auto pool = autorelease_pool();
  // All that can fail comes before the first command.
  for (const ts_dispatch& dispatch : plan.dispatches) pipeline_for(dispatch);
  indirect_buffer(plan);
  if (stream_kind_ == TS_STREAM_COMPUTE_PASS)
    return encode(plan, static_cast<MTL::ComputeCommandEncoder*>(commands));

  require_tracked_buffers(plan);
  MTL::ComputeCommandEncoder* const encoder =
      static_cast<MTL::CommandBuffer*>(commands)->computeCommandEncoder();
  if (encoder == nullptr) fail(TS_ERROR_BACKEND, "Metal gave no compute encoder");
  encode(plan, encoder);
  encoder->endEncoding();
}

void EncoderRecorder::compile(const ts_plan& plan) {
  const auto pool = autorelease_pool();
  for (const ts_dispatch& dispatch : plan.dispatches) pipeline_for(dispatch);
}

void EncoderRecorder::forget(void* buffer) {
  const auto pool = autorelease_pool();
  std::erase_if(indirect_buffers_, [&](const auto& entry) { return entry.first.first == buffer; });
}

// Null if the plan needs none.
MTL::Buffer* EncoderRecorder::indirect_buffer(const ts_plan& plan) {
  if (plan.owner.first == nullptr) return nullptr;
  NS::SharedPtr<MTL::Buffer>& buffer = indirect_buffers_[plan.owner];
  if (!buffer) buffer = make_buffer(device_.get(), TS_INDIRECT_BYTES, MTL::ResourceStorageModePrivate);
  return buffer.get();
}

// A concurrent encoder needs the barriers, tracked buffers or not; a serial one ignores them. The first and
// the last order the plan with the caller's own dispatches.
void EncoderRecorder::encode(const ts_plan& plan, MTL::ComputeCommandEncoder* encoder) {
  encoder->memoryBarrier(MTL::BarrierScopeBuffers);
  for (const ts_dispatch& dispatch : plan.dispatches) {
    encoder->setComputePipelineState(pipeline_for(dispatch));
    for (NS::UInteger i = 0; i < TS_BINDINGS; ++i) {
      // Every argument must be bound, and setBytes() may not serve one that is declared writable.
      const ts_binding& given = dispatch.bindings[i];
      const ts_binding binding =
          given.buffer != nullptr ? given : ts_binding{unused_.get(), i * kBindingAlignment};
      encoder->setBuffer(static_cast<MTL::Buffer*>(binding.buffer), binding.offset, i);
    }
    if (dispatch.kind == TS_DISPATCH_SIZING)
      encoder->setBuffer(indirect_buffer(plan), 0, TS_INDIRECT_BINDING);
    encoder->setBytes(dispatch.constants, sizeof dispatch.constants, TS_BINDINGS);
    const MTL::Size threads = {dispatch.workgroup_size, 1, 1};
    dispatch.kind == TS_DISPATCH_INDIRECT
        ? encoder->dispatchThreadgroups(indirect_buffer(plan), dispatch.indirect_offset, threads)
        : encoder->dispatchThreadgroups({dispatch.workgroups, 1, 1}, threads);
    encoder->memoryBarrier(MTL::BarrierScopeBuffers);
  }
}

MTL::Library* EncoderRecorder::library_for(const ts_dispatch& dispatch) {
  if (const auto known = libraries_.find(dispatch.code); known != libraries_.end())
    return known->second.get();
  const auto options = NS::TransferPtr(MTL::CompileOptions::alloc()->init());
  // Sums must keep their order, their infinities and their NaNs. The newer setMathMode() needs macOS 15.
  options->setFastMathEnabled(false);
  NS::Error* error = nullptr;
  const auto library = NS::TransferPtr(
      device_->newLibrary(string_of(static_cast<const char*>(dispatch.code)), options.get(), &error));
  if (!library) fail(TS_ERROR_BACKEND, "Metal cannot compile ", dispatch.kernel, ": ", text_of(error));
  return (libraries_[dispatch.code] = library).get();
}

MTL::ComputePipelineState* EncoderRecorder::pipeline_for(const ts_dispatch& dispatch) {
  const PipelineKey key = pipeline_key(dispatch);
  if (const auto known = pipelines_.find(key); known != pipelines_.end()) return known->second.get();
  const auto values = NS::TransferPtr(MTL::FunctionConstantValues::alloc()->init());
  for (NS::UInteger i = 0; i < std::size(dispatch.specialization); ++i)
    values->setConstantValue(&dispatch.specialization[i], MTL::DataTypeUInt, i);
  NS::Error* error = nullptr;
  const auto function =
      NS::TransferPtr(library_for(dispatch)->newFunction(string_of("run"), values.get(), &error));
  if (!function) fail(TS_ERROR_BACKEND, "Metal cannot specialise ", dispatch.kernel, ": ", text_of(error));

  const auto descriptor = NS::TransferPtr(MTL::ComputePipelineDescriptor::alloc()->init());
  descriptor->setComputeFunction(function.get());
  // Otherwise the compiler may take so many registers that the threadgroup does not fit.
  descriptor->setMaxTotalThreadsPerThreadgroup(dispatch.workgroup_size);
  const auto pipeline = NS::TransferPtr(
      device_->newComputePipelineState(descriptor.get(), MTL::PipelineOptionNone, nullptr, &error));
  if (!pipeline) fail(TS_ERROR_BACKEND, "Metal cannot make ", dispatch.kernel, ": ", text_of(error));
  if (pipeline->maxTotalThreadsPerThreadgroup() < dispatch.workgroup_size) {
    fail(TS_ERROR_BACKEND, dispatch.kernel, " has ", dispatch.workgroup_size,
         " threads, but its maxTotalThreadsPerThreadgroup is ", pipeline->maxTotalThreadsPerThreadgroup(),
         "; lower the limit workgroup_size, in ts_limits or TENSORSORT_SHADER_LIMITS");
  }
  return (pipelines_[key] = pipeline).get();
}

std::unique_ptr<Recorder> attach_device(const ts_attachment& attachment) {
  const auto pool = autorelease_pool();
  return std::make_unique<EncoderRecorder>(static_cast<MTL::Device*>(attachment.device),
                                           attachment.stream_kind);
}

}  // namespace ts::shader::metal
