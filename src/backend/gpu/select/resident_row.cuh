// A row that is read once, and kept in the shared memory of a thread block cluster. Each thread owns up to 60
// consecutive elements, so the threads' order is the row's, and a subset is a 64-bit mask in each thread.
//
// An element's "position" is its key above its place (see chunked_row.cuh). No two are equal, so a radix
// select on positions settles ties as a stable sort does.
#pragma once

#include "backend/gpu/select/chunked_row.cuh"
#include "backend/gpu/select/cluster_histogram.cuh"
#include "backend/gpu/select/resident_shape.h"
#include "backend/gpu/select/select.h"

namespace ts::gpu {

struct alignas(16) ResidentScratch {
  Cluster::Shared cluster;
  ClusterHistogram::Shared histogram;
  u64 listed[kMaxSortedResults];
  // The elements follow.
};
static_assert(sizeof(ResidentScratch) <= ResidentShape::kScratchBytes);
static_assert(ResidentShape::kMaxChunks * kChunk * ResidentShape::kMaxThreads < ClusterHistogram::kMaxWeights);

// Elements are kept as 32-bit words. An Order has:
//
//   Word, last_word()                 their type; a word that better() never prefers
//   converts(), convert(bits)         whether a word differs from its element's bits; the word
//   better(a, b)                      the word that comes first
//   is_between(word, first, last)
//   key(word), word(key)              to and from an unsigned key
//   compares(key)                     whether is_between() is right for words up to this key
template <class Order>
class ResidentRow {
  using Word = typename Order::Word;
  struct alignas(16) Chunk {
    Word word[kChunk];
  };

 public:
  using Goal = ClusterHistogram::Goal;
  // Of positions, both included.
  struct Window {
    u64 low;
    u64 high;
  };

  // Starts to read the row. `rank` is this block's number in its cluster.
  TS_DEVICE ResidentRow(const ResidentShape& shape, int rank, const Order& order, const ChunkedRow<u32>& row)
      : cluster(scratch().cluster, shape.blocks, rank),
        order_(order),
        chunks_(shape.chunks),
        place_bits_(shape.place_bits),
        first_((rank * lanes::block_threads() + lanes::thread_index()) * chunks_ * kChunk),
        histogram_(start_reading(row)) {
    const auto below = [&](u32 place) { return (u64{1} << lesser<u32>(greater(place, first_) - first_, items())) - 1; };
    live = below(row.end()) & ~below(row.skew());
  }

  // Waits for the elements. They are `bytes` wide.
  TS_DEVICE void finish_reading(int bytes) const {
    lanes::finish_copies();
    lanes::warp_sync();
    if (!order_.converts()) return;
    with_element_type<u32>(bytes, [&]<class Raw>(Raw /*zero*/) {
      for (int chunk = 0; chunk < chunks_; ++chunk) {
        Raw bits[kChunk];
        __builtin_memcpy(bits, __builtin_assume_aligned(own_chunks() + chunk, sizeof(Chunk)), sizeof bits);
        Chunk words;
        TS_UNROLL
        for (int i = 0; i < kChunk; ++i) words.word[i] = order_.convert(bits[i]);
        own_chunks()[chunk] = words;
      }
    });
  }

  [[nodiscard]] TS_DEVICE u32 first_place() const { return first_; }
  [[nodiscard]] TS_DEVICE int items() const { return chunks_ * kChunk; }
  [[nodiscard]] TS_DEVICE u32 key_at(u64 position) const { return static_cast<u32>(position >> place_bits_); }
  [[nodiscard]] TS_DEVICE u32 place_at(u64 position) const { return static_cast<u32>(position) & last_place(); }
  [[nodiscard]] TS_DEVICE u64 position_of(u32 key, u32 place) const { return u64{key} << place_bits_ | place; }
  [[nodiscard]] TS_DEVICE Window window_of(u32 low_key, u32 high_key) const {
    return {position_of(low_key, 0), position_of(high_key, last_place())};
  }
  // An element of any lane of this warp.
  [[nodiscard]] TS_DEVICE Word& word_of(int lane, int item) const {
    return reinterpret_cast<Word*>(own_chunks() + (lane - lanes::lane_index()) * chunks_)[item];
  }
  [[nodiscard]] TS_DEVICE Word& word_of(int item) const { return word_of(lanes::lane_index(), item); }

