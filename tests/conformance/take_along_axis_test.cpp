#include "conformance/conformance.h"

namespace test {
namespace {

constexpr ts::DType kItemTypes[] = {ts::u8, ts::f16, ts::f32, ts::i64, {TS_CODE_COMPLEX, 128}};
constexpr KeyType kIndexTypes[] = {kI8, kU8, kI16, kU16, kI32, kU32, kI64, kU64};

// The number, in an array of `shape`, of the element that broadcasts to `coordinates`.
std::int64_t number_of(const ts::Shape& coordinates, const ts::Shape& shape) {
  std::int64_t number = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    number = number * shape[axis] + coordinates[axis] % shape[axis];
  return number;
}

void reference_take(const Array& x, const Array& indices, const KeyType& index_type, std::int32_t axis,
                    Array& out) {
  const ts::Shape strides = c_strides(out.shape());
  for (std::int64_t number = 0; number < out.count(); ++number) {
    ts::Shape at(strides.size());
    for (std::size_t i = 0; i < at.size(); ++i) at[i] = number / strides[i] % out.shape()[i];
    const auto index =
        static_cast<std::int64_t>(index_type.value(indices.get(number_of(at, indices.shape()))));
    if (axis == ts::flatten) {
      out.set(number, x.get(index < 0 ? index + x.count() : index));
    } else {
      at[axis] = index < 0 ? index + x.shape()[axis] : index;
      out.set(number, x.get(number_of(at, x.shape())));
    }
  }
}

TEST_P(Conformance, DifferentialTake) {
  for_each_case([&](Draw& draw) {
    const Along along = draw.rows();
    ts::Shape x_shape = along.shape;
    ts::Shape out_shape = {draw.length()};
    ts::Shape index_shape = out_shape;
    const std::int32_t axis = along.axis == ts::flatten || along.axis >= 0
                                  ? along.axis
                                  : along.axis + static_cast<int>(x_shape.size());
    if (axis != ts::flatten) {
      out_shape = x_shape;
      out_shape[axis] = draw.size(2 * along.length);
      index_shape = out_shape;
      for (int i = 0; i < std::ssize(out_shape); ++i) {
        if (i != axis && draw.one_in(3)) (draw.one_in(2) ? x_shape : index_shape)[i] = 1;
      }
    }
    const ts::DType dtype = draw.one_of(kItemTypes);
    const KeyType& index_type = draw.one_of(kIndexTypes);
    std::vector<Array> arrays = {any_layout(dtype, x_shape, true),
                                 any_layout(index_type.dtype, index_shape, true),
                                 any_layout(dtype, out_shape)};
    for (std::int64_t i = 0; i < arrays[0].count(); ++i) arrays[0].set(i, random_());
    for (std::int64_t i = 0; i < arrays[1].count(); ++i)
      arrays[1].set(i, index_type.from(static_cast<double>(draw.below(2 * along.length) - along.length)));
    std::vector<Array> expected = arrays;
    reference_take(arrays[0], arrays[1], index_type, axis, expected[2]);
    return computes(arrays, expected, draw.one_in(4),
                    [&](const Views& views) {
                      ts::take_along_axis(views[0], views[1], views[2], along.axis, context_);
                    })
           << " (" << testing::PrintToString(index_shape) << " of " << testing::PrintToString(x_shape)
           << ", axis " << axis << ")";
  });
}

TEST_P(Conformance, TakeOverwritesEitherInput) {
  for (const bool overwrites_x : {true, false}) {
    Array x(ts::i64, {3, 5000});
    Array indices(ts::i64, x.shape());
    for (std::int64_t i = 0; i < x.count(); ++i) {
      x.set(i, random_());
      indices.set(i, random_() % 5000);
    }
    Array& out = overwrites_x ? x : indices;
    Array expected = out;
    reference_take(x, indices, kI64, 1, expected);
    const ts::MutableView x_view = x.place(device());
    const ts::MutableView index_view = indices.place(device());
    ts::take_along_axis(x_view, index_view, overwrites_x ? x_view : index_view, -1, context_);
    out.fetch();
    EXPECT_TRUE(same_memory("out", out, expected));
  }
}

TEST_P(Conformance, TakeRefusesBadIndicesWithNothingWritten) {
  const std::tuple<KeyType, Bits, const char*> cases[] = {
      {kI64, 4, "indices holds 4 but the axis has 4 elements; use -4 to 3"},
      {kI8, kI8.from(-5), "indices holds -5"},
      {kI64, kI64.lowest(), "indices holds -9223372036854775808"},
      {kU64, kU64.highest(), "or more"},
      {kU32, kU32.highest(), "indices holds 4294967295"},
  };
  for (const auto& [type, bad, message] : cases) {
    for (const ts::Device where : {device(), ts::cpu}) {
      Array x(ts::f32, {4});
      Array indices(type.dtype, {3000});
      Array out(ts::f32, indices.shape());
      indices.fill(std::vector<Bits>(3000, 1));
      indices.set(2500, bad);
      const Array untouched = out;
      EXPECT_TRUE(refuses(TS_ERROR_INDEX, message, [&, &indices = indices] {
        ts::take_along_axis(x.place(where), indices.place(where), out.place(where), 0, context_);
      }));
      out.fetch();
      EXPECT_TRUE(same_memory("out", out, untouched));
    }
  }
}

TEST_P(Conformance, UncheckedBadIndicesOnADeviceYieldZero) {
  if (device().type == TS_DEVICE_CPU) GTEST_SKIP() << "indices on the host are always checked";
  context_.check = false;
  Array x(ts::u32, {3});
  Array indices(ts::i64, {5});
  Array out(ts::u32, {5});
  x.fill({10, 20, 30});
  indices.fill({2, 3, kI64.from(-4), kI64.highest(), kI64.from(-3)});
  ts::take_along_axis(x.place(device()), indices.place(device()), out.place(device()), 0, context_);
  out.fetch();
  EXPECT_EQ(out.elements(), (std::vector<Bits>{30, 0, 0, 0, 10}));
}

TEST_P(Conformance, TakeFromAnEmptyAxis) {
  Array x(ts::f32, {2, 0});
  Array none(ts::i64, {2, 0});
  Array nothing(ts::f32, {2, 0});
  EXPECT_NO_THROW(
      ts::take_along_axis(x.place(device()), none.place(device()), nothing.place(device()), 1, context_));
  Array zeros(ts::i64, {2, 1});
  Array out(ts::f32, {2, 1});
  zeros.fill({0, 0});
  EXPECT_TRUE(refuses(TS_ERROR_INDEX, "the axis of x is empty", [&] {
    ts::take_along_axis(x.place(device()), zeros.place(device()), out.place(device()), 1, context_);
  }));
}

}  // namespace
}  // namespace test
