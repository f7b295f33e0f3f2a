// Selection from a long row in about one read (Floyd and Rivest, 1975). A sorted sample brackets each rank.
// Pivots at the brackets' ends divide the keys into intervals, which one read counts. It keeps only the keys
// within brackets, and quickselect finishes among those. An end that repeats in the sample gets an interval
// of its own, whose keys are only counted. If a rank lies outside its bracket, or there are far more keys to
// keep than expected, further reads narrow its interval down by a factor of 16 each. Partitioning takes most
// of the time.
#pragma once

#include <cmath>

#include "backend/cpu/runtime/staging.h"
#include "backend/cpu/statistics/places.h"

namespace ts::cpu {

template <class Raw>
class FloydRivest {
  using Key = KeyOf<Raw>;

 public:
  FloydRivest(const Invocation& call, const SelectRanks& job, i64 row, int threads)
      : call_(call),
        kernels_(call.kernels.keys<Key>()),
        job_(job),
        row_(row),
        length_(job.row.length),
        threads_(threads),
        codec_(job.row.codec.as<Key>()),
        start_(job.row.row_start(row)) {}

  void run() {
    bracket_from_sample();
    read_row();
    Places<Key> places(job_, false);
    const std::span<Sought<Key>> sought = places.of(row_, numbers_);
    std::vector<Sought<Key>> open(sought.begin(), sought.end());
    for (int reads = 1; !(open = settle(open, reads == kMaxReads)).empty(); ++reads) {
      call_.report_fallback("outside_bracket");
      narrow_down(open);
      read_row();
    }
    write_results();
  }

 private:
  // A bracket reaches this many standard deviations to each side, so about one in 100,000 misses.
  static constexpr double kDeviations = 4.4;
  // The sample is large enough for the brackets to hold about this fraction of the row, if it can be.
  static constexpr double kKeptFraction = 0.06;
  static constexpr i64 kMinElementsPerSample = 32;
  static constexpr int kNarrowingBits = 4;
  // Enough to reach a single key. Only a row that another thread changes can need more.
  static constexpr int kMaxReads = 4 + 64 / kNarrowingBits;

  // What one thread finds in its part of the row.
  struct Share {
    std::vector<i64> counts = {};
    std::vector<std::vector<Key>> kept = {};
    i64 numbers = 0;           // The keys that are not NaN.
    int met = kNoneAmbiguous;  // Whether there are NaNs or -0.0, whose keys do not tell their bits.
  };

  // Encodes one block of the row at a time.
  struct Reader {
    Staging input;
    Buffer<Key> keys{2 * tuning::kBlockElements};
  };
  [[nodiscard]] Reader make_reader() const {
    return {{job_.row, SortRows::kInput, 1, tuning::kBlockElements}};
  }
  Ambiguous encode(Reader& reader, Span block) const {
    stop_if_asked();
    const auto* elements = static_cast<const Raw*>(reader.input.read({row_, 1, block.begin, block.size()}));
    return call_.kernels.elements<Raw>().encode(elements, block.size(), codec_, reader.keys.data());
  }

  // Interval i holds the keys above pivot i - 1 and up to pivot i.
  [[nodiscard]] Range<Key> interval(size_t i) const {
    return {i == 0 ? 0 : static_cast<Key>(pivots_[i - 1] + 1),
            i < pivots_.size() ? pivots_[i] : kAnyKey<Key>.high};
  }

  // Puts a pivot at both ends of each of `ranges`. The intervals within `wanted` will keep their keys.
  void divide(const std::vector<Range<Key>>& ranges, const std::vector<Range<Key>>& wanted) {
    pivots_.clear();
    for (const auto [low, high] : ranges) {
      if (low > 0) pivots_.push_back(low - 1);
      if (high < kAnyKey<Key>.high) pivots_.push_back(high);
    }
    std::ranges::sort(pivots_);
    pivots_.erase(std::ranges::unique(pivots_).begin(), pivots_.end());
    is_kept_.clear();
    for (size_t i = 0; i <= pivots_.size(); ++i) {
      const Range<Key> own = interval(i);
      const auto holds = [&](Range<Key> range) { return range.low <= own.low && own.high <= range.high; };
      is_kept_.push_back(own.low < own.high && std::ranges::any_of(wanted, holds));
    }
  }

