// The loops of top-k and searching. Included by loops-inl.h, once per instruction set.

constexpr size_t kLine = tuning::kMaxLanes;

// Calls `visit(lane, element)`.
template <class Raw, class Visit>
void for_each_in_lines(const Raw* elements, size_t lines, Visit visit) {
  for (size_t line = 0; line < lines; ++line, elements += kLine) {
    prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(elements) +
                                           tuning::kMinimaPrefetchBytes));
#pragma GCC unroll 1
    for (size_t lane = 0; lane < kLine; ++lane) visit(lane, elements[lane]);
  }
}

template <class Raw, class Key, class Encode>
void least_in_lanes(const Raw* __restrict elements, size_t lines, Encode encode, Key* __restrict least) {
  Key lows[kLine];
  for (Key& low : lows) low = ~Key{0};
  for_each_in_lines(elements, lines,
                    [&](size_t lane, Raw bits) { lows[lane] = lesser(lows[lane], encode(bits)); });
  for (size_t lane = 0; lane < kLine; ++lane) least[lane] = lows[lane];
}

// The least key is that of the unsigned minimum, unsigned maximum or signed maximum of the floats' bits, so
// only those are encoded. Returns false if there is a NaN.
template <class Raw, class Key>
bool least_floats_in_lanes(const Raw* __restrict elements, size_t lines, const KeyCodec<Key>& codec,
                           Key* __restrict least) {
  using Signed = std::make_signed_t<Raw>;
  Raw lows[kLine];
  Raw highs[kLine];
  Signed signed_highs[kLine];
  for (size_t lane = 0; lane < kLine; ++lane)
    signed_highs[lane] = static_cast<Signed>(lows[lane] = highs[lane] = elements[lane]);
  for_each_in_lines(elements, lines, [&](size_t lane, Raw bits) {
    lows[lane] = lesser(lows[lane], bits);
    highs[lane] = greater(highs[lane], bits);
    signed_highs[lane] = greater(signed_highs[lane], static_cast<Signed>(bits));
  });
  Key largest = 0;
#pragma GCC unroll 1
  for (size_t lane = 0; lane < kLine; ++lane) {
    const Key high = highs[lane];
    const Key signed_high = static_cast<Raw>(signed_highs[lane]);
    least[lane] = lesser(codec.encode_uncollapsed(lows[lane]),
                         lesser(codec.encode_uncollapsed(high), codec.encode_uncollapsed(signed_high)));
    largest = greater(largest, greater<Key>(high & codec.magnitude_mask, signed_high & codec.magnitude_mask));
  }
  return !codec.collapses(largest);
}

template <class Raw>
void minima(const Raw* elements, size_t lines, size_t depth, const KeyCodec<KeyOf<Raw>>& shared_codec,
            KeyOf<Raw>* least) {
  using Key = KeyOf<Raw>;
  const auto codec = shared_codec;
  const bool has_extremes = codec.is_float() && depth >= tuning::kMinDepthForExtremes;
  for (size_t line = 0; line < lines; line += depth, elements += depth * kLine, least += kLine) {
    const size_t count = lesser(depth, lines - line);
    if (codec.only_flips()) {
      least_in_lanes(elements, count, [&](Key bits) { return bits ^ codec.positive_flip; }, least);
    } else if (!has_extremes || !least_floats_in_lanes(elements, count, codec, least)) {
      least_in_lanes(elements, count, [&](Key bits) { return codec.encode(bits); }, least);
    }
  }
}

template <class Key>
size_t find_at_most(const Key* keys, size_t begin, size_t end, Key limit) {
  return find_first(begin, end, [=](size_t i) { return keys[i] <= limit; });
}

template <class Key>
size_t find_copy(const Key* keys, size_t count, Key key, i64& earlier) {
  size_t at = 0;
  const auto skip_blocks = [&](auto known_size) {
    constexpr size_t kSize = known_size;
    for (; at + kSize <= count; at += kSize) {
      Key copies = 0;
#pragma GCC unroll 1
      for (size_t i = 0; i < kSize; ++i) copies += keys[at + i] == key ? 1 : 0;
      if (static_cast<i64>(copies) > earlier) break;
      earlier -= static_cast<i64>(copies);
    }
  };
  skip_blocks(std::integral_constant<size_t, 16 * kLine>());
  skip_blocks(std::integral_constant<size_t, 2 * kLine>());
  while (at < count && (keys[at] != key || earlier-- > 0)) ++at;
  return at;
}

// The k-th least of kCount keys.
template <size_t kCount, class Key>
Key kth_by_rank(const Key* keys, size_t k) {
  Key ranks[kCount] = {};
  for (size_t other = 0; other < kCount; ++other) {
#pragma GCC unroll 1
    for (size_t i = 0; i < kCount; ++i) ranks[i] += keys[other] <= keys[i] ? 1 : 0;
  }
  Key kth = ~Key{0};
#pragma GCC unroll 1
  for (size_t i = 0; i < kCount; ++i)
    kth = lesser<Key>(kth, keys[i] | (Key{0} - Key{ranks[i] < static_cast<Key>(k)}));
  return kth;
}

