// What follows once a sampled row's cut is known: the draws, which invert the cumulative mass in index order,
// or the filtered row.
#pragma once

#include "backend/gpu/sampling/grouped_logits.cuh"

namespace ts::gpu {

template <class Raw>
class GroupResults {
  using Row = typename GroupedLogits<Raw>::Row;

 public:
  // Tokens stay up to the position `cut`.
  TS_DEVICE GroupResults(const GroupedLogits<Raw>& logits, u64 cut)
      : logits_(logits), job_(logits.job), row_(logits.row), cut_(cut) {}

  // For the leader, if its list has all tokens that stay, in index order. Every thread looks up every draw.
  TS_DEVICE void draw_from_list(u32 size) const {
    const auto mass_at = [&](u64 position) {
      return position <= cut_ ? logits_.after_min_p(logits_.mass_of(key_at(position))) : 0;
    };
    u64 own = 0;
    for_each_listed_in_order(size, [&](u64 position) { own += mass_at(position); });
    const lanes::WideSums sums = block_wide_sums(own, GroupMemory::scratch().wide_sums);
    if (lanes::ballot(own != 0) == 0 && lanes::warp_index() != 0) return;
    i64 uniforms = 0;
    TS_NO_UNROLL
    for (int draw = 0; draw < job_.draws; ++draw) {
      // The lanes fetch or compute the next draws' numbers together.
      if (draw % lanes::kLanes == 0)
        uniforms = uniform_of(lesser(draw + lanes::lane_index(), job_.draws - 1));
      const auto uniform = static_cast<i64>(lanes::shuffle_wide(uniforms, draw % lanes::kLanes));
      u64 rest = share_of(sums.total, static_cast<u32>(uniform)) - sums.before;
      const bool has_token = uniform >= 0 && sums.total != 0;
      if (has_token ? rest >= own : lanes::thread_index() != 0) continue;
      i64 column = -1;
      for_each_listed_in_order(has_token ? size : 0, [&](u64 position) {
        const u32 mass = mass_at(position);
        if (rest < mass) column = place_at(position) - row_.skew();
        rest -= mass;
      });
      job_.put_token(logits_.number, draw, column);
    }
  }

  // For the leader, if it has the tile sums. Each warp takes a draw, finds its tile, and reads that again.
  TS_DEVICE void draw_from_tiles() const {
    using namespace lanes;
    const Bin* const sums = logits_.memory.tile_sums();
    const u32 tiles = logits_.tiles();
    u64 own = 0;
    logits_.for_each_tile([&](u32 /*tile*/, Bin sum) { own += sum.value(); });
    const WideSums block = block_wide_sums(own, GroupMemory::scratch().wide_sums);
    const u64 total = block.total;
    if (job_.draws == 1 && block_threads() >= kLanes * kGroup) return draw_once(own, block);
    u64 before = block.before;
    logits_.for_each_tile([&](u32 /*tile*/, Bin& sum) {
      before += sum.value();
      sum = Bin::of(before - sum.value());
    });
    barrier();
    TS_NO_UNROLL
    for (int draw = warp_index(); draw < job_.draws; draw += block_threads() / kLanes) {
      const i64 uniform = uniform_of(draw);
      const u64 target = share_of(total, static_cast<u32>(uniform));
      u32 earlier = 0;
      for (u32 tile = lane_index(); tile < tiles; tile += kLanes)
        earlier += sums[tile].value() <= target ? 1 : 0;
      const u32 tile = warp_sum(earlier) - 1;
      const i64 column = column_in(tile, target - sums[tile].value());
      // No lane has it if the caller changes the logits while this runs.
      const bool has_token = ballot(column >= 0) != 0 && uniform >= 0;
      if (has_token ? column >= 0 : lane_index() == 0)
        job_.put_token(logits_.number, draw, has_token ? column : -1);
    }
  }

