// The Python package's bridge to the C ABI. What an array is, and how to make one, is decided in Python.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <utility>
#include <vector>

#include "operand.h"

using namespace native;

namespace {

using DeviceId = std::pair<std::int32_t, std::int32_t>;

void sort(nb::handle call, nb::handle x_description, nb::handle values_description,
          nb::handle indices_description, std::int32_t axis, bool descending, std::int32_t nan,
          nb::handle backend) {
  const Operand x(x_description);
  const Operand values(values_description);
  const Operand indices(indices_description);
  const ts_sort_options options = {sizeof options, axis, descending, nan, 0};
  run(call, x, x.is_small(), name_or_null(backend), TS_CHECK_DEFAULT, [&](const ts_context& context) {
    if (indices.get() == nullptr) return ts_sort(x.get(), values.get(), &options, &context);
    if (values.get() == nullptr) return ts_argsort(x.get(), indices.get(), &options, &context);
    return ts_sort_with_indices(x.get(), values.get(), indices.get(), &options, &context);
  });
}

void take_along_axis(nb::handle call, nb::handle x_description, nb::handle indices_description,
                     nb::handle out_description, std::int32_t axis, nb::handle backend, bool check) {
  const Operand x(x_description);
  const Operand indices(indices_description);
  const Operand out(out_description);
  run(call, x, x.is_small() && out.is_small(), name_or_null(backend), index_check(check),
      [&](const ts_context& context) {
        return ts_take_along_axis(x.get(), indices.get(), out.get(), axis, &context);
      });
}

void sort_pairs(nb::handle call, nb::handle keys_description, nb::handle values_description,
                nb::handle keys_out_description, nb::handle values_out_description, std::int32_t begin_bit,
                std::int32_t end_bit, bool descending, std::int32_t nan, nb::handle backend) {
  const Operand keys(keys_description);
  const Operand values(values_description);
  const Operand keys_out(keys_out_description);
  const Operand values_out(values_out_description);
  const ts_key_options options = {sizeof options, begin_bit, end_bit, descending, nan};
  run(call, keys, keys.is_small(), name_or_null(backend), TS_CHECK_DEFAULT, [&](const ts_context& context) {
    if (values.get() == nullptr) return ts_sort_keys(keys.get(), keys_out.get(), &options, &context);
    return ts_sort_pairs(keys.get(), values.get(), keys_out.get(), values_out.get(), &options, &context);
  });
}

void segmented_sort(nb::handle call, nb::handle x_description, nb::handle offsets_description,
                    nb::handle values_description, nb::handle indices_description, bool descending,
                    std::int32_t nan, nb::handle backend, bool check) {
  const Operand x(x_description);
  const Operand offsets(offsets_description);
  const Operand values(values_description);
  const Operand indices(indices_description);
  const ts_sort_options options = {sizeof options, -1, descending, nan, 0};
  run(call, x, x.is_small() && offsets.is_small(), name_or_null(backend), index_check(check),
      [&](const ts_context& context) {
        return ts_segmented_sort(x.get(), offsets.get(), values.get(), indices.get(), &options, &context);
      });
}

// For an operation with one input and one result.
template <class Operation>
void run_unary(nb::handle call, nb::handle x_description, nb::handle out_description, nb::handle backend,
               Operation operation) {
  const Operand x(x_description);
  const Operand out(out_description);
  run(call, x, out.is_small(), name_or_null(backend), TS_CHECK_DEFAULT,
      [&](const ts_context& context) { return operation(x.get(), out.get(), &context); });
}

void scan(nb::handle call, nb::handle x, nb::handle out, std::int32_t axis, std::int32_t op, bool exclusive,
          nb::handle backend) {
  const ts_scan_options options = {sizeof options, axis, op, exclusive, 0};
  run_unary(call, x, out, backend,
            [&](auto input, auto result, auto context) { return ts_scan(input, result, &options, context); });
}

template <auto kFunction>
void diag(nb::handle call, nb::handle x, nb::handle out, std::int64_t k, nb::handle backend) {
  run_unary(call, x, out, backend,
            [&](auto input, auto result, auto context) { return kFunction(input, result, k, context); });
}

void diagonal(nb::handle call, nb::handle x, nb::handle out, std::int64_t k, std::int32_t axis1,
              std::int32_t axis2, nb::handle backend) {
  run_unary(call, x, out, backend, [&](auto input, auto result, auto context) {
    return ts_diagonal(input, result, k, axis1, axis2, context);
  });
}

// Returns what keeps the memory alive, whether it is writable, and its description.
nb::tuple import_dlpack(nb::handle capsule) {
  nb::ndarray<> writable;
  nb::ndarray<nb::ro> array;
  const bool is_writable = nb::try_cast(capsule, writable, false);
  if (is_writable) {
    array = nb::ndarray<nb::ro>(writable);
  } else if (!nb::try_cast(capsule, array, false)) {
    throw Error(TS_ERROR_TYPE, "__dlpack__ returned no DLPack capsule that can be read");
  }
  if (array.dtype().lanes != 1) throw Error(TS_ERROR_TYPE, "a DLPack tensor must have one lane per element");
  nb::list shape;
  nb::list strides;
  for (std::size_t axis = 0; axis < array.ndim(); ++axis) {
    shape.append(array.shape(axis));
    strides.append(array.stride(axis));
  }
  const nb::capsule owner(new nb::ndarray<nb::ro>(array),
                          [](void* held) noexcept { delete static_cast<nb::ndarray<nb::ro>*>(held); });
  return nb::make_tuple(owner, is_writable,
                        nb::make_tuple(reinterpret_cast<std::uintptr_t>(array.data()),
                                       array.dtype().code << 8 | array.dtype().bits, nb::tuple(shape),
                                       nb::tuple(strides), array.device_type(), array.device_id()));
}

nb::ndarray<nb::array_api> export_dlpack(nb::handle owner, nb::handle description) {
  const Operand operand(description);
  const ts_tensor& tensor = *operand.get();
  const std::vector<std::size_t> shape(tensor.shape, tensor.shape + tensor.ndim);
  return {tensor.data,
          shape.size(),
          shape.data(),
          owner,
          tensor.strides,
          {tensor.dtype.code, tensor.dtype.bits, 1},
          tensor.device.device_type,
          tensor.device.device_id};
}

class Allocation {
 public:
  Allocation(DeviceId device, std::size_t bytes) : device_{device.first, device.second} {
    throw_if_failed(ts_allocate(device_, bytes, &memory_));
  }
  ~Allocation() { ts_free(device_, memory_); }
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;

