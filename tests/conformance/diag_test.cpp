// diag, diag_embed and diagonal. A result starts out as noise, like recycled memory.
#include "conformance/conformance.h"

namespace test {
namespace {

class Diag : public Conformance {
 protected:
  Array noise(int bytes, const ts::Shape& shape, bool is_input) {
    Array array = any_layout({TS_CODE_OPAQUE, static_cast<std::uint8_t>(8 * bytes)}, shape, is_input);
    for (std::int64_t i = 0; i < array.count(); ++i) array.set(i, random_());
    return array;
  }

  testing::AssertionResult embeds_right(int bytes, const ts::Shape& batch, std::int64_t length,
                                        std::int64_t k) {
    const std::int64_t side = length + std::abs(k);
    ts::Shape vectors = batch;
    ts::Shape matrices = batch;
    vectors.push_back(length);
    matrices.insert(matrices.end(), {side, side});
    std::vector<Array> arrays = {noise(bytes, vectors, true), noise(bytes, matrices, false)};
    std::vector<Array> expected = arrays;
    for (std::int64_t i = 0; i < expected[1].count(); ++i) {
      const std::int64_t row = i / side % side;
      const std::int64_t column = i % side;
      expected[1].set(
          i, column - row == k ? arrays[0].get(i / (side * side) * length + std::min(row, column)) : 0);
    }
    return computes(arrays, expected, one_in(7),
                    [&](const Views& views) {
                      batch.empty() ? ts::diag(views[0], views[1], k, context_)
                                    : ts::diag_embed(views[0], views[1], k, context_);
                    })
           << " (" << testing::PrintToString(vectors) << " of " << bytes << " bytes, k " << k << ")";
  }
};
ON_EVERY_BACKEND(Diag);

TEST_P(Diag, DiagEmbedWritesEveryElement) {
  for (const int bytes : {1, 2, 4, 8, 16}) {
    for (const ts::Shape& batch : {ts::Shape{}, {0}, {2}}) {
      for (const std::int64_t length : {0, 1, 400})
        ASSERT_TRUE(embeds_right(bytes, batch, length, bytes % 5 - 2));
    }
  }
}

TEST_P(Diag, DifferentialDiagEmbed) {
  for_each_case([&](Draw& draw) {
    const std::int64_t side = draw.size(static_cast<std::int64_t>(std::sqrt(draw.budget())));
    const std::int64_t k = draw.one_in(3) ? 0 : draw.below(2 * side + 1) - side;
    const int bytes = 1 << draw.below(5);
    return embeds_right(bytes, draw.batch(draw.budget() / (side * side), 2), side - std::abs(k), k);
  });
}

TEST_P(Diag, DifferentialDiagonal) {
  for_each_case([&](Draw& draw) {
    const int bytes = 1 << draw.below(5);
    const int axis1 = static_cast<int>(draw.below(3));
    const int axis2 = (axis1 + 1 + static_cast<int>(draw.below(2))) % 3;
    const int other = 3 - axis1 - axis2;
    ts::Shape shape(3);
    for (const int axis : {axis1, axis2})
      shape[axis] = draw.size(static_cast<std::int64_t>(std::sqrt(draw.budget())));
    shape[other] = draw.size(draw.budget() / (shape[axis1] * shape[axis2]));
    const std::int64_t k = draw.below(shape[axis1] + shape[axis2] + 3) - shape[axis1] - 1;
    if (draw.one_in(30)) shape[draw.below(3)] = 0;
    const Array x = noise(bytes, shape, true);
    const ts::Shape step = c_strides(shape);
    std::vector<std::int64_t> places;
    for (std::int64_t row = 0; row < shape[axis1]; ++row) {
      if (row + k >= 0 && row + k < shape[axis2])
        places.push_back(row * step[axis1] + (row + k) * step[axis2]);
    }
    std::vector<Array> arrays = {x, noise(bytes, {shape[other], std::ssize(places)}, false)};
    std::vector<Array> expected = arrays;
    for (std::int64_t i = 0; i < expected[1].count(); ++i)
      expected[1].set(i, x.get(i / std::ssize(places) * step[other] + places[i % std::ssize(places)]));
    return computes(
               arrays, expected, one_in(7),
               [&](const Views& views) { ts::diagonal(views[0], views[1], {k, axis1, axis2 - 3}, context_); })
           << " (" << testing::PrintToString(shape) << ", axes " << axis1 << " and " << axis2 << ", k " << k
           << ")";
  });
}

TEST_P(Diag, DiagonalPastTheMatrix) {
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

TEST_P(Diag, BadDiagonalsAreRefusedWithNothingWritten) {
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
