// Turns primitives into a plain list of dispatches, within one device's limits.
#pragma once

#include <algorithm>
#include <cstring>
#include <utility>

#include "backend/shader/common/constants.h"
#include "backend/shader/runtime/box.h"
#include "backend/shader/runtime/devices.h"
#include "backend/shader/runtime/kernel.h"
#include "core/addressable.h"

namespace ts::shader {

// Thresholds that several algorithms share. These, and each algorithm's own, were tuned on an H100.
// A job of at most this many elements cannot fill a device, so it takes kernels with few items per thread.
inline constexpr i64 kFewElements = 1 << 20;
// Where rows interleave in memory, a tile of this many reads a whole 128-byte line of 32-bit elements.
inline constexpr i64 kStridedRowsPerTile = 32;
// An axis shorter than this coalesces too little to be kept in a dispatch at the cost of a longer one.
inline constexpr i64 kShortAxis = 8;

inline u32 low_word(i64 value) { return static_cast<u32>(value); }
inline std::pair<u32, u32> halves(u64 value) { return {static_cast<u32>(value), value >> 32}; }
inline int words_in(int bytes) { return bytes == 8 ? 2 : 1; }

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
  [[nodiscard]] size_t bytes() const { return used_ == 0 ? 0 : addressable(used_ + kAlignment); }

 private:
  Address first_;
  i64 used_ = 0;
};

// Where a dispatch's operands lie in its bindings.
struct Bound {
  std::array<ts_binding, TS_BINDINGS> bindings = {};
  std::array<Address, TS_BINDINGS> origins = {};  // Of the binding that each operand goes through.
  u32 formats = 0;
  bool reports_fallbacks = false;  // The table is the planner's fallback_flags().
  u32 kind = TS_DISPATCH_DIRECT;
  u32 indirect_step = 0;  // See kIndirectParts.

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
  Planner(Devices& devices, const Queue& queue, Span flags = {})
      : device_(devices.get(queue.device)),
        api_(devices.api),
        buffers_(devices.buffers),
        queue_(queue),
        fallback_flags_(flags),
        plan_{.threads = queue.threads} {}

  [[nodiscard]] bool forces(const char* method) const { return queue_.forces(method); }
  // A kernel that has no other use for its table flags its fallbacks here. Empty unless they are read back.
  [[nodiscard]] Span fallback_flags() const { return fallback_flags_; }
  // The bytes that fit a binding, wherever they start.
  [[nodiscard]] i64 max_span() const {
    return static_cast<i64>(device_->limits.binding_bytes) - Arena::kAlignment - 4;
  }
  [[nodiscard]] u32 max_groups() const { return device_->limits.workgroup_count; }
  // The variants that this device can run, in order of preference. Never empty.
  [[nodiscard]] std::vector<const Kernel*> kernels(Family family, int words) const;
  [[nodiscard]] u32 shape(const Kernel& kernel, int row_bits, i64 piece) const;

  [[nodiscard]] Bound bind(const Box& box, Span table = {}) const;

