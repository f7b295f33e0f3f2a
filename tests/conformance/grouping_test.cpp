// searchsorted, unique, lexsort and group_by.
#include <numeric>

#include "conformance/conformance.h"
#include "support/reference.h"

namespace test {
namespace {

bool is_less(const KeyType& type, Bits a, Bits b) {
  return !std::isnan(type.value(a)) && !(type.exact(a) >= type.exact(b));
}

class Grouping : public Conformance {
 protected:
  // One side may broadcast.
  testing::AssertionResult searches_right(const KeyType& type, const Distribution& data, std::int64_t rows,
                                          std::int64_t length, std::int64_t count) {
    const std::uint64_t shared = random_() % 4;
    std::vector<Array> arrays = {
        any_layout(type.dtype, shared == 0 ? ts::Shape{length} : ts::Shape{shared == 1 ? 1 : rows, length}),
        any_layout(type.dtype, {shared == 2 ? 1 : rows, count}, true),
        any_layout(index_type(), {rows, count})};
    const Row pool = data.draw(type, length / 2 + 9, random_);
    const auto less = [&](Bits a, Bits b) { return is_less(type, a, b); };
    Rows sorted(shared < 2 ? 1 : rows);
    for (std::int64_t i = 0; i < std::ssize(sorted); ++i) {
      Row row(length);
      for (Bits& element : row) element = pool[random_() % pool.size()];
      for (const std::int64_t column : reference_argsort(type, row, {})) {
        arrays[0].set(i * length + std::ssize(sorted[i]), row[column]);
        sorted[i].push_back(row[column]);
      }
    }
    for (std::int64_t i = 0; i < arrays[1].count(); ++i) arrays[1].set(i, pool[random_() % pool.size()]);

    const bool right = one_in(2);
    std::vector<Array> expected = arrays;
    for (std::int64_t i = 0; i < rows * count; ++i) {
      const Row& row = sorted[i / count % sorted.size()];
      const Bits value = arrays[1].get(i % arrays[1].count());
      expected[2].set(i, (right ? std::ranges::upper_bound(row, value, less)
                                : std::ranges::lower_bound(row, value, less)) -
                             row.begin());
    }
    return computes(arrays, expected, one_in(8),
                    [&](const Views& views) {
                      ts::searchsorted(views[0], views[1], views[2],
                                       {right ? ts::Side::right : ts::Side::left}, context_);
                    })
           << " (" << type.name << ", " << count << " in " << rows << " x " << length << ", right " << right
           << ", shared " << shared << ")";
  }

  testing::AssertionResult finds_unique(const KeyType& type, const ts::Shape& shape,
                                        const Distribution& data) {
    Array input = any_layout(type.dtype, shape, true);
    draw_rows(input, type, ts::flatten, data);
    const Row x = input.elements();
    const std::vector<std::int64_t> order = reference_argsort(type, x, {});
    std::vector<std::int64_t> starts;
    for (std::int64_t i = 0; i < std::ssize(x); ++i) {
      if (i == 0 || is_less(type, x[order[i - 1]], x[order[i]])) starts.push_back(i);
    }
    const std::int64_t distinct = std::ssize(starts);
    starts.push_back(std::ssize(x));
    const ts::Shape room = {distinct + static_cast<std::int64_t>(random_() % 3)};
    std::vector<Array> arrays = {input, any_layout(type.dtype, room), any_layout(index_type(), room),
                                 any_layout(index_type(), shape), any_layout(index_type(), room)};
    const std::uint64_t wanted = random_() % 8;
    std::vector<Array> expected = arrays;
    for (std::int64_t run = 0; run < distinct; ++run) {
      expected[1].set(run, x[order[starts[run]]]);
      if ((wanted & 1) != 0) expected[2].set(run, order[starts[run]]);
      for (std::int64_t i = starts[run]; (wanted & 2) != 0 && i < starts[run + 1]; ++i)
        expected[3].set(order[i], run);
      if ((wanted & 4) != 0) expected[4].set(run, starts[run + 1] - starts[run]);
    }
    std::int64_t found = -1;
    testing::AssertionResult result = computes(arrays, expected, one_in(8), [&](const Views& views) {
      const auto optional = [&](int i) {
        return (wanted >> i & 1) != 0 ? std::optional(views[2 + i]) : std::nullopt;
      };
      found = ts::unique(views[0], {views[1], optional(0), optional(1), optional(2)}, context_);
    });
    if (result && found != distinct) result = testing::AssertionFailure() << found << ", not " << distinct;
    return result << " (" << type.name << " " << testing::PrintToString(shape) << ", " << data.name
                  << ", results " << wanted << ")";
  }

