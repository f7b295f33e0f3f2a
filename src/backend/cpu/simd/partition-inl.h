// A stable two-way partition. Included once per instruction set by highway.cpp.
//
// Each side's words are packed to the front of a vector, and the whole vector is stored. A side has never been
// written further than the source has been read, so the spare lanes land on nothing that is still needed.

#if HWY_TARGET == HWY_AVX2
// One table row serves keys and payload, where each Compress would unpack its own.
struct Packings {
  alignas(32) int32_t lanes[1 << kLanes][kLanes] = {};
  constexpr Packings() {
    for (size_t chosen = 0; chosen < std::size(lanes); ++chosen) {
      for (size_t lane = 0, next = 0; lane < kLanes; ++lane) {
        if ((chosen >> lane & 1) != 0) lanes[chosen][next++] = static_cast<int32_t>(lane);
      }
    }
  }
};
constexpr Packings kPackings;

class Split {
 public:
  HWY_INLINE explicit Split(hn::Mask<Tag> goes_right) {
    u8 bits[8];
    hn::StoreMaskBits(kTag, goes_right, bits);
    rights_ = bits[0];
  }
  [[nodiscard]] HWY_INLINE Vector left(Vector v) const { return packed(v, rights_ ^ 0xff); }
  [[nodiscard]] HWY_INLINE Vector right(Vector v) const { return packed(v, rights_); }

 private:
  HWY_INLINE static Vector packed(Vector v, size_t chosen) {
    return hn::TableLookupLanes(v, hn::SetTableIndices(kTag, kPackings.lanes[chosen]));
  }
  size_t rights_;
};
#else
class Split {
 public:
  HWY_INLINE explicit Split(hn::Mask<Tag> goes_right) : goes_right_(goes_right) {}
  [[nodiscard]] HWY_INLINE Vector left(Vector v) const { return hn::Compress(v, hn::Not(goes_right_)); }
  [[nodiscard]] HWY_INLINE Vector right(Vector v) const { return hn::Compress(v, goes_right_); }

 private:
  hn::Mask<Tag> goes_right_;
};
#endif

template <bool kPayload>
size_t partition_vectors(Pairs from, size_t count, u32 pivot, Pairs left, Pairs right) {
  const Vector pivots = hn::Set(kTag, pivot);
  size_t next = 0;
  size_t rights = 0;
#pragma GCC unroll 2
  for (; next + kLanes <= count; next += kLanes) {
    const Vector keys = hn::LoadU(kTag, from.keys + next);
    const Vector payload = kPayload ? hn::LoadU(kTag, from.payload + next) : keys;
    const auto goes_right = hn::Gt(keys, pivots);
    const Split split(goes_right);
    hn::StoreU(split.left(keys), kTag, left.keys + next - rights);
    hn::StoreU(split.right(keys), kTag, right.keys + rights);
    if constexpr (kPayload) {
      hn::StoreU(split.left(payload), kTag, left.payload + next - rights);
      hn::StoreU(split.right(payload), kTag, right.payload + rights);
    }
    rights += hn::CountTrue(kTag, goes_right);
  }
  return partition_one_by_one<kPayload>(from, next, count, pivot, left, right, next - rights);
}

inline size_t partition(Pairs from, size_t count, u32 pivot, Pairs left, Pairs right) {
  return (from.payload != nullptr ? partition_vectors<true> : partition_vectors<false>)(from, count, pivot, left, right);
}
