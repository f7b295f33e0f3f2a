// Element-wise loops that the compiler vectorises. Included once per instruction set, inside its namespace,
// after kernels.h; so there is no include guard.

// A loop that ends at its first match tests this many at a time, so that it can be vectorised.
constexpr size_t kSearchBlock = 64;

template <class Matches>
size_t find_first(size_t begin, size_t end, Matches matches) {
  for (; begin + kSearchBlock <= end; begin += kSearchBlock) {
    u32 first = kSearchBlock;
#pragma GCC unroll 1
    for (u32 i = 0; i < kSearchBlock; ++i)
      first = lesser(first, i | (matches(begin + i) ? 0 : u32{kSearchBlock}));
    if (first < kSearchBlock) return begin + first;
  }
  while (begin < end && !matches(begin)) ++begin;
  return begin;
}

template <class Raw>
Ambiguous encode(const Raw* __restrict elements, size_t count, const KeyCodec<KeyOf<Raw>>& shared_codec,
                 KeyOf<Raw>* __restrict keys) {
  using Key = KeyOf<Raw>;
  const auto codec = shared_codec;
  Key collapsing = 0;
  Key negative_zeros = 0;
  for (size_t i = 0; i < count; ++i) {
    keys[i] = codec.encode_uncollapsed(elements[i]);
    // Sets the top bit if the magnitude is above the limit, as a NaN's is. Compilers vectorise a subtraction
    // better than a comparison. Types whose magnitudes use the top bit have no such elements.
    collapsing |= codec.collapse_above - (elements[i] & codec.magnitude_mask);
    negative_zeros |= Key{0} - Key{elements[i] == codec.float_sign};
  }
  const Ambiguous zeros = codec.merges_zeros() && negative_zeros != 0 ? kNegativeZeros : kNoneAmbiguous;
  if (codec.collapse_above < codec.magnitude_mask && static_cast<std::make_signed_t<Key>>(collapsing) < 0) {
    for (size_t i = 0; i < count; ++i) keys[i] = codec.collapses(elements[i]) ? codec.collapsed_key : keys[i];
    return static_cast<Ambiguous>(zeros | kCollapsed);
  }
  return zeros;
}

template <class Raw>
void decode(const KeyOf<Raw>* __restrict keys, size_t count, const KeyCodec<KeyOf<Raw>>& shared_codec,
            Raw* __restrict elements) {
  const auto codec = shared_codec;
  for (size_t i = 0; i < count; ++i) elements[i] = static_cast<Raw>(codec.decode(keys[i]));
}

template <class Key>
void decode_in_place(Key* keys, size_t count, const KeyCodec<Key>& shared_codec) {
  const auto codec = shared_codec;
  for (size_t i = 0; i < count; ++i) keys[i] = codec.decode(keys[i]);
}

template <class Key>
Range<Key> range(const Key* keys, size_t count) {
  Key low = ~Key{0};
  Key high = 0;
  for (size_t i = 0; i < count; ++i) {
    low = lesser(low, keys[i]);
    high = greater(high, keys[i]);
  }
  return {low, high};
}

template <class Key>
Trend trend(const Key* keys, size_t count) {
  Key seen = kFlat;
  for (size_t begin = 1, block = 16; begin < count && seen != kMixed; begin += block, block *= 4) {
    const size_t end = lesser(begin + block, count);
    for (size_t i = begin; i < end; ++i)
      seen |= (keys[i - 1] < keys[i] ? Key{kRises} : 0) | (keys[i - 1] > keys[i] ? Key{kFalls} : 0);
  }
  return static_cast<Trend>(seen);
}

template <class Key>
void pack(const Key* __restrict keys, size_t count, Truncation<Key> truncation, int column_bits,
          const u32* __restrict columns, u32* __restrict words) {
  for (size_t i = 0; i < count; ++i) words[i] = truncation(keys[i]) << column_bits | columns[i];
}

template <class Key>
void pack_closing_gap(const Key* __restrict keys, size_t count, Range<Key> range, int column_bits,
                      const u32* __restrict columns, u32* __restrict words) {
  constexpr u32 kMiddle = 1U << 31;
  const auto top_of = [](Key key) { return static_cast<u32>(key >> (8 * sizeof(Key) - 32)); };
  // The least distance of any key from the middle, a float's zero. Zeros wrap round, and so do not count.
  u32 reach = kMiddle - 1;
  for (size_t i = 0; i < count; ++i) {
    const u32 top = words[i] = top_of(keys[i]);
    reach = lesser(reach, lesser(top - kMiddle - 1, kMiddle - 1 - top));
  }
  const auto closed = [=](u32 top) {
    return top + kMiddle - lesser(greater(top, kMiddle - reach), kMiddle + reach);
  };
  const u32 high = closed(top_of(range.high));
  auto truncation = Truncation<u32>::to_fit({closed(top_of(range.low)), high}, 32 - column_bits);
  if (truncation(high) >= (~0U >> column_bits) - 1) ++truncation.dropped_bits;
  for (size_t i = 0; i < count; ++i) {
    // Negative keys, zeros and positive keys never tie, so that keys which do tie are close together.
    const u32 side = u32{words[i] >= kMiddle} + u32{words[i] > kMiddle};
    words[i] = (truncation(closed(words[i])) + side) << column_bits | columns[i];
  }
}

