// Checks of the indices, offsets, lengths, starts, counts, ranks and token ids that a caller passes.
#pragma once

#include "ops/call.h"

namespace ts {

// Fails unless all of `numbers` suit an axis of `length`. Where the call may not wait for a GPU, it queues
// the check instead. Call it before `numbers` is bound, and before anything is written.
// Lengths may have `starts`, of the same shape and checked already, and must then end within the axis.
// Returns true if it leaves that check to the gather, which must then assert.
bool validate(Validate::Argument argument, const Tensor& numbers, i64 length, const Call& call,
              const Tensor* starts = nullptr);

}  // namespace ts