  testing::AssertionResult lexsorts_right(const ts::Shape& shape, std::int32_t axis, const Distribution& data,
                                          std::vector<KeyType> types = {}) {
    for (std::uint64_t count = types.empty() ? 1 + random_() % 4 : 0; count > 0; --count)
      types.push_back(kKeyTypes[random_() % (one_in(2) ? 5 : std::size(kKeyTypes))]);  // Often narrow.
    const ts::SortOptions options = {axis, one_in(2), static_cast<ts::Nan>(random_() % 3)};
    const std::uint64_t reversed =
        one_in(2) ? 0 : random_() % (std::uint64_t{1} << std::min<std::size_t>(types.size(), 63));
    const ts::Shape result_shape = axis == ts::flatten && !shape.empty() ? ts::Shape{count_of(shape)} : shape;
    std::vector<Array> arrays;
    std::vector<std::pair<KeyType, Rows>> keys;
    keys.reserve(types.size());
    for (const KeyType& type : types) {
      keys.emplace_back(
          type, draw_rows(arrays.emplace_back(any_layout(type.dtype, shape, true)), type, axis, data));
    }
    arrays.push_back(any_layout(index_type(), result_shape));

    std::vector<Array> expected = arrays;
    std::size_t number = 0;
    for_each_row(shape, axis, [&](std::int64_t first, std::int64_t step, std::int64_t length) {
      std::vector<std::int64_t> order(length);
      std::iota(order.begin(), order.end(), 0);
      for (std::uint64_t bit = 1; const auto& [type, rows] : keys) {
        const bool descending = options.descending != ((reversed & std::exchange(bit, 2 * bit)) != 0);
        Row row;
        for (const std::int64_t column : order) row.push_back(rows[number][column]);
        std::vector<std::int64_t> moves = reference_argsort(type, row, {-1, descending, options.nan});
        for (std::int64_t& move : moves) move = order[move];
        order = moves;
      }
      for (std::int64_t i = 0; i < length; ++i) expected.back().set(first + i * step, order[i]);
      ++number;
    });
    return computes(arrays, expected, one_in(8),
                    [&](const Views& views) {
                      ts::lexsort_mixed({views.begin(), views.end() - 1}, reversed, views.back(), options,
                                        context_);
                    })
           << " (" << keys.size() << " keys of " << testing::PrintToString(shape) << ", axis " << axis << ")";
  }

