// The arguments of the primitives behind quantiles, ranks, membership, and orders by magnitude or mask.
#pragma once

#include <cmath>

#include "backend/jobs.h"
#include "core/quantile.h"
#include "core/quick_interpolate.h"

namespace ts {

// Turns the quantiles or the ranks that a caller wants into places in a row's order.
struct RankRule {
  // Unless they are kOrdered, NaNs are the elements whose key is all ones.
  enum Nans { kOrdered, kPropagated, kOmitted };

  RankMethod method;
  Nans nans;
  IndexType type;  // Of the numbers: a float32 or a float64, or for kGivenRank an integer from 1.
  i64 length;

  // How many elements each number needs.
  [[nodiscard]] TS_HOST_DEVICE int sides() const {
    return method == RankMethod::kLinear || method == RankMethod::kMidpoint ? 2 : 1;
  }
  // `numbers` is how many of the row's elements are not NaN. A bad rank is clamped.
  [[nodiscard]] TS_HOST_DEVICE QuantilePlace place(u64 bits, i64 numbers) const {
    if (method == RankMethod::kGivenRank) {
      const i64 rank = type.is_signed ? static_cast<i64>(bits) : static_cast<i64>(lesser<u64>(bits, length));
      return {lesser(greater<i64>(rank, 1), length) - 1, 0};
    }
    const i64 count = nans == kOrdered ? length : nans == kOmitted || numbers == length ? numbers : 0;
    return place_quantile(method, bits, type.bytes == 4, count);
  }
};

// Finds the elements at some places of each row's stable order, without sorting. Each of `count` numbers has
// rule.sides() neighbouring slots of the results: the element at its place, and then the next. A slot is
// unspecified if its place does not exist. So is the sign of a zero in a second slot.
struct SelectRanks {
  // Never scattered. It has values, indices or both. With indices, its codec need not be able to decode.
  SortRows row;
  RankRule rule;
  const void* numbers;  // The same for all rows. Null stands for `only_number`.
  i64 numbers_step;
  u64 only_number;
  i64 count;
  u64* fractions;  // May be null. That of each row's places, back to back.
  // If set, there are only values, which have one slot for each number: the quantile itself, in the format
  // `to`.
  bool interpolates = false;
  NumberFormat from = {};
  NumberFormat to = {};

  [[nodiscard]] TS_HOST_DEVICE i64 slots() const { return count * rule.sides(); }
  [[nodiscard]] TS_HOST_DEVICE u64 nan_key() const { return ~u64{0} >> (64 - 8 * row.key_bytes); }
  [[nodiscard]] TS_HOST_DEVICE u64 number(i64 which) const {
    if (numbers == nullptr) return only_number;
    return rule.type.is_signed ? rule.type.read(numbers, which * numbers_step)
                               : read_element(numbers, which * numbers_step, rule.type.bytes);
  }
  // Whether a slot's results need the element's column, because its key does not determine them.
  [[nodiscard]] TS_HOST_DEVICE bool needs_column(u64 key, int side) const {
    return row.indices != nullptr || (side == 0 && row.codec.merges_zeros() && key == row.codec.encode(0));
  }

  struct Bracket {
    i64 first;
    i64 last;
  };

  // The places of a sorted sample that lie so many standard deviations to each side of a wanted rank. The
  // sample has `count` keys before its NaNs. A place may be just outside those.
  [[nodiscard]] TS_HOST_DEVICE Bracket bracket(i64 which, i64 count, double deviations) const {
    RankRule whole_row = rule;
    whole_row.nans = RankRule::kOrdered;
    const double share =
        (static_cast<double>(whole_row.place(number(which), 0).rank) + 0.5) / static_cast<double>(row.length);
    const double center = share * static_cast<double>(count);
    // The constant covers the skew of the binomial distribution in the tails.
    const double margin = deviations * sqrt(center * (1 - share)) + deviations * deviations / 2 + 2;
    return {greater<i64>(static_cast<i64>(center - margin + 1) - 1, -1),
            lesser(static_cast<i64>(center + margin), count)};
  }