template <class Key>
void unpack(const u32* __restrict words, size_t count, Key low, int column_bits, Key* __restrict keys) {
  for (size_t i = 0; i < count; ++i) keys[i] = (words[i] >> column_bits) + low;
}

template <class Key>
void pack_wide(const Key* __restrict keys, size_t count, Truncation<Key> truncation, int column_bits,
               u64 bias, const u32* __restrict columns, u64* __restrict words) {
  const u32 mask = (1U << column_bits) - 1;
  for (size_t i = 0; i < count; ++i) {
    const u64 truncated = (keys[i] - truncation.low) >> truncation.dropped_bits;
    words[i] = (truncated << column_bits | (columns[i] & mask)) + bias;
  }
}

template <class Key>
void unpack_wide(const u64* __restrict words, size_t count, Key low, int column_bits, u64 bias,
                 Key* __restrict keys, u32* __restrict order) {
  for (size_t i = 0; i < count; ++i) {
    keys[i] = static_cast<Key>((words[i] - bias) >> column_bits) + low;
    order[i] = static_cast<u32>(words[i]);
  }
}

template <class Key>
Key fetch(const Key* keys, u32 index) {
  return loaded_as_scalar(keys[index]);
}

template <class Key>
void gather(const Key* keys, const u32* words, u32 mask, size_t rows, size_t length, Key* out) {
  for (size_t row = 0; row < rows; ++row, keys += length, words += length, out += length) {
    size_t i = 0;
#pragma GCC unroll 1
    for (; i + 4 <= length; i += 4) {
      for (size_t j = 0; j < 4; ++j) out[i + j] = fetch(keys, words[i + j] & mask);
    }
    for (; i < length; ++i) out[i] = fetch(keys, words[i] & mask);
  }
}

template <class Key>
size_t find_inversion(const Key* keys, const u32* columns, size_t begin, size_t end) {
  return find_first(begin, end, [=](size_t i) { return (keys[i - 1] > keys[i]) & (columns[i] != 0); });
}

template <class Key>
size_t count_inversions(const Key* keys, const u32* columns, size_t count) {
  Key inversions = 0;
  for (size_t i = 1; i < count; ++i) inversions += Key{keys[i - 1] > keys[i]} & Key{columns[i] != 0};
  return inversions;
}

template <class Key>
size_t count_at_most(const Key* keys, size_t count, Key limit) {
  Key within = 0;
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) within += keys[i] <= limit ? 1 : 0;
  return within;
}

template <class Key>
size_t find_repeat(const Key* keys, size_t begin, size_t end) {
  return find_first(begin, end, [=](size_t i) { return keys[i - 1] == keys[i]; });
}

template <class Key>
void swap_mirrored(Key* __restrict front, Key* __restrict back, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const Key key = front[i];
    front[i] = back[count - 1 - i];
    back[count - 1 - i] = key;
  }
}

template <class Key>
void reverse(Key* keys, size_t count) {
  swap_mirrored(keys, keys + count - count / 2, count / 2);
}

template <class Key>
void classify(const Key* __restrict keys, size_t count, Range<Key> range, Truncation<Key> truncation,
              u16* __restrict bins) {
  for (size_t i = 0; i < count; ++i)
    bins[i] = static_cast<u16>(truncation(lesser(greater(keys[i], range.low), range.high)));
}

inline void iota(u32 first, u32 step, size_t count, u32* words) {
  for (size_t i = 0; i < count; ++i, first += step) words[i] = first;
}

inline void store_indices(const u32* __restrict words, u32 mask, size_t count, u64 offset, int index_bytes,
                          void* __restrict indices) {
  if (index_bytes == 8) {
    for (size_t i = 0; i < count; ++i) static_cast<u64*>(indices)[i] = (words[i] & mask) + offset;
  } else {
    for (size_t i = 0; i < count; ++i)
      static_cast<u32*>(indices)[i] = (words[i] & mask) + static_cast<u32>(offset);
  }
}

inline bool are_in_range(const i64* numbers, size_t count, i64 lowest, i64 highest) {
  u64 signs = 0;
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i)
    signs |= (static_cast<u64>(numbers[i]) - lowest) | (highest - static_cast<u64>(numbers[i]));
  return static_cast<i64>(signs) >= 0;
}

inline size_t count_ties(const u32* words, size_t count, u32 mask) {
  u32 ties = 0;
  for (size_t i = 1; i < count; ++i) ties += ((words[i - 1] ^ words[i]) & ~mask) == 0 ? 1 : 0;
  return ties;
}

