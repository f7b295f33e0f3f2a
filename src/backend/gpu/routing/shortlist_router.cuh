// Routes one row with a warp, by a threshold filter. Float approximations of the scores, in registers, leave
// a few more than k candidates; only those get their exact keys. Groups that are too close to call get exact
// scores too, so the result is always that of the exact arithmetic. It gives up on NaNs, very large scores
// and over 32 candidates.
#pragma once

#include <cmath>
#include <limits>

#include "backend/gpu/elementwise/element_types.cuh"
#include "backend/serving_jobs.h"

namespace ts::routing {

// A lane holds kItems neighbouring experts.
template <int kItems>
class ShortlistRouter {
  static constexpr int kVector = 4;  // Elements in one load.
  static constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  static constexpr float kLowest = -std::numeric_limits<float>::infinity();
  // Up to this magnitude, two scores plus biases, or two sums of two, are ordered rightly unless they lie
  // within kMargin: each is off by at most 5e-7 and its roundings.
  static constexpr float kMaxScore = 64;
  static constexpr float kMargin = 0x1p-14F;

 public:
  static constexpr int kMaxCandidates = lanes::kMinLanes;

  static bool suits(const RouteExperts& job) {
    const auto is_aligned = [](const RowView& view) {
      return view.step == 1 && view.row_step % kVector == 0 &&
             reinterpret_cast<std::uintptr_t>(view.data) % (static_cast<size_t>(kVector) * view.bytes) == 0;
    };
    const Rule& rule = job.rule;
    const auto size = static_cast<u32>(job.length / rule.groups);
    // With fewer lanes than k, every expert that they hold becomes a candidate.
    const auto kept = static_cast<int>(size) * rule.top_groups;
    return (kept >= rule.k * kItems || kept <= kMaxCandidates) && job.length <= kItems * lanes::kMinLanes &&
           job.length % kVector == 0 && 2 * rule.k <= kMaxCandidates &&
           (rule.is_sigmoid || !rule.chooses_by_scores()) &&
           (rule.groups == 1 || (size >= kItems && std::has_single_bit(size))) && is_aligned(job.logits) &&
           (!rule.has_bias || is_aligned(job.bias));
  }

  // `list` is shared memory for kMaxCandidates. `group_size` saves a division.
  TS_DEVICE ShortlistRouter(const RouteExperts& job, u32 group_size, i64 row, u32* list)
      : job_(job),
        rule_(job.rule),
        row_(row),
        list_(list),
        team_(static_cast<int>(group_size / kItems)),
        first_(lanes::lane_index() * kItems) {}

  // Returns whether it has written the row's results.
  TS_DEVICE bool run() {
    const float margin = rule_.chooses_by_scores() ? kMargin : 0;
    const bool is_usual = approximate();
    float best = kLowest;
    TS_UNROLL
    for (const float score : scores_) best = greater_number(best, score);
    if (lanes::ballot(!is_usual) != 0) return false;
    bool is_kept = true;
    if (rule_.groups > 1 && !judge_groups_roughly(group_score(best), margin, is_kept)) {
      lanes::report_fallback("exact_scores");
      if (rule_.chooses_by_scores()) best = make_exact();
      is_kept = is_kept_exactly(group_score(best));
    }
    RowScores row_scores = {rule_.is_sigmoid, 0, {}};
    if (rule_.needs_row_total()) row_scores = softmax(best);
    const u32 count = list_candidates(is_kept, best, margin);
    if (count > kMaxCandidates) return false;
    choose(count, row_scores);
    return true;
  }

 private:
  template <class Raw, class Convert>
  TS_DEVICE void load(const RowView& view, float (&to)[kItems], Convert convert) const {
    struct alignas(kVector * sizeof(Raw)) Vector {
      Raw element[kVector];
    } vectors[kItems / kVector];
    const Raw* const row = static_cast<const Raw*>(view.data) + row_ * view.row_step;
    TS_UNROLL
    for (int i = 0; i < kItems; i += kVector)
      vectors[i / kVector] =
          *reinterpret_cast<const Vector*>(row + lesser(first_ + i, job_.length - kVector));
    TS_UNROLL
    for (int i = 0; i < kItems; ++i) to[i] = convert(vectors[i / kVector].element[i % kVector]);
  }

