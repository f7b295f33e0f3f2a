// Interpolation search (Peterson, 1957) in many sorted runs at once: estimates the key that has a given rank among them all.
// Each run has an interval of columns (positions in the row) that holds its boundary. Two keys near the likeliest column
// give a straight line from rank to key, and the runs' errors cancel in the mean of those lines. This only proposes pivots
// and first probes: no result depends on its rounding.
#pragma once

#include "sort/merge_sort/boundaries.slang"

// The two keys lie this many columns to each side.
static const uint kReach = 4;
// Keys are mapped to offsets of up to 2^this, and those are summed in fixed point.
static const uint kOffsetBits = 20;
static const float kFixedOne = 1 << 10;

// Maps the keys from `least` to `greatest` to offsets. Floats of different exponents go by their values, since their keys
// are far from evenly spread, above all around zero.
struct Scale {
  Number least;
  uint shift;  // An offset is (key - least) >> shift, unless by_value.
  bool by_value;
  uint ceiling;  // The magnitude, in a key's top word, of a power of two above all the keys' magnitudes.

  static const float kZeroOffset = 1 << (kOffsetBits - 1);
  static const uint kOctaves = 30;  // Values are clamped to 2^-this of the ceiling.

  // Of a float's top word: the key of zero, and the number of fraction bits. A narrow float's are the zeros that end its
  // infinity, above which NaNs collapse; in the total order they do not, and this gives 0.
  static uint zero() { return Codec().float_sign.word[kTop]; }
  static uint fraction_bits() { return kWords == 2 ? 20 : is_narrow(kSource) ? firstbitlow(constants.order.collapse_above) : 23; }
  static uint magnitude(Number key) { return select(key.word[kTop] < zero(), zero() - 1 - key.word[kTop], key.word[kTop] - zero()); }

  __init(Number least_key, Number greatest) {
    least = least_key;
    shift = max(bit_length(greatest - least), kOffsetBits) - kOffsetBits;
    // Keys that span less than 1/64 of the floats with one exponent need the finer offsets of the other mapping.
    const bool are_apart = (greatest - least).word[kTop] >= 1u << fraction_bits() >> 6;
    by_value = zero() != 0 && fraction_bits() != 0 && !Codec().has_field && are_apart && (least ^ greatest).word[kTop] >> fraction_bits() != 0;
    ceiling = (max(magnitude(least), magnitude(greatest)) | low_bits(fraction_bits())) + 1;
  }

  float offset_of(Number key) {
    if (!by_value) return float(((key - least) >> shift).word[0]);
    const float size = asfloat(asuint(kZeroOffset) - (min(ceiling - magnitude(key), kOctaves << fraction_bits()) << (23 - fraction_bits())));
    return kZeroOffset + select(key.word[kTop] < zero(), -size, size);
  }

  // Each key covers the offsets from its own to the next one's. This is the key that ends nearest to `offset`.
  Number key_before(float offset) {
    offset = clamp(offset, 0, 2 * kZeroOffset);
    if (!by_value) return greater(least + (widened(uint(offset + 0.5)) << shift), widened(1)) - widened(1);
    const uint size = ceiling - min(asuint(kZeroOffset) - asuint(abs(offset - kZeroOffset)) >> (23 - fraction_bits()), ceiling);
    return number(select(offset < kZeroOffset, zero() - 1 - size, zero() + size), 0);
  }
};

struct Interpolation {
  Scale scale;
  float slope;   // What one more element of all runs together adds to the offset. 0 if 3/4 of the pairs of keys tie.
  float offset;  // Of the next pivot.

  // Aims at `rank` of the `total` elements in the intervals, and sets their guesses.
  __init(inout Boundaries own, uint rank, uint total) {
    uint firsts[kItems];
    uint spans[kItems];
    uint columns[2 * kItems];
    EACH(item, kItems) {
      const uint middle = own.column_at(item, float(rank) / float(total));
      firsts[item] = middle - min(middle - own.low[item], kReach);
      spans[item] = middle + min(own.last_column(item) - middle, kReach) - firsts[item];
      columns[item] = select(own.width(item) != 0, firsts[item], own.any_column);
      columns[kItems + item] = columns[item] + spans[item];
    }
    Number keys[2 * kItems];
    own.keys_at(columns, keys);
    Number least = all_ones();
    Number greatest = widened(0);
    EACH(item, kItems) {
      least = lesser(least, pick(own.width(item) != 0, keys[item], all_ones()));
      greatest = greater(greatest, pick(own.width(item) != 0, keys[kItems + item], widened(0)));
    }
    group_extremes(least, greatest);
    scale = Scale(least, greatest);

    // Each run counts by its share of the elements. Its centre lies halfway between its two keys.
    float weights[kItems];
    float centres[kItems];
    float centre = 0;
    float rise = 0;
    uint packed_spans = 0;          // The sum of all in its low half, and of those whose two keys tie in its high half.
    uint twice_before_centres = 0;  // Twice the elements before the centres, which may lie between two columns.
    EACH(item, kItems) {
      const float lower = scale.offset_of(keys[item]);
      const float upper = scale.offset_of(keys[kItems + item]);
      weights[item] = float(own.width(item)) * (1 / float(total));
      centres[item] = (lower + upper + 1) / 2;
      centre += weights[item] * centres[item];
      rise += weights[item] * (upper - lower);
      packed_spans += select(upper == lower, 0x10001u, 1u) * spans[item];
      twice_before_centres += 2 * (firsts[item] - own.low[item]) + spans[item] + min(own.width(item), 1);
    }
    uint sums[4] = {uint(centre * kFixedOne + 0.5), uint(rise * kFixedOne + 0.5), packed_spans, twice_before_centres};
    group_reduce<true, 4>(sums);
    const uint span = sums[2] & 0xffff;
    slope = select(4 * (sums[2] >> 16) < 3 * span, float(sums[1]) / (kFixedOne * float(max(span, 1))), 0);
    offset = float(sums[0]) / kFixedOne + slope * float(int(2 * rank - sums[3])) / 2;
    const float density = 1 / max(slope, 1e-9);
    EACH(item, kItems) own.guess_from(item, firsts[item] + spans[item] / 2, (offset - centres[item]) * weights[item] * density);
  }

  // A step of Newton's method, after a pivot whose rank was too low by `miss`.
  [mutating]
  void correct(float miss) { offset += slope * miss; }

  // One thread rounds it for all.
  Number pivot() {
    barrier();
    return broadcast(scale.key_before(offset), thread == 0);
  }
};
