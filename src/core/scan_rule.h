// The arithmetic of scans, for every back end. Each kind turns an element's bits into a value, combines an
// earlier value with a later one, and turns a value back into bits.
//
// Float addition is not associative, so every back end adds in one order: Sklansky's (1960). Result i starts
// as element i. Then for each set bit of i, from the lowest, it gains the pairwise sum of the aligned block
// of that size that ends where i's own begins. So each right half adds the last result of its left half to
// all of its own, and a sum of elements that are not negative never falls, and stands still at a zero.
#pragma once

#include "core/narrow_float.h"
#include "core/ordered_key.h"

namespace ts {

struct ScanRule {
  enum Kind { kIntegerSum, kFloatSum, kLeast };
  Kind kind;
  int input_bytes;  // A sum may be wider than its input.
  int out_bytes;
  bool input_is_signed;
  bool input_is_bool;
  NarrowFloat narrow;   // For sums of 8- and 16-bit floats.
  KeyCodec<u64> codec;  // For minima and maxima alike: the least key wins, and NaN has key 0.
  u64 empty;            // The result for no elements.
};

// With `kExtends`, the input is bools, or integers that are narrower than the sums.
template <class BitsType, bool kExtends>
struct IntegerSum {
  using Bits = BitsType;
  using Value = Bits;
  TS_HOST_DEVICE explicit IntegerSum(const ScanRule& rule)
      : sign(rule.input_is_signed ? Bits{1} << (8 * rule.input_bytes - 1) : 0), is_bool(rule.input_is_bool) {}
  TS_HOST_DEVICE static Value identity() { return 0; }
  [[nodiscard]] TS_HOST_DEVICE Value read(Bits bits) const {
    if constexpr (!kExtends) return bits;
    return is_bool ? Bits{bits != 0} : (bits ^ sign) - sign;
  }
  TS_HOST_DEVICE static Bits written(Value value) { return value; }
  TS_HOST_DEVICE static Value combine(Value earlier, Value later) { return earlier + later; }
  Bits sign;
  bool is_bool;
};

template <class Float>
struct FloatSum {
  using Bits = KeyOf<Float>;
  using Value = Float;
  static constexpr Bits kInfinity = static_cast<Bits>(sizeof(Float) == 8 ? u64{0x7ff} << 52 : 0x7f800000);
  // Processors differ in which NaN an addition gives, so every NaN is written as this one.
  static constexpr Bits kNan = kInfinity | kInfinity >> 1;

  TS_HOST_DEVICE explicit FloatSum(const ScanRule& /*rule*/) {}
  // -0.0 is the one number that changes no other.
  TS_HOST_DEVICE static Value identity() { return -Value{0}; }
  TS_HOST_DEVICE static Value read(Bits bits) { return same_bits<Value>(bits); }
  TS_HOST_DEVICE static Bits written(Value value) {
    const auto bits = same_bits<Bits>(value);
    return bits << 1 > kInfinity << 1 ? kNan : bits;
  }
  TS_HOST_DEVICE static Value combine(Value earlier, Value later) { return earlier + later; }
};

// Adds in float32, and rounds each result unless it is wanted in float32.
struct NarrowSum : FloatSum<float> {
  TS_HOST_DEVICE explicit NarrowSum(const ScanRule& rule)
      : FloatSum(rule), format(rule.narrow), rounds(rule.out_bytes < 4) {}
  [[nodiscard]] TS_HOST_DEVICE float read(u32 bits) const { return format.widen(bits); }
  [[nodiscard]] TS_HOST_DEVICE u32 written(float value) const {
    const u32 wide = FloatSum::written(value);
    return rounds ? format.narrow(same_bits<float>(wide)) : wide;
  }
  NarrowFloat format;
  bool rounds;
};

// Of equal elements the earlier wins, so the result is the same however the work is grouped.
template <class BitsType>
struct Least {
  using Bits = BitsType;
  struct Value {
    Bits key;
    Bits bits;
  };
  TS_HOST_DEVICE explicit Least(const ScanRule& rule)
      : codec(rule.codec.as<Bits>()), empty(static_cast<Bits>(rule.empty)) {}
  [[nodiscard]] TS_HOST_DEVICE Value identity() const { return read(empty); }
  [[nodiscard]] TS_HOST_DEVICE Value read(Bits bits) const { return {codec.encode(bits), bits}; }
  TS_HOST_DEVICE static Bits written(Value value) { return value.bits; }
  TS_HOST_DEVICE static Value combine(Value earlier, Value later) {
    const bool wins = later.key < earlier.key;
    return {wins ? later.key : earlier.key, wins ? later.bits : earlier.bits};
  }
  KeyCodec<Bits> codec;
  Bits empty;
};

// Calls `body` with the arithmetic for inputs of type In and results of type Out.
template <class In, class Out, class Body>
void with_arithmetic(const ScanRule& rule, Body&& body) {
  if (rule.kind == ScanRule::kIntegerSum) {
    if constexpr (sizeof(In) == 1) {
      if (rule.input_is_bool) return body(IntegerSum<KeyOf<Out>, true>(rule));
    }
    return body(IntegerSum < KeyOf<Out>, sizeof(In) != sizeof(Out) > (rule));
  }
  if constexpr (sizeof(In) == sizeof(Out)) {
    if (rule.kind == ScanRule::kLeast) return body(Least<KeyOf<Out>>(rule));
    if constexpr (sizeof(In) >= 4) body(FloatSum<std::conditional_t<sizeof(In) == 8, double, float>>(rule));
  }
  if constexpr (sizeof(In) < 4 && (sizeof(Out) == sizeof(In) || sizeof(Out) == 4)) body(NarrowSum(rule));
}

// Calls `body` with a zero of the input's unsigned type, one of the result's, and the arithmetic.
template <class Body>
void with_scan_types(const ScanRule& rule, Body&& body) {
  with_unsigned(rule.input_bytes, [&]<class In>(In in) {
    with_unsigned(rule.out_bytes, [&]<class Out>(Out out) {
      if constexpr (sizeof(In) <= sizeof(Out))
        with_arithmetic<In, Out>(rule, [&](auto arithmetic) { body(in, out, arithmetic); });
    });
  });
}

}  // namespace ts
