// Stable sorting of keys that fit the cache, on one thread: quicksort (Hoare, 1962) with a stable vector
// partition, down to pieces that a sorting network takes. Keys that span few values get a counting sort or a
// two-pass radix sort instead.
//
// The network sorts 32-bit words, each a key's top bits above its position. Where those bits tie, the run is
// sorted again by the whole keys, which makes it exact. A few such runs are sorted one by one. Many go
// through the network again together, which finishes 32-bit keys in rows of up to 1,024. After too many bad
// pivots, quicksort bisects the range of values, so the time is bounded on any input. Bound by vector
// arithmetic.
#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "backend/cpu/runtime/buffer.h"
#include "backend/cpu/runtime/invocation.h"
#include "backend/cpu/sort/tuning.h"

namespace ts::cpu {

struct Wanted {
  bool keys;
  bool order;
  bool narrow = false;  // Keys alone, all below 2^16, so that two rows can share each word.
};

template <class Key>
struct SortedKeys {
  Key* keys;   // If wanted.
  u32* order;  // If wanted: each key's column before sorting, under `mask`.
  u32 mask;
};

inline const char* key_sorter_method(size_t length) {
  return length > tuning::kMaxNetworkLength ? "quicksort" : "sorting_network";
}

template <class Key>
class KeySorter {
 public:
  // Several rows together may have up to kMaxBatch keys, or twice as many narrow ones.
  static constexpr size_t kMaxBatch =
      greater(tuning::kMaxNetworkLength, tuning::kMaxLanes* tuning::kMaxSideBySideLength);

  KeySorter(const Invocation& call, size_t capacity, Wanted wanted);

  [[nodiscard]] size_t capacity() const { return capacity_; }
  // Where to put the rows, back to back.
  [[nodiscard]] Key* keys() const { return keys_.data(); }
  // Fetches what the caller needs next while the keys are sorted.
  [[nodiscard]] Prefetcher& prefetcher() const { return scratch_->prefetcher; }
  // Never fails. The result is valid until the next call.
  SortedKeys<Key> sort(size_t rows, size_t length);
  // Rearranges the first `k` of each row of a result's order by column. The others are lost.
  void put_in_column_order(const SortedKeys<Key>& sorted, size_t rows, size_t length, size_t k);

 private:
  void sort_whole_keys(const Key* from, Key* to, size_t rows, size_t length) const;
  bool order_if_presorted(size_t rows, size_t length);
  void order_falling_row(Key* keys, u32* order, size_t length) const;
  u32 order_by_network(const Key* keys, size_t rows, size_t length, Range<Key> range);
  [[nodiscard]] std::pair<size_t, size_t> run_around(size_t at, size_t count, u32 mask) const;
  void repair_inversions(size_t count, u32 mask);
  void repair_ties(const Key* keys, size_t count, u32 mask, size_t ties);
  bool has_run_sorter(size_t count);
  void sort_run(Key* keys, u32* order, size_t count);
  const u32* columns(size_t rows, size_t length);

  SortedKeys<Key> sort_long_row(size_t length);
  std::optional<SortedKeys<Key>> sort_by_counting(size_t length, Range<Key> range);
  void quicksort(Pairs<Key> piece, size_t count, Range<Key> bounds, Pairs<Key> home, Pairs<Key> stack,
                 int budget);
  Key choose_pivot(const Key* keys, size_t count, Range<Key>& bounds);
  void finish_piece(Pairs<Key> piece, size_t count, Range<Key> bounds, Pairs<Key> home);

  const Invocation& call_;
  const Kernels& kernels_;
  const KeyKernels<Key>& key_kernels_;
  size_t capacity_;
  Wanted wanted_;
  bool has_positions_;  // Whether words hold positions: 64-bit keys need them even for values alone.
  Buffer<Key> keys_;
  Buffer<Key> sorted_;
  Buffer<u32> order_;
  Buffer<u32> words_;
  Buffer<u32> columns_;
  Buffer<Key> key_stack_;
  Buffer<u32> order_stack_;
  Buffer<Matrix> scratch_memory_{1};
  Matrix* scratch_ = new (scratch_memory_.data()) Matrix;
  Range<Key> extremes_{};  // Of the long row being sorted.
  size_t columns_length_ = 0;
  size_t columns_count_ = 0;
  std::unique_ptr<KeySorter> run_sorter_;
};

}  // namespace ts::cpu
