// The primitives that every back end supplies. Arguments arrive checked, and never empty.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "backend/jobs.h"
#include "core/error.h"
#include "tensorsort/tensorsort.h"

namespace ts {

// Where a primitive runs.
struct Queue {
  int device;
  void* stream;
  int threads;
};

enum class Direction { kToDevice, kToHost };

class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual const std::string& description() const = 0;
  // The device that serves host data.
  [[nodiscard]] virtual int current_device() const = 0;
  // These refuse a device that is not there, and memory that it cannot reach.
  virtual void require_device(const char* argument, int device) const = 0;
  virtual void require_reachable(const char* argument, const void* data, int device) const = 0;

  // False while work on the queue is only captured or recorded, to be run later.
  [[nodiscard]] virtual bool can_wait(const Queue& /*queue*/) const { return true; }
  // Refuses a device on which the library only records, and so cannot wait for a result.
  virtual void require_waiting(int /*device*/) const {}

  // Host data that would need a larger allocation travels in parts, where its rows allow.
  [[nodiscard]] virtual u64 largest_trip(int /*device*/) const { return UINT64_MAX; }

  // Memory in the queue's order: neither call waits for the device.
  virtual void* acquire(size_t bytes, const Queue& queue) = 0;
  virtual void release(void* memory, const Queue& queue) noexcept = 0;
  // Memory that any stream may use. `device_type` tells a GPU's own from managed and pinned host memory.
  virtual void* allocate(size_t bytes, int device_type, int device) = 0;
  virtual void free(void* memory, int device_type, int device) = 0;
  // The host's side is free for other use, or complete, on return.
  virtual void copy(void* to, const void* from, size_t bytes, Direction direction, const Queue& queue) = 0;
  // Only a back end whose calls return before their work is done needs this.
  virtual void wait(const Queue& /*queue*/) {}
  virtual void order_streams(int device, void* earlier, void* later) = 0;

  // One integer from the device. Waits for it.
  i64 fetch(IndexType type, const void* data, i64 at, const Queue& queue) {
    alignas(i64) char bytes[sizeof(i64)];
    copy(bytes, static_cast<const char*>(data) + at * type.bytes, type.bytes, Direction::kToHost, queue);
    return type.read(bytes, 0);
  }

  [[nodiscard]] virtual size_t sort_rows_workspace(const SortRows& job, const Queue& queue) const = 0;
  virtual void sort_rows(const SortRows& job, void* workspace, const Queue& queue) = 0;

  [[nodiscard]] virtual size_t sort_pairs_workspace(const SortPairs& job, const Queue& queue) const = 0;
  virtual void sort_pairs(const SortPairs& job, void* workspace, const Queue& queue) = 0;

  [[nodiscard]] virtual size_t sort_segments_workspace(const SortSegments& job, const Queue& queue) const = 0;
  virtual void sort_segments(const SortSegments& job, void* workspace, const Queue& queue) = 0;

  [[nodiscard]] virtual size_t scan_workspace(const Scan& job, const Queue& queue) const = 0;
  virtual void scan(const Scan& job, void* workspace, const Queue& queue) = 0;

  [[nodiscard]] virtual Selection selection(const Select& job, const Queue& queue) const = 0;
  [[nodiscard]] virtual size_t select_workspace(const Select& job, const Queue& queue) const = 0;
  virtual void select(const Select& job, void* workspace, const Queue& queue) = 0;
  // A selection of every column, in index order, at any length.
  virtual void select_all(const Select& job, const Queue& queue) = 0;

  // The last of the k alone, into results that are one long. Without this, the k are selected and sorted.
  [[nodiscard]] virtual bool finds_kth(const Select& /*job*/, const Queue& /*queue*/) const { return false; }
  virtual void find_kth(const Select& /*job*/, const Queue& /*queue*/) {}

  [[nodiscard]] virtual size_t sample_workspace(const Sample& job, const Queue& queue) const = 0;
  virtual void sample(const Sample& job, void* workspace, const Queue& queue) = 0;

  virtual void search(const Search& job, const Queue& queue) = 0;
  virtual void count_runs(const Runs& job, const Queue& queue) = 0;
  // May wait for the device.
  virtual void collect_runs(const Runs& job, const Queue& queue) = 0;
  virtual void derive(const Derive& job, const Queue& queue) = 0;
  virtual void convert(const Convert& job, const Queue& queue) = 0;

  virtual void zero(void* memory, size_t bytes, const Queue& queue) = 0;

  // An index out of range yields zero bits.
  virtual void gather(const Gather& job, const Queue& queue) = 0;
  // Whether a gather can check its own indices as flag_bad() would, which saves reading them twice.
  [[nodiscard]] virtual bool gather_can_assert() const { return false; }

  // The number of the first bad integer, if any. Waits for the device.
  virtual std::optional<i64> find_bad(const Validate& job, const Queue& queue) = 0;
  // Queues a check that stores `job.argument` in `status` if one is bad. Without `status`, it fails an
  // assertion on the device.
  virtual void flag_bad(const Validate& job, u32* status, const Queue& queue) = 0;
};

// What a back end's shared library exports. It throws a Failure that says why it cannot run.
using OpenBackend = Backend*(const char* core_version);
inline constexpr char kOpenBackendSymbol[] = "tensorsort_open_backend";

inline void require_version(std::string_view core_version) {
  if (core_version != TS_VERSION)
    fail(TS_ERROR_BACKEND, "its library is version " TS_VERSION " but the core is ", core_version);
}

}  // namespace ts
