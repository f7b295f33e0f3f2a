// Top-k: a min tree lists each row's candidates, and a sorting network then orders many such lists side by
// side. A long row is cut into chunks, whose first k are selected from once more.
#include <algorithm>

#include "backend/cpu/primitives.h"
#include "backend/cpu/select/min_tree.h"
#include "backend/cpu/sort/batch_sorter.h"

namespace ts::cpu {
namespace {

// Up to this length, sorting whole rows side by side is quicker than selecting from each.
constexpr i64 kMaxSortedLength = 96;
// The same for results in index order, which take a second network.
constexpr i64 kMaxUnsortedLength = 32;
// Up to this k, sorting up to 2k candidates costs less than cutting them to exactly k first.
constexpr i64 kMaxPaddedK = 32;
// Longer rows are cut into chunks, which bounds each thread's scratch memory.
constexpr i64 kMaxChunkLength = 1 << 20;
// Shorter chunks are not worth waking an idle thread for.
constexpr i64 kMinChunkLength = 1 << 16;
// A chunk is at least this many times k, or the second selection would have nearly as much to read.
constexpr i64 kMinChunkPerResult = 8;

enum class Method { kSortingNetwork, kChunkedMinTree, kMinTree };

i64 chunk_length(const Select& job, const Invocation& call) {
  const i64 length = job.row.length;
  if (call.forces("chunked_min_tree")) return lesser(greater(ceil_div(length, 2), job.k), kMaxChunkLength);
  const i64 shared =
      greater(ceil_div(length, call.threads), greater(kMinChunkLength, job.k * kMinChunkPerResult));
  return lesser(job.row.rows < call.threads ? shared : length, kMaxChunkLength);
}

bool chunks_fit(const Select& job) {
  return job.k * kMinChunkPerResult <= kMaxChunkLength &&
         ceil_div(job.row.length, kMaxChunkLength) * job.k < INT32_MAX;
}

Candidate<Method> choose(const Select& job, const Invocation& call) {
  const i64 length = job.row.length;
  const bool fits_network = length <= i64{tuning::kMaxNetworkLength} && !job.is_ragged();
  // In longer rows, only a large k repays the second network for index order.
  const bool suits_network = job.sorted || length <= kMaxUnsortedLength || 4 * job.k >= length;
  return call.pick<Method>({
      {Method::kSortingNetwork, "sorting_network", fits_network, length <= kMaxSortedLength && suits_network},
      {Method::kChunkedMinTree, "chunked_min_tree", chunks_fit(job), chunk_length(job, call) < length},
      {Method::kMinTree, "min_tree", length <= INT32_MAX, true},
  });
}

// Orders the candidates of a batch of rows, and writes the results.
template <class Raw>
class ResultWriter {
  using Key = KeyOf<Raw>;

 public:
  ResultWriter(const Invocation& call, const Select& job, i64 rows)
      : job_(job),
        width_(job.sorted && job.k <= kMaxPaddedK ? 2 * job.k : job.k),
        batch_(job.sorted ? lesser(rows, rows_per_batch(width_)) : 1),
        sorter_(call, job.sorted ? batch_ * width_ : 0, {.keys = false, .order = true}),
        columns_(batch_ * width_) {}

  // The longest list that add() takes.
  [[nodiscard]] size_t width() const { return width_; }

  // Rows must come in order. `column_of` turns the list's payload into columns.
  template <class ColumnOf>
  void add(i64 row, Pairs<Key> list, size_t size, ColumnOf column_of) {
    i64* const columns = columns_.data() + waiting_ * width_;
    for (size_t i = 0; i < size; ++i) columns[i] = column_of(list.payload[i]);
    std::fill(columns + size, columns + width_, -1);
    if (!job_.sorted) return write(row, [&](i64 slot) { return columns[slot]; });
    // Padding with the greatest key keeps the range narrow, and the sort is stable.
    Key* const keys = sorter_.keys() + waiting_ * width_;
    Key greatest = 0;
    for (size_t i = 0; i < size; ++i) greatest = greater(greatest, keys[i] = list.keys[i]);
    std::fill(keys + size, keys + width_, greatest);
    next_row_ = row + 1;
    if (++waiting_ == batch_) flush();
  }

  void flush() {
    if (waiting_ == 0) return;
    const SortedKeys<Key> sorted = sorter_.sort(waiting_, width_);
    for (i64 i = 0; i < waiting_; ++i) {
      const i64* const columns = columns_.data() + i * width_;
      const u32* const order = sorted.order + i * width_;
      write(next_row_ - waiting_ + i, [&](i64 slot) { return columns[order[slot] & sorted.mask]; });
    }
    waiting_ = 0;
  }

 private:
  template <class ColumnIn>
  void write(i64 row, ColumnIn column_in) const {
    const Offsets start = job_.start_of(row);
    if (job_.is_ragged() || job_.row.values == nullptr) {
      for (i64 slot = 0; slot < job_.k; ++slot) job_.put(row, start, slot, column_in(slot));
      return;
    }
    const auto copy = [&, step = job_.row.step, k = job_.k]<class Index>(Index* indices) {
      const Raw* const input = static_cast<const Raw*>(job_.row.input) + start.of[SortRows::kInput];
      Raw* const values = static_cast<Raw*>(job_.row.values) + start.of[SortRows::kValues];
      for (i64 slot = 0; slot < k; ++slot) {
        const i64 column = column_in(slot);
        values[slot * step.of[SortRows::kValues]] = input[column * step.of[SortRows::kInput]];
        indices[start.of[SortRows::kIndices] + slot * step.of[SortRows::kIndices]] =
            static_cast<Index>(column);
      }
    };
    job_.row.index_bytes == 8 ? copy(static_cast<i64*>(job_.row.indices))
                              : copy(static_cast<u32*>(job_.row.indices));
  }