  // For the cluster. The lanes take neighbouring chunks of their tile, and read only groups where a token
  // stays.
  TS_DEVICE void write(bool keeps_any) const {
    using namespace lanes;
    using Chunk = typename Row::Chunk;
    const i64 step = job_.row.step.of[SortRows::kValues];
    Raw* const out = static_cast<Raw*>(job_.row.values) +
                     job_.row.row_start(logits_.number).of[SortRows::kValues] - i64{row_.skew()} * step;
    const bool is_aligned = step == 1 && reinterpret_cast<std::uintptr_t>(out) % sizeof(Chunk) == 0;
    const auto dropped = static_cast<Raw>(job_.format.minus_infinity);
    for_each_own_group(logits_.cluster, row_.groups(), [&](u32 group) {
      u32 staying = 0;
      if (keeps_any && logits_.reaches(group, cut_)) {
        u32 masses[kGroup];
        staying = weigh_group(group, masses);
      }
      warp_sync();
      TS_NO_UNROLL
      for (u32 item = lane_index() * kChunk; item < kLanes * kGroup; item += kLanes * kChunk) {
        const u32 place = (group - lane_index()) * kGroup + item;
        const u32 stays = shuffle(staying, static_cast<int>(item / kGroup)) >> item % kGroup;
        Chunk chunk;
        TS_UNROLL
        for (int i = 0; i < kChunk; ++i)
          chunk.element[i] = (stays >> i & 1) != 0 ? row_.bits_at(place + i) : dropped;
        if (is_aligned && row_.has(place) && row_.has(place + kChunk - 1)) {
          *reinterpret_cast<Chunk*>(out + place) = chunk;
        } else {
          TS_UNROLL
          for (int i = 0; i < kChunk; ++i) {
            if (row_.has(place + i)) out[(place + i) * step] = chunk.element[i];
          }
        }
      }
    });
  }

 private:
  [[nodiscard]] TS_DEVICE i64 uniform_of(int draw) const {
    return draw == 0 ? logits_.filter().uniform : job_.uniform_of(logits_.number, draw);
  }

  // Quicker for one draw: each thread takes one token of its tile. `own` is the mass of this thread's tiles.
  TS_DEVICE void draw_once(u64 own, lanes::WideSums block) const {
    auto& scratch = GroupMemory::scratch();
    const i64 uniform = logits_.filter().uniform;
    u64 target = share_of(block.total, static_cast<u32>(uniform)) - block.before;
    const bool has_tile = target < own;
    logits_.for_each_tile([&](u32 tile, Bin sum) {
      if (target < sum.value()) scratch.message = u64{tile} << kTileMassBits | target;
      target -= sum.value();
    });
    if (lanes::thread_index() == 0) job_.put_token(logits_.number, 0, -1);
    if (!lanes::barrier_any(has_tile) || uniform < 0) return;
    const u32 place =
        static_cast<u32>(scratch.message >> kTileMassBits) * lanes::kLanes * kGroup + lanes::thread_index();
    u32 mass = 0;
    if (lanes::thread_index() < lanes::kLanes * kGroup &&
        (row_.present_in(place / kGroup) >> place % kGroup & 1) != 0) {
      const float logit = row_.word_of(row_.bits_at(place));
      // Whatever key a NaN gets, it has no mass.
      if (position_of(logits_.order().key(logit), place) <= cut_)
        mass = logits_.after_min_p(logits_.scales.mass(logit));
    }
    const u64 rest =
        scratch.message % (u64{1} << kTileMassBits) - block_wide_sums(mass, scratch.wide_sums).before;
    if (rest < mass) job_.put_token(logits_.number, 0, place - row_.skew());
  }

  // Returns a bit for each token that stays, and gives the others no mass.
  TS_DEVICE u32 weigh_group(u32 group, u32 (&masses)[kGroup]) const {
    float words[kGroup];
    row_.load(group, words);
    u32 staying = logits_.before(cut_ + 1, group, words);
    TS_UNROLL
    for (int i = 0; i < kGroup; ++i) {
      const u32 mass = logits_.scales.mass(words[i]);
      staying &= mass >= logits_.least_mass ? ~0U : ~(1U << i);
      masses[i] = (staying >> i & 1) != 0 ? mass : 0;
    }
    return staying;
  }

  // In the lane that has it, the column at which a tile's masses exceed `rest`. Otherwise -1.
  [[nodiscard]] TS_DEVICE i64 column_in(u32 tile, u64 rest) const {
    const u32 group = tile * lanes::kLanes + lanes::lane_index();
    u32 masses[kGroup];
    weigh_group(group, masses);
    u64 own = 0;
    TS_UNROLL
    for (const u32 mass : masses) own += mass;
    rest -= lanes::warp_inclusive_wide_sum(own) - own;
    u32 place = group * kGroup;
    u64 through = 0;
    TS_UNROLL
    for (const u32 mass : masses) place += (through += mass) <= rest ? 1 : 0;
    return rest < own ? i64{place - row_.skew()} : -1;
  }

  const GroupedLogits<Raw>& logits_;
  const Sample& job_;
  const Row& row_;
  u64 cut_;
};

}  // namespace ts::gpu
