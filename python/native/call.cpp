// The one path of every operation: read the arguments, ask for the results' shapes, allocate them, and run.
#include <algorithm>
#include <cstring>
#include <exception>
#include <memory>
#include <vector>

#include "arrays.h"

namespace native {
namespace {

// Below this, handing the interpreter to another thread and back takes longer than the work.
constexpr double kMinElementsToReleaseGil = 512;
// A result with fewer elements always fits a machine's memory.
constexpr double kManyElements = 1 << 26;

// These hold references that are never released: the interpreter may be gone by then.
nb::handle operation_numbers;
nb::handle read_option;   // `tensorsort._arguments.read_option`
nb::handle read_setting;  // `tensorsort._arguments.read_setting`

// The CPU threads of calls from this Python thread that name none; 0 for the process's setting.
thread_local int own_threads = 0;
// Set while `tensorsort.explain` runs. It receives the steps of a dry run, and raises so that nothing runs.
thread_local PyObject* explainer = nullptr;

const ts_operation& operation_named(nb::handle name) {
  return *ts_operation_at(nb::cast<int>(operation_numbers[name]));
}

double count_of(const std::int64_t* shape, int rank) {
  double count = 1;
  for (int axis = 0; axis < rank; ++axis) count *= static_cast<double>(shape[axis]);
  return count;
}

// Takes the usual spellings of an option, and leaves the others, and the errors, to Python. INT32_MIN is the
// C ABI's number for None.
ts_value option_value(nb::handle name, const ts_operation& operation, int number, nb::handle value) {
  const ts_option& option = operation.options[number];
  const int kind = option.kind;
  const bool is_integer =
      kind == TS_OPTION_INTEGER || kind == TS_OPTION_SIZE || kind == TS_OPTION_AXIS || kind == TS_OPTION_AXES;
  std::int32_t integer = 0;
  if (kind == TS_OPTION_FLAG && PyBool_Check(value.ptr())) return {.integer = value.is(Py_True)};
  if (kind == TS_OPTION_DTYPE && value.is_none()) return {.integer = 0};
  if (kind == TS_OPTION_REAL && PyFloat_CheckExact(value.ptr())) return {.real = nb::cast<double>(value)};
  if (is_integer && PyLong_CheckExact(value.ptr()) && nb::try_cast(value, integer) && integer != INT32_MIN)
    return {.integer = integer};
  if (is_integer && value.is_none() && option.initial.integer == INT32_MIN) return option.initial;
  for (int i = 0;
       kind == TS_OPTION_CHOICE && PyUnicode_CheckExact(value.ptr()) && option.choices[i] != nullptr; ++i) {
    if (PyUnicode_CompareWithASCIIString(value.ptr(), option.choices[i]) == 0) return {.integer = i};
  }
  const nb::object read = read_option(name, number, value);
  return kind == TS_OPTION_REAL ? ts_value{.real = nb::cast<double>(read)}
                                : ts_value{.integer = nb::cast<std::int64_t>(read)};
}

// Some systems would grant any size, and end the process once the memory had been touched.
void refuse_impossible(const char* name, const ts_result_type& type) {
  const double bytes = count_of(type.shape, type.ndim) * type.dtype.bits / 8;
  void* memory = nullptr;
  if (ts_allocate({TS_DEVICE_CPU, 0}, static_cast<size_t>(bytes), &memory) == TS_OK)
    return static_cast<void>(ts_free({TS_DEVICE_CPU, 0}, memory));
  const nb::str message = nb::str("{} would have shape {} and {:,.0f} bytes, which is more than there is");
  throw Error(TS_ERROR_MEMORY, message.format(name, nb::list(shape_of(type)), bytes).c_str());
}

class Call {
 public:
  Call(nb::handle name, const nb::tuple& inputs, const nb::tuple& options)
      : operation_(operation_named(name)), inputs_(inputs) {
    if (inputs.size() > TS_MAX_INPUTS) many_tensors_.resize(inputs.size());
    if (const size_t count = inputs.size() + operation_.result_count; count > std::size(few_operands_)) {
      many_operands_.reset(operands_ = new Operand[count]);
    }
    arguments_.inputs = input_tensors();
    arguments_.options = options_;
    arguments_.results = result_tensors_;
    arguments_.input_count = static_cast<int>(inputs.size());
    arguments_.option_count = std::min<int>(static_cast<int>(options.size()), operation_.option_count);
    arguments_.result_count = operation_.result_count;
    for (int i = 0; i < arguments_.option_count; ++i)
      options_[i] = option_value(name, operation_, i, options[i]);
  }

