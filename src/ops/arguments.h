// One call's tensors and options, checked against its operation's description.
#pragma once

#include <memory_resource>
#include <vector>

#include "core/ordered_key.h"
#include "core/shape.h"
#include "core/tensor.h"
#include "tensorsort/generic.h"

namespace ts {

class Arguments {
 public:
  // With `types` this is a query: results need not be given, and their shapes and types are stored there.
  Arguments(const ts_operation& operation, const ts_arguments& given, ts_result_type* types);
  // The same options, with every tensor sliced to [first, first + size) of an axis.
  Arguments(const Arguments& whole, int axis, i64 first, i64 size);
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;

  // The inputs, and then the results, that are there.
  [[nodiscard]] std::span<Tensor> inputs() { return std::span(tensors_).first(input_count_); }
  [[nodiscard]] std::span<Tensor> results() { return std::span(tensors_).subspan(input_count_); }
  // By their number in the description.
  [[nodiscard]] Tensor& input(int number) { return *optional_input(number); }
  [[nodiscard]] Tensor& result(int number) { return *optional_result(number); }
  [[nodiscard]] Tensor* optional_input(int number) { return find(input_places_[number]); }
  [[nodiscard]] Tensor* optional_result(int number) { return find(result_places_[number]); }

  [[nodiscard]] i64 integer(const char* option) const { return value(option).integer; }
  [[nodiscard]] double real(const char* option) const { return value(option).real; }
  [[nodiscard]] bool flag(const char* option) const { return integer(option) != 0; }
  // The order of `keys` under the option "nan" and the flag that `direction` names.
  [[nodiscard]] KeyCodec<u64> order_of(const Tensor& keys, const char* direction = "descending") const;
  [[nodiscard]] const SizeArithmetic& sizes() const { return sizes_; }

  // These state a result's shape, and check the result if it is given. This one has the type of its source.
  void declare_values(int number, const Shape& shape);
  // Its type is the given result's, or "index_dtype", or int64. It must be able to number `length` things.
  void declare_indices(int number, const Shape& shape, i64 length);
  // Its type is the given result's, or "dtype", or `usual`.
  ts_dtype declare_computed(int number, const Shape& shape, ts_dtype usual);
  // It always has this type.
  void declare_typed(int number, const Shape& shape, ts_dtype dtype);
  // Says that the data decides a declared result's length, up to the size that was stated.
  void declare_upper_bound(int number);

  // Refuses tensors on different devices, misaligned ones, and results that overlap what they may not.
  void check_memory();
  [[nodiscard]] bool overwrites(int result, int input) const {
    return (overwritten_[result] >> input & 1) != 0;
  }
  [[nodiscard]] bool overwrites(int input) const;

  i64 length = 0;  // Of the results whose shape is only an upper bound.

 private:
  static constexpr int kAbsent = -1;

  Tensor* find(int place) { return place == kAbsent ? nullptr : &tensors_[place]; }
  [[nodiscard]] const ts_value& value(const char* option) const;
  [[nodiscard]] const ts_input& description_of(int input) const;
  int add(const char* name, const ts_tensor* given);
  void read_inputs(const ts_arguments& given);
  void read_options(const ts_arguments& given);
  ts_dtype chosen_dtype(int number, const char* option, ts_dtype usual);
  void declare(int number, const Shape& shape, ts_dtype dtype);

  const ts_operation& operation_;
  ts_result_type* types_;
  SizeArithmetic sizes_;
  // Most calls have few tensors, and would notice the time of an allocation.
  alignas(Tensor) char few_tensors_[7 * sizeof(Tensor)];
  std::pmr::monotonic_buffer_resource memory_{few_tensors_, sizeof few_tensors_,
                                              std::pmr::new_delete_resource()};
  std::pmr::vector<Tensor> tensors_{&memory_};
  std::vector<std::string> list_names_;
  size_t input_count_ = 0;
  int input_places_[TS_MAX_INPUTS];
  int result_places_[TS_MAX_RESULTS];
  int overwritten_[TS_MAX_RESULTS] = {};  // For each result, a bit for each input whose memory it is.
  ts_value options_[TS_MAX_OPTIONS];
};

}  // namespace ts