  const Select& job_;
  i64 width_;
  i64 batch_;
  KeySorter<Key> sorter_;
  Buffer<i64> columns_;
  i64 waiting_ = 0;
  i64 next_row_ = 0;
};

template <class Raw>
void select_whole_rows(const Invocation& call, const Select& job) {
  const SortRows& all = job.row;
  const i64 across = all.is_across(SortRows::kInput)
                         ? lesser(tuning::kStridedTaskRows, tuning::kMaxStridedTaskElements / all.length)
                         : 1;
  const i64 rows = lesser(greater(ceil_div(tuning::kTaskElements, all.length), across), all.rows);
  struct Worker {
    Staging input;
    MinTree<KeyOf<Raw>> tree;
    ResultWriter<Raw> writer;
  };
  const auto codec = all.codec.as<KeyOf<Raw>>();
  // Rows whose own elements lie closest together are read where they are, whatever their step.
  const bool stages = across > 1;
  const i64 step = stages ? 1 : all.step.of[SortRows::kInput];
  const auto make_worker = [&] {
    return Worker{
        {all, SortRows::kInput, stages ? rows : 0, all.length}, {call, all.length, job.k}, {call, job, rows}};
  };
  parallel_spans(call.threads, all.rows, rows, make_worker, [&](Worker& worker, Span span) {
    const auto* staged =
        stages ? static_cast<const Raw*>(worker.input.read({span.begin, span.size(), 0, all.length}))
               : nullptr;
    for (i64 row = span.begin; row < span.end; ++row) {
      const Raw* const elements =
          stages ? staged + (row - span.begin) * all.length + job.first_of(row)
                 : static_cast<const Raw*>(all.input) + job.start_of(row).of[SortRows::kInput];
      const size_t size =
          worker.tree.select(elements, job.length_of(row), codec, job.k, worker.writer.width(), step);
      worker.writer.add(row, worker.tree.list(), size, [](u32 column) { return column; });
    }
    worker.writer.flush();
  });
}

template <class Raw>
void select_in_chunks(const Invocation& call, const Select& job, i64 row, int threads) {
  using Key = KeyOf<Raw>;
  const i64 length = job.length_of(row);
  const i64 chunk = chunk_length(job, call);
  // Only the last chunk can have fewer than k.
  const i64 listed = length / chunk * job.k + lesser(length % chunk, job.k);
  const Buffer<Key> keys(listed);
  const Buffer<u32> columns(listed);
  const i64 step = job.row.step.of[SortRows::kInput];
  const Raw* const elements = static_cast<const Raw*>(job.row.input) + job.start_of(row).of[SortRows::kInput];
  const auto make_tree = [&] { return MinTree<Key>(call, chunk, job.k); };
  parallel_spans(threads, length, chunk, make_tree, [&](MinTree<Key>& tree, Span span) {
    const size_t size =
        tree.select(elements + span.begin * step, span.size(), job.row.codec.as<Key>(), job.k, job.k, step);
    std::copy_n(tree.list().keys, size, keys.data() + span.begin / chunk * job.k);
    std::copy_n(tree.list().payload, size, columns.data() + span.begin / chunk * job.k);
  });
  MinTree<Key> tree(call, listed, job.k);
  ResultWriter<Raw> writer(call, job, 1);
  const size_t size = tree.select(keys.data(), listed, KeyCodec<Key>::identity(), job.k, job.k);
  writer.add(row, tree.list(), size, [&](u32 place) { return place / job.k * chunk + columns[place]; });
}

}  // namespace

Selection CpuPrimitives::selection(const Select& job, const Queue& queue) const {
  const i64 length = job.row.length;
  if (length > INT32_MAX && !chunks_fit(job)) return Selection::kNone;
  const Candidate<Method> chosen = choose(job, {"select", kernels_, queue});
  const bool beats_sorting = chosen.method != Method::kMinTree ||
                             (length <= kMaxChunkLength && (!job.sorted || 2 * job.k <= length));
  return beats_sorting || queue.forces(chosen.name) ? Selection::kAnyOrder : Selection::kNone;
}

void CpuPrimitives::select(const Select& job, void* /*workspace*/, const Queue& queue) {
  const Invocation call("select", kernels_, queue);
  const Candidate<Method> chosen = choose(job, call);
  if (!call.start(chosen.name)) return;
  if (chosen.method == Method::kSortingNetwork) return select_from_short_rows(call, job);
  with_unsigned(job.row.key_bytes, [&]<class Raw>(Raw /*zero*/) {
    if (chosen.method == Method::kMinTree) return select_whole_rows<Raw>(call, job);
    const bool shares_rows = job.row.rows < call.threads;
    parallel_for(shares_rows ? 1 : call.threads, job.row.rows,
                 [&](i64 row) { select_in_chunks<Raw>(call, job, row, shares_rows ? call.threads : 1); });
  });
}

void CpuPrimitives::select_all(const Select& job, const Queue& queue) {
  const Invocation call("select_all", kernels_, queue);
  if (!call.start("elementwise")) return;
  parallel_spans(call.threads, job.row.rows * job.k, tuning::kTaskElements, [&](i64 begin, i64 end) {
    for (i64 row = begin / job.k; row * job.k < end; ++row) {
      const Offsets start = job.start_of(row);
      const i64 length = job.length_of(row);
      for (i64 slot = greater<i64>(begin - row * job.k, 0); slot < lesser(end - row * job.k, job.k); ++slot)
        job.put(row, start, slot, slot < length ? slot : -1);
    }
  });
}

}  // namespace ts::cpu