  void set_context(nb::handle backend, nb::handle threads, nb::handle check) {
    if (!backend.is_none())
      context_.backend = nb::cast<const char*>(backend_ = read_setting("backend", backend));
    context_.threads = threads.is_none() ? own_threads : nb::cast<int>(read_setting("threads", threads));
    const bool checks =
        (PyBool_Check(check.ptr()) ? nb::borrow(check) : read_setting("check", check)).is(Py_True);
    context_.check = checks ? TS_CHECK_ALL : TS_CHECK_NEVER;
  }
  void check_all() { context_.check = TS_CHECK_ALL; }

  // Returns false if one of them is not for `arrays`.
  bool read_inputs(Arrays& arrays) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const bool is_absent =
          inputs_[i].is_none() && i < TS_MAX_INPUTS && (operation_.inputs[i].flags & TS_INPUT_OPTIONAL) != 0;
      if (!is_absent && !arrays.read_input(inputs_[i], i, operands_[i])) return false;
      input_tensors()[i] = is_absent ? nullptr : &operands_[i].tensor;
    }
    return true;
  }

  // `out` has an array or None for each result.
  void read_results(AdaptedArrays& arrays, nb::handle out) {
    for (int i = 0; i < operation_.result_count; ++i) {
      if (out[i].is_none()) continue;
      arrays.read_result(out[i], i, source_of(i), result(i));
      result_tensors_[i] = &result(i).tensor;
    }
  }

  // Returns the results that the options ask for.
  nb::object run(Arrays& arrays) {
    ts_result_type types[TS_MAX_RESULTS];
    throw_if_failed(ts_query_results(&operation_, &arguments_, types));
    const ts_tensor& first = operands_[0].tensor;
    const bool on_host = first.device.device_type == TS_DEVICE_CPU;
    double most_elements = count_of(first.shape, first.ndim);
    int wanted = 0;
    for (int i = 0; i < operation_.result_count; ++i) {
      if (types[i].ndim < 0) continue;  // The options leave it out.
      ++wanted;
      const double count = count_of(types[i].shape, types[i].ndim);
      most_elements = std::max(most_elements, count);
      if (result_tensors_[i] != nullptr) continue;
      if (on_host && count >= kManyElements) refuse_impossible(operation_.results[i].name, types[i]);
      arrays.allocate(types[i], source_of(i), operation_.results[i].source >= 0, result(i));
      result_tensors_[i] = &result(i).tensor;
    }

    arrays_ = &arrays;
    if (!on_host) context_.stream = arrays.stream(operands_[0]);
    if (explainer != nullptr) return explain();
    std::int64_t length = 0;
    const bool is_short = on_host && context_.backend == nullptr && most_elements < kMinElementsToReleaseGil;
    throw_if_failed(is_short ? ts_run(&operation_, &arguments_, &context_, &length)
                             : run_without_gil(on_host, length));

    nb::object results = nb::steal(PyTuple_New(wanted));
    if (!results) throw nb::python_error();
    for (int i = 0, place = 0; i < operation_.result_count; ++i) {
      if (types[i].ndim < 0) continue;
      PyTuple_SetItem(results.ptr(), place++,
                      arrays.finish(result(i), types[i].is_upper_bound != 0 ? length : -1).release().ptr());
    }
    return results;
  }

 private:
  const ts_tensor** input_tensors() { return many_tensors_.empty() ? few_tensors_ : many_tensors_.data(); }
  Operand& result(int number) { return operands_[inputs_.size() + number]; }
  const Operand& source_of(int result) { return operands_[std::max(operation_.results[result].source, 0)]; }

