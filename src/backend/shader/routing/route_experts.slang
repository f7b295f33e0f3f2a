// Routes one row to its experts with one workgroup. It gives every expert a key, ranks the groups, and then k times
// takes the least key that follows the last one taken. Shared memory holds the keys of the first experts; any others
// are computed again each time. Bound by its chain of barriers.
#include "routing/constants.h"
typedef RouteConstants Constants;

#include "common/rows.slang"
#include "common/workgroup.slang"
#include "routing/scores.slang"

// Also the most groups, and the greatest k.
static const uint kCachedExperts = 1024;
groupshared uint cached_keys[kCachedExperts];
groupshared uint group_keys[kCachedExperts];
groupshared uint chosen[kCachedExperts];

#define EACH_OWN(index, count) ROLLED for (uint index = thread; index < (count); index += kThreads)

bool has(uint flag) { return (constants.mode & flag) != 0; }
bool chooses_by_scores() { return either(is_present(kSecondSource), has(kSumsBestTwo)); }

uint logit_key(Row row, uint expert) { return key_of(widen_logit(load_number(kSource, row.at(kSource, expert)), widened(0))); }

uint computed_key(Row row, RowScores scores, uint expert) {
  const uint key = logit_key(row, expert);
  if (!chooses_by_scores()) return key;
  const uint bias = is_present(kSecondSource) ? clamped_number(key_of(load(kSecondSource, row.at(kSecondSource, expert), 0))) : 0;
  return key_of(sum_of(scores.of(clamped_number(key)).as_float(), bias));
}

uint expert_key(Row row, RowScores scores, uint expert) { return expert < kCachedExperts ? cached_keys[expert] : computed_key(row, scores, expert); }

// A key above its index, so that the earlier of equals is the lesser.
U64 place_of(uint group) { return U64(group_keys[group], group); }

// Returns the place of the last group that is kept.
U64 rank_groups(Row row, RowScores scores, uint size) {
  EACH_OWN(group, constants.groups) {
    uint first = kExcludedKey;
    uint second = kExcludedKey;
    ROLLED for (uint member = 0; member < size; ++member) {
      const uint key = expert_key(row, scores, group * size + member);
      second = min(second, max(first, key));
      first = min(first, key);
    }
    group_keys[group] = has(kSumsBestTwo) ? key_of(sum_of(clamped_number(first), clamped_number(second))) : first;
  }
  barrier();
  uint last_kept = 0;
  EACH_OWN(group, constants.groups) {
    uint rank = 0;
    ROLLED for (uint other = 0; other < constants.groups; ++other) rank += uint(place_of(other) < place_of(group));
    if (rank == constants.top_groups - 1) last_kept = group;
  }
  return place_of(group_max(last_kept));
}

void choose(Row row, RowScores scores) {
  const uint size = constants.header.length / constants.groups;
  U64 last_kept = U64(0, 0);
  if (constants.groups > 1) last_kept = rank_groups(row, scores, size);
  U64 next = U64(0, 0);
  ROLLED for (uint rank = 0; rank < constants.k; ++rank) {
    U64 least = U64(kExcludedKey, 0);
    EACH_OWN(expert, constants.header.length) {
      if (constants.groups > 1 && last_kept < place_of(expert / size)) continue;
      const U64 place = U64(expert_key(row, scores, expert), expert);
      least = pick(place < next, least, lesser(least, place));
    }
    const uint key = ~group_max(~least.high);
    const uint expert = ~group_max(select(least.high == key, ~least.low, 0));
    if (thread == 0) chosen[rank] = expert;
    next = U64(key, expert + 1);
  }
  barrier();
}

void write(Row row, RowScores scores, bool has_nan) {
  // From here on, `chosen` holds the chosen logits' keys.
  uint least = kExcludedKey;
  EACH_OWN(rank, constants.k) {
    store_u64<kSecondOut>(row.at(kSecondOut, rank), U64(0, chosen[rank]));
    chosen[rank] = logit_key(row, chosen[rank]);
    least = min(least, chosen[rank]);
  }
  const uint greatest = clamped_number(~group_max(~least));
  U64 total = U64(0, 0);
  EACH_OWN(rank, constants.k) total = total + relative_score(scores.is_sigmoid, clamped_number(chosen[rank]), greatest).fixed();
  const Scaled inverse = inverse_of_sum(group_sum(total));
  EACH_OWN(rank, constants.k) {
    const uint logit = clamped_number(chosen[rank]);
    const Scaled share = has(kRenormalizes) ? relative_score(scores.is_sigmoid, logit, greatest) * inverse : scores.of(logit);
    const uint weight = (share * Scaled(constants.scale_significand, int(constants.scale_halvings))).as_float() | constants.scale_sign;
    store_word<kOut>(row.at(kOut, rank), select(has_nan, 0x7fc00000, weight));
  }
}

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  thread = thread_id.x;
  const Row row = Row(constants.header.first_group + group_id.x);
  const uint length = constants.header.length;
  // The complement of the least key, and the greatest.
  uint extremes[2] = {0, 0};
  EACH_OWN(expert, length) {
    const uint key = logit_key(row, expert);
    extremes[0] = max(extremes[0], ~key);
    extremes[1] = max(extremes[1], key);
  }
  group_reduce<false, 2>(extremes);
  RowScores scores = RowScores(has(kIsSigmoid), clamped_number(~extremes[0]), Scaled(0, 0));
  if (!has(kIsSigmoid) && either(chooses_by_scores(), !has(kRenormalizes))) {
    U64 total = U64(0, 0);
    EACH_OWN(expert, length) total = total + exp_of_difference(clamped_number(logit_key(row, expert)), scores.greatest).fixed();
    scores.inverse_total = inverse_of_sum(group_sum(total));
  }
  EACH_OWN(expert, min(length, kCachedExperts)) cached_keys[expert] = computed_key(row, scores, expert);
  barrier();
  choose(row, scores);
  write(row, scores, extremes[1] == kNanKey);
}
