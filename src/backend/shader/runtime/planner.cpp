#include "backend/shader/runtime/planner.h"

#include <bit>

namespace ts::shader {
namespace {

// Each costs the host about 300 bytes. Only a view of many short axes that do not merge comes near it.
constexpr size_t kMaxDispatches = 1 << 20;

bool overlap(Span a, Span b) { return a.begin < b.end && b.begin < a.end; }

}  // namespace

std::vector<const Kernel*> Planner::kernels(Family family, int words) const {
  const ts_limits& limits = device_->limits;
  const bool has_float64 = device_->own && device_->own->has_float64();
  const bool has_subgroup_form = family > Family::kListSegments;
  std::vector<const Kernel*> usable;
  for (const Kernel& kernel : api_.kernels) {
    const bool fills_subgroups = limits.subgroup_size > 0 && kernel.threads >= limits.subgroup_size;
    if (kernel.family == family && (kernel.is_basic || limits.generic == 0) && kernel.words == words &&
        kernel.threads <= limits.workgroup_size && kernel.shared_bytes <= limits.shared_bytes &&
        (has_float64 || !kernel.uses_float64) &&
        kernel.uses_subgroups == (has_subgroup_form && fills_subgroups)) {
      usable.push_back(&kernel);
    }
  }
  return usable;
}

u32 Planner::shape(const Kernel& kernel, int row_bits, i64 piece) const {
  return row_bits | lane_bits(kernel) << kLaneBitsShift | static_cast<u32>(piece) << kPieceShift;
}

Bound Planner::bind(const Box& box, Span table) const {
  if (queue_.is_dry()) return {};  // Its addresses may belong to no buffer.
  const i64 alignment = greater<i64>(device_->limits.binding_alignment, 16);
  const auto limit = static_cast<i64>(device_->limits.binding_bytes);
  std::array<Span, TS_BINDINGS> spans = {box.span(0), box.span(1), box.span(2), box.span(3), table};
  std::array<Buffer, TS_BINDINGS> buffers = {};
  std::array<u32, TS_BINDINGS> binding_of = {0, 1, 2, 3, 4};
  for (int i = 0; i < TS_BINDINGS; ++i) {
    if (spans[i].is_empty()) continue;
    buffers[i] = buffers_.require(queue_.device, spans[i].begin, spans[i].end);
    // Binding whole buffers keeps the number of distinct descriptor sets small.
    spans[i] = !api_.is_exclusive && buffers[i].bytes <= limit
                   ? Span{buffers[i].address, buffers[i].address + buffers[i].bytes}
                   : Span{spans[i].begin / alignment * alignment, round_up(spans[i].end, 4)};
  }
  // Where bindings may not overlap, a source that overlaps another operand is read through its binding.
  for (u32 source = kSource; api_.is_exclusive && source <= kSecondSource; ++source) {
    for (u32 other = source + 1; other <= kSecondOut; ++other) {
      if (!overlap(spans[source], spans[other])) continue;
      spans[other] = {lesser(spans[source].begin, spans[other].begin),
                      greater(spans[source].end, spans[other].end)};
      spans[source] = {};
      std::ranges::replace(binding_of, source, other);
    }
  }

  Bound bound = {.reports_fallbacks = !table.is_empty() && table.begin == fallback_flags_.begin};
  for (int i = 0; i < TS_BINDINGS; ++i) {
    const Span span = spans[i];
    if (span.end - span.begin > limit) {
      fail(TS_ERROR_VALUE, "tensors that share a buffer span ", span.end - span.begin,
           " bytes, and this device binds at most ", limit, " (maxStorageBufferBindingSize)");
    }
    if (api_.is_exclusive &&
        std::any_of(&spans[0], &spans[i], [&](Span other) { return overlap(span, other); })) {
      fail(TS_ERROR_VALUE, "two results, or one and the workspace, lie within the same ", alignment,
           " bytes of a buffer (minStorageBufferOffsetAlignment); ", api_.name, " needs them further apart");
    }
    if (!span.is_empty()) {
      bound.bindings[i] = {buffers[i].handle, static_cast<u64>(span.begin - buffers[i].address),
                           static_cast<u64>(span.end - span.begin)};
    }
    bound.origins[i] = spans[binding_of[i]].begin;
    if (i == kTable) break;
    const u32 format =
        index_bits(box.bytes[i]) | (box.data[i] != 0 ? kIsPresent : 0) | binding_of[i] << kBindingShift;
    bound.formats |= format << 8 * i;
  }
  return bound;
}

u32 Planner::traits_of(const Kernel& kernel, i64 groups, const Header& header, const Placement* operands,
                       const Order& order, u32 shape) {
  const u32 row_bits = shape & kRowBitsMask;
  const bool has_one_row = kernel.family == Family::kMultiwayMerge ||
                           kernel.family == Family::kMergePartition || header.rows == 1 ||
                           kernel.slots() >> row_bits == 1;
  bool is_contiguous = (shape & kInSegments) == 0;
  for (int operand = 0; operand < kBoxOperands; ++operand) {
    const Placement& placement = operands[operand];
    const bool is_line =
        has_one_row || (header.length == 1U << row_bits && placement.row_step == header.length);
    if ((header.formats >> 8 * operand & kIsPresent) != 0)
      is_contiguous &= placement.step == 1 && placement.batch_step == 0 && is_line;
  }
  if (!is_contiguous && groups * kernel.slots() <= kFewElements) return 0;
  const u32 key_bits = order.rules >> kKeyBitsShift & 255;
  const bool only_flips =
      (order.rules & kIsFloat) == 0 && std::popcount(order.collapse_above) == lesser<int>(key_bits, 32);
  return row_bits | kIsSpecialized | (is_contiguous ? kIsContiguous : 0) | (only_flips ? kOnlyFlips : 0) |
         (order.rules >> kFieldBitsShift < key_bits ? kHasField : 0) |
         ((shape & kCounted) != 0 ? kIsCounted : 0) |
         ((shape & kCloseKeys) != 0 && kernel.words == 1 ? kHasCloseKeys : 0) |
         ((shape & kInSegments) == 0 && header.length <= shape >> kPieceShift ? kHasWholeRows : 0);
}

void Planner::add(const Kernel& kernel, ts_dispatch dispatch, i64 groups, const Bound& bound) {
  const std::string_view code = queue_.is_dry() ? "" : kernel.code();
  dispatch.code = code.data();
  dispatch.code_bytes = code.size();
  std::ranges::copy(bound.bindings, dispatch.bindings);
  if (bound.reports_fallbacks) dispatch.specialization[1] |= kReportsFallbacks;
  for (i64 first = 0, part = 0; first < groups; first += max_groups(), ++part) {
    if (plan_.dispatches.size() == kMaxDispatches) {
      fail(TS_ERROR_VALUE, "this call would take more than ", kMaxDispatches,
           " dispatches within the device's limits; make its tensors contiguous, or shorter");
    }
    dispatch.constants[0] = static_cast<u32>(first);
    dispatch.workgroups = static_cast<u32>(lesser<i64>(groups - first, max_groups()));
    // Later parts run whole. Their idle workgroups return at once.
    dispatch.kind = part < kIndirectParts ? bound.kind : u32{TS_DISPATCH_DIRECT};
    dispatch.indirect_offset =
        dispatch.kind == TS_DISPATCH_INDIRECT ? 4 * indirect_word(bound.indirect_step, low_word(part)) : 0;
    plan_.dispatches.push_back(dispatch);
  }
}

Order order_of(const FieldCodec<u64>& field, int key_bytes) {
  const KeyCodec<u64>& codec = field.whole;
  const auto top = [&](u64 bits) { return static_cast<u32>(key_bytes == 8 ? bits >> 32 : bits); };
  const u32 rules = (codec.is_float() ? kIsFloat : 0) | (codec.merges_zeros() ? kMergesZeros : 0) |
                    ((codec.positive_flip & 1) != 0 ? kFlipsLowWord : 0) | 8 * key_bytes << kKeyBitsShift |
                    field.shift << kFieldStartShift | std::popcount(field.mask) << kFieldBitsShift;
  return {top(codec.positive_flip), top(codec.collapse_above), top(codec.collapsed_key), rules};
}

}  // namespace ts::shader