  // Calls into Python in the middle of an operation. Returns false, and keeps the error, if that raises.
  template <class Body>
  bool with_gil(Body body) {
    retake_gil(thread_);
    try {
      body();
    } catch (...) {
      error_ = std::current_exception();
    }
    PyEval_SaveThread();
    return !error_;
  }

  ts_status run_without_gil(bool on_host, std::int64_t& length) {
    context_.should_stop_argument = context_.allocate_workspace_argument = this;
    // A signal's handler that raises, as that of Ctrl-C does, stops the call.
    context_.should_stop = [](void* call) -> std::int32_t {
      return !static_cast<Call*>(call)->with_gil([] {
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
      });
    };
    const auto allocate = [](void* argument, size_t bytes) {
      Call& call = *static_cast<Call*>(argument);
      void* memory = nullptr;
      call.with_gil([&] { memory = call.arrays_->workspace(call.operands_[0], bytes); });
      return memory;
    };
    if (!on_host) context_.allocate_workspace = allocate;
    thread_ = PyEval_SaveThread();
    const ts_status status = ts_run(&operation_, &arguments_, &context_, &length);
    retake_gil(thread_);
    if (error_) std::rethrow_exception(error_);
    return status;
  }

  // A dry run reports its steps on the calling thread, which holds the GIL.
  nb::object explain() {
    nb::list events;
    size_t workspace_bytes = 0;
    context_.workspace_query = &workspace_bytes;
    context_.explain_argument = &events;
    context_.explain = [](void* list, const ts_event* event) {
      static_cast<nb::list*>(list)->append(nb::make_tuple(event->kind,
                                                          event->primitive != nullptr ? event->primitive : "",
                                                          event->name, event->groups, event->group_threads));
    };
    throw_if_failed(ts_run(&operation_, &arguments_, &context_, nullptr));
    return nb::borrow(explainer)(operation_.name, backend_ ? backend_ : nb::none(),
                                 operands_[0].tensor.device.device_type, events, workspace_bytes);
  }

  const ts_operation& operation_;
  const nb::tuple& inputs_;
  Operand few_operands_[12];
  std::unique_ptr<Operand[]> many_operands_;
  Operand* operands_ = few_operands_;  // The inputs, and then the results.
  const ts_tensor* few_tensors_[TS_MAX_INPUTS];
  std::vector<const ts_tensor*> many_tensors_;
  const ts_tensor* result_tensors_[TS_MAX_RESULTS] = {};
  ts_value options_[TS_MAX_OPTIONS];
  ts_arguments arguments_ = TS_ARGUMENTS_INIT;
  ts_context context_ = TS_CONTEXT_INIT;
  nb::object backend_;
  Arrays* arrays_ = nullptr;
  PyThreadState* thread_ = nullptr;
  std::exception_ptr error_;
};

// For new results of plain NumPy arrays or PyTorch tensors. Returns None for any other inputs. kIsKernel is
// for a call from PyTorch's dispatcher, which autograd and any tracer have seen already.
template <bool kIsKernel>
nb::object call_plain(nb::handle name, const nb::tuple& inputs, const nb::tuple& options, nb::handle backend,
                      nb::handle threads, nb::handle check) {
  const auto run = [&](Arrays&& arrays) {
    Call call(name, inputs, options);
    call.set_context(backend, threads, check);
    return call.read_inputs(arrays) ? call.run(arrays) : nb::none();
  };
  if (NumpyArrays::takes(inputs[0])) return run(NumpyArrays());
  if (TorchArrays::takes(inputs[0]) && (kIsKernel || !TorchArrays::is_observed()))
    return run(TorchArrays(kIsKernel));
  return nb::none();
}

nb::object call_adapted(nb::handle name, const nb::tuple& inputs, const nb::tuple& options,
                        nb::handle backend, nb::handle threads, nb::handle check, nb::handle out,
                        nb::handle adapters) {
  Call call(name, inputs, options);
  call.set_context(backend, threads, check);
  AdaptedArrays arrays(adapters);
  call.read_inputs(arrays);
  call.read_results(arrays, out);
  // Python numbers are host data, which is always checked. Uploading them has waited for the GPU anyway.
  if (adapters.attr("has_uploaded").is(Py_True)) call.check_all();
  return call.run(arrays);
}

