// sort_keys and sort_pairs, and with them the GPU's path for long rows.
#include <numeric>

#include "backend/gpu/sort/sample_positions.h"
#include "conformance/conformance.h"

namespace test {
namespace {

constexpr int kPayloadBytes[] = {0, 1, 2, 4, 8, 16};

struct PairsCase {
  KeyType type = kU32;
  ts::Shape shape;
  int payload_bytes = 4;  // 0 for sort_keys.
  const Distribution* distribution = &test::distribution("usual");
  std::vector<Bits> elements = {};
  ts::KeyOptions options = {};
  bool strided = false;
  bool in_place = false;
  bool from_host = false;
  std::optional<std::int64_t> count = std::nullopt;  // A bad one is expected to be clamped.
};

// As the documentation defines it.
Bits ordered_key(const KeyType& type, Bits bits, const ts::KeyOptions& options) {
  const auto directed = [&](Bits key) { return options.descending ? key ^ type.ones() : key; };
  if (type.dtype == ts::boolean) return directed(bits != 0 ? 1 : 0);
  if (!type.is_float()) return directed(type.dtype.code == TS_CODE_INT ? bits ^ type.sign() : bits);
  if (options.nan != ts::Nan::total) {
    if (std::isnan(type.value(bits)))
      return options.nan == ts::Nan::last ? type.ones() : directed(type.ones());
    if (bits == type.sign()) bits = 0;
  }
  return directed(bits ^ ((bits & type.sign()) != 0 ? type.ones() : type.sign()));
}

std::vector<std::int64_t> expected_order(const PairsCase& c, const std::vector<Bits>& keys) {
  const int end_bit = c.options.end_bit == ts::all_bits ? c.type.dtype.bits : c.options.end_bit;
  Bits mask = 0;
  for (int bit = c.options.begin_bit; bit < end_bit; ++bit) mask |= Bits{1} << bit;
  std::vector<std::pair<Bits, std::int64_t>> ranked(keys.size());
  for (std::int64_t i = 0; i < std::ssize(keys); ++i)
    ranked[i] = {ordered_key(c.type, keys[i], c.options) & mask, i};
  std::ranges::sort(ranked);
  std::vector<std::int64_t> order(keys.size());
  std::ranges::transform(ranked, order.begin(), [](const auto& entry) { return entry.second; });
  return order;
}

class Pairs : public Conformance {
 protected:
  PairsCase any_options(PairsCase c) {
    c.payload_bytes = kPayloadBytes[random_() % std::size(kPayloadBytes)];
    c.options.descending = random_() % 2 == 0;
    c.options.nan = static_cast<ts::Nan>(random_() % 3);
    c.in_place = random_() % 3 == 0;
    return c;
  }

