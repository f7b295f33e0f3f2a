// The ranks that a job wants of one row, which depend on how many of its elements are not NaN.
#pragma once

#include <vector>

#include "backend/cpu/statistics/quickselect.h"
#include "backend/statistics_jobs.h"

namespace ts::cpu {

template <class Key>
class Places {
 public:
  // With `remembers_all`, it keeps the answer for every count, and otherwise only the last.
  Places(const SelectRanks& job, bool remembers_all)
      : job_(job), known_(remembers_all ? job.row.length + 1 : 1) {}

  std::span<const QuantilePlace> among(i64 numbers) { return known_for(numbers).places; }

  // Writes the row's fractions, and returns the slots that exist, in the order of their ranks.
  std::span<Sought<Key>> of(i64 row, i64 numbers) {
    Known& known = known_for(numbers);
    for (i64 which = 0; which < job_.count; ++which) job_.put_fraction(row, which, known.places[which]);
    return known.sought;
  }

 private:
  struct Known {
    i64 numbers = -1;
    std::vector<QuantilePlace> places = {};
    std::vector<Sought<Key>> sought = {};
  };

  Known& known_for(i64 numbers) {
    Known& known = known_[known_.size() > 1 ? numbers : 0];
    if (known.numbers != numbers) known = work_out(numbers);
    return known;
  }

  [[nodiscard]] Known work_out(i64 numbers) const {
    Known known = {numbers};
    const int sides = job_.rule.sides();
    for (i64 which = 0; which < job_.count; ++which) {
      const QuantilePlace place = known.places.emplace_back(job_.rule.place(job_.number(which), numbers));
      for (int side = 0; side < sides && place.exists(); ++side)
        known.sought.push_back({side == 0 ? place.rank : place.upper_rank(), which * sides + side});
    }
    std::ranges::sort(known.sought, {}, &Sought<Key>::rank);
    return known;
  }

  const SelectRanks& job_;
  std::vector<Known> known_;
};

// How many of these keys are not those of NaNs. `met` is what encoding them returned.
template <class Key>
i64 count_numbers(const Invocation& call, const SelectRanks& job, const Key* keys, size_t count,
                  Ambiguous met) {
  const bool may_have_nans =
      job.rule.nans != RankRule::kOrdered && ((met & kCollapsed) != 0 || !job.row.codec.is_float());
  return static_cast<i64>(
      may_have_nans ? call.kernels.keys<Key>().count_at_most(keys, count, static_cast<Key>(job.nan_key() - 1))
                    : count);
}

// Without a negative zero in the row, the key of a zero determines its bits.
template <class Key>
bool needs_column(const SelectRanks& job, const Sought<Key>& sought, Ambiguous met) {
  return job.row.indices != nullptr ||
         ((met & kNegativeZeros) != 0 &&
          job.needs_column(sought.key, static_cast<int>(sought.slot % job.rule.sides())));
}

}  // namespace ts::cpu
