// Top-k in one launch, by a radix select on a row that a thread block cluster holds in shared memory. Bound by
// the latency of about five cluster barriers.
#include "backend/gpu/select/resident_row.cuh"

namespace ts::gpu {
namespace {

// Its words are the ordered keys.
struct KeyOrder {
  using Word = u32;

  TS_DEVICE static u32 last_word() { return ~0U; }
  TS_DEVICE static bool converts() { return true; }
  [[nodiscard]] TS_DEVICE u32 convert(u32 bits) const { return codec.encode(bits); }
  TS_DEVICE static u32 better(u32 a, u32 b) { return lesser(a, b); }
  TS_DEVICE static bool is_between(u32 word, u32 first, u32 last) { return word - first <= last - first; }
  TS_DEVICE static u32 key(u32 word) { return word; }
  TS_DEVICE static u32 word(u32 key) { return key; }
  TS_DEVICE static bool compares(u32 /*key*/) { return true; }

  KeyCodec<u32> codec;
};

struct ClusterJob {
  ResidentShape shape;
  KeyOrder order;
  Select select;
};

TS_KERNEL(ResidentShape::kMaxThreads, 1)
select_in_clusters(TS_ARGUMENT ClusterJob job, i64 first_block) {
  lanes::follow_earlier_kernel();
  const Select& select = job.select;
  const i64 block = first_block + lanes::block_index();
  const i64 number = quotient(block, job.shape.blocks);
  const Offsets start = select.start_of(number);
  const ChunkedRow<u32> input(select.row, start, select.length_of(number));
  ResidentRow row(job.shape, static_cast<int>(block - number * job.shape.blocks), job.order, input);
  row.finish_reading(select.row.key_bytes);

  const auto k = static_cast<u32>(select.k);
  const u32 last_key = ~0U >> (32 - 8 * select.row.key_bytes);
  const u64 chosen = row.live_within({0, row.find_rank(row.find_best_keys(), k, last_key)});
  if (select.sorted) {
    row.for_each_in_order(chosen, [&](u32 rank, u64 position) {
      select.put(number, start, rank, row.place_at(position) - input.skew());
    });
  } else {
    u64 slot = row.cluster.sums(row.count_of(chosen)).before;
    row.for_each(chosen, [&](int item) {
      // Elements that share a key, as NaNs and zeros do, are read again.
      const u32 place = row.first_place() + item;
      const u32 bits = job.order.codec.decode(row.word_of(item));
      const bool is_shared = bits == 0 || row.word_of(item) == job.order.codec.collapsed_key;
      select.put(number, start, slot++, place - input.skew(), is_shared ? input.at(place) : bits);
    });
  }
  for (u32 slot = input.length() + lanes::thread_index(); slot < k && row.cluster.rank() == 0;
       slot += lanes::block_threads())
    select.put(number, start, slot, -1, select.filler);
}

}  // namespace

bool cluster_select_can(const Select& job, int device) { return ResidentShape::plan(job.row, device).has_value(); }

void run_cluster_select(const Select& job, const Target& target) {
  const ResidentShape shape = *ResidentShape::plan(job.row, target.queue.device);
  launch("select_in_clusters", select_in_clusters, ClusterJob{shape, {job.row.codec.as<u32>()}, job},
         shape.grid(job.row.rows), target, true);
}

}  // namespace ts::gpu
