// Segmented merge sort. The results start as a copy of the row and its positions; short segments are then
// sorted several to a tile, and long ones merged. The lists of segments stay on the device, so each dispatch
// is sized for the worst case. A row that no binding holds is sorted a window at a time.
#include "backend/shader/sort/merge_sort/merge_sort.h"

namespace ts::shader {
namespace {

// Most segments have few runs, and a wider merge would make each pay for more searches.
constexpr i64 kSegmentWays = 32;
// The lists of short segments take less than this for each element.
constexpr int kListBytes = 8;

class SegmentsPlan {
 public:
  SegmentsPlan(Planner& planner, const SortSegments& job, const void* workspace)
      : planner_(planner),
        job_(job),
        row_(job.row),
        results_{{address_of(row_.values), row_.key_bytes, row_.step.of[SortRows::kValues]},
                 {address_of(row_.indices), row_.index_bytes, row_.step.of[SortRows::kIndices]}},
        listed_(*planner.kernels(Family::kSortSegments, words_in(row_.key_bytes)).back()),
        rounds_(row_.length, bindable(), 1),
        window_(lesser(2 * rounds_.block, row_.length)),
        merging_(planner, merge_kernel(), window_, kSegmentWays),
        segments_(static_cast<u32>(lesser(job.segments, window_))),
        arena_(workspace) {
    counters_ = arena_.take((kCounterWords + long_pieces(window_) * kLongPieceWords) * 4);
    partitions_ = arena_.take(long_pieces(window_) * merging_.ways * 4);
    // The short segments are done before the long ones need this memory.
    const i64 key_bytes = round_up(window_ * row_.key_bytes, Arena::kAlignment);
    short_lists_ = arena_.take(
        greater(short_list_bytes(window_), long_pieces(window_) == 0 ? 0 : key_bytes + window_ * 4));
    spare_ = {{short_lists_, row_.key_bytes, 1}, {short_lists_ + key_bytes, 4, 1}};
  }

  [[nodiscard]] size_t workspace_bytes() const { return arena_.bytes(); }

  void add_all() {
    if (row_.length > UINT32_MAX) {
      fail(TS_ERROR_VALUE, "x has ", row_.length, " elements; on this back end, segments may have ",
           UINT32_MAX, " in all");
    }
    if (row_.input != row_.values)
      plan_copy(planner_, results_.keys,
                {address_of(row_.input), row_.key_bytes, row_.step.of[SortRows::kInput]}, row_.length, {});
    plan_copy(planner_, results_.payload, {}, row_.length, {});
    if (job_.segments == 0) return;
    plan_zero(planner_, {counters_, counters_ + kCounterWords * 4});
    read_offsets(0, 0);
    if (rounds_.count() > 0) planner_.fallbacks.push_back("odd_even_block_merge");
    for (i64 round = 0; round < greater<i64>(rounds_.count(), 1); ++round)
      rounds_.for_each_pair(round, [&](i64 first, i64 end) { sort_window(first, end); });
  }

 private:
  // One whose tile is as large as that for short segments, if the device has room for its buckets.
  [[nodiscard]] const Kernel& merge_kernel() const {
    const std::vector<const Kernel*> kernels = planner_.kernels(Family::kMultiwayMerge, listed_.words);
    const Kernel* as_large = first_holding(kernels, listed_.slots());
    return as_large != nullptr ? *as_large : *kernels.front();
  }

  [[nodiscard]] i64 bindable() const {
    const i64 span = planner_.max_span();
    const i64 columns =
        lesser(lesser(results_.keys.columns_within(span), results_.payload.columns_within(span)),
               lesser(span / kListBytes, kMaxBoxElements / 4));
    if (columns < lesser<i64>(row_.length, 2))
      fail(TS_ERROR_VALUE, "neighbours in a result lie further apart than one binding's ", span, " bytes");
    return columns;
  }

  [[nodiscard]] i64 long_pieces(i64 length) const {
    const i64 long_segments = lesser<i64>(length / (listed_.slots() + 1), segments_);
    return long_segments == 0 ? 0 : length / merging_.piece + long_segments;
  }

  [[nodiscard]] i64 short_list_bytes(i64 length) const {
    return i64{4} * short_list_start(index_bits(listed_.slots()) + 1, static_cast<u32>(length), segments_);
  }

