// An element is ambiguous if its key does not determine its bits: the two zeros, NaNs, and the non-zero bytes
// of a bool. Values are decoded from sorted keys, so these are set aside and then put back, in input order.
#pragma once

#include "backend/cpu/simd/kernels.h"

namespace ts::cpu {

template <class Raw>
class AmbiguousElements {
  using Key = KeyOf<Raw>;

 public:
  AmbiguousElements(const Kernels& kernels, const KeyCodec<Key>& codec)
      : kernels_(kernels.elements<Raw>()),
        codec_(codec),
        zero_key_(codec.float_sign != 0 ? codec.encode(0) : codec.collapsed_key) {}

  // Calls keep(i) for each ambiguous one among `count` elements.
  template <class Keep>
  void find(const Raw* elements, size_t count, Keep keep) const {
    for (size_t i = 0;
         (i = kernels_.find_key(elements, i, count, codec_, zero_key_, codec_.collapsed_key)) < count; ++i) {
      keep(i);
    }
  }

  // Puts them back into one sorted row. They must come in input order.
  class Restorer {
   public:
    Restorer(const AmbiguousElements& ambiguous, Raw* row, i64 step, i64 length)
        : ambiguous_(ambiguous), row_(row), step_(step), length_(length) {}

    void put(Raw bits) {
      const Key key = ambiguous_.codec_.encode(bits);
      i64& next = next_[key == ambiguous_.zero_key_ ? 0 : 1];
      if (next < 0) next = first_place(key);
      // There is always room, unless another thread has changed the input since it was sorted.
      if (next < length_) row_[next++ * step_] = bits;
    }

   private:
    [[nodiscard]] i64 first_place(Key key) const {
      i64 low = 0;
      for (i64 high = length_; low < high;) {
        const i64 middle = low + (high - low) / 2;
        ambiguous_.codec_.encode(row_[middle * step_]) < key ? low = middle + 1 : high = middle;
      }
      return low;
    }

    const AmbiguousElements& ambiguous_;
    Raw* row_;
    i64 step_;
    i64 length_;
    i64 next_[2] = {-1, -1};  // Where the next zero goes, and the next of the others.
  };

 private:
  const ElementKernels<Raw>& kernels_;
  KeyCodec<Key> codec_;
  Key zero_key_;
};

}  // namespace ts::cpu
