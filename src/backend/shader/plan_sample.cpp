// A workgroup samples each row, or with few long rows several do. If several parameters vary by row, they are
// first copied into one record for each, since there are more of them than bindings. A row whose gaps make it
// too long to bind goes through a packed copy.
#include <algorithm>

#include "backend/shader/plans.h"
#include "backend/shader/tuning.h"
#include "core/error.h"

namespace ts::shader {
namespace {

int choose_share_bits(const Planner& planner, const Kernel& kernel, const SortRows& row) {
  const i64 table_bytes = i64{4} * shared_row_words(kernel.threads);
  if (row.length < tuning::kMinSharedSample || table_bytes > row.length * row.key_bytes ||
      table_bytes * row.rows > planner.reach())
    return 0;
  const i64 spare = lesser<i64>(tuning::kEnoughSamplers / row.rows, kMaxShares);
  return lesser(index_bits(ceil_div(row.length, kernel.slots())), greater(index_bits(spare + 1) - 1, 0));
}

// A survey, the histograms that a row may need of all its columns, and the end.
std::vector<u32> shared_passes(const Sample& job, const Kernel& kernel) {
  const bool draws = job.row.values == nullptr;
  const int per_cut = ceil_div(8 * job.row.key_bytes, index_bits(u64{kBinsPerThread} * kernel.threads)) + 1;
  std::vector<u32> passes(1 + (job.may_cut_by_count() ? per_cut : 0) + (job.may_cut_by_mass() ? per_cut : 0) +
                          (draws ? 1 : 0));
  passes.push_back(draws ? kFinishes | kDelivers : kFinishes);
  // The result may be the logits, which a workgroup that is still searching reads.
  if (!draws) passes.push_back(kFinishes | kDelivers);
  for (u32 number = 0; number < passes.size(); ++number) passes[number] |= number;
  return passes;
}

}  // namespace

size_t plan(Planner& planner, const Sample& job, const void* workspace, Mode mode) {
  constexpr int kFieldBytes = 8;
  const SortRows& row = job.row;
  const Layout& layout = row.layout;
  const View input = view_of(row, SortRows::kInput);
  const View result = job.labels == nullptr
                          ? view_of(row, SortRows::kValues)
                          : View::packed(address_of(job.labels), row.index_bytes, row.length, layout);
  Arena arena(workspace);
  const bool packs_input = input.is_too_sparse(row.length, planner.reach());
  const bool packs_result = result.is_too_sparse(row.length, planner.reach());
  View packed;
  if (packs_input || packs_result) packed = arena.take_rows(row.rows, row.length, row.key_bytes, layout);
  const View& logits = packs_input ? packed : input;
  const View& out = packs_result ? packed : result;
  if (lesser(logits.columns_within(planner.reach()), out.columns_within(planner.reach())) < row.length) {
    fail(TS_ERROR_VALUE, "a row of ", row.length, " logits must fit one binding of ", planner.reach(),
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
  const std::vector<const Kernel*> kernels = planner.kernels(Family::kSampleRows, words_in(row.key_bytes));
  const bool is_long = row.length > tuning::kMaxShortSample;
  const Kernel& kernel = is_long ? *kernels.back() : *kernels.front();
  const int share_bits = choose_share_bits(planner, kernel, row);
  Span table;
  if (share_bits > 0) {
    const i64 bytes = 4 * row.rows * shared_row_words(kernel.threads);
    table.begin = arena.take(bytes);
    table.end = table.begin + bytes;
  }
  if (mode == Mode::kSize) return arena.bytes();

  if (packs_input) plan_copy(planner, packed, input, row.length, layout);
  const std::vector<u32> passes =
      share_bits > 0 ? shared_passes(job, kernel) : std::vector{kFinishes | kDelivers};
  planner.split_rows<SampleConstants>(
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
          planner.add(kernel, rows << share_bits, bound, constants, is_long ? kAreKnown : 0);
        }
      });
  if (packs_result) plan_copy(planner, result, packed, row.length, layout);
  return arena.bytes();
}

}  // namespace ts::shader
