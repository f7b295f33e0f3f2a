// One row that is too long to sort in the cache, or that several threads share, and the reading of its keys.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "backend/cpu/runtime/invocation.h"
#include "backend/cpu/runtime/staging.h"
#include "backend/cpu/sort/ambiguous_elements.h"

namespace ts::cpu {

struct LongRow {
  const Invocation& call;
  const SortRows& job;
  i64 row;
  int threads;

  [[nodiscard]] Tile tile(Span columns) const { return {row, 1, columns.begin, columns.size()}; }

  template <class Raw>
  [[nodiscard]] KeyOf<Raw> key_at(i64 column) const {
    const i64 offset = job.row_start(row).of[SortRows::kInput] + job.input_offset(column);
    return job.codec.as<KeyOf<Raw>>().encode(static_cast<const Raw*>(job.input)[offset]);
  }
};

// The row's ambiguous elements. A first reading notices if decoding would change any; a second saves them.
template <class Raw>
class AmbiguousInRow {
 public:
  explicit AmbiguousInRow(const LongRow& row)
      : row_(row), ambiguous_(row.call.kernels, row.job.codec.as<KeyOf<Raw>>()) {}

  void notice() { noticed_.store(true, std::memory_order_relaxed); }
  // Returns whether there are any to set aside.
  bool start_second_reading() { return keeping_ = noticed_ && row_.job.values != nullptr; }

  void set_aside(Span block, const Raw* elements) {
    if (!keeping_) return;
    std::vector<Raw> found;
    ambiguous_.find(elements, block.size(), [&](size_t i) { found.push_back(elements[i]); });
    if (found.empty()) return;
    const std::lock_guard lock(mutex_);
    by_block_[block.begin] = std::move(found);
  }

  void put_back() const {
    if (!keeping_) return;
    Raw* values = static_cast<Raw*>(row_.job.values) + row_.job.row_start(row_.row).of[SortRows::kValues];
    typename AmbiguousElements<Raw>::Restorer restorer(ambiguous_, values,
                                                       row_.job.step.of[SortRows::kValues], row_.job.length);
    for (const auto& [begin, found] : by_block_) {
      for (const Raw bits : found) restorer.put(bits);
    }
  }

 private:
  const LongRow& row_;
  AmbiguousElements<Raw> ambiguous_;
  std::atomic<bool> noticed_ = false;
  bool keeping_ = false;
  std::mutex mutex_;
  std::map<i64, std::vector<Raw>> by_block_;
};

// Gives the keys of one block at a time, on one thread.
template <class Raw>
class RowReader {
  using Key = KeyOf<Raw>;

 public:
  explicit RowReader(const LongRow& row, AmbiguousInRow<Raw>* ambiguous = nullptr)
      : row_(row),
        codec_(row.job.codec.as<Key>()),
        ambiguous_(ambiguous),
        input_(row.job, SortRows::kInput, 1, tuning::kBlockElements),
        keys_(tuning::kBlockElements) {}

  const Key* keys(Span block) {
    const auto* elements = static_cast<const Raw*>(input_.read(row_.tile(block)));
    const bool loses = row_.call.kernels.elements<Raw>().encode(elements, block.size(), codec_, keys_.data());
    if (ambiguous_ != nullptr) {
      if (loses) ambiguous_->notice();
      ambiguous_->set_aside(block, elements);
    }
    prefetcher_.set(elements + block.size(), block.size() * sizeof(Raw));
    return keys_.data();
  }

  // Set to the next block.
  Prefetcher& prefetcher() { return prefetcher_; }

 private:
  const LongRow& row_;
  KeyCodec<Key> codec_;
  AmbiguousInRow<Raw>* ambiguous_;
  Staging input_;
  Buffer<Key> keys_;
  Prefetcher prefetcher_;
};

}  // namespace ts::cpu
