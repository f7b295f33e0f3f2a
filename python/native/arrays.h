// How a call reads its arrays, and makes new ones, in the caller's array library.
#pragma once

#include "native.h"

namespace native {

// One array for the length of one call.
struct Operand {
  // NOLINTNEXTLINE(modernize-use-equals-default): that would zero the axes, a good part of a short call.
  Operand() {}
  Operand(const Operand&) = delete;
  Operand& operator=(const Operand&) = delete;

  // Returns false if the elements are not aligned.
  bool read_numpy(nb::handle array, ts_dtype dtype);
  // From (NumPy array, dtype), or (address, dtype, shape, strides in elements, device type, device id).
  void read_description(nb::handle description);
  void set_shape(nb::handle sizes);

  nb::object array;
  ts_tensor tensor;
  std::int64_t shape[TS_MAX_RANK];
  std::int64_t strides[TS_MAX_RANK];
};

nb::tuple shape_of(const ts_result_type& type);

class Arrays {
 public:
  virtual ~Arrays() = default;

  // Returns false for a value that it does not take. `number` counts the inputs of the call.
  virtual bool read_input(nb::handle value, size_t number, Operand& operand) = 0;
  // A new array beside `like`, and of its type if `copies` says that it holds its elements.
  virtual void allocate(const ts_result_type& type, const Operand& like, bool copies, Operand& operand) = 0;
  // What the caller gets: the array, or unless `length` is negative, that many leading elements.
  virtual nb::object finish(Operand& result, std::int64_t length) = 0;

  // These two are for data on a GPU. The workspace lasts as long as this object.
  virtual void* stream(const Operand& /*first*/) { return nullptr; }
  virtual void* workspace(const Operand& /*first*/, size_t /*bytes*/) { return nullptr; }
};

// Any arrays, through the adapters of a `tensorsort._adapted.Call`.
class AdaptedArrays final : public Arrays {
 public:
  explicit AdaptedArrays(nb::handle call) : call_(call) {}

  bool read_input(nb::handle value, size_t number, Operand& operand) override;
  // Takes the caller's own array for result `number`.
  void read_result(nb::handle out, int number, const Operand& like, Operand& operand);
  void allocate(const ts_result_type& type, const Operand& like, bool copies, Operand& operand) override;
  nb::object finish(Operand& result, std::int64_t length) override;
  void* stream(const Operand& first) override;
  void* workspace(const Operand& first, size_t bytes) override;

 private:
  nb::handle call_;
};

// The adapters take longer than a short sort. So plain arrays of the next two libraries are read without
// them.

class NumpyArrays final : public Arrays {
 public:
  static bool takes(nb::handle value);

  bool read_input(nb::handle value, size_t number, Operand& operand) override;
  void allocate(const ts_result_type& type, const Operand& like, bool copies, Operand& operand) override;
  nb::object finish(Operand& result, std::int64_t length) override;
};

// Through DLPack's C exchange API.
class TorchArrays final : public Arrays {
 public:
  static bool takes(nb::handle value);
  // Whether autograd, a transform or a tracer may have to see the call, so that it must be an operator's.
  static bool is_observed();

  // An operator's kernel runs below autograd, and so takes tensors that require grad.
  explicit TorchArrays(bool is_kernel) : is_kernel_(is_kernel) {}

  bool read_input(nb::handle value, size_t number, Operand& operand) override;
  void allocate(const ts_result_type& type, const Operand& like, bool copies, Operand& operand) override;
  nb::object finish(Operand& result, std::int64_t length) override;
  void* stream(const Operand& first) override;
  void* workspace(const Operand& first, size_t bytes) override;

 private:
  bool is_kernel_;
  Operand workspace_;
};

}  // namespace native
