// The arguments of each primitive, except those in serving_jobs.h and statistics_jobs.h.
#pragma once

#include <cstdlib>

#include "core/layout.h"
#include "core/mass.h"
#include "core/number_format.h"
#include "core/ordered_key.h"
#include "core/scan_rule.h"

namespace ts {

// Stable ascending sort, by ordered key, of each of `rows` rows.
struct SortRows {
  enum Operand { kInput, kValues, kIndices };

  KeyCodec<u64> codec;
  int key_bytes;
  int index_bytes;
  const void* input;
  void* values;   // May be null.
  void* indices;  // May be null.
  i64 rows;
  i64 length;
  Offsets step;         // From one element of a row to the next.
  bool in_place;        // A result is the input itself.
  bool values_gapless;  // The results fill a block of memory that starts at their pointer.
  bool indices_gapless;
  bool scattered;  // One row whose input has no single step: `layout` places its elements.
  Layout layout;   // Otherwise it places the rows.
  // Only these places of each row's results will be read, so a back end need not sort the others.
  i64 first_wanted = 0;
  i64 end_of_wanted = INT64_MAX;

  // Whether rows lie closer together than a row's elements do.
  [[nodiscard]] bool is_across(int operand) const {
    return rows > 1 && std::abs(layout.axes[0].stride.of[operand]) < std::abs(step.of[operand]);
  }
  [[nodiscard]] TS_HOST_DEVICE Offsets row_start(i64 row) const {
    return scattered ? Offsets{} : layout.offsets(row);
  }
  [[nodiscard]] TS_HOST_DEVICE i64 input_offset(i64 column) const {
    return scattered ? layout.offsets(column).of[kInput] : column * step.of[kInput];
  }
};

// An integer type that indices are stored in.
struct IndexType {
  int bytes;
  bool is_signed;

  // Unsigned values past the range of i64 come back as its maximum, which no axis reaches.
  [[nodiscard]] TS_HOST_DEVICE i64 read(const void* indices, i64 at) const {
    if (bytes == 8) {
      const i64 index = static_cast<const i64*>(indices)[at];
      return index < 0 && !is_signed ? INT64_MAX : index;
    }
    const i64 bits = bytes == 4   ? i64{static_cast<const u32*>(indices)[at]}
                     : bytes == 2 ? i64{static_cast<const u16*>(indices)[at]}
                                  : i64{static_cast<const u8*>(indices)[at]};
    const i64 sign = is_signed ? i64{1} << (8 * bytes - 1) : 0;
    return (bits ^ sign) - sign;
  }
};

// One element at a time, where speed matters little.
TS_HOST_DEVICE u64 read_element(const void* data, i64 at, int bytes) {
  return bytes == 8 ? static_cast<const u64*>(data)[at] : IndexType{bytes, false}.read(data, at);
}

TS_HOST_DEVICE void write_element(void* data, i64 at, int bytes, u64 bits) {
  switch (bytes) {
    case 1: static_cast<u8*>(data)[at] = static_cast<u8>(bits); break;
    case 2: static_cast<u16*>(data)[at] = static_cast<u16>(bits); break;
    case 4: static_cast<u32*>(data)[at] = static_cast<u32>(bits); break;
    default: static_cast<u64*>(data)[at] = bits;
  }
}

// Stable ascending sort of one row by a field of its keys. A payload moves with them, into `row.indices`.
struct SortPairs {
  FieldCodec<u64> field;
  const void* payload;  // Of `row.index_bytes` each. Null stands for the keys' positions.
  i64 payload_step;
  SortRows row;  // Never scattered.
  // Only on a GPU. Unless null, the number of leading elements to sort, which is clamped to the row's length.
  // Then there is one row, and no null payload stands for positions.
  const void* count = nullptr;
  IndexType count_type = {};
};

inline SortPairs with_positions(const SortRows& job) {
  return {field_of(job.codec, 0, 8 * job.key_bytes), nullptr, 0, job};
}

// Sorts each stretch of one row between neighbouring offsets, and copies the rest. Indices count from the
// row's start. If any offset is bad, the whole row is copied.
struct SortSegments {
  IndexType offset_type;
  const void* offsets;
  i64 offsets_step;
  i64 segments;  // One fewer than the offsets.
  SortRows row;  // Never scattered.

  [[nodiscard]] TS_HOST_DEVICE i64 offset(i64 number) const {
    return offset_type.read(offsets, number * offsets_step);
  }
  [[nodiscard]] TS_HOST_DEVICE bool is_bad(i64 number) const {
    const i64 own = offset(number);
    return own < 0 || own > row.length || (number > 0 && own < offset(number - 1));
  }
};

// out[i] = source[i's place with the gathered axis left out + indices[i] * source_step].
struct Gather {
  enum Operand { kSource, kIndices, kOut };

