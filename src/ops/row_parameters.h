// Inputs that go with each row of logits: a number, which an option of the same name may give for all rows,
// or a vector.
#pragma once

#include "ops/operation.h"

namespace ts {

struct RowParameter {
  const char* name;
  const char* range;  // Completes "it must be".
  bool (*is_valid)(double value);
};

inline constexpr ts_input kLogits = input("logits", TS_HOLDS_FLOATS);
inline constexpr int kOptionalPerRow = TS_INPUT_OPTIONAL | TS_INPUT_PER_ROW;

// Refuses logits without an axis, or with more than `most` of `things` in a row. Returns the rows' shape.
Shape require_logits(const Tensor& logits, i64 most, const char* things);
// `shape` with one more axis at the end.
Shape with_last(Shape shape, i64 size);

// `row` is negative for a number that all rows share.
void require_valid(const RowParameter& parameter, double value, i64 row = -1);
// The bits of the option as a float32. It is checked unless `numbers` is there to replace it.
u32 shared_float(Arguments& arguments, const RowParameter& parameter, const Tensor* numbers);

// Floats must be float32 or float64.
void require_parameter_type(const Tensor& numbers);
// Gives the tensor's first `given_rank` axes this shape, by NumPy's rule. Returns false, and leaves it as it
// is, if it cannot.
bool broadcast(const SizeArithmetic& sizes, Tensor& tensor, int given_rank, Shape shape);
// Broadcasts to one number for each row. One more axis of size 1 at the end is dropped
// first.
void broadcast_to_rows(Arguments& arguments, Tensor& numbers, const Shape& batch);
// The same for the leading axes of one vector for each row. Unless `length` is kAnyLength, the vectors must
// have that length, for the reason that `meaning` gives.
inline constexpr i64 kAnyLength = -1;
void broadcast_vectors_to_rows(Arguments& arguments, Tensor& vectors, const Shape& batch, i64 length,
                               const char* meaning);

// Refuses a bad number. Those on a GPU are checked only under TS_CHECK_ALL, because that waits for it.
void check_rows(const RowParameter& parameter, const Tensor& numbers, const Call& call,
                i64 numbers_per_row = 1);
// The same under any check. With no `numbers_per_row`, they belong to no row.
void check_each(const RowParameter& parameter, const Tensor& numbers, const Call& call,
                i64 numbers_per_row = 0);

}  // namespace ts
