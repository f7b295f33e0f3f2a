// Work on one thread's registers: encoding keys, and sorting networks.
#pragma once

#include "backend/gpu/lanes/lanes.cuh"
#include "core/ordered_key.h"
#include "core/sorting_network.h"

namespace ts::gpu {

template <class Codec, class Key, int kCount>
TS_DEVICE void encode_all(const Codec& codec, Key (&keys)[kCount]) {
  TS_UNROLL
  for (int i = 0; i < kCount; ++i) keys[i] = codec.encode(keys[i]);
}

// Skips the steps that do nothing to integers, or to whole keys.
template <class Key, int kCount>
TS_DEVICE void encode_all(const FieldCodec<Key>& codec, Key (&keys)[kCount]) {
  if (codec.whole.only_flips()) {
    TS_UNROLL
    for (int i = 0; i < kCount; ++i) keys[i] ^= codec.whole.positive_flip;
  } else {
    encode_all(codec.whole, keys);
  }
  if (codec.mask == ~Key{0}) return;
  TS_UNROLL
  for (int i = 0; i < kCount; ++i) keys[i] = keys[i] >> codec.shift & codec.mask;
}

template <class Word>
TS_DEVICE void order(Word& low, Word& high) {
  const Word least = lesser(low, high);
  high = greater(low, high);
  low = least;
}

template <class Plan, class Word, int... kSteps>
TS_DEVICE void run_steps(Word* words, std::integer_sequence<int, kSteps...> /*steps*/) {
  (order(words[kLowWire<Plan, kSteps>], words[kHighWire<Plan, kSteps>]), ...);
}

template <class Plan, class Word>
TS_DEVICE void run_network(Word* words) {
  run_steps<Plan>(words, std::make_integer_sequence<int, kComparators<Plan>>{});
}

}  // namespace ts::gpu