// Takes None or (shape, dtype) for each input, and options that are read already. Returns None or (shape,
// dtype, whether the shape is only an upper bound) for each result. `combine` does arithmetic on symbolic
// sizes.
nb::list query_results(nb::handle name, const nb::list& inputs, const nb::list& options, nb::handle combine) {
  const ts_operation& operation = operation_named(name);
  std::vector<Operand> operands(inputs.size());
  std::vector<const ts_tensor*> tensors(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].is_none()) continue;
    operands[i].tensor = {
        nullptr, {TS_DEVICE_CPU, 0}, 0, unpack_dtype(nb::cast<int>(inputs[i][1])), nullptr, nullptr, 0};
    operands[i].set_shape(inputs[i][0]);
    tensors[i] = &operands[i].tensor;
  }
  std::vector<ts_value> values;
  for (const nb::handle option : options) {
    values.push_back(PyFloat_Check(option.ptr()) ? ts_value{.real = nb::cast<double>(option)}
                                                 : ts_value{.integer = nb::cast<std::int64_t>(option)});
  }
  const ts_arguments arguments = {
      sizeof arguments,
      tensors.data(),
      values.data(),
      nullptr,
      static_cast<int>(tensors.size()),
      static_cast<int>(values.size()),
      0,
      0,
      [](void* function, std::int32_t arithmetic, std::int64_t a, std::int64_t b) {
        return nb::cast<std::int64_t>(nb::handle(static_cast<PyObject*>(function))(arithmetic, a, b));
      },
      combine.ptr()};
  ts_result_type types[TS_MAX_RESULTS];
  throw_if_failed(ts_query_results(&operation, &arguments, types));
  nb::list results;
  for (const ts_result_type& type : std::span(types, operation.result_count)) {
    results.append(type.ndim < 0 ? nb::none()
                                 : nb::object(nb::make_tuple(shape_of(type), pack_dtype(type.dtype),
                                                             type.is_upper_bound != 0)));
  }
  return results;
}

// Returns (name, works by rows, inputs, options, results), with the fields of `tensorsort._operations`.
nb::tuple describe(const ts_operation& operation) {
  nb::list inputs;
  nb::list options;
  nb::list results;
  for (const ts_input& input : std::span(operation.inputs, operation.input_count))
    inputs.append(nb::make_tuple(input.name, input.holds, input.flags));
  for (const ts_option& option : std::span(operation.options, operation.option_count)) {
    nb::list choices;
    for (int i = 0; option.choices != nullptr && option.choices[i] != nullptr; ++i)
      choices.append(option.choices[i]);
    const nb::object initial =
        option.kind == TS_OPTION_REAL ? nb::cast(option.initial.real) : nb::cast(option.initial.integer);
    options.append(nb::make_tuple(option.name, option.kind, initial, nb::tuple(choices)));
  }
  for (const ts_result& result : std::span(operation.results, operation.result_count))
    results.append(nb::make_tuple(result.name, result.source));
  return nb::make_tuple(operation.name, operation.works_by_rows != 0, inputs, options, results);
}

}  // namespace

void add_calls(nb::module_& module) {
  nb::dict numbers;
  nb::list descriptions;
  for (int i = 0; ts_operation_at(i) != nullptr; ++i) {
    numbers[ts_operation_at(i)->name] = i;
    descriptions.append(describe(*ts_operation_at(i)));
  }
  operation_numbers = numbers.release();
  module.attr("operations") = descriptions;
  const auto any = nb::arg().none();
  module.def("call_plain", call_plain<false>, any, any, any, any, any, any);
  module.def("call_plain_kernel", call_plain<true>, any, any, any, any, any, any);
  module.def("call_adapted", call_adapted, any, any, any, any, any, any, any, any);
  module.def("query_results", query_results);
  module.def("define_readers", [](nb::object option, nb::object setting) {
    read_option = option.release();
    read_setting = setting.release();
  });
  module.def("set_own_threads", [](int threads) { own_threads = threads; });
  module.def(
      "set_explainer", [](nb::handle function) { explainer = function.is_none() ? nullptr : function.ptr(); },
      any);
}

}  // namespace native
