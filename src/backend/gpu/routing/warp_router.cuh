// Routes one row with a warp, for any rule. It gives every expert a key (core/routing.h), excludes the groups
// that are not among the best, and then k times takes the least key that is left.
#pragma once

#include "backend/gpu/lanes/lanes.cuh"
#include "backend/serving_jobs.h"

namespace ts::routing {

// `list` has room for the groups' keys or the chosen experts, and `keys` for one key for each expert.
class WarpRouter {
 public:
  TS_DEVICE WarpRouter(const RouteExperts& job, i64 row, u32* list, u32* keys)
      : job_(job), rule_(job.rule), row_(row), list_(list), keys_(keys) {}

  TS_DEVICE void run() {
    load();
    if (rule_.needs_row_total()) {
      u64 total = 0;
      for_each(job_.length, [&](int expert) {
        total += exp_of_minus(scores_.greatest - clamped_number(keys_[expert])).fixed();
      });
      scores_.inverse_total = inverse_of_sum(lanes::warp_wide_sum(total));
    }
    if (rule_.chooses_by_scores()) {
      for_each(job_.length, [&](int expert) {
        keys_[expert] = scores_.key(clamped_number(keys_[expert]), job_.clamped_bias(row_, expert));
      });
    }
    if (rule_.groups > 1) exclude_groups();
    choose();
    write();
  }

 private:
  // Lane i visits i, i + kLanes, ...
  template <class Visit>
  TS_DEVICE static void for_each(int count, Visit visit) {
    for (int i = lanes::lane_index(); i < count; i += lanes::kLanes) visit(i);
  }

  TS_DEVICE void load() {
    u32 low = kExcludedKey;
    u32 high = 0;
    for_each(job_.length, [&](int expert) {
      const u32 key = keys_[expert] = key_of(job_.logit(row_, expert));
      low = lesser(low, key);
      high = greater(high, key);
    });
    scores_ = {rule_.is_sigmoid, clamped_number(lanes::warp_min(low)), {}};
    has_nan_ = lanes::warp_max(high) == kNanKey;
  }

  // Lists each group's key. A team of lanes shares a group, and starts where its banks differ from the
  // others'.
  TS_DEVICE void score_groups(int size) const {
    using namespace lanes;
    int team = 1;
    while (size % (2 * team) == 0 && 2 * team * rule_.groups <= kLanes) team *= 2;
    for (int first = 0; first < rule_.groups; first += kLanes / team) {
      const int group = first + lane_index() / team;
      BestTwo best;
      for (int i = 0, member = lane_index() % size; i < size && group < rule_.groups; i += team) {
        best.add(keys_[group * size + member]);
        member = member + team < size ? member + team : member + team - size;
      }
      for (int distance = team / 2; distance > 0; distance /= 2) {
        const BestTwo other = {shuffle_xor(best.first, distance), shuffle_xor(best.second, distance)};
        best.add(other.first);
        best.add(other.second);
      }
      if (group < rule_.groups && lane_index() % team == 0) list_[group] = rule_.group_key(best);
    }
  }

  TS_DEVICE void exclude_groups() const {
    const int size = job_.length / rule_.groups;
    lanes::warp_sync();
    score_groups(size);
    lanes::warp_sync();
    const auto place_of = [&](int group) { return u64{list_[group]} << 32 | group; };
    u64 last_kept = ~u64{0};
    for_each(rule_.groups, [&](int group) {
      int rank = 0;
      for (int other = 0; other < rule_.groups; ++other) rank += place_of(other) < place_of(group) ? 1 : 0;
      if (rank == rule_.top_groups - 1) last_kept = place_of(group);
    });
    last_kept = lanes::warp_min(last_kept);
    for_each(job_.length, [&](int expert) {
      if (place_of(expert / size) > last_kept) keys_[expert] = kExcludedKey;
    });
    lanes::warp_sync();
  }

  // Lists the experts. A lane reads and changes only its own keys, so the rounds need no synchronisation.
  TS_DEVICE void choose() const {
    for (int rank = 0; rank < rule_.k; ++rank) {
      u32 least = kExcludedKey;
      u32 own = 0;
      for_each(job_.length, [&](int expert) {
        own = keys_[expert] < least ? expert : own;
        least = lesser(least, keys_[expert]);
      });
      const u32 winner = lanes::warp_min(least == lanes::warp_min(least) ? own : ~0U);
      if (winner % lanes::kLanes != static_cast<u32>(lanes::lane_index())) continue;
      keys_[winner] = kExcludedKey;
      list_[rank] = winner;
    }
    lanes::warp_sync();
  }

  TS_DEVICE void write() const {
    // From here on, the list holds the chosen logits' keys.
    u32 least = kExcludedKey;
    for_each(rule_.k, [&](int rank) {
      job_.experts.write(row_, rank, list_[rank]);
      least = lesser(least, list_[rank] = key_of(job_.logit(row_, static_cast<int>(list_[rank]))));
    });
    const float greatest = clamped_number(lanes::warp_min(least));
    const auto relative = [&](int rank) {
      return rule_.relative_score(clamped_number(list_[rank]), greatest);
    };
    u64 total = 0;
    if (rule_.renormalizes) for_each(rule_.k, [&](int rank) { total += relative(rank).fixed(); });
    const Scaled inverse = inverse_of_sum(lanes::warp_wide_sum(total));
    for_each(rule_.k, [&](int rank) {
      const Scaled share =
          rule_.renormalizes ? relative(rank) * inverse : scores_.of(clamped_number(list_[rank]));
      job_.weights.write(row_, rank, rule_.weight(share, has_nan_));
    });
  }

  const RouteExperts& job_;
  const Rule& rule_;
  i64 row_;
  u32* list_;
  u32* keys_;
  RowScores scores_ = {};
  bool has_nan_ = false;
};

}  // namespace ts::routing
