// Finds the elements at some quantiles or ranks of each row. A back end selects them if that is quicker than
// a sort.
#pragma once

#include "ops/steps.h"

namespace ts {

struct WantedRanks {
  RankRule rule;
  const Tensor* numbers;  // With one axis. Null stands for `only_number`.
  u64 only_number;

  [[nodiscard]] i64 count() const { return numbers != nullptr ? numbers->count : 1; }
};

// As in SelectRanks. Each may be null, but not both of the first two. The last is a scratch tensor.
struct RankResults {
  const Tensor* values;
  const Tensor* indices;
  const Tensor* fractions = nullptr;
};

// These work along the last axis. The first writes the quantiles themselves, if the back end can do without
// the steps between. Otherwise it returns false, and does nothing.
bool try_to_interpolate(Steps& steps, const KeyCodec<u64>& codec, const WantedRanks& wanted, const Tensor& x,
                        const Tensor& out);
// This does the same if the back end would rather sort.
bool try_to_select(Steps& steps, const KeyCodec<u64>& codec, const WantedRanks& wanted, const Tensor& x,
                   const RankResults& results);
// Unless NaNs are ordered as other elements are, the codec is the ascending one.
void sort_and_gather(Steps& steps, const KeyCodec<u64>& codec, const WantedRanks& wanted, const Tensor& x,
                     const RankResults& results);

}  // namespace ts
