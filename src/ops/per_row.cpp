#include "ops/per_row.h"

#include <algorithm>

#include "core/error.h"

namespace ts {

void broadcast_to_rows(Tensor& numbers, std::span<const i64> batch) {
  const int rank = static_cast<int>(batch.size());
  const int given_rank = numbers.rank == rank + 1 && numbers.row_length() == 1 ? rank : numbers.rank;
  if (given_rank > rank) return;
  Tensor wide = numbers;
  wide.rank = rank;
  wide.count = 1;
  for (int axis = 0, given = given_rank - rank; axis < rank; ++axis, ++given) {
    if (given >= 0 && numbers.shape[given] != 1 && numbers.shape[given] != batch[axis]) return;
    wide.shape[axis] = batch[axis];
    wide.strides[axis] = given >= 0 ? numbers.strides[given] : 0;
    // Beside an empty axis, the others may be of any size.
    if (__builtin_mul_overflow(wide.count, batch[axis], &wide.count)) return;
  }
  numbers = wide;
}

void check_per_row(const Tensor& numbers, const Tensor& x, std::span<const i64> batch) {
  if (!std::ranges::equal(numbers.sizes(), batch)) {
    fail(TS_ERROR_VALUE, numbers.name, " has shape ", shape_text(numbers.sizes()), "; it must be ",
         shape_text(batch), ", with one value for each row of ", x.name);
  }
  require_same_device(numbers, x);
  numbers.require_aligned();
}

void inspect_per_row(const Tensor& numbers, const Call& call,
                     const std::function<void(const PerRow&, i64)>& visit) {
  if (numbers.count == 0 || !call.checks_parameters(numbers)) return;
  const char* data = numbers.data;
  std::vector<u64> fetched;
  if (!numbers.on_host()) {
    const Extent extent = numbers.extent();
    call.device().require_reachable(numbers.name, numbers.data, call.queue().device);
    fetched.resize(ceil_div(extent.bytes(), sizeof(u64)));
    call.device().copy(fetched.data(), data + extent.begin, extent.bytes(), Direction::kToHost, call.queue());
    data = reinterpret_cast<const char*>(fetched.data()) - extent.begin;
  }
  const Layout walk = numbers.walk();
  const IndexType type = {numbers.item_bytes, numbers.dtype.code == TS_CODE_INT};
  for (i64 row = 0; row < numbers.count; ++row)
    visit({data + walk.offsets(row).of[0] * type.bytes, 0, type}, row);
}

}  // namespace ts