  // Padding, the inverse and the method are drawn at random.
  testing::AssertionResult groups_right(const ts::Shape& shape, std::int64_t groups) {
    const KeyType& type = kKeyTypes[1 + random_() % 8];
    const std::int64_t count = count_of(shape);
    // Each adds a sort, and a software driver takes seconds to compile the shaders of a long one.
    const bool is_plain = count > 500 && is_slow() && !is_emulated() && device().type != TS_DEVICE_CPU;
    const std::int64_t most_padding = 1 + 20'000 / std::max<std::int64_t>(std::min(count, groups), 1);
    const std::int64_t pad_to =
        is_plain || one_in(2)
            ? 1
            : 1 + static_cast<std::int64_t>(
                      random_() % (one_in(2) ? std::min<std::int64_t>(most_padding, 9) : most_padding));
    const bool has_inverse = !is_plain && one_in(2);
    context_.method = one_in(3) ? "sort_and_search" : nullptr;
    std::vector<Array> arrays = {any_layout(type.dtype, shape, true),
                                 any_layout(index_type(), {count + std::min(count, groups) * (pad_to - 1)}),
                                 any_layout(index_type(), {groups + 1}), any_layout(index_type(), shape)};
    for (std::int64_t i = 0; i < count; ++i)
      arrays[0].set(i, one_in(10) ? random_() : random_() % (groups + 2));
    Rows members(groups + 1);
    for (std::int64_t i = 0; i < count; ++i) {
      const Bits id = arrays[0].get(i);
      members[type.value(id) >= 0 && type.value(id) < static_cast<double>(groups) ? id : groups].push_back(i);
    }
    std::vector<Array> expected = arrays;
    expected[1].fill(Row(arrays[1].count(), count));
    std::int64_t slot = 0;
    for (std::int64_t group = 0; group <= groups; ++group) {
      while (slot % pad_to != 0) ++slot;
      expected[2].set(group, slot);
      for (const Bits member : members[group]) {
        if (has_inverse) expected[3].set(static_cast<std::int64_t>(member), slot);
        expected[1].set(slot++, member);
      }
    }
    return computes(arrays, expected, one_in(8),
                    [&](const Views& v) {
                      if (pad_to == 1 && !has_inverse)
                        return ts::group_by(v[0], groups, v[1], v[2], context_);
                      ts::group_by_padded(v[0], groups, pad_to, v[1], v[2],
                                          has_inverse ? std::optional(v[3]) : std::nullopt, context_);
                    })
           << " (" << type.name << " " << testing::PrintToString(shape) << ", " << groups
           << " groups, padded to " << pad_to << ", inverse " << has_inverse << ", sorted "
           << (context_.method != nullptr) << ")";
  }
};
ON_EVERY_BACKEND(Grouping);

TEST_P(Grouping, DifferentialSearchsorted) {
  for_each_case([&](Draw& draw) {
    const std::int64_t length = draw.one_in(50) ? 0 : draw.length();
    const std::int64_t count = draw.size(draw.budget() / 4);
    const std::int64_t rows = draw.size(draw.budget() / std::max(length, count));
    const KeyType& type = draw.type();
    return searches_right(type, draw.data(), rows, length, count);
  });
}

TEST_P(Grouping, DifferentialUnique) {
  for_each_case([&](Draw& draw) {
    const ts::Shape shape = draw.tensor().shape;
    const KeyType& type = draw.type();
    return finds_unique(type, shape, draw.data());
  });
}

TEST_P(Grouping, DifferentialLexsort) {
  for_each_case([&](Draw& draw) {
    const Along along = draw.tensor();
    return lexsorts_right(along.shape, along.axis, draw.data());
  });
}

TEST_P(Grouping, DifferentialGroupBy) {
  for_each_case([&](Draw& draw) {
    const ts::Shape shape = draw.tensor().shape;
    return groups_right(shape, draw.size(2 * draw.budget()) - draw.below(2));
  });
}

TEST_P(Grouping, SearchesEveryTypeAndLength) {
  for (const KeyType& type : kKeyTypes) {
    for (const std::int64_t length : {0, 1, 2, 7, 64, 1000, type.bytes() == 8 ? 30'000 : 1025}) {
      const std::int64_t rows = 1 + static_cast<std::int64_t>(random_() % 3);
      const std::int64_t count = length == 30'000 ? 9000 : one_in(4) ? 1 : 600;
      ASSERT_TRUE(
          searches_right(type, distribution(one_in(2) ? "special" : "any bits"), rows, length, count));
    }
  }
}

TEST_P(Grouping, SearchesForMoreValuesThanTheTypeHas) {
  for (const KeyType& type : {kBool, kI8, kF8e5m2, kI16, kBf16}) {
    const std::int64_t values = std::int64_t{1} << 8 * type.bytes();
    if (is_slow() && values > 256) continue;
    for (const std::int64_t count : {2 * values - 1, 2 * values, 2 * values + 77}) {
      for (const std::int64_t rows : {1, 2})
        ASSERT_TRUE(searches_right(type, distribution(one_in(2) ? "special" : "any bits"), rows, 300, count));
    }
  }
}

TEST_P(Grouping, UniqueOfEveryTypeAndResult) {
  for (const KeyType& type : kKeyTypes) {
    for (const ts::Shape& shape : {ts::Shape{}, {0}, {5, 3}, {1023}, {2, 512}, {1025}, {7, 3001}}) {
      const char* const names[] = {"special", "any bits", "16 values", "all equal", "mostly lowest"};
      context_.threads = 1 + static_cast<int>(random_() % 3);
      ASSERT_TRUE(finds_unique(type, shape, distribution(names[random_() % 5])));
    }
  }
}

TEST_P(Grouping, LexsortLeadsWithTheLastKey) {
  for (const ts::Shape& shape : {ts::Shape{}, {1}, {50}, {3, 40, 2}, {20'000}, {2, 9000}}) {
    for (const std::int32_t axis : {ts::flatten, shape.size() == 3 ? 1 : -1})
      ASSERT_TRUE(lexsorts_right(shape, axis, distribution("16 values")));
  }
}

TEST_P(Grouping, LexsortOfKeysThatShareAWord) {
  for (const auto& types : std::vector<std::vector<KeyType>>{{kI8, kU8},
                                                             {kI16, kI16},
                                                             {kI8, kI8, kU8},
                                                             {kI8, kU8, kI16},
                                                             {kU16, kI8, kI8, kI8, kU8},
                                                             {kF32, kI8, kI16, kU16},
                                                             {kI8, kBool, kI8, kI8, kF64}}) {
    for (const ts::Shape& shape : {ts::Shape{}, {3, 41}, {3001}})
      ASSERT_TRUE(lexsorts_right(shape, one_in(3) ? ts::flatten : -1, distribution("16 values"), types));
  }
}

TEST_P(Grouping, GroupsAnyIdsWithStraysLast) {
  if (is_emulated()) configure_emulator({.shared_bytes = 16 << 10});
  for (const std::int64_t groups : {0, 1, 8, 255, 256, 2046, 65'535, 65'536}) {
    for (const ts::Shape& shape : {ts::Shape{}, {0}, {70, 8}, {20'000}})
      ASSERT_TRUE(groups_right(shape, groups));
  }
}

TEST_P(Grouping, GroupsTheIdsOfALargeBatch) {
  for (const std::int64_t groups : {3, 256})
    ASSERT_TRUE(groups_right({is_slow() ? 2500 : 16'384, 8}, groups));
}

TEST_P(Grouping, GroupsMayOverwriteTheirIds) {
  std::vector<Array> arrays = {{ts::i32, {3000}}, {ts::i32, {3}}};
  std::vector<Array> expected = arrays;
  for (std::int64_t i = 0; i < 3000; ++i) {
    arrays[0].set(i, 1 - i % 2);
    expected[0].set(i, i < 1500 ? 2 * i + 1 : 2 * (i - 1500));
  }
  expected[1].fill({0, 1500, 3000});
  EXPECT_TRUE(computes(arrays, expected, false,
                       [&](const Views& v) { ts::group_by(v[0], 2, v[0], v[1], context_); }));
}

// A type's extremes and special values, and its nearest numbers to those of `other`, with their neighbours.
Row numbers_around(const KeyType& type, const KeyType& other, const Row& others, Random& random) {
  Row row = distribution("any bits").draw(type, 20, random);
  for (const Bits bits :
       {type.lowest(), type.highest(), Bits{0}, Bits{1}, type.sign(), type.nan(), type.ones()})
    row.push_back(bits);
  for (const Bits bits : others) {
    if (std::isnan(other.value(bits))) continue;
    const Bits near = type.from(other.value(bits));
    for (const Bits step : {-1, 0, 1}) row.push_back((near + step) & type.ones());
  }
  return row;
}

// Where a number stands in an order: its class, its value, and which of the two zeros it is.
std::tuple<int, Exact, int> standing(const KeyType& type, Bits bits, const ts::SearchOptions& options) {
  const double value = type.value(bits);
  const int sign = type.is_float() && (bits & type.sign()) != 0 ? -1 : 1;
  const int way = options.descending ? -1 : 1;
  const bool is_total = options.nan == ts::Nan::total;
  if (std::isnan(value)) return {options.nan == ts::Nan::last ? 1 : way * (is_total ? sign : 1), {}, 0};
  return {0, type.exact(bits).times(way), is_total && value == 0 ? way * sign : 0};
}

TEST_P(Grouping, SearchesCompareAnyTwoTypesExactly) {
  for (const KeyType& type : kKeyTypes) {
    for (const KeyType& value_type : kKeyTypes) {
      const ts::SearchOptions options = {one_in(2) ? ts::Side::left : ts::Side::right, one_in(2),
                                         static_cast<ts::Nan>(random_() % 3)};
      Row pool = numbers_around(type, value_type, numbers_around(value_type, type, {}, random_), random_);
      Row sought = numbers_around(value_type, type, pool, random_);
      if (options.nan == ts::Nan::total) {
        // This order also tells NaNs' payloads apart, and an integer's zero has no sign.
        std::erase_if(pool, [&](Bits bits) { return std::isnan(type.value(bits)); });
        if (!type.is_float())
          std::erase_if(sought,
                        [&](Bits bits) { return value_type.is_float() && bits == value_type.sign(); });
      }
      const ts::Shape shape = {std::ssize(sought)};
      std::vector<Array> arrays = {
          {type.dtype, {std::ssize(pool)}}, any_layout(value_type.dtype, shape), {index_type(), shape}};
      std::int64_t place = 0;
      for (const std::int64_t at : reference_argsort(type, pool, {0, options.descending, options.nan}))
        arrays[0].set(place++, pool[at]);
      arrays[1].fill(sought);
      std::vector<Array> expected = arrays;
      for (std::int64_t i = 0; i < shape[0]; ++i) {
        const auto own = standing(value_type, sought[i], options);
        expected[2].set(i, std::ranges::count_if(pool, [&](Bits bits) {
                          return options.side == ts::Side::left ? standing(type, bits, options) < own
                                                                : standing(type, bits, options) <= own;
                        }));
      }
      ASSERT_TRUE(computes(arrays, expected, false,
                           [&](const Views& v) { ts::searchsorted(v[0], v[1], v[2], options, context_); }))
          << value_type.name << " in " << type.name << ", side " << static_cast<int>(options.side)
          << ", descending " << options.descending << ", nan " << static_cast<int>(options.nan);
    }
  }
}

TEST_P(Grouping, BadGroupingsAreRefusedWithNothingWritten) {
  std::vector<Array> arrays = {{ts::f32, {2, 3}}, {ts::f32, {3, 3}}, {ts::i64, {2, 3}},
                               {ts::f32, {2}},    {ts::i64, {6}},    {ts::i64, {3}}};
  arrays[0].fill({1, 2, 3, 1, 2, 3});
  const std::vector<Array> before = arrays;
  EXPECT_TRUE(writes(arrays, before, device(), [&](const Views& v) {
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "all axes but the last",
                        [&] { ts::searchsorted(v[0], v[1], v[2], {}, context_); }));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "nan is 7",
                        [&] { ts::searchsorted(v[0], v[0], v[2], {.nan = ts::Nan{7}}, context_); }));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "side is 7",
                        [&] { ts::searchsorted(v[0], v[0], v[2], {ts::Side{7}}, context_); }));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "values has room for 2 elements; x has 3",
                        [&] { ts::unique(v[0], {.values = v[3], .inverse = v[2]}, context_); }));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "overlaps", [&] {
      ts::unique(v[0], {.values = v[3], .index = v[4], .counts = v[4]}, context_);
    }));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "keys[1] has shape [3, 3]",
                        [&] { ts::lexsort({v[0], v[1]}, v[2], {}, context_); }));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "keys is empty", [&] { ts::lexsort({}, v[2], {}, context_); }));
    EXPECT_TRUE(
        refuses(TS_ERROR_TYPE, "ids has type float32", [&] { ts::group_by(v[0], 2, v[4], v[5], context_); }));
    EXPECT_TRUE(
        refuses(TS_ERROR_VALUE, "num_groups is -1", [&] { ts::group_by(v[2], -1, v[4], v[5], context_); }));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "offsets has shape [3]; it must be [4]",
                        [&] { ts::group_by(v[2], 3, v[4], v[5], context_); }));
  }));
}

}  // namespace
}  // namespace test