  // The constants that describe a box as batches of rows.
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
      const bool is_across = stride(1) != 0 && std::abs(stride(1)) < std::abs(stride(0));
      constants.header.formats |= (box.is_blocked[operand] ? kIsBlocked
                                   : is_across             ? kIsAcross
                                                           : 0)
                                  << 8 * operand;
    }
    return constants;
  }

  template <class Constants>
  void add(const Kernel& kernel, i64 groups, const Bound& bound, const Constants& constants, u32 traits = 0) {
    ts_dispatch dispatch = {kernel.name, nullptr, 0, kernel.threads};
    static_assert(sizeof constants <= sizeof dispatch.constants);
    std::memcpy(dispatch.constants, &constants, sizeof constants);
    if (device_->limits.generic == 0 && traits != 0)
      std::ranges::copy(
          std::array{constants.header.formats, traits | lane_bits(kernel) << kKnownLaneBitsShift},
          dispatch.specialization);
    add(kernel, dispatch, groups, bound);
  }

  // As add(), but specialises the pipeline if the job is contiguous or large.
  template <class Constants>
  void add_tiled(const Kernel& kernel, i64 groups, const Bound& bound, const Constants& constants) {
    add(kernel, groups, bound, constants,
        traits_of(kernel, groups, constants.header, constants.operands, constants.order, constants.shape));
  }

  // For the kernels that take whole rows, which have a length of their own in each operand. Calls
  // `visit(constants, bound, rows)` for each box of them.
  template <class Constants, class Visit>
  void for_each_box_of_rows(const std::array<Rows, kBoxOperands>& operands, const Layout& layout, Span table,
                            Visit visit) const {
    // A box of two columns, the first and the last, spans the same memory.
    std::array<View, kBoxOperands> ends;
    for (int i = 0; i < kBoxOperands; ++i) (ends[i] = operands[i].view).step *= operands[i].length - 1;
    Box whole(ends, layout, 0, 2);
    whole.arrange(2, 0);
    whole.for_each_part(3, max_span(), 0, [&](const Box& box) {
      const Bound bound = bind(box, table);
      auto constants = tiled<Constants>(box, bound);
      constants.header.formats = bound.formats;
      for (int i = 0; i < kBoxOperands; ++i)
        constants.operands[i].step = static_cast<u32>(operands[i].view.step);
      visit(constants, bound, box.rows());
    });
  }

  // For the kernels that take one element at a time, and have a `count` of them. Columns are cut at multiples
  // of `granule`, or never if that is 0. `fill(constants, box)` adds the kernel's own.
  template <class Constants, class Fill>
  void add_for_each_element(const Kernel& kernel, Box whole, i64 granule, Fill fill) {
    whole.arrange(2, 0);
    whole.for_each_part(3, max_span(), granule, [&](const Box& box) {
      const Bound bound = bind(box);
      auto constants = tiled<Constants>(box, bound);
      const i64 count = box.rows() * box.axes[0].size;
      constants.count = low_word(count);
      fill(constants, box);
      add(kernel, ceil_div(count, kernel.slots()), bound, constants);
    });
  }

  // The constants of a gather or a search, whose results lie along the axes after the box's columns.
  template <class Constants>
  static void place_axes(const Box& box, const Bound& bound, Constants& constants) {
    const auto start = [&](int operand) {
      return bound.element(operand, box.data[operand], box.bytes[operand]);
    };
    constants.header = {0, bound.formats, low_word(box.rows()), low_word(std::ssize(box.axes) - 1)};
    for (size_t number = 0; number < kGatherRank; ++number) {
      const auto [size, stride, first] = box.axis(1 + number);
      constants.axes[number] = {low_word(size), low_word(stride[kSource]), low_word(stride[kSecondSource]),
                                low_word(stride[kOut])};
    }
    constants.starts = {low_word(box.axes[0].stride[kSource]), start(kSource), start(kSecondSource),
                        start(kOut)};
  }

  // See ts_plan.
  void set_owner(const Bound& bound, Address place) { plan_.owner = {bound.bindings[kTable].buffer, place}; }
  [[nodiscard]] const ts_plan& plan() const { return plan_; }

  std::vector<const char*> fallbacks;  // The slower paths that the operands' layout has forced on this plan.

 private:
  [[nodiscard]] u32 lane_bits(const Kernel& kernel) const {
    return kernel.uses_subgroups ? index_bits(device_->limits.subgroup_size) : 0;
  }
  static u32 traits_of(const Kernel& kernel, i64 groups, const Header& header, const Placement* operands,
                       const Order& order, u32 shape);
  void add(const Kernel& kernel, ts_dispatch dispatch, i64 groups, const Bound& bound);

  std::shared_ptr<OpenDevice> device_;
  const Api& api_;
  const Buffers& buffers_;
  Queue queue_;
  Span fallback_flags_;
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

}  // namespace ts::shader