  // Calls `visit(word)` for all of this thread's elements, with the last word in place of those not live.
  template <class Visit>
  TS_DEVICE void sweep(Visit visit) const {
    u64 rest = live;
    for (int chunk = 0; chunk < chunks_; ++chunk, rest >>= kChunk) {
      const Chunk words = only(rest, chunk);
      TS_UNROLL
      for (const Word word : words.word) visit(word);
    }
  }

  // Overwrites this thread's other elements with the last word.
  TS_DEVICE void blank_all_but(u64 subset) const {
    for (int chunk = 0; chunk < chunks_; ++chunk, subset >>= kChunk) own_chunks()[chunk] = only(subset, chunk);
  }

  // Calls `visit(item)` for each of a subset. This takes as long as in the warp's lane that has most.
  template <class Visit>
  TS_DEVICE static void for_each(u64 subset, Visit visit) {
    for (; subset != 0; subset &= subset - 1) visit(lanes::trailing_zeros(subset));
  }

  // Finds each thread's best live key, and returns the range of those, leaving out any that the order cannot
  // compare. It is empty if that leaves none. Every search needs this first.
  TS_DEVICE Extremes<u32> find_best_keys() {
    Word best = order_.last_word();
    sweep([&](Word word) { best = order_.better(best, word); });
    best_ = order_.key(best);
    return cluster.extremes(has_best() ? Extremes<u32>{best_, best_} : Extremes<u32>{~0U, 0});
  }

  // For when more elements become live.
  TS_DEVICE void forget_best_keys() { best_ = 0; }

  // The last position of the first `count` live elements whose keys are at most `last_key`. The threads' best
  // keys bound the search: among them, the one of that rank comes no earlier than it does among all.
  TS_DEVICE u64 find_rank(Extremes<u32> bests, u32 count, u32 last_key) {
    Window window = window_of(bests.low <= bests.high ? bests.low : 0, last_key);
    if (count == 1 && bests.low <= bests.high) {
      window = window_of(bests.low, bests.low);
    } else if (count <= static_cast<u32>(cluster.blocks() * lanes::block_threads())) {
      const int shift = shift_for(bests.high - bests.low);
      if (has_best()) histogram_.add((best_ - bests.low) >> shift, 1);
      const auto crossing = histogram_.cross(cluster, {count, 0});
      const u64 bound = bests.low + (u64{crossing.bin + 1} << shift) - 1;
      if (crossing.weight != 0) window = window_of(bests.low, static_cast<u32>(lesser<u64>(bound, bests.high)));
    }
    return find_cut(window, {count, 0}, [](Word /*word*/) { return 1U; });
  }

  // The position at which the weights of the window's live elements reach the goal, or else its end. No weight
  // exceeds an earlier one. Each histogram narrows the window to one bin, until all of that is needed.
  template <class Weigh>
  TS_DEVICE u64 find_cut(Window window, Goal goal, Weigh weigh) {
    for (u64 subset = live;;) {
      const int shift = shift_for(window.high - window.low);
      // Neighbours in one bin are added up first: with many equal keys, the atomics would queue.
      u32 bin = 0;
      u64 weight = 0;
      subset = within(subset, window, [&](u64 position, Word word) {
        const auto own = static_cast<u32>((position - window.low) >> shift);
        if (own != bin) histogram_.add(bin, weight);
        weight = (own != bin ? 0 : weight) + weigh(word);
        bin = own;
      });
      histogram_.add(bin, weight);
      const auto crossing = histogram_.cross(cluster, goal);
      if (crossing.weight == 0) return window.high;
      window.low += u64{crossing.bin} << shift;
      window.high = lesser(window.high, window.low + (u64{1} << shift) - 1);
      if (crossing.weight - crossing.needed < weigh(order_.word(key_at(window.high)))) return window.high;
      goal = {crossing.needed, 0};
    }
  }

  // The live elements in a window.
  [[nodiscard]] TS_DEVICE u64 live_within(Window window) const {
    return within(live, window, [](u64 /*position*/, Word /*word*/) {});
  }