  // Loads the logits into `scores_`.
  TS_DEVICE void load_all(float (&biases)[kItems]) {
    if (rule_.has_bias) load<float>(job_.bias, biases, [](float bias) { return bias; });
    gpu::with_element_type<u32>(job_.logits.bytes, [&]<class Raw>(Raw /*zero*/) {
      if (job_.format.widens_by_shift())
        return load<Raw>(job_.logits, scores_,
                         [](u32 bits) { return same_bits<float>(bits << (32 - 8 * sizeof(Raw))); });
      if constexpr (sizeof(Raw) < 4)
        load<Raw>(job_.logits, scores_, [&](u32 bits) { return job_.format.narrow.widen(bits); });
    });
  }

  // Fills in numbers that are ordered as the experts are, and NaN past the last. Returns false for a NaN
  // logit or too large a score.
  TS_DEVICE bool approximate() {
    float biases[kItems] = {};
    load_all(biases);
    bool is_usual = true;
    if (rule_.chooses_by_scores()) {
      TS_UNROLL
      for (int i = 0; i < kItems; ++i) {
        scores_[i] = lanes::rough_sigmoid(scores_[i]) + biases[i];
        is_usual &= fabsf(scores_[i]) < kMaxScore;
      }
    } else {
      TS_UNROLL
      for (const float score : scores_) is_usual &= score >= kLowest;  // Not NaN.
    }
    if (first_ + kItems > job_.length) {
      TS_UNROLL
      for (int i = 0; i < kItems; ++i)
        scores_[i] = first_ + i / kVector * kVector < job_.length ? scores_[i] : kNan;
    }
    return is_usual;
  }

  // Replaces the approximations by exact scores, and returns this lane's best.
  TS_DEVICE float make_exact() {
    float biases[kItems] = {};
    load_all(biases);
    float best = kLowest;
    TS_UNROLL
    for (int i = 0; i < kItems; ++i)
      best = greater_number(best, scores_[i] = first_ + i < job_.length
                                                   ? sigmoid(clamped(scores_[i])).as_float() + biases[i]
                                                   : kNan);
    return best;
  }

  TS_DEVICE static float shuffle_xor(float value, int mask) {
    return same_bits<float>(lanes::shuffle_xor(same_bits<u32>(value), mask));
  }

  // A team of neighbouring lanes holds each group.
  [[nodiscard]] TS_DEVICE float group_score(float best) const {
    float first = kLowest;
    float second = kLowest;
    const auto add = [&](float score) {
      second = greater_number(second, fminf(first, score));
      first = greater_number(first, score);
    };
    if (rule_.sums_best_two) {
      TS_UNROLL
      for (const float score : scores_) add(score);
    } else {
      first = best;
    }
    for (int distance = 1; distance < team_; distance *= 2) {
      const float other = shuffle_xor(second, distance);
      add(shuffle_xor(first, distance));
      second = greater_number(second, other);
    }
    return rule_.sums_best_two ? first + second : first;
  }

  // The `count`-th of the warp's distinct keys after `key`, or else kExcludedKey.
  TS_DEVICE static u32 least_after(u32 key, u32 own, int count) {
    for (int rank = 0; rank < count; ++rank) key = lanes::warp_min(own > key ? own : kExcludedKey);
    return key;
  }
  TS_DEVICE static float number_of(u32 key) {
    return key == kExcludedKey ? kLowest : same_bits<float>(key < kFloatSign ? key ^ ~kFloatSign : key);
  }