// Some key in [low, high), or else the middle of that range. The `seed` varies the choice.
template <class Key>
Key key_between(const Key* keys, size_t count, size_t seed, Key low, Key high) {
  for (size_t i = (static_cast<u32>(seed * 0x9e3779b9) * u64{count}) >> 32; i < count; ++i) {
    if (keys[i] - low < high - low) return keys[i];
  }
  return low + (high - low) / 2;
}

// Bisects the range of values that holds the k-th key, and each time shrinks it to keys that occur.
template <class Key>
Key limit_for(const Key* keys, size_t count, size_t k, size_t slack) {
  if (count == tuning::kMaxLanes) return kth_by_rank<tuning::kMaxLanes>(keys, k);
  if (count == tuning::kMaxRankedMinima) return kth_by_rank<tuning::kMaxRankedMinima>(keys, k);
  auto [low, high] = range(keys, count);
  bool takes_key = false;
  for (size_t before = 0, within = count, round = 0; low < high && within > k + slack; ++round) {
    const size_t open = within - before;
    const Key middle = takes_key ? key_between(keys, count, open, low, high) : low + (high - low) / 2;
    Key below = 0;
    Key last_below = 0;
    Key first_above = ~Key{0};
    for (size_t i = 0; i < count; ++i) {
      const Key is_below = Key{0} - Key{keys[i] <= middle};
      below -= is_below;
      last_below = greater<Key>(last_below, keys[i] & is_below);
      first_above = lesser<Key>(first_above, keys[i] | is_below);
    }
    if (below < k) {
      low = first_above;
      before = below;
    } else {
      high = last_below;
      within = below;
    }
    // On skewed keys, halving the range may rule out only a few. A key is then the better pivot.
    takes_key = !takes_key && round >= tuning::kMinBisections && 8 * (within - before) > 7 * open;
  }
  return high;
}

// With a step that it knows, the compiler reads whole vectors and shuffles them.
template <class Raw>
void pack_strided(const Raw* __restrict elements, i64 step, size_t count, Raw* __restrict dense) {
  const auto pack = [&](auto known_step) {
    for (size_t i = 0; i < count; ++i) dense[i] = elements[static_cast<i64>(i) * known_step];
  };
  if constexpr (sizeof(Raw) == 4) {
    if (step == 2) return pack(std::integral_constant<i64, 2>());
    if (step == 3) return pack(std::integral_constant<i64, 3>());
  }
  pack(step);
}

template <class Place, class Raw, class Encode, class Key = KeyOf<Raw>>
void halve_ranges(const Raw* sorted, i64 step, i64 length, Encode encode, const Key* __restrict keys,
                  size_t count, bool right, i64* __restrict out) {
  const auto step_past = [&](Key key, size_t i, i64 half) {
    return static_cast<Place>(half) & -static_cast<Place>((key < keys[i]) | ((key == keys[i]) & right));
  };
  Place places[tuning::kSearchBatch];
  Key probed[tuning::kSearchBatch];
  i64 half = (length + 1) / 2;
  const Key middle = length > 0 ? encode(sorted[(half - 1) * step]) : 0;
  for (size_t i = 0; i < count; ++i) places[i] = step_past(middle, i, half);
  // Each answer lies in [place, place + length].
  while ((length -= half) > 0) {
    half = (length + 1) / 2;
    const Raw* const first = sorted + (half - 1) * step;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i)
      probed[i] = loaded_as_scalar<Key>(first[static_cast<i64>(places[i]) * step]);
    for (size_t i = 0; i < count; ++i) places[i] += step_past(encode(probed[i]), i, half);
  }
  for (size_t i = 0; i < count; ++i) out[i] = static_cast<i64>(places[i]);
}

template <class Raw, class Key = KeyOf<Raw>>
void search(const Raw* sorted, i64 step, i64 length, const KeyCodec<Key>& codec, const Key* keys,
            size_t count, bool right, i64* places) {
  // Positions that are as wide as the keys need no conversion between lane widths.
  using Place = Key;
  const auto encode = [codec](Key bits) { return codec.encode(bits); };
  const auto flip = [mask = codec.positive_flip](Key bits) { return bits ^ mask; };
  if (static_cast<u64>(length) > ~Place{0})
    return halve_ranges<u64>(sorted, step, length, encode, keys, count, right, places);
  codec.only_flips() ? halve_ranges<Place>(sorted, step, length, flip, keys, count, right, places)
                     : halve_ranges<Place>(sorted, step, length, encode, keys, count, right, places);
}
