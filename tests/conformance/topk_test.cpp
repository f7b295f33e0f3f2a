#include <array>

#include "conformance/conformance.h"
#include "support/reference.h"

namespace test {
namespace {

struct TopkCase {
  KeyType type = kF32;
  ts::Shape shape;
  std::int64_t k;
  const Distribution* distribution = &test::distribution("usual");
  std::int32_t axis = -1;
  bool strided = false;
  bool may_derive_keys = false;  // From magnitudes, or under a mask.
};

class Topk : public Conformance {
 protected:
  // Direction, NaN rule, order, magnitudes, a mask, starts, lengths, whether there are values, the index type
  // and where the data starts are drawn at random.
  testing::AssertionResult selects_right(const TopkCase& c) {
    ts::TopkOptions options = {c.axis, random_() % 2 == 0, random_() % 3 != 0,
                               static_cast<ts::Nan>(random_() % 3)};
    const bool has_lengths = random_() % 3 == 0;
    // With starts, a row must fit one binding.
    const bool has_starts = one_in(4) && !(has_small_bindings() && count_of(c.shape) > 2000);
    const bool has_values = !one_in(5);
    const bool has_mask = c.may_derive_keys && one_in(2);
    options.by = static_cast<ts::By>(c.may_derive_keys && one_in(2));
    const bool flatten = c.axis == ts::flatten;
    const std::size_t axis = flatten ? 0 : (c.axis + c.shape.size()) % c.shape.size();
    ts::Shape batch = flatten ? ts::Shape{1} : c.shape;
    ts::Shape shape = batch;
    shape[axis] = c.k;
    batch.erase(batch.begin() + static_cast<std::ptrdiff_t>(axis));
    const auto make = [&](ts::DType dtype, const ts::Shape& sizes, bool may_broadcast = false) {
      return Array(dtype, sizes, c.strided ? random_strides(sizes, random_, may_broadcast) : ts::Shape{});
    };
    std::vector<Array> arrays = {
        make(c.type.dtype, c.shape, true), make(c.type.dtype, shape), make(index_type(), shape),
        make(random_() % 2 == 0 ? ts::i32 : ts::u64, batch), make(one_in(2) ? ts::u32 : ts::i64, batch)};
    const Rows rows = draw_rows(arrays[0], c.type, c.axis, *c.distribution);
    Rows masks = rows;
    for (Row& row : masks) std::ranges::fill(row, 1);
    if (has_mask) {
      arrays.push_back(make(ts::boolean, c.shape, true));
      Row flags(count_of(c.shape));
      const std::uint64_t period = one_in(2) ? 2 : 1 + random_() % (1 + rows[0].size());
      for (Bits& flag : flags) flag = one_in(period) ? 1 + random_() % 255 : 0;
      masks = draw_rows(arrays[5], kBool, c.axis, *c.distribution, flags);
    }
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const std::size_t start =
          has_starts
              ? random_() % (1 + (one_in(2) ? rows[row].size() : std::min<std::size_t>(rows[row].size(), 5)))
              : 0;
      const std::size_t length = rows[row].size() - start;
      arrays[4].set(static_cast<std::int64_t>(row), start);
      const std::size_t choices[] = {length, random_() % (length + 1),
                                     std::min<std::size_t>(random_() % (c.k + 1), length), 0};
      arrays[3].set(static_cast<std::int64_t>(row), has_lengths ? choices[random_() % 7 / 2] : length);
    }

