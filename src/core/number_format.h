// Conversions between any two key types, in integer arithmetic, so that every back end rounds alike.
#pragma once

#include "core/base.h"

namespace ts {

// Holds any value of any key type exactly: significand x 2^(exponent - 63), with the significand's top bit
// set unless it is zero. For a NaN, the significand holds the payload.
struct Unpacked {
  // Infinity has this exponent and zero its negative. No format reaches either.
  static constexpr int kInfiniteExponent = 4096;

  bool is_negative;
  bool is_nan;
  int exponent;
  u64 significand;
};

struct Truncated {
  u64 bits;
  int error;  // The sign of the exact value minus this one.
};

// The layout of a bool, an integer or an IEEE 754 style float.
struct NumberFormat {
  int bits;
  int fraction_bits;  // 0 unless it is a float.
  bool is_signed;
  bool is_bool;
  bool has_infinity;

  [[nodiscard]] TS_HOST_DEVICE bool is_float() const { return fraction_bits != 0; }
  [[nodiscard]] TS_HOST_DEVICE u64 sign() const { return is_signed ? u64{1} << (bits - 1) : 0; }
  [[nodiscard]] TS_HOST_DEVICE u64 ones() const { return ~u64{0} >> (64 - bits); }

  // The bits of the greatest value, which may be infinity, and of the least.
  [[nodiscard]] TS_HOST_DEVICE u64 highest() const {
    if (!is_float()) return is_bool ? 1 : ones() ^ sign();
    return has_infinity ? sign() - (u64{1} << fraction_bits) : sign() - 2;
  }
  [[nodiscard]] TS_HOST_DEVICE u64 lowest() const { return is_float() ? highest() | sign() : sign(); }

  // An integer or a bool, as 64 bits.
  [[nodiscard]] TS_HOST_DEVICE u64 extend(u64 raw) const {
    return is_bool ? u64{raw != 0} : (raw ^ sign()) - sign();
  }

  [[nodiscard]] TS_HOST_DEVICE Unpacked unpack(u64 raw) const {
    const bool is_negative = (raw & sign()) != 0;
    u64 magnitude = is_negative ? -extend(raw) : extend(raw);
    int exponent = 63;
    if (is_float()) {
      magnitude = raw & ~sign();
      if (magnitude > highest()) return {is_negative, true, 0, magnitude << (64 - fraction_bits)};
      if (has_infinity && magnitude == highest())
        return {is_negative, false, Unpacked::kInfiniteExponent, u64{1} << 63};
      const int biased = greater(static_cast<int>(magnitude >> fraction_bits), 1);
      magnitude -= static_cast<u64>(biased - 1) << fraction_bits;
      exponent += biased - bias() - fraction_bits;
    }
    if (magnitude == 0) return {is_negative, false, -Unpacked::kInfiniteExponent, 0};
    const int zeros = count_leading_zeros(magnitude);
    return {is_negative, false, exponent - zeros, magnitude << zeros};
  }

  // For a float format: to the nearest, ties to even. What overflows becomes infinity, or else NaN.
  [[nodiscard]] TS_HOST_DEVICE u64 nearest(const Unpacked& number) const {
    if (number.is_nan) return nan_like(number);
    const Parts parts = split(number);
    const bool rounds_up = parts.dropped > (u64{1} << 63) - (parts.kept & 1);
    return lesser(parts.kept + (rounds_up ? 1 : 0), highest() + (has_infinity ? 0 : 1)) | sign_of(number);
  }

  // Towards zero, and clamped to the format's range. An integer format takes no NaN.
  [[nodiscard]] TS_HOST_DEVICE Truncated truncate(const Unpacked& number) const {
    if (number.is_nan) return {nan_like(number), 0};
    if (has_infinity && number.exponent == Unpacked::kInfiniteExponent)
      return {highest() | sign_of(number), 0};
    const Parts parts = split(number);
    const u64 limit = is_float()           ? highest() - (has_infinity ? 1 : 0)
                      : number.is_negative ? sign()
                                           : highest();
    const u64 magnitude = lesser(parts.kept, limit);
    const bool is_exact = parts.dropped == 0 && parts.kept <= limit;
    return {is_float() ? magnitude | sign_of(number) : (number.is_negative ? -magnitude : magnitude) & ones(),
            is_exact             ? 0
            : number.is_negative ? -1
                                 : 1};
  }

 private:
  // A magnitude in this format, which may be past its range, and the leading bits that it has no room for.
  struct Parts {
    u64 kept;
    u64 dropped;
  };

  [[nodiscard]] TS_HOST_DEVICE int bias() const { return (1 << (bits - fraction_bits - 2)) - 1; }
  [[nodiscard]] TS_HOST_DEVICE u64 sign_of(const Unpacked& number) const {
    return number.is_negative ? sign() : 0;
  }
  [[nodiscard]] TS_HOST_DEVICE u64 nan_like(const Unpacked& number) const {
    return greater(highest() | number.significand >> (64 - fraction_bits), highest() + 1) | sign_of(number);
  }

  [[nodiscard]] TS_HOST_DEVICE Parts split(const Unpacked& number) const {
    int shift = 63 - number.exponent;
    u64 exponent_field = 0;
    if (is_float()) {
      if (number.exponent > bias() + 1) return {sign(), 0};
      const int biased = greater(number.exponent + bias(), 1);
      shift += biased - bias() - fraction_bits;
      exponent_field = static_cast<u64>(biased - 1) << fraction_bits;  // The leading bit adds the last 1.
    }
    if (shift <= 0) return {shift == 0 ? number.significand : ~u64{0}, shift == 0 ? u64{0} : 1};
    if (shift >= 64) return {0, shift == 64 ? number.significand : u64{number.significand != 0}};
    return {exponent_field + (number.significand >> shift), number.significand << (64 - shift)};
  }
};

// Integers wrap around, and all else goes to the nearest float. A float never becomes an integer.
TS_HOST_DEVICE u64 convert(const NumberFormat& from, const NumberFormat& to, u64 raw) {
  return to.is_float() ? to.nearest(from.unpack(raw)) : from.extend(raw);
}

}  // namespace ts