  // `start` is the row's.
  [[nodiscard]] TS_HOST_DEVICE u64 element_at(const Offsets& start, i64 column) const {
    return read_element(row.input, start.of[SortRows::kInput] + column * row.step.of[SortRows::kInput],
                        row.key_bytes);
  }
  // Each of these four fills a slot.
  TS_HOST_DEVICE void put(const Offsets& start, i64 slot, i64 column, u64 bits) const {
    const auto at = [&](int operand) { return start.of[operand] + slot * row.step.of[operand]; };
    if (row.values != nullptr) write_element(row.values, at(SortRows::kValues), row.key_bytes, bits);
    if (row.indices != nullptr) write_element(row.indices, at(SortRows::kIndices), row.index_bytes, column);
  }
  TS_HOST_DEVICE void put_key(const Offsets& start, i64 slot, u64 key) const {
    put(start, slot, 0, row.codec.decode(key));
  }
  TS_HOST_DEVICE void put_column(const Offsets& start, i64 slot, i64 column) const {
    put(start, slot, column, element_at(start, column));
  }
  TS_HOST_DEVICE void put_quantile(const Offsets& start, i64 which, u64 lower, u64 upper,
                                   u64 fraction) const {
    write_element(row.values, start.of[SortRows::kValues] + which * row.step.of[SortRows::kValues],
                  to.bits / 8, value_between(from, to, lower, upper, fraction));
  }
  TS_HOST_DEVICE void put_fraction(i64 row_number, i64 which, const QuantilePlace& place) const {
    if (fractions != nullptr) fractions[row_number * count + which] = place.fraction;
  }
};

// How much of a SelectRanks a back end takes on.
struct RankSelection {
  bool is_able = false;       // Otherwise the operation sorts the rows.
  bool needs_packed = false;  // The rows must lie back to back.
  bool finds_values = true;   // Otherwise it takes only indices, as int64 and back to back.
  bool can_interpolate = false;
};

// Makes each element from those at its place in two other tensors, `first` and `second`. A null `first`
// stands for zeros, and a null `second` for `marker`.
struct Combine {
  enum Operand { kFirst, kSecond, kOut };
  enum Rule {
    kMagnitude,  // Of the first, as a float of its type or as an unsigned integer.
    kMaskedKey,  // The first's key plus `constant`; but all ones where the second is zero.
    kReplace,    // The first; but `constant` where the second has the bits of `marker`.
    kDiffers,    // Whether their keys differ.
    kSum,        // Both and `constant`. If `to` is a float, half of that.
    // The first, or else `constant`, is a quantile or a rank. The second counts its row's numbers, less NaNs.
    kRanks,     // The ranks of its place's sides, as neighbouring int64s.
    kFraction,  // The fraction of its place.
    // The first is one element, or two neighbours. The second is the fraction of the way between those.
    kInterpolate
  };

  Rule rule;
  u64 constant = 0;
  u64 marker = 0;
  KeyCodec<u64> codec = {};
  NumberFormat from = {};
  NumberFormat to = {};
  RankRule places = {};

  const void* first = nullptr;
  const void* second = nullptr;
  void* out = nullptr;
  int bytes[kOperands] = {};  // Of an element of each; for neighbours, of one of them.
  i64 count = 0;
  Layout layout = {};

  [[nodiscard]] TS_HOST_DEVICE u64 first_at(const Offsets& at) const {
    return first != nullptr ? read_element(first, at.of[kFirst], bytes[kFirst]) : 0;
  }
  [[nodiscard]] TS_HOST_DEVICE u64 second_at(const Offsets& at) const {
    return second != nullptr ? read_element(second, at.of[kSecond], bytes[kSecond]) : marker;
  }

