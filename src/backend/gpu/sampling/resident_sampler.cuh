// The filters and the draw, on a row of logits that a thread block cluster holds in shared memory. Each filter
// leaves fewer of its tokens live.
#pragma once

#include "backend/gpu/sampling/logit_order.cuh"
#include "backend/gpu/select/resident_row.cuh"

namespace ts::gpu {

using ResidentLogits = ResidentRow<LogitOrder>;

class ResidentSampler {
 public:
  TS_DEVICE ResidentSampler(const Sample& job, i64 number, const ChunkedRow<u32>& input, ResidentLogits& row)
      : job_(job),
        number_(number),
        input_(input),
        row_(row),
        order_{job.format.narrow},
        filter_(job.filter_of(number)),
        allowed_(read_mask()) {}

  // Leaves only the tokens that the mask, top-k and top-p keep. Returns whether there are any. If not, or if
  // no draw follows, the kernel needs another cluster barrier before it ends.
  TS_DEVICE bool filter() {
    row_.live &= allowed_;
    const Extremes<u32> bests = row_.find_best_keys();
    if (bests.low > bests.high || !filter_.is_valid()) return row_.live = 0, false;
    greatest_ = order_.word(bests.low);
    scales_ = Scales(greatest_, filter_.temperature);
    ResidentLogits::Window window = row_.window_of(bests.low, order_.last_possible_key());
    const i64 most = filter_.most_tokens(job_.row.length);
    const bool has_top_k = most < job_.row.length;
    if (has_top_k) {
      window.high = row_.find_rank(bests, static_cast<u32>(most), order_.last_possible_key());
      row_.live = row_.live_within(window);
    }
    if (filter_.has_top_p() && most > 1) {
      ResidentLogits::Window nucleus_end = window;
      ClusterHistogram::Goal goal = {0, filter_.nucleus_fraction()};
      if (has_top_k || !narrow_linearly(nucleus_end, goal))
        nucleus_end.high = row_.find_cut(nucleus_end, goal, [&](float logit) { return scales_.mass(logit); });
      row_.live = row_.live_within({window.low, nucleus_end.high});
    }
    return true;
  }

  // Inverts the cumulative mass. Each lane looks up one draw, and a warp takes those that fall on its tokens.
  TS_DEVICE void draw() const {
    using namespace lanes;
    u64 own = 0;
    const auto add = [&](float logit) { own += kept_mass(logit); };
    // Visiting a token by itself costs about half as much again.
    3 * warp_max(row_.count_of(row_.live)) > 2U * row_.items() ? row_.sweep(add)
        : row_.for_each(row_.live, [&](int item) { add(row_.word_of(item)); });
    const WideSums sums = row_.cluster.sums(own);
    const u64 warp_begin = shuffle_wide(sums.before, 0);
    const u64 warp_mass = shuffle_wide(sums.before + own, kLanes - 1) - warp_begin;
    for (int first = 0; first < job_.draws; first += kLanes) {
      const int draw = first + lane_index();
      const i64 uniform = draw >= job_.draws ? 0 : draw == 0 ? filter_.uniform : job_.uniform_of(number_, draw);
      if (uniform < 0 && row_.cluster.rank() == 0 && warp_index() == 0) job_.put_token(number_, draw, -1);
      const u64 target = share_of(sums.total, static_cast<u32>(uniform));
      for (Mask found = ballot(draw < job_.draws && uniform >= 0 && target - warp_begin < warp_mass); found != 0;
           found &= found - 1) {
        const u64 rest = shuffle_wide(target, trailing_zeros(found)) - sums.before;
        const int owner = trailing_zeros(ballot(rest < own));
        put_crossing(first + trailing_zeros(found), owner, shuffle_wide(rest, owner));
      }
    }
  }

  TS_DEVICE void give_no_token() const {
    for (int draw = lanes::thread_index(); draw < job_.draws && row_.cluster.rank() == 0;
         draw += lanes::block_threads())
      job_.put_token(number_, draw, -1);
  }

  // Writes the filtered row. Each warp writes its own lanes' tokens, coalesced.
  TS_DEVICE void write() const {
    using namespace lanes;
    u64 kept = row_.live;
    if (filter_.least_mass() != 0) {
      row_.for_each(kept, [&](int item) { kept ^= u64{kept_mass(row_.word_of(item)) == 0} << item; });
    }
    row_.blank_all_but(kept);
    warp_sync();
    const SortRows& rows = job_.row;
    const i64 step = rows.step.of[SortRows::kValues];
    const u32 first = row_.first_place() - lane_index() * row_.items();
    with_element_type<u32>(rows.key_bytes, [&]<class Raw>(Raw /*zero*/) {
      struct alignas(kChunk * sizeof(Raw)) Chunk {
        Raw element[kChunk];
      };
      Raw* const out = static_cast<Raw*>(rows.values) + rows.row_start(number_).of[SortRows::kValues] -
                       i64{input_.skew()} * step;
      const bool is_aligned = step == 1 && reinterpret_cast<std::uintptr_t>(out) % sizeof(Chunk) == 0;
      for (int item = lane_index() * kChunk; item < row_.items() * kLanes; item += kLanes * kChunk) {
        const u32 place = first + item;
        float logits[kChunk];
        __builtin_memcpy(logits, __builtin_assume_aligned(&row_.word_of(0, item), sizeof logits), sizeof logits);
        Chunk chunk;
        TS_UNROLL
        for (int i = 0; i < kChunk; ++i) {
          const float logit = greater_number(order_.last_word(), logits[i]);
          chunk.element[i] = static_cast<Raw>(sizeof(Raw) == 4 ? same_bits<u32>(logit) : order_.format.narrow(logit));
        }
        if (is_aligned && place >= input_.skew() && place + kChunk <= input_.end()) {
          *reinterpret_cast<Chunk*>(out + place) = chunk;
          continue;
        }
        TS_UNROLL
        for (int i = 0; i < kChunk; ++i) {
          if (input_.has(place + i)) out[(place + i) * step] = chunk.element[i];
        }
      }
    });
  }

