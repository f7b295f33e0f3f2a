// Sorts rows of words by the network that suits them. Included once per instruction set by highway.cpp.

namespace wholes {
using Part = u32;
#include "backend/cpu/simd/network-inl.h"
}  // namespace wholes

namespace halves {
using Part = u16;
#include "backend/cpu/simd/network-inl.h"
}  // namespace halves

// Rows shorter than a transposed block.
template <size_t kLength>
void sort_tiny_rows(const u32* from, u32* to, size_t rows) {
  for (size_t first = 0; first < rows * kLength; first += kLength) {
    const u32 a = from[first];
    const u32 b = from[first + kLength / 2];
    const u32 c = from[first + kLength - 1];
    const u32 least = lesser(lesser(a, b), c);
    const u32 most = greater(greater(a, b), c);
    to[first + kLength / 2] = a ^ b ^ c ^ least ^ most;
    to[first] = least;
    to[first + kLength - 1] = most;
  }
}

inline void sort_words(const u32* from, u32* to, size_t rows, size_t length, Matrix& scratch) {
  if (length == 1) return sort_tiny_rows<1>(from, to, rows);
  if (length == 2) return sort_tiny_rows<2>(from, to, rows);
  if (length == 3) return sort_tiny_rows<3>(from, to, rows);
  wholes::sort_rows(from, to, rows, length, scratch);
}

// Two rows share each word, and go through the network together.
inline void sort_narrow_words(u32* words, size_t rows, size_t length, Matrix& scratch) {
  const size_t pairs = length < 4 ? 0 : rows / 2;
  const size_t count = pairs * length;
  u32* const seconds = words + count;
  u32* const rest = seconds + count;
  if (2 * pairs < rows) sort_words(rest, rest, rows - 2 * pairs, length, scratch);
  if (pairs == 0) return;
  for (size_t i = 0; i < count; ++i) words[i] |= seconds[i] << 16;
  halves::sort_rows(words, words, pairs, length, scratch);
  for (size_t i = 0; i < count; ++i) {
    seconds[i] = words[i] >> 16;
    words[i] &= 0xffff;
  }
}
