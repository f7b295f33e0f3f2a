// Turns primitives into a plain list of dispatches, within one device's limits.
#pragma once

#include <algorithm>
#include <cstring>
#include <utility>

#include "backend/shader/box.h"
#include "backend/shader/kernel.h"
#include "backend/shader/kernels/constants.h"
#include "backend/shader_backend.h"

namespace ts::shader {

// Lays out a workspace. No two parts share a block of any device's binding alignment.
class Arena {
 public:
  static constexpr i64 kAlignment = 256;
  // Any address will do for finding the size.
  explicit Arena(const void* workspace)
      : first_(round_up(workspace == nullptr ? kAlignment : address_of(workspace), kAlignment)) {}

  Address take(i64 bytes) { return first_ + std::exchange(used_, used_ + round_up(bytes, kAlignment)); }
  // Packed rows of `bytes` to an element; an absent view if that is 0.
  View take_rows(i64 rows, i64 length, int bytes, const Layout& layout) {
    return bytes == 0 ? View{} : View::packed(take(rows * length * bytes), bytes, length, layout);
  }
  [[nodiscard]] size_t bytes() const { return used_ == 0 ? 0 : used_ + kAlignment; }

 private:
  Address first_;
  i64 used_ = 0;
};

// Where a dispatch's operands lie in its bindings.
struct Bound {
  std::array<ts_binding, TS_BINDINGS> bindings = {};
  std::array<Address, TS_BINDINGS> origins = {};  // Of the binding that each operand goes through.
  u32 formats = 0;

  [[nodiscard]] u32 element(int operand, Address address, int bytes) const {
    return address == 0 ? 0 : static_cast<u32>((address - origins[operand]) / bytes);
  }
};

struct Rows {
  View view;
  i64 length = 1;
};

class Planner {
 public:
  // With `is_exclusive`, the bindings of one dispatch may not overlap.
  Planner(const ts_limits& limits, bool has_float64, bool is_exclusive, const Buffers& buffers, int device)
      : limits_(limits),
        has_float64_(has_float64),
        is_exclusive_(is_exclusive),
        buffers_(buffers),
        device_(device) {}

  // The bytes that fit a binding, wherever they start.
  [[nodiscard]] i64 reach() const { return static_cast<i64>(limits_.binding_bytes) - Arena::kAlignment - 4; }
  // Those that this device can run, in order of preference. Never empty.
  [[nodiscard]] std::vector<const Kernel*> kernels(Family family, int words) const;
  [[nodiscard]] u32 shape(const Kernel& kernel, int row_bits, i64 piece) const;

  [[nodiscard]] Bound bind(const Box& box, Span table = {}) const;

  // For the kernels that take a box as slabs of rows.
  template <class Constants>
  [[nodiscard]] static Constants tiled(const Box& box, const Bound& bound) {
    Constants constants = {};
    constants.header = {0, bound.formats, static_cast<u32>(box.axis(0).size),
                        static_cast<u32>(box.axis(1).size)};
    for (int operand = 0; operand < kBoxOperands; ++operand) {
      const auto stride = [&](size_t axis) { return box.axis(axis).stride[operand]; };
      constants.operands[operand] = {bound.element(operand, box.data[operand], box.bytes[operand]),
                                     static_cast<u32>(stride(0)), static_cast<u32>(stride(1)),
                                     static_cast<u32>(stride(2))};
      if (stride(1) != 0 && std::abs(stride(1)) < std::abs(stride(0)))
        constants.header.formats |= kIsAcross << 8 * operand;
    }
    return constants;
  }

  template <class Constants>
  void add(const Kernel& kernel, i64 groups, const Bound& bound, const Constants& constants, u32 traits = 0) {
    ts_dispatch dispatch = {kernel.name, kernel.code, kernel.code_bytes, kernel.threads, 0, {}, {}, {}};
    static_assert(sizeof constants <= sizeof dispatch.constants);
    std::memcpy(dispatch.constants, &constants, sizeof constants);
    if (limits_.generic == 0 && traits != 0)
      std::ranges::copy(std::array{constants.header.formats, traits}, dispatch.specialization);
    add(dispatch, groups, bound);
  }