  void bracket_from_sample() {
    const auto length = static_cast<double>(length_);
    const double needed = std::pow(static_cast<double>(job_.count) * kDeviations / kKeptFraction, 2);
    const i64 size = greater<i64>(lesser(static_cast<i64>(greater(std::cbrt(length * length) / 4, needed)),
                                         length_ / kMinElementsPerSample),
                                  1);
    KeySorter<Key> sorter(call_, size, {.keys = true, .order = false});
    const Raw* const elements = static_cast<const Raw*>(job_.row.input) + start_.of[SortRows::kInput];
    std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): the seed affects no result.
    for (i64 i = 0, stratum = length_ / size, rest = length_ % size; i < size; ++i) {
      const i64 column = i * stratum + lesser(i, rest) + static_cast<i64>((u64{random()} * stratum) >> 31);
      sorter.keys()[i] = codec_.encode(elements[column * job_.row.step.of[SortRows::kInput]]);
    }
    const std::span<const Key> sample(sorter.sort(1, size).keys, size);
    const i64 numbers = count_numbers(call_, job_, sample.data(), size, kCollapsed);
    const Key top = static_cast<Key>(job_.nan_key() - (job_.rule.nans != RankRule::kOrdered ? 1 : 0));

    std::vector<Range<Key>> brackets;
    std::vector<Range<Key>> ranges;
    for (i64 which = 0; which < job_.count; ++which) {
      const auto [first, last] = job_.bracket(which, numbers, kDeviations);
      brackets.push_back({first < 0 ? 0 : sample[first], last < numbers ? sample[last] : top});
      ranges.push_back(brackets.back());
      for (const Key end : {brackets.back().low, brackets.back().high}) {
        if (std::ranges::equal_range(sample, end).size() > 2) ranges.push_back({end, end});
      }
    }
    divide(ranges, brackets);
    const double expected =
        static_cast<double>(job_.count) * (kDeviations / std::sqrt(size) + 50.0 / static_cast<double>(size));
    most_kept_ = static_cast<i64>(2 * length * expected);
  }

  // Hands keys to the intervals from `first` to `last`. `spare` has room for `count`.
  void distribute(Key* keys, Key* spare, size_t count, size_t first, size_t last, Share& share) {
    while (first < last && count > 0) {
      const size_t middle = (first + last) / 2;
      const bool drops_right = middle + 1 == last && !is_kept_[last];
      const Pairs<Key> own = {keys, nullptr};
      const size_t lefts = drops_right
                               ? kernels_.keep_up_to(own, count, pivots_[middle], own)
                               : kernels_.partition(own, count, pivots_[middle], own, {spare, nullptr});
      distribute(spare, keys + lefts, count - lefts, middle + 1, last, share);
      count = lefts;
      last = middle;
    }
    share.counts[first] += static_cast<i64>(count);
    if (count == 0 || !is_kept_[first]) return;
    const i64 kept = kept_ += static_cast<i64>(count);
    if (kept <= most_kept_) share.kept[first].insert(share.kept[first].end(), keys, keys + count);
  }

  void read_row() {
    shares_.assign(threads_, {});
    kept_ = 0;
    for_each_share({0, length_}, threads_, [&](Span span, i64 number) {
      Share share = {std::vector<i64>(is_kept_.size()), std::vector<std::vector<Key>>(is_kept_.size())};
      Reader reader = make_reader();
      Key* const keys = reader.keys.data();
      for_each_block(span, [&](Span block) {
        const Ambiguous met = encode(reader, block);
        share.met |= met;
        share.numbers += count_numbers(call_, job_, keys, block.size(), met);
        distribute(keys, keys + tuning::kBlockElements, block.size(), 0, pivots_.size(), share);
      });
      shares_[number] = std::move(share);
    });
    first_ranks_.assign(is_kept_.size() + 1, 0);
    numbers_ = 0;
    for (const Share& share : shares_) {
      std::ranges::transform(share.counts, std::span(first_ranks_).subspan(1), first_ranks_.begin() + 1,
                             std::plus());
      numbers_ += share.numbers;
      met_ |= share.met;
    }
    std::partial_sum(first_ranks_.begin(), first_ranks_.end(), first_ranks_.begin());
  }

  [[nodiscard]] size_t interval_of(i64 rank) const {
    return std::ranges::upper_bound(first_ranks_, rank) - first_ranks_.begin() - 1;
  }

