// Chooses and plans sampling: a workgroup for each row, or several for each of a few long rows. There are
// more parameters than bindings, so if several vary by row they are first copied into one record for each.
#include "backend/shader/plans.h"

namespace ts::shader {
namespace {

// Longer rows take the largest workgroup, whose wider histograms need fewer reads of the row.
constexpr i64 kMaxShortRow = 4096;
// Sharing a row takes a dispatch for each histogram, which shorter rows do not repay.
constexpr i64 kMinSharedRow = 16'384;
// This many workgroups fill a device, so rows are shared only until there are as many.
constexpr i64 kEnoughWorkgroups = 256;

enum Method { kOneWorkgroup, kSharedRow };
constexpr const char* kMethodNames[] = {"workgroup_radix_select", "radix_select"};

Method choose(const Planner& planner, const Kernel& kernel, const SortRows& row) {
  const i64 table_bytes = i64{4} * shared_row_words(kernel.threads);
  const bool can_share = row.length > kernel.slots() && table_bytes * row.rows <= planner.max_span();
  if (!can_share || planner.forces(kMethodNames[kOneWorkgroup])) return kOneWorkgroup;
  const bool pays = row.length >= kMinSharedRow && table_bytes <= row.length * row.key_bytes &&
                    2 * row.rows <= kEnoughWorkgroups;
  return pays || planner.forces(kMethodNames[kSharedRow]) ? kSharedRow : kOneWorkgroup;
}

// log2 of the workgroups that share a row.
int share_bits_of(const Kernel& kernel, const SortRows& row) {
  const i64 most = std::clamp<i64>(kEnoughWorkgroups / row.rows, 2, kMaxGroupsPerRow);
  return lesser(index_bits(ceil_div(row.length, kernel.slots())), index_bits(most + 1) - 1);
}

// A dispatch for the row's extremes, one for each histogram of all its columns that it may need, and the end.
std::vector<u32> shared_passes(const Sample& job, const Kernel& kernel) {
  const bool draws = job.row.values == nullptr;
  const int per_threshold =
      ceil_div(8 * job.row.key_bytes, index_bits(u64{kBinsPerThread} * kernel.threads)) + 1;
  std::vector<u32> passes(1 + (job.may_cut_by_count() ? per_threshold : 0) +
                          (job.may_cut_by_mass() ? per_threshold : 0) + (draws ? 1 : 0));
  passes.push_back(draws ? kFinishes | kWritesResults : kFinishes);
  // Filtering may be in place, so no workgroup writes until all have finished reading.
  if (!draws) passes.push_back(kFinishes | kWritesResults);
  for (u32 number = 0; number < passes.size(); ++number) passes[number] |= number;
  return passes;
}

}  // namespace

Planned plan(Planner& planner, const Sample& job, const void* workspace, Mode mode) {
  constexpr int kFieldBytes = 8;
  const SortRows& row = job.row;
  const Layout& layout = row.layout;
  const View input = view_of(row, SortRows::kInput);
  const View result = job.labels == nullptr
                          ? view_of(row, SortRows::kValues)
                          : View::packed(address_of(job.labels), row.index_bytes, row.length, layout);
  Arena arena(workspace);
  const bool packs_input = input.is_too_sparse(row.length, planner.max_span());
  const bool packs_result = result.is_too_sparse(row.length, planner.max_span());
  View packed;
  if (packs_input || packs_result) packed = arena.take_rows(row.rows, row.length, row.key_bytes, layout);
  const View& logits = packs_input ? packed : input;
  const View& out = packs_result ? packed : result;
  if (lesser(logits.columns_within(planner.max_span()), out.columns_within(planner.max_span())) <
      row.length) {
    fail(TS_ERROR_VALUE, "a row of ", row.length, " logits must fit one binding of ", planner.max_span(),
         " bytes (maxStorageBufferBindingSize)");
  }

  View records;
  u32 parameters = 0;
  const bool is_alone = std::ranges::count(job.per_row, nullptr, &PerRow::data) == Sample::kParameters - 1;
  for (int i = 0; i < Sample::kParameters; ++i) {
    const PerRow& numbers = job.per_row[i];
    if (numbers.data == nullptr) continue;
    const int bytes = numbers.type.bytes;
    parameters |=
        (index_bits(bytes) | kParameterIsPresent | (numbers.type.is_signed ? kParameterIsSigned : 0))
        << i * kParameterBits;
    if (is_alone) {
      records = View::per_row(numbers, layout);
      break;
    }
    if (records.data == 0) records = arena.take_rows(row.rows, Sample::kParameters, kFieldBytes, layout);
    const View field = {records.data + i64{i} * kFieldBytes, bytes,
                        Sample::kParameters * kFieldBytes / bytes};
    if (mode == Mode::kPlan)
      plan_copy(planner, field, {address_of(numbers.data), bytes, numbers.step}, row.rows, {});
  }
  const std::vector<const Kernel*> kernels = planner.kernels(Family::kSample, words_in(row.key_bytes));
  const bool is_long = row.length > kMaxShortRow;
  const Kernel& kernel = is_long ? *kernels.back() : *kernels.front();
  const Method method = choose(planner, kernel, row);
  const int share_bits = method == kSharedRow ? share_bits_of(kernel, row) : 0;
  const i64 table_bytes = method == kSharedRow ? 4 * row.rows * shared_row_words(kernel.threads) : 0;
  const Span table = Span::of(pointer_to(arena.take(table_bytes)), table_bytes);
  if (mode == Mode::kSize) return {kMethodNames[method], arena.bytes()};

  if (packs_input || packs_result) planner.fallbacks.push_back("packed_copy");
  if (packs_input) plan_copy(planner, packed, input, row.length, layout);
  const std::vector<u32> passes =
      method == kSharedRow ? shared_passes(job, kernel) : std::vector{kFinishes | kWritesResults};
  planner.for_each_box_of_rows<SampleConstants>(
      {{{logits, row.length},
        {records, Sample::kParameters},
        {out, row.length},
        {view_of(row, SortRows::kIndices), 1}}},
      layout, table, [&](SampleConstants& constants, const Bound& bound, i64 rows) {
        constants.header.length = low_word(row.length);
        constants.order = order_of(row.codec, row.key_bytes);
        constants.shape = planner.shape(kernel, share_bits, 0) | parameters << kParameterShift;
        constants.narrow_float = word_of(job.format.narrow);
        constants.temperature = job.shared.temperature;
        constants.top_k = low_word(std::clamp<i64>(job.shared.top_k, 0, row.length));
        constants.top_p = job.shared.top_p;
        constants.min_p = job.shared.min_p;
        constants.shared_rows = bound.element(kTable, table.begin, 4);
        for (const u32 pass : passes) {
          constants.pass = pass;
          planner.add(kernel, rows << share_bits, bound, constants, is_long ? kIsSpecialized : 0);
        }
      });
  if (packs_result) plan_copy(planner, result, packed, row.length, layout);
  return {kMethodNames[method], arena.bytes()};
}

}  // namespace ts::shader