  int item_bytes;
  IndexType index_type;
  const void* source;
  const void* indices;  // Null stands for all zeros, which makes this a strided copy.
  void* out;
  i64 count;
  i64 source_length;
  i64 source_step;
  Layout layout;
  bool asserts =
      false;  // Whether an index out of range fails an assertion; see Primitives::gather_can_assert().

  [[nodiscard]] TS_HOST_DEVICE i64 wrapped(i64 index) const {
    return index < 0 ? index + source_length : index;
  }
  [[nodiscard]] TS_HOST_DEVICE bool in_range(i64 index) const {
    return static_cast<u64>(wrapped(index)) < static_cast<u64>(source_length);
  }
  [[nodiscard]] TS_HOST_DEVICE i64 source_offset(i64 index) const { return wrapped(index) * source_step; }
};

// Running sums, minima or maxima along each of `rows` rows.
struct Scan {
  enum Operand { kInput, kOut };

  ScanRule rule;
  bool exclusive;
  const void* input;
  void* out;
  i64 rows;
  i64 length;
  Offsets step;
  Layout layout;

  [[nodiscard]] bool is_across() const {
    return rows > 1 && std::abs(layout.axes[0].stride.of[kOut]) < std::abs(step.of[kOut]);
  }
};

// Converts each element to another type. `out` may be `input` if both are as wide.
struct Convert {
  enum Operand { kInput, kOut };

  NumberFormat from;
  NumberFormat to;
  const void* input;
  void* out;
  i64 count;
  Layout layout;

  TS_HOST_DEVICE void apply(const Offsets& at) const {
    write_element(out, at.of[kOut], to.bits / 8,
                  convert(from, to, read_element(input, at.of[kInput], from.bits / 8)));
  }
};

// Finds integers that lie outside [lowest, highest]. Offsets, which have one axis, must also never decrease.
struct Validate {
  // The values are those of TS_BAD_*.
  enum Argument { kIndices = 1, kOffsets, kLengths, kStarts, kHistory, kRanks, kCount };

  Argument argument;
  IndexType type;
  const void* numbers;
  i64 count;
  i64 lowest;
  i64 highest;
  Layout layout;
  // May be null. Operand 1 of the layout, and one for each length: it lowers `highest` for that one.
  const void* starts = nullptr;
  int start_bytes = 0;

  [[nodiscard]] TS_HOST_DEVICE i64 offset_of(i64 number) const {
    return layout.rank == 1 ? number * layout.axes[0].stride.of[0] : layout.offsets(number).of[0];
  }
  // The starts have a check of their own, so their sign is ignored here.
  [[nodiscard]] TS_HOST_DEVICE i64 start_of(i64 number) const {
    if (starts == nullptr) return 0;
    return static_cast<i64>(
        lesser<u64>(read_element(starts, layout.offsets(number).of[1], start_bytes), highest));
  }
  [[nodiscard]] TS_HOST_DEVICE bool is_bad(i64 number) const {
    const i64 own = type.read(numbers, offset_of(number));
    const bool has_earlier = argument == kOffsets && number > 0;
    return own < lowest || own > highest - start_of(number) ||
           (has_earlier && own < type.read(numbers, offset_of(number - 1)));
  }
};

// One number for each row, in the rows' C order. Floats go as the unsigned integers of their width.
struct PerRow {
  const void* data;  // May be null.
  i64 step;
  IndexType type;

  [[nodiscard]] TS_HOST_DEVICE i64 integer(i64 row) const { return type.read(data, row * step); }
  // The bits of a float32 or a float64.
  [[nodiscard]] TS_HOST_DEVICE u64 bits(i64 row) const {
    return type.bytes == 8 ? static_cast<const u64*>(data)[row * step]
                           : static_cast<const u32*>(data)[row * step];
  }
  [[nodiscard]] TS_HOST_DEVICE u32 float_bits(i64 row) const {
    return type.bytes == 8 ? nearest_float(bits(row)) : static_cast<u32>(bits(row));
  }
};

// The first k of each row's stable order. Slots that a short row leaves over get `filler`, and an index and a
// key of all ones.
struct Select {
  SortRows row;  // Never scattered. Its results are k long, and it has indices.
  i64 k;
  bool sorted;  // Otherwise they are in index order.
  PerRow lengths;
  u64 filler;
  void* keys;  // May be null. The results' ordered keys, as wide as the elements, back to back.
  // Each row's first column. A kernel counts columns from there, and put() adds it to the indices.
  PerRow starts = {};

  [[nodiscard]] TS_HOST_DEVICE i64 first_of(i64 number) const {
    return starts.data == nullptr ? 0 : lesser(greater<i64>(starts.integer(number), 0), row.length);
  }
  [[nodiscard]] TS_HOST_DEVICE i64 length_of(i64 number) const {
    const i64 rest = row.length - first_of(number);
    return lengths.data == nullptr ? rest : lesser(greater<i64>(lengths.integer(number), 0), rest);
  }
  // Where a row's results, and the elements that take part, start.
  [[nodiscard]] TS_HOST_DEVICE Offsets start_of(i64 number) const {
    Offsets start = row.row_start(number);
    start.of[SortRows::kInput] += first_of(number) * row.step.of[SortRows::kInput];
    return start;
  }
  // Whether some rows may take part only in part.
  [[nodiscard]] bool is_ragged() const { return lengths.data != nullptr || starts.data != nullptr; }

