// Sorts keys by a field, with a payload. In a long row both travel as records, so neither comes from afar.
#include <array>
#include <cstring>

#include "backend/cpu/primitives.h"
#include "backend/cpu/runtime/staging.h"
#include "backend/cpu/sort/bucket_sort/bucket_sort.h"
#include "backend/cpu/sort/rank_sort.h"

namespace ts::cpu {
namespace {

// As bytes: a complex or structured payload may be aligned to less than its size.
template <size_t kBytes>
struct Bytes {
  std::array<char, kBytes> bytes;
};

// RecordBuckets' format. A record keeps the key's own bits, since a field does not determine them.
template <class Raw, size_t kPayloadBytes>
class PairSorter {
 public:
  using Key = KeyOf<Raw>;
  using Record = Bytes<sizeof(Raw) + kPayloadBytes>;

  PairSorter(const Kernels& kernels, const SortPairs& job)
      : kernels_(kernels), job_(job), row_(job.row), field_(job.field.as<Key>()) {}

  void sort_by_gathering() const {
    Staging input(row_, SortRows::kInput, 1, row_.length);
    const auto* const bits = static_cast<const Raw*>(input.read({0, 1, 0, row_.length}));
    const auto write_in = [&](SortedKeys<Key> sorted) {
      write(sorted, {0, row_.length}, {reinterpret_cast<const char*>(bits), sizeof(Raw)},
            {static_cast<const char*>(job_.payload), job_.payload_step * i64{kPayloadBytes}});
    };
    if (row_.length <= tuning::kMaxRankedLength) {
      Ranks ranks;
      Ranks order;
      rank_keys(static_cast<int>(row_.length), [&](int i) { return field_.encode(bits[i]); }, ranks);
      for (u32 i = 0; i < row_.length; ++i) order[ranks[i]] = i;
      return write_in({nullptr, order.data(), ~0U});
    }
    KeySorter<Key> sorter = make_worker(row_.length);
    encode(bits, row_.length, sorter.keys());
    write_in(sorter.sort(1, row_.length));
  }

  void sort_as_records(int threads) const {
    if (row_.length <= (threads == 1 ? tuning::kMaxInCacheLength : tuning::kMinSharedLength))
      return sort_in_cache();
    const auto sample = sorted_sample<Key>(kernels_, row_.length, [&](i64 at) {
      return field_.encode(static_cast<const Raw*>(row_.input)[row_.input_offset(at)]);
    });
    threads = static_cast<int>(lesser<i64>(threads, row_.length / tuning::kTaskElements));
    RecordBuckets<PairSorter>(kernels_, *this, row_.length, threads, nullptr)
        .sort(sample, [&] { return InputReader(*this); }, [] {});
  }

  void read_keys(const Record* records, i64 count, Key* keys) const {
    constexpr i64 kStep = 512;
    Raw bits[kStep];
    bits[0] = 0;  // For a compiler that cannot tell that there is always a record.
    for (i64 first = 0; first < count; first += kStep) {
      const i64 size = lesser(kStep, count - first);
      for (i64 i = 0; i < size; ++i) std::memcpy(&bits[i], &records[first + i], sizeof(Raw));
      encode(bits, size, keys + first);
    }
  }

  [[nodiscard]] KeySorter<Key> make_worker(i64 capacity) const {
    return {kernels_, static_cast<size_t>(capacity), {.keys = false, .order = true}};
  }

  void finish(KeySorter<Key>& sorter, Span bucket, const Record* records) const {
    const i64 count = bucket.size();
    read_keys(records, count, sorter.keys());
    sorter.lookahead().aim(records + count, count * sizeof(Record));
    const char* const first = reinterpret_cast<const char*>(records);
    write(sorter.sort(1, count), bucket, {first, sizeof(Record)}, {first + sizeof(Raw), sizeof(Record)});
  }

 private:
  struct Column {
    const char* first;
    i64 pitch;
  };

