// Sorting networks on 32-bit words. Included once per instruction set by highway.cpp.
//
// The words form a matrix of vectors, and each lane's column is sorted by a bitonic network of whole-vector
// minima and maxima, with no shuffles. Short rows take one lane each, and are then done. A longer row fills all
// lanes, and the sorted columns are merged across them. A column holds 2^k blocks of 8, 10, 12, 14 or 16 words,
// so little of the work is padding. Bound by vector arithmetic, and by one store per three stages.

constexpr u32 kPadding = ~0U;

HWY_INLINE void order(Vector& low, Vector& high) {
  const Vector least = hn::Min(low, high);
#if HWY_TARGET == HWY_AVX3
  // Intel cores have one port for 512-bit minima and maxima, and two for logic.
  high = hn::Xor3(low, high, least);
#else
  high = hn::Max(low, high);
#endif
  low = least;
}

template <class Plan, int... kSteps>
HWY_INLINE void run_steps(Vector* vectors, std::integer_sequence<int, kSteps...> /*steps*/) {
  (order(vectors[kLowWire<Plan, kSteps>], vectors[kHighWire<Plan, kSteps>]), ...);
}

template <class Plan>
HWY_INLINE void run_network(Vector* vectors) {
  run_steps<Plan>(vectors, std::make_integer_sequence<int, kComparators<Plan>>{});
}

HWY_INLINE Vector load(const u32* matrix, size_t index) { return hn::Load(kTag, matrix + index * kLanes); }
HWY_INLINE void store(Vector vector, u32* matrix, size_t index) { hn::Store(vector, kTag, matrix + index * kLanes); }

template <class Plan, size_t kBlock>
HWY_NOINLINE void run_on_blocks(u32* matrix, size_t height) {
  for (size_t first = 0; first < height; first += kBlock) {
    Vector vectors[kBlock];
#pragma GCC unroll 16
    for (size_t i = 0; i < kBlock; ++i) vectors[i] = load(matrix, first + i);
    run_network<Plan>(vectors);
#pragma GCC unroll 16
    for (size_t i = 0; i < kBlock; ++i) store(vectors[i], matrix, first + i);
  }
}

// Splits each `span` of a column into kWays parts, each above the one before. A span is a bitonic sequence, or
// two sorted halves if kMirrored.
template <size_t kWays, bool kMirrored>
HWY_NOINLINE void split_spans(u32* matrix, size_t height, size_t span) {
  const size_t part = span / kWays;
  for (size_t first = 0; first < height; first += span) {
    for (size_t i = 0; i < part; ++i) {
      const size_t lower = first + i;
      const size_t upper = kMirrored ? first + part - 1 - i : lower;
      Vector vectors[kWays];
#pragma GCC unroll 16
      for (size_t way = 0; way < kWays; ++way) vectors[way] = load(matrix, (way < kWays / 2 ? lower : upper) + way * part);
#pragma GCC unroll 8
      for (size_t way = 0; way < kWays / 2; ++way) order(vectors[way], vectors[kMirrored ? kWays - 1 - way : way + kWays / 2]);
      run_network<BitonicMerger<kWays / 2, 2>>(vectors);
#pragma GCC unroll 16
      for (size_t way = 0; way < kWays; ++way) store(vectors[way], matrix, (way < kWays / 2 ? lower : upper) + way * part);
    }
  }
}

// Returns the length of the parts.
template <bool kMirrored>
size_t split_once(u32* matrix, size_t height, size_t span, size_t block) {
  const size_t ways = span == 16 * block ? 4 : lesser<size_t>(span / block, 8);
  (ways == 8 ? split_spans<8, kMirrored> : ways == 4 ? split_spans<4, kMirrored> : split_spans<2, kMirrored>)(matrix, height, span);
  return span / ways;
}

template <size_t kBlock>
void sort_bitonic_spans(u32* matrix, size_t height, size_t span) {
  while (span > kBlock) span = split_once<false>(matrix, height, span, kBlock);
  run_on_blocks<BitonicMerger<kBlock>, kBlock>(matrix, height);
}

