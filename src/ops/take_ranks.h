// Finds some places of each row's order. A back end selects what it can, and a sort of those candidates does
// the rest.
#pragma once

#include "ops/operation.h"
#include "ops/steps.h"

namespace ts {

// Places `first` to `k` of each row's order.
struct Ranks {
  KeyCodec<u64> codec;
  i64 first;
  i64 k;
  bool sorted;
  bool in_place;
  u64 filler = 0;  // For the slots that a short row leaves over.
};

// How many elements of each row take part, and from which column. Either may be null.
struct Windows {
  const Tensor* lengths = nullptr;
  const Tensor* starts = nullptr;
};

inline constexpr ts_option kK = option("k", TS_OPTION_SIZE, 1);
// Refuses that option unless it is from `least` to the rows' length.
void require_k(const Arguments& arguments, const Rows& rows, i64 least);

// Works along the last axis. `values` may be null.
void take_ranks(Steps& steps, const Ranks& ranks, const Tensor& x, Windows windows, const Tensor* values,
                const Tensor& indices);

}  // namespace ts
