// How an array crosses from Python to the C ABI, and how a call on it is made.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include "tensorsort/tensorsort.hpp"

namespace native {

namespace nb = nanobind;
using tensorsort::Error;
using tensorsort::detail::throw_if_failed;

inline constexpr int kMaxRank = 64;
// Below this, handing the interpreter to another thread and back takes longer than the work.
inline constexpr std::int64_t kMinElementsToReleaseGil = 512;

// A dtype crosses as one integer: DLPack's code above the number of bits.
inline ts_dtype unpack_dtype(int packed) {
  return {static_cast<std::uint8_t>(packed >> 8), static_cast<std::uint8_t>(packed), 1};
}

// A NumPy array and its dtype, or (address, dtype, shape, strides in elements, device type, device id).
class Operand {
 public:
  explicit Operand(nb::handle description) {
    if (description.is_none()) return;
    const auto fields = nb::borrow<nb::tuple>(description);
    start(nb::cast<int>(fields[1]));
    fields.size() == 2 ? read_buffer(fields[0]) : read_fields(fields);
  }

  Operand(nb::handle array, int dtype) {
    if (array.is_none()) return;
    start(dtype);
    read_buffer(array);
  }

  [[nodiscard]] const ts_tensor* get() const { return tensor_.shape == nullptr ? nullptr : &tensor_; }
  [[nodiscard]] bool on_host() const { return tensor_.device.device_type == TS_DEVICE_CPU; }

  [[nodiscard]] bool is_aligned() const { return is_aligned_; }
  [[nodiscard]] bool is_small() const { return count() < kMinElementsToReleaseGil; }

  [[nodiscard]] double count() const {
    double count = 1;
    for (int axis = 0; axis < tensor_.ndim; ++axis) count *= static_cast<double>(shape_[axis]);
    return count;
  }

 private:
  void start(int dtype) {
    tensor_.dtype = unpack_dtype(dtype);
    tensor_.shape = shape_;
    tensor_.strides = strides_;
  }

  void set_rank(std::size_t rank) {
    if (rank > kMaxRank)
      throw Error(TS_ERROR_VALUE, "an array has " + std::to_string(rank) + " axes; it may have 0 to 64");
    tensor_.ndim = static_cast<std::int32_t>(rank);
  }

  // Without PyBUF_FORMAT, NumPy exports every dtype. The array itself keeps the memory alive.
  void read_buffer(nb::handle array) {
    Py_buffer buffer;
    if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_STRIDES) != 0) throw nb::python_error();
    tensor_.data = buffer.buf;
    tensor_.device = {TS_DEVICE_CPU, 0};
    tensor_.ndim = buffer.ndim;
    auto offsets = reinterpret_cast<std::intptr_t>(buffer.buf);
    for (int axis = 0; axis < buffer.ndim; ++axis) {
      offsets |= buffer.strides[axis];
      shape_[axis] = buffer.shape[axis];
      strides_[axis] = buffer.strides[axis] / buffer.itemsize;
    }
    is_aligned_ = (offsets & (buffer.itemsize - 1)) == 0;
    PyBuffer_Release(&buffer);
  }

  void read_fields(const nb::tuple& fields) {
    const auto shape = nb::borrow<nb::tuple>(fields[2]);
    const auto strides = nb::borrow<nb::tuple>(fields[3]);
    tensor_.data = PyLong_AsVoidPtr(fields[0].ptr());
    tensor_.device = {nb::cast<std::int32_t>(fields[4]), nb::cast<std::int32_t>(fields[5])};
    set_rank(shape.size());
    for (int axis = 0; axis < tensor_.ndim; ++axis) {
      shape_[axis] = nb::cast<std::int64_t>(shape[axis]);
      strides_[axis] = nb::cast<std::int64_t>(strides[axis]);
    }
  }

  ts_tensor tensor_{};
  bool is_aligned_ = true;
  std::int64_t shape_[kMaxRank];
  std::int64_t strides_[kMaxRank];
};

// At its exit, Python before 3.14 ends a daemon thread here by unwinding it, which C++ would answer by
// aborting.
inline void retake_gil(PyThreadState* thread) {
  try {
    PyEval_RestoreThread(thread);
  } catch (...) {
    for (;;) pause();
  }
}

// Runs Python's signal handlers in the middle of a call. One that raises, as for Ctrl-C, leaves its error
// set.
inline std::int32_t handler_raised(void* thread) {
  retake_gil(static_cast<PyThreadState*>(thread));
  const int failed = PyErr_CheckSignals();
  PyEval_SaveThread();
  return failed;
}

// The CPU threads of calls from this Python thread; 0 for the process's setting.
inline thread_local int own_threads = 0;

// Runs `operation`, which does not throw. For data on a GPU, `call` supplies the stream and allocates the
// workspace.
template <class Operation>
void run(nb::handle call, const Operand& x, bool is_small, const char* backend, std::int32_t check,
         Operation operation) {
  ts_context context = TS_CONTEXT_INIT;
  context.backend = backend;
  context.check = check;
  context.threads = own_threads;
  if (!x.on_host()) {
    context.stream = PyLong_AsVoidPtr(call.attr("stream").ptr());
    context.workspace_query = &context.workspace_bytes;
    throw_if_failed(operation(context));
    context.workspace_query = nullptr;
    if (context.workspace_bytes > 0)
      context.workspace = PyLong_AsVoidPtr(call.attr("workspace")(context.workspace_bytes).ptr());
  }
  if (is_small && x.on_host() && backend == nullptr) return throw_if_failed(operation(context));
  PyThreadState* const thread = PyEval_SaveThread();
  context.should_stop = handler_raised;
  context.should_stop_argument = thread;
  const ts_status status = operation(context);
  retake_gil(thread);
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  throw_if_failed(status);
}

// For indices, offsets and lengths, from Python's `check`.
inline std::int32_t index_check(bool check) { return check ? TS_CHECK_DEFAULT : TS_CHECK_NEVER; }

inline const char* name_or_null(nb::handle name) {
  return name.is_none() ? nullptr : nb::cast<const char*>(name);
}

void add_plain_calls(nb::module_& module);
void add_selections(nb::module_& module);
void add_xla_handlers(nb::module_& module);

}  // namespace native