template <size_t kBlock>
void sort_columns(u32* matrix, size_t height) {
  run_on_blocks<Sorter<kBlock>, kBlock>(matrix, height);
  for (size_t span = 2 * kBlock; span <= height; span *= 2) {
    sort_bitonic_spans<kBlock>(matrix, height, split_once<true>(matrix, height, span, kBlock));
  }
}

// Merges the sorted runs that each take kGroup / 2 lanes, in pairs; then goes on to wider groups.
template <size_t kBlock, size_t kGroup = 2>
void merge_lanes(u32* matrix, size_t height) {
  for (size_t front = 0, back = height - 1; front < back; ++front, --back) {
    Vector low = load(matrix, front);
    Vector high = reverse_groups<kGroup>(load(matrix, back));
    order(low, high);
    store(split_lanes<kGroup / 4>(blend_lanes<kGroup / 2>(low, high)), matrix, front);
    store(split_lanes<kGroup / 4>(reverse_groups<kGroup>(blend_lanes<kGroup / 2>(high, low))), matrix, back);
  }
  sort_bitonic_spans<kBlock>(matrix, height, height);
  if constexpr (kGroup < kLanes) merge_lanes<kBlock, 2 * kGroup>(matrix, height);
}

// Calls body(block size as a constant, height) for the lowest matrix that is at least `needed` high.
template <class Body>
void with_height(size_t needed, Body body) {
  size_t blocks = 1;
  while (blocks * 16 < needed) blocks *= 2;
  const size_t block = ceil_div(needed, blocks);
  if (block <= 8) return body(std::integral_constant<size_t, 8>{}, 8 * blocks);
  if (block <= 10) return body(std::integral_constant<size_t, 10>{}, 10 * blocks);
  if (block <= 12) return body(std::integral_constant<size_t, 12>{}, 12 * blocks);
  if (block <= 14) return body(std::integral_constant<size_t, 14>{}, 14 * blocks);
  return body(std::integral_constant<size_t, 16>{}, 16 * blocks);
}

inline void sort_one_row(const u32* from, u32* to, size_t length, u32* matrix) {
  with_height(ceil_div(length, kLanes), [=](auto block, size_t height) HWY_ATTR {
    const size_t padded = height * kLanes;
    for (size_t i = length / kLanes; i < height; ++i) store(hn::Set(kTag, kPadding), matrix, i);
    std::memcpy(matrix, from, length * sizeof(u32));
    sort_columns<block>(matrix, height);
    merge_lanes<block>(matrix, height);
    if (padded == length) return lanes_to_rows(matrix, to, kLanes, height);
    lanes_to_rows(matrix, matrix + padded, kLanes, height);
    std::memcpy(to, matrix + padded, length * sizeof(u32));
  });
}

inline void sort_side_by_side(const u32* from, u32* to, size_t rows, size_t length, u32* matrix) {
  with_height(length, [=](auto block, size_t height) HWY_ATTR {
    for (size_t first = 0; first < rows; first += kLanes) {
      const size_t count = lesser(kLanes, rows - first);
      rows_to_lanes(from + first * length, count, length, matrix);
      for (size_t i = length; i < height; ++i) store(hn::Set(kTag, kPadding), matrix, i);
      sort_columns<block>(matrix, height);
      lanes_to_rows(matrix, to + first * length, count, length);
    }
  });
}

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

inline void sort_words(const u32* from, u32* to, size_t rows, size_t length, u32* scratch) {
  if (length == 1) return sort_tiny_rows<1>(from, to, rows);
  if (length == 2) return sort_tiny_rows<2>(from, to, rows);
  if (length == 3) return sort_tiny_rows<3>(from, to, rows);
  if (length <= 16 || (length <= tuning::kMaxSideBySideLength && 2 * rows >= kLanes)) {
    return sort_side_by_side(from, to, rows, length, scratch);
  }
  for (size_t row = 0; row < rows; ++row) sort_one_row(from + row * length, to + row * length, length, scratch);
}
