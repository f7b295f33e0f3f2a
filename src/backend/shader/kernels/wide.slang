// Integers of 64 bits whatever the keys' width, and whole elements in memory.
#pragma once

#include "memory.slang"
#include "number.slang"

struct Wide {
  uint high;
  uint low;

  bool is_negative() { return int(high) < 0; }
  bool is_zero() { return (high | low) == 0; }
};

Wide operator +(Wide a, Wide b) { return Wide(a.high + b.high + uint(a.low + b.low < a.low), a.low + b.low); }
Wide operator -(Wide a, Wide b) { return Wide(a.high - b.high - uint(a.low < b.low), a.low - b.low); }
bool operator <(Wide a, Wide b) { return either(a.high < b.high, both(a.high == b.high, a.low < b.low)); }
Wide pick(bool condition, Wide a, Wide b) { return Wide(select(condition, a.high, b.high), select(condition, a.low, b.low)); }

bool operator ==(Wide a, Wide b) { return both(a.high == b.high, a.low == b.low); }
Wide operator |(Wide a, Wide b) { return Wide(a.high | b.high, a.low | b.low); }
Wide operator &(Wide a, Wide b) { return Wide(a.high & b.high, a.low & b.low); }
Wide lesser(Wide a, Wide b) { return pick(b < a, b, a); }

// By 0 to 63 bits.
Wide operator <<(Wide a, uint count) {
  const uint part = count & 31;
  const uint low = a.low << part;
  return pick(count < 32, Wide(a.high << part | select(part == 0, 0, a.low >> (32 - part & 31)), low), Wide(low, 0));
}
Wide operator >>(Wide a, uint count) {
  const uint part = count & 31;
  const uint high = a.high >> part;
  return pick(count < 32, Wide(high, a.low >> part | select(part == 0, 0, a.high << (32 - part & 31))), Wide(0, high));
}

// The low word alone, where numbers have one.
Number number(Wide value) { return number(kWords == 1 ? value.low : value.high, value.low); }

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

// An integer of 2^size_bits bytes, from the words that start with it.
Wide extended(Wide words, uint size_bits, bool is_signed) {
  if (size_bits == 3) return words;
  const uint spare = 32 - (8u << size_bits);
  const Wide sign = Wide(0, select(is_signed, 0x80000000 >> spare, 0));
  return Wide(0, words.low << spare >> spare ^ sign.low) - sign;
}

Wide load_wide(uint operand, uint element, bool is_signed) {
  const Wide words = Wide(load(operand, element, planes_of(operand) - 1), load(operand, element, 0));
  return extended(words, size_bits(operand), is_signed);
}

void store_wide<let kOperand : uint>(uint element, Wide value) {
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
void store_number(uint element, Number value) { store_wide<kOut>(element, Wide(value.word[kTop], value.word[0])); }

Number all_ones() { return number(~0u, ~0u); }
