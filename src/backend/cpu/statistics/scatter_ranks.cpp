// Walks sorted rows, and writes each run of ties its rank. Bound by the cache misses of those writes.
#include "backend/cpu/primitives.h"

namespace ts::cpu {
namespace {

constexpr i64 kPrefetchDistance = 32;
constexpr i64 kMaxCachedLength = 1 << 15;
constexpr i64 kTestedAtOnce = 64;

template <class Rank>
using BitsOf = std::conditional_t<sizeof(Rank) == 8, u64, u32>;

template <class Raw, class Position, class Rank>
void scatter_part(const ScatterRanks& job, i64 row, Span part) {
  const i64 first = row * job.length;
  const Position* const order = static_cast<const Position*>(job.order) + first;
  Rank* const out = static_cast<Rank*>(job.out) + job.layout.offsets(row).of[0];
  const i64 prefetched = job.length > kMaxCachedLength ? part.end - kPrefetchDistance : 0;
  const auto put = [=, step = job.step](i64 place, Rank rank) {
    if (place < prefetched)
      prefetch<Use::kWrite>(out + static_cast<i64>(order[place + kPrefetchDistance]) * step);
    out[static_cast<i64>(order[place]) * step] = rank;
  };
  if (job.method == TieMethod::kDense) {
    const Position* const dense = static_cast<const Position*>(job.dense_ranks) + first;
    for (i64 place = part.begin; place < part.end; ++place)
      put(place, static_cast<Rank>(static_cast<i64>(dense[place]) + 1));
    return;
  }
  const Raw* const sorted = static_cast<const Raw*>(job.sorted) + first;
  const auto codec = job.codec.as<KeyOf<Raw>>();
  // This loop vectorises, and most blocks of floats have no ties.
  const auto has_ties = [&](Span block) {
    KeyOf<Raw> ties = 0;
    for (i64 place = greater<i64>(block.begin, 1); place < lesser(block.end + 1, job.length); ++place)
      ties |= codec.encode(sorted[place - 1]) == codec.encode(sorted[place]) ? 1 : 0;
    return ties != 0;
  };
  for (i64 place = part.begin; place < part.end;) {
    const Span block = {place, lesser(place + kTestedAtOnce, part.end)};
    if (job.method == TieMethod::kOrdinal || !has_ties(block)) {
      for (; place < block.end; ++place) put(place, static_cast<Rank>(place + 1));
      continue;
    }
    for (i64 begin = place - job.ties_beside(first + place, -1, place); place < block.end; begin = place) {
      i64 end = place + 1;
      for (const auto key = codec.encode(sorted[place]); end < part.end && codec.encode(sorted[end]) == key;)
        ++end;
      const i64 beyond = end < part.end ? 0 : job.ties_beside(first + end - 1, 1, job.length - end);
      const auto rank = same_bits<Rank>(static_cast<BitsOf<Rank>>(job.rank_of_run(begin, end + beyond)));
      for (; place < end; ++place) put(place, rank);
    }
  }
}

template <class Raw, class Position, class Rank>
void scatter(const ScatterRanks& job, int threads) {
  parallel_spans(threads, job.rows * job.length, tuning::kLightTaskElements, [&](i64 begin, i64 end) {
    const ScatterRanks own = job;  // A local copy need not be reloaded after each store.
    for (i64 row = begin / own.length, first = row * own.length; first < end; ++row, first += own.length)
      scatter_part<Raw, Position, Rank>(own, row,
                                        {greater<i64>(begin - first, 0), lesser(end - first, own.length)});
  });
}

}  // namespace

void CpuPrimitives::scatter_ranks(const ScatterRanks& job, void* /*workspace*/, const Queue& queue) {
  const Invocation call("scatter_ranks", kernels_, queue);
  if (!call.start("elementwise")) return;
  with_unsigned(job.key_bytes, [&]<class Raw>(Raw /*zero*/) {
    const auto scatter_as = [&]<class Wide, class Narrow>(Wide /*zero*/, Narrow /*zero*/) {
      // A row that needs 64-bit positions has 64-bit ranks too.
      (job.position_bytes == 8 ? scatter<Raw, u64, Wide>
       : job.format.bits == 64 ? scatter<Raw, u32, Wide>
                               : scatter<Raw, u32, Narrow>)(job, call.threads);
    };
    job.format.is_float() ? scatter_as(0.0, 0.0F) : scatter_as(u64{}, u32{});
  });
}

}  // namespace ts::cpu
