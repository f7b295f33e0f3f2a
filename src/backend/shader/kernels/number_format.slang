// The shaders' form of core/number_format.h, which explains it.
#pragma once

#include "wide.slang"

static const int kInfiniteExponent = 4096;

struct Unpacked {
  bool is_negative;
  bool is_nan;
  int exponent;
  Wide significand;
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
  Wide sign() { return Wide(0, uint(is_signed())) << (bits() - 1); }
  Wide ones() { return Wide(~0u, ~0u) >> (64 - bits()); }
  Wide sign_of(Unpacked value) { return pick(value.is_negative, sign(), Wide(0, 0)); }

  Wide highest() {
    if (!is_float()) return pick(is_bool(), Wide(0, 1), ones() - sign());
    return sign() - pick(has_infinity(), Wide(0, 1) << fraction_bits(), Wide(0, 2));
  }

  Wide extend(Wide raw) { return pick(is_bool(), Wide(0, uint(!raw.is_zero())), extended(raw, size_bits(), is_signed())); }

  Unpacked unpack(Wide raw) {
    const bool is_negative = !(raw & sign()).is_zero();
    Wide magnitude = pick(is_negative, Wide(0, 0) - extend(raw), extend(raw));
    int exponent = 63;
    if (is_float()) {
      magnitude = raw & (sign() - Wide(0, 1));
      if (highest() < magnitude) return Unpacked(is_negative, true, 0, magnitude << (64 - fraction_bits()));
      if (both(has_infinity(), magnitude == highest())) return Unpacked(is_negative, false, kInfiniteExponent, Wide(1u << 31, 0));
      const uint biased = max((magnitude >> fraction_bits()).low, 1);
      magnitude = magnitude - (Wide(0, biased - 1) << fraction_bits());
      exponent += int(biased) - bias() - int(fraction_bits());
    }
    if (magnitude.is_zero()) return Unpacked(is_negative, false, -kInfiniteExponent, magnitude);
    const uint zeros = select(magnitude.high != 0, 32 - bit_length(magnitude.high), 64 - bit_length(magnitude.low));
    return Unpacked(is_negative, false, exponent - int(zeros), magnitude << zeros);
  }

  Wide nan_like(Unpacked value) {
    const Wide payload = highest() | value.significand >> (64 - fraction_bits());
    return pick(payload == highest(), highest() + Wide(0, 1), payload) | sign_of(value);
  }

  // Returns the magnitude that is kept.
  Wide split(Unpacked value, out Wide dropped) {
    int shift = 63 - value.exponent;
    Wide exponent_field = Wide(0, 0);
    dropped = Wide(0, 0);
    if (is_float()) {
      if (value.exponent > bias() + 1) return sign();
      const int biased = max(value.exponent + bias(), 1);
      shift += biased - bias() - int(fraction_bits());
      exponent_field = Wide(0, uint(biased - 1)) << fraction_bits();
    }
    if (shift <= 0) {
      dropped.low = uint(shift < 0);
      return pick(shift == 0, value.significand, Wide(~0u, ~0u));
    }
    if (shift >= 64) {
      dropped = pick(shift == 64, value.significand, Wide(0, uint(!value.significand.is_zero())));
      return Wide(0, 0);
    }
    dropped = value.significand << uint(64 - shift);
    return exponent_field + (value.significand >> uint(shift));
  }

  Wide nearest(Unpacked value) {
    if (value.is_nan) return nan_like(value);
    Wide dropped;
    const Wide kept = split(value, dropped);
    const bool rounds_up = Wide(1u << 31, 0) - Wide(0, kept.low & 1) < dropped;
    return lesser(kept + Wide(0, uint(rounds_up)), highest() + Wide(0, uint(!has_infinity()))) | sign_of(value);
  }

  Wide truncate(Unpacked value, out bool is_exact) {
    is_exact = true;
    if (value.is_nan) return nan_like(value);
    if (both(has_infinity(), value.exponent == kInfiniteExponent)) return highest() | sign_of(value);
    Wide dropped;
    const Wide kept = split(value, dropped);
    const Wide limit = pick(is_float(), highest() - Wide(0, uint(has_infinity())), pick(value.is_negative, sign(), highest()));
    const Wide magnitude = lesser(kept, limit);
    is_exact = both(dropped.is_zero(), !(limit < kept));
    return pick(is_float(), magnitude | sign_of(value), pick(value.is_negative, Wide(0, 0) - magnitude, magnitude) & ones());
  }
};
