// The runs of a sorted row, a tile at a time. Bound by memory.
#include <algorithm>

#include "backend/cpu/primitives.h"
#include "backend/cpu/runtime/threads.h"

namespace ts::cpu {
namespace {

template <class Raw>
class Tile {
 public:
  Tile(const Runs& job, i64 number)
      : elements(static_cast<const Raw*>(job.sorted) + number * Runs::kTile),
        size(lesser(Runs::kTile, job.length - number * Runs::kTile)),
        codec_(job.codec.as<KeyOf<Raw>>()) {
    keys_[0] = number == 0 ? ~codec_.encode(elements[0]) : codec_.encode(elements[-1]);
    // In a sorted row, equal ends leave nothing between them to read.
    is_flat = number > 0 && keys_[0] == codec_.encode(elements[size - 1]);
  }

  void read(const Kernels& kernels) { kernels.elements<Raw>().encode(elements, size, codec_, keys_ + 1); }
  // After read().
  [[nodiscard]] u32 starts_run(i64 i) const { return keys_[i] != keys_[i + 1] ? 1 : 0; }

  [[nodiscard]] u32 count_starts(const Kernels& kernels) const {
    auto count = static_cast<u32>(kernels.keys<KeyOf<Raw>>().find_repeat(keys_, 1, size + 1) - 1);
    for (i64 i = count; i < size; ++i) count += starts_run(i);
    return count;
  }

  const Raw* elements;
  i64 size;
  bool is_flat;

 private:
  KeyCodec<KeyOf<Raw>> codec_;
  KeyOf<Raw> keys_[1 + Runs::kTile];
};

template <class Visit>
void for_each_tile(const Runs& job, int threads, Visit visit) {
  with_unsigned(job.key_bytes, [&]<class Raw>(Raw /*zero*/) {
    parallel_stretches(threads, job.tiles(), 4 * tuning::kTaskElements / Runs::kTile,
                       [&](i64 begin, i64 end) {
                         for (i64 number = begin; number < end; ++number) {
                           Tile<Raw> tile(job, number);
                           visit(number, tile);
                         }
                       });
  });
}

}  // namespace

void count_runs(const Kernels& kernels, const Runs& job, int threads) {
  job.by_tile[job.tiles()] = 0;
  for_each_tile(job, threads, [&](i64 number, auto& tile) {
    u32 count = 0;
    if (!tile.is_flat) {
      tile.read(kernels);
      count = tile.count_starts(kernels);
    }
    job.by_tile[number] = count;
  });
}

void collect_runs(const Kernels& kernels, const Runs& job, int threads) {
  if (job.starts != nullptr) write_element(job.starts, job.by_tile[job.tiles()], job.start_bytes, job.length);
  for_each_tile(job, threads, [&]<class Raw>(i64 number, Tile<Raw>& tile) {
    const i64 first = number * Runs::kTile;
    const i64 before = job.by_tile[number];
    const i64 count = job.by_tile[number + 1] - before;
    const i64 step = job.values_step;
    Raw* const values = static_cast<Raw*>(job.values) + before * step;
    if (count == tile.size && step == 1 && job.starts == nullptr && job.numbers == nullptr)
      return static_cast<void>(std::copy_n(tile.elements, count, values));
    if (count > 0) tile.read(kernels);
    u16 heads[Runs::kTile];
    for (i64 i = 0, found = 0; found < count; found += tile.starts_run(i++))
      heads[found] = static_cast<u16>(i);
    for (i64 i = 0; i < count; ++i) values[i * step] = tile.elements[heads[i]];
    for (i64 i = 0; job.starts != nullptr && i < count; ++i)
      write_element(job.starts, before + i, job.start_bytes, first + heads[i]);
    for (i64 i = 0, run = before - 1; job.numbers != nullptr && i < tile.size; ++i) {
      run += count > 0 ? tile.starts_run(i) : 0;
      write_element(job.numbers, first + i, job.number_bytes, run);
    }
  });
}

}  // namespace ts::cpu