  // Lists the segments in columns [first, end). With an empty range, it only checks the offsets.
  void read_offsets(i64 first, i64 end) {
    const Kernel& kernel = *planner_.kernels(Family::kListSegments, 2).front();
    const View offsets = {address_of(job_.offsets), job_.offset_type.bytes, job_.offsets_step};
    const i64 at_once = offsets.columns_within(planner_.max_span()) - 1;
    if (at_once == 0)
      fail(TS_ERROR_VALUE, "offsets lie further apart than one binding's ", planner_.max_span(), " bytes");
    for (i64 segment = 0; segment < job_.segments; segment += at_once) {
      const i64 count = lesser(at_once, job_.segments - segment);
      Box box({offsets, {}, {}, {}}, {}, segment, segment + count + 1);
      box.data[kOut] = counters_;
      box.bytes[kOut] = 4;
      box.axes.push_back({(short_lists_ + short_list_bytes(end - first) - counters_) / 4, {0, 0, 1, 0}});
      const Bound bound = planner_.bind(box);
      const ListConstants constants = {.header = {0, bound.formats, static_cast<u32>(end - first), segments_},
                                       .offsets = {bound.element(kSource, box.data[kSource], offsets.bytes),
                                                   static_cast<u32>(offsets.step), 0, 0},
                                       .count = static_cast<u32>(count),
                                       .is_signed = job_.offset_type.is_signed ? 1U : 0U,
                                       .only_checks = first == end ? 1U : 0U,
                                       .whole_length = static_cast<u32>(row_.length),
                                       .window_start = static_cast<u32>(first),
                                       .longest_class = static_cast<u32>(index_bits(listed_.slots())),
                                       .piece = static_cast<u32>(merging_.piece),
                                       .counters = bound.element(kOut, counters_, 4),
                                       .short_lists = bound.element(kOut, short_lists_, 4)};
      planner_.add(kernel, ceil_div(count, kernel.slots()), bound, constants);
    }
  }

  void sort_window(i64 first, i64 end) {
    const i64 length = end - first;
    if (rounds_.count() > 0)
      plan_zero(planner_, {counters_ + kLongPieceCounter * 4, counters_ + kCounterWords * 4});
    read_offsets(first, end);

    Records window = results_;
    for (View* view : {&window.keys, &window.payload}) view->data += first * view->step * view->bytes;
    // The table runs from the counters to the end of the lists of short segments, or of the partitions.
    const auto prepare = [&](const Records& from, const Records& to, bool is_short) {
      const Box box({from.keys, from.payload, to.keys, to.payload}, {}, 0, length);
      const Bound bound =
          planner_.bind(box, {counters_, short_lists_ + (is_short ? short_list_bytes(length) : 0)});
      auto constants = Planner::tiled<SortConstants>(box, bound);
      constants.header.rows = segments_;
      constants.order = order_of(field_of(row_.codec, 0, 8 * row_.key_bytes), row_.key_bytes);
      constants.shape = kInSegments;
      constants.ways = static_cast<u32>(merging_.ways);
      constants.partitions = bound.element(kTable, is_short ? short_lists_ : partitions_, 4);
      constants.lists = bound.element(kTable, counters_, 4);
      return std::pair(bound, constants);
    };

    auto [bound, constants] = prepare(window, window, true);
    constants.shape |= planner_.shape(listed_, 0, 0);
    const i64 padded = lesser(4 * length, 2 * length + (i64{segments_} << kFirstClass));
    planner_.add_tiled(listed_, padded / listed_.slots() + index_bits(listed_.slots()), bound, constants);
    if (long_pieces(length) == 0) return;

    const auto written_with = [&](int passes_left) { return passes_left % 2 == 0 ? window : spare_; };
    for (int parity = 0; parity <= lesser(merging_.passes, 1); ++parity) {
      std::tie(bound, constants) = prepare(window, written_with(parity), false);
      constants.shape |= planner_.shape(*merging_.sorts, index_bits(merging_.sorts->slots()), merging_.piece);
      constants.run_pieces = parity;
      planner_.add_tiled(*merging_.sorts, long_pieces(length), bound, constants);
    }
    for (int left = merging_.passes - 1; left >= 0; --left) {
      std::tie(bound, constants) = prepare(written_with(left + 1), written_with(left), false);
      constants.run_pieces = left;
      merging_.add_pass(planner_, long_pieces(length), bound, constants);
    }
  }

  Planner& planner_;
  const SortSegments& job_;
  const SortRows& row_;
  Records results_;
  const Kernel& listed_;
  BlockRounds rounds_;
  i64 window_;
  Merging merging_;
  u32 segments_;  // The most that can have elements in a window.
  Arena arena_;
  Address counters_;
  Address partitions_;
  Address short_lists_;
  Records spare_;
};

}  // namespace

Planned plan(Planner& planner, const SortSegments& job, const void* workspace, Mode mode) {
  SegmentsPlan segments(planner, job, workspace);
  if (mode == Mode::kPlan) segments.add_all();
  return {"segmented_merge_sort", segments.workspace_bytes()};
}

}  // namespace ts::shader
