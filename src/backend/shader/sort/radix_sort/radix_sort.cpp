// LSD radix sort of dense rows, a byte at a time. Each pass counts the digits of every tile, scans the
// counts, and scatters the tiles. Passes alternate between the workspace and the results, and end in the
// results.
#include <bit>

#include "backend/shader/sort/sort.h"

namespace ts::shader {
namespace {

// A counting sort with no payload has no tiles to scatter, so a histogram may cover a longer chunk of a row.
// This many workgroups fill a device; more would only add more counts to the table.
constexpr i64 kEnoughHistograms = 2048;
// Longer chunks would leave the device waiting for the last ones.
constexpr i64 kMaxChunkLength = 1 << 16;

int passes_of(const RowSort& job) {
  return static_cast<int>(ceil_div(std::popcount(job.field.mask), kDigitBits));
}

bool scatters(const RowSort& job, bool fills_keys) { return job.results.payload.data != 0 || !fills_keys; }

const Kernel& kernel_for(Family family, const Planner& planner, const RowSort& job) {
  const std::vector<const Kernel*> kernels = planner.kernels(family, 1);
  return *(job.is_small() ? kernels.back() : kernels.front());
}

i64 chunk_length(const Planner& planner, const RowSort& job, bool fills_keys) {
  const i64 tile = kernel_for(Family::kRadixScatter, planner, job).slots();
  if (scatters(job, fills_keys)) return tile;
  return lesser(round_up(ceil_div(job.row.rows * job.row.length, kEnoughHistograms), tile), kMaxChunkLength);
}

// How many of a row's chunks have counts of their own. Without a scatter, one set of totals is enough.
i64 chunks_in_table(const Planner& planner, const RowSort& job, bool fills_keys) {
  return scatters(job, fills_keys) ? ceil_div(job.row.length, chunk_length(planner, job, fills_keys)) : 1;
}

Scan scan_of(Address counts, i64 length) {
  const ScanRule sums = {ScanRule::kIntegerSum, 4, 4, false, false, {}, {}, 0};
  return {sums, true, pointer_to(counts), pointer_to(counts), 1, length, {{1, 1}}, {}};
}

}  // namespace

Address take_scan_workspace(Planner& planner, Arena& arena, Address counts, i64 length) {
  const Planned scan = plan(planner, scan_of(counts, length), nullptr, Mode::kSize);
  return arena.take(static_cast<i64>(scan.workspace_bytes));
}

void plan_scan_of_counts(Planner& planner, Address counts, i64 length, Address workspace) {
  plan(planner, scan_of(counts, length), pointer_to(workspace), Mode::kPlan);
}

int radix_passes(const Planner& planner, const RowSort& job, bool fills_keys) {
  if (!job.has_dense_rows(planner)) return 0;
  const i64 counts = job.row.rows * chunks_in_table(planner, job, fills_keys) * kDigits;
  return job.row.key_bytes <= 4 && counts * 4 <= planner.max_span() ? passes_of(job) : 0;
}

void plan_radix_sort(Planner& planner, const RowSort& job, bool fills_keys, Arena& arena, Mode mode) {
  const i64 length = job.row.length;
  const i64 chunk = chunk_length(planner, job, fills_keys);
  const i64 chunks = ceil_div(length, chunk);
  const i64 table_chunks = chunks_in_table(planner, job, fills_keys);
  const i64 entries = job.row.rows * table_chunks * kDigits;
  const Address counts = arena.take(entries * 4);
  const Address scan_workspace = take_scan_workspace(planner, arena, counts, entries);

  const int passes = passes_of(job);
  Records from = job.input;
  const Records& to = job.results;
  // An odd number of passes starts by writing the results, which in place other tiles have yet to read.
  const bool in_place = job.row.in_place || from.keys.data == to.keys.data ||
                        (from.payload.data != 0 && from.payload.data == to.payload.data);
  const bool copies = in_place && passes % 2 == 1 && scatters(job, fills_keys);
  const auto scratch = [&](const View& model) { return job.scratch(arena, model.bytes); };
  const Records odd = copies || passes > 1 ? Records{scratch(from.keys), scratch(from.payload)} : Records{};
  const Records even = {to.keys.data != 0 || passes < 3 ? to.keys : scratch(from.keys), to.payload};
  if (mode == Mode::kSize) return;

  for (View Records::* const part : {&Records::keys, &Records::payload}) {
    if (!copies || (from.*part).data == 0) continue;
    plan_copy(planner, odd.*part, from.*part, length, job.layout);
    from.*part = odd.*part;
  }
  FieldCodec<u64> rest = job.field;
  const auto add_pass = [&](RadixConstants& constants, const Bound& bound, i64 rows) {
    constants.header.length = low_word(length);
    constants.order =
        order_of(FieldCodec<u64>{rest.whole, rest.mask & (kDigits - 1), rest.shift}, job.row.key_bytes);
    constants.counts = bound.element(kTable, counts, 4);
    constants.chunks = low_word(table_chunks);
    constants.chunk_length = low_word(chunk);
    if (table_chunks < chunks) plan_zero(planner, {counts, counts + rows * kDigits * 4});
    planner.add_tiled(kernel_for(Family::kRadixHistogram, planner, job), rows * chunks, bound, constants);
    plan_scan_of_counts(planner, counts, rows * table_chunks * kDigits, scan_workspace);
    if (scatters(job, fills_keys)) {
      const Kernel& kernel = kernel_for(Family::kRadixScatter, planner, job);
      RadixConstants scatter = constants;
      scatter.shape = planner.shape(kernel, 0, 0);
      if (fills_keys) scatter.header.formats &= ~(kIsPresent << 8 * kOut);
      planner.add_tiled(kernel, rows * chunks, bound, scatter);
    }
    if (!fills_keys || to.keys.data == 0) return;
    const Kernel& kernel = kernel_for(Family::kCountingFill, planner, job);
    planner.add_tiled(kernel, rows * fill_groups(low_word(length), low_word(kernel.slots())), bound,
                      constants);
  };
  for (int left = passes - 1; left >= 0; --left, rest.mask >>= kDigitBits, rest.shift += kDigitBits) {
    const Records& written = left == 0 ? to : left % 2 == 0 ? even : odd;
    planner.for_each_box_of_rows<RadixConstants>(
        {Rows{from.keys, length}, {from.payload, length}, {written.keys, length}, {written.payload, length}},
        job.layout, {counts, counts + entries * 4}, add_pass);
    from = written;
  }
}

}  // namespace ts::shader
