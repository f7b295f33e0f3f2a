// U64: a 64-bit integer whatever WORDS is. Also loads and stores of whole elements.
#pragma once

#include "common/memory.slang"
#include "common/number.slang"

struct U64 {
  uint high;
  uint low;

  bool is_negative() { return int(high) < 0; }
  bool is_zero() { return (high | low) == 0; }
};

U64 operator +(U64 a, U64 b) { return U64(a.high + b.high + uint(a.low + b.low < a.low), a.low + b.low); }
U64 operator -(U64 a, U64 b) { return U64(a.high - b.high - uint(a.low < b.low), a.low - b.low); }
bool operator <(U64 a, U64 b) { return either(a.high < b.high, both(a.high == b.high, a.low < b.low)); }
U64 pick(bool condition, U64 a, U64 b) { return U64(select(condition, a.high, b.high), select(condition, a.low, b.low)); }

bool operator ==(U64 a, U64 b) { return both(a.high == b.high, a.low == b.low); }
U64 operator |(U64 a, U64 b) { return U64(a.high | b.high, a.low | b.low); }
U64 operator &(U64 a, U64 b) { return U64(a.high & b.high, a.low & b.low); }
U64 lesser(U64 a, U64 b) { return pick(b < a, b, a); }

// By 0 to 63 bits.
U64 operator <<(U64 a, uint count) {
  const uint part = count & 31;
  const uint low = a.low << part;
  return pick(count < 32, U64(a.high << part | select(part == 0, 0, a.low >> (32 - part & 31)), low), U64(low, 0));
}
U64 operator >>(U64 a, uint count) {
  const uint part = count & 31;
  const uint high = a.high >> part;
  return pick(count < 32, U64(high, a.low >> part | select(part == 0, 0, a.high << (32 - part & 31))), U64(0, high));
}

// Truncates if WORDS is 1.
Number number(U64 value) { return number(kWords == 1 ? value.low : value.high, value.low); }

uint multiply_high(uint a, uint b) {
  __target_switch {
    case spirv:
      return spirv_asm {
        %Halves = OpTypeStruct $$uint $$uint;
        %halves : %Halves = OpUMulExtended $a $b;
        result : $$uint = OpCompositeExtract %halves 1
      };
    case metal:
      __intrinsic_asm "mulhi($0, $1)";
    default:
      const uint middle = (a >> 16) * (b & 0xffff) + ((a & 0xffff) * (b & 0xffff) >> 16);
      return (a >> 16) * (b >> 16) + (middle >> 16) + ((a & 0xffff) * (b >> 16) + (middle & 0xffff) >> 16);
  }
}

// Sign- or zero-extends the integer in the low 2^size_bits bytes.
U64 extended(U64 words, uint size_bits, bool is_signed) {
  if (size_bits == 3) return words;
  const uint spare = 32 - (8u << size_bits);
  const U64 sign = U64(0, select(is_signed, 0x80000000 >> spare, 0));
  return U64(0, words.low << spare >> spare ^ sign.low) - sign;
}

U64 load_u64(uint operand, uint element, bool is_signed) {
  const U64 words = U64(load(operand, element, planes_of(operand) - 1), load(operand, element, 0));
  return extended(words, size_bits(operand), is_signed);
}

void store_u64<let kOperand : uint>(uint element, U64 value) {
  store<kOperand>(element, 0, value.low, false);
  if (planes_of(kOperand) == 2) store<kOperand>(element, 1, value.high, false);
}

void load_numbers<let kCount : uint>(uint operand, uint elements[kCount], out Number numbers[kCount]) {
  EACH(plane, kWords) {
    uint parts[kCount] = elements;
    load_plane(operand, plane, parts);
    EACH(i, kCount) numbers[i].word[plane] = parts[i];
  }
}

Number load_number(uint operand, uint element) { return number(load(operand, element, kTop), load(operand, element, 0)); }
void store_number(uint element, Number value) { store_u64<kOut>(element, U64(value.word[kTop], value.word[0])); }

// Indices or offsets of any integer type, extended to a Number.
void load_indices<let kCount : uint>(uint operand, bool is_signed, uint elements[kCount], out Number indices[kCount]) {
  uint lows[kCount] = elements;
  load_plane(operand, 0, lows);
  if (planes_of(operand) == 2) {
    load_plane(operand, 1, elements);
    EACH(i, kCount) indices[i] = number(elements[i], lows[i]);
  } else {
    const Number sign = widened(is_signed ? 128u << ((8u << size_bits(operand)) - 8) : 0);
    EACH(i, kCount) indices[i] = (widened(lows[i]) ^ sign) - sign;
  }
}