  // For the rules up to kSum.
  [[nodiscard]] TS_HOST_DEVICE u64 of(u64 a, u64 b) const {
    switch (rule) {
      case kMagnitude: return from.is_float() ? a & ~from.sign() : (a & from.sign()) != 0 ? 0 - a : a;
      case kMaskedKey: return b != 0 ? codec.encode(a) + constant : ~u64{0};
      case kReplace: return b == marker ? constant : a;
      case kDiffers: return codec.encode(a) != codec.encode(b) ? 1 : 0;
      default: return to.is_float() ? half_of(a + b + constant, to) : a + b + constant;
    }
  }

  TS_HOST_DEVICE void apply(const Offsets& at) const {
    const u64 a = first_at(at);
    const u64 b = second_at(at);
    const auto put = [&](int side, u64 bits) { write_element(out, at.of[kOut] + side, bytes[kOut], bits); };
    if (rule <= kSum) return put(0, of(a, b));
    if (rule == kInterpolate) {
      const bool is_between = b != 0 && b != kFloat64Nan;
      const u64 upper = is_between ? read_element(first, at.of[kFirst] + 1, bytes[kFirst]) : a;
      return put(0, value_between(from, to, a, upper, b));
    }
    const u64 number = first == nullptr        ? constant
                       : places.type.is_signed ? places.type.read(first, at.of[kFirst])
                                               : a;
    const QuantilePlace place = places.place(number, static_cast<i64>(b));
    put(0, rule == kFraction ? place.fraction : place.rank);
    if (rule == kRanks && places.sides() == 2) put(1, place.upper_rank());
  }

  // For an integer from 1 that the float holds exactly.
  TS_HOST_DEVICE static u64 half_of(u64 number, const NumberFormat& format) {
    return format.bits == 64 ? same_bits<u64>(static_cast<double>(static_cast<i64>(number)) / 2)
                             : same_bits<u32>(static_cast<float>(static_cast<i64>(number)) / 2);
  }
};

// The numbers are those of TS_RANK_*.
enum class TieMethod { kAverage, kMin, kMax, kDense, kOrdinal };

// Gives each element of sorted rows its rank, from 1, in the column that it came from.
struct ScatterRanks {
  TieMethod method;
  KeyCodec<u64> codec;
  int key_bytes;
  int position_bytes;
  // These three have rows that lie back to back.
  const void* sorted;
  const void* order;
  const void* dense_ranks;  // Only for kDense: each element's rank less 1, of `position_bytes`.
  NumberFormat format;      // Of the ranks: a float for kAverage, and else an integer.
  void* out;
  i64 rows;
  i64 length;
  i64 step;
  Layout layout;  // Operand 0 places the rows of `out`.

  // For a run of ties at the places from `begin` to before `end`, by the first three methods.
  [[nodiscard]] TS_HOST_DEVICE u64 rank_of_run(i64 begin, i64 end) const {
    if (method == TieMethod::kAverage) return Combine::half_of(begin + end + 1, format);
    return method == TieMethod::kMin ? begin + 1 : end;
  }

  // How many more elements tie with that at `at`, in a `direction` of 1 or -1 that has `room` of them. It is
  // an exponential search (Bentley and Yao, 1976).
  [[nodiscard]] TS_HOST_DEVICE i64 ties_beside(i64 at, int direction, i64 room) const {
    const u64 key = codec.encode(read_element(sorted, at, key_bytes));
    const auto ties = [&](i64 distance) {
      return distance <= room &&
             codec.encode(read_element(sorted, at + direction * distance, key_bytes)) == key;
    };
    i64 beyond = 1;
    while (ties(beyond)) beyond *= 2;
    i64 known = beyond / 2;
    for (i64 stride = known / 2; stride > 0; stride /= 2) known += ties(known + stride) ? stride : 0;
    return known;
  }
};

// out[i] = whether x[i] equals one of `values`, which have one axis and may have another type.
struct FindMembers {
  enum Operand { kInput, kOut };

  KeyCodec<u64> codec;
  NumberFormat format;
  NumberFormat value_format;
  const void* input;
  const void* values;
  i64 values_step;
  i64 value_count;
  u8* out;
  i64 count;
  Layout layout;
};

}  // namespace ts