  // Where the result of this rank goes, given the columns of the `count` best in their order.
  template <class Column>
  [[nodiscard]] TS_HOST_DEVICE int slot_of(int rank, const Column* columns, int count) const {
    if (sorted || rank >= count) return rank;
    int slot = 0;
    for (int other = 0; other < count; ++other) slot += columns[other] < columns[rank] ? 1 : 0;
    return slot;
  }

  // Fills one slot of a row, given its start_of(). A negative column leaves it over.
  TS_HOST_DEVICE void put(i64 number, const Offsets& start, i64 slot, i64 column) const {
    const i64 source = start.of[SortRows::kInput] + column * row.step.of[SortRows::kInput];
    put(number, start, slot, column, column < 0 ? filler : read_element(row.input, source, row.key_bytes));
  }
  TS_HOST_DEVICE void put(i64 number, const Offsets& start, i64 slot, i64 column, u64 bits) const {
    const auto at = [&](int operand, i64 place) { return start.of[operand] + place * row.step.of[operand]; };
    if (row.values != nullptr) write_element(row.values, at(SortRows::kValues, slot), row.key_bytes, bits);
    write_element(row.indices, at(SortRows::kIndices, slot), row.index_bytes,
                  column < 0 ? column : column + first_of(number));
    if (keys != nullptr)
      write_element(keys, number * k + slot, row.key_bytes, column < 0 ? ~u64{0} : row.codec.encode(bits));
  }
};

// How much of a Select a back end takes on. The rest is left to its sorts.
enum class Selection { kNone, kInIndexOrder, kAnyOrder };

// out[i] = how many elements of its sorted row come before values[i]; with `right`, equal ones do too.
struct Search {
  enum Operand { kSorted, kValues, kOut };

  KeyCodec<u64> codec;
  int key_bytes;
  int index_bytes;
  bool right;
  const void* sorted;
  const void* values;  // Null stands for 0, 1, 2, ... along a layout of one axis.
  void* out;
  i64 count;
  i64 length;
  i64 step;
  Layout layout;

  // The rest is for values of another type than the sorted elements.
  bool converts = false;
  bool descending = false;
  int nan_sign = 0;  // Among integers, a NaN stands for the infinity of this sign, or with 0 of its own.
  NumberFormat value_format = {};
  NumberFormat sorted_format = {};

  struct Sought {
    u64 key;
    bool right;
  };

  // The search, in the sorted type, that has the same answer as that for the value at this offset. No element
  // lies between a value and its truncation, so only the side can change.
  [[nodiscard]] TS_HOST_DEVICE Sought converted(i64 at) const {
    Unpacked value = value_format.unpack(read_element(values, at, value_format.bits / 8));
    if (value.is_nan && !sorted_format.is_float())
      value = {nan_sign == 0 ? value.is_negative : nan_sign < 0, false, Unpacked::kInfiniteExponent, 1};
    const Truncated near = sorted_format.truncate(value);
    return {codec.encode(near.bits), near.error == 0 ? right : (near.error > 0) != descending};
  }
};

// The runs of equal keys in one dense row, in two steps.
struct Runs {
  static constexpr i64 kTile = 1024;

  KeyCodec<u64> codec;
  int key_bytes;
  const void* sorted;  // Aligned to 32 bytes.
  i64 length;
  // count_runs writes a zero, and then how many runs start in each tile. collect_runs needs the running sums
  // of that.
  i64* by_tile;

  void* values;  // Each run's first element.
  i64 values_step;
  void* starts;  // May be null. Where each run starts, and then the length.
  int start_bytes;
  void* numbers;  // May be null. Each element's run.
  int number_bytes;

  [[nodiscard]] i64 tiles() const { return ceil_div(length, kTile); }
};

// Makes each integer of a line from the one or two at its place in another.
struct Derive {
  enum Rule {
    kClamp,       // The input, or `limit` if it is negative or greater.
    kDifference,  // The next input minus this one.
    kPadding      // What that difference lacks to be a multiple of `limit`, which is at most 2^16.
  };

  Rule rule;
  IndexType input_type;
  int out_bytes;
  const void* input;
  i64 input_step;
  void* out;
  i64 out_step;
  i64 count;
  i64 limit;

  [[nodiscard]] TS_HOST_DEVICE u64 at(i64 i) const {
    const i64 own = input_type.read(input, i * input_step);
    if (rule == kClamp) return lesser<u64>(own, limit);
    const i64 difference = input_type.read(input, (i + 1) * input_step) - own;
    return rule == kDifference ? difference : quotient(difference + limit - 1, limit) * limit - difference;
  }
};

}  // namespace ts
