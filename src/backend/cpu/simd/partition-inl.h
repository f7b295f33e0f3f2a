// A two-way partition by vector compress (as in Bramas, 2017), but out of place, which makes it stable. Each
// side's keys are packed to the front of a vector, and the whole vector is stored. A side is never written
// further than the source has been read, so the spare lanes overwrite nothing that is needed. Bound by the
// stores. Included once per instruction set by highway.cpp.

template <bool kKeepsRight, class D, class KeyTag>
HWY_INLINE void store_sides(D tag, hn::Vec<D> v, KeyTag key_tag, hn::Mask<KeyTag> goes_right,
                            hn::TFromD<D>* left, hn::TFromD<D>* right, size_t rights) {
  if constexpr (hn::MaxLanes(D()) > 8) {
    hn::StoreU(hn::Compress(v, hn::Not(goes_right)), tag, left);
    if constexpr (kKeepsRight) hn::StoreU(hn::Compress(v, goes_right), tag, right + rights);
  } else {
    const size_t bits = bits_of(key_tag, goes_right);
    hn::StoreU(pack_chosen(tag, v, bits ^ ((1U << hn::MaxLanes(tag)) - 1)), tag, left);
    if constexpr (kKeepsRight) hn::StoreU(pack_chosen(tag, v, bits), tag, right + rights);
  }
}

template <class Key, bool kPayload, bool kKeepsRight>
size_t partition_pairs(Pairs<Key> from, size_t count, Key pivot, Pairs<Key> left, Pairs<Key> right) {
  const hn::ScalableTag<Key> key_tag;
  const hn::Rebind<u32, hn::ScalableTag<Key>> payload_tag;
  constexpr size_t kStep = hn::MaxLanes(key_tag);
  const auto pivots = hn::Set(key_tag, pivot);
  size_t next = 0;
  size_t rights = 0;
  for (; next + kStep <= count; next += kStep) {
    const auto keys = hn::LoadU(key_tag, from.keys + next);
    if constexpr (kLanes > 8 && kKeepsRight) {
      // Each of these stores straddles two cache lines, and is slow unless both are at hand.
      __builtin_prefetch(right.keys + rights + tuning::kPartitionPrefetch, 1);
      __builtin_prefetch(left.keys + next - rights + tuning::kPartitionPrefetch, 1);
      if constexpr (kPayload) {
        __builtin_prefetch(right.payload + rights + tuning::kPartitionPrefetch, 1);
        __builtin_prefetch(left.payload + next - rights + tuning::kPartitionPrefetch, 1);
      }
    }
    const auto goes_right = hn::Gt(keys, pivots);
    if constexpr (kPayload) {
      store_sides<kKeepsRight>(payload_tag, hn::LoadU(payload_tag, from.payload + next), key_tag, goes_right,
                               left.payload + next - rights, right.payload, rights);
    }
    store_sides<kKeepsRight>(key_tag, keys, key_tag, goes_right, left.keys + next - rights, right.keys,
                             rights);
    rights += hn::CountTrue(key_tag, goes_right);
  }
  return partition_one_by_one<Key, kPayload, kKeepsRight>(from, next, count, pivot, left, right,
                                                          next - rights);
}
