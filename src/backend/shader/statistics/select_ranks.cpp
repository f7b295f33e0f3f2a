// Chooses and plans the selection of quantiles and given ranks; see select_digits.slang. The operation sorts
// short rows instead.
#include "backend/shader/plans.h"
#include "backend/shader/statistics/constants.h"

namespace ts::shader {
namespace {

constexpr char kMethod[] = "grid_radix_select";
constexpr i64 kMinLength = 1 << 16;  // A shorter row takes fewer dispatches to sort.
constexpr i64 kMaxSlots = 64;        // Each kSlotsPerGroup of them read the row, so more lose to a sort.
constexpr u64 kMaxTopK = 1024;       // A min tree finds such a rank in one read.

i64 table_bytes(const SelectRanks& job) {
  return 4 * job.row.rows * (job.slots() * digit_table_words_per_slot() + 1);
}

// The ranks of all places go to the start of the table.
void plan_places(Planner& planner, const SelectRanks& job, Address table, Address number_counts) {
  Combine places = {.rule = Combine::kRanks, .constant = job.only_number, .places = job.rule};
  places.first = job.numbers;
  places.second = job.rule.nans != RankRule::kOrdered ? pointer_to(number_counts) : nullptr;
  std::ranges::copy(std::array{job.rule.type.bytes, 4, 8}, places.bytes);
  const auto add = [&](Combine::Rule rule, void* out, i64 sides) {
    places.rule = rule;
    places.out = out;
    places.layout = {};
    places.layout.append({job.count, {{job.numbers_step, 0, sides}}});
    places.layout.append({job.row.rows, {{0, 1, job.count * sides}}});
    plan_combine(planner, places);
  };
  add(Combine::kRanks, pointer_to(table), job.rule.sides());
  if (job.fractions != nullptr) add(Combine::kFraction, job.fractions, 1);
}

}  // namespace

RankSelection rank_selection(const Planner& planner, const SelectRanks& job) {
  const bool suits_top_k =
      job.rule.method == RankMethod::kGivenRank && job.numbers == nullptr && job.only_number <= kMaxTopK;
  const bool is_best = job.row.length >= kMinLength && job.slots() <= kMaxSlots && !suits_top_k;
  return {.is_able = job.row.length <= UINT32_MAX && table_bytes(job) <= planner.max_span() &&
                     (is_best || planner.forces(kMethod)),
          .needs_packed = job.row.layout.rank > 1 || job.row.is_across(SortRows::kInput),
          .finds_values = false};
}

Planned plan(Planner& planner, const SelectRanks& job, const void* workspace, Mode mode) {
  const SortRows& row = job.row;
  Arena arena(workspace);
  const Address start = arena.take(table_bytes(job));
  if (mode == Mode::kSize) return {kMethod, arena.bytes()};
  const Span table = {start, start + table_bytes(job)};
  const i64 all_slots = row.rows * job.slots();
  const Kernel& kernel = *planner.kernels(Family::kSelectDigits, words_in(row.key_bytes)).front();
  const bool drops_sign = row.codec.is_float() && row.codec.negative_flip == row.codec.positive_flip;

  const auto add = [&](const Box& box, u32 step, i64 groups) {
    const Bound bound = planner.bind(box, table);
    auto constants = Planner::tiled<DigitsConstants>(box, bound);
    constants.order = order_of(row.codec, row.key_bytes);
    constants.mode = step | (drops_sign ? kDropsSign : 0);
    constants.rows = low_word(row.rows);
    constants.slots = low_word(job.slots());
    constants.first_row = low_word(box.axis(1).first);
    constants.first_column = low_word(box.axis(0).first);
    constants.table_start = bound.element(kTable, start, 4);
    planner.add(kernel, groups, bound, constants);
  };
  plan_zero(planner, table);
  const int column_digits = ceil_div(greater(index_bits(row.length), 1), kDigitBits);
  for (int digit = row.key_bytes + column_digits - 1; digit >= 0; --digit) {
    const bool is_first = digit == row.key_bytes + column_digits - 1;
    const u32 step =
        digit < column_digits ? kInColumn | digit * kDigitBits : (digit - column_digits) * kDigitBits;
    Box({view_of(row, SortRows::kInput), {}, {}, {}}, row.layout, 0, row.length)
        .for_each_part(2, planner.max_span(), 1, [&](const Box& box) {
          add(box, step | (is_first ? kCountsNumbers : 0),
              box.rows() * ceil_div(box.axes[0].size, kDigitsChunk) * ceil_div(job.slots(), kSlotsPerGroup));
        });
    if (is_first) plan_places(planner, job, start, start + i64{4} * number_counts_start(low_word(all_slots)));
    add(Box({}, {}, 0, 1), step | kPicksDigit, all_slots);
  }
  plan_copy(planner, {address_of(row.indices), 8, 1}, {start, 8, 1}, all_slots, {});
  return {kMethod, arena.bytes()};
}

}  // namespace ts::shader
