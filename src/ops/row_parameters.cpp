#include "ops/row_parameters.h"

#include <cmath>

#include "core/dtype.h"
#include "core/error.h"
#include "ops/rows.h"

namespace ts {

bool broadcast(const SizeArithmetic& sizes, Tensor& tensor, int given_rank, Shape shape) {
  const int rank = shape.rank();
  if (given_rank > rank) return false;
  Tensor wide = tensor;
  wide.rank = rank;
  wide.count = sizes.product(shape);
  for (int axis = 0, given = given_rank - rank; axis < rank; ++axis, ++given) {
    if (given >= 0 && tensor.shape[given] != 1 && sizes.differ(tensor.shape[given], shape[axis]))
      return false;
    wide.shape[axis] = shape[axis];
    wide.strides[axis] = given >= 0 ? tensor.strides[given] : 0;
  }
  // Beside an empty axis, the others may be of any size.
  if (wide.count == INT64_MAX) return false;
  tensor = wide;
  return true;
}

namespace {

double value_at(const Tensor& numbers, const char* data) {
  if (is_integer(numbers.dtype))
    return static_cast<double>(IndexType{numbers.item_bytes, numbers.is_signed()}.read(data, 0));
  return numbers.item_bytes == 8 ? *reinterpret_cast<const double*>(data)
                                 : *reinterpret_cast<const float*>(data);
}

}  // namespace

Shape require_logits(const Tensor& logits, i64 most, const char* things) {
  if (logits.rank == 0) fail(TS_ERROR_VALUE, "logits has shape []; it must have an axis of ", things);
  if (logits.row_length() > most)
    fail(TS_ERROR_VALUE, "logits has ", logits.row_length(), " ", things, " in a row; the limit is ", most);
  return logits.sizes().first(logits.rank - 1);
}

Shape with_last(Shape shape, i64 size) {
  shape.append(size);
  return shape;
}

void require_valid(const RowParameter& parameter, double value, i64 row) {
  if (parameter.is_valid(value)) return;
  fail(TS_ERROR_VALUE, parameter.name, " is ", value, row < 0 ? "" : concat(" for row ", row),
       "; it must be ", parameter.range);
}

u32 shared_float(Arguments& arguments, const RowParameter& parameter, const Tensor* numbers) {
  const double value = arguments.real(parameter.name);
  if (numbers == nullptr) require_valid(parameter, value);
  return nearest_float(same_bits<u64>(value));
}

void require_parameter_type(const Tensor& numbers) {
  if (!is_integer(numbers.dtype) && numbers.item_bytes < 4)
    fail(TS_ERROR_TYPE, numbers.name, " has type ", dtype_name(numbers.dtype),
         "; it must be float32 or float64");
}

void broadcast_to_rows(Arguments& arguments, Tensor& numbers, const Shape& batch) {
  require_parameter_type(numbers);
  const bool has_spare_axis = numbers.rank == batch.rank() + 1 && numbers.row_length() == 1;
  broadcast(arguments.sizes(), numbers, numbers.rank - (has_spare_axis ? 1 : 0), batch);
  require_one_per_row(arguments, numbers, batch);
}

void broadcast_vectors_to_rows(Arguments& arguments, Tensor& vectors, const Shape& batch, i64 length,
                               const char* meaning) {
  if (vectors.rank == 0)
    fail(TS_ERROR_VALUE, vectors.name, " has shape []; its last axis must hold ", meaning);
  if (length != kAnyLength && arguments.sizes().differ(vectors.row_length(), length)) {
    fail(TS_ERROR_VALUE, vectors.name, " has shape ", shape_text(vectors.sizes()),
         "; its last axis must have length ", length, ", with ", meaning);
  }
  if (!broadcast(arguments.sizes(), vectors, vectors.rank, with_last(batch, vectors.row_length()))) {
    fail(TS_ERROR_VALUE, vectors.name, " has shape ", shape_text(vectors.sizes()),
         "; its leading axes must broadcast to those of logits, ", shape_text(batch));
  }
}

void check_rows(const RowParameter& parameter, const Tensor& numbers, const Call& call, i64 numbers_per_row) {
  if (numbers.on_host() || call.context().check > 0) check_each(parameter, numbers, call, numbers_per_row);
}

void check_each(const RowParameter& parameter, const Tensor& numbers, const Call& call, i64 numbers_per_row) {
  if (numbers.count == 0 || call.is_query()) return;
  const char* data = numbers.data;
  std::vector<u64> fetched;
  if (!numbers.on_host()) {
    const Extent extent = numbers.extent();
    call.device().require_reachable(numbers.name, numbers.data, extent, call.queue().device);
    fetched.resize(ceil_div(extent.bytes(), sizeof(u64)));
    call.device().copy(fetched.data(), data + extent.begin, extent.bytes(), Direction::kToHost, call.queue());
    data = reinterpret_cast<const char*>(fetched.data()) - extent.begin;
  }
  const Layout walk = numbers.walk();
  for (i64 i = 0; i < numbers.count; ++i)
    require_valid(parameter, value_at(numbers, data + walk.offsets(i).of[0] * numbers.item_bytes),
                  numbers_per_row == 0 ? -1 : quotient(i, numbers_per_row));
}

}  // namespace ts
