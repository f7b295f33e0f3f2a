// MSD radix select (Alabi et al., 2012) of one key, by a block or a cluster. It moves no keys: each pass
// counts those of the remaining range into bins of equal width, until one key or one value is left. The
// column is found the same way, among the columns of that key's copies, which gives the stable answer.
//
// A source of keys has `for_each(visit)`, which calls visit(key, place) for this thread's share, and
// `column(place)`. It may add keys of all ones, whose columns are past the row.
#pragma once

#include "backend/gpu/scan/block_scan.cuh"
#include "backend/gpu/select/chunked_row.cuh"
#include "backend/gpu/select/cluster.cuh"

namespace ts::gpu {

inline constexpr int kSelectItems = 16;  // For each thread, at a time.

// Where a thread's item lies, if a block reads from `first` on with its threads' chunks interleaved.
TS_DEVICE u32 striped_place(u32 first, int item) {
  return first + (item / kChunk * lanes::block_threads() + lanes::thread_index()) * kChunk + item % kChunk;
}

// Returns a bit for each item that is in the row.
template <Reading kReading = Reading::kUsual, class Key>
TS_DEVICE u32 load_striped(const ChunkedRow<Key>& row, u32 first, Key (&bits)[kSelectItems]) {
  u32 places[kSelectItems / kChunk];
  TS_UNROLL
  for (int chunk = 0; chunk < kSelectItems / kChunk; ++chunk)
    places[chunk] = striped_place(first, chunk * kChunk);
  return row.template load<kReading>(places, bits);
}

struct SelectMemory {
  static constexpr int kMaxBinBits = 11;
  static constexpr int kMaxReduced = 3;

  lanes::Quad counts[(1 << kMaxBinBits) / 4];
  u64 by_warp[kMaxReduced][lanes::kMaxWarps];
  u64 by_block[kMaxReduced][Cluster::kMaxBlocks];
  u32 warp_sums[lanes::kMaxWarps];
  struct Bin {
    u32 number;
    u32 before;
    u32 count;
  } bin;

