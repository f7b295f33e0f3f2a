// Streams the keys of one long row, a block at a time.
#pragma once

#include <atomic>

#include "backend/cpu/distribution.h"
#include "backend/cpu/staging.h"

namespace ts::cpu {

// What the steps of sorting one long row share.
struct LongRow {
  const Kernels& kernels;
  const SortRows& job;
  i64 row;
  int threads;

  [[nodiscard]] Patch patch(Span columns) const { return {row, 1, columns.begin, columns.size()}; }

  template <class Raw>
  [[nodiscard]] KeyOf<Raw> key_at(i64 column) const {
    const i64 offset = job.row_start(row).of[SortRows::kInput] + job.input_offset(column);
    return job.codec.as<KeyOf<Raw>>().encode(static_cast<const Raw*>(job.input)[offset]);
  }
};

template <class Raw>
class RowReader {
  using Key = KeyOf<Raw>;

 public:
  // Sets `*has_twins`, unless null, on meeting an element that its key does not determine.
  explicit RowReader(const LongRow& row, std::atomic<bool>* has_twins = nullptr)
      : row_(row),
        codec_(row.job.codec.as<Key>()),
        has_twins_(has_twins),
        input_(row.job, SortRows::kInput, 1, tuning::kStreamElements),
        keys_(tuning::kStreamElements) {}

  const Raw* elements(Span block) { return static_cast<const Raw*>(input_.read(row_.patch(block))); }

  const Key* keys(Span block) {
    const bool loses = row_.kernels.elements<Raw>().encode(elements(block), block.size(), codec_, keys_.data());
    if (loses && has_twins_ != nullptr) has_twins_->store(true, std::memory_order_relaxed);
    return keys_.data();
  }

 private:
  const LongRow& row_;
  KeyCodec<Key> codec_;
  std::atomic<bool>* has_twins_;
  Staging input_;
  Buffer<Key> keys_;
};

}  // namespace ts::cpu
