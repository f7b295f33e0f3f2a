#include "backend/cpu/key_sorter.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

namespace ts::cpu {
namespace {

using tuning::kMaxNetworkLength;

constexpr u32 kWholeWord = ~0U;
constexpr size_t kPivotSamples = 16;

void move_pairs(Pairs from, Pairs to, size_t count) {
  if (from.keys == to.keys) return;
  std::copy_n(from.keys, count, to.keys);
  if (from.payload != nullptr) std::copy_n(from.payload, count, to.payload);
}

}  // namespace

template <class Key>
KeySorter<Key>::KeySorter(const Kernels& kernels, size_t capacity, Wanted wanted)
    : kernels_(kernels),
      key_kernels_(kernels.keys<Key>()),
      capacity_(capacity),
      wanted_(wanted),
      ranks_(wanted.order || sizeof(Key) == 8),
      keys_(capacity),
      sorted_(!ranks_ ? 0 : sizeof(Key) == 8 ? capacity : lesser(capacity, kMaxBatch)),
      order_(ranks_ ? capacity : 0),
      words_(ranks_ && capacity > kMaxNetworkLength ? 2 * kMaxNetworkLength : 0),
      columns_(ranks_ ? lesser(capacity, kMaxBatch) : 0),
      key_stack_(sizeof(Key) == 4 && capacity > kMaxNetworkLength ? capacity : 0),
      order_stack_(key_stack_.data() != nullptr && ranks_ ? capacity : 0),
      scratch_(kNetworkScratch) {
  if (sizeof(Key) == 8 && capacity > kMaxNetworkLength) {
    truncated_ = std::make_unique<KeySorter<u32>>(kernels, capacity, Wanted{.keys = false, .order = true});
  }
}

template <class Key>
SortedKeys<Key> KeySorter<Key>::sort(size_t rows, size_t length) {
  if (length >= tuning::kMinTrendLength && order_if_monotone(rows, length)) return {keys(), order_.data(), kWholeWord};
  if (length > kMaxNetworkLength) return sort_long_row(length);
  if constexpr (sizeof(Key) == 4) {
    if (!ranks_) {
      kernels_.sort_words(keys(), keys(), rows, length, scratch_.data());
      return {keys(), nullptr, 0};
    }
  }
  const u32 mask = order_by_network(keys(), rows, length, key_kernels_.range(keys(), rows * length), order_.data());
  return {sorted_.data(), order_.data(), mask};
}

template <class Key>
bool KeySorter<Key>::order_if_monotone(size_t rows, size_t length) {
  Trend trends[kMaxBatch / tuning::kMinTrendLength];
  for (size_t row = 0; row < rows; ++row) {
    trends[row] = key_kernels_.trend(keys() + row * length, length);
    if (trends[row] == kMixed) return false;
  }
  for (size_t row = 0; row < rows; ++row) {
    u32* order = order_.data() + (wanted_.order ? row * length : 0);
    if (trends[row] == kFalls) {
      order_falling_row(keys() + row * length, order, length);
    } else if (wanted_.order) {
      kernels_.count(0, 1, length, order);
    }
  }
  return true;
}

// Reverses the row, then turns each run of ties back.
template <class Key>
void KeySorter<Key>::order_falling_row(Key* keys, u32* order, size_t length) const {
  key_kernels_.reverse(keys, length);
  if (!wanted_.order) return;
  kernels_.count(static_cast<u32>(length - 1), ~0U, length, order);
  for (size_t end = 1; (end = key_kernels_.find_repeat(keys, end, length)) < length;) {
    const size_t begin = end - 1;
    while (end < length && keys[end] == keys[begin]) ++end;
    std::reverse(order + begin, order + end);
  }
}

template <class Key>
const u32* KeySorter<Key>::columns(size_t rows, size_t length) {
  const bool reusable = rows == 1 ? length <= columns_length_ : length == columns_length_ && rows * length <= columns_count_;
  if (!reusable) {
    columns_length_ = rows == 1 ? lesser(capacity_, kMaxBatch) : length;
    columns_count_ = rows * columns_length_;
    for (size_t row = 0; row < rows; ++row) kernels_.count(0, 1, columns_length_, columns_.data() + row * length);
  }
  return columns_.data();
}

// Leaves the order in `words`, under the returned mask, and the keys in `sorted_` if they are wanted.
template <class Key>
u32 KeySorter<Key>::order_by_network(const Key* keys, size_t rows, size_t length, Range<Key> range, u32* words) {
  const size_t count = rows * length;
  const int column_bits = std::bit_width(length - 1);
  const u32 mask = (1U << column_bits) - 1;
  const auto truncation = Truncation<Key>::to_fit(range, 32 - column_bits);
  const u32* own_columns = columns(rows, length);
  key_kernels_.pack(keys, count, truncation, column_bits, own_columns, words);
  kernels_.sort_words(words, words, rows, length, scratch_.data());

  if (truncation.dropped_bits == 0) {
    if (wanted_.keys) key_kernels_.unpack(words, count, truncation.low, column_bits, sorted_.data());
    return mask;
  }
  const bool tied = kernels_.any_tie(words, count, mask);
  if (rows == 1) own_columns = nullptr;
  if (tied || wanted_.keys) key_kernels_.gather(keys, words, mask, own_columns, count, sorted_.data());
  if (tied) repair(sorted_.data(), words, own_columns, count, truncation);
  return mask;
}

// `keys` are in the order of their truncations; sorts each run of those that holds a descent.
template <class Key>
void KeySorter<Key>::repair(Key* keys, u32* order, const u32* columns, size_t count, Truncation<Key> truncation) {
  const auto continues_run = [&](size_t i) {
    return (columns == nullptr || columns[i] != 0) && truncation(keys[i]) == truncation(keys[i - 1]);
  };
  for (size_t end = 1; (end = key_kernels_.find_descent(keys, columns, end, count)) < count;) {
    size_t begin = end - 1;
    while (begin > 0 && continues_run(begin)) --begin;
    for (++end; end < count && continues_run(end);) ++end;
    sort_run(keys + begin, order + begin, end - begin);
  }
}

template <class Key>
void KeySorter<Key>::sort_run(Key* keys, u32* order, size_t count) {
  if (count <= tuning::kMaxInsertionRun) {
    for (size_t next = 1; next < count; ++next) {
      for (size_t i = next; i > 0 && keys[i - 1] > keys[i]; --i) {
        std::swap(keys[i - 1], keys[i]);
        std::swap(order[i - 1], order[i]);
      }
    }
    return;
  }
  if (!run_sorter_ || run_sorter_->capacity() < count) {
    run_sorter_ = std::make_unique<KeySorter>(kernels_, std::bit_ceil(count), Wanted{.keys = true, .order = true});
  }
  std::copy_n(keys, count, run_sorter_->keys());
  const SortedKeys<Key> sorted = run_sorter_->sort(1, count);
  // The run's own keys are dead now, so their memory holds the old order for a moment.
  std::memcpy(keys, order, count * sizeof(u32));
  for (size_t i = 0; i < count; ++i) {
    std::memcpy(order + i, reinterpret_cast<const char*>(keys) + (sorted.order[i] & sorted.mask) * sizeof(u32), sizeof(u32));
  }
  std::copy_n(sorted.keys, count, keys);
}

template <>
void KeySorter<u32>::finish_piece(Pairs piece, size_t count, Range<u32> bounds, Pairs home) {
  if (!ranks_) return kernels_.sort_words(piece.keys, home.keys, 1, count, scratch_.data());
  if (Truncation<u32>::to_fit(bounds, 32 - std::bit_width(count - 1)).dropped_bits > 0) {
    bounds = key_kernels_.range(piece.keys, count);
  }
  const u32 mask = order_by_network(piece.keys, 1, count, bounds, words_.data());
  u32* gathered = piece.payload == home.payload ? words_.data() + kMaxNetworkLength : home.payload;
  key_kernels_.gather(piece.payload, words_.data(), mask, nullptr, count, gathered);
  if (gathered != home.payload) std::copy_n(gathered, count, home.payload);
  if (wanted_.keys) std::copy_n(sorted_.data(), count, home.keys);
}

// The median of a sample. A sample of one value hints that all are equal, so `bounds` are then made exact.
template <>
u32 KeySorter<u32>::choose_pivot(const u32* keys, size_t count, Range<u32>& bounds) {
  u32 sample[kPivotSamples];
  const size_t gap = (count / kPivotSamples - 1) | 1;
  for (size_t i = 0; i < kPivotSamples; ++i) sample[i] = keys[gap / 2 + i * gap];
  kernels_.sort_words(sample, sample, 1, kPivotSamples, scratch_.data());
  if (sample[0] == sample[kPivotSamples - 1]) bounds = key_kernels_.range(keys, count);
  return std::midpoint(sample[kPivotSamples / 2 - 1], sample[kPivotSamples / 2]);
}

// A piece lies at `home`, where it will end up, or on top of the stack. Its left part goes home and is sorted
// first; its right part waits on the stack. Past `budget` levels, pivots halve the range of values instead.
template <>
void KeySorter<u32>::quicksort(Pairs piece, size_t count, Range<u32> bounds, Pairs home, Pairs stack, int budget) {
  for (; count > kMaxNetworkLength && bounds.low < bounds.high; --budget) {
    u32 pivot = budget > 0 ? choose_pivot(piece.keys, count, bounds) : std::midpoint(bounds.low, bounds.high);
    if (bounds.low == bounds.high) break;
    pivot = lesser(pivot, bounds.high - 1);
    const size_t lefts = kernels_.partition(piece, count, pivot, home, stack);
    count -= lefts;
    quicksort(home, lefts, {bounds.low, pivot}, home, stack.from(count), budget - 1);
    piece = stack;
    home = home.from(lefts);
    bounds.low = pivot + 1;
  }
  if (count == 0) return;
  bounds.low == bounds.high ? move_pairs(piece, home, count) : finish_piece(piece, count, bounds, home);
}

template <>
SortedKeys<u32> KeySorter<u32>::sort_long_row(size_t length) {
  if (ranks_) kernels_.count(0, 1, length, order_.data());
  const Pairs home{keys(), order_.data()};
  const int budget = 2 * std::bit_width(length / kMaxNetworkLength) + 2;
  quicksort(home, length, {0, kWholeWord}, home, {key_stack_.data(), order_stack_.data()}, budget);
  return {keys(), order_.data(), kWholeWord};
}

template <>
SortedKeys<u64> KeySorter<u64>::sort_long_row(size_t length) {
  const auto truncation = Truncation<u64>::to_fit(key_kernels_.range(keys(), length), 32);
  key_kernels_.pack(keys(), length, truncation, 0, nullptr, truncated_->keys());
  const SortedKeys<u32> rough = truncated_->sort(1, length);
  u32* order = rough.order;
  const bool exact = truncation.dropped_bits == 0;
  if (!exact || wanted_.keys) key_kernels_.gather(keys(), order, rough.mask, nullptr, length, sorted_.data());
  if (!exact) repair(sorted_.data(), order, nullptr, length, truncation);
  return {sorted_.data(), order, rough.mask};
}

template KeySorter<u32>::KeySorter(const Kernels&, size_t, Wanted);
template KeySorter<u64>::KeySorter(const Kernels&, size_t, Wanted);
template SortedKeys<u32> KeySorter<u32>::sort(size_t, size_t);
template SortedKeys<u64> KeySorter<u64>::sort(size_t, size_t);

}  // namespace ts::cpu
