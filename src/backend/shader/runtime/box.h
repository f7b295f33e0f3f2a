// A box is a multi-dimensional index range over up to four strided operands. A job is cut into boxes until
// each has few enough axes for a kernel, and operands that fit their bindings.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "backend/serving_jobs.h"
#include "backend/shader/runtime/buffers.h"

namespace ts::shader {

inline constexpr int kBoxOperands = 4;
// Kernels count elements in 32 bits, with room to round up.
inline constexpr i64 kMaxBoxElements = (i64{1} << 31) - (1 << 16);

struct Span {
  Address begin = 0;
  Address end = 0;
  static Span of(const void* data, size_t bytes) {
    return {address_of(data), address_of(data) + static_cast<i64>(bytes)};
  }
  [[nodiscard]] bool is_empty() const { return begin == end; }
};

// A tensor as rows, whose other axes have the sizes of a Layout. Strides count elements.
struct View {
  Address data = 0;  // 0 if it is absent.
  int bytes = 0;
  i64 step = 0;
  std::vector<i64> strides = {};
  i64 columns_per_step = 1;  // More than 1 if it has one element for each piece of a row.

  static View of(const void* data, int bytes, i64 step, const Layout& layout, int operand);
  // Rows of `length` that lie back to back.
  static View packed(Address data, int bytes, i64 length, const Layout& layout);
  static View per_row(const PerRow& numbers, const Layout& layout);
  // For the layout of rows_of().
  static View of(const RowView& rows) {
    return {address_of(rows.data), rows.bytes, rows.step, {rows.row_step}};
  }
  // How many of a row's elements `max_span` bytes hold.
  [[nodiscard]] i64 columns_within(i64 max_span) const;
  // Whether a row has gaps and does not fit, so that a packed copy would be shorter.
  [[nodiscard]] bool is_too_sparse(i64 length, i64 max_span) const;
};

// A layout as rows along its fastest axis.
struct AsRows {
  explicit AsRows(const Layout& whole) : columns(whole.fastest()) {
    for (int axis = 1; axis < whole.rank; ++axis) layout.axes[layout.rank++] = whole.axes[axis];
  }
  [[nodiscard]] View view(const void* data, int bytes, int operand) const {
    return View::of(data, bytes, columns.stride.of[operand], layout, operand);
  }

  Axis columns;
  Layout layout;
};

// One axis of rows.
inline Layout rows_of(i64 count) {
  Layout layout;
  layout.append({count, {}});
  return layout;
}

struct BoxAxis {
  i64 size = 1;
  std::array<i64, kBoxOperands> stride = {};
  i64 first = 0;  // In the whole job.
};

class Box {
 public:
  // Axis 0 is columns [first, end); the layout's axes follow.
  Box(const std::array<View, kBoxOperands>& views, const Layout& layout, i64 first, i64 end);

  // Moves the longest `count` axes next to the columns, where one dispatch covers them. The fastest axis
  // stays first if it is at least `worthwhile` long.
  void arrange(size_t count, i64 worthwhile);

  // Visits boxes of up to `rank` axes whose operands span at most `max_span` bytes. Columns are cut at
  // multiples of `granule`, or never if that is 0.
  void for_each_part(size_t rank, i64 max_span, i64 granule,
                     const std::function<void(const Box&)>& visit) const;

  // With an operand that starts this many of its steps earlier in each row, and ends where it did.
  [[nodiscard]] Box with_earlier_steps(int operand, i64 steps) const;

  // Takes an operand from a box of the same shape.
  void replace(int operand, const Box& other, int others_operand);

  [[nodiscard]] Span span(int operand) const;
  [[nodiscard]] BoxAxis axis(size_t number) const { return number < axes.size() ? axes[number] : BoxAxis{}; }
  [[nodiscard]] i64 rows() const;

  std::array<Address, kBoxOperands> data = {};
  std::array<int, kBoxOperands> bytes = {};
  std::array<bool, kBoxOperands> is_blocked = {};  // See common/blocks.slang.
  std::vector<BoxAxis> axes;

 private:
  [[nodiscard]] Box part(size_t number, i64 first, i64 size) const;
  [[nodiscard]] i64 bytes_to(size_t number, i64 index, int operand) const;

  std::array<i64, kBoxOperands> columns_per_step_ = {};
  std::array<i64, kBoxOperands> extra_bytes_ = {};  // Beyond what the axes span.
};

}  // namespace ts::shader