  TS_HOST_DEVICE void write(SortedKeys<Key> sorted, Span span, Column bits, Column payload) const {
    const i64 key_step = row_.step.of[SortRows::kValues];
    const i64 payload_step = row_.step.of[SortRows::kIndices] * i64{kPayloadBytes};
    Raw* const keys_out = static_cast<Raw*>(row_.values) + span.begin * key_step;
    char* const payload_out = static_cast<char*>(row_.indices) + span.begin * payload_step;
    for (i64 i = 0; i < span.size(); ++i) {
      const i64 from = sorted.order[i] & sorted.mask;
      std::memcpy(keys_out + i * key_step, bits.first + from * bits.pitch, sizeof(Raw));
      if constexpr (kPayloadBytes > 0)
        std::memcpy(payload_out + i * payload_step, payload.first + from * payload.pitch, kPayloadBytes);
    }
  }

  class InputReader {
   public:
    explicit InputReader(const PairSorter& sorter)
        : sorter_(sorter),
          input_(sorter.row_, SortRows::kInput, 1, tuning::kStreamElements),
          payload_(static_cast<const char*>(sorter.job_.payload)),
          payload_step_(sorter.job_.payload_step * i64{kPayloadBytes}) {}

    const Key* keys(Span block) {
      read(block);
      sorter_.encode(bits_, block.size(), keys_.data());
      return keys_.data();
    }

    void read(Span block) {
      first_ = block.begin;
      bits_ = static_cast<const Raw*>(input_.read({0, 1, block.begin, block.size()}));
      lookahead_.aim(bits_ + block.size(), block.size() * sizeof(Raw));
    }

    Lookahead& lookahead() { return lookahead_; }

    [[nodiscard]] Record record(Key /*key*/, i64 at) const {
      Record record;
      std::memcpy(record.bytes.data(), bits_ + (at - first_), sizeof(Raw));
      if constexpr (kPayloadBytes > 0)
        std::memcpy(record.bytes.data() + sizeof(Raw), payload_ + at * payload_step_, kPayloadBytes);
      return record;
    }

   private:
    const PairSorter& sorter_;
    Staging input_;
    const char* payload_;
    i64 payload_step_;
    const Raw* bits_ = nullptr;
    i64 first_ = 0;
    Buffer<Key> keys_{tuning::kStreamElements};
    Lookahead lookahead_;
  };

  void encode(const Raw* bits, i64 count, Key* keys) const {
    kernels_.elements<Raw>().encode(bits, count, field_.whole, keys);
    const FieldCodec<Key> field = field_;
    if (field.mask == static_cast<Raw>(~Raw{0})) return;
    for (i64 i = 0; i < count; ++i) keys[i] = keys[i] >> field.shift & field.mask;
  }

  void sort_in_cache() const {
    const Buffer<Record> records(row_.length);
    KeySorter<Key> sorter = make_worker(row_.length);
    InputReader reader(*this);
    for_each_block({0, row_.length}, [&](Span block) {
      reader.read(block);
      for (i64 at = block.begin; at < block.end; ++at) records[at] = reader.record(0, at);
    });
    finish(sorter, {0, row_.length}, records.data());
  }

  const Kernels& kernels_;
  const SortPairs& job_;
  const SortRows& row_;
  FieldCodec<Key> field_;
};

}  // namespace

void sort_pairs(const Kernels& kernels, const SortPairs& job, int threads) {
  const SortRows& row = job.row;
  const i64 most_gathered = row.key_bytes == 1 ? tuning::kMaxGatheredBytePairs : tuning::kMaxGatheredPairs;
  const bool gathers = row.length <= most_gathered && !row.in_place;
  if (row.key_bytes == 1 && !gathers) return sort_bytes(kernels, job, 0, threads);
  with_unsigned(row.key_bytes, [&]<class Raw>(Raw /*zero*/) {
    const auto sort = [&](const auto& sorter) {
      if (gathers) return sorter.sort_by_gathering();
      if constexpr (sizeof(Raw) > 1) sorter.sort_as_records(threads);
    };
    if (row.index_bytes == 0) return sort(PairSorter<Raw, 0>(kernels, job));
    if (row.index_bytes == 16) return sort(PairSorter<Raw, 16>(kernels, job));
    with_unsigned(row.index_bytes,
                  [&](auto payload) { sort(PairSorter<Raw, sizeof payload>(kernels, job)); });
  });
}

}  // namespace ts::cpu
