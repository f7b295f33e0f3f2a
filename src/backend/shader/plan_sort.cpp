// Rows that fit a tile are sorted in one pass. Longer ones are sorted by digits, or else piece by piece and
// then merged many runs at a time. The passes alternate between the workspace and the results, and end in the
// results.
#include <algorithm>
#include <cstdlib>

#include "backend/shader/digit_sort.h"
#include "backend/shader/driver.h"
#include "backend/shader/merging.h"
#include "backend/shader/plans.h"
#include "backend/shader/tuning.h"

namespace ts::shader {
namespace {

class SortPlan {
 public:
  SortPlan(Planner& planner, const SortPairs& job, const void* workspace, Mode mode)
      : planner_(planner),
        job_(job.row),
        field_(job.field),
        order_(order_of(job.field, job_.key_bytes)),
        words_(words_in(job_.key_bytes)),
        arena_(workspace),
        mode_(mode) {
    if (!job_.scattered) layout_ = job_.layout;
    // Positions travel in 32 bits while they can.
    const int position_bytes = job_.indices == nullptr ? 0 : job_.length > i64{1} << 32 ? 8 : 4;
    const Records input = {view_of(job_, SortRows::kInput),
                           job.payload == nullptr
                               ? View{0, position_bytes}
                               : View{address_of(job.payload), job_.index_bytes, job.payload_step}};
    const Records results = {view_of(job_, SortRows::kValues), view_of(job_, SortRows::kIndices)};
    sort_staged(input, results);
  }

  [[nodiscard]] size_t workspace_bytes() const { return arena_.bytes(); }

 private:
  [[nodiscard]] i64 count() const { return job_.rows * job_.length; }

  View scratch(int bytes) { return arena_.take_rows(job_.rows, job_.length, bytes, layout_); }

  // An input that no step walks, and a row whose gaps make it too long to bind, go through a packed copy.
  void sort_staged(const Records& input, const Records& results) {
    const auto is_too_sparse = [&](const View& view) {
      return view.is_too_sparse(job_.length, planner_.reach());
    };
    Records from = input;
    Records to = results;
    for (View Records::* const part : {&Records::keys, &Records::payload}) {
      const bool is_scattered = job_.scattered && part == &Records::keys;
      const bool packs_input = is_scattered || is_too_sparse(input.*part);
      if (!packs_input && !is_too_sparse(results.*part)) continue;
      const View packed = scratch(greater((input.*part).bytes, (results.*part).bytes));
      if (is_too_sparse(results.*part)) to.*part = packed;
      if (!packs_input) continue;
      from.*part = packed;
      if (mode_ == Mode::kSize) continue;
      const Layout& walk = job_.layout;
      is_scattered ? plan_copy(planner_, View::packed(packed.data, packed.bytes, 1, walk),
                               View::of(job_.input, packed.bytes, 0, walk, SortRows::kInput), 1, walk)
                   : plan_copy(planner_, packed, input.*part, job_.length, layout_);
    }
    sort(from, to);
    for (View Records::* const part : {&Records::keys, &Records::payload}) {
      if (mode_ == Mode::kPlan && (to.*part).data != (results.*part).data)
        plan_copy(planner_, results.*part, to.*part, job_.length, layout_);
    }
  }

  void sort(const Records& input, const Records& results) {
    i64 bindable = kMaxBoxElements;
    for (const View& view : {input.keys, input.payload, results.keys, results.payload})
      bindable = lesser(bindable, view.columns_within(planner_.reach()));
    const Kernel* kernel = job_.length <= bindable ? kernel_for_rows() : nullptr;
    if (kernel == nullptr) return sort_long_rows(input, results);
    if (mode_ == Mode::kPlan) sort_pieces(*kernel, job_.length, input, results, 0, job_.length);
  }

  [[nodiscard]] const Kernel* kernel_for_rows() const {
    std::vector<const Kernel*> kernels = planner_.kernels(Family::kSortRows, words_);
    const bool is_across = job_.is_across(SortRows::kInput) || job_.is_across(SortRows::kValues);
    if (count() <= tuning::kFewElements || (job_.length <= tuning::kShortAxis && !is_across)) {
      std::ranges::stable_sort(kernels, {}, &Kernel::items);
    } else if (is_across) {
      // Many rows in a tile make for wide reads.
      if (const Kernel* wide = first_holding(kernels, job_.length * tuning::kBand)) return wide;
      std::ranges::stable_sort(kernels, std::greater{}, &Kernel::slots);
    }
    return first_holding(kernels, job_.length);
  }

  [[nodiscard]] Merging choose_merging(i64 length) const {
    std::vector<Merging> choices;
    for (const Kernel* kernel : planner_.kernels(Family::kSortMerged, words_))
      choices.emplace_back(planner_, *kernel, length, tuning::kMaxWays);
    return std::ranges::min(choices, {}, [&](const Merging& choice) {
      const auto slots = static_cast<double>(choice.merges->slots());
      const double pass = 1 + tuning::kSearchCost * choice.cuts->threads / slots;
      const double work = (tuning::kFirstPassCost + choice.passes * pass) * slots *
                          static_cast<double>(ceil_div(length, choice.piece));
      // A small job waits for each pass's slowest thread.
      return std::pair(
          count() <= tuning::kFewElements ? std::pair(choice.passes, choice.merges->items) : std::pair(0, 0U),
          work);
    });
  }

