// The shaders' form of core/number_format.h, which explains it.
#pragma once

#include "common/u64.slang"

static const int kInfiniteExponent = 4096;

struct Unpacked {
  bool is_negative;
  bool is_nan;
  int exponent;
  U64 significand;
};

struct NumberFormat {
  uint code;

  static NumberFormat source() { return NumberFormat(constants.mode >> kFormatsShift); }
  static NumberFormat target() { return NumberFormat(constants.mode >> (kFormatsShift + kFormatBits)); }

  uint size_bits() { return code >> kFormatSizeShift & 3; }
  uint bits() { return 8u << size_bits(); }
  uint fraction_bits() { return code & low_bits(kFormatSizeShift); }
  bool is_float() { return fraction_bits() != 0; }
  bool is_signed() { return (code & kFormatIsSigned) != 0; }
  bool is_bool() { return (code & kFormatIsBool) != 0; }
  bool has_infinity() { return (code & kFormatHasInfinity) != 0; }
  int bias() { return int(low_bits(bits() - fraction_bits() - 2)); }
  U64 sign() { return U64(0, uint(is_signed())) << (bits() - 1); }
  U64 ones() { return U64(~0u, ~0u) >> (64 - bits()); }
  U64 sign_of(Unpacked value) { return pick(value.is_negative, sign(), U64(0, 0)); }

  U64 highest() {
    if (!is_float()) return pick(is_bool(), U64(0, 1), ones() - sign());
    return sign() - pick(has_infinity(), U64(0, 1) << fraction_bits(), U64(0, 2));
  }

  U64 extend(U64 raw) { return pick(is_bool(), U64(0, uint(!raw.is_zero())), extended(raw, size_bits(), is_signed())); }

  Unpacked unpack(U64 raw) {
    const bool is_negative = !(raw & sign()).is_zero();
    U64 magnitude = pick(is_negative, U64(0, 0) - extend(raw), extend(raw));
    int exponent = 63;
    if (is_float()) {
      magnitude = raw & (sign() - U64(0, 1));
      if (highest() < magnitude) return Unpacked(is_negative, true, 0, magnitude << (64 - fraction_bits()));
      if (both(has_infinity(), magnitude == highest())) return Unpacked(is_negative, false, kInfiniteExponent, U64(1u << 31, 0));
      const uint biased = max((magnitude >> fraction_bits()).low, 1);
      magnitude = magnitude - (U64(0, biased - 1) << fraction_bits());
      exponent += int(biased) - bias() - int(fraction_bits());
    }
    if (magnitude.is_zero()) return Unpacked(is_negative, false, -kInfiniteExponent, magnitude);
    const uint zeros = select(magnitude.high != 0, 32 - bit_length(magnitude.high), 64 - bit_length(magnitude.low));
    return Unpacked(is_negative, false, exponent - int(zeros), magnitude << zeros);
  }

  U64 nan_like(Unpacked value) {
    const U64 payload = highest() | value.significand >> (64 - fraction_bits());
    return pick(payload == highest(), highest() + U64(0, 1), payload) | sign_of(value);
  }

  // Returns the magnitude rounded toward zero. `dropped` gets the bits that were lost, left-aligned.
  U64 split(Unpacked value, out U64 dropped) {
    int shift = 63 - value.exponent;
    U64 exponent_field = U64(0, 0);
    dropped = U64(0, 0);
    if (is_float()) {
      if (value.exponent > bias() + 1) return sign();
      const int biased = max(value.exponent + bias(), 1);
      shift += biased - bias() - int(fraction_bits());
      exponent_field = U64(0, uint(biased - 1)) << fraction_bits();
    }
    if (shift <= 0) {
      dropped.low = uint(shift < 0);
      return pick(shift == 0, value.significand, U64(~0u, ~0u));
    }
    if (shift >= 64) {
      dropped = pick(shift == 64, value.significand, U64(0, uint(!value.significand.is_zero())));
      return U64(0, 0);
    }
    dropped = value.significand << uint(64 - shift);
    return exponent_field + (value.significand >> uint(shift));
  }

  U64 nearest(Unpacked value) {
    if (value.is_nan) return nan_like(value);
    U64 dropped;
    const U64 kept = split(value, dropped);
    const bool rounds_up = U64(1u << 31, 0) - U64(0, kept.low & 1) < dropped;
    return lesser(kept + U64(0, uint(rounds_up)), highest() + U64(0, uint(!has_infinity()))) | sign_of(value);
  }

  U64 truncate(Unpacked value, out bool is_exact) {
    is_exact = true;
    if (value.is_nan) return nan_like(value);
    if (both(has_infinity(), value.exponent == kInfiniteExponent)) return highest() | sign_of(value);
    U64 dropped;
    const U64 kept = split(value, dropped);
    const U64 limit = pick(is_float(), highest() - U64(0, uint(has_infinity())), pick(value.is_negative, sign(), highest()));
    const U64 magnitude = lesser(kept, limit);
    is_exact = both(dropped.is_zero(), !(limit < kept));
    return pick(is_float(), magnitude | sign_of(value), pick(value.is_negative, U64(0, 0) - magnitude, magnitude) & ones());
  }
};
