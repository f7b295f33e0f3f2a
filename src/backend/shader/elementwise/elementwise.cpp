// Plans the primitives of elementwise.slang.
#include "backend/shader/elementwise/constants.h"
#include "backend/shader/plans.h"

namespace ts::shader {
namespace {

struct Elementwise {
  u32 mode;
  std::optional<i64> bound = std::nullopt;  // Each box's first column, if there is none.
  u64 filler = 0;
  u32 bad_status = 0;
  int words = 1;
  Order order = {};
};

void add_elementwise(Planner& planner, const Box& whole, const Elementwise& step) {
  const Kernel& kernel = *planner.kernels(Family::kElementwise, step.words).front();
  planner.add_for_each_element<ElementwiseConstants>(
      kernel, whole, 1, [&](ElementwiseConstants& constants, const Box& box) {
        constants.order = step.order;
        constants.mode = step.mode;
        std::tie(constants.bound_low, constants.bound_high) = halves(step.bound.value_or(box.axes[0].first));
        std::tie(constants.filler_low, constants.filler_high) = halves(step.filler);
        constants.bad_status = step.bad_status;
      });
}

}  // namespace

void plan_convert(Planner& planner, const Convert& job) {
  const AsRows rows(job.layout);
  const View input = rows.view(job.input, job.from.bits / 8, Convert::kInput);
  const View out = rows.view(job.out, job.to.bits / 8, Convert::kOut);
  add_elementwise(planner, Box({input, {}, out, {}}, rows.layout, 0, rows.columns.size),
                  {.mode = kConverts | conversion_of(job.from, job.to)});
}

void plan_validate(Planner& planner, const Validate& job, const u32* status) {
  const AsRows rows(job.layout);
  const View numbers = rows.view(job.numbers, job.type.bytes, 0);
  const View word = rows.view(status, sizeof *status, 2);  // Its strides are all 0.
  const auto add = [&](const View& second, i64 length) {
    add_elementwise(
        planner, Box({numbers, second, word, {}}, rows.layout, 0, length),
        {.mode = kValidates | (job.type.is_signed ? kIsSigned : 0) | (job.starts != nullptr ? kFindsRoom : 0),
         .bound = job.highest,
         .filler = static_cast<u64>(job.lowest),
         .bad_status = static_cast<u32>(job.argument)});
  };
  add(rows.view(job.starts, job.start_bytes, 1), rows.columns.size);
  if (job.argument == Validate::kOffsets && job.count > 1)
    add({numbers.data + numbers.step * numbers.bytes, numbers.bytes, numbers.step}, job.count - 1);
}

void plan_derive(Planner& planner, const Derive& job) {
  const View input = {address_of(job.input), job.input_type.bytes, job.input_step};
  const bool clamps = job.rule == Derive::kClamp;
  const View next = clamps ? View{} : View{input.data + input.step * input.bytes, input.bytes, input.step};
  add_elementwise(
      planner,
      Box({input, next, View{address_of(job.out), job.out_bytes, job.out_step}, View{}}, {}, 0, job.count),
      {.mode = (clamps ? kClamps : kSubtracts) | (job.rule == Derive::kPadding ? kFindsRoom : 0) |
               (job.input_type.is_signed ? kIsSigned : 0),
       .bound = job.limit});
}

void plan_select_all(Planner& planner, const Select& job) {
  const SortRows& row = job.row;
  const auto add = [&](const View& out, const View& indices, u32 mode) {
    const Box box({view_of(row, SortRows::kInput), View::per_row(job.lengths, row.layout), out, indices},
                  row.layout, 0, job.k);
    add_elementwise(planner, box,
                    {.mode = mode | (job.lengths.type.is_signed ? kIsSigned : 0),
                     .filler = job.filler,
                     .words = words_in(row.key_bytes),
                     .order = order_of(row.codec, row.key_bytes)});
  };
  add(view_of(row, SortRows::kValues), view_of(row, SortRows::kIndices), 0);
  if (job.keys != nullptr)
    add(View::packed(address_of(job.keys), row.key_bytes, job.k, row.layout), {}, kWritesKeys);
}

}  // namespace ts::shader
