// The mock's command buffers and encoders. They check each command as it is encoded, and races when it runs.
#include <Metal/Metal.hpp>
#include <algorithm>

#include "emulator/metal/kernels.h"

namespace MTL {
namespace {

using mock::require;
using Access = CommandBuffer::Access;

bool overlap(const Access& a, const Access& b) {
  return a.buffer == b.buffer && a.first < b.end && b.first < a.end;
}

template <class Encoder>
Encoder* open_encoder(CommandBuffer& commands) {
  require(commands.state == CommandBufferStatusNotEnqueued, "nothing is encoded after commit");
  require(!std::exchange(commands.has_open_encoder, true), "a command buffer has one open encoder at a time");
  Encoder* const encoder = Encoder::alloc()->autorelease();
  encoder->commands = commands.retain();
  encoder->position = {++commands.encoders, 0};
  return encoder;
}

template <class Encoder>
void add_command(Encoder& encoder, std::function<std::vector<Access>()> run, bool is_concurrent) {
  require(encoder.commands != nullptr, "nothing is encoded after endEncoding");
  encoder.commands->commands.push_back({encoder.position, std::move(run)});
  if (!is_concurrent) ++encoder.position.group;
}

std::vector<Access> run_dispatch(const ComputePipelineState& pipeline,
                                 std::map<UInteger, ComputeCommandEncoder::Argument> arguments,
                                 UInteger groups) {
  const Declaration& kernel = pipeline.kernel;
  metal::Bindings given = {.function_constants = {kernel.function_constants[0], kernel.function_constants[1]},
                           .lanes = pipeline.lanes};
  for (const auto& [index, is_writable] : kernel.is_writable) {
    auto& [buffer, offset, bytes] = arguments[index];
    if (is_writable) given.buffers[index].words = std::span(buffer->words).subspan(offset / 4);
    if (!is_writable)
      given.constants = buffer ? static_cast<void*>(&buffer->words[offset / 4]) : bytes.data();
  }
  const metal::Bindings used = metal::run_kernel(kernel.name, given, groups, kernel.threads);
  require(used.overrun == nullptr, "a kernel stays within its buffers and arrays");

  std::vector<Access> accesses;
  for (UInteger index = 0; index < std::size(used.buffers); ++index) {
    const metal::Binding& binding = used.buffers[index];
    if (binding.first >= binding.end) continue;
    const size_t start = arguments[index].offset / 4;
    const Access access = {arguments[index].buffer.get(), start + binding.first, start + binding.end};
    require(std::ranges::none_of(accesses, std::bind_front(overlap, access)),
            "a kernel's buffer arguments do not alias");
    accesses.push_back(access);
  }
  return accesses;
}

}  // namespace

template <class Self>
void CommandEncoder<Self>::endEncoding() {
  require(commands != nullptr, "an encoder ends once");
  commands->has_open_encoder = false;
  std::exchange(commands, nullptr)->release();
}
template struct CommandEncoder<BlitCommandEncoder>;
template struct CommandEncoder<ComputeCommandEncoder>;

void BlitCommandEncoder::copyFromBuffer(Buffer* from, UInteger from_offset, Buffer* to, UInteger to_offset,
                                        UInteger bytes) {
  require((from_offset | to_offset | bytes) % 4 == 0,
          "on macOS, a copy's offsets and size are multiples of 4");
  const Access read = {from, from_offset / 4, (from_offset + bytes) / 4};
  const Access written = {to, to_offset / 4, (to_offset + bytes) / 4};
  require(read.end <= from->words.size() && written.end <= to->words.size(),
          "a copy stays within its buffers");
  const auto copy = [=, from = NS::RetainPtr(from), to = NS::RetainPtr(to)] {
    std::copy_n(&from->words[read.first], bytes / 4, &to->words[written.first]);
    return std::vector{read, written};
  };
  add_command(*this, copy, false);
}

void ComputeCommandEncoder::setBuffer(Buffer* buffer, UInteger offset, UInteger index) {
  require(offset % 4 == 0 && offset < 4 * buffer->words.size(),
          "a buffer's offset is aligned, and less than its length");
  arguments[index] = {NS::RetainPtr(buffer), offset, {}};
}

void ComputeCommandEncoder::setBytes(const void* bytes, UInteger length, UInteger index) {
  require(length <= 4096, "setBytes takes at most 4 KiB");
  arguments[index] = {{}, 0, {static_cast<const char*>(bytes), static_cast<const char*>(bytes) + length}};
}

void ComputeCommandEncoder::require_ready(Size threads) {
  require(pipeline.get() != nullptr, "a dispatch needs a pipeline");
  require(threads.width == pipeline->kernel.threads && threads.width <= pipeline->most_threads,
          "a threadgroup has at most the pipeline's maxTotalThreadsPerThreadgroup");
  for (const auto& [index, is_writable] : pipeline->kernel.is_writable) {
    require(arguments.contains(index), "each argument of a kernel is bound");
    require(!is_writable || arguments[index].buffer,
            "setBytes does not serve an argument that is declared writable");
  }
}

void ComputeCommandEncoder::dispatchThreadgroups(Buffer* indirect, UInteger offset, Size threads) {
  require_ready(threads);
  const Access read = {indirect, offset / 4, offset / 4 + 3};
  require(offset % 4 == 0 && read.end <= indirect->words.size(),
          "indirect arguments are aligned, and within their buffer");
  const auto run = [=, indirect = NS::RetainPtr(indirect), pipeline = pipeline, arguments = arguments] {
    const std::uint32_t* const groups = &indirect->words[read.first];
    require(groups[1] * groups[2] == 1, "a dispatch has one row of threadgroups");
    std::vector<Access> accesses;
    if (groups[0] > 0) accesses = run_dispatch(*pipeline.get(), arguments, groups[0]);
    accesses.push_back(read);
    return accesses;
  };
  add_command(*this, run, dispatch_type == DispatchTypeConcurrent);
}

void ComputeCommandEncoder::dispatchThreadgroups(Size groups, Size threads) {
  require_ready(threads);
  require(groups.width > 0 && groups.height * groups.depth == 1, "a dispatch has threadgroups");
  add_command(
      *this,
      [=, pipeline = pipeline, arguments = arguments] {
        return run_dispatch(*pipeline.get(), arguments, groups.width);
      },
      dispatch_type == DispatchTypeConcurrent);
}

void ComputeCommandEncoder::dispatch_host_kernel(
    Buffer* buffer, const std::function<void(std::vector<std::uint32_t>&)>& kernel) {
  const auto run = [kernel, buffer = NS::RetainPtr(buffer)] {
    kernel(buffer->words);
    return std::vector<Access>{{buffer.get(), 0, buffer->words.size()}};
  };
  add_command(*this, run, dispatch_type == DispatchTypeConcurrent);
}

void ComputeCommandEncoder::memoryBarrier(BarrierScope /*scope*/) {
  require(commands != nullptr, "nothing is encoded after endEncoding");
  ++position.group;
}

ComputeCommandEncoder* CommandBuffer::computeCommandEncoder(DispatchType type) {
  auto* const encoder = open_encoder<ComputeCommandEncoder>(*this);
  encoder->dispatch_type = type;
  return encoder;
}

BlitCommandEncoder* CommandBuffer::blitCommandEncoder() { return open_encoder<BlitCommandEncoder>(*this); }

// The emulator cannot tell reads from writes, so any shared word counts as a race.
void CommandBuffer::commit() {
  require(!has_open_encoder, "every encoder has ended before commit");
  require(std::exchange(state, CommandBufferStatusCommitted) == CommandBufferStatusNotEnqueued,
          "a command buffer is committed once");
  if (mock::faults().command_error != 0) {
    failure = NS::TransferPtr(NS::Error::alloc());
    failure->number = mock::faults().command_error;
    failure->reason = "the command buffer has failed";
    return;
  }
  std::vector<std::pair<Position, Access>> earlier;
  for (const auto& [position, run] : commands) {
    for (const Access& access : run()) {
      for (const auto& [then, other] : earlier) {
        if (!overlap(access, other)) continue;
        require(then.encoder != position.encoder || then.group != position.group,
                "dispatches of a concurrent encoder that share memory have a barrier between them");
        require(then.encoder == position.encoder ||
                    access.buffer->hazardTrackingMode() == HazardTrackingModeTracked,
                "encoders that share an untracked buffer have a fence between them");
      }
      earlier.emplace_back(position, access);
    }
  }
}

void CommandBuffer::waitUntilCompleted() {
  require(state != CommandBufferStatusNotEnqueued, "a command buffer is committed before it is waited for");
  state = failure ? CommandBufferStatusError : CommandBufferStatusCompleted;
}

}  // namespace MTL
