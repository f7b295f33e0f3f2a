// Log-probabilities and ranks. Each warp reads a stretch of a row, and adds to the row's softmax denominator
// and to the count of tokens before each drawn one. Those are integers, so the order of the atomic additions
// changes nothing. A second kernel writes the results. Bound by computing the masses.
#include "backend/gpu/gpu_primitives.h"
#include "backend/gpu/select/chunked_row.cuh"

namespace ts::gpu {
namespace {

constexpr int kThreads = 256;
// For each thread. More spread the cost of finding the row's greatest logit; fewer give a small batch more
// blocks.
constexpr int kFewChunks = 2;
constexpr int kManyChunks = 8;
constexpr i64 kMinTokensForMany = 1 << 22;

struct SumJob : LogProbabilities {
  u64* sums;  // For each row: the denominator, and then a count for each draw.
  i64 blocks_per_row;

  [[nodiscard]] TS_DEVICE u64* sums_of(i64 row) const { return sums + row * (1 + drawn.count); }
  template <class Key>
  [[nodiscard]] TS_DEVICE Key greatest(i64 row) const {
    return static_cast<Key>(logits.read(row, top.token(row, 0)));
  }
};

template <class Key, int kChunks>
TS_KERNEL(kThreads, 4)
sum_masses(TS_ARGUMENT SumJob job, i64 first_block) {
  using namespace lanes;
  constexpr int kItems = kChunks * kChunk;
  follow_earlier_kernel();
  const i64 block = first_block + block_index();
  const i64 number = quotient(block, job.blocks_per_row);
  const KeyCodec<Key> codec = job.codec.as<Key>();
  const ChunkedRow<Key> row(job.logits.data, job.logits.at(number, 0), job.logits.bytes, job.logits.step,
                            job.length);
  u32 places[kChunks];
  TS_UNROLL
  for (int chunk = 0; chunk < kChunks; ++chunk)
    places[chunk] = ((static_cast<u32>(block - number * job.blocks_per_row) * kChunks + chunk) * kThreads +
                     thread_index()) *
                    kChunk;
  Key keys[kItems];
  row.load(places, keys, codec.magnitude_mask);  // Places outside the row read as NaN, which has no mass.
  const Key greatest = job.greatest<Key>(number);
  if (codec.encode(greatest) >= job.format.dead_key) return;

  const Scales scales(job.format.widen(greatest, greatest), kFloatOne);
  float logits[kItems];
  job.format.widen_all(keys, greatest, logits);
  u64 mass = 0;
  TS_UNROLL
  for (const float logit : logits) mass += fine_mass(scales.halvings(logit));
  mass = warp_wide_sum(mass);
  if (lane_index() == 0 && mass != 0) atomic_add(job.sums_of(number), mass);

  // Comparing floats saves making keys, but two float64s may have become one float.
  if constexpr (sizeof(Key) == 8) encode_all(codec, keys);
  for (int draw = 0; draw < job.drawn.count; ++draw) {
    const u32 place = greater(job.drawn.token(number, draw), 0) + row.skew();
    const Key bits = row.at(place);
    const Key key = codec.encode(bits);
    const float logit = job.format.widen(bits, greatest);
    const auto ties = [&](int i) { return sizeof(Key) == 8 ? keys[i] == key : logits[i] == logit; };
    u32 before = 0;
    bool has_ties = false;
    TS_UNROLL
    for (int i = 0; i < kItems; ++i) {
      before += (sizeof(Key) == 8 ? keys[i] < key : logits[i] > logit) ? 1 : 0;
      has_ties |= ties(i);
    }
    if (has_ties) {
      TS_UNROLL
      for (int i = 0; i < kItems; ++i) before += ties(i) && places[i / kChunk] + i % kChunk < place ? 1 : 0;
    }
    before = warp_sum(before);
    if (lane_index() == 0 && before != 0) atomic_add(job.sums_of(number) + 1 + draw, u64{before});
  }
}

template <class Key>
TS_KERNEL(kThreads, 2)
write_logprobs(TS_ARGUMENT SumJob job, i64 first_block) {
  lanes::follow_earlier_kernel();
  const i64 thread = (first_block + lanes::block_index()) * kThreads + lanes::thread_index();
  const i64 row = quotient(thread, job.drawn.count + job.top.count);
  if (row >= job.rows) return;
  const auto place = static_cast<int>(thread - row * (job.drawn.count + job.top.count));
  const float log_total = log_of_fine_mass(*job.sums_of(row));
  if (place >= job.drawn.count)
    return job.put(job.top, row, place - job.drawn.count, job.greatest<Key>(row), log_total);
  job.put(job.drawn, row, place, job.greatest<Key>(row), log_total);
  job.ranks.write(row, place, job.drawn.token(row, place) < 0 ? ~u64{0} : 1 + job.sums_of(row)[1 + place]);
}

}  // namespace

size_t GpuPrimitives::log_probabilities_workspace(const LogProbabilities& job, const Queue& /*queue*/) const {
  return job.rows * (1 + job.drawn.count) * sizeof(u64);
}

void GpuPrimitives::log_probabilities(const LogProbabilities& given, void* workspace, const Queue& queue) {
  const Target target(queue, "log_probabilities", "sum_and_count");
  const bool is_wide = given.logits.bytes == 8;
  const bool has_many = !is_wide && given.rows * given.length >= kMinTokensForMany &&
                        given.length >= kThreads * kManyChunks * kChunk;
  const SumJob job = {
      given, static_cast<u64*>(workspace),
      ceil_div(given.length + kChunk - 1, kThreads * (has_many ? kManyChunks : kFewChunks) * kChunk)};
  clear(workspace, log_probabilities_workspace(job, queue), target);
  launch("sum_masses",
         is_wide    ? sum_masses<u64, kFewChunks>
         : has_many ? sum_masses<u32, kManyChunks>
                    : sum_masses<u32, kFewChunks>,
         job, {job.rows * job.blocks_per_row, kThreads, 0}, target, true);
  launch("write_logprobs", is_wide ? write_logprobs<u64> : write_logprobs<u32>, job,
         {ceil_div(job.rows * (job.drawn.count + job.top.count), kThreads), kThreads, 0}, target, true);
}

}  // namespace ts::gpu