  // Moves what the last read can answer to `found_`, and returns the rest.
  std::vector<Sought<Key>> settle(std::span<Sought<Key>> open, bool is_last) {
    std::vector<Sought<Key>> rest;
    Quickselect<Key> quickselect(call_, greater<size_t>(open.size(), 1));
    while (!open.empty()) {
      const size_t i = interval_of(open[0].rank);
      const auto own = open.first(
          std::ranges::lower_bound(open, first_ranks_[i + 1], {}, &Sought<Key>::rank) - open.begin());
      open = open.subspan(own.size());
      const i64 count = first_ranks_[i + 1] - first_ranks_[i];
      const bool is_listed = is_kept_[i] && kept_ <= most_kept_;
      const bool is_settled = is_listed || is_last || interval(i).low == interval(i).high;
      if (is_listed) {
        const Buffer<Key> keys(2 * count);
        Key* end = keys.data();
        for (Share& share : shares_) end = std::ranges::copy(std::exchange(share.kept[i], {}), end).out;
        quickselect.run(keys.data(), end, count, first_ranks_[i], own);
      } else {
        for (Sought<Key>& one : own) one = {one.rank, one.slot, interval(i).low, one.rank - first_ranks_[i]};
      }
      std::ranges::copy(own, std::back_inserter(is_settled ? found_ : rest));
    }
    return rest;
  }

  void narrow_down(std::span<const Sought<Key>> open) {
    std::vector<Range<Key>> ranges;
    std::vector<Range<Key>> wanted;
    for (const Sought<Key>& one : open) {
      const size_t i = interval_of(one.rank);
      const Range<Key> own = {interval(i).low,
                              lesser<Key>(interval(i).high, static_cast<Key>(job_.nan_key()))};
      ranges.push_back(own);
      if ((first_ranks_[i + 1] - first_ranks_[i]) * std::ssize(open) <= most_kept_) {
        wanted.push_back(own);
        continue;
      }
      const Key step = ((own.high - own.low) >> kNarrowingBits) + 1;
      for (Key low = own.low; own.high - low >= step;) ranges.push_back({low += step, own.high});
    }
    divide(ranges, wanted);
  }

  // Goes through `span` until it has found the column of each of `sought`. Each copy that it passes is
  // subtracted from `earlier_copies`.
  void find_columns(Span span, std::span<Sought<Key>> sought) const {
    Reader reader = make_reader();
    for (i64 number = 0; !sought.empty() && number < ceil_div(span.size(), tuning::kBlockElements);
         ++number) {
      const Span block = part_of(span, tuning::kBlockElements, number);
      encode(reader, block);
      for (size_t i = sought.size(); i-- > 0;) {
        const auto at = static_cast<i64>(
            kernels_.find_copy(reader.keys.data(), block.size(), sought[i].key, sought[i].earlier_copies));
        if (at == block.size()) continue;
        job_.put_column(start_, sought[i].slot, block.begin + at);
        std::swap(sought[i], sought.back());
        sought = sought.first(sought.size() - 1);
      }
    }
  }

  void write_results() const {
    std::vector<Sought<Key>> ambiguous;
    for (const Sought<Key>& one : found_) {
      if (!needs_column(job_, one, static_cast<Ambiguous>(met_))) {
        job_.put_key(start_, one.slot, one.key);
        continue;
      }
      job_.put_column(start_, one.slot, 0);  // In case another thread has removed the key.
      ambiguous.push_back(one);
    }
    if (ambiguous.empty()) return;
    // Each thread but the last counts the copies in its part: a search for too late a copy passes them all.
    std::vector<std::vector<Sought<Key>>> by_share(threads_, ambiguous);
    const auto share = [&](i64 number) { return part_of({0, length_}, ceil_div(length_, threads_), number); };
    parallel_for(threads_, threads_ - 1, [&](i64 number) {
      for (Sought<Key>& one : by_share[number]) one.earlier_copies = length_;
      find_columns(share(number), by_share[number]);
    });
    std::vector<std::vector<Sought<Key>>> within(threads_);
    for (size_t i = 0; i < ambiguous.size(); ++i) {
      int number = 0;
      const auto copies = [&] { return length_ - by_share[number][i].earlier_copies; };
      for (; number + 1 < threads_ && ambiguous[i].earlier_copies >= copies(); ++number)
        ambiguous[i].earlier_copies -= copies();
      within[number].push_back(ambiguous[i]);
    }
    parallel_for(threads_, threads_, [&](i64 number) { find_columns(share(number), within[number]); });
  }

  const Invocation& call_;
  const KeyKernels<Key>& kernels_;
  const SelectRanks& job_;
  i64 row_;
  i64 length_;
  int threads_;
  KeyCodec<Key> codec_;
  Offsets start_;

  std::vector<Key> pivots_;
  std::vector<bool> is_kept_;  // For each interval.
  i64 most_kept_ = 0;          // If the intervals have more keys to keep, none count as kept.

  // What the last read found.
  std::vector<Share> shares_;
  std::atomic<i64> kept_ = 0;
  std::vector<i64> first_ranks_;  // Of each interval, and then the length.
  i64 numbers_ = 0;
  int met_ = kNoneAmbiguous;

  std::vector<Sought<Key>> found_;
};

}  // namespace ts::cpu
