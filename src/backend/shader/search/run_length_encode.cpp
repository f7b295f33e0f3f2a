// Plans the run-length encoding of a sorted row, in chunks of tiles that fit their bindings.
#include "backend/shader/plans.h"
#include "backend/shader/search/constants.h"

namespace ts::shader {
namespace {

struct Chunk {
  i64 first_tile;
  i64 end_tile;
  i64 first;
  i64 count;
};

template <class Visit>
void for_each_chunk(const Planner& planner, const Runs& job, Visit visit) {
  const i64 widest = greater<i64>(sizeof(i64), std::abs(job.values_step) * job.key_bytes);
  const i64 tiles = greater<i64>((planner.max_span() / widest - 1) / Runs::kTile, 1);
  for (i64 tile = 0; tile < job.tiles(); tile += tiles) {
    const i64 first = tile * Runs::kTile;
    visit(Chunk{tile, lesser(tile + tiles, job.tiles()), first,
                lesser(tiles * Runs::kTile, job.length - first)});
  }
}

Rows line(const void* data, int bytes, i64 step, i64 first, i64 length) {
  if (data == nullptr || length == 0) return {};
  return {{address_of(data) + first * step * bytes, bytes, step}, length};
}

void add(Planner& planner, const Runs& job, const Chunk& chunk, const std::array<Rows, 3>& others, u32 mode,
         i64 runs) {
  const i64 before = chunk.first > 0 ? 1 : 0;
  const Rows sorted = line(job.sorted, job.key_bytes, 1, chunk.first - before, chunk.count + before);
  const Kernel& kernel = *planner.kernels(Family::kRunLengthEncode, words_in(job.key_bytes)).front();
  const auto add_box = [&](RunsConstants& constants, const Bound& bound, i64 /*rows*/) {
    constants.header.length = low_word(chunk.count);
    constants.order = order_of(job.codec, job.key_bytes);
    constants.shape = planner.shape(kernel, 0, 0);
    constants.mode = mode | (before == 0 ? kStartsRow : 0) | (chunk.end_tile == job.tiles() ? kEndsRow : 0);
    std::tie(constants.first_low, constants.first_high) = halves(chunk.first);
    std::tie(constants.runs_low, constants.runs_high) = halves(runs);
    planner.add(kernel, chunk.end_tile - chunk.first_tile, bound, constants);
  };
  planner.for_each_box_of_rows<RunsConstants>({sorted, others[0], others[1], others[2]}, {}, {}, add_box);
}

Rows by_tile(const i64* counts, const Chunk& chunk) {
  return line(counts, sizeof(i64), 1, chunk.first_tile, chunk.end_tile - chunk.first_tile);
}

}  // namespace

void plan_count_runs(Planner& planner, const Runs& job) {
  plan_zero(planner, Span::of(job.by_tile, sizeof(i64)));
  for_each_chunk(planner, job, [&](const Chunk& chunk) {
    add(planner, job, chunk, {{{}, by_tile(job.by_tile + 1, chunk), {}}}, kCountsRuns, 0);
  });
}

void plan_collect_runs(Planner& planner, const Runs& job, const std::function<i64(i64 tile)>& runs_before) {
  i64 runs = 0;
  for_each_chunk(planner, job, [&](const Chunk& chunk) {
    const i64 count = runs_before(chunk.end_tile) - runs;
    const Rows starts =
        line(job.starts, job.start_bytes, 1, runs, count + (chunk.end_tile == job.tiles() ? 1 : 0));
    add(planner, job, chunk,
        {by_tile(job.by_tile, chunk), line(job.values, job.key_bytes, job.values_step, runs, count), starts},
        0, runs);
    if (job.numbers != nullptr) {
      const Rows numbers = line(job.numbers, job.number_bytes, 1, chunk.first, chunk.count);
      add(planner, job, chunk, {by_tile(job.by_tile, chunk), {}, numbers}, kWritesNumbers, runs);
    }
    runs += count;
  });
}

}  // namespace ts::shader
