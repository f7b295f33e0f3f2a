#include "ops/arguments.h"

#include <algorithm>
#include <cstring>

#include "core/dtype.h"
#include "core/error.h"
#include "core/overlap.h"

namespace ts {
namespace {

template <class T>
void require_array(const char* what, const T* array, int count, int most) {
  if (count < 0 || count > most) fail(TS_ERROR_VALUE, "there are ", count, " ", what, "; the most is ", most);
  if (count > 0 && array == nullptr) fail(TS_ERROR_VALUE, what, " is NULL");
}

void require_holding(const Tensor& tensor, int holds) {
  if (holds == TS_HOLDS_KEYS) make_codec(tensor.name, tensor.dtype, false, TS_NAN_LARGEST);
  if (holds == TS_HOLDS_FLOATS) make_logit_format(tensor.name, tensor.dtype);
  if (holds == TS_HOLDS_INTEGERS && (!is_integer(tensor.dtype) || tensor.item_bytes > 8))
    fail(TS_ERROR_TYPE, tensor.name, " has type ", dtype_name(tensor.dtype), "; it must be an integer type");
}

void require_choice(const ts_option& option, i64 chosen) {
  i64 count = 0;
  while (option.choices[count] != nullptr) ++count;
  if (chosen >= 0 && chosen < count) return;
  std::string valid;
  for (i64 i = 0; i < count; ++i) valid += concat(i == 0 ? "" : ", ", i, " for \"", option.choices[i], '"');
  fail(TS_ERROR_VALUE, option.name, " is ", chosen, "; use ", valid);
}

}  // namespace

Arguments::Arguments(const ts_operation& operation, const ts_arguments& given, ts_result_type* types)
    : operation_(operation),
      types_(types),
      sizes_(types != nullptr ? given.combine : nullptr, given.combine_argument) {
  require_array("results", given.results, given.result_count, operation.result_count);
  read_inputs(given);
  read_options(given);
  for (int i = 0; i < operation.result_count; ++i) {
    const ts_tensor* result = i < given.result_count ? given.results[i] : nullptr;
    result_places_[i] = result == nullptr ? kAbsent : add(operation.results[i].name, result);
    if (types != nullptr) types[i].ndim = -1;
  }
}

Arguments::Arguments(const Arguments& whole, int axis, i64 first, i64 size)
    : operation_(whole.operation_), types_(nullptr), sizes_(whole.sizes_), input_count_(whole.input_count_) {
  tensors_.reserve(whole.tensors_.size());
  for (const Tensor& tensor : whole.tensors_) tensors_.push_back(tensor.slice(axis, first, size));
  std::copy_n(whole.input_places_, operation_.input_count, input_places_);
  std::copy_n(whole.result_places_, operation_.result_count, result_places_);
  std::copy_n(whole.overwritten_, operation_.result_count, overwritten_);
  std::copy_n(whole.options_, operation_.option_count, options_);
}

int Arguments::add(const char* name, const ts_tensor* given) {
  types_ == nullptr ? tensors_.emplace_back(name, given) : tensors_.emplace_back(name, given, sizes_);
  return static_cast<int>(tensors_.size() - 1);
}

const ts_input& Arguments::description_of(int input) const {
  return operation_.inputs[lesser(input, operation_.input_count - 1)];
}

void Arguments::read_inputs(const ts_arguments& given) {
  const char* const first_name = operation_.inputs[0].name;
  const bool is_list = (operation_.inputs[0].flags & TS_INPUT_LIST) != 0;
  if (is_list && given.input_count < 1) fail(TS_ERROR_VALUE, first_name, " is empty; pass at least one");
  require_array("inputs", given.inputs, given.input_count, is_list ? INT32_MAX : operation_.input_count);
  const int count = greater(given.input_count, operation_.input_count);
  tensors_.reserve(given.input_count + given.result_count);
  for (int i = 0; is_list && i < count; ++i)
    list_names_.push_back(first_name + ('[' + std::to_string(i) + ']'));
  for (int i = 0; i < count; ++i) {
    const ts_input& description = description_of(i);
    const ts_tensor* tensor = i < given.input_count ? given.inputs[i] : nullptr;
    const bool is_left_out = tensor == nullptr && (description.flags & TS_INPUT_OPTIONAL) != 0;
    const int place =
        is_left_out ? kAbsent : add(is_list ? list_names_[i].c_str() : description.name, tensor);
    if (!is_left_out) require_holding(tensors_.back(), description.holds);
    if (i < operation_.input_count) input_places_[i] = place;
  }
  input_count_ = tensors_.size();
}

void Arguments::read_options(const ts_arguments& given) {
  require_array("options", given.options, given.option_count, operation_.option_count);
  for (int i = 0; i < operation_.option_count; ++i) {
    const ts_option& option = operation_.options[i];
    options_[i] = i < given.option_count ? given.options[i] : option.initial;
    if (option.kind == TS_OPTION_CHOICE) require_choice(option, options_[i].integer);
  }
}

const ts_value& Arguments::value(const char* option) const {
  for (int i = 0; i < operation_.option_count; ++i) {
    const char* const name = operation_.options[i].name;
    if (name == option || (*name == *option && std::strcmp(name, option) == 0)) return options_[i];
  }
  fail(TS_ERROR_BACKEND, "it has no option named ", option);
}

KeyCodec<u64> Arguments::order_of(const Tensor& keys, const char* direction) const {
  return make_codec(keys.name, keys.dtype, flag(direction), static_cast<int>(integer("nan")));
}

void Arguments::declare(int number, const Shape& shape, ts_dtype dtype) {
  const char* const name = operation_.results[number].name;
  if (const Tensor* given = optional_result(number)) {
    sizes_.require_shape(given->name, given->sizes(), shape);
  } else if (types_ == nullptr) {
    fail(TS_ERROR_VALUE, name, " is NULL; pass a tensor");
  }
  if (types_ == nullptr) return;
  if (const i64 count = sizes_.product(shape); count > i64{1} << kMaxElementsLog2) {
    fail(TS_ERROR_MEMORY, name, " would have shape ", shape_text(shape), "; an array has at most 2^",
         kMaxElementsLog2, " elements");
  }
  ts_result_type& type = types_[number];
  type.dtype = dtype;
  type.ndim = shape.rank();
  type.is_upper_bound = 0;
  std::ranges::copy(shape, type.shape);
}

void Arguments::declare_upper_bound(int number) {
  if (types_ != nullptr) types_[number].is_upper_bound = 1;
}

void Arguments::declare_values(int number, const Shape& shape) {
  const Tensor& source = input(operation_.results[number].source);
  if (const Tensor* given = optional_result(number); given && !same_dtype(given->dtype, source.dtype)) {
    fail(TS_ERROR_TYPE, given->name, " has type ", dtype_name(given->dtype), "; it must be ",
         dtype_name(source.dtype), ", like ", source.name);
  }
  declare(number, shape, source.dtype);
}

ts_dtype Arguments::chosen_dtype(int number, const char* option, ts_dtype usual) {
  const i64 packed = integer(option);
  const ts_dtype wanted = {static_cast<u8>(packed >> 8), static_cast<u8>(packed), 1};
  const Tensor* given = optional_result(number);
  if (given == nullptr) return packed != 0 ? wanted : usual;
  if (packed != 0 && !same_dtype(given->dtype, wanted)) {
    fail(TS_ERROR_TYPE, given->name, " has type ", dtype_name(given->dtype), " but ", option, " is ",
         dtype_name(wanted), "; they must agree");
  }
  return given->dtype;
}

void Arguments::declare_indices(int number, const Shape& shape, i64 length) {
  const ts_dtype dtype = chosen_dtype(number, "index_dtype", kInt64);
  const char* const name = operation_.results[number].name;
  if (!same_dtype(dtype, kInt64)) {
    if (!is_integer(dtype) || dtype.bits != 32)
      fail(TS_ERROR_TYPE, name, " has type ", dtype_name(dtype), "; it must be int64, int32 or uint32");
    if (length > i64{1} << (dtype.code == TS_CODE_INT ? 31 : 32)) {
      fail(TS_ERROR_VALUE, name, " has type ", dtype_name(dtype), ", too narrow for an axis of ", length,
           " elements; use int64");
    }
  }
  declare(number, shape, dtype);
}

ts_dtype Arguments::declare_computed(int number, const Shape& shape, ts_dtype usual) {
  const ts_dtype dtype = chosen_dtype(number, "dtype", usual);
  declare(number, shape, dtype);
  return dtype;
}

void Arguments::declare_typed(int number, const Shape& shape, ts_dtype dtype) {
  if (const Tensor* given = optional_result(number); given && !same_dtype(given->dtype, dtype))
    fail(TS_ERROR_TYPE, given->name, " has type ", dtype_name(given->dtype), "; it must be ",
         dtype_name(dtype));
  declare(number, shape, dtype);
}

void Arguments::check_memory() {
  const Tensor& first = tensors_.front();
  const auto check = [&](const Tensor& tensor, int holds) {
    require_same_device(tensor, first);
    // The CPU moves such elements as bytes.
    if (holds != TS_HOLDS_ANYTHING || !tensor.on_host()) tensor.require_aligned();
  };
  const int described = greater(operation_.input_count, static_cast<int>(list_names_.size()));
  const auto input_at = [&](int i) { return list_names_.empty() ? optional_input(i) : &tensors_[i]; };
  for (int i = 0; i < described; ++i) {
    if (const Tensor* tensor = input_at(i)) check(*tensor, description_of(i).holds);
  }
  for (int number = 0; number < operation_.result_count; ++number) {
    const ts_result& description = operation_.results[number];
    const Tensor* result = optional_result(number);
    if (result == nullptr) continue;
    check(*result, description.source < 0 ? TS_HOLDS_KEYS : description_of(description.source).holds);
    require_no_self_overlap(*result);
    for (int i = 0; i < described; ++i) {
      if (input_at(i) == nullptr) continue;
      const bool may_be = i < TS_MAX_INPUTS && (description.may_be >> i & 1) != 0;
      if (may_be && same_elements(*result, *input_at(i))) {
        overwritten_[number] |= 1 << i;
      } else {
        require_disjoint(*result, *input_at(i));
      }
    }
    for (const Tensor* earlier = results().data(); earlier != result; ++earlier)
      require_disjoint(*result, *earlier);
  }
}

bool Arguments::overwrites(int input) const {
  return std::ranges::any_of(overwritten_, [&](int inputs) { return (inputs >> input & 1) != 0; });
}

}  // namespace ts
