// Reads a row in aligned chunks of four elements, wherever it starts. The row's "skew" is how far it starts
// into a chunk, and a "place" is a column plus that skew.
#pragma once

#include "backend/gpu/elementwise/element_types.cuh"
#include "backend/gpu/sort/registers.cuh"

namespace ts::gpu {

inline constexpr int kChunk = 4;
// Places are 32 bits, with room to round up.
inline constexpr i64 kMaxChunkedLength = (i64{1} << 32) - (1 << 20);
inline constexpr u32 kNowhere = ~0U - (1 << 19) + 1;

// The most places that any row of a job has.
inline i64 most_places(const SortRows& job, bool has_starts = false) {
  bool is_aligned = !has_starts && reinterpret_cast<std::uintptr_t>(job.input) / job.key_bytes % kChunk == 0;
  for (int axis = 0; axis < job.layout.rank; ++axis)
    is_aligned &= job.layout.axes[axis].stride.of[SortRows::kInput] % kChunk == 0;
  return job.length + (is_aligned || job.step.of[SortRows::kInput] != 1 ? 0 : kChunk - 1);
}

inline i64 most_places(const Select& job) { return most_places(job.row, job.starts.data != nullptr); }

enum class Reading { kUsual, kOnce };

template <class Key>
class ChunkedRow {
 public:
  TS_DEVICE ChunkedRow(const void* data, i64 first, int bytes, i64 step, i64 length)
      : step_(step), bytes_(bytes) {
    const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(data) + first * bytes;
    const int size_bits = lanes::trailing_zeros(static_cast<u32>(bytes));
    skew_ = step == 1 && length > 0 ? static_cast<u32>(address) >> size_bits & (kChunk - 1) : 0;
    end_ = skew_ + static_cast<u32>(length);
    origin_ = address - (skew_ << size_bits);
  }
  TS_DEVICE ChunkedRow(const SortRows& job, const Offsets& start, i64 length)
      : ChunkedRow(job.input, start.of[SortRows::kInput], job.key_bytes, job.step.of[SortRows::kInput],
                   length) {}

  [[nodiscard]] TS_DEVICE u32 skew() const { return skew_; }
  [[nodiscard]] TS_DEVICE u32 end() const { return end_; }
  [[nodiscard]] TS_DEVICE u32 length() const { return end_ - skew_; }
  [[nodiscard]] TS_DEVICE bool has(u32 place) const { return place - skew_ < length(); }
  [[nodiscard]] TS_DEVICE Key at(u32 place) const {
    return static_cast<Key>(read_element(elements<char>(), place * step_, bytes_));
  }

  // Reads the chunks at `places`. Returns a bit for each element in the row; the others become `missing`.
  template <Reading kReading = Reading::kUsual, int kChunks>
  TS_DEVICE u32 load(const u32 (&places)[kChunks], Key (&bits)[kChunks * kChunk], Key missing = 0) const {
    constexpr int kItems = kChunks * kChunk;
    bool is_whole = step_ == 1;
    bool is_empty = true;
    TS_UNROLL
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      is_whole &= places[chunk] >= skew_ && places[chunk] + kChunk <= end_;
      is_empty &= places[chunk] >= end_;
    }
    TS_UNROLL
    for (int i = 0; i < kItems; ++i) bits[i] = missing;
    if (is_empty) return 0;
    u32 present = is_whole ? ~0U >> (32 - kItems) : 0;
    with_element_type<Key>(bytes_, [&]<class Raw>(Raw /*zero*/) {
      if (is_whole) {
        TS_UNROLL
        for (int chunk = 0; chunk < kChunks; ++chunk)
          load_chunk<kReading>(elements<Raw>() + places[chunk], bits + chunk * kChunk);
        return;
      }
      TS_UNROLL
      for (int i = 0; i < kItems; ++i) {
        const u32 place = places[i / kChunk] + i % kChunk;
        if (has(place)) bits[i] = elements<Raw>()[place * step_];
        present |= (has(place) ? 1U : 0) << i;
      }
    });
    return present;
  }

  // Neighbouring chunks, from `first`.
  template <Reading kReading = Reading::kUsual, int kItems>
  TS_DEVICE u32 load_from(u32 first, Key (&bits)[kItems], Key missing = 0) const {
    u32 places[kItems / kChunk];
    TS_UNROLL
    for (int chunk = 0; chunk < kItems / kChunk; ++chunk) places[chunk] = first + chunk * kChunk;
    return load<kReading>(places, bits, missing);
  }

  TS_DEVICE void prefetch(u32 place) const {
    if (has(place)) lanes::prefetch(elements<char>() + place * step_ * bytes_);
  }

 private:
  template <class Raw>
  [[nodiscard]] TS_DEVICE const Raw* elements() const {
    return lanes::in_global_memory(reinterpret_cast<const Raw*>(origin_));
  }

  template <Reading kReading, class Raw>
  TS_DEVICE static void load_chunk(const Raw* from, Key* bits) {
    struct alignas(lesser<size_t>(kChunk * sizeof(Raw), 16)) Chunk {
      Raw element[kChunk];
    };
    const auto* const source = reinterpret_cast<const Chunk*>(from);
    const Chunk chunk = kReading == Reading::kOnce ? lanes::load_once(source) : *source;
    TS_UNROLL
    for (int i = 0; i < kChunk; ++i) bits[i] = chunk.element[i];
  }

  std::uintptr_t origin_;  // Of place 0.
  i64 step_;
  int bytes_;
  u32 skew_;
  u32 end_;
};

// Gives the items that are not `present` the greatest key.
template <class Key, int kItems>
TS_DEVICE void pad(Key (&keys)[kItems], u32 present) {
  if (present == ~0U >> (32 - kItems)) return;
  TS_UNROLL
  for (int i = 0; i < kItems; ++i) keys[i] = (present >> i & 1) != 0 ? keys[i] : ~Key{0};
}

}  // namespace ts::gpu
