// The inner loops, as a table of function pointers for each instruction set. All else is compiled once.
//
// An element is what a tensor holds, its key is the unsigned integer that sorts like it, and a word is the 32
// bits that a sorting network orders: a whole key, or a key's top bits above its column in the row. A wide
// word is the same in 64 bits.
#pragma once

#include <tuple>
#include <vector>

#include "backend/cpu/runtime/intrinsics.h"
#include "backend/cpu/runtime/prefetcher.h"
#include "backend/cpu/scan/block_totals.h"
#include "backend/cpu/simd/tuning.h"
#include "backend/cpu/simd/vector.h"
#include "core/log_softmax.h"
#include "core/ordered_key.h"
#include "core/routing.h"
#include "core/scan_rule.h"

namespace ts::cpu {

template <class Key>
struct Range {
  Key low;
  Key high;
};

template <class Key>
inline constexpr Range<Key> kAnyKey = {0, ~Key{0}};

// Whether any key is above, or below, the one before it; a bit set.
enum Trend : int { kFlat = 0, kRises = 1, kFalls = 2, kMixed = kRises | kFalls };

// Maps the keys of a range to fewer bits. It never reverses two keys, but may make them equal.
template <class Key>
struct Truncation {
  Key low;
  int dropped_bits;

  static Truncation to_fit(Range<Key> range, int bits) {
    const Key spread = range.high - range.low;
    const int width = spread == 0 ? 0 : 64 - count_leading_zeros(spread);
    return {range.low, greater(width - bits, 0)};
  }
  TS_HOST_DEVICE u32 operator()(Key key) const { return static_cast<u32>((key - low) >> dropped_bits); }
};

// The kinds of element whose bits a key does not determine; a bit set. Collapsed elements are those that all
// get one key: NaNs, and the non-zero bytes of a bool.
enum Ambiguous : int { kNoneAmbiguous = 0, kNegativeZeros = 1, kCollapsed = 2 };

template <class Raw>
struct ElementKernels {
  using Key = KeyOf<Raw>;
  // Returns the kinds of element that it met, and whose bits decode() would lose.
  Ambiguous (*encode)(const Raw* elements, size_t count, const KeyCodec<Key>& codec, Key* keys);
  void (*decode)(const Key* keys, size_t count, const KeyCodec<Key>& codec, Raw* elements);
  // Reads `lines` lines of kMaxLanes elements. Gives the least key in each lane of every `depth` lines.
  void (*minima)(const Raw* elements, size_t lines, size_t depth, const KeyCodec<Key>& codec, Key* least);
  // places[i] = how many of the `length` sorted elements have a key below keys[i], or with `right` up to it.
  void (*search)(const Raw* sorted, i64 step, i64 length, const KeyCodec<Key>& codec, const Key* keys,
                 size_t count, bool right, i64* places);
  // Between floats of 8 or 16 bits and the float32 in which they are summed.
  void (*widen_floats)(const Raw* elements, size_t count, const NarrowSum& sum, float* floats);
  void (*narrow_floats)(const float* floats, size_t count, const NarrowSum& sum, Raw* elements);
  // dense[i] = elements[i * step]
  void (*pack_strided)(const Raw* elements, i64 step, size_t count, Raw* dense);
};

// Keys, with a payload that moves with them unless it is null.
template <class Key>
struct Pairs {
  Key* keys;
  u32* payload;
  [[nodiscard]] Pairs from(size_t offset) const {
    return {keys + offset, payload == nullptr ? nullptr : payload + offset};
  }
};

// `columns` gives each element's place in its row, for rows that lie back to back.
template <class Key>
struct KeyKernels {
  Range<Key> (*range)(const Key* keys, size_t count);
  Trend (*trend)(const Key* keys, size_t count);
  // words[i] = truncation(keys[i]) << column_bits | columns[i]
  void (*pack)(const Key* keys, size_t count, Truncation<Key> truncation, int column_bits, const u32* columns,
               u32* words);
  // The same for floats of both signs: it spends no bits on the unused small exponents around zero.
  void (*pack_closing_gap)(const Key* keys, size_t count, Range<Key> range, int column_bits,
                           const u32* columns, u32* words);
  // keys[i] = (words[i] >> column_bits) + low
  void (*unpack)(const u32* words, size_t count, Key low, int column_bits, Key* keys);
  // The same two for wide words, to which `bias` is added. With no `column_bits` they hold keys alone.
  // `order` gets their low halves.
  void (*pack_wide)(const Key* keys, size_t count, Truncation<Key> truncation, int column_bits, u64 bias,
                    const u32* columns, u64* words);
  void (*unpack_wide)(const u64* words, size_t count, Key low, int column_bits, u64 bias, Key* keys,
                      u32* order);
  void (*decode_in_place)(Key* keys, size_t count, const KeyCodec<Key>& codec);
  // out[i] = keys[the start of i's row + (words[i] & mask)]
  void (*gather)(const Key* keys, const u32* words, u32 mask, size_t rows, size_t length, Key* out);
  // The first i from `begin` on with keys[i - 1] > keys[i] inside a row, or else `end`.
  size_t (*find_inversion)(const Key* keys, const u32* columns, size_t begin, size_t end);
  size_t (*count_inversions)(const Key* keys, const u32* columns, size_t count);
  // The first i from `begin` on with keys[i - 1] == keys[i], or else `end`.
  size_t (*find_repeat)(const Key* keys, size_t begin, size_t end);
  size_t (*find_at_most)(const Key* keys, size_t begin, size_t end, Key limit);
  size_t (*count_at_most)(const Key* keys, size_t count, Key limit);
  // The place of the copy of `key` that has `earlier` copies before it. If there is none, it returns `count`,
  // and lowers `earlier` by the number of copies.
  size_t (*find_copy)(const Key* keys, size_t count, Key key, i64& earlier);
  // A limit with at least k keys up to it: no more than k + slack, or else as few as ties allow.
  Key (*limit_for)(const Key* keys, size_t count, size_t k, size_t slack);
  // The fixed-point probability masses (core/mass.h) of the logits that have these keys.
  void (*weigh)(const Key* keys, size_t count, const KeyCodec<Key>& codec, const LogitFormat& format,
                Key greatest, const Scales& scales, u32* masses);
  // The sum of their fine masses (core/log_softmax.h). `scratch` has room for `count`.
  u64 (*sum_fine_masses)(const Key* keys, size_t count, const KeyCodec<Key>& codec, const LogitFormat& format,
                         Key greatest, const Scales& scales, u32* scratch);
  void (*reverse)(Key* keys, size_t count);
  // bins[i] = truncation(keys[i] clamped to `range`)
  void (*classify)(const Key* keys, size_t count, Range<Key> range, Truncation<Key> truncation, u16* bins);
  // Stable: keys up to `pivot` go left, the rest right. Each side needs room for `count`, and one may be
  // `from`. Returns how many went left.
  size_t (*partition)(Pairs<Key> from, size_t count, Key pivot, Pairs<Key> left, Pairs<Key> right);
  // Not stable. There are more than kMaxNetworkLength keys.
  size_t (*partition_in_place)(Key* keys, size_t count, Key pivot);
  // A partition that keeps only the left side.
  size_t (*keep_up_to)(Pairs<Key> from, size_t count, Key limit, Pairs<Key> to);
  // Lists each values[i] for which keys[i] == key, and returns their number. The list needs room for `count`.
  size_t (*compress)(const Key* keys, const Key* values, size_t count, Key key, Key* list);
  // Replaces the keys that equal `key` by the list's items, in order. The list needs room for `count`.
  void (*expand)(Key* keys, size_t count, Key key, const Key* list);
};

// Rows with a step of one. `out` may be `input`, or null if only the totals of one row are wanted.
template <class Float>
struct ScanRows {
  const Float* input;
  Float* out;
  size_t length;
  bool exclusive;
  i64 count = 1;
  i64 input_pitch = 0;
  i64 out_pitch = 0;
};

// Four neighbouring columns of rows that lie side by side. Each row has a stack like that of BlockTotals.
template <class Float>
struct ScanColumns {
  static constexpr int kCount = 4;
  const Float* input[kCount];
  Float* out[kCount];
  bool exclusive;
  Float* totals;  // [block][row]
  size_t pitch;
  int depth;
  int merged_depth;  // The blocks from this one on merge with these columns, into this one.
};

template <class Float>
struct ScanKernels {
  // `earlier` is null, or continues one row from a multiple of kScanGroup elements (scan/row_scans.h).
  void (*along_rows)(const ScanRows<Float>& rows, BlockTotals<Float>* earlier);
  void (*across_rows)(const ScanColumns<Float>& columns, size_t rows);
};

// A sorting network's working memory.
struct Matrix {
  static constexpr size_t kWords =
      greater(4 * tuning::kMaxNetworkLength, tuning::kMaxLanes* tuning::kMaxSideBySideLength);
  alignas(64) u32 words[kWords];
  Prefetcher prefetcher;
};

struct Kernels {
  const char* name;
  std::tuple<ElementKernels<u8>, ElementKernels<u16>, ElementKernels<u32>, ElementKernels<u64>> by_element;
  std::tuple<KeyKernels<u32>, KeyKernels<u64>> by_key;
  std::tuple<ScanKernels<float>, ScanKernels<double>> by_float;

