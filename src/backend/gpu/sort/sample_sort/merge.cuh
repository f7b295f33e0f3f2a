// Sample sort's fallback (see work.cuh): a bottom-up merge sort of the sorted tiles of oversized buckets,
// back and forth between the results and the last level's records. Each element finds its place by a binary
// search, with ties to the left run. Blocks take tasks in order from a counter, so they wait only for blocks
// that have started. Bound by the searches' reads; it takes a very unlucky sample to get here.
#pragma once

#include "backend/gpu/sort/sample_sort/packing.cuh"
#include "backend/gpu/sort/sample_sort/slice_io.cuh"

namespace ts::gpu::sample_sort {

class Merge {
 public:
  static constexpr size_t kSharedBytes = sizeof(u32);

  TS_DEVICE static void run(const Job& job) {
    const u32 tiles = job.level.lists.sizes->tiles;
    const u32 tasks = job.counters->merge_rounds * tiles;
    if (tasks == 0) return;
    u32& ticket = *reinterpret_cast<u32*>(lanes::shared_memory());
    while (true) {
      if (lanes::thread_index() == 0) ticket = lanes::atomic_add(&job.counters->merge_tickets, 1);
      lanes::barrier();
      const u32 task = ticket;
      lanes::barrier();
      if (task >= tasks) return;
      run_task(job, job.level.lists.tiles[task % tiles], task / tiles);
    }
  }

 private:
  TS_DEVICE static void run_task(const Job& job, const Slice& tile, u32 round) {
    Segment& segment = job.level.lists.segments[tile.segment];
    const u32 tiles = tiles_in(segment.length, job.piece_size);
    if (tile.keys.is_one_key() || round >= Packing::merge_rounds(tiles)) return;
    lanes::report_fallback("merge_sort");
    if (lanes::thread_index() == 0) {
      while (lanes::load_published(&segment.merged_tiles) < round * tiles)
        lanes::await_other_block(tuning::kMergeWaitNanoseconds);
      lanes::fence();
    }
    lanes::barrier();
    const Destination results = Destination::in_results(job, segment.place, true);
    const Destination records = Destination::in_records(job, job.level.from, segment.place);
    const i64 first = tile.place - segment.place;
    for (i64 rank = first + lanes::thread_index(); rank < first + tile.length;
         rank += tuning::kMergeThreads) {
      move(job, round % 2 == 0 ? results : records, round % 2 == 0 ? records : results, rank,
           i64{job.piece_size} << round, segment.length);
    }
    lanes::barrier();
    if (lanes::thread_index() == 0) {
      lanes::fence();
      lanes::atomic_add(&segment.merged_tiles, 1);
    }
  }

  // Sorted runs of `width` merge in pairs.
  TS_DEVICE static void move(const Job& job, const Destination& from, const Destination& to, i64 rank,
                             i64 width, i64 length) {
    const int key_bytes = job.sort.key_bytes;
    const auto bits_at = [&](i64 at) { return read_element(from.keys, at * from.key_step, key_bytes); };
    const u64 bits = bits_at(rank);
    const u64 key = job.codec.encode(bits);
    const i64 own_begin = rank & ~(width - 1);
    const i64 other_begin = own_begin ^ width;
    i64 low = other_begin;
    for (i64 high = lesser(other_begin + width, length); low < high;) {
      const i64 middle = low + (high - low) / 2;
      const u64 other = job.codec.encode(bits_at(middle));
      other < key || (other == key && other_begin < own_begin) ? low = middle + 1 : high = middle;
    }
    const i64 merged = lesser(own_begin, other_begin) + (rank - own_begin) + (low - other_begin);
    write_element(to.keys, merged * to.key_step, key_bytes, bits);
    const int parts = ceil_div(job.payload_bytes, 8);
    for (int part = 0; part < parts; ++part) {
      write_element(
          to.payload, merged * to.payload_step * parts + part, to.payload_bytes / parts,
          read_element(from.payload, rank * from.payload_step * parts + part, from.payload_bytes / parts));
    }
  }
};

}  // namespace ts::gpu::sample_sort
