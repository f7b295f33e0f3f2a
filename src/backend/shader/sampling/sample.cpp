// Chooses and plans sampling: a workgroup for each row, or several for each of a few long rows.
#include "backend/shader/sampling/records.h"

namespace ts::shader {
namespace {

// Longer rows take a larger workgroup, whose wider histograms need fewer reads of the row.
constexpr i64 kMaxShortRow = 4096;
constexpr u32 kLargeWorkgroup = 512;
// A still larger one fills a multiprocessor. It pays from these lengths: if there are few enough rows for all
// to run at once, and for any number.
constexpr i64 kMinLengthForLargestIfFew = 1 << 14;
constexpr i64 kMinLengthForLargest = 1 << 17;
// Sharing a row takes a dispatch for each histogram, which shorter rows do not repay.
constexpr i64 kMinSharedRow = 16'384;
// Those dispatches take as long as one workgroup spends on this many tiles.
constexpr i64 kTilesForDispatches = 4;
// This many workgroups fill a device, so rows are shared only until there are as many.
constexpr i64 kEnoughWorkgroups = 256;
// With this many threads on rows of their own, sharing gains nothing at any length.
constexpr i64 kEnoughThreads = 3 << 15;

enum Method { kOneWorkgroup, kSharedRow };
constexpr const char* kMethodNames[] = {"workgroup_radix_select", "radix_select"};

// Whether at least half of a device would be idle with one workgroup for each row.
bool has_few_rows(const SortRows& row) { return 2 * row.rows <= kEnoughWorkgroups; }

const Kernel& kernel_for(const Planner& planner, const SortRows& row, Method method) {
  std::vector<const Kernel*> kernels = planner.kernels(Family::kSample, words_in(row.key_bytes));
  if (method == kSharedRow ||
      row.length < (has_few_rows(row) ? kMinLengthForLargestIfFew : kMinLengthForLargest))
    std::erase_if(kernels, [](const Kernel* kernel) { return kernel->threads > kLargeWorkgroup; });
  return row.length > kMaxShortRow ? *kernels.back() : *kernels.front();
}

Method choose(const Planner& planner, const SortRows& row) {
  const Kernel& shared = kernel_for(planner, row, kSharedRow);
  const i64 table_bytes = i64{4} * shared_row_words(shared.threads);
  const bool can_share = row.length > shared.slots() && table_bytes * row.rows <= planner.max_span();
  if (!can_share || planner.forces(kMethodNames[kOneWorkgroup])) return kOneWorkgroup;
  if (planner.forces(kMethodNames[kSharedRow])) return kSharedRow;
  if (row.length < kMinSharedRow || table_bytes > row.length * row.key_bytes || !has_few_rows(row))
    return kOneWorkgroup;
  // The time that sharing saves, in tokens of one workgroup. Each further row leaves less of the device to
  // share.
  const Kernel& own = kernel_for(planner, row, kOneWorkgroup);
  const i64 saved = row.length - row.length * row.rows * own.threads / kEnoughThreads;
  return saved > kTilesForDispatches * own.slots() ? kSharedRow : kOneWorkgroup;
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
                          (job.may_cut_by_mass() ? per_threshold : 0) + (job.draws == 1 ? 1 : 0));
  passes.push_back(draws ? kFinishes | kWritesResults : kFinishes);
  // Filtering may be in place, so no workgroup writes until all have finished reading.
  if (!draws) passes.push_back(kFinishes | kWritesResults);
  for (u32 number = 0; number < passes.size(); ++number) passes[number] |= number;
  return passes;
}

// With several draws, every pass says how many, and the last is repeated for each batch of them.
std::vector<u32> with_draws(std::vector<u32> passes, u32 draws) {
  if (draws <= 1) return passes;
  const u32 last = passes.back();
  for (u32& pass : passes) pass |= lesser(draws, kDrawsPerBatch) << kDrawCountShift;
  for (u32 batch = 1; batch * kDrawsPerBatch < draws; ++batch)
    passes.push_back(last | batch << kDrawBatchShift |
                     lesser(draws - batch * kDrawsPerBatch, kDrawsPerBatch) << kDrawCountShift);
  return passes;
}

void add_philox(Planner& planner, const Sample& job, const View& uniform) {
  const Seeds& seeds = job.seeds;
  const Layout rows = rows_of(job.row.rows);
  const Box whole({View::per_row(seeds.seeds, rows), View::per_row(seeds.steps, rows), uniform, {}}, rows, 0,
                  job.draws);
  const Kernel& kernel = *planner.kernels(Family::kPhilox, 1).front();
  planner.add_for_each_element<PhiloxConstants>(
      kernel, whole, 0, [&](PhiloxConstants& constants, const Box& box) {
        std::tie(constants.seed_low, constants.seed_high) = halves(seeds.seed);
        std::tie(constants.step_low, constants.step_high) = halves(seeds.step);
        constants.seeds_are_signed = seeds.seeds.type.is_signed ? 1 : 0;
        constants.steps_are_signed = seeds.steps.type.is_signed ? 1 : 0;
        constants.shares_seed = seeds.is_shared ? 1 : 0;
        constants.first_row = low_word(box.axis(1).first);
      });
}

// A record holds the filters' parameters, and then a uniform number for each draw.
Records make_records(Planner& planner, Arena& arena, const Sample& job, Mode mode) {
  const RowView& uniform = job.uniform;
  const bool has_one_uniform = job.draws == 1 && uniform.bytes != 0;
  std::vector<PerRow> parameters(job.per_row, job.per_row + Sample::kFilters);
  if (has_one_uniform) parameters.push_back({uniform.data, uniform.row_step, {uniform.bytes, false}});
  Records records(planner, arena, parameters, Sample::kFilters + job.draws, job.row.rows, job.row.layout,
                  mode);
  if (job.draws == 0 || has_one_uniform || mode == Mode::kSize) return records;
  const View fields = records.add_fields(Sample::kFilters, {uniform.bytes != 0 ? uniform.bytes : 8, false});
  uniform.bytes != 0 ? plan_copy(planner, fields, View::of(uniform), job.draws, rows_of(job.row.rows))
                     : add_philox(planner, job, fields);
  return records;
}

}  // namespace