  // Calls `visit(rank, position)` in the first block, for each of a subset of at most kMaxSortedResults. The
  // rank sort that this takes is quadratic. Returns their number.
  template <class Visit>
  TS_DEVICE u32 for_each_in_order(u64 subset, Visit visit) {
    const lanes::WideSums slots = cluster.sums(count_of(subset));
    u64* const listed = scratch().listed;
    u64* to = lanes::in_cluster_block(listed, 0) + slots.before;
    for_each(subset, [&](int item) { *to++ = position_of(order_.key(word_of(item)), first_ + item); });
    cluster.barrier();
    const auto count = static_cast<u32>(slots.total);
    for (u32 slot = lanes::thread_index(); slot < count && cluster.rank() == 0; slot += lanes::block_threads()) {
      const u64 position = listed[slot];
      u32 rank = 0;
      for (u32 other = 0; other < count; ++other) rank += listed[other] < position ? 1 : 0;
      visit(rank, position);
    }
    return count;
  }

  TS_DEVICE static u32 count_of(u64 subset) {
    return lanes::popcount(static_cast<u32>(subset)) + lanes::popcount(static_cast<u32>(subset >> 32));
  }
  [[nodiscard]] TS_DEVICE ClusterHistogram& histogram() { return histogram_; }

  Cluster cluster;
  u64 live;  // This thread's elements that take part.

 private:
  TS_DEVICE static ResidentScratch& scratch() { return *reinterpret_cast<ResidentScratch*>(lanes::shared_memory()); }
  // Their number is odd, so that the lanes' reads do not conflict.
  [[nodiscard]] TS_DEVICE Chunk* own_chunks() const {
    return reinterpret_cast<Chunk*>(&scratch() + 1) + lanes::thread_index() * chunks_;
  }
  // The low bits of `subset` are those of this chunk.
  [[nodiscard]] TS_DEVICE Chunk only(u64 subset, int chunk) const {
    Chunk words = own_chunks()[chunk];
    TS_UNROLL
    for (int i = 0; i < kChunk; ++i) {
      if ((static_cast<u32>(subset) >> i & 1) == 0) words.word[i] = order_.last_word();
    }
    return words;
  }
  [[nodiscard]] TS_DEVICE u32 last_place() const { return (1U << place_bits_) - 1; }
  [[nodiscard]] TS_DEVICE bool has_best() const { return live != 0 && order_.compares(best_); }
  TS_DEVICE static int shift_for(u64 spread) { return greater(bit_length(spread) - ClusterHistogram::kBinBits, 0); }

  // Each warp copies its own lanes' elements, coalesced. The histogram is cleared while they arrive.
  TS_DEVICE ClusterHistogram::Shared& start_reading(const ChunkedRow<u32>& row) const {
    const int ahead = lanes::lane_index() * (chunks_ - 1);
    with_element_type<u32>(row.element_bytes(), [&]<class Raw>(Raw /*zero*/) {
      TS_NO_UNROLL
      for (int chunk = -ahead; chunk < chunks_ * lanes::kLanes - ahead; chunk += lanes::kLanes)
        row.template start_copy<Raw>(first_ + chunk * kChunk, own_chunks() + chunk);
    });
    return scratch().histogram;
  }

  // Calls `visit(position, word)` for those of a subset that lie in a window, and returns them.
  template <class Visit>
  TS_DEVICE u64 within(u64 subset, Window window, Visit visit) const {
    if (best_ > key_at(window.high)) return 0;
    // Comparing all words first is quicker than visiting more than a few.
    if (2 * count_of(subset) > static_cast<u32>(chunks_) && order_.compares(key_at(window.high)))
      subset &= between(order_.word(key_at(window.low)), order_.word(key_at(window.high)));
    for_each(subset, [&](int item) {
      const Word word = word_of(item);
      const u64 position = position_of(order_.key(word), first_ + item);
      if (position - window.low <= window.high - window.low) return visit(position, word);
      subset ^= u64{1} << item;
    });
    return subset;
  }

  [[nodiscard]] TS_DEVICE u64 between(Word first, Word last) const {
    u64 found = 0;
    for (int chunk = chunks_ - 1; chunk >= 0; --chunk) {
      const Chunk words = own_chunks()[chunk];
      found <<= kChunk;
      TS_UNROLL
      for (int i = 0; i < kChunk; ++i) found |= order_.is_between(words.word[i], first, last) ? 1U << i : 0;
    }
    return found;
  }

  Order order_;
  int chunks_;
  int place_bits_;
  u32 first_;  // The place of this thread's first element.
  u32 best_ = 0;
  ClusterHistogram histogram_;
};

}  // namespace ts::gpu