    std::vector<Array> expected = arrays;
    const Bits filler = options.largest ? c.type.lowest() : c.type.highest();
    std::int64_t number = 0;
    for_each_row(
        shape, flatten ? 0 : c.axis, [&](std::int64_t first, std::int64_t step, std::int64_t /*length*/) {
          const auto start = static_cast<std::int64_t>(arrays[4].get(number));
          Row row(rows[number].begin() + start, rows[number].end());
          row.resize(arrays[3].get(number));
          std::vector<std::int64_t> order = reference_argsort(
              c.type, row, {.descending = options.largest, .nan = options.nan, .by = options.by});
          std::erase_if(order, [&](std::int64_t column) { return masks[number][start + column] == 0; });
          ++number;
          order.resize(std::min<std::size_t>(c.k, order.size()));
          if (!options.sorted) std::ranges::sort(order);
          order.resize(c.k, -1);
          for (std::int64_t slot = 0; slot < c.k; ++slot) {
            if (has_values) expected[1].set(first + slot * step, order[slot] < 0 ? filler : row[order[slot]]);
            expected[2].set(first + slot * step, order[slot] < 0 ? -1 : start + order[slot]);
          }
        });
    return computes(arrays, expected, one_in(8),
                    [&](const Views& views) {
                      if (has_lengths) options.lengths = views[3];
                      if (has_starts) options.starts = views[4];
                      if (has_mask) options.mask = views[5];
                      has_values ? ts::topk(views[0], c.k, views[1], views[2], options, context_)
                                 : ts::topk_indices(views[0], c.k, views[2], options, context_);
                    })
           << " (" << c.type.name << " " << testing::PrintToString(c.shape) << ", k " << c.k << ", "
           << c.distribution->name << ", axis " << c.axis << ", largest " << options.largest << ", sorted "
           << options.sorted << ", lengths " << has_lengths << ", starts " << has_starts << ", values "
           << has_values << ", strided " << c.strided << ", mask " << has_mask << ", by "
           << static_cast<int>(options.by) << ")";
  }

  testing::AssertionResult finds_kth(const KeyType& type, const Along& along, std::int64_t k,
                                     const Distribution& data) {
    const ts::SortOptions options = {along.axis, one_in(2), static_cast<ts::Nan>(random_() % 3),
                                     static_cast<ts::By>(one_in(4))};
    ts::Shape batch = along.axis == ts::flatten ? ts::Shape{} : along.shape;
    if (!batch.empty()) batch.erase(along.axis + (along.axis < 0 ? batch.end() : batch.begin()));
    std::vector<Array> arrays = {any_layout(type.dtype, along.shape, true), any_layout(type.dtype, batch),
                                 any_layout(index_type(), batch)};
    const Rows rows = draw_rows(arrays[0], type, along.axis, data);
    std::vector<Array> expected = arrays;
    for (std::int64_t row = 0; row < std::ssize(rows); ++row) {
      const std::int64_t column = reference_argsort(type, rows[row], options)[k - 1];
      expected[1].set(row, rows[row][column]);
      expected[2].set(row, column);
    }
    return computes(
               arrays, expected, one_in(8),
               [&](const Views& views) { ts::kthvalue(views[0], k, views[1], views[2], options, context_); })
           << " (" << type.name << " " << testing::PrintToString(along.shape) << ", axis " << along.axis
           << ", k " << k << ", " << data.name << ")";
  }

