// The Python extension: its errors, settings, device memory, and DLPack's capsules.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <utility>
#include <vector>

#include "arrays.h"

using namespace native;

namespace {

using DeviceId = std::pair<std::int32_t, std::int32_t>;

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
  Operand operand;
  operand.read_description(description);
  const ts_tensor& tensor = operand.tensor;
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
  add_arrays(module);
  add_calls(module);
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
  module.def("get_num_threads", tensorsort::get_num_threads);
  nb::class_<Allocation>(module, "Allocation")
      .def(nb::init<DeviceId, std::size_t>())
      .def_prop_ro("address", &Allocation::address);
}
