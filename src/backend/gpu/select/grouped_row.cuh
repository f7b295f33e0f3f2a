// Reads a contiguous row in groups of 16 neighbours, a group to a thread, as words that an Order compares:
//
//   Word, last_word()                their type; a word that better() never prefers
//   convert_all(bits, words)         from the elements' bits
//   better(a, b)                     the word that comes first
//   is_between(word, first, last)
//   key(word), word(key)             to and from an unsigned key, where less comes first
//
// The row's "skew" is how far it starts into an aligned chunk of four, and a "place" is a column plus that
// skew.
#pragma once

#include "backend/gpu/select/chunked_row.cuh"
#include "backend/gpu/select/group_plan.h"
#include "backend/gpu/select/weighted_select.cuh"

namespace ts::gpu {

template <class Raw, class Order>
class GroupedRow {
  static constexpr u32 kWholeGroup = (1U << kGroup) - 1;

 public:
  using Word = typename Order::Word;
  struct alignas(kChunk * sizeof(Raw)) Chunk {
    Raw element[kChunk];
  };

  // `allowed` may be null. Otherwise it has a bit for each column, and those that are clear take no part.
  TS_DEVICE GroupedRow(const Order& order, const Raw* elements, u32 length, const u32* allowed = nullptr)
      : order_(order),
        skew_(length == 0 ? 0 : reinterpret_cast<std::uintptr_t>(elements) / sizeof(Raw) % kChunk),
        end_(skew_ + length),
        origin_(lanes::in_global_memory(elements - skew_)),
        allowed_(allowed) {}

  [[nodiscard]] TS_DEVICE const Order& order() const { return order_; }
  [[nodiscard]] TS_DEVICE u32 skew() const { return skew_; }
  [[nodiscard]] TS_DEVICE u32 groups() const { return ceil_div(end_, kGroup); }
  [[nodiscard]] TS_DEVICE bool has(u32 place) const { return place - skew_ < end_ - skew_; }
  [[nodiscard]] TS_DEVICE Raw bits_at(u32 place) const { return origin_[place]; }
  [[nodiscard]] TS_DEVICE Word word_of(Raw bits) const {
    const Raw one[] = {bits};
    Word word[1];
    order_.convert_all(one, word);
    return word[0];
  }
  [[nodiscard]] TS_DEVICE u64 position(u32 place) const {
    return position_of(order_.key(word_of(bits_at(place))), place);
  }

  TS_DEVICE void prefetch(u32 group) const {
    if (has(group * kGroup)) lanes::prefetch(origin_ + group * kGroup);
  }

  // A bit for each element of a group that takes part.
  [[nodiscard]] TS_DEVICE u32 present_in(u32 group) const {
    const u32 first = group * kGroup;
    u32 present = kWholeGroup;
    if (!is_whole(first)) {
      const auto below = [&](u32 place) {
        return (1U << lesser<u32>(greater(place, first) - first, kGroup)) - 1;
      };
      present = below(end_) & ~below(skew_);
    }
    if (allowed_ == nullptr) return present;
    const int column = static_cast<int>(first - skew_);
    const auto word = [&](int number) -> u64 {
      return allowed_[lesser(greater(number, 0), static_cast<int>(end_ - skew_ - 1) >> 5)];
    };
    return present & static_cast<u32>((word(column >> 5) | word((column >> 5) + 1) << 32) >> (column & 31));
  }

  // Returns present_in(). The other elements get the last word.
  TS_DEVICE u32 load(u32 group, Word (&words)[kGroup]) const {
    const u32 first = group * kGroup;
    Raw bits[kGroup];
    if (is_whole(first)) {
      TS_UNROLL
      for (int i = 0; i < kGroup; i += kChunk) {
        const Chunk chunk = reinterpret_cast<const Chunk*>(origin_ + first)[i / kChunk];
        TS_UNROLL
        for (int j = 0; j < kChunk; ++j) bits[i + j] = chunk.element[j];
      }
    } else {
      TS_UNROLL
      for (int i = 0; i < kGroup; ++i) bits[i] = has(first + i) ? (origin_ + first)[i] : 0;
    }
    const u32 present = present_in(group);
    order_.convert_all(bits, words);
    if (present == kWholeGroup) return present;
    TS_UNROLL
    for (int i = 0; i < kGroup; ++i) words[i] = (present >> i & 1) != 0 ? words[i] : order_.last_word();
    return present;
  }

  // A bit for each element of a group whose key is one of the window's.
  [[nodiscard]] TS_DEVICE u32 find_keys(u32 group, Window window) const {
    Word words[kGroup];
    const u32 present = load(group, words);
    const Word first = order_.word(key_at(window.low));
    const Word last = order_.word(key_at(window.high));
    u32 found = 0;
    TS_UNROLL
    for (int i = 0; i < kGroup; ++i) found |= order_.is_between(words[i], first, last) ? 1U << i : 0;
    return found & present;
  }

  // Calls `visit(position)` for some elements of a group. They are few, and are read again from the cache.
  template <class Visit>
  TS_DEVICE void for_each(u32 group, u32 subset, Visit visit) const {
    for (; subset != 0; subset &= subset - 1) visit(position(group * kGroup + lanes::trailing_zeros(subset)));
  }

 private:
  [[nodiscard]] TS_DEVICE bool is_whole(u32 first) const { return first >= skew_ && first + kGroup <= end_; }

  const Order& order_;
  u32 skew_;
  u32 end_;
  const Raw* origin_;  // Of place 0.
  const u32* allowed_;
};

}  // namespace ts::gpu
