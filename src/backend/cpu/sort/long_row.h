// Streams the keys of one long row, a block at a time.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "backend/cpu/runtime/staging.h"
#include "backend/cpu/sort/ambiguous_elements.h"
#include "backend/cpu/sort/bucket_sort/distribution.h"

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

// One long row's twins. A first reading of the row notices whether any differ; a second then sets them aside.
template <class Raw>
class RowTwins {
 public:
  explicit RowTwins(const LongRow& row) : row_(row), twins_(row.kernels, row.job.codec.as<KeyOf<Raw>>()) {}

  void notice() { noticed_.store(true, std::memory_order_relaxed); }
  // Returns whether there are any to set aside.
  bool start_second_reading() { return keeping_ = noticed_ && row_.job.values != nullptr; }

  void set_aside(Span block, const Raw* elements) {
    if (!keeping_) return;
    std::vector<Raw> found;
    twins_.find(elements, block.size(), [&](size_t i) { found.push_back(elements[i]); });
    if (found.empty()) return;
    const std::lock_guard lock(mutex_);
    by_block_[block.begin] = std::move(found);
  }

  void put_back() const {
    if (!keeping_) return;
    Raw* values = static_cast<Raw*>(row_.job.values) + row_.job.row_start(row_.row).of[SortRows::kValues];
    typename Twins<Raw>::Restorer restorer(twins_, values, row_.job.step.of[SortRows::kValues],
                                           row_.job.length);
    for (const auto& [begin, found] : by_block_) {
      for (const Raw twin : found) restorer.put(twin);
    }
  }

 private:
  const LongRow& row_;
  Twins<Raw> twins_;
  std::atomic<bool> noticed_ = false;
  bool keeping_ = false;
  std::mutex mutex_;
  std::map<i64, std::vector<Raw>> by_block_;
};

template <class Raw>
class RowReader {
  using Key = KeyOf<Raw>;

 public:
  explicit RowReader(const LongRow& row, RowTwins<Raw>* twins = nullptr)
      : row_(row),
        codec_(row.job.codec.as<Key>()),
        twins_(twins),
        input_(row.job, SortRows::kInput, 1, tuning::kStreamElements),
        keys_(tuning::kStreamElements) {}

  const Key* keys(Span block) {
    const auto* elements = static_cast<const Raw*>(input_.read(row_.patch(block)));
    const bool loses = row_.kernels.elements<Raw>().encode(elements, block.size(), codec_, keys_.data());
    if (twins_ != nullptr) {
      if (loses) twins_->notice();
      twins_->set_aside(block, elements);
    }
    lookahead_.aim(elements + block.size(), block.size() * sizeof(Raw));
    return keys_.data();
  }

  // Aimed at the next block.
  Lookahead& lookahead() { return lookahead_; }

 private:
  const LongRow& row_;
  KeyCodec<Key> codec_;
  RowTwins<Raw>* twins_;
  Staging input_;
  Buffer<Key> keys_;
  Lookahead lookahead_;
};

}  // namespace ts::cpu