  // For a tiled kernel, with the traits that are worth a pipeline of their own.
  template <class Constants>
  void add_tiled(const Kernel& kernel, i64 groups, const Bound& bound, const Constants& constants) {
    add(kernel, groups, bound, constants,
        traits_of(kernel, groups, constants.header, constants.operands, constants.order, constants.shape));
  }

  // For the kernels that take whole rows, which have a length of their own in each operand. Calls
  // `visit(constants, bound, rows)` for each box of them.
  template <class Constants, class Visit>
  void split_rows(const std::array<Rows, kBoxOperands>& operands, const Layout& layout, Span table,
                  Visit visit) const {
    // A box of two columns, the first and the last, spans the same memory.
    std::array<View, kBoxOperands> ends;
    for (int i = 0; i < kBoxOperands; ++i) (ends[i] = operands[i].view).step *= operands[i].length - 1;
    Box whole(ends, layout, 0, 2);
    whole.arrange(2, 0);
    whole.split(3, reach(), 0, [&](const Box& box) {
      const Bound bound = bind(box, table);
      auto constants = tiled<Constants>(box, bound);
      constants.header.formats = bound.formats;
      for (int i = 0; i < kBoxOperands; ++i)
        constants.operands[i].step = static_cast<u32>(operands[i].view.step);
      visit(constants, bound, box.rows());
    });
  }

  // Each row gets `groups_per_row` workgroups; `fill` completes the constants.
  template <class Constants, class Fill>
  void add_rows(const Kernel& kernel, const std::array<Rows, kBoxOperands>& operands, const Layout& layout,
                i64 groups_per_row, bool is_large, Fill fill) {
    split_rows<Constants>(operands, layout, {}, [&](Constants& constants, const Bound& bound, i64 rows) {
      constants.shape = shape(kernel, 0, 0);
      fill(constants);
      add(kernel, rows * groups_per_row, bound, constants, is_large ? kAreKnown : 0);
    });
  }

  [[nodiscard]] const ts_plan& plan() const { return plan_; }

 private:
  static u32 traits_of(const Kernel& kernel, i64 groups, const Header& header, const Placement* operands,
                       const Order& order, u32 shape);
  void add(ts_dispatch dispatch, i64 groups, const Bound& bound);

  ts_limits limits_;
  bool has_float64_;
  bool is_exclusive_;
  const Buffers& buffers_;
  int device_;
  ts_plan plan_;
};

Order order_of(const FieldCodec<u64>& field, int key_bytes);
inline Order order_of(const KeyCodec<u64>& codec, int key_bytes) {
  return order_of(field_of(codec, 0, 8 * key_bytes), key_bytes);
}

inline u32 word_of(const NarrowFloat& narrow) {
  return narrow.fraction_bits | (narrow.has_infinity ? 1 : 0) << kHasInfinityShift |
         narrow.largest << kLargestShift;
}

// The bits of a `mode` that describe a conversion.
inline u32 conversion_of(const NumberFormat& from, const NumberFormat& to) {
  const auto code = [](const NumberFormat& format) -> u32 {
    return format.fraction_bits | index_bits(format.bits / 8) << kFormatSizeShift |
           (format.is_signed ? kFormatIsSigned : 0) | (format.is_bool ? kFormatIsBool : 0) |
           (format.has_infinity ? kFormatHasInfinity : 0);
  };
  return (code(from) | code(to) << kFormatBits) << kFormatsShift;
}

inline View view_of(const SortRows& job, SortRows::Operand operand) {
  const void* const data[] = {job.input, job.values, job.indices};
  const int bytes = data[operand] == nullptr        ? 0
                    : operand == SortRows::kIndices ? job.index_bytes
                                                    : job.key_bytes;
  return View::of(data[operand], bytes, job.step.of[operand], job.scattered ? Layout{} : job.layout, operand);
}

inline u32 low_word(i64 value) { return static_cast<u32>(value); }
inline u32 high_word(i64 value) { return static_cast<u32>(value >> 32); }

inline int words_in(int bytes) { return bytes == 8 ? 2 : 1; }

}  // namespace ts::shader
