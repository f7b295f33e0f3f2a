// The radix sort's histogram and scan (see pass.cuh), which find where each tile's elements of each digit go.
// A block counts a group of tiles and scans within it; a second kernel scans over the groups. Counts are
// integers, so the order of the atomics does not matter. Bound by shared memory's atomics.
#pragma once

#include "backend/gpu/scan/block_scan.cuh"
#include "backend/gpu/sort/radix_sort/pass.cuh"
#include "backend/gpu/sort/registers.cuh"

namespace ts::gpu::radix_sort {

inline constexpr int kMaxCountThreads = 1024;

// This thread's share, among `sharers`, of `count` keys.
template <class Element>
TS_DEVICE void count_keys(const Pass& pass, const Element* first, int count, int rank, int sharers,
                          u32* counts) {
  using Key = KeyOf<Element>;
  constexpr int kInWord = greater<int>(4 / sizeof(Element), 1);
  struct alignas(lanes::Quad) Packed {
    Key words[sizeof(lanes::Quad) / sizeof(Key)];
  };
  constexpr int kTogether = sizeof(Packed) / sizeof(Element);
  const auto digit = pass.digit.as<Key>();
  const int head = lesser(lanes::bytes_to_quad(first) / static_cast<int>(sizeof(Element)), count);
  const int packs = (count - head) / kTogether;
  const auto* const packed = reinterpret_cast<const Packed*>(first + head);
  Packed next = rank < packs ? packed[rank] : Packed{};
  TS_NO_UNROLL
  for (int pack = rank; pack < packs; pack += sharers) {
    const Packed read = next;
    if (pack + sharers < packs) next = packed[pack + sharers];
    TS_UNROLL
    for (int part = 0; part < kInWord; ++part) {
      Key keys[kTogether / kInWord];
      TS_UNROLL
      for (int i = 0; i < kTogether / kInWord; ++i)
        keys[i] = static_cast<Element>(read.words[i] >> 8 * sizeof(Element) * part);
      encode_all(digit, keys);
      TS_UNROLL
      for (const Key key : keys) lanes::atomic_add(counts + key, 1);
    }
  }
  if (rank < count - packs * kTogether)
    lanes::atomic_add(counts + digit.encode(first[rank < head ? rank : rank + packs * kTogether]), 1);
}

// One block to a group, and at least 32 of its threads to each tile.
template <class Element>
TS_KERNEL(kMaxCountThreads, 2)
count_digits(TS_ARGUMENT Pass pass, i64 first_block) {
  auto* const counts = reinterpret_cast<u32*>(lanes::shared_memory());
  const int thread = lanes::thread_index();
  const i64 row = quotient(first_block + lanes::block_index(), pass.groups);
  const auto group = static_cast<u32>(first_block + lanes::block_index() - row * pass.groups);
  for (int i = thread; i < kDigits << pass.group_bits; i += lanes::block_threads()) counts[i] = 0;
  lanes::barrier();
  lanes::follow_earlier_kernel();

  const int sharers = lanes::block_threads() >> pass.group_bits;
  const u32 first_tile = group << pass.group_bits;
  const u32 own = lesser(first_tile + thread / sharers, pass.tiles - 1);
  count_keys(
      pass,
      static_cast<const Element*>(pass.keys) + pass.rows.offsets(row).of[Pass::kKeys] + own * pass.tile_size,
      pass.length_of(first_tile + thread / sharers), thread % sharers, sharers,
      counts + thread / sharers * kDigits);
  lanes::barrier();
  if (thread >= kDigits) return;
  u32 sum = 0;
  for (u32 tile = 0; tile < lesser(1U << pass.group_bits, pass.tiles - first_tile); ++tile) {
    pass.of_tile(row, first_tile + tile)[thread] = sum;
    sum += counts[tile * kDigits + thread];
  }
  pass.of_group(row, group)[thread] = sum;
}

// A block takes this many digits of a row, and its threads share out the groups.
inline constexpr int kSummedDigits = 16;

static TS_KERNEL(kMaxCountThreads, 1) sum_groups(TS_ARGUMENT Pass pass, i64 first_block) {
  constexpr int kBlocksToRow = kDigits / kSummedDigits;
  auto* const by_thread = reinterpret_cast<u32*>(lanes::shared_memory());
  const int thread = lanes::thread_index();
  const i64 block = first_block + lanes::block_index();
  const u32 each = ceil_div(pass.groups, lanes::block_threads() / kSummedDigits);
  const u32 begin = lesser(thread / kSummedDigits * each, pass.groups);
  const u32 end = lesser(begin + each, pass.groups);
  u32* const counts =
      pass.of_group(block / kBlocksToRow, 0) + block % kBlocksToRow * kSummedDigits + thread % kSummedDigits;
  lanes::follow_earlier_kernel();

  u32 sum = 0;
  // Reads several groups before it uses any.
  const auto add_groups = [&](auto before_each) {
    constexpr u32 kAtOnce = 8;
    for (u32 first = begin; first < end; first += kAtOnce) {
      u32 read[kAtOnce];
      TS_UNROLL
      for (u32 i = 0; i < kAtOnce; ++i) read[i] = first + i < end ? counts[(first + i) * kDigits] : 0;
      TS_UNROLL
      for (u32 i = 0; i < kAtOnce; sum += read[i++]) {
        if (first + i < end) before_each(counts[(first + i) * kDigits]);
      }
    }
  };
  add_groups([](u32& /*count*/) {});
  by_thread[thread] = sum;
  lanes::barrier();
  sum = 0;
  for (int earlier = thread - kSummedDigits; earlier >= 0; earlier -= kSummedDigits)
    sum += by_thread[earlier];
  add_groups([&](u32& count) { count = sum; });
  if (thread + kSummedDigits >= lanes::block_threads()) counts[pass.groups * kDigits] = sum;
}

}  // namespace ts::gpu::radix_sort
