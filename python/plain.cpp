// Usual calls on plain NumPy arrays, for which the Python layer would take longer than a short sort. Each
// returns None for any other array, and leaves it to that layer.
#include <algorithm>
#include <optional>

#include "operand.h"

namespace native {
namespace {

constexpr int kOldestNumpysMaxRank = 32;

// Never released: the interpreter may be gone by then.
struct {
  nb::handle array_type;
  nb::handle empty;
  nb::handle dtype_name;
  nb::handle index_dtype;
  nb::handle codes;
  std::int64_t many_elements;
} numpy;

struct Dtype {
  nb::object object;
  int code;
};

struct Result {
  Result(nb::handle shape, const Dtype& dtype)
      : array(numpy.empty(shape, dtype.object)), operand(array, dtype.code) {}

  nb::object array;
  Operand operand;
};

std::optional<Dtype> find_code(nb::object dtype) {
  PyObject* const code = PyDict_GetItem(numpy.codes.ptr(), dtype.ptr());
  if (code == nullptr) return std::nullopt;
  return Dtype{std::move(dtype), nb::cast<int>(nb::handle(code))};
}

class Input {
 public:
  explicit Input(nb::handle array)
      : dtype_(array.type().is(numpy.array_type) ? find_code(nb::getattr(array, numpy.dtype_name))
                                                 : std::nullopt),
        operand_(dtype_ ? array : nb::none(), dtype_ ? dtype_->code : 0) {}

  // With `copies` times its elements in a result.
  [[nodiscard]] bool is_plain(double copies = 1) const {
    return dtype_ && operand_.is_aligned() && get()->ndim > 0 &&
           operand_.count() * copies < static_cast<double>(numpy.many_elements);
  }
  [[nodiscard]] const ts_tensor* get() const { return operand_.get(); }
  [[nodiscard]] const Dtype& dtype() const { return *dtype_; }  // NOLINT(bugprone-unchecked-optional-access)
  [[nodiscard]] std::int64_t count() const { return static_cast<std::int64_t>(operand_.count()); }

  // With the last axis `repeats` times more.
  [[nodiscard]] nb::object shape(int repeats = 0) const {
    const int rank = get()->ndim;
    nb::object shape = nb::steal(PyTuple_New(rank + repeats));
    if (!shape) throw nb::python_error();
    for (int axis = 0; axis < rank + repeats; ++axis)
      PyTuple_SET_ITEM(shape.ptr(), axis, nb::cast(get()->shape[std::min(axis, rank - 1)]).release().ptr());
    return shape;
  }

  template <class Operation>
  void run(const Result& result, Operation operation) const {
    native::run({}, operand_, result.operand.is_small(), nullptr, TS_CHECK_DEFAULT, operation);
  }

 private:
  std::optional<Dtype> dtype_;
  Operand operand_;
};

nb::object sort(nb::handle array, bool wants_values, bool wants_indices, std::int32_t axis, bool descending,
                std::int32_t nan) {
  const Input x(array);
  if (!x.is_plain()) return nb::none();
  const ts_sort_options options = {sizeof options, axis, descending, nan, 0};
  const nb::object shape = x.shape();
  if (!wants_indices) {
    const Result values(shape, x.dtype());
    x.run(values, [&](auto& context) { return ts_sort(x.get(), values.operand.get(), &options, &context); });
    return nb::make_tuple(values.array, nb::none());
  }
  const Result indices(shape, {nb::borrow(numpy.index_dtype), TS_CODE_INT << 8 | 64});
  if (!wants_values) {
    x.run(indices,
          [&](auto& context) { return ts_argsort(x.get(), indices.operand.get(), &options, &context); });
    return nb::make_tuple(nb::none(), indices.array);
  }
  const Result values(shape, x.dtype());
  x.run(values, [&](auto& context) {
    return ts_sort_with_indices(x.get(), values.operand.get(), indices.operand.get(), &options, &context);
  });
  return nb::make_tuple(values.array, indices.array);
}

nb::object sort_pairs(nb::handle key_array, nb::handle value_array, bool descending, std::int32_t nan) {
  const Input keys(key_array);
  const Input values(value_array);
  if (!keys.is_plain() || !values.is_plain()) return nb::none();
  const Result keys_out(nb::cast(keys.count()), keys.dtype());
  const Result values_out(nb::cast(values.count()), values.dtype());
  const ts_key_options options = {sizeof options, 0, TS_ALL_BITS, descending, nan};
  keys.run(keys_out, [&](auto& context) {
    return ts_sort_pairs(keys.get(), values.get(), keys_out.operand.get(), values_out.operand.get(), &options,
                         &context);
  });
  return nb::make_tuple(keys_out.array, values_out.array);
}

nb::object unique(nb::handle array) {
  using namespace nb::literals;
  const Input x(array);
  if (!x.is_plain()) return nb::none();
  const Result values(nb::cast(x.count()), x.dtype());
  std::int64_t count = 0;
  x.run(values, [&](auto& context) {
    return ts_unique(x.get(), values.operand.get(), nullptr, nullptr, nullptr, &count, &context);
  });
  if (count < x.count()) values.array.attr("resize")(count, "refcheck"_a = false);
  return values.array;
}

nb::object diag_embed(nb::handle array) {
  const Input x(array);
  if (!x.is_plain() || x.count() == 0 || x.get()->ndim >= kOldestNumpysMaxRank ||
      !x.is_plain(static_cast<double>(x.get()->shape[x.get()->ndim - 1]))) {
    return nb::none();
  }
  const Result matrices(x.shape(1), x.dtype());
  x.run(matrices, [&](auto& context) { return ts_diag_embed(x.get(), matrices.operand.get(), 0, &context); });
  return matrices.array;
}

// `codes` has each plain dtype's. An array of `many_elements` or more is not plain.
void define_plain(const nb::dict& codes, std::int64_t many_elements) {
  const nb::module_ module = nb::module_::import_("numpy");
  numpy = {nb::getattr(module, "ndarray").release(),
           nb::getattr(module, "empty").release(),
           PyUnicode_InternFromString("dtype"),
           module.attr("dtype")("int64").release(),
           codes.inc_ref(),
           many_elements};
}

}  // namespace

void add_plain_calls(nb::module_& module) {
  module.def("define_plain", define_plain);
  module.def("plain_sort", sort, nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
  module.def("plain_sort_pairs", sort_pairs, nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg());
  module.def("plain_unique", unique, nb::arg().none());
  module.def("plain_diag_embed", diag_embed, nb::arg().none());
}

}  // namespace native