  // Returns false if groups tie, or if the last that is kept leads the next by too little.
  TS_DEVICE bool judge_groups_roughly(float score, float margin, bool& is_kept) const {
    const u32 own = first_ < job_.length ? key_of(score) : kExcludedKey;
    const u32 last = least_after(0, own, rule_.top_groups);
    const u32 next = least_after(last, own, 1);
    is_kept = own <= last;
    return lanes::popcount(lanes::ballot(is_kept)) == rule_.top_groups * team_ &&
           number_of(last) > number_of(next) + margin;
  }

  [[nodiscard]] TS_DEVICE bool is_kept_exactly(float score) const {
    int better = 0;
    TS_NO_UNROLL
    for (int lane = 0; lane < rule_.groups * team_; lane += team_) {
      const auto other = same_bits<float>(lanes::shuffle(same_bits<u32>(score), lane));
      better += (lane + team_ <= lanes::lane_index() ? other >= score : other > score) ? 1 : 0;
    }
    return first_ < job_.length && better < rule_.top_groups;
  }

  // For scores that are the logits themselves.
  [[nodiscard]] TS_DEVICE RowScores softmax(float best) const {
    const float greatest = clamped_number(lanes::warp_min(key_of(best)));
    u64 total = 0;
    TS_UNROLL
    for (int i = 0; i < kItems; ++i)
      total += first_ + i < job_.length ? exp_of_minus(greatest - clamped(scores_[i])).fixed() : 0;
    return {false, greatest, inverse_of_sum(lanes::warp_wide_sum(total))};
  }

  // At least k experts are as good as the k-th distinct one of the lanes' best scores. Lists all that may be,
  // in their order.
  [[nodiscard]] TS_DEVICE u32 list_candidates(bool is_kept, float best, float margin) const {
    const u32 own = is_kept ? key_of(best) : kExcludedKey;
    const u32 limit = least_after(0, own, rule_.k);
    const float least = number_of(limit) - margin;
    u32 passed = 0;
    TS_UNROLL
    for (int i = 0; i < kItems; ++i) passed |= is_kept && scores_[i] >= least ? 1U << i : 0;
    const u32 through = lanes::warp_inclusive_sum(lanes::popcount(passed));
    for (u32 slot = through - lanes::popcount(passed); passed != 0 && slot < kMaxCandidates;
         passed &= passed - 1)
      list_[slot++] = first_ + lanes::trailing_zeros(passed);
    lanes::warp_sync();
    return lanes::shuffle(through, lanes::kLanes - 1);
  }

  // Each lane takes one candidate, and finds its rank by counting.
  TS_DEVICE void choose(u32 count, const RowScores& row_scores) const {
    const auto lane = static_cast<u32>(lanes::lane_index());
    const auto expert = static_cast<int>(list_[lesser(lane, count - 1)]);
    const u32 logit_key = key_of(job_.logit(row_, expert));
    const float logit = clamped_number(logit_key);
    const u32 key =
        rule_.chooses_by_scores() ? row_scores.key(logit, job_.clamped_bias(row_, expert)) : logit_key;
    int rank = 0;
    for (u32 other = 0; other < count; ++other)
      rank += lanes::shuffle(key, other) < key + (other < lane ? 1 : 0) ? 1 : 0;
    const bool is_chosen = lane < count && rank < rule_.k;
    Scaled share = {};
    if (rule_.renormalizes) {
      const float greatest = clamped_number(lanes::warp_min(is_chosen ? logit_key : kExcludedKey));
      share = rule_.relative_score(logit, greatest);
      share = share * inverse_of_sum(lanes::warp_wide_sum(is_chosen ? share.fixed() : 0));
    } else {
      share = row_scores.of(logit);
    }
    if (!is_chosen) return;
    job_.experts.write(row_, rank, expert);
    static_cast<u32*>(job_.weights.data)[job_.weights.at(row_, rank)] =
        rule_.weight(share, /*row_has_nan=*/false);
  }

  const RouteExperts& job_;
  const Rule& rule_;
  i64 row_;
  u32* list_;
  int team_;
  int first_;
  float scores_[kItems];
};

}  // namespace ts::routing
