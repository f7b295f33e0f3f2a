// Number: an unsigned integer of WORDS 32-bit words (a key, an index or a sum). WGSL has no 64-bit integers.
#pragma once

#include "common/platform.slang"

static const uint kWords = WORDS;
static const uint kTop = WORDS - 1;

struct Number {
  uint word[WORDS];  // Least significant first.
};

// With one word, `low` is ignored.
Number number(uint top, uint low) {
  Number made;
  made.word[0] = low;
  made.word[kTop] = top;
  return made;
}

Number widened(uint value) { return number(kWords == 1 ? value : 0, value); }
Number all_ones() { return number(~0u, ~0u); }
Number operator &(Number a, Number b) { return number(a.word[kTop] & b.word[kTop], a.word[0] & b.word[0]); }
Number operator |(Number a, Number b) { return number(a.word[kTop] | b.word[kTop], a.word[0] | b.word[0]); }
Number operator ^(Number a, Number b) { return number(a.word[kTop] ^ b.word[kTop], a.word[0] ^ b.word[0]); }

// Slang's && and || short-circuit, which compiles to branches. These do not.
bool both(bool a, bool b) { return and(a, b); }
bool either(bool a, bool b) { return or(a, b); }

bool operator ==(Number a, Number b) { return both(a.word[kTop] == b.word[kTop], a.word[0] == b.word[0]); }

Number pick(bool condition, Number if_true, Number if_false) {
  return number(select(condition, if_true.word[kTop], if_false.word[kTop]),
                select(condition, if_true.word[0], if_false.word[0]));
}

#if WORDS == 1
bool operator <(Number a, Number b) { return a.word[0] < b.word[0]; }
Number operator +(Number a, Number b) { return widened(a.word[0] + b.word[0]); }
Number operator -(Number a, Number b) { return widened(a.word[0] - b.word[0]); }
Number operator <<(Number a, uint count) { return widened(a.word[0] << count); }
Number operator >>(Number a, uint count) { return widened(a.word[0] >> count); }
uint bit_length(Number a) { return bit_length(a.word[0]); }
Number lesser(Number a, Number b) { return widened(min(a.word[0], b.word[0])); }
Number greater(Number a, Number b) { return widened(max(a.word[0], b.word[0])); }
#else
bool operator <(Number a, Number b) {
  return either(a.word[1] < b.word[1], both(a.word[1] == b.word[1], a.word[0] < b.word[0]));
}
Number operator +(Number a, Number b) {
  const uint low = a.word[0] + b.word[0];
  return number(a.word[1] + b.word[1] + uint(low < a.word[0]), low);
}
Number operator -(Number a, Number b) {
  return number(a.word[1] - b.word[1] - uint(a.word[0] < b.word[0]), a.word[0] - b.word[0]);
}
// Shifting by 1 and then by 31 - part would spare the select, but NVIDIA's driver 580 compiles that wrongly.
Number operator <<(Number a, uint count) {
  const uint part = count & 31;
  const uint low = a.word[0] << part;
  return pick(count < 32, number(a.word[1] << part | select(part == 0, 0, a.word[0] >> (32 - part & 31)), low), number(low, 0));
}
Number operator >>(Number a, uint count) {
  const uint part = count & 31;
  const uint top = a.word[1] >> part;
  return pick(count < 32, number(top, a.word[0] >> part | select(part == 0, 0, a.word[1] << (32 - part & 31))), number(0, top));
}
uint bit_length(Number a) { return a.word[1] != 0 ? 32 + bit_length(a.word[1]) : bit_length(a.word[0]); }
Number lesser(Number a, Number b) { return pick(b < a, b, a); }
Number greater(Number a, Number b) { return pick(a < b, b, a); }
#endif
