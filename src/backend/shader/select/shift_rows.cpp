// Plans top-k's `starts`. The selecting kernels have no binding left for them, so each row is first copied
// from its start, and the starts are added to the indices afterwards.
#include "backend/shader/plans.h"
#include "backend/shader/select/constants.h"

namespace ts::shader {
namespace {

void add_step(Planner& planner, const Select& job, u32 mode, const View& source, const View& out,
              i64 length) {
  const Box box({source, View::per_row(job.starts, job.row.layout), out, {}}, job.row.layout, 0, length);
  const Kernel& kernel = *planner.kernels(Family::kShiftRows, 1).front();
  planner.add_for_each_element<ShiftConstants>(
      kernel, box, 0, [&](ShiftConstants& constants, const Box& /*part*/) {
        constants.mode = mode;
        constants.row_length = low_word(job.row.length);
        constants.source_is_signed = job.lengths.type.is_signed ? 1 : 0;
        constants.starts_are_signed = job.starts.type.is_signed ? 1 : 0;
      });
}

}  // namespace

void plan_shift_to_starts(Planner& planner, const Select& job) {
  const SortRows& row = job.row;
  add_step(planner, job, kShiftsRows, view_of(row, SortRows::kInput), view_of(row, SortRows::kValues),
           row.length);
  add_step(planner, job, kClampsLengths, View::per_row(job.lengths, row.layout),
           view_of(row, SortRows::kIndices), 1);
}

void plan_add_starts(Planner& planner, const Select& job) {
  add_step(planner, job, kAddsStarts, {}, view_of(job.row, SortRows::kIndices), job.k);
}

}  // namespace ts::shader