inline size_t find_tie(const u32* words, size_t begin, size_t end, u32 mask) {
  return find_first(begin, end, [=](size_t i) { return ((words[i - 1] ^ words[i]) & ~mask) == 0; });
}

// Finishes a partition from element `next`, with `lefts` elements already on the left.
template <class Key, bool kPayload, bool kKeepsRight>
size_t partition_one_by_one(Pairs<Key> from, size_t next, size_t count, Key pivot, Pairs<Key> left,
                            Pairs<Key> right, size_t lefts) {
  for (; next < count; ++next) {
    const Key key = from.keys[next];
    if constexpr (kPayload) {
      const u32 payload = left.payload[lefts] = from.payload[next];
      if constexpr (kKeepsRight) right.payload[next - lefts] = payload;
    }
    left.keys[lefts] = key;
    if constexpr (kKeepsRight) right.keys[next - lefts] = key;
    lefts += key <= pivot ? 1 : 0;
  }
  return lefts;
}

template <class Key>
size_t compress_one_by_one(const Key* keys, const Key* values, size_t count, Key key, Key* list) {
  size_t listed = 0;
  for (size_t i = 0; i < count; ++i) {
    list[listed] = values[i];
    listed += keys[i] == key ? 1 : 0;
  }
  return listed;
}

template <class Key>
void expand_one_by_one(Key* keys, size_t count, Key key, const Key* list) {
  for (size_t i = 0; i < count; ++i) {
    if (keys[i] == key) keys[i] = *list++;
  }
}

#include "backend/cpu/simd/probabilities-inl.h"
#include "backend/cpu/simd/scan-inl.h"
#include "backend/cpu/simd/selection-inl.h"

// Each instruction set defines these.
inline void sort_words(const u32* from, u32* to, size_t rows, size_t length, Matrix& scratch);
inline void sort_narrow_words(const u32* from, u32* to, size_t rows, size_t length, Matrix& scratch);
template <class Number>
void sort_wide_words(u64* words, size_t rows, size_t length, Matrix& scratch);
template <class Key>
size_t partition_in_place(Key* keys, size_t count, Key pivot);
template <class Key, bool kPayload, bool kKeepsRight>
size_t partition_pairs(Pairs<Key> from, size_t count, Key pivot, Pairs<Key> left, Pairs<Key> right);
template <class Key>
size_t compress(const Key* keys, const Key* values, size_t count, Key key, Key* list);
template <class Key>
void expand(Key* keys, size_t count, Key key, const Key* list);

template <class Key>
size_t partition(Pairs<Key> from, size_t count, Key pivot, Pairs<Key> left, Pairs<Key> right) {
  return (from.payload != nullptr ? partition_pairs<Key, true, true>
                                  : partition_pairs<Key, false, true>)(from, count, pivot, left, right);
}

template <class Key>
size_t keep_up_to(Pairs<Key> from, size_t count, Key limit, Pairs<Key> to) {
  return (from.payload != nullptr ? partition_pairs<Key, true, false>
                                  : partition_pairs<Key, false, false>)(from, count, limit, to, {});
}

template <class Raw>
constexpr ElementKernels<Raw> kElementKernels = {encode<Raw>,      decode<Raw>,       minima<Raw>,
                                                 search<Raw>,      widen_floats<Raw>, narrow_floats<Raw>,
                                                 pack_strided<Raw>};

template <class Key>
constexpr KeyKernels<Key> kKeyKernels = {range<Key>,
                                         trend<Key>,
                                         pack<Key>,
                                         pack_closing_gap<Key>,
                                         unpack<Key>,
                                         pack_wide<Key>,
                                         unpack_wide<Key>,
                                         decode_in_place<Key>,
                                         gather<Key>,
                                         find_inversion<Key>,
                                         count_inversions<Key>,
                                         find_repeat<Key>,
                                         find_at_most<Key>,
                                         count_at_most<Key>,
                                         find_copy<Key>,
                                         limit_for<Key>,
                                         weigh<Key>,
                                         sum_fine_masses<Key>,
                                         reverse<Key>,
                                         classify<Key>,
                                         partition<Key>,
                                         partition_in_place<Key>,
                                         keep_up_to<Key>,
                                         compress<Key>,
                                         expand<Key>};

template <class Float>
constexpr ScanKernels<Float> kScanKernels = {FloatScan<Float>::along_rows, FloatScan<Float>::across_rows};

constexpr Kernels make_kernels(const char* name) {
  return {name,
          {kElementKernels<u8>, kElementKernels<u16>, kElementKernels<u32>, kElementKernels<u64>},
          {kKeyKernels<u32>, kKeyKernels<u64>},
          {kScanKernels<float>, kScanKernels<double>},
          iota,
          store_indices,
          are_in_range,
          count_ties,
          find_tie,
          sort_words,
          sort_narrow_words,
          sort_wide_words<i64>,
          sort_wide_words<double>,
          make_routing_keys,
          clamp_logits,
          sum_exponentials,
          score_experts};
}