  Row top_indices(const KeyType& type, const Row& row, std::int64_t k) {
    Array x(type.dtype, {std::ssize(row)});
    Array values(type.dtype, {k});
    Array indices(ts::i64, {k});
    x.fill(row);
    ts::topk(x.place(device()), k, values.place(device()), indices.place(device()), {}, context_);
    indices.fetch();
    return indices.elements();
  }
};
ON_EVERY_BACKEND(Topk);

std::int64_t draw_k(Draw& draw, std::int64_t length) {
  return draw.one_in(4) ? length + 1 - draw.size(length) : draw.size(length);
}

TEST_P(Topk, DifferentialTopk) {
  for_each_case([&](Draw& draw) {
    const Along along = draw.rows();
    const std::int64_t k = draw.one_in(50) ? 0 : draw_k(draw, along.length);
    return selects_right(
        {draw.type(), along.shape, k, &draw.data(), along.axis, draw.one_in(2), draw.one_in(2)});
  });
}

TEST_P(Topk, DifferentialKthvalue) {
  for_each_case([&](Draw& draw) {
    const Along along = draw.rows();
    const std::int64_t k = draw_k(draw, along.length);
    const KeyType& type = draw.type();
    return finds_kth(type, along, k, draw.data());
  });
}

TEST_P(Topk, TiesDependOnNeitherKNorLength) {
  for (const std::size_t length : {5, 300, 5000, 100'000}) {
    Row row = {4, 8, 8, 1, 8};
    row.resize(length, 0);
    EXPECT_EQ(top_indices(kI32, row, 1), (Row{1}));
    EXPECT_EQ(top_indices(kI32, row, 2), (Row{1, 2}));
    EXPECT_EQ(top_indices(kI32, row, 3), (Row{1, 2, 4}));
  }
}

TEST_P(Topk, AWindowMustEndWithinItsRow) {
  std::vector<Array> arrays = {{ts::i32, {3, 4}}, {ts::i16, {3}}, {ts::i64, {3}}, {ts::i64, {3, 2}}};
  arrays[0].fill({1, 2, 3, 4, 1, 2, 3, 4, 1, 2, 3, 4});
  arrays[1].fill({1, 3, 4});
  arrays[2].fill({2, 2, 0});
  const auto select = [&](const Views& v) {
    ts::topk_indices(v[0], 2, v[3], {.lengths = v[2], .starts = v[1]}, context_);
  };
  std::vector<Array> expected = arrays;
  EXPECT_TRUE(writes(arrays, expected, device(), [&](const Views& v) {
    EXPECT_TRUE(
        refuses(TS_ERROR_VALUE, "lengths is 2 for row 1, which starts at 3; use 0 to 1", [&] { select(v); }));
  }));
  if (device().type == TS_DEVICE_CPU) return;
  context_.check = false;
  arrays[1].fill({0xffff, 3, 9});
  expected = arrays;
  expected[3].fill({1, 0, 3, ~Bits{0}, ~Bits{0}, ~Bits{0}});
  EXPECT_TRUE(computes(arrays, expected, false, select));
}

TEST_P(Topk, ClusteredScoresDropNoCandidate) {
  Row row(200'000);
  for (Bits& score : row) score = kF32.from(std::uniform_real_distribution(2.0, 2.01)(random_));
  const std::vector<std::int64_t> order = reference_argsort(kF32, row, {.descending = true});
  EXPECT_TRUE(top_indices(kF32, row, 2048) == Row(order.begin(), order.begin() + 2048));
}

TEST_P(Topk, NoWorkgroupCapsK) {
  for (const std::int64_t length : {5000, 20'000}) {
    for (const std::int64_t k : {std::int64_t{1025}, std::int64_t{2051}, length - 1, length}) {
      for (int trial = 0; trial < 3; ++trial) ASSERT_TRUE(selects_right({.shape = {2, length}, .k = k}));
    }
  }
}

TEST_P(Topk, SelectsFromEveryType) {
  for (const KeyType& type : kKeyTypes) {
    for (const auto& [length, k] : {std::pair{7, 3}, {256, 8}, {200, 30}, {3001, 300}, {17'001, 50}}) {
      for (const char* name : {"any bits", "special"})
        ASSERT_TRUE(selects_right({type, {length > 1000 ? 2 : 9, length}, k, &distribution(name)}));
    }
  }
}

TEST_P(Topk, SelectsOnBothSidesOfEveryThreshold) {
  for (const std::int64_t size : {2, 8, 16, 32, 64, 256, 512, 2048, 8192, 16'384}) {
    for (const std::int64_t length : {size - 3, size - 1, size, size + 1}) {
      for (const std::int64_t k : {0, 1, 8, 9, 32, 33, 256, 257, 4096, 4097}) {
        if (k > length || length < 1 || (length > 1000 && random_() % 2 == 0)) continue;
        const Distribution& data = distribution(random_() % 2 == 0 ? "usual" : "16 values");
        ASSERT_TRUE(selects_right({kOnePerWidth[random_() % 4], {length > 100 ? 3 : 70, length}, k, &data}));
      }
    }
  }
}

TEST_P(Topk, SelectsFromEveryDistribution) {
  for (const Distribution& data : distributions()) {
    for (const auto& [length, k] : {std::pair{256, 8}, {4000, 64}, {40'000, 50}, {33'000, 1000}})
      ASSERT_TRUE(
          selects_right({kOnePerWidth[1 + random_() % 3], {length > 1000 ? 1 : 5, length}, k, &data}));
  }
}

// A shader shifts such keys as two words, by a count that follows from their range.
TEST_P(Topk, SelectsAndSortsWideKeysOfEveryRange) {
  for (int bits = 1; bits <= 64; ++bits) {
    Row values(40);
    for (Bits& value : values) value = random_() >> (64 - bits);
    Row row(1000);
    for (Bits& key : row) key = values[random_() % values.size()];
    const std::vector<std::int64_t> order = reference_argsort(kU64, row, {.descending = true});
    ASSERT_EQ(top_indices(kU64, row, 50), Row(order.begin(), order.begin() + 50)) << bits;
    ASSERT_EQ(argsort(kU64, row, {.descending = true}), Row(order.begin(), order.end())) << bits;
  }
}

TEST_P(Topk, SelectsFromManyShortRows) {
  for (const std::int64_t length : {8, 100, 256})
    ASSERT_TRUE(selects_right({length == 100 ? kF32 : kBf16,
                               {is_slow() || device().type == TS_DEVICE_CPU ? 1700 : 110'000, length},
                               5}));
}

// The last of eight neighbours and a later rival differ in their last bit. At one of these starts, a single
// GPU lane holds all nine.
TEST_P(Topk, SelectsByTheLastBit) {
  constexpr std::int64_t kRows = 3;
  for (const std::int64_t first : {5, 6, 7, 8}) {
    for (const std::int64_t rival : {first + 9, first + 256}) {
      Array x(ts::u32, {kRows, 500}, {0, 1});
      Array values(ts::u32, {kRows, 8});
      Array indices(ts::i32, {kRows, 8});
      for (std::int64_t i = 0; i < 500; ++i) x.set(i, i >= first && i < first + 7 ? (20 - i) << 20 : 0);
      x.set(first + 7, 1 << 20);
      x.set(rival, (1 << 20) + 1);
      ts::topk(x.place(device()), 8, values.place(device()), indices.place(device()), {}, context_);
      indices.fetch();
      EXPECT_EQ(indices.get(8 * kRows - 1), rival) << first;
    }
  }
}

// A row's extremes lie in every eighth run of eight, where an even sample may see only them, or none.
std::vector<Bits> draw_striped(const KeyType& type, std::size_t count, Random& random) {
  static std::size_t stripe = 0;
  stripe = (stripe + 1) % 8;
  Row row(count);
  for (std::size_t i = 0; i < count; ++i)
    row[i] = type.from(std::normal_distribution()(random) * (i / 8 % 8 == stripe ? 1e6 : 1));
  return row;
}

TEST_P(Topk, SelectsManyFromManyRows) {
  const std::int64_t rows = is_slow() || device().type == TS_DEVICE_CPU ? 2 : 140;
  for (const Distribution& data : distributions()) {
    const std::int64_t k = std::array{257, 2048, 5000}[random_() % 3];
    ASSERT_TRUE(selects_right({kOnePerWidth[random_() % 4], {rows, 20'001}, k, &data}));
  }
  const Distribution striped = {"striped", draw_striped};
  for (int trial = 0; trial < 2; ++trial)
    ASSERT_TRUE(selects_right({kF32, {rows + 6, 32'768}, 2048, &striped}));
}

TEST_P(Topk, SelectsThroughSeveralLevelsAndThreads) {
  for (const std::int64_t k : {3, 500, 2000}) {
    for (const char* name : {"usual", "sorted", "16 values"}) {
      context_.threads = 1 + static_cast<int>(random_() % 5);
      const std::int64_t length = is_slow() ? 150'001 : 1'100'001;
      ASSERT_TRUE(selects_right(
          {kOnePerWidth[random_() % 4], {1 + context_.threads % 2, length}, k, &distribution(name)}));
    }
  }
}

TEST_P(Topk, SelectsAlongAnyAxisAndStrides) {
  for (int trial = 0; trial < 60; ++trial) {
    ts::Shape shape = {1 + static_cast<std::int64_t>(random_() % 3), 2,
                       1 + static_cast<std::int64_t>(random_() % 4)};
    const auto axis = static_cast<std::int32_t>(random_() % 3);
    shape[axis] = trial % 10 == 0 ? 17'000 : trial % 3 == 0 ? 700 : 20;
    const auto k = static_cast<std::int64_t>(1 + random_() % (trial % 2 == 0 ? 10 : shape[axis]));
    ASSERT_TRUE(selects_right({kOnePerWidth[random_() % 4], shape, k, &distribution("special"),
                               trial % 7 == 0 ? ts::flatten : axis, true}));
  }
}

TEST_P(Topk, ValuesMayOverwriteTheInput) {
  for (const bool sorted : {false, true}) {
    std::vector<Array> arrays = {{ts::i16, {2, 3}}, {ts::i32, {2, 3}}, {ts::i8, {2}}};
    std::vector<Array> expected = arrays;
    arrays[0].fill({5, 9, 7, 1, 2, 3});
    arrays[2].fill({3, 2});
    expected[0].fill(sorted ? Row{9, 7, 5, 2, 1, 0x8000} : Row{5, 9, 7, 1, 2, 0x8000});
    expected[1].fill(sorted ? Row{1, 2, 0, 1, 0, ~Bits{0}} : Row{0, 1, 2, 0, 1, ~Bits{0}});
    expected[2] = arrays[2];
    EXPECT_TRUE(writes(arrays, expected, device(), [&](const Views& views) {
      ts::topk(views[0], 3, views[0], views[1], {.sorted = sorted, .lengths = views[2]}, context_);
    }));
  }
}

TEST_P(Topk, KthvalueIsOnePlaceOfTheSort) {
  for (const std::int64_t length : {1, 9, 600, 20'000}) {
    for (const std::int64_t k : {std::int64_t{1}, (length + 9) / 10, (length + 1) / 2, length})
      ASSERT_TRUE(
          finds_kth(kOnePerWidth[random_() % 4], {{2, length, 2}, 1, length}, k, distribution("special")));
  }
}

TEST_P(Topk, KthvalueAmongTies) {
  for (const Distribution& data : distributions()) {
    for (const KeyType& type : kOnePerWidth) {
      const std::int64_t length = one_in(4) ? 9001 : 1501;
      ASSERT_TRUE(
          finds_kth(type, {{2, length}, 1, length}, 1 + static_cast<std::int64_t>(random_() % length), data));
    }
  }
}

TEST_P(Topk, BadSelectionsAreRefusedWithNothingWritten) {
  std::vector<Array> arrays = {
      {ts::f32, {2, 5}}, {ts::f32, {2, 3}}, {ts::i64, {2, 3}}, {ts::i32, {2}}, {ts::i32, {3}}};
  arrays[3].fill({5, 6});
  const std::vector<Array> before = arrays;
  EXPECT_TRUE(writes(arrays, before, device(), [&](const Views& v) {
    const auto refused = [&](ts_status status, const char* text, std::int64_t k,
                             const ts::TopkOptions& options) {
      EXPECT_TRUE(refuses(status, text, [&] { ts::topk(v[0], k, v[1], v[2], options, context_); })) << text;
    };
    refused(TS_ERROR_VALUE, "k is 6 but the axis has 5 elements; use 0 to 5", 6, {});
    refused(TS_ERROR_VALUE, "k is -1", -1, {});
    refused(TS_ERROR_VALUE, "out.values has shape [2, 3]; it must be [2, 4]", 4, {});
    refused(TS_ERROR_INDEX, "axis is 2", 3, {.axis = 2});
    refused(TS_ERROR_VALUE, "lengths is 6 for row 1; use 0 to 5", 3, {.lengths = v[3]});
    refused(TS_ERROR_VALUE, "lengths has shape [3]; it must be [2]", 3, {.lengths = v[4]});
    refused(TS_ERROR_TYPE, "lengths has type float32", 3, {.lengths = v[0]});
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "k is 0 but the axis has 5 elements; use 1 to 5",
                        [&] { ts::kthvalue(v[0], 0, v[1], v[2], {}, context_); }));
  }));
}

TEST_P(Topk, UncheckedBadLengthsOnADeviceAreClamped) {
  if (device().type == TS_DEVICE_CPU) GTEST_SKIP() << "lengths on the host are always checked";
  context_.check = false;
  for (const std::int64_t length : {4, 600, 20'000}) {
    std::vector<Array> arrays = {
        {ts::u16, {3, length}}, {ts::u16, {3, 1}}, {ts::i64, {3, 1}}, {ts::i64, {3}}};
    for (std::int64_t i = 0; i < 3 * length; ++i) arrays[0].set(i, i % length);
    arrays[3].fill({static_cast<Bits>(-5), 3, Bits{1} << 40});
    std::vector<Array> expected = arrays;
    expected[1].fill({0, 2, static_cast<Bits>(length - 1)});
    expected[2].fill({~Bits{0}, 2, static_cast<Bits>(length - 1)});
    EXPECT_TRUE(writes(arrays, expected, device(), [&](const Views& views) {
      ts::topk(views[0], 1, views[1], views[2], {.lengths = views[3]}, context_);
    })) << length;
  }
}

}  // namespace
}  // namespace test