  void sort_long_rows(const Records& input, const Records& results) {
    const bool shares_a_copy = input.keys.data == results.keys.data ||
                               (input.payload.data != 0 && input.payload.data == results.payload.data);
    const LongRows rows = {field_,    input,       results, job_.in_place || shares_a_copy,
                           job_.rows, job_.length, layout_};
    const int passes = digit_passes(planner_, rows);
    const bool merges_slowly = kApi.device_type == TS_DEVICE_WEBGPU && count() > tuning::kFewElements;
    const int merge_cost = merges_slowly ? tuning::kWebGpuMergeCost : 1;
    if (passes > 0 && passes <= choose_merging(job_.length).passes * merge_cost)
      return sort_by_digits(planner_, rows, arena_, mode_);
    sort_by_merging(input, results);
  }

  void sort_by_merging(const Records& input, const Records& results) {
    const int widest = greater(job_.key_bytes, job_.index_bytes);
    const i64 bindable = View{0, widest, 1}.columns_within(planner_.reach());
    const i64 longest = job_.length <= bindable ? job_.length : bindable / 2;
    const Merging merging = choose_merging(longest);
    const BlockRounds rounds(job_.length, bindable, merging.piece);
    i64 passes_left = merging.passes + rounds.count();

    const Records odd = {scratch(job_.key_bytes), scratch(input.payload.bytes)};
    const Records even = {results.keys.data != 0 || passes_left < 2 ? results.keys : scratch(job_.key_bytes),
                          results.payload};
    cuts_ =
        arena_.take(job_.rows * ceil_div(lesser(job_.length, bindable), merging.piece) * merging.ways * 4);
    if (mode_ == Mode::kSize) return;
    const auto written_with = [&](i64 left) -> const Records& {
      return left == 0 ? results : left % 2 == 0 ? even : odd;
    };

    for (i64 first = 0; first < job_.length; first += rounds.block) {
      const i64 end = lesser(first + rounds.block, job_.length);
      i64 left = passes_left;
      sort_pieces(*merging.sorts, merging.piece, input, written_with(left), first, end);
      for (i64 run_pieces = 1; left > rounds.count(); --left, run_pieces *= merging.ways)
        merge(merging, merging.ways, run_pieces, written_with(left), written_with(left - 1), first, end);
    }
    passes_left = rounds.count();
    for (i64 round = 0; passes_left > 0; ++round, --passes_left) {
      rounds.for_each_pair(round, [&](i64 first, i64 end) {
        merge(merging, 2, rounds.block / merging.piece, written_with(passes_left),
              written_with(passes_left - 1), first, end);
      });
    }
  }

  template <class Visit>
  void for_each_box(const Records& from, const Records& to, i64 first, i64 end, Visit visit) const {
    Box whole({from.keys, from.payload, to.keys, to.payload}, layout_, first, end);
    whole.arrange(2, tuning::kShortAxis);
    whole.split(3, planner_.reach(), 0, visit);
  }

  void sort_pieces(const Kernel& kernel, i64 piece, const Records& from, const Records& to, i64 first,
                   i64 end) {
    const int row_bits = greater(index_bits(piece), 1);
    for_each_box(from, to, first, end, [&](const Box& box) {
      const Bound bound = planner_.bind(box);
      auto constants = Planner::tiled<SortConstants>(box, bound);
      constants.order = order_;
      constants.shape = planner_.shape(kernel, row_bits, piece);
      constants.position_low = static_cast<u32>(first);
      constants.position_high = static_cast<u32>(first >> 32);
      const i64 bands = ceil_div(box.axis(1).size, kernel.slots() >> row_bits);
      planner_.add_tiled(kernel, ceil_div(end - first, piece) * bands * box.axis(2).size, bound, constants);
    });
  }

  void merge(const Merging& merging, i64 ways, i64 run_pieces, const Records& from, const Records& to,
             i64 first, i64 end) {
    for_each_box(from, to, first, end, [&](const Box& box) {
      const i64 pieces = ceil_div(end - first, merging.piece) * box.rows();
      const Bound bound = planner_.bind(box, {cuts_, cuts_ + pieces * ways * 4});
      auto constants = Planner::tiled<SortConstants>(box, bound);
      constants.order = order_;
      constants.ways = static_cast<u32>(ways);
      constants.run_pieces = static_cast<u32>(run_pieces);
      constants.cuts = bound.element(kTable, cuts_, 4);
      merging.add_pass(planner_, pieces, bound, constants);
    });
  }

  Planner& planner_;
  const SortRows& job_;
  Layout layout_;
  FieldCodec<u64> field_;
  Order order_;
  int words_;
  Arena arena_;
  Mode mode_;
  Address cuts_ = 0;
};

}  // namespace

size_t plan(Planner& planner, const SortPairs& job, const void* workspace, Mode mode) {
  return SortPlan(planner, job, workspace, mode).workspace_bytes();
}

}  // namespace ts::shader
