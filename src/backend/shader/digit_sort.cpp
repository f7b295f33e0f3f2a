// Each pass counts the digits of every tile, scans the counts, and scatters the tiles. The passes alternate
// between the workspace and the results, and end in the results.
#include "backend/shader/digit_sort.h"

#include <bit>

#include "backend/shader/tuning.h"

namespace ts::shader {
namespace {

int passes_of(const LongRows& job) {
  return static_cast<int>(ceil_div(std::popcount(job.field.mask), kDigitBits));
}

// Then the sorted keys follow from their counts.
bool keys_are_digits(const LongRows& job) {
  return job.input.keys.bytes == 1 && job.field.mask == kDigits - 1 && job.field.whole.only_flips();
}

bool scatters(const LongRows& job) { return job.results.payload.data != 0 || !keys_are_digits(job); }

const Kernel& kernel_for(Family family, const Planner& planner, const LongRows& job) {
  const std::vector<const Kernel*> kernels = planner.kernels(family, 1);
  return *(job.rows * job.length <= tuning::kFewElements ? kernels.back() : kernels.front());
}

i64 stretch_length(const Planner& planner, const LongRows& job) {
  const i64 tile = kernel_for(Family::kScatterDigits, planner, job).slots();
  if (scatters(job)) return tile;
  return lesser(round_up(ceil_div(job.rows * job.length, tuning::kEnoughCounters), tile),
                tuning::kMaxCountedStretch);
}

i64 entries_in_row(const Planner& planner, const LongRows& job) {
  return kDigits * ceil_div(job.length, stretch_length(planner, job));
}

class DigitSort {
 public:
  DigitSort(Planner& planner, const LongRows& job, Arena& arena)
      : planner_(planner),
        job_(job),
        arena_(arena),
        entries_(entries_in_row(planner, job)),
        counts_(arena.take(job.rows * entries_ * 4)),
        scan_workspace_(
            arena.take(static_cast<i64>(plan(planner, scan_of(job.rows), nullptr, Mode::kSize)))) {}

  void run(Mode mode) {
    const int passes = passes_of(job_);
    Records from = job_.input;
    const Records& to = job_.results;
    // Otherwise the first pass would overwrite what other tiles have yet to read.
    const bool copies = job_.in_place && passes % 2 == 1 && scatters(job_);
    const Records odd = copies || passes > 1 ? Records{scratch(from.keys), scratch(from.payload)} : Records{};
    const Records even = {to.keys.data != 0 || passes < 3 ? to.keys : scratch(from.keys), to.payload};
    if (mode == Mode::kSize) return;

    for (View Records::* const part : {&Records::keys, &Records::payload}) {
      if (!copies || (from.*part).data == 0) continue;
      plan_copy(planner_, odd.*part, from.*part, job_.length, job_.layout);
      from.*part = odd.*part;
    }
    FieldCodec<u64> rest = job_.field;
    for (int left = passes - 1; left >= 0; --left, rest.mask >>= kDigitBits, rest.shift += kDigitBits) {
      const Records& written = left == 0 ? to : left % 2 == 0 ? even : odd;
      add_pass({rest.whole, rest.mask & (kDigits - 1), rest.shift}, from, written);
      from = written;
    }
  }

 private:
  View scratch(const View& model) {
    return arena_.take_rows(job_.rows, job_.length, model.bytes, job_.layout);
  }

  [[nodiscard]] Scan scan_of(i64 rows) const {
    void* const counts = pointer_to(counts_);
    return {{ScanRule::kIntegerSum, 4, 4, false, false, {}, {}, 0},
            true,
            counts,
            counts,
            1,
            rows * entries_,
            {{1, 1}},
            {}};
  }

  void add_pass(const FieldCodec<u64>& digit, const Records& from, const Records& to) {
    const i64 length = job_.length;
    planner_.split_rows<DigitConstants>(
        {Rows{from.keys, length}, {from.payload, length}, {to.keys, length}, {to.payload, length}},
        job_.layout, {counts_, counts_ + job_.rows * entries_ * 4},
        [&](DigitConstants& constants, const Bound& bound, i64 rows) {
          constants.header.length = low_word(length);
          constants.order = order_of(digit, from.keys.bytes);
          constants.counts = bound.element(kTable, counts_, 4);
          constants.stretches = low_word(entries_ / kDigits);
          constants.stretch_length = low_word(stretch_length(planner_, job_));
          add_steps(constants, bound, rows, keys_are_digits(job_) && to.keys.data != 0);
        });
  }

  void add_steps(DigitConstants constants, const Bound& bound, i64 rows, bool fills) {
    const i64 stretches = rows * constants.stretches;
    planner_.add_tiled(kernel_for(Family::kCountDigits, planner_, job_), stretches, bound, constants);
    plan(planner_, scan_of(rows), pointer_to(scan_workspace_), Mode::kPlan);
    if (scatters(job_)) {
      const Kernel& kernel = kernel_for(Family::kScatterDigits, planner_, job_);
      DigitConstants scatter = constants;
      scatter.shape = planner_.shape(kernel, 0, 0);
      if (fills) scatter.header.formats &= ~(kIsPresent << 8 * kOut);
      planner_.add_tiled(kernel, stretches, bound, scatter);
    }
    if (!fills) return;
    const Kernel& kernel = kernel_for(Family::kFillDigits, planner_, job_);
    planner_.add_tiled(kernel, rows * filling_groups(constants.header.length, low_word(kernel.slots())),
                       bound, constants);
  }

  Planner& planner_;
  const LongRows& job_;
  Arena& arena_;
  i64 entries_;
  Address counts_;
  Address scan_workspace_;
};

}  // namespace

int digit_passes(const Planner& planner, const LongRows& job) {
  for (const View& view : {job.input.keys, job.input.payload, job.results.keys, job.results.payload}) {
    if (view.data != 0 && (view.step != 1 || view.columns_within(planner.reach()) < job.length)) return 0;
  }
  const bool fits = job.input.keys.bytes <= 4 && job.length >= tuning::kMinDigitLength &&
                    job.rows * entries_in_row(planner, job) * 4 <= planner.reach();
  return fits ? passes_of(job) : 0;
}

void sort_by_digits(Planner& planner, const LongRows& job, Arena& arena, Mode mode) {
  DigitSort(planner, job, arena).run(mode);
}

}  // namespace ts::shader
