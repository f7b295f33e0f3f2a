// The shaders' form of core/mass.h, which explains it.
#pragma once

#include "common/floats.slang"
#include "common/u64.slang"

static const uint kFullMass = 1u << 31;
static const uint kFloatOne = 0x3f800000;
static const uint kFloatInfinity = 0x7f800000;

uint nearest_float(U64 bits) {
  const uint gap = (1023 - 127) << 20;
  const U64 magnitude = U64(bits.high & ~kSign, bits.low);
  const U64 exact = pick(magnitude.high < gap, U64(0, 0), magnitude - U64(gap, 0));
  const U64 sum = exact + U64(0, (1u << 28) - 1 + (exact.low >> 29 & 1));
  const uint rounded = select(sum.high >> 29 != 0, kFloatInfinity - 1, min(sum.high << 3 | sum.low >> 29, kFloatInfinity - 1));
  const uint finite = select(magnitude.is_zero(), 0, max(rounded, 1));
  const uint special = kFloatInfinity + uint(U64(0x7ff00000, 0) < magnitude);
  return bits.high & kSign | select(magnitude.high < 0x7ff00000, finite, special);
}

// Unless `is_double`, the float32 is in the low word.
U64 fixed_fraction(U64 bits, bool is_double) {
  const uint top = select(is_double, bits.high, bits.low);
  if (top == kSign && (!is_double || bits.low == 0)) return U64(0, 0);
  const int zeros = select(is_double, 1022 - int(top >> 20), 126 - int(top >> 23));
  const uint significand = kSign | select(is_double, top << 11 | bits.low >> 21, top << 8);
  return zeros < 0 ? U64(~0u, ~0u) : U64(0, select(zeros < 32, significand >> uint(zeros & 31), 0));
}

// To the nearest, by one addition of exact parts: shader languages leave open how a conversion rounds.
float rounded_to_float(uint value) { return asfloat(asuint(float(value >> 8)) + select(value > 255, 8u << 23, 0)) + float(value & 255); }

uint exp2_of_fraction(uint fraction) {
  uint power = 114090822 - multiply_high(14555373, fraction);
  power = 514119775 - multiply_high(power, fraction);
  power = 1488326150 - multiply_high(power, fraction);
  return kFullMass - multiply_high(power, fraction);
}

uint fixed_exp2(uint y) {
  const uint halvings = y >> 25 & 31;
  return select(y >> 30 != 0, 0, exp2_of_fraction(y << 7) + (1u << halvings >> 1) >> halvings);
}

U64 share_of(U64 total, uint fraction) {
  return U64(multiply_high(total.high, fraction), total.high * fraction) + U64(0, multiply_high(total.low, fraction));
}

// The bits of a logit as a float32's. A float64 first has the row's greatest taken from it.
uint widen_logit(Number bits, Number greatest) {
#if WORDS == 2
  const Number below = float_sum(bits, greatest ^ number(kSign, 0));
  return select(bits == greatest, 0, nearest_float(U64(below.word[1], below.word[0])));
#else
  return is_narrow(kSource) ? NarrowFloat(8u << size_bits(kSource)).widen(bits.word[0]) : bits.word[0];
#endif
}

struct Scales {
  Number greatest_bits;
  uint greatest;
  float base;
  float lowest;
  float units;
  int top;
  uint rate;

  __init(Number greatest_logit, uint temperature) {
    const uint bits = min(max(temperature & ~kSign, (127 - 78) << 23), (127 + 100) << 23);
    const uint exponent = bits >> 23;
    // 2^54 log2(e) over the significand, a byte at a time.
    const uint significand = bits & 0x7fffff | 0x800000;
    uint rest = 0x5c551d;
    rate = 0;
    EACH(digit, 4) {
      rest = rest << 8 | 0x94ae0bf8 >> (24 - 8 * digit) & 255;
      rate = rate << 8 | rest / significand;
      rest %= significand;
    }
    greatest_bits = greatest_logit;
    greatest = widen_logit(greatest_logit, greatest_logit);
    units = asfloat((2 * 127 + 22 - exponent) << 23);
    lowest = asfloat(kSign | (exponent + 8) << 23 | 0x400000);
    const bool is_far = (greatest >> 23 & 255) >= exponent + 8;
    base = asfloat(select(is_far, greatest, 0));
    top = int(asfloat(select(is_far, 0, greatest)) * units);
  }

  uint mass(Number bits) { return fixed_exp2(halvings(bits)); }

  // A NaN gives any number.
  uint halvings(Number bits) {
    const uint logit = widen_logit(bits, greatest_bits);
    const uint distance = min(uint(top) - uint(int(max(lowest, asfloat(logit) - base) * units)), (1u << 28) - 1);
    // Shaders promise nothing about arithmetic on infinities.
    return select(logit == greatest, 0, select(either(greatest == kFloatInfinity, logit == (kSign | kFloatInfinity)), ~0u, multiply_high(distance << 4, rate)));
  }
};
