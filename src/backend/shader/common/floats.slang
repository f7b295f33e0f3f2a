// Sums and conversions of floats, as bits. They round to nearest even and keep subnormals and the sign of
// zero on any device: one that flushes subnormals, and one without 64-bit floats.
#pragma once

#include "common/number.slang"

static const uint kSign = 1u << 31;

// 1 if the elements' format has infinities, else 0.
uint infinities() { return constants.narrow_float >> kHasInfinityShift & 1; }

#if WORDS == 1
static const uint kInfinity = 0x7f800000;
static const uint kSmallestNormal = 1u << 23;
// Added to a number of at least this magnitude, a subnormal is rounded away, so flushing it is harmless.
static const uint kTiny = 27u << 23;
static const uint kToUnits = 149u << 23;

// Scales by 2^149, which makes every subnormal an integer.
float in_units(uint bits) {
  const uint magnitude = bits & ~kSign;
  return asfloat(bits & kSign | select(magnitude < kSmallestNormal, asuint(float(magnitude)), magnitude + kToUnits));
}

// SPIR-V's NoContraction forbids a compiler to regroup additions. Metal's driver does so for the whole library.
Number hardware_sum(Number a, Number b) {
  const float x = asfloat(a.word[0]);
  const float y = asfloat(b.word[0]);
  __target_switch {
    case spirv:
      return widened(spirv_asm {
        %sum : $$float = OpFAdd $x $y;
        OpDecorate %sum NoContraction;
        result : $$uint = OpBitcast %sum
      });
    default:
      return widened(asuint(x + y));
  }
}

Number float_sum(Number earlier, Number later) {
  const uint a = earlier.word[0];
  const uint b = later.word[0];
  if (max(a & ~kSign, b & ~kSign) >= kTiny) return hardware_sum(earlier, later);
  const uint units = asuint(in_units(a) + in_units(b));
  const uint magnitude = units & ~kSign;
  const uint bits = select(magnitude < kToUnits + kSmallestNormal, uint(asfloat(magnitude)), magnitude - kToUnits);
  return widened(select(magnitude == 0, a & b, units) & kSign | bits);
}

// The shaders' form of NarrowFloat in core/narrow_float.h.
struct NarrowFloat {
  uint bits;

  static uint fraction_bits() { return constants.narrow_float & 255; }
  static uint largest() { return constants.narrow_float >> kLargestShift; }
  uint nan() { return low_bits(bits - 1); }
  uint dropped_bits() { return 23 - fraction_bits(); }
  uint exponent_gap() { return 127 - (nan() >> (fraction_bits() + 1)); }
  bool is_bfloat16() { return fraction_bits() == 7; }

  uint widen(uint narrow) {
    if (is_bfloat16()) return narrow << 16;
    const uint magnitude = narrow & nan();
    const float unit = asfloat((exponent_gap() + 1 - fraction_bits()) << 23);
    const uint finite = select(magnitude >> fraction_bits() == 0, asuint(float(magnitude) * unit),
                               (magnitude << dropped_bits()) + (exponent_gap() << 23));
    const uint special = select(magnitude > largest(), 0x7fc00000, kInfinity);
    return narrow >> (bits - 1) << 31 | select(magnitude > largest() - infinities(), special, finite);
  }

  uint narrow(uint value) {
    const uint wide = value & ~kSign;
    if (is_bfloat16()) return select(wide > kInfinity, nan(), value + 0x7fff + (wide >> 16 & 1) >> 16);
    const uint deficit = uint(max(int(exponent_gap() + 1 - (wide >> 23)), 0));
    const uint exact = select(deficit > 0, wide & 0x7fffff | kSmallestNormal, wide - (exponent_gap() << 23));
    const uint dropped = min(dropped_bits() + deficit, 31);
    const uint rounded = (exact + low_bits(dropped - 1) + (exact >> dropped & 1)) >> dropped;
    const uint limit = select(infinities() != 0, largest(), nan());
    return value >> 31 << (bits - 1) | select(wide > kInfinity, nan(), min(rounded, limit));
  }
};
#else
static const uint kInfinity = 0x7ff00000;
static const uint kGuardBits = 9;

#if FLOAT64
static const uint kTiny = 56u << 20;

uint2 add_words(uint2 a, uint2 b) {
  __target_switch {
    case spirv:
      return spirv_asm {
        OpCapability Float64;
        %x : $$double = OpBitcast $a;
        %y : $$double = OpBitcast $b;
        %sum : $$double = OpFAdd %x %y;
        OpDecorate %sum NoContraction;
        result : $$uint2 = OpBitcast %sum
      };
    default:
      // wgpu's own extension of WGSL, which Slang does not know.
      __intrinsic_asm "vec2<u32>(vec2(bitcast<u64>(bitcast<f64>((u64($0.y) << 32u) | u64($0.x)) + bitcast<f64>((u64($1.y) << 32u) | u64($1.x)))) >> vec2(0u, 32u))";
  }
}

Number hardware_sum(Number a, Number b) {
  const uint2 sum = add_words(uint2(a.word[0], a.word[1]), uint2(b.word[0], b.word[1]));
  return number(sum.y, sum.x);
}
#endif

uint exponent_of(Number magnitude) { return max(magnitude.word[1] >> 20, 1); }
Number significand_of(Number magnitude) {
  return (magnitude - number((exponent_of(magnitude) - 1) << 20, 0)) << kGuardBits;
}

Number float_sum(Number earlier, Number later) {
  const Number sign = number(kSign, 0);
  const Number infinity = number(kInfinity, 0);
  const Number first = earlier & number(~kSign, ~0u);
  const Number second = later & number(~kSign, ~0u);
#if FLOAT64
  if (max(first.word[1], second.word[1]) >= kTiny) return hardware_sum(earlier, later);
#endif
  const Number large = greater(first, second);
  const Number small = lesser(first, second);
  const bool cancels = ((earlier.word[1] ^ later.word[1]) & kSign) != 0;

  const uint distance = min(exponent_of(large) - exponent_of(small), 63);
  const Number aligned = significand_of(small) >> distance;
  const Number addend = aligned | widened(uint(!(aligned << distance == significand_of(small))));
  const Number exact = pick(cancels, significand_of(large) - addend, significand_of(large) + addend);
  const uint shift = min(63 - bit_length(exact), exponent_of(large));
  const Number normal = exact << shift;
  const uint to_even = low_bits(kGuardBits) + (normal.word[0] >> (kGuardBits + 1) & 1);
  const Number rounded = (normal + widened(to_even)) >> (kGuardBits + 1);
  const Number finite = lesser(number((exponent_of(large) - shift) << 20, 0) + rounded, infinity);

  const bool is_nan = either(infinity < large, both(cancels, small == infinity));
  const Number magnitude = pick(large < infinity, finite, large | number(uint(is_nan) << 19, 0));
  const bool is_zero = both(exact == widened(0), large < infinity);
  return pick(is_zero, earlier & later & sign, pick(first < second, later, earlier) & sign | magnitude);
}
#endif