  testing::AssertionResult check(const PairsCase& c) {
    const std::int64_t count = count_of(c.shape);
    const ts::DType payload_type{TS_CODE_OPAQUE, static_cast<std::uint8_t>(8 * std::max(c.payload_bytes, 1))};
    const auto make = [&](ts::DType dtype, bool is_input) {
      ts::Shape shape = c.shape;
      if (!is_input && (!c.strided || random_() % 2 == 0)) shape = {count};
      if (c.strided) std::ranges::shuffle(shape, random_);
      return Array(dtype, shape,
                   c.strided ? random_strides(shape, random_, is_input && !c.in_place) : ts::Shape{});
    };
    std::vector<Array> arrays = {make(c.type.dtype, true), make(payload_type, true),
                                 make(c.type.dtype, false), make(payload_type, false)};
    if (count > 0)
      arrays[0].fill(c.elements.empty() ? c.distribution->draw(c.type, count, random_) : c.elements);
    const Bits payload_mask = ~Bits{0} >> (64 - std::min<int>(payload_type.bits, 64));
    for (std::int64_t i = 0; i < count; ++i) arrays[1].set(i, random_() & payload_mask);

    const int out = c.in_place ? 0 : 2;
    std::vector<Array> expected = arrays;
    std::vector<Bits> keys = arrays[0].elements();
    keys.resize(std::clamp<std::int64_t>(c.count.value_or(count), 0, count));
    const std::vector<std::int64_t> order = expected_order(c, keys);
    for (int operand = 0; operand < (c.payload_bytes > 0 ? 2 : 1); ++operand) {
      for (std::int64_t i = 0; i < std::ssize(order); ++i)
        expected[out + operand].set(i, arrays[operand].get(order[i]));
    }
    if (c.count) {
      Array& number =
          arrays.emplace_back(*c.count < 0 || one_in(2) ? ts::i64 : ts::u32, ts::Shape(random_() % 2, 1));
      number.set(0, *c.count);
      expected.push_back(number);
    }
    return computes(arrays, expected, c.from_host,
                    [&](const Views& views) {
                      ts::KeyOptions options = c.options;
                      if (c.count) options.count = views[4];
                      c.payload_bytes == 0
                          ? ts::sort_keys(views[0], views[out], options, context_)
                          : ts::sort_pairs(views[0], views[1], views[out], views[out + 1], options, context_);
                    })
           << " (" << c.type.name << " " << testing::PrintToString(c.shape) << ", " << c.distribution->name
           << ", payload " << c.payload_bytes << ", bits " << c.options.begin_bit << " to "
           << c.options.end_bit << ", descending " << c.options.descending << ", strided " << c.strided
           << ", in place " << c.in_place << ", count " << c.count.value_or(-1) << ")";
  }
};
ON_EVERY_BACKEND(Pairs);

TEST_P(Pairs, DifferentialPairs) {
  for_each_case([&](Draw& draw) {
    PairsCase c =
        any_options({.type = draw.type(), .shape = draw.tensor().shape, .distribution = &draw.data()});
    if (draw.one_in(2)) {
      c.options.end_bit = static_cast<int>(draw.below(c.type.dtype.bits + 1));
      c.options.begin_bit = static_cast<int>(draw.below(c.options.end_bit + 1));
    }
    c.strided = draw.one_in(3);
    c.from_host = draw.one_in(6);
    return check(c);
  });
}

// The rest of a result is specified only in place. Otherwise these rely on its staying as it is where it has
// a single stride.
TEST_P(Pairs, DifferentialCounts) {
  for_each_case([&](Draw& draw) {
    PairsCase c =
        any_options({.type = draw.type(), .shape = draw.tensor().shape, .distribution = &draw.data()});
    // With a count, the keys must fit one binding.
    if (has_small_bindings() && count_of(c.shape) > 4000) c.shape = {4000};
    c.count = draw.below(count_of(c.shape) + 1);
    if (draw.one_in(4)) c.options.begin_bit = static_cast<int>(draw.below(c.type.dtype.bits + 1));
    c.strided = c.in_place && draw.one_in(2);
    c.from_host = draw.one_in(6);
    return check(c);
  });
}

// The buffers need two passes or levels, and the counts need none, one or both.
TEST_P(Pairs, CountsOverSeveralLevels) {
  if (is_emulated()) configure_emulator({.shared_bytes = 16 << 10});
  const std::int64_t length = is_emulated()                                 ? 40'000
                              : is_slow() || device().type == TS_DEVICE_CPU ? 600'000
                                                                            : 9'000'000;
  for (const KeyType& type : {kF32, kU64, kOnePerWidth[1]}) {
    for (const std::int64_t count :
         std::vector<std::int64_t>{0, 1, 991, 1025, 4097, length / 100, length / 8, length - 1}) {
      if (is_slow() && count > 100'000 && type.dtype != ts::f32) continue;
      const char* data = one_in(2) ? "usual" : one_in(2) ? "16 values" : "clustered";
      ASSERT_TRUE(check(any_options(
          {.type = type, .shape = {length}, .distribution = &distribution(data), .count = count})));
    }
  }
}

TEST_P(Pairs, ABadCountIsRefusedFlaggedOrClamped) {
  for (const std::int64_t count : {-1, 11}) {
    std::vector<Array> arrays = {{ts::u32, {10}}, {ts::u32, {10}}, {ts::i64, {}}, {ts::i64, {2}}};
    arrays[2].set(0, count);
    EXPECT_TRUE(writes(arrays, std::vector(arrays), device(), [&](const Views& v) {
      const auto with = [&](const ts::View& number) {
        return [=, this] { ts::sort_keys(v[0], v[1], {.count = number}, context_); };
      };
      EXPECT_TRUE(refuses(TS_ERROR_VALUE, "but keys has 10 elements; use 0 to 10", with(v[2])));
      EXPECT_TRUE(refuses(TS_ERROR_VALUE, "it must hold one integer", with(v[3])));
    }));
  }
  if (device().type == TS_DEVICE_CPU) return;
  const DeviceMemory status(device(), 4);
  for (const std::int64_t count : {std::int64_t{-5}, std::int64_t{5001}, std::int64_t{UINT32_MAX}}) {
    context_.check = false;
    context_.status = count == 5001 ? status.data() : nullptr;
    EXPECT_TRUE(check({.shape = {5000}, .count = count}));
  }
  std::uint32_t word = 0;
  status.download(0, &word, sizeof word);
  EXPECT_EQ(word, TS_BAD_COUNT);
}

// Such results are made side by side in the workspace, and WebGPU binds whole aligned blocks.
TEST_P(Pairs, PairsWithGapsInAWorkspaceOfTheLeastAlignment) {
  constexpr std::size_t kBytes = 1 << 16;
  const DeviceMemory memory(device(), kBytes + 16);
  context_.workspace = memory.data() + 16;
  context_.workspace_bytes = kBytes;
  for (int layout = 0; layout < 20; ++layout) ASSERT_TRUE(check({.shape = {4, 8, 8}, .strided = true}));
}

TEST_P(Pairs, PairsOfEveryKeyTypeAndPayload) {
  for (const KeyType& type : kKeyTypes) {
    for (const int payload_bytes : kPayloadBytes) {
      for (const std::int64_t count : {0, 1, 77, 8193}) {
        PairsCase c =
            any_options({.type = type, .shape = {count}, .distribution = &distribution("any bits")});
        c.payload_bytes = payload_bytes;
        ASSERT_TRUE(check(c));
      }
    }
  }
  EXPECT_TRUE(check({.shape = {}}));
}

// The CPU sorts these where they will end, unless a key's bits could not be decoded again.
TEST_P(Pairs, WideKeysWithFourBytePayloads) {
  if (device().type != TS_DEVICE_CPU) GTEST_SKIP() << "only the CPU treats these differently";
  for (const KeyType& type : {kF32, kI64}) {
    for (const char* data : {"usual", "special", "reversed ties", "mostly lowest"}) {
      for (const char* method : {"quicksort", "bucket_sort"}) {
        context_.method = method;
        context_.threads = one_in(2) ? 1 : 3;
        PairsCase c = any_options({.type = type, .shape = {70'001}, .distribution = &distribution(data)});
        c.payload_bytes = 4;
        c.in_place = false;
        ASSERT_TRUE(check(c)) << method;
      }
    }
  }
}

TEST_P(Pairs, PairsAroundEveryTileSize) {
  for (const std::int64_t size : {32, 128, 1024, 2048, 4096, 8192, 12'288, 16'384}) {
    for (const std::int64_t count : {size - 1, size, size + 1}) {
      for (const KeyType& type : {kF32, kU64}) {
        for (const char* name : {"usual", "clustered", "16 values"})
          ASSERT_TRUE(
              check(any_options({.type = type, .shape = {count}, .distribution = &distribution(name)})));
      }
    }
  }
}

TEST_P(Pairs, BitRanges) {
  for (int trial = 0; trial < 150; ++trial) {
    const KeyType& type = kKeyTypes[trial % std::size(kKeyTypes)];
    const std::int64_t count = trial % 7 != 0 ? 300 : is_slow() ? 20'000 : 600'000;
    PairsCase c = any_options({.type = type,
                               .shape = {count},
                               .distribution = &distribution(trial % 4 == 0 ? "special" : "any bits")});
    c.options.end_bit = static_cast<int>(random_() % (type.dtype.bits + 1));
    c.options.begin_bit = static_cast<int>(random_() % (c.options.end_bit + 1));
    context_.threads = 1 + trial % 3;
    ASSERT_TRUE(check(c));
  }
  for (const int bit : {0, 13, 64})
    ASSERT_TRUE(check({.type = kU64, .shape = {20'000}, .options = {.begin_bit = bit, .end_bit = bit}}));
}

TEST_P(Pairs, PairsOfAnyLayout) {
  for (int trial = 0; trial < 120; ++trial) {
    const ts::Shape shapes[] = {{500}, {7, 3, 11}, {9000}, {3, 3001}, {2, 70'001}};
    PairsCase c = any_options({.type = kOnePerWidth[trial % 4],
                               .shape = shapes[random_() % (trial < 110 || is_slow() ? 4 : 5)],
                               .strided = true,
                               .from_host = trial % 5 == 0});
    if (trial % 3 == 0) c.options.begin_bit = 2;
    context_.threads = 1 + trial % 3;
    ASSERT_TRUE(check(c));
  }
}

// With little shared memory, short inputs take as many levels as huge ones do elsewhere.
TEST_P(Pairs, PairsOverSeveralLevels) {
  if (is_emulated()) configure_emulator({.shared_bytes = 16 << 10, .lanes_in_order = true});
  context_.threads = 3;
  const bool on_host = device().type == TS_DEVICE_CPU;
  // Twice this is more tiles than a shader merges in one pass.
  const std::int64_t on_device = is_slow() && device().type != TS_DEVICE_CUDA ? 280'000 : 1'400'000;
  const std::int64_t count = is_emulated() ? 14'000 : on_host ? 140'000 : on_device;
  for (const Distribution& distribution : distributions()) {
    for (const KeyType& type : {kF32, kI64}) {
      if (is_slow() && count == on_device && distribution.name != std::string_view("nested")) continue;
      ASSERT_TRUE(check(any_options({.type = type, .shape = {count}, .distribution = &distribution})));
    }
  }
  for (const KeyType& type : kOnePerWidth) {
    ASSERT_TRUE(check(any_options({.type = type, .shape = {count}, .strided = true})));
    ASSERT_TRUE(
        check(any_options({.type = type, .shape = {count}, .options = {.begin_bit = 1, .end_bit = 5}})));
    ASSERT_TRUE(check(any_options({.type = type, .shape = {is_emulated() ? 170'000 : 2 * count}})));
  }
}

TEST_P(Pairs, RowsOverSeveralLevels) {
  if (is_emulated()) configure_emulator({.shared_bytes = 16 << 10});
  const std::int64_t length = is_slow() || device().type == TS_DEVICE_CPU ? 14'000 : 1'400'000;
  for (int trial = 0; trial < 8; ++trial) {
    SortCase c = varied({.type = kOnePerWidth[trial % 4], .shape = {2, length}});
    c.in_place = c.results != Results::kIndices && trial % 3 == 0;
    c.input_strides = random_strides(c.shape, random_, false);
    c.values_strides = random_strides(c.shape, random_, false);
    c.indices_strides = random_strides(c.shape, random_, false);
    ASSERT_TRUE(sorts_right(c));
  }
  ASSERT_TRUE(sorts_right({.type = kI64, .shape = {length}, .results = Results::kIndices, .in_place = true}));
  for (const std::int64_t along : {std::int64_t{is_emulated() ? 5000 : 20'000}, length}) {
    for (const Results results : {Results::kValues, Results::kIndices, Results::kBoth}) {
      ASSERT_TRUE(sorts_right({.type = kI64,
                               .shape = {along, 2},
                               .options = {.axis = 0},
                               .results = results,
                               .in_place = results != Results::kValues}));
    }
  }
}

// Rows of odd lengths start at every alignment, and a small device counts many tiles at once.
TEST_P(Pairs, KeysOfOneOrTwoDigits) {
  if (is_emulated()) configure_emulator({.multiprocessors = 1});
  for (const std::int64_t count : {1500, 4096, 5001, 8193, 36'864, is_slow() ? 70'001 : 2'200'001}) {
    for (const KeyType& type : {kBool, kI8, kF8e5m2, kU16, kBf16, kF32, kI64}) {
      const Distribution* data = &distribution(one_in(2) ? "any bits" : one_in(2) ? "special" : "16 values");
      PairsCase c = any_options({.type = type, .shape = {count}, .distribution = data});
      if (type.bytes() > 2) c.options = {.begin_bit = 3, .end_bit = one_in(2) ? 11 : 17};
      ASSERT_TRUE(check(c));
      if (type.bytes() > 2 || count > 70'001) continue;
      SortCase rows = varied({.type = type, .shape = {count < 10'000 ? 9 : 2, count}, .distribution = data});
      rows.results = type.dtype == kI8.dtype ? Results::kValues : rows.results;
      rows.in_place = rows.results != Results::kIndices && one_in(2);
      ASSERT_TRUE(sorts_right(rows));
    }
  }
  // In place on the host, the input and the results get separate copies on a device.
  for (const bool from_host : {false, true})
    ASSERT_TRUE(sorts_right({.type = kI8,
                             .shape = {3, 20'000},
                             .input_strides = {20'010, 1},
                             .in_place = true,
                             .from_host = from_host}));
}

TEST_P(Pairs, LargeJobsOfThreeOrFourDigits) {
  if (GetParam() != std::string_view("webgpu")) GTEST_SKIP() << "one back end covers the shaders' radix sort";
  context_.method = "radix_sort";
  const Distribution* data = &distribution("special");
  ASSERT_TRUE(
      sorts_right({.type = kF32, .shape = {15, 70'001}, .distribution = data, .results = Results::kIndices}));
  PairsCase c = any_options({.type = kI32, .shape = {1'050'001}, .distribution = &distribution("any bits")});
  c.options = {.begin_bit = 3, .end_bit = 25};
  for (const bool in_place : {false, true}) {
    c.in_place = in_place;
    ASSERT_TRUE(check(c));
  }
}

TEST_P(Pairs, NarrowKeysPastEachLapOfTheirPositions) {
  const std::int64_t longest = is_slow() ? 140'000 : 524'288;
  for (const char* name : {"usual", "special", "mostly lowest", "sorted"}) {
    for (const KeyType& type : {kBool, kF8e5m2, kI16, kBf16}) {
      const std::int64_t length = type.is_float() ? longest : 65'537;
      SortCase c =
          varied({.type = type, .shape = {is_slow() ? 1 : 2, length}, .distribution = &distribution(name)});
      if (c.results == Results::kValues) c.results = Results::kBoth;
      // Contiguous rows would be sorted by digits.
      c.input_strides = {2 * length, 2};
      // The emulator takes 64-bit positions for long rows unless the indices are narrower.
      c.index_type = is_emulated() ? ts::i32 : c.index_type;
      ASSERT_TRUE(sorts_right(c));
    }
  }
}

// A large device has blocks to spare for a row's sample, and takes smaller tiles.
TEST_P(Pairs, PairsSpreadOverALargeDevice) {
  if (is_emulated()) configure_emulator({.multiprocessors = 132, .lanes_in_order = true});
  for (const Distribution& distribution : distributions()) {
    for (const KeyType& type : {kBf16, kF32, kI64})
      ASSERT_TRUE(check(any_options({.type = type, .shape = {17'000}, .distribution = &distribution})));
  }
}

// Whatever the size of its sample, the GPU sees only zeros; all other keys then share one bucket.
TEST_P(Pairs, InputBuiltAgainstTheSample) {
  for (const std::int64_t count : {25'000, 40'000, is_slow() ? 60'000 : 1'000'000}) {
    for (const KeyType& type : {kU16, kU32, kU64}) {
      std::vector<Bits> keys = distribution("small clusters").draw(type, count, random_);
      for (int bits = 1; bits <= 13; ++bits) {
        for (std::uint32_t number = 0; number < 1U << bits; ++number)
          keys[::ts::gpu::sampled_rank(number, bits, count)] = 0;
      }
      ASSERT_TRUE(check(any_options({.type = type, .shape = {count}, .elements = keys})));
      ASSERT_TRUE(sorts_right({.type = type,
                               .shape = {count},
                               .elements = keys,
                               .results = type.bytes() == 4 ? Results::kIndices : Results::kBoth,
                               .values_strides = {-2}}));
    }
  }
}

// Many copies of one row of distinct keys, each with its copy's number as its value.
TEST_P(Pairs, MorePairsThanThirtyTwoBits) {
  if (std::getenv("TENSORSORT_TEST_HUGE") == nullptr)
    GTEST_SKIP() << "this takes 55 GB; set TENSORSORT_TEST_HUGE";
  constexpr std::int64_t kCopies = 65'000;
  constexpr std::int64_t kDistinct = 67'001;
  std::vector<Bits> row(kDistinct);
  for (std::int64_t i = 0; i < kDistinct; ++i) row[i] = (i * 2654435761U) & kU32.ones();
  Array keys(ts::u32, {kDistinct});
  Array numbers(ts::u16, {kCopies});
  keys.fill(row);
  for (std::int64_t i = 0; i < kCopies; ++i) numbers.set(i, i);
  const DeviceMemory keys_out(device(), kCopies * kDistinct * 4);
  const DeviceMemory numbers_out(device(), kCopies * kDistinct * 2);
  const auto view = [&](void* data, ts::DType dtype) {
    return ts::MutableView(data, dtype, {kCopies, kDistinct}, device());
  };
  context_.threads = 0;
  ts::sort_pairs(view(keys.place(device()).data(), ts::u32).strided({0, 1}),
                 view(numbers.place(device()).data(), ts::u16).strided({1, 0}),
                 view(keys_out.data(), ts::u32), view(numbers_out.data(), ts::u16), {}, context_);

  std::ranges::sort(row);
  std::vector<std::uint32_t> equal(kCopies);
  std::vector<std::uint16_t> counting(kCopies);
  std::vector<std::uint16_t> moved(kCopies);
  std::iota(counting.begin(), counting.end(), 0);
  for (std::int64_t rank = 0; rank < kDistinct; rank += rank < 66'000 ? 50 : 1) {
    keys_out.download(rank * kCopies * 4, equal.data(), kCopies * 4);
    numbers_out.download(rank * kCopies * 2, moved.data(), kCopies * 2);
    ASSERT_EQ(std::ranges::count(equal, row[rank]), kCopies) << rank;
    ASSERT_TRUE(moved == counting) << rank;
  }
}

TEST_P(Pairs, BadPairsAreRefusedWithNothingWritten) {
  std::vector<Array> arrays = {{ts::u32, {10}}, {ts::u16, {10}}, {ts::u32, {10}},
                               {ts::u16, {10}}, {ts::u16, {9}},  {ts::u32, {11}}};
  EXPECT_TRUE(writes(arrays, std::vector(arrays), device(), [&](const Views& v) {
    const auto pairs = [&](int values, int keys_out, int values_out, const ts::KeyOptions& options = {}) {
      return [=, this] { ts::sort_pairs(v[0], v[values], v[keys_out], v[values_out], options, context_); };
    };
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "begin_bit is 9 and end_bit is 8", pairs(1, 2, 3, {9, 8})));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "end_bit <= 32", pairs(1, 2, 3, {0, 33})));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "begin_bit is -1", pairs(1, 2, 3, {-1, 8})));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "values has 9 elements; it must have 10", pairs(4, 2, 3)));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "out.values has 9 elements", pairs(1, 2, 4)));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "out.keys has 11 elements", pairs(1, 5, 3)));
    EXPECT_TRUE(refuses(TS_ERROR_TYPE, "out.keys has type uint16", pairs(1, 3, 3)));
    EXPECT_TRUE(refuses(TS_ERROR_TYPE, "out.values has type uint32", pairs(1, 2, 2)));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "out.keys overlaps values", pairs(2, 2, 0)));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "out.values overlaps keys", pairs(0, 2, 0)));
    const ts::View elsewhere(static_cast<const void*>(v[1].data()), ts::u16, {10}, ts::cuda(7));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "values is on cuda:7",
                        [&] { ts::sort_pairs(v[0], elsewhere, v[2], v[3], {}, context_); }));
  }));
}

}  // namespace
}  // namespace test
