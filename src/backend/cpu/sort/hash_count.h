// Sorts the values of a long row in which few keys make up nearly all of it: counts those keys in a hash
// table, sorts the strays, and writes runs. One read and one write. It gives up, with nothing written, on too
// many strays.
#pragma once

#include <algorithm>
#include <span>

#include "backend/cpu/sort/key_sorter.h"
#include "backend/cpu/sort/long_row.h"

namespace ts::cpu {

template <class Raw>
class Tally {
  using Key = KeyOf<Raw>;

 public:
  // `sample` is sorted.
  Tally(const LongRow& row, const std::vector<Key>& sample) : row_(row), sample_(sample) {}

  // `make_reader` makes a RowReader. Returns false if the row does not suit.
  template <class MakeReader>
  bool count(MakeReader make_reader) {
    return sample_repeats() && count_shares(make_reader);
  }

  void write() const {
    KeySorter<Key> sorter(row_.kernels, stray_count_, {.keys = true, .order = false});
    Key* end = sorter.keys();
    for (const Share& share : shares_) end = std::ranges::copy(share.strays, end).out;
    const Key* strays = stray_count_ == 0 ? nullptr : sorter.sort(1, stray_count_).keys;
    write_stretches(plan_stretches({strays, static_cast<size_t>(stray_count_.load())}));
  }

 private:
  static constexpr size_t kSlots = size_t{1} << tuning::kTallySlotBits;

  struct Slot {
    Key key;
    Key count;
  };

  struct Share {
    std::vector<Slot> slots;
    std::vector<Key> strays;
    std::vector<Key> scratch;  // Two blocks.
  };

  // Part of the result: copies of one key, or sorted strays.
  struct Stretch {
    Span span;
    Key key;
    const Key* strays;
  };

  static size_t slot_of(Key key) {
    // Folded first, since widened floats differ only in their top bits.
    return (key ^ key >> (4 * sizeof(Key))) * u64{0x9e3779b97f4a7c15} >> (64 - tuning::kTallySlotBits);
  }

  [[nodiscard]] bool sample_repeats() const {
    size_t repeats = 0;
    for (size_t i = 1; i < sample_.size(); ++i) repeats += sample_[i - 1] == sample_[i] ? 1 : 0;
    return repeats * tuning::kMinTallyRepeatRatio >= sample_.size();
  }

  template <class MakeReader>
  bool count_shares(MakeReader make_reader) {
    const i64 length = row_.job.length;
    const i64 most_strays = lesser<i64>(length / tuning::kMaxTallyStrayRatio, INT32_MAX);
    shares_.resize(greater<i64>(row_.threads, ceil_div(length, INT32_MAX)));
    parallel_for(row_.threads, std::ssize(shares_), make_reader, [&](auto& reader, i64 number) {
      Share share{std::vector<Slot>(kSlots), {}, std::vector<Key>(2 * tuning::kStreamElements)};
      const Span span = part_of({0, length}, ceil_div(length, std::ssize(shares_)), number);
      share.strays.reserve(span.size() / tuning::kMaxTallyStrayRatio);
      for_each_block(span, [&](Span block) {
        if (stray_count_ <= most_strays) stray_count_ += count_block(reader, block, share);
      });
      shares_[number] = std::move(share);
    });
    return stray_count_ <= most_strays;
  }

  template <class Reader>
  i64 count_block(Reader& reader, Span block, Share& share) const {
    const Key* keys = reader.keys(block);
    Key* const others = share.scratch.data();
    Key* const spare = others + tuning::kStreamElements;
    size_t count = block.size();
    Slot* const slots = share.slots.data();
    // Counting one key over and over would wait on its counter, so a key that fills half the sample is split
    // off.
    if (const Key median = sample_[sample_.size() / 2]; dominates(median) && claim(slots, median)) {
      const auto partition = row_.kernels.keys<Key>().partition;
      const size_t up_to =
          partition({const_cast<Key*>(keys), nullptr}, count, median, {spare, nullptr}, {others, nullptr});
      const size_t below = median == 0 ? 0
                                       : partition({spare, nullptr}, up_to, median - 1,
                                                   {others + (count - up_to), nullptr}, {spare, nullptr});
      slots[slot_of(median)].count += up_to - below;
      count -= up_to - below;
      keys = others;
    }
    size_t strays = 0;
    for_each_with_lookahead(count, reader.lookahead(), [&](size_t i) {
      claim(slots, keys[i]) ? ++slots[slot_of(keys[i])].count : spare[strays++] = keys[i];
    });
    share.strays.insert(share.strays.end(), spare, spare + strays);
    return static_cast<i64>(strays);
  }

  [[nodiscard]] bool dominates(Key key) const {
    return 2 * std::ranges::equal_range(sample_, key).size() >= sample_.size();
  }

  // Whether `key` has its slot, or can take it.
  static bool claim(Slot* slots, Key key) {
    Slot& slot = slots[slot_of(key)];
    if (slot.key == key) [[likely]]
      return true;
    if (slot.count != 0) return false;
    slot.key = key;
    return true;
  }

  [[nodiscard]] std::vector<Stretch> plan_stretches(std::span<const Key> strays) const {
    std::vector<Slot> counted;
    for (const Share& share : shares_) {
      std::ranges::copy_if(share.slots, std::back_inserter(counted),
                           [](const Slot& slot) { return slot.count != 0; });
    }
    std::ranges::sort(counted, {}, &Slot::key);
    std::vector<Stretch> stretches;
    i64 end = 0;
    const auto add = [&](i64 count, Key key, const Key* from) {
      if (count > 0) stretches.push_back({{end, end + count}, key, from});
      end += count;
    };
    for (const Slot& slot : counted) {
      const i64 smaller = std::ranges::lower_bound(strays, slot.key) - strays.begin();
      add(smaller, 0, strays.data());
      strays = strays.subspan(smaller);
      add(static_cast<i64>(slot.count), slot.key, nullptr);
    }
    add(std::ssize(strays), 0, strays.data());
    return stretches;
  }

  void write_stretches(const std::vector<Stretch>& stretches) const {
    constexpr i64 kBlock = tuning::kStreamElements;
    const auto codec = row_.job.codec.as<Key>();
    struct Writer {
      Staging staging;
      Buffer<Key> keys{kBlock};
    };
    const auto make_writer = [&] { return Writer{{row_.job, SortRows::kValues, 1, kBlock}}; };
    parallel_for(
        row_.threads, ceil_div(row_.job.length, kBlock), make_writer, [&](Writer& writer, i64 number) {
          const Span block = part_of({0, row_.job.length}, kBlock, number);
          Key* const keys = writer.keys.data();
          auto stretch = std::ranges::upper_bound(stretches, block.begin, {},
                                                  [](const Stretch& s) { return s.span.end; });
          for (i64 at = block.begin; at < block.end; at = stretch++->span.end) {
            const i64 count = lesser(stretch->span.end, block.end) - at;
            Key* const to = keys + (at - block.begin);
            stretch->strays == nullptr ? std::fill_n(to, count, stretch->key)
                                       : std::copy_n(stretch->strays + (at - stretch->span.begin), count, to);
          }
          row_.kernels.elements<Raw>().decode(keys, block.size(), codec,
                                              static_cast<Raw*>(writer.staging.prepare(row_.patch(block))));
          writer.staging.commit(row_.patch(block));
        });
  }

  const LongRow& row_;
  const std::vector<Key>& sample_;
  std::vector<Share> shares_;
  std::atomic<i64> stray_count_ = 0;
};

}  // namespace ts::cpu