  TS_DEVICE static SelectMemory& get() { return *reinterpret_cast<SelectMemory*>(lanes::shared_memory()); }
};

// Gives every thread of the cluster each value, reduced by `over_warp`.
template <class Word, int kCount, class Reduce>
TS_DEVICE void cluster_reduce(const Cluster& cluster, Word (&values)[kCount], Word identity,
                              Reduce over_warp) {
  using namespace lanes;
  SelectMemory& memory = SelectMemory::get();
  cluster.barrier();
  TS_UNROLL
  for (int i = 0; i < kCount; ++i) {
    values[i] = over_warp(values[i]);
    if (lane_index() == 0) memory.by_warp[i][warp_index()] = values[i];
  }
  barrier();
  TS_UNROLL
  for (int i = 0; i < kCount; ++i) {
    const bool has_warp = lane_index() * kLanes < block_threads();
    values[i] = over_warp(has_warp ? static_cast<Word>(memory.by_warp[i][lane_index()]) : identity);
    if (cluster.blocks > 1 && thread_index() < cluster.blocks)
      *in_cluster_block(&memory.by_block[i][cluster.rank], thread_index()) = values[i];
  }
  if (cluster.blocks == 1) return;
  cluster_barrier();
  TS_UNROLL
  for (int i = 0; i < kCount; ++i)
    values[i] = over_warp(lane_index() < cluster.blocks ? static_cast<Word>(memory.by_block[i][lane_index()])
                                                        : identity);
}

// The `count` keys from `low` to `high`, among which the one of `rank` is wanted. The count may be too high.
template <class Key>
struct Candidates {
  Key low;
  Key high;
  u32 count;
  u32 rank;
  Key next = 0;  // Once one key is left: the least above it, if there is any.
};

// Moves both ends to keys that occur, and finds `next`.
template <class Key, class ForEach>
TS_DEVICE void tighten(const Cluster& cluster, Candidates<Key>& open, ForEach for_each) {
  // A key on the wrong side of an end wraps around to a greater distance than any on the right side.
  Key nearest[] = {~Key{0}, ~Key{0}, ~Key{0}};
  for_each([&, low = open.low, high = open.high](Key key) {
    nearest[0] = lesser<Key>(nearest[0], key - low);
    nearest[1] = lesser<Key>(nearest[1], high - key);
    nearest[2] = lesser<Key>(nearest[2], key - high - 1);
  });
  cluster_reduce(cluster, nearest, ~Key{0}, [](Key own) { return lanes::warp_min(own); });
  open = {open.low + nearest[0], open.high - nearest[1], open.count, open.rank, open.high + 1 + nearest[2]};
}

// Finds the bin that holds `rank`, from the counts of all blocks. Only the leader calls it.
TS_DEVICE void choose_bin(const Cluster& cluster, int quads, u32 rank) {
  SelectMemory& memory = SelectMemory::get();
  const int each = ceil_div(quads, lanes::block_threads());
  const int first = lanes::thread_index() * each;
  u32 own = 0;
  for (int quad = first; quad < lesser(first + each, quads); ++quad) {
    lanes::Quad sum = memory.counts[quad];
    if (cluster.blocks > 1) {
      for (int block = 1; block < cluster.blocks; ++block) {
        const lanes::Quad other = *lanes::in_cluster_block(memory.counts + quad, block);
        TS_UNROLL
        for (int i = 0; i < 4; ++i) sum.word[i] += other.word[i];
      }
      memory.counts[quad] = sum;
    }
    own += sum.word[0] + sum.word[1] + sum.word[2] + sum.word[3];
  }
  u32 before = block_exclusive_sum(own, memory.warp_sums);
  if (rank - before >= own) return;
  const u32* const counts = memory.counts[0].word;
  u32 number = 4 * first;
  while (rank - before >= counts[number]) before += counts[number++];
  memory.bin = {number, before, counts[number]};
  for (int block = 1; block < cluster.blocks; ++block)
    *lanes::in_cluster_block(&memory.bin, block) = memory.bin;
}

// Keeps the bin that holds the wanted key.
template <class Key, class ForEach>
TS_DEVICE void keep_one_bin(const Cluster& cluster, Candidates<Key>& open, ForEach for_each) {
  SelectMemory& memory = SelectMemory::get();
  const int bin_bits = SelectMemory::kMaxBinBits - (lanes::block_threads() < 256 ? 1 : 0);
  const int quads = 1 << (bin_bits - 2);
  const Key width = open.high - open.low;
  const int shift = greater(bit_length(width) - bin_bits, 0);
  for (int quad = lanes::thread_index(); quad < quads; quad += lanes::block_threads())
    memory.counts[quad] = {};
  lanes::barrier();
  for_each([&, low = open.low, counts = reinterpret_cast<u32*>(memory.counts)](Key key) {
    if (key - low <= width) lanes::atomic_add(counts + static_cast<u32>((key - low) >> shift), 1);
  });
  cluster.barrier();
  if (cluster.is_leader()) choose_bin(cluster, quads, open.rank);
  cluster.barrier();
  const SelectMemory::Bin bin = memory.bin;
  open.low += Key{bin.number} << shift;
  open = {open.low, open.low + lesser<Key>(open.high - open.low, (Key{1} << shift) - 1), bin.count,
          open.rank - bin.before};
}

// Narrows the candidates until they are one key's copies, or at most `few`.
template <class Key, class ForEach>
TS_DEVICE Candidates<Key> narrow_down(const Cluster& cluster, Candidates<Key> open, u32 few,
                                      ForEach for_each) {
  // Keys of 64 bits often share many of them, which would each take a pass.
  constexpr Key kWide = Key{1} << 2 * SelectMemory::kMaxBinBits;
  for (bool is_crowded = open.high - open.low > ~Key{0} / 2; open.count > few && open.low < open.high;) {
    if constexpr (sizeof(Key) == 8) {
      if (is_crowded && open.high - open.low > kWide) tighten(cluster, open, for_each);
      if (open.low == open.high) break;
    }
    const u32 before = open.count;
    keep_one_bin(cluster, open, for_each);
    is_crowded = open.count > before / 3;
  }
  return open;
}

// Leaves `low` at the wanted key, `rank` at the number of its copies before it, and `count` at that of all.
// With `wants_next`, it also finds `next` if this is the last copy.
template <class Key, class ForEach>
TS_DEVICE Candidates<Key> select_among(const Cluster& cluster, Candidates<Key> open, bool wants_next,
                                       ForEach for_each) {
  open = narrow_down(cluster, open, 1, for_each);
  if (open.low < open.high || (wants_next && open.rank + 1 >= open.count)) tighten(cluster, open, for_each);
  return open;
}

// A source's `for_each`, without the places.
template <class Keys>
TS_DEVICE auto keys_alone(const Keys& keys) {
  return [&keys](auto visit) { keys.for_each([&](auto key, u32 /*place*/) { visit(key); }); };
}

// The column, from `first` to `last`, of the copy that `found` stands for.
template <class Key, class Keys>
TS_DEVICE u32 select_column(const Cluster& cluster, const Keys& keys, const Candidates<Key>& found, u32 first,
                            u32 last) {
  const auto for_each = [&](auto visit) {
    keys.for_each([&](Key key, u32 place) {
      if (key == found.low) visit(keys.column(place));
    });
  };
  return lesser(
      select_among(cluster, Candidates<u32>{first, last, found.count, found.rank}, false, for_each).low,
      last);
}

// Keys that a block holds in its registers, as load_striped() reads them.
template <class Key>
struct HeldKeys {
  Key keys[kSelectItems];
  u32 skew;

  template <class Visit>
  TS_DEVICE void for_each(Visit visit) const {
    TS_UNROLL
    for (int i = 0; i < kSelectItems; ++i) visit(keys[i], striped_place(0, i));
  }
  [[nodiscard]] TS_DEVICE u32 column(u32 place) const { return place - skew; }
};

// Keys that a cluster reads from global memory in each pass.
template <class Key>
struct StreamedKeys {
  Cluster cluster;
  ChunkedRow<Key> row;
  KeyCodec<Key> codec;
  u32 first_column = 0;
  const u32* columns = nullptr;  // Unless null, the column of each key.

  // `see(bits)` gets each batch before it is encoded.
  template <class Visit, class See>
  TS_DEVICE void for_each(Visit visit, See see) const {
    const u32 batch = lanes::block_threads() * kSelectItems;
    TS_NO_UNROLL
    for (u32 first = cluster.rank * batch; first < row.end(); first += cluster.blocks * batch) {
      Key keys[kSelectItems];
      const u32 present = load_striped(row, first, keys);
      see(keys);
      encode_all(codec, keys);
      pad(keys, present);
      TS_UNROLL
      for (int i = 0; i < kSelectItems; ++i) visit(keys[i], striped_place(first, i));
    }
  }
  template <class Visit>
  TS_DEVICE void for_each(Visit visit) const {
    for_each(visit, [](const Key* /*bits*/) {});
  }
  [[nodiscard]] TS_DEVICE u32 column(u32 place) const {
    if (!row.has(place)) return ~0U;
    return columns != nullptr ? columns[place - row.skew()] : first_column + place - row.skew();
  }
};

}  // namespace ts::gpu
