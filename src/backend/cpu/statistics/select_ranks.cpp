// Chooses how to find given ranks of rows, and shares the rows out. Short rows are sorted side by side, and
// those that fit the cache take quickselect. All methods move keys alone; a column is found afterwards, by
// counting through the copies of its key.
#include "backend/cpu/primitives.h"
#include "backend/cpu/statistics/floyd_rivest.h"
#include "backend/cpu/statistics/short_rows.h"

namespace ts::cpu {
namespace {

constexpr i64 kMaxSortedLength = 128;  // Up to here, a sorting network is quicker than partitions.
// From this length for each rank, the passes that a sample saves cost more than sorting it.
constexpr i64 kMinSampledLength = 1 << 15;
constexpr i64 kMaxCopiedLength = 1 << 18;  // Quickselect takes two copies of a row.
// With more ranks than these, a sort is quicker. Each column takes a search of its own.
constexpr i64 kMaxRanks = 128;
constexpr i64 kMaxColumns = 32;

enum class Method { kSortingNetwork, kFloydRivest, kQuickselect };

Candidate<Method> choose(const SelectRanks& job, const Invocation& call) {
  const i64 length = job.row.length;
  return call.pick<Method>({
      {Method::kSortingNetwork, "sorting_network", length <= i64{tuning::kMaxNetworkLength},
       length <= kMaxSortedLength * job.count},
      {Method::kFloydRivest, "floyd_rivest", true,
       length >= lesser(kMinSampledLength * job.count, kMaxCopiedLength)},
      {Method::kQuickselect, "quickselect", true, true},
  });
}

template <class Raw>
class CachedRows {
  using Key = KeyOf<Raw>;

 public:
  CachedRows(const Invocation& call, const SelectRanks& job, i64 rows)
      : call_(call),
        job_(job),
        length_(job.row.length),
        input_(job.row, SortRows::kInput, rows, length_),
        keys_(2 * length_),
        quickselect_(call, job.slots()),
        places_(job, false) {}

  void run(Span rows) {
    const auto* elements = static_cast<const Raw*>(input_.read({rows.begin, rows.size(), 0, length_}));
    for (i64 row = rows.begin; row < rows.end; ++row, elements += length_) run_row(row, elements);
  }

 private:
  void run_row(i64 row, const Raw* elements) {
    Key* const keys = keys_.data();
    const auto encode = [&] {
      return call_.kernels.elements<Raw>().encode(elements, length_, job_.row.codec.as<Key>(), keys);
    };
    const Ambiguous met = encode();
    const auto sought = places_.of(row, count_numbers(call_, job_, keys, length_, met));
    if (sought.empty()) return;
    quickselect_.run(keys, keys + length_, length_, 0, sought);
    const Offsets start = job_.row.row_start(row);
    bool has_keys = false;
    for (Sought<Key>& one : sought) {
      if (!needs_column(job_, one, met)) {
        job_.put_key(start, one.slot, one.key);
        continue;
      }
      if (!std::exchange(has_keys, true)) encode();
      // It misses only if another thread has changed the row.
      const auto column =
          static_cast<i64>(call_.kernels.keys<Key>().find_copy(keys, length_, one.key, one.earlier_copies)) %
          length_;
      job_.put(start, one.slot, column, elements[column]);
    }
  }

  const Invocation& call_;
  const SelectRanks& job_;
  i64 length_;
  Staging input_;
  Buffer<Key> keys_;
  Quickselect<Key> quickselect_;
  Places<Key> places_;
};

template <class Worker>
void share_rows(const Invocation& call, const SelectRanks& job) {
  const i64 rows = rows_per_task(job.row, call.threads);
  parallel_spans(
      call.threads, job.row.rows, rows, [&] { return Worker(call, job, rows); },
      [&](Worker& worker, Span span) { worker.run(span); });
}

template <class Raw>
void select_from_long_rows(const Invocation& call, const SelectRanks& job) {
  const auto sharers =
      static_cast<int>(lesser<i64>(call.threads, job.row.length / tuning::kLightTaskElements));
  if (job.row.rows >= sharers)
    return parallel_for(call.threads, job.row.rows,
                        [&](i64 row) { FloydRivest<Raw>(call, job, row, 1).run(); });
  for (i64 row = 0; row < job.row.rows; ++row) FloydRivest<Raw>(call, job, row, sharers).run();
}

}  // namespace

RankSelection CpuPrimitives::rank_selection(const SelectRanks& job, const Queue& queue) const {
  const Method method = choose(job, Invocation("select_ranks", kernels_, queue)).method;
  // Long rows that interleave would each read all of the cache lines that they share.
  constexpr i64 kMaxInterleavedRows = 4;
  return {.is_able = method == Method::kSortingNetwork ||
                     job.count <= (job.row.indices != nullptr ? kMaxColumns : kMaxRanks),
          .needs_packed = method == Method::kFloydRivest && job.row.is_across(SortRows::kInput) &&
                          job.row.rows > kMaxInterleavedRows,
          .can_interpolate = method == Method::kSortingNetwork};
}

void CpuPrimitives::select_ranks(const SelectRanks& job, void* /*workspace*/, const Queue& queue) {
  const Invocation call("select_ranks", kernels_, queue);
  const Candidate<Method> chosen = choose(job, call);
  if (!call.start(chosen.name)) return;
  with_unsigned(job.row.key_bytes, [&]<class Raw>(Raw /*zero*/) {
    if (chosen.method == Method::kFloydRivest) return select_from_long_rows<Raw>(call, job);
    chosen.method == Method::kQuickselect ? share_rows<CachedRows<Raw>>(call, job)
                                          : share_rows<ShortRows<Raw>>(call, job);
  });
}

}  // namespace ts::cpu
