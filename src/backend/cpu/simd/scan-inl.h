// Float sums in the order of core/scan_rule.h, which is the same for every width of vector. Included by
// loops-inl.h, once per instruction set, after `kVectorBytes` is defined.

template <class Float>
class FloatScan {
  using Vector [[gnu::vector_size(kVectorBytes)]] = Float;
  static constexpr int kLanes = kVectorBytes / sizeof(Float);
  using Lanes = std::make_integer_sequence<int, kLanes>;
  // Enough to hide the latency of additions, and few enough to stay in 16 registers.
  static constexpr int kVectors = 8;
  static constexpr Float kIdentity = -Float{0};

 public:
  static void along_row(const Float* input, Float* out, size_t count, bool exclusive,
                        BlockTotals<Float>& earlier) {
    size_t done = 0;
    const auto take = [&]<int kCount>() {
      for (; count - done >= size_t{kCount} * kLanes; done += size_t{kCount} * kLanes)
        scan_block<kCount>(input + done, out == nullptr ? nullptr : out + done, exclusive, earlier);
    };
    take.template operator()<kVectors>();
    take.template operator()<1>();
    if (done == count) return;
    Float padded[kLanes] = {};
    for (size_t i = 0; i < kLanes - 1; ++i) padded[i] = input[lesser(done + i, count - 1)];
    scan_block<1>(padded, padded, exclusive, earlier);
    for (size_t i = kLanes - 1; out != nullptr && i-- > 0;) out[lesser(done + i, count - 1)] = padded[i];
  }

  static void across_rows(const ScanColumns<Float>& columns, size_t rows) {
    size_t row = 0;
    for (; row + kLanes <= rows; row += kLanes) scan_columns<Vector>(columns, row);
    for (; row < rows; ++row) scan_columns<Float>(columns, row);
  }

 private:
  template <class T>
  TS_HOST_DEVICE static T load(const Float* from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
  }
  template <class T>
  TS_HOST_DEVICE static void store(Float* to, T value) {
    std::memcpy(to, &value, sizeof value);
  }
  // Subtracting +0.0 keeps the sign of a zero.
  template <class T>
  TS_HOST_DEVICE static T all(Float value) {
    return value - T{};
  }
  template <class T>
  TS_HOST_DEVICE static T with_one_nan(T sums) {
    return sums == sums ? sums : all<T>(same_bits<Float>(FloatSum<Float>::kNan));
  }

  // One level of the network: each lane in a right half gains the last of its left half.
  template <int kHalf, int... kLane>
  TS_HOST_DEVICE static Vector scan_lanes(Vector sums, std::integer_sequence<int, kLane...> lanes) {
    if constexpr (kHalf < kLanes) {
      const Vector lefts = __builtin_shufflevector(sums, sums, ((kLane & ~(2 * kHalf - 1)) + kHalf - 1)...);
      const Vector added = lefts + sums;
      return scan_lanes<2 * kHalf>(
          __builtin_shufflevector(sums, added, (kLane + ((kLane & kHalf) != 0 ? kLanes : 0))...), lanes);
    }
    return sums;
  }

  template <int... kLane>
  TS_HOST_DEVICE static Vector last_in_all(Vector sums, std::integer_sequence<int, kLane...> /*lanes*/) {
    return __builtin_shufflevector(sums, sums, (kLane * 0 + kLanes - 1)...);
  }

  template <int... kLane>
  TS_HOST_DEVICE static Vector shifted_in(Vector before, Vector sums,
                                          std::integer_sequence<int, kLane...> /*lanes*/) {
    return __builtin_shufflevector(before, sums, (kLane + kLanes - 1)...);
  }

  template <int kCount>
  TS_HOST_DEVICE static void scan_block(const Float* input, Float* out, bool exclusive,
                                        BlockTotals<Float>& earlier) {
    constexpr int kLevels = index_bits(kCount);
    Vector sums[kCount];
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) {
      // The hardware's own prefetch stops at the end of each small page.
      if (kCount > 1 && i * kVectorBytes % 64 == 0)
        __builtin_prefetch(input + i * kLanes + tuning::kScanPrefetchBytes / sizeof(Float), 0, 2);
      sums[i] = scan_lanes<1>(load<Vector>(input + i * kLanes), Lanes{});
    }
#pragma GCC unroll 3
    for (int level = 0; level < kLevels; ++level) {
#pragma GCC unroll 8
      for (int i = 0; i < kCount; ++i) {
        if ((i >> level & 1) != 0) sums[i] += last_in_all(sums[(i >> level << level) - 1], Lanes{});
      }
    }
    const Float total = sums[kCount - 1][kLanes - 1];
    if (out != nullptr) {
      if (exclusive) {
#pragma GCC unroll 8
        for (int i = kCount - 1; i >= 0; --i)
          sums[i] = shifted_in(i > 0 ? sums[i - 1] : all<Vector>(kIdentity), sums[i], Lanes{});
      }
      for (int block = earlier.depth; block-- > 0;) {
        const auto addend = all<Vector>(earlier.totals[block]);
#pragma GCC unroll 8
        for (Vector& sum : sums) sum += addend;
      }
#pragma GCC unroll 8
      for (int i = 0; i < kCount; ++i) store(out + i * kLanes, sums[i]);
      // A NaN in any result leaves the last one NaN or infinite.
      if (!std::isfinite(sums[kCount - 1][kLanes - 1])) [[unlikely]] {
        for (int i = 0; i < kCount; ++i)
          store(out + i * kLanes, with_one_nan(load<Vector>(out + i * kLanes)));
      }
    }
    earlier.push(total, size_t{kCount} * kLanes);
  }

  template <class T>
  TS_HOST_DEVICE static void scan_columns(const ScanColumns<Float>& columns, size_t row) {
    static_assert(ScanColumns<Float>::kCount == 4);
    const T first = load<T>(columns.input[0] + row);
    const T second = first + load<T>(columns.input[1] + row);
    const T third = load<T>(columns.input[2] + row);
    T total = second + (third + load<T>(columns.input[3] + row));
    T sums[] = {first, second, second + third, total};
    if (columns.exclusive) sums[3] = sums[2], sums[2] = second, sums[1] = first, sums[0] = all<T>(kIdentity);
    Float* const totals = columns.totals + row;
    for (int block = columns.depth; block-- > 0;) {
      const T addend = load<T>(totals + block * columns.pitch);
#pragma GCC unroll 4
      for (T& sum : sums) sum += addend;
      if (block >= columns.merged_depth) total += addend;
    }
    store(totals + columns.merged_depth * columns.pitch, total);
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) store(columns.out[i] + row, with_one_nan(sums[i]));
  }
};