  // words[i] = first + i * step
  void (*iota)(u32 first, u32 step, size_t count, u32* words);
  // indices[i] = (words[i] & mask) + offset, as 4 or 8 bytes.
  void (*store_indices)(const u32* words, u32 mask, size_t count, u64 offset, int index_bytes, void* indices);
  // Whether all lie in [lowest, highest].
  bool (*are_in_range)(const i64* numbers, size_t count, i64 lowest, i64 highest);
  // A tie is an i where words[i - 1] and words[i] agree above `mask`.
  size_t (*count_ties)(const u32* words, size_t count, u32 mask);
  size_t (*find_tie)(const u32* words, size_t begin, size_t end, u32 mask);
  // Sorts each row of up to kMaxNetworkLength words. `to` may be `from`.
  void (*sort_words)(const u32* from, u32* to, size_t rows, size_t length, Matrix& scratch);
  // The same for words below 2^16. One row may be twice as long.
  void (*sort_narrow_words)(const u32* from, u32* to, size_t rows, size_t length, Matrix& scratch);
  // The same for wide words, as signed integers or as positive normal doubles. Before AVX-512, x86 has minima
  // and maxima only for the latter.
  void (*sort_as_integers)(u64* words, size_t rows, size_t length, Matrix& scratch);
  void (*sort_as_doubles)(u64* words, size_t rows, size_t length, Matrix& scratch);

  // For core/routing.h. This one turns float32s into their keys, and returns the range of those.
  Range<u32> (*make_routing_keys)(u32* numbers, size_t count);
  void (*clamp_logits)(const u32* keys, size_t count, float* logits);
  // The softmax's denominator, as a sum of Scaled::fixed().
  u64 (*sum_exponentials)(const float* logits, size_t count, float greatest);
  // keys[i] = the key of score i plus bias[i]
  void (*score_experts)(const float* logits, size_t count, const routing::RowScores& scores,
                        const float* bias, u32* keys);

  template <class Raw>
  [[nodiscard]] const ElementKernels<Raw>& elements() const {
    return std::get<ElementKernels<Raw>>(by_element);
  }
  template <class Key>
  [[nodiscard]] const KeyKernels<Key>& keys() const {
    return std::get<KeyKernels<Key>>(by_key);
  }
  template <class Float>
  [[nodiscard]] const ScanKernels<Float>& scans() const {
    return std::get<ScanKernels<Float>>(by_float);
  }
};

const Kernels& portable_kernels();
// Those that this machine can run, best first. Empty in a build without Highway.
std::vector<const Kernels*> vector_kernels();

}  // namespace ts::cpu
