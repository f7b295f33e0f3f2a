// Loads and stores of elements of 1 to 16 bytes, in buffers of 32-bit words. Plane p of a wide element is its p-th
// word. A narrow element (1 or 2 bytes) shares its word with neighbours that another thread may be writing.
#pragma once

#include "common/platform.slang"

uint format_of(uint operand) { return select(known_formats != 0, known_formats, constants.header.formats) >> (8 * operand) & 255; }
bool is_present(uint operand) { return (format_of(operand) & kIsPresent) != 0; }
uint size_bits(uint operand) { return format_of(operand) & kSizeMask; }
bool is_narrow(uint operand) { return size_bits(operand) < 2; }
uint planes_of(uint operand) { return max((1u << size_bits(operand)) / 4, 1); }

// log2 of the elements in a word.
uint packing_bits_of(uint operand) { return 2 - min(size_bits(operand), 2); }

// Replaces each word's address by its contents. All loads are issued before the first is used.
void load_words<let kCount : uint>(uint operand, inout uint words[kCount]) {
#if EXCLUSIVE_BINDINGS
  const uint binding = format_of(operand) >> kBindingShift & 3;
#else
  const uint binding = operand;
#endif
  if (binding == kSource) {
    EACH(i, kCount) words[i] = source_words[words[i]];
#if EXCLUSIVE_BINDINGS
  } else if (binding == kOut) {
    EACH(i, kCount) words[i] = LOAD(out_words[words[i]]);
  } else if (binding == kSecondOut) {
    EACH(i, kCount) words[i] = LOAD(second_out_words[words[i]]);
#endif
  } else {
    EACH(i, kCount) words[i] = second_source_words[words[i]];
  }
}

// Replaces each address by what is there: a word, or for a narrow operand an element.
void load_all<let kCount : uint>(uint operand, inout uint items[kCount]) {
  const uint packing_bits = packing_bits_of(operand);
  uint words[kCount];
  EACH(i, kCount) words[i] = items[i] >> packing_bits;
  load_words(operand, words);
  if (packing_bits != 0) {
    const uint bits = 32 >> packing_bits;
    EACH(i, kCount) words[i] = words[i] >> (items[i] * bits & 31) & low_bits(bits);
  }
  items = words;
}

void load_plane<let kCount : uint>(uint operand, uint plane, inout uint elements[kCount]) {
  EACH(i, kCount) elements[i] = elements[i] * planes_of(operand) + plane;
  load_all(operand, elements);
}

uint load(uint operand, uint element, uint plane) {
  uint items[1] = {element};
  load_plane(operand, plane, items);
  return items[0];
}

// Reads back operand kOut, which must not be narrow.
uint load_out(uint element, uint plane) { return LOAD(out_words[element * planes_of(kOut) + plane]); }

void store_word<let kOperand : uint>(uint word, uint value) {
  if (kOperand == kOut) {
    STORE(out_words[word], value);
  } else {
    STORE(second_out_words[word], value);
  }
}

// `widens` zero-extends the value to 64 bits.
void store_with_high_word<let kOperand : uint>(uint word, uint value, bool widens) {
  store_word<kOperand>(word, value);
  if (widens) store_word<kOperand>(word + 1, 0);
}

// Gathers narrow elements into a word, so that only a word at the edge of a run needs atomics.
struct Packer<let kOperand : uint> {
  uint word = 0;
  uint mask = 0;
  uint bits = 0;

  [mutating]
  void add(uint element, uint value) {
    const uint own_word = element >> (2 - size_bits(kOperand));
    if (own_word != word) flush();
    const uint width = 8u << size_bits(kOperand);
    const uint shift = element * width & 31;
    word = own_word;
    mask |= low_bits(width) << shift;
    bits |= (value & low_bits(width)) << shift;
  }

  [mutating]
  void flush() {
    if (mask == ~0u) {
      store_word<kOperand>(word, bits);
    } else if (mask != 0 && kOperand == kOut) {
      ATOMIC_AND(out_words[word], ~mask);
      ATOMIC_OR(out_words[word], bits);
    } else if (mask != 0) {
      ATOMIC_AND(second_out_words[word], ~mask);
      ATOMIC_OR(second_out_words[word], bits);
    }
    mask = 0;
    bits = 0;
  }
};

// With `widens`, the plane must be 0.
void store<let kOperand : uint>(uint element, uint plane, uint value, bool widens) {
  if (is_narrow(kOperand)) {
    Packer<kOperand> packer = Packer<kOperand>();
    packer.add(element, value);
    packer.flush();
    return;
  }
  store_with_high_word<kOperand>(element * planes_of(kOperand) + plane, value, widens);
}
