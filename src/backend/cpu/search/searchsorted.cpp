// Branch-free binary search (as in Khuong and Morin, 2017), for a batch of values at a time so that their
// cache misses overlap. It compares the sort's own keys, so the two agree on NaNs and zeros. Bound by those
// misses.
#include <algorithm>
#include <numeric>

#include "backend/cpu/primitives.h"
#include "backend/cpu/runtime/buffer.h"

namespace ts::cpu {
namespace {

// With this many searches in one row for each value of a narrow type, a table of all answers repays its cost.
constexpr i64 kMinSearchesPerValue = 2;

enum class Method { kLookupTable, kBinarySearch };

Candidate<Method> choose(const Search& job, const Invocation& call) {
  const auto stays_in_row = [](const Axis& axis) { return axis.stride.of[Search::kSorted] == 0; };
  const bool fits_table = job.key_bytes <= 2 && job.values != nullptr && !job.converts &&
                          std::all_of(job.layout.axes, job.layout.axes + job.layout.rank, stays_in_row);
  const bool repeats = fits_table && job.count >> 8 * job.key_bytes >= kMinSearchesPerValue;
  return call.pick<Method>({{Method::kLookupTable, "lookup_table", fits_table, repeats},
                            {Method::kBinarySearch, "binary_search", true, true}});
}

template <class Raw>
void search_run(const Kernels& kernels, const Search& job, Offsets start, i64 first, i64 count) {
  using Key = KeyOf<Raw>;
  const auto codec = job.codec.as<Key>();
  const auto* const values = static_cast<const Raw*>(job.values);
  const Offsets step = job.layout.fastest().stride;
  // A batch shares one sorted row.
  const i64 batch = step.of[Search::kSorted] == 0 ? tuning::kSearchBatch : 1;
  const bool writes_places = job.index_bytes == sizeof(i64) && step.of[Search::kOut] == 1;
  Key keys[tuning::kSearchBatch];
  i64 places[tuning::kSearchBatch];
  for (i64 done = 0; done < count; done += batch) {
    const auto at = [&](int operand, i64 i) { return start.of[operand] + (done + i) * step.of[operand]; };
    const i64 size = lesser(batch, count - done);
    i64* const answers = writes_places ? static_cast<i64*>(job.out) + at(Search::kOut, 0) : places;
    bool precedes_all[tuning::kSearchBatch];
    if (job.converts) {
      // A batch has one side, so a search from the left becomes one from the right for the key below.
      for (i64 i = 0; i < size; ++i) {
        const Search::Sought sought = job.converted(at(Search::kValues, i));
        keys[i] = static_cast<Key>(sought.key - (sought.right ? 0 : 1));
        precedes_all[i] = !sought.right && sought.key == 0;
      }
    } else if (values == nullptr) {
      std::iota(keys, keys + size, static_cast<Key>(first + done));
    } else if (step.of[Search::kValues] == 1 && size > 1) {
      kernels.elements<Raw>().encode(values + at(Search::kValues, 0), size, codec, keys);
    } else {
      for (i64 i = 0; i < size; ++i) keys[i] = codec.encode(values[at(Search::kValues, i)]);
    }
    kernels.elements<Raw>().search(static_cast<const Raw*>(job.sorted) + at(Search::kSorted, 0), job.step,
                                   job.length, codec, keys, size, job.right || job.converts, answers);
    for (i64 i = 0; job.converts && i < size; ++i) answers[i] = precedes_all[i] ? 0 : answers[i];
    if (writes_places) continue;
    for (i64 i = 0; i < size; ++i) write_element(job.out, at(Search::kOut, i), job.index_bytes, places[i]);
  }
}

template <class Visit>
void share_runs(const Search& job, int threads, Visit visit) {
  parallel_spans(threads, job.count, tuning::kTaskElements / 8,
                 [&](i64 begin, i64 end) { for_each_run(job.layout, begin, end, visit); });
}

template <class Raw>
void search_each(const Kernels& kernels, const Search& job, int threads) {
  share_runs(job, threads, [&](Offsets start, i64 first, i64 count) {
    search_run<Raw>(kernels, job, start, first, count);
  });
}

// Searches once for every value of the type, and then looks the answers up.
template <class Raw>
void search_by_table(const Kernels& kernels, const Search& job, int threads) {
  constexpr i64 kValues = i64{1} << 8 * sizeof(Raw);
  const Buffer<Raw> every_value(kValues);
  const Buffer<i64> answers(kValues);
  std::iota(every_value.data(), every_value.data() + kValues, Raw{0});
  Search table = job;
  table.values = every_value.data();
  table.out = answers.data();
  table.index_bytes = sizeof(i64);
  table.count = kValues;
  table.layout.rank = 0;
  table.layout.append({kValues, {{0, 1, 1}}});
  search_each<Raw>(kernels, table, threads);

  const Offsets step = job.layout.fastest().stride;
  with_unsigned(job.index_bytes, [&]<class Index>(Index /*zero*/) {
    share_runs(job, threads, [&job, step, places = answers.data()](Offsets start, i64 /*first*/, i64 count) {
      const Raw* value = static_cast<const Raw*>(job.values) + start.of[Search::kValues];
      Index* out = static_cast<Index*>(job.out) + start.of[Search::kOut];
      const i64 value_step = step.of[Search::kValues];
      const i64 out_step = step.of[Search::kOut];
#pragma GCC unroll 4
      for (i64 i = 0; i < count; ++i) out[i * out_step] = static_cast<Index>(places[value[i * value_step]]);
    });
  });
}

}  // namespace

void CpuPrimitives::search(const Search& job, const Queue& queue) {
  const Invocation call("search", kernels_, queue);
  const Candidate<Method> chosen = choose(job, call);
  if (!call.start(chosen.name)) return;
  with_unsigned(job.key_bytes, [&]<class Raw>(Raw /*zero*/) {
    if constexpr (sizeof(Raw) <= 2) {
      if (chosen.method == Method::kLookupTable) return search_by_table<Raw>(kernels_, job, call.threads);
    }
    search_each<Raw>(kernels_, job, call.threads);
  });
}

}  // namespace ts::cpu