  [[nodiscard]] std::uintptr_t address() const { return reinterpret_cast<std::uintptr_t>(memory_); }

 private:
  ts_device device_;
  void* memory_ = nullptr;
};

void order_streams(DeviceId device, const nb::int_& earlier, const nb::int_& later) {
  throw_if_failed(ts_order_streams({device.first, device.second}, PyLong_AsVoidPtr(earlier.ptr()),
                                   PyLong_AsVoidPtr(later.ptr())));
}

// Runs a function of the C ABI that waits for a GPU.
template <class Function>
void without_gil(Function function) {
  PyThreadState* const thread = PyEval_SaveThread();
  const ts_status status = function();
  retake_gil(thread);
  throw_if_failed(status);
}

void* pointer(const nb::int_& address) { return PyLong_AsVoidPtr(address.ptr()); }

template <auto kCopy>
void copy_memory(DeviceId device, const nb::int_& to, const nb::int_& from, std::size_t bytes,
                 const nb::int_& stream) {
  without_gil([&, to = pointer(to), from = pointer(from), stream = pointer(stream)] {
    return kCopy({device.first, device.second}, to, from, bytes, stream);
  });
}

void wait_for(DeviceId device, const nb::int_& stream) {
  without_gil([&, stream = pointer(stream)] { return ts_wait({device.first, device.second}, stream); });
}

std::vector<std::string> known_backends() {
  std::vector<std::string> names;
  while (const char* name = ts_backend_name(static_cast<std::int32_t>(names.size())))
    names.emplace_back(name);
  return names;
}

PyObject* exception_for(ts_status status) {
  switch (status) {
    case TS_ERROR_TYPE: return PyExc_TypeError;
    case TS_ERROR_VALUE: return PyExc_ValueError;
    case TS_ERROR_INDEX: return PyExc_IndexError;
    case TS_ERROR_MEMORY: return PyExc_MemoryError;
    default: return PyExc_RuntimeError;
  }
}

}  // namespace

NB_MODULE(_native, module) {
  using namespace nb::literals;
  // Another library may rightly hold one of our arrays until the process ends.
  nb::set_leak_warnings(false);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      PyErr_SetString(exception_for(error.status()), error.what());
    }
  });

  module.attr("version") = ts_version();
  module.attr("AXIS_NONE") = TS_AXIS_NONE;
  module.attr("ALL_BITS") = TS_ALL_BITS;
  module.def("sort", sort, "call"_a, "x"_a, "values"_a.none(), "indices"_a.none(), "axis"_a, "descending"_a,
             "nan"_a, "backend"_a.none());
  module.def("take_along_axis", take_along_axis, "call"_a, "x"_a, "indices"_a, "out"_a, "axis"_a,
             "backend"_a.none(), "check"_a);
  module.def("sort_pairs", sort_pairs, "call"_a, "keys"_a, "values"_a.none(), "keys_out"_a,
             "values_out"_a.none(), "begin_bit"_a, "end_bit"_a, "descending"_a, "nan"_a, "backend"_a.none());
  module.def("segmented_sort", segmented_sort, "call"_a, "x"_a, "offsets"_a, "values"_a, "indices"_a,
             "descending"_a, "nan"_a, "backend"_a.none(), "check"_a);
  module.def("scan", scan, "call"_a, "x"_a, "out"_a, "axis"_a, "op"_a, "exclusive"_a, "backend"_a.none());
  module.def("diag", diag<ts_diag>, "call"_a, "x"_a, "out"_a, "k"_a, "backend"_a.none());
  module.def("diag_embed", diag<ts_diag_embed>, "call"_a, "x"_a, "out"_a, "k"_a, "backend"_a.none());
  module.def("diagonal", diagonal, "call"_a, "x"_a, "out"_a, "k"_a, "axis1"_a, "axis2"_a, "backend"_a.none());
  add_plain_calls(module);
  add_selections(module);
#ifdef TS_HAS_XLA
  add_xla_handlers(module);
#endif
  module.def("import_dlpack", import_dlpack);
  module.def("export_dlpack", export_dlpack, nb::rv_policy::reference);
  module.def("order_streams", order_streams);
  module.def("upload", copy_memory<ts_upload>);
  module.def("download", copy_memory<ts_download>);
  module.def("wait", wait_for);
  module.def("known_backends", known_backends);
  module.def("backends", tensorsort::backends);
  module.def("describe_backend", tensorsort::describe_backend);
  module.def("choose_device", tensorsort::choose_device);
  module.def("set_num_threads", tensorsort::set_num_threads);
  module.def("set_own_threads", [](int threads) { own_threads = threads; });
  module.def("get_num_threads", tensorsort::get_num_threads);
  nb::class_<Allocation>(module, "Allocation")
      .def(nb::init<DeviceId, std::size_t>())
      .def_prop_ro("address", &Allocation::address);
}
