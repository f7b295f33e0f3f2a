// Set membership. Keys of a narrow range go into a table with a bit for each. Others go into a hash table
// with linear probing; if keys collide so that a probe would be long, a binary search takes over. Bound by
// cache misses, which a block of lookups overlaps.
#include <bit>
#include <vector>

#include "backend/cpu/primitives.h"
#include "backend/cpu/sort/key_sorter.h"

namespace ts::cpu {
namespace {

// A bit table may have this many bits for each value, as a hash table would; or else fit the cache.
constexpr u64 kBitsPerValue = 256;
constexpr u64 kCachedBits = 1 << 22;
constexpr size_t kMaxProbes = 128;
constexpr i64 kPrefetchDistance = 16;

// The keys of those values that an element could equal.
template <class Key>
std::vector<Key> keys_of_values(const FindMembers& job) {
  const NumberFormat& from = job.value_format;
  const bool converts = from.bits != job.format.bits || from.fraction_bits != job.format.fraction_bits ||
                        from.is_signed != job.format.is_signed || from.is_bool != job.format.is_bool;
  std::vector<Key> keys;
  keys.reserve(job.value_count);
  for (i64 i = 0; i < job.value_count; ++i) {
    Truncated own = {read_element(job.values, i * job.values_step, from.bits / 8), 0};
    if (converts) {
      const Unpacked value = from.unpack(own.bits);
      own = value.is_nan && !job.format.is_float() ? Truncated{0, 1} : job.format.truncate(value);
    }
    if (own.error == 0) keys.push_back(static_cast<Key>(job.codec.encode(own.bits)));
  }
  return keys;
}

// Calls `look_up(keys, count, answers)` for each block of the input.
template <class Raw, class LookUp>
void answer_all(const Invocation& call, const FindMembers& job, LookUp look_up) {
  using Key = KeyOf<Raw>;
  const Offsets step = job.layout.fastest().stride;
  const ElementKernels<Raw>& kernels = call.kernels.elements<Raw>();
  parallel_spans(call.threads, job.count, tuning::kLightTaskElements, [&](i64 begin, i64 end) {
    Raw packed[tuning::kBlockElements];
    Key keys[tuning::kBlockElements];
    u8 answers[tuning::kBlockElements];
    for_each_run(job.layout, begin, end, [&](Offsets start, i64 /*first*/, i64 count) {
      for_each_block({0, count}, [&](Span block) {
        const auto at = [&](int operand) { return start.of[operand] + block.begin * step.of[operand]; };
        const Raw* const input = static_cast<const Raw*>(job.input) + at(FindMembers::kInput);
        const bool is_dense = step.of[FindMembers::kInput] == 1;
        if (!is_dense) kernels.pack_strided(input, step.of[FindMembers::kInput], block.size(), packed);
        kernels.encode(is_dense ? input : packed, block.size(), job.codec.as<Key>(), keys);
        u8* const out = job.out + at(FindMembers::kOut);
        if (step.of[FindMembers::kOut] == 1) return look_up(keys, block.size(), out);
        look_up(keys, block.size(), answers);
        for (i64 i = 0; i < block.size(); ++i) out[i * step.of[FindMembers::kOut]] = answers[i];
      });
    });
  });
}

template <class Raw, class Key>
void use_bit_table(const Invocation& call, const FindMembers& job, const std::vector<Key>& values,
                   Range<Key> range) {
  // The bit after the range stays clear, and answers for all keys outside.
  const Key outside = range.high - range.low + 1;
  std::vector<u64> bits(outside / 64 + 1);
  for (const Key key : values) bits[(key - range.low) / 64] |= u64{1} << (key - range.low) % 64;
  answer_all<Raw>(
      call, job,
      [low = range.low, outside, words = bits.data()](const Key* keys, i64 count, u8* __restrict answers) {
        for (i64 i = 0; i < count; ++i) {
          const Key bit = lesser<Key>(keys[i] - low, outside);
          answers[i] = words[bit / 64] >> bit % 64 & 1;
        }
      });
}

// Returns false, with nothing written, if too many keys collide.
template <class Raw, class Key>
bool use_hash_table(const Invocation& call, const FindMembers& job, const std::vector<Key>& values) {
  // At most a third full. The first value marks an empty slot, so it is not stored.
  const int bits = index_bits(3 * values.size());
  const Key empty = values[0];
  const size_t slots = (size_t{1} << bits) + kMaxProbes;
  const Buffer<Key> memory(slots);
  Key* const table = memory.data();
  std::fill_n(table, slots, empty);
  const auto home = [=](u64 key) { return table + ((key ^ key >> 32) * 0x9e3779b97f4a7c15 >> (64 - bits)); };
  for (size_t i = 0; i < values.size(); ++i) {
    prefetch<Use::kWrite>(home(values[lesser<size_t>(i + kPrefetchDistance, values.size() - 1)]));
    Key* const first = home(values[i]);
    Key* const slot =
        std::find_if(first, first + kMaxProbes, [&](Key own) { return own == empty || own == values[i]; });
    if (slot == first + kMaxProbes) return false;
    if (values[i] != empty) *slot = values[i];
  }
  // A search for an absent key goes on to the end of its run of full slots.
  size_t run = 0;
  for (size_t i = 0; i < slots && run < kMaxProbes; ++i) run = table[i] != empty ? run + 1 : 0;
  if (run == kMaxProbes) return false;

  answer_all<Raw>(call, job, [=](const Key* keys, i64 count, u8* __restrict answers) {
    // Most keys are settled by two slots, without a branch. The others are listed.
    u16 unsettled[tuning::kBlockElements];
    i64 listed = 0;
    for (i64 i = 0; i < count; ++i) {
      prefetch(home(keys[lesser(i + kPrefetchDistance, count - 1)]));
      const Key* const slot = home(keys[i]);
      const bool is_found = (slot[0] == keys[i]) | (slot[1] == keys[i]) | (keys[i] == empty);
      answers[i] = is_found ? 1 : 0;
      unsettled[listed] = static_cast<u16>(i);
      listed += !is_found & (slot[0] != empty) & (slot[1] != empty);
    }
    for (const u16 i : std::span(unsettled, listed)) {
      const Key* slot = home(keys[i]) + 2;
      while (*slot != empty && *slot != keys[i]) ++slot;
      answers[i] = *slot == keys[i] ? 1 : 0;
    }
  });
  return true;
}

template <class Raw, class Key>
void use_binary_search(const Invocation& call, const FindMembers& job, std::vector<Key>& values) {
  std::ranges::sort(values);
  answer_all<Raw>(call, job, [&](const Key* keys, i64 count, u8* answers) {
    for (i64 i = 0; i < count; ++i) answers[i] = std::ranges::binary_search(values, keys[i]) ? 1 : 0;
  });
}

template <class Raw>
void find_members_of(const Invocation& call, const FindMembers& job) {
  using Key = KeyOf<Raw>;
  std::vector<Key> values = keys_of_values<Key>(job);
  if (values.empty()) return use_bit_table<Raw>(call, job, values, Range<Key>{0, 0});
  const Range<Key> range = call.kernels.keys<Key>().range(values.data(), values.size());
  const u64 affordable =
      greater(kBitsPerValue * values.size(), lesser(kCachedBits, kBitsPerValue * job.count));
  if (range.high - range.low < lesser<u64>(affordable, kAnyKey<Key>.high) && !call.forces("hash_table")) {
    call.report_method("bit_table");
    return use_bit_table<Raw>(call, job, values, range);
  }
  if (use_hash_table<Raw>(call, job, values)) return;
  call.report_fallback("binary_search");
  use_binary_search<Raw>(call, job, values);
}

}  // namespace

void CpuPrimitives::find_members(const FindMembers& job, const Queue& queue) {
  const Invocation call("find_members", kernels_, queue);
  if (!call.start("hash_table")) return;
  with_unsigned(job.format.bits / 8, [&](auto raw) { find_members_of<decltype(raw)>(call, job); });
}

}  // namespace ts::cpu