Planned plan(Planner& planner, const Sample& job, const void* workspace, Mode mode) {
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

  const Records records = make_records(planner, arena, job, mode);
  const Method method = choose(planner, row);
  const Kernel& kernel = kernel_for(planner, row, method);
  const int share_bits = method == kSharedRow ? share_bits_of(kernel, row) : 0;
  const i64 table_bytes = method == kSharedRow ? 4 * row.rows * shared_row_words(kernel.threads) : 0;
  const Span table = Span::of(pointer_to(arena.take(table_bytes)), table_bytes);
  if (mode == Mode::kSize) return {kMethodNames[method], arena.bytes()};

  if (packs_input || packs_result) planner.fallbacks.push_back("packed_copy");
  if (packs_input) plan_copy(planner, packed, input, row.length, layout);
  const std::vector<u32> passes = with_draws(
      method == kSharedRow ? shared_passes(job, kernel) : std::vector{kFinishes | kWritesResults}, job.draws);
  planner.for_each_box_of_rows<SampleConstants>(
      {{{logits, row.length},
        records.rows(),
        {out, row.length},
        {view_of(row, SortRows::kIndices), greater(job.draws, 1)}}},
      layout, table, [&](SampleConstants& constants, const Bound& bound, i64 rows) {
        constants.header.length = low_word(row.length);
        constants.order = order_of(row.codec, row.key_bytes);
        constants.shape = planner.shape(kernel, share_bits, 0) | records.shape_bits();
        constants.narrow_float = word_of(job.format.narrow);
        constants.temperature = job.shared.temperature;
        constants.top_k = low_word(std::clamp<i64>(job.shared.top_k, 0, row.length));
        constants.top_p = job.shared.top_p;
        constants.min_p = job.shared.min_p;
        constants.shared_rows = bound.element(kTable, table.begin, 4);
        const u32 traits = kIsSpecialized | (logits.step == 1 ? kIsContiguous : 0) |
                           (job.draws <= 1 ? kDrawsOnce : 0) | (method == kOneWorkgroup ? kHasOwnRow : 0);
        for (const u32 pass : passes) {
          constants.pass = pass;
          planner.add(kernel, rows << share_bits, bound, constants, row.length > kMaxShortRow ? traits : 0);
        }
      });
  if (packs_result) plan_copy(planner, result, packed, row.length, layout);
  return {kMethodNames[method], arena.bytes()};
}

}  // namespace ts::shader
