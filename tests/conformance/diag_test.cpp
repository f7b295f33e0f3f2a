// diag, diag_embed and diagonal. A result starts out as noise, like recycled memory.
#include "conformance/conformance.h"

namespace test {
namespace {

using Views = std::vector<ts::MutableView>;

Array drawn(int bytes, const ts::Shape& shape, bool is_input, Random& random) {
  Array array({TS_CODE_OPAQUE, static_cast<std::uint8_t>(8 * bytes)}, shape,
              random() % 2 == 0 ? ts::Shape{} : random_strides(shape, random, is_input));
  for (std::int64_t i = 0; i < array.count(); ++i) array.set(i, random());
  return array;
}

TEST_P(Conformance, DiagEmbedWritesEveryElement) {
  for (int trial = 0; trial < 200; ++trial) {
    const int bytes = 1 << trial % 5;
    const auto length = static_cast<std::int64_t>(trial < 5 ? 400 : random_() % 12);
    const std::int64_t k = static_cast<std::int64_t>(random_() % 9) - 4;
    const std::int64_t side = length + std::abs(k);
    const auto batch = static_cast<std::int64_t>(random_() % 4);
    const bool is_vector = trial % 2 == 0;
    std::vector<Array> arrays = {
        drawn(bytes, is_vector ? ts::Shape{length} : ts::Shape{batch, length}, true, random_),
        drawn(bytes, is_vector ? ts::Shape{side, side} : ts::Shape{batch, side, side}, false, random_)};
    std::vector<Array> expected = arrays;
    for (std::int64_t i = 0; i < expected[1].count(); ++i) {
      const std::int64_t row = i / side % side;
      const std::int64_t column = i % side;
      expected[1].set(
          i, column - row == k ? arrays[0].get(i / (side * side) * length + std::min(row, column)) : 0);
    }
    context_.threads = 1 + trial % 3;
    ASSERT_TRUE(writes(arrays, expected, trial % 7 == 0 ? ts::cpu : device(),
                       [&](const Views& views) {
                         is_vector ? ts::diag(views[0], views[1], k, context_)
                                   : ts::diag_embed(views[0], views[1], k, context_);
                       }))
        << "trial " << trial;
  }
}

TEST_P(Conformance, DiagonalOfAnyTwoAxes) {
  for (int trial = 0; trial < 200; ++trial) {
    const int bytes = 1 << trial % 5;
    ts::Shape shape(3);
    for (std::int64_t& size : shape) size = static_cast<std::int64_t>(random_() % 9);
    const int axis1 = static_cast<int>(random_() % 3);
    const int axis2 = (axis1 + 1 + static_cast<int>(random_() % 2)) % 3;
    const int other = 3 - axis1 - axis2;
    const std::int64_t k = static_cast<std::int64_t>(random_() % 13) - 6;
    const Array x = drawn(bytes, shape, true, random_);
    const ts::Shape step = c_strides(shape);
    std::vector<std::int64_t> places;
    for (std::int64_t row = 0; row < shape[axis1]; ++row) {
      if (row + k >= 0 && row + k < shape[axis2])
        places.push_back(row * step[axis1] + (row + k) * step[axis2]);
    }
    std::vector<Array> arrays = {x, drawn(bytes, {shape[other], std::ssize(places)}, false, random_)};
    std::vector<Array> expected = arrays;
    for (std::int64_t i = 0; i < expected[1].count(); ++i)
      expected[1].set(i, x.get(i / std::ssize(places) * step[other] + places[i % std::ssize(places)]));
    ASSERT_TRUE(writes(
        arrays, expected, trial % 7 == 0 ? ts::cpu : device(),
        [&](const Views& views) { ts::diagonal(views[0], views[1], {k, axis1, axis2 - 3}, context_); }))
        << "trial " << trial;
  }
}

TEST_P(Conformance, DiagonalPastTheMatrix) {
  const std::pair<std::int64_t, std::vector<Bits>> cases[] = {
      {4, {4}}, {5, {}}, {-2, {10}}, {-3, {}}, {1, {1, 7, 13}}, {INT64_MAX, {}}, {INT64_MIN, {}}};
  Array x(ts::u8, {3, 5});
  for (std::int64_t i = 0; i < x.count(); ++i) x.set(i, i);
  for (const auto& [k, diagonal] : cases) {
    Array out(ts::u8, {std::ssize(diagonal)});
    ts::diag(x.place(device()), out.place(device()), k, context_);
    out.fetch();
    EXPECT_EQ(out.elements(), diagonal) << k;
  }
}

TEST_P(Conformance, BadDiagonalsAreRefusedWithNothingWritten) {
  std::vector<Array> arrays = {
      {ts::f32, {3}}, {ts::f32, {3, 3}}, {ts::f32, {}}, {ts::f32, {3, 3, 3}}, {ts::i32, {3, 3}}};
  EXPECT_TRUE(writes(arrays, std::vector(arrays), device(), [&](const Views& v) {
    const auto diag = [&](int x, int out, std::int64_t k) {
      return [=, this] { ts::diag(v[x], v[out], k, context_); };
    };
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "it must be [4, 4]", diag(0, 1, -1)));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "k is -9223372036854775808", diag(0, 1, INT64_MIN)));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "it must be [2]", diag(1, 0, 1)));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "1 or 2 axes", diag(2, 1, 0)));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "1 or 2 axes", diag(3, 1, 0)));
    EXPECT_TRUE(refuses(TS_ERROR_TYPE, "out has type int32", diag(0, 4, 0)));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "two different axes",
                        [&] { ts::diagonal(v[1], v[0], {0, 1, -1}, context_); }));
    EXPECT_TRUE(
        refuses(TS_ERROR_INDEX, "axis2 is 2", [&] { ts::diagonal(v[1], v[0], {0, 0, 2}, context_); }));
    const ts::MutableView first_row(v[1].data(), ts::f32, {3}, device());
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "out overlaps x", [&] { ts::diag(first_row, v[1], 0, context_); }));
  }));
}

}  // namespace
}  // namespace test
