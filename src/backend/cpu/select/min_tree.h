// Finds the first k of one row's order, on one thread, without sorting.
//
// One pass keeps the least key of each small group of elements. At least k elements are no greater than the
// k-th of those minima, so a second pass need only visit the groups that reach it. Whenever ties or clusters
// fill the list, it is cut to about k and the limit tightens: nothing is dropped, and the time stays
// linear. Bound by the first pass's reading.
#pragma once

#include "backend/cpu/runtime/buffer.h"
#include "backend/cpu/simd/kernels.h"

namespace ts::cpu {

template <class Key>
class Shortlist {
  static constexpr size_t kLine = tuning::kMaxLanes;
  static constexpr size_t kStretch = kLine * tuning::kMaxMinimumDepth;

 public:
  // For rows of up to `length`, below 2^32.
  Shortlist(const Kernels& kernels, size_t length, size_t k)
      : kernels_(kernels),
        key_kernels_(kernels.keys<Key>()),
        capacity_(lesser(length, 4 * k + 2 * kStretch)),
        keys_(capacity_),
        columns_(capacity_),
        minima_(length + 8 * kLine) {}

  // Leaves a list in index order that holds the first k: up to `most`, and exactly k if that is k. Returns
  // its size.
  template <class Raw>
  size_t make(const Raw* elements, size_t length, const KeyCodec<Key>& codec, size_t k, size_t most) {
    list_candidates(elements, length, codec, k, depth_for(length / kLine, k));
    // Too few are left only if another thread has changed the row between the passes. One pass cannot fail
    // so.
    if (size_ < lesser(k, length)) list_candidates(elements, length, codec, k, 1);
    if (size_ > most) cut_to(k, 0);
    return size_;
  }

  // Keys and their columns.
  [[nodiscard]] Pairs<Key> list() const { return {keys_.data(), columns_.data()}; }

  size_t keep_up_to(Key limit, Pairs<Key> pairs, size_t count) const {
    return key_kernels_.keep_up_to(pairs, count, limit, pairs);
  }

 private:
  // A minimum stands for `depth` elements; with 1, there is no first pass.
  template <class Raw>
  void list_candidates(const Raw* elements, size_t length, const KeyCodec<Key>& codec, size_t k,
                       size_t depth) {
    const ElementKernels<Raw>& reader = kernels_.elements<Raw>();
    const size_t lines = length / kLine;
    const size_t groups = depth > 1 ? ceil_div(lines, depth) * kLine : 0;
    limit_ = ~Key{0};
    if (groups > 0) {
      reader.minima(elements, lines, depth, codec, minima_.data());
      limit_ = limit_from(minima_.data(), groups, k);
    }
    size_ = 0;
    for (size_t begin = 0; begin < length;) {
      if (size_ + lesser(kStretch, length - begin) > capacity_) {
        cut_to(k, k / 2);
        // Later ties lose.
        if (limit_-- == 0) break;
      }
      if (length > kStretch && groups > 0 && begin < lines * kLine) {
        const size_t next =
            key_kernels_.find_at_most(minima_.data(), begin / (depth * kLine) * kLine, groups, limit_);
        begin = greater(begin, lesser(next / kLine * depth, lines) * kLine);
      }
      const size_t count = lesser(kStretch, length - begin);
      const Pairs<Key> tail = list().from(size_);
      reader.encode(elements + begin, count, codec, tail.keys);
      kernels_.count(static_cast<u32>(begin), 1, count, tail.payload);
      size_ += keep_up_to(limit_, tail, count);
      begin += count;
    }
  }

  static size_t depth_for(size_t lines, size_t k) {
    return lesser(lines / ceil_div(tuning::kMinimaPerResult * k, kLine), tuning::kMaxMinimumDepth);
  }

  // Many minima are first folded into fewer, behind them, and only those within that limit are searched.
  Key limit_from(Key* minima, size_t count, size_t k) const {
    const size_t lines = count / kLine;
    const size_t depth = depth_for(lines, k);
    if (depth < 4) return key_kernels_.limit_for(minima, count, k, k / 8);
    Key* const fewer = minima + count;
    kernels_.elements<Key>().minima(minima, lines, depth, KeyCodec<Key>::identity(), fewer);
    const Key rough = limit_from(fewer, ceil_div(lines, depth) * kLine, k);
    const size_t within = key_kernels_.keep_up_to({minima, nullptr}, count, rough, {fewer, nullptr});
    return key_kernels_.limit_for(fewer, within, k, k / 8);
  }

  // Leaves from k to k + slack keys, all up to `limit_`. If that is the k-th key, its last ties may go.
  void cut_to(size_t k, size_t slack) {
    limit_ = key_kernels_.limit_for(keys_.data(), size_, k, slack);
    size_ = keep_up_to(limit_, list(), size_);
    if (size_ <= k + slack) return;
    if (limit_ == 0 || key_kernels_.find_at_most(keys_.data(), k, size_, limit_ - 1) == size_) size_ = k;
    size_t from = size_;
    for (size_t excess = size_ - k; excess > 0;) excess -= keys_[--from] == limit_ ? 1 : 0;
    for (size_t to = from; to < k; ++from) {
      keys_[to] = keys_[from];
      columns_[to] = columns_[from];
      to += keys_[from] != limit_ ? 1 : 0;
    }
    size_ = k;
  }

  const Kernels& kernels_;
  const KeyKernels<Key>& key_kernels_;
  size_t capacity_;
  Buffer<Key> keys_;
  Buffer<u32> columns_;
  Buffer<Key> minima_;
  size_t size_ = 0;
  Key limit_ = 0;
};

}  // namespace ts::cpu
