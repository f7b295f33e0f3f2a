// Plans the primitive of combine.slang.
#include "backend/shader/plans.h"
#include "backend/shader/statistics/constants.h"

namespace ts::shader {

static_assert(kTakesMagnitude == Combine::kMagnitude && kMasksKey == Combine::kMaskedKey &&
              kReplaces == Combine::kReplace && kCompares == Combine::kDiffers && kAdds == Combine::kSum &&
              kFindsRanks == Combine::kRanks && kInterpolates == Combine::kInterpolate &&
              kGivenRank == static_cast<u32>(RankMethod::kGivenRank));

void plan_combine(Planner& planner, const Combine& job) {
  const RankRule& places = job.places;
  const bool finds_places = job.rule == Combine::kRanks || job.rule == Combine::kFraction;
  const AsRows rows(job.layout);
  const auto view = [&](const void* data, int operand, bool has_sides) {
    const int sides = has_sides ? places.sides() : 1;
    View made = rows.view(data, data != nullptr ? job.bytes[operand] * sides : 0, operand);
    made.step /= sides;
    for (i64& stride : made.strides) stride /= sides;
    return made;
  };
  const Box whole({view(job.first, Combine::kFirst, job.rule == Combine::kInterpolate),
                   view(job.second, Combine::kSecond, false),
                   view(job.out, Combine::kOut, job.rule == Combine::kRanks),
                   {}},
                  rows.layout, 0, rows.columns.size);
  const NumberFormat numbers =
      places.method == RankMethod::kGivenRank
          ? NumberFormat{8 * places.type.bytes, 0, places.type.is_signed, false, false}
      : places.type.bytes == 4 ? float32_format()
                               : float64_format();
  const int key_bytes = greater(job.bytes[Combine::kFirst], 1);
  const Kernel& kernel = *planner.kernels(Family::kCombine, words_in(key_bytes)).front();
  planner.add_for_each_element<CombineConstants>(
      kernel, whole, 1, [&](CombineConstants& constants, const Box& /*part*/) {
        constants.order = order_of(job.codec, key_bytes);
        constants.mode = job.rule | static_cast<u32>(places.method) << kMethodShift |
                         (places.nans == RankRule::kOmitted ? kOmitsNans : 0) |
                         conversion_of(finds_places ? numbers : job.from, job.to);
        std::tie(constants.constant_low, constants.constant_high) = halves(job.constant);
        std::tie(constants.marker_low, constants.marker_high) =
            halves(finds_places ? places.length : job.marker);
        std::tie(constants.length_low, constants.length_high) = halves(places.length);
      });
}

}  // namespace ts::shader
