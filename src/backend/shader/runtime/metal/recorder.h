// Records plans with Metal: into a compute encoder that is open, or as one more encoder of a command buffer.
// Pipelines are compiled from MSL on first use, and constants go inline.
#pragma once

#include <Metal/Metal.hpp>
#include <map>

#include "backend/shader/runtime/metal/api.h"

namespace ts::shader::metal {

// Objects that Metal returns without ownership are freed when this is. A C++ thread has no pool otherwise.
inline NS::SharedPtr<NS::AutoreleasePool> autorelease_pool() {
  return NS::TransferPtr(NS::AutoreleasePool::alloc()->init());
}

inline const char* text_of(const NS::Error* error) {
  return error == nullptr ? "no reason given" : error->localizedDescription()->utf8String();
}

NS::SharedPtr<MTL::Buffer> make_buffer(MTL::Device* device, size_t bytes, MTL::ResourceOptions options);

class EncoderRecorder final : public Recorder {
 public:
  // `stream_kind` is a TS_STREAM_*, and says what record() is given.
  EncoderRecorder(MTL::Device* device, int stream_kind);
  ~EncoderRecorder() override;

  [[nodiscard]] ts_limits limits() const override;
  void record(const ts_plan& plan, void* commands) override;
  void compile(const ts_plan& plan) override;
  void forget(void* buffer) override;

 private:
  void encode(const ts_plan& plan, MTL::ComputeCommandEncoder* encoder);
  MTL::Buffer* indirect_buffer(const ts_plan& plan);
  MTL::Library* library_for(const ts_dispatch& dispatch);
  MTL::ComputePipelineState* pipeline_for(const ts_dispatch& dispatch);

  NS::SharedPtr<MTL::Device> device_;
  int stream_kind_;
  NS::SharedPtr<MTL::Buffer> unused_;  // A part of it for each argument that a dispatch leaves alone.
  std::map<decltype(ts_plan::owner), NS::SharedPtr<MTL::Buffer>> indirect_buffers_;
  std::map<const void*, NS::SharedPtr<MTL::Library>> libraries_;
  std::map<PipelineKey, NS::SharedPtr<MTL::ComputePipelineState>> pipelines_;
};

}  // namespace ts::shader::metal
