#include "ops/validate.h"

#include <tuple>

#include "backend/registry.h"
#include "core/error.h"

namespace ts {
namespace {

static_assert(Validate::kIndices == int{TS_BAD_INDICES} && Validate::kOffsets == int{TS_BAD_OFFSETS} &&
              Validate::kLengths == int{TS_BAD_LENGTHS} && Validate::kStarts == int{TS_BAD_STARTS} &&
              Validate::kHistory == int{TS_BAD_HISTORY} && Validate::kRanks == int{TS_BAD_K} &&
              Validate::kCount == int{TS_BAD_COUNT});

Validate lower(Validate::Argument argument, Tensor numbers, i64 length, const Tensor* starts) {
  const bool are_indices = argument == Validate::kIndices;
  const bool name_elements = are_indices || argument == Validate::kHistory;
  // A broadcast index is checked once.
  for (int axis = 0; name_elements && axis < numbers.rank; ++axis) {
    if (numbers.strides[axis] == 0) numbers = numbers.slice(axis, 0, 1);
  }
  const i64 lowest = are_indices                      ? -length
                     : argument == Validate::kHistory ? -1
                     : argument == Validate::kRanks   ? 1
                                                      : 0;
  Validate job = {argument,
                  {numbers.item_bytes, numbers.is_signed()},
                  numbers.data,
                  numbers.count,
                  lowest,
                  name_elements ? length - 1 : length,
                  {}};
  for (int axis = numbers.rank - 1; axis >= 0; --axis)
    job.layout.append(
        {numbers.shape[axis], {{numbers.strides[axis], starts != nullptr ? starts->strides[axis] : 0}}});
  if (starts != nullptr) std::tie(job.starts, job.start_bytes) = std::pair(starts->data, starts->item_bytes);
  return job;
}

[[noreturn]] void refuse(const Validate& job, i64 number, Backend& backend, const Queue& queue) {
  const auto fetch = [&](i64 at) {
    return backend.device.fetch(job.type, job.numbers, job.offset_of(at), queue);
  };
  const i64 value = fetch(number);
  const std::string text = concat(value, value == INT64_MAX ? " or more" : "");
  if (job.starts != nullptr) {
    const i64 start =
        backend.device.fetch({job.start_bytes, false}, job.starts, job.layout.offsets(number).of[1], queue);
    fail(TS_ERROR_VALUE, "lengths is ", text, " for row ", number, ", which starts at ", start, "; use 0 to ",
         job.highest - start);
  }
  if (job.argument == Validate::kLengths || job.argument == Validate::kStarts) {
    fail(TS_ERROR_VALUE, job.argument == Validate::kLengths ? "lengths" : "starts", " is ", text, " for row ",
         number, "; use 0 to ", job.highest);
  }
  if (job.argument == Validate::kCount)
    fail(TS_ERROR_VALUE, "count is ", text, " but keys has ", job.highest, " elements; use 0 to ",
         job.highest);
  if (job.argument == Validate::kRanks)
    fail(TS_ERROR_VALUE, "k holds ", text, " but the axis has ", job.highest, " elements; use 1 to ",
         job.highest);
  if (job.argument == Validate::kHistory) {
    fail(TS_ERROR_INDEX, "history holds ", text, " but the vocabulary has ", job.highest + 1,
         " tokens; use ids below that, or -1 for padding");
  }
  if (job.argument == Validate::kIndices) {
    if (job.highest < 0) fail(TS_ERROR_INDEX, "indices holds ", text, " but the axis of x is empty");
    fail(TS_ERROR_INDEX, "indices holds ", text, " but the axis has ", job.highest + 1, " elements; use ",
         job.lowest, " to ", job.highest);
  }
  if (value < 0 || value > job.highest) {
    fail(TS_ERROR_VALUE, "offsets[", number, "] is ", text, " but x has ", job.highest,
         " elements; use 0 to ", job.highest);
  }
  fail(TS_ERROR_VALUE, "offsets[", number, "] is ", text, ", after ", fetch(greater<i64>(number - 1, 0)),
       "; offsets must not decrease");
}

}  // namespace

bool validate(Validate::Argument argument, const Tensor& numbers, i64 length, const Call& call,
              const Tensor* starts) {
  if (numbers.count == 0 || call.is_query()) return false;
  const ts_context& context = call.context();
  if (!numbers.on_host() && context.check == TS_CHECK_NEVER && context.status == nullptr) return false;
  const Validate job = lower(argument, numbers, length, starts);
  const Queue& queue = call.queue();
  Backend& owner = open_backend(backend_of(numbers.device));
  owner.device.require_reachable(numbers.name, numbers.data, numbers.extent(), numbers.device.device_id);
  if (!numbers.on_host() && context.status != nullptr) {
    if (reinterpret_cast<std::uintptr_t>(context.status) % sizeof(u32) != 0)
      fail(TS_ERROR_VALUE, "status is at ", context.status, "; its address must be a multiple of 4");
    owner.device.require_reachable("status", context.status, {0, sizeof(u32)}, queue.device);
    owner.primitives.flag_bad(job, static_cast<u32*>(context.status), queue);
  } else if (numbers.on_host() || (context.check != TS_CHECK_ASSERT && owner.device.can_wait(queue))) {
    if (const std::optional<i64> bad = owner.primitives.find_bad(job, queue)) refuse(job, *bad, owner, queue);
  } else if (argument == Validate::kIndices && owner.primitives.gather_can_assert()) {
    return true;
  } else {
    owner.primitives.flag_bad(job, nullptr, queue);
  }
  return false;
}

}  // namespace ts