 private:
  // This thread's bits of the grammar's mask. They lie in up to three words.
  [[nodiscard]] TS_DEVICE u64 read_mask() const {
    if (job_.allowed.bytes == 0) return ~u64{0};
    constexpr int kWordBits = MaskLogits::kTokensPerWord;
    const int token = static_cast<int>(row_.first_place() - input_.skew());
    const int last_word = static_cast<int>(input_.length() - 1) / kWordBits;
    u64 words[3];
    TS_UNROLL
    for (int i = 0; i < 3; ++i) {
      const int word = lesser(greater((token >> 5) + i, 0), last_word);
      words[i] = static_cast<const u32*>(job_.allowed.data)[job_.allowed.at(number_, word)];
    }
    const int offset = token & (kWordBits - 1);
    return (words[0] | words[1] << kWordBits) >> offset | words[2] << kWordBits << (kWordBits - offset);
  }

  [[nodiscard]] TS_DEVICE u32 kept_mass(float logit) const {
    const u32 mass = scales_.mass(logit);
    return mass >= filter_.least_mass() ? mass : 0;
  }

  // Top-p's first histogram, with bins of equal width: those of keys would spend most on numbers near zero. The
  // width is a power of two, so that a bin's edges are exact. Returns whether the window's end is the cut.
  TS_DEVICE bool narrow_linearly(ResidentLogits::Window& window, ClusterHistogram::Goal& goal) const {
    constexpr int kLastBin = ClusterHistogram::kBins - 1;
    // Bins are 1/64 to 1/32 of a temperature wide. The last also holds all that lie further down.
    const int power = 5 + 127 - static_cast<int>(filter_.temperature >> 23);
    if (power < 0 || power > 64) return false;
    const auto per_unit = same_bits<float>((127 + power) << 23);
    const auto width = same_bits<float>((127 - power) << 23);
    if (greatest_ * per_unit > 0x1p22F || greatest_ * per_unit < -0x1p22F) return false;
    const int top = static_cast<int>(floorf(greatest_ * per_unit));
    const auto bottom = static_cast<float>(top - kLastBin);
    ClusterHistogram& histogram = row_.histogram();
    // The outer bins are added up in registers: many tokens may share them, and the atomics would queue.
    u64 first_bin = 0;
    u64 last_bin = 0;
    row_.sweep([&](float logit) {
      const int bin = top - static_cast<int>(floorf(greater_number(bottom, logit * per_unit)));
      const u32 mass = scales_.mass(logit);
      if (bin == 0) first_bin += mass;
      else if (bin == kLastBin) last_bin += mass;
      else histogram.add(bin, mass);
    });
    histogram.add(0, first_bin);
    histogram.add(kLastBin, last_bin);
    const auto crossing = histogram.cross(row_.cluster, goal);
    const auto edge = static_cast<float>(top - static_cast<int>(crossing.bin));
    const u32 last_key = crossing.bin == kLastBin ? order_.last_possible_key() : order_.key(edge * width);
    window = row_.window_of(order_.key((edge + 1) * width) + 1, last_key);
    goal = {crossing.needed, 0};
    return crossing.weight - crossing.needed < scales_.mass(order_.word(last_key));
  }

  // The token at which the masses of one lane's tokens exceed `rest`. The warp's lanes take two each.
  TS_DEVICE void put_crossing(int draw, int owner, u64 rest) const {
    using namespace lanes;
    const u64 live = shuffle_wide(row_.live, owner);
    const int item = lesser(2 * lane_index(), 62);
    u32 masses[2];
    TS_UNROLL
    for (int i = 0; i < 2; ++i) masses[i] = (live >> (item + i) & 1) != 0 ? kept_mass(row_.word_of(owner, item + i)) : 0;
    const u64 own = u64{masses[0]} + masses[1];
    rest -= warp_inclusive_wide_sum(own) - own;
    const u32 place = row_.first_place() + (owner - lane_index()) * row_.items() + item;
    if (rest < own) job_.put_token(number_, draw, place + (rest < masses[0] ? 0 : 1) - input_.skew());
  }

  const Sample& job_;
  i64 number_;
  const ChunkedRow<u32>& input_;
  ResidentLogits& row_;
  LogitOrder order_;
  Filter filter_;
  u64 allowed_;
  float greatest_ = 0;
  Scales scales_ = {};
};

}  // namespace ts::gpu
