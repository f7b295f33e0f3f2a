// rank, isin, and the distinct slices of a tensor.
#include <map>

#include "conformance/gpu_methods.h"
#include "support/reference.h"

namespace test {
namespace {

using Ranking = GpuMethods;
ON_EVERY_BACKEND(Ranking);

// Compares as the default order does: NaNs are equal and last, and the two zeros are equal.
using Comparable = std::pair<bool, Exact>;
Comparable comparable(const KeyType& type, Bits bits) {
  const Exact number = type.exact(bits);
  return std::isnan(number.nearest) ? Comparable{true, {}} : Comparable{false, number};
}
bool is_less(const std::vector<Comparable>& a, const std::vector<Comparable>& b) { return a < b; }

std::vector<double> reference_ranks(const KeyType& type, const Row& row, const ts::RankOptions& options) {
  const std::vector<std::int64_t> order = reference_argsort(type, row, {-1, options.descending, options.nan});
  const auto tie = [&](Bits a, Bits b) {
    return options.nan == ts::Nan::total && type.is_float() ? a == b
                                                            : comparable(type, a) == comparable(type, b);
  };
  std::vector<double> ranks(row.size());
  for (std::size_t begin = 0, end = 0, runs = 1; begin < row.size(); begin = end, ++runs) {
    while (end < row.size() && tie(row[order[begin]], row[order[end]])) ++end;
    for (std::size_t i = begin; i < end; ++i) {
      const std::size_t doubled[] = {begin + 1 + end, 2 * (begin + 1), 2 * end, 2 * runs, 2 * (i + 1)};
      ranks[order[i]] = static_cast<double>(doubled[static_cast<int>(options.method)]) / 2;
    }
  }
  return ranks;
}

TEST_P(Ranking, DifferentialRank) {
  for_each_case([&](Draw& draw) {
    const Along along = draw.tensor();
    const KeyType& type = draw.type();
    const Distribution& data = draw.data();
    const ts::RankOptions options = {along.axis, static_cast<ts::Ties>(draw.below(5)), draw.one_in(2),
                                     static_cast<ts::Nan>(draw.below(3))};
    const KeyType& out = options.method == ts::Ties::average ? (draw.one_in(2) ? kF32 : kF64)
                         : draw.one_in(2)                    ? kI32
                                                             : kI64;
    const ts::Shape shape = along.axis == ts::flatten ? ts::Shape{count_of(along.shape)} : along.shape;
    std::vector<Array> arrays = {any_layout(type.dtype, along.shape, true), any_layout(out.dtype, shape)};
    const Rows rows = draw_rows(arrays[0], type, along.axis, data);
    std::vector<Array> expected = arrays;
    auto row = rows.begin();
    for_each_row(along.shape, along.axis, [&](std::int64_t first, std::int64_t step, std::int64_t length) {
      const std::vector<double> ranks = reference_ranks(type, *row++, options);
      for (std::int64_t i = 0; i < length; ++i) expected[1].set(first + i * step, out.from(ranks[i]));
    });
    context_.method = draw.one_in(4) ? "sort_and_search" : nullptr;
    return computes(arrays, expected, draw.one_in(8),
                    [&](const Views& views) { ts::rank(views[0], views[1], options, context_); })
           << " (" << type.name << " " << testing::PrintToString(along.shape) << ", axis " << along.axis
           << ", " << data.name << ", method " << static_cast<int>(options.method) << ")";
  });
}

// A GPU partitions the ranks of such rows by their columns.
TEST_P(Ranking, RanksOfLongRows) {
  const std::int64_t length = is_slow() ? 70'001 : 4'500'000;
  std::vector<Array> arrays = {{ts::bf16, {2, length}}, {ts::f64, {2, length}}};
  const Rows rows = draw_rows(arrays[0], kBf16, 1, distribution("usual"));
  std::vector<Array> expected = arrays;
  std::int64_t at = 0;
  for (const auto& row : rows) {
    for (const double rank : reference_ranks(kBf16, row, {})) expected[1].set(at++, kF64.from(rank));
  }
  EXPECT_TRUE(computes(arrays, expected, false,
                       [&](const Views& views) { ts::rank(views[0], views[1], {}, context_); }));
}

// These values all have the same slot in the CPU's hash table.
TEST_P(Ranking, IsinOfCollidingValues) {
  constexpr Bits kInverseOfMultiplier = 0xf1de83e19937733d;
  constexpr std::int64_t kCount = 600;
  std::vector<Array> arrays = {{ts::u64, {kCount}}, {ts::u64, {kCount / 2}}, {ts::boolean, {kCount}}};
  for (std::int64_t i = 0; i < kCount; ++i) {
    const Bits folded = i * kInverseOfMultiplier;
    arrays[0].set(i, folded ^ folded >> 32);
    arrays[1].set(i / 2, arrays[0].get(i));
  }
  std::vector<Array> expected = arrays;
  for (std::int64_t i = 0; i < kCount; ++i) expected[2].set(i, i % 2);
  watch();
  EXPECT_TRUE(computes(arrays, expected, false,
                       [&](const Views& views) { ts::isin(views[0], views[1], views[2], context_); }));
  EXPECT_EQ(fallbacks_.contains("binary_search"), GetParam() == std::string_view("cpu"));
}

TEST_P(Ranking, DifferentialIsin) {
  for_each_case([&](Draw& draw) {
    const KeyType& type = draw.type();
    const KeyType& value_type = draw.one_in(2) ? type : draw.type();
    const ts::Shape shape = draw.tensor().shape;
    std::vector<Array> arrays = {any_layout(type.dtype, shape, true),
                                 any_layout(value_type.dtype, draw.tensor().shape, true),
                                 any_layout(ts::boolean, shape)};
    const Distribution& data = draw.data();
    draw_rows(arrays[0], type, ts::flatten, data);
    draw_rows(arrays[1], value_type, ts::flatten, data);
    for (std::int64_t i = 0; i < arrays[1].count() && arrays[0].count() > 0; i += 2) {
      const Bits element = arrays[0].get(draw.below(arrays[0].count()));
      const double number = type.value(element);
      if (&type == &value_type || !std::isnan(number))
        arrays[1].set(i, &type == &value_type ? element : value_type.from(number));
    }
    std::vector<Comparable> values;
    for (const Bits bits : arrays[1].elements()) values.push_back(comparable(value_type, bits));
    std::ranges::sort(values, std::less());
    std::vector<Array> expected = arrays;
    for (std::int64_t i = 0; i < arrays[0].count(); ++i)
      expected[2].set(i, std::ranges::binary_search(values, comparable(type, arrays[0].get(i)), std::less()));
    constexpr const char* kMethods[] = {nullptr, nullptr, "hash_table", "sort_and_search"};
    context_.method = draw.one_of(kMethods);
    return computes(arrays, expected, draw.one_in(8),
                    [&](const Views& views) { ts::isin(views[0], views[1], views[2], context_); })
           << " (" << type.name << " " << testing::PrintToString(shape) << " in " << value_type.name << " "
           << testing::PrintToString(arrays[1].shape()) << ", " << data.name << ")";
  });
}

TEST_P(Ranking, DifferentialUniqueSlices) {
  for_each_case([&](Draw& draw) {
    const KeyType& type = draw.type();
    const std::int64_t slices = draw.one_in(20) ? 0 : draw.size(draw.budget() / 8);
    ts::Shape shape = draw.one_in(20)
                          ? ts::Shape{0}
                          : draw.batch(std::min<std::int64_t>(draw.budget() / (slices + 1), 70), 2);
    const std::int64_t width = count_of(shape);
    const auto axis = static_cast<std::int32_t>(draw.below(std::ssize(shape) + 1));
    shape.insert(shape.begin() + axis, slices);
    // Most slices differ from one of a few others in at most one element.
    const Row pool = draw.data().draw(type, 3 * width + 3, random_);
    std::vector<std::vector<Comparable>> keys(slices);
    std::vector<std::pair<std::int64_t, std::int64_t>> recipes(slices);
    for (auto& recipe : recipes) recipe = {draw.below(3), draw.below(2 * width + 1)};
    Array x = any_layout(type.dtype, shape);
    std::int64_t column = 0;
    for_each_row(shape, axis, [&](std::int64_t first, std::int64_t step, std::int64_t /*length*/) {
      for (std::int64_t i = 0; i < slices; ++i) {
        x.set(
            first + i * step,
            pool[recipes[i].second == column ? draw.below(std::ssize(pool)) : 3 * column + recipes[i].first]);
        keys[i].push_back(comparable(type, x.get(first + i * step)));
      }
      ++column;
    });
    std::map<std::vector<Comparable>, std::vector<std::int64_t>, decltype(&is_less)> groups(is_less);
    for (std::int64_t i = 0; i < slices; ++i) groups[keys[i]].push_back(i);

    const ts::DType index = index_type();
    std::vector<Array> arrays = {x, any_layout(index, {slices}), any_layout(index, {slices}),
                                 any_layout(index, {slices})};
    std::vector<Array> expected = arrays;
    for (std::int64_t number = 0; const auto& [key, members] : groups) {
      expected[1].set(number, members[0]);
      for (const std::int64_t member : members) expected[2].set(member, number);
      expected[3].set(number++, members.size());
    }
    return computes(arrays, expected, draw.one_in(8),
                    [&](const Views& views) {
                      const std::int64_t count =
                          ts::unique_slices(views[0], axis, {views[1], views[2], views[3]}, context_);
                      EXPECT_TRUE(context_.workspace_query != nullptr || count == std::ssize(groups));
                    })
           << " (" << type.name << " " << testing::PrintToString(shape) << ", axis " << axis << ")";
  });
}

}  // namespace
}  // namespace test
