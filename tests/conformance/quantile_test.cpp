// Quantiles, and kthvalue of several ranks.
#include "backend/gpu/sort/sample_positions.h"
#include "conformance/gpu_methods.h"

namespace test {
namespace {

using Method = ts::QuantileMethod;

struct Place {
  std::int64_t rank;
  double fraction;
};

// NumPy's rules, in its own arithmetic.
Place reference_place(Method method, double q, bool is_float32, std::int64_t count) {
  const auto factor = static_cast<double>(method == Method::inverted_cdf ? count : count - 1);
  const volatile double position = is_float32 ? static_cast<float>(q * factor) : q * factor;
  const double lower = std::floor(position);
  const double higher = std::ceil(position);
  const double rank = method == Method::higher         ? higher
                      : method == Method::nearest      ? std::nearbyint(position)
                      : method == Method::inverted_cdf ? std::max(higher - 1, 0.0)
                                                       : lower;
  return {static_cast<std::int64_t>(rank), method == Method::linear     ? position - lower
                                           : method == Method::midpoint ? (higher - lower) / 2
                                                                        : 0};
}

// By the CPU, from just the two neighbours. The Python tests hold that to exact arithmetic.
Bits between(const KeyType& type, const KeyType& out_type, const Row& pair, double fraction) {
  Array x(type.dtype, {2});
  Array out(out_type.dtype, {});
  x.fill(pair);
  ts::quantile(x.place(ts::cpu), fraction, out.place(ts::cpu),
               {.method = fraction == 0 ? Method::lower : Method::linear});
  return out.get(0);
}

class Quantiles : public GpuMethods {
 protected:
  std::vector<double> draw_shares(std::int64_t count) {
    constexpr double kCommon[] = {0, 1, 0.5, 0.5, 0.1, 0.25, 0.999, 1e-30};
    std::vector<double> shares(count);
    for (double& q : shares)
      q = one_in(2) ? kCommon[random_() % std::size(kCommon)] : std::uniform_real_distribution()(random_);
    return shares;
  }

  // The method, the rule for NaNs, and the types and layouts of q and of the result are drawn at random.
  testing::AssertionResult finds_quantiles(const KeyType& type, Array x, std::int32_t axis,
                                           std::vector<double> shares, const char* data = "given") {
    ts::QuantileOptions options = {
        {}, static_cast<Method>(one_in(2) ? 0 : random_() % 6), !one_in(3), one_in(4)};
    if (axis != ts::flatten && !x.shape().empty()) options.axes = {axis};
    const bool picks = options.method != Method::linear && options.method != Method::midpoint;
    const KeyType& out_type = (picks || type.is_float()) && !one_in(4) ? type : kFloatTypes[random_() % 4];
    const bool is_scalar = shares.size() == 1 && one_in(2);
    const KeyType& q_type = !is_scalar && one_in(3) ? kF32 : kF64;
    Array q = any_layout(q_type.dtype, {std::ssize(shares)});
    for (std::int64_t i = 0; i < q.count(); ++i) {
      q.set(i, q_type.from(shares[i]));
      shares[i] = q_type.value(q.get(i));
    }
    ts::Shape shape = is_scalar ? ts::Shape{} : q.shape();
    for (std::int32_t i = 0, rank = static_cast<std::int32_t>(x.shape().size()); i < rank; ++i) {
      const bool is_reduced = options.axes.empty() || i == (axis + rank) % rank;
      if (!is_reduced || options.keepdims) shape.push_back(is_reduced ? 1 : x.shape()[i]);
    }
    std::vector<Array> arrays = {x, q, any_layout(out_type.dtype, shape)};
    std::vector<Array> expected = arrays;
    const Row elements = x.elements();
    std::int64_t number = 0;
    for_each_row(x.shape(), axis, [&](std::int64_t first, std::int64_t step, std::int64_t length) {
      Row row(length);
      for (std::int64_t i = 0; i < length; ++i) row[i] = elements[first + i * step];
      const std::vector<std::int64_t> order = reference_argsort(type, row, {});
      const std::int64_t count =
          length - std::ranges::count_if(row, [&](Bits bits) { return std::isnan(type.value(bits)); });
      for (std::int64_t i = 0; i < q.count(); ++i) {
        Bits result = between(kF32, out_type.is_float() ? out_type : kF32, {kF32.nan(), 0}, 0);
        if (count == length || (count > 0 && options.omit_nans)) {
          const auto [rank, fraction] = reference_place(options.method, shares[i], &q_type == &kF32, count);
          const Bits lower = row[order[rank]];
          result = fraction == 0 && &out_type == &type
                       ? (type.is_float() ? lower : type.integer(lower))
                       : between(type, out_type, {lower, row[order[rank + (fraction != 0)]]}, fraction);
        }
        expected[2].set(i * (x.count() / length) + number, result);
      }
      ++number;
    });
    return computes(arrays, expected, one_in(8),
                    [&](const Views& views) {
                      is_scalar ? ts::quantile(views[0], shares[0], views[2], options, context_)
                                : ts::quantile(views[0], views[1], views[2], options, context_);
                    })
           << " (" << type.name << " " << testing::PrintToString(x.shape()) << " to " << out_type.name
           << ", axis " << axis << ", " << data << ", q " << testing::PrintToString(shares) << " as "
           << q_type.name << ", method " << static_cast<int>(options.method) << ", omits "
           << options.omit_nans << ")";
  }

  testing::AssertionResult finds_ranks(const KeyType& type, Array x, std::int32_t axis,
                                       const std::vector<double>& shares, ts::SortOptions options) {
    options.axis = axis;
    ts::Shape shape = axis == ts::flatten || x.shape().empty() ? ts::Shape{1} : x.shape();
    const std::int32_t result_axis = axis == ts::flatten ? 0 : axis;
    shape[(result_axis + shape.size()) % shape.size()] = std::ssize(shares);
    std::vector<Array> arrays = {x, any_layout(one_in(2) ? ts::i64 : ts::u32, {std::ssize(shares)}),
                                 any_layout(type.dtype, shape), any_layout(index_type(), shape)};
    Rows rows;
    for_each_row(x.shape(), axis, [&](std::int64_t first, std::int64_t step, std::int64_t length) {
      for (rows.emplace_back(); std::ssize(rows.back()) < length; first += step)
        rows.back().push_back(x.get(first));
    });
    for (std::int64_t i = 0; i < std::ssize(shares); ++i)
      arrays[1].set(i, 1 + static_cast<Bits>(shares[i] * static_cast<double>(rows[0].size() - 1)));
    std::vector<Array> expected = arrays;
    auto row = rows.begin();
    for_each_row(shape, result_axis, [&](std::int64_t first, std::int64_t step, std::int64_t count) {
      const std::vector<std::int64_t> order = reference_argsort(type, *row, options);
      for (std::int64_t i = 0; i < count; ++i) {
        expected[2].set(first + i * step, (*row)[order[arrays[1].get(i) - 1]]);
        expected[3].set(first + i * step, order[arrays[1].get(i) - 1]);
      }
      ++row;
    });
    return computes(arrays, expected, one_in(8),
                    [&](const Views& views) {
                      ts::kthvalue(views[0], views[1], views[2], views[3], options, context_);
                    })
           << " (" << type.name << " " << testing::PrintToString(x.shape()) << ", axis " << axis << ", k "
           << testing::PrintToString(arrays[1].elements()) << ", descending " << options.descending << ", by "
           << static_cast<int>(options.by) << ")";
  }

  ts::SortOptions any_order() {
    return {-1, one_in(2), static_cast<ts::Nan>(random_() % 3), static_cast<ts::By>(one_in(3))};
  }

  // The back end's methods, each with a length that it takes.
  [[nodiscard]] static std::vector<std::pair<const char*, std::int64_t>> methods() {
    const std::string_view name = GetParam();
    if (name == "cpu") return {{"sorting_network", 300}, {"quickselect", 5000}, {"floyd_rivest", 140'000}};
    if (name != "cuda" && name != "hip") return {{"grid_radix_select", 35'000}};
    return {{"thread_sorting_network", 64},
            {"register_radix_select", 5000},
            {"cluster_radix_select", 35'000},
            {"floyd_rivest", 35'000}};
  }
};
ON_EVERY_BACKEND(Quantiles);

const char* any_method(Draw& draw) {
  constexpr const char* kMethods[] = {nullptr,
                                      nullptr,
                                      "floyd_rivest",
                                      "floyd_rivest",
                                      "grid_radix_select",
                                      "quickselect",
                                      "register_radix_select",
                                      "cluster_radix_select",
                                      "sort_and_gather"};
  return draw.one_of(kMethods);
}

TEST_P(Quantiles, DifferentialQuantiles) {
  for_each_case([&](Draw& draw) {
    const Along along = draw.rows();
    const KeyType& type = draw.type();
    const Distribution& data = draw.data();
    Array x = any_layout(type.dtype, along.shape, true);
    draw_rows(x, type, along.axis, data);
    // Forced methods give each row and rank a block of its own, which is slow to emulate.
    const bool has_few_rows = x.count() / along.length <= 8;
    context_.method = has_few_rows ? any_method(draw) : nullptr;
    return finds_quantiles(type, x, along.axis,
                           draw_shares(draw.one_in(2) ? 1 : draw.size(has_few_rows && !is_slow() ? 70 : 4)),
                           data.name);
  });
}

TEST_P(Quantiles, DifferentialRanks) {
  for_each_case([&](Draw& draw) {
    const Along along = draw.rows();
    const KeyType& type = draw.type();
    Array x = any_layout(type.dtype, along.shape, true);
    draw_rows(x, type, along.axis, draw.data());
    const bool has_few_rows = x.count() / along.length <= 8;
    context_.method = has_few_rows ? any_method(draw) : nullptr;
    return finds_ranks(type, x, along.axis, draw_shares(draw.size(has_few_rows && !is_slow() ? 40 : 3)),
                       any_order());
  });
}

TEST_P(Quantiles, EveryMethodOnEveryDistribution) {
  for (const auto& [method, length] : methods()) {
    for (const Distribution& data : distributions()) {
      const KeyType& type = kOnePerWidth[random_() % 4];
      const Array x =
          drawn(type, {1 + one_in(3), length - static_cast<std::int64_t>(random_() % 5)}, data.name);
      watch(method);
      context_.threads = 1 + static_cast<int>(random_() % 3);
      ASSERT_TRUE(finds_quantiles(type, x, -1, draw_shares(1 + random_() % 3), data.name)) << method;
      ASSERT_TRUE(finds_ranks(type, x, -1, draw_shares(1 + random_() % 2), any_order()))
          << method << " " << data.name;
      ASSERT_TRUE(used("select_ranks", method));
    }
  }
}

TEST_P(Quantiles, AZeroHasTheSignOfTheStableSort) {
  for (const auto& [method, length] : methods()) {
    for (const std::uint64_t period : {2, 50}) {
      Array x = drawn(kF32, {1, length});
      for (std::int64_t i = 0; i < length; ++i) x.set(i, one_in(period) ? x.get(i) & kF32.sign() : x.get(i));
      watch(method);
      ASSERT_TRUE(finds_quantiles(kF32, x, -1, {0.497, 0.499, 0.5, 0.501, 0.503, 0.3, 0.7})) << method;
    }
  }
}

TEST_P(Quantiles, RowsOfAlmostOnlyNans) {
  for (const auto& [method, length] : methods()) {
    Array x = drawn(kF32, {3, length});
    for (std::int64_t i = 0; i < x.count(); ++i) {
      if (i < length || (i < 2 * length ? i % length != 7 : !one_in(9)))
        x.set(i, kF32.nan() | (i % 2 * kF32.sign()));
    }
    watch(method);
    for (int repeat = 0; repeat < 3; ++repeat)
      ASSERT_TRUE(finds_quantiles(kF32, x, -1, draw_shares(2))) << method;
  }
}

TEST_P(Quantiles, ManyQuantilesOfALongRow) {
  const std::int64_t length = is_slow() ? 70'000 : 5'000'001;
  for (const std::int64_t count : {1, 16, 33}) {
    watch(is_slow() ? "floyd_rivest" : nullptr);
    ASSERT_TRUE(finds_quantiles(kF32, drawn(kF32, {length}), 0, draw_shares(count)));
  }
}

// The sampled elements are the least, or else all but a few of them lie close together.
TEST_P(Quantiles, AMisleadingSampleOnAGpu) {
  if (methods().size() != 4) GTEST_SKIP() << "the sample's places are those of CUDA and HIP";
  constexpr std::int64_t kLength = 40'000;
  for (const bool overflows_list : {false, true}) {
    Array x = drawn(kF32, {1, kLength});
    for (std::int64_t i = 0; i < kLength; ++i)
      x.set(i, kF32.from(overflows_list ? kF32.value(x.get(i)) / 1000 : 50 + kF32.value(x.get(i))));
    for (int bits = 6; bits <= 12; ++bits) {
      for (std::uint32_t stratum = 0; stratum < 1U << bits; ++stratum) {
        const std::int64_t offset =
            static_cast<std::int64_t>(Bits{::ts::gpu::hash_of_stratum(stratum)} * kLength >> 32);
        x.set((stratum * kLength + offset) >> bits, kF32.from(std::normal_distribution()(random_)));
      }
    }
    watch("floyd_rivest");
    ASSERT_TRUE(finds_quantiles(kF32, x, -1, {0.5}));
    ASSERT_TRUE(finds_ranks(kF32, x, -1, {0.5}, {}));
    EXPECT_TRUE(fell_back_to("outside_bracket"));
  }
}

TEST_P(Quantiles, OneLongRowTakesATenthOfItsSize) {
  for (const KeyType& type : kOnePerWidth) {
    for (const std::int64_t length : {1 << 20, 5'000'000, 1 << 24, 1 << 27}) {
      // For many quantiles, a shorter row or one of bytes is sorted.
      for (const std::int64_t count : {1, length > 1 << 22 && type.bytes() > 1 ? 16 : 2}) {
        Array few(ts::f64, {count});
        Array one(type.dtype, {1});
        std::size_t bytes = 0;
        ts::Context query = context_;
        query.workspace_query = &bytes;
        const ts::View x = ts::View(one.place(device()).data(), type.dtype, {length}, device()).strided({0});
        ts::quantile(x, few.place(device()), Array(ts::f64, {count}).place(device()), {}, query);
        EXPECT_LE(bytes, length * type.bytes() / 10) << type.name << " " << length << ", " << count;
      }
    }
  }
}

TEST_P(Quantiles, RefusesBadInput) {
  Array x = drawn(kF32, {2, 5});
  Array empty(ts::f32, {2, 0});
  Array out(ts::f32, {2});
  Array indices(ts::i64, {2, 2});
  Array values(ts::f32, {2, 2});
  Array q(ts::f64, {2});
  Array k(ts::i32, {2});
  q.fill({kF64.from(0.5), kF64.from(1.25)});
  k.fill({1, 6});
  const auto refuses_with = [&](const char* message, auto call) {
    try {
      call();
      ADD_FAILURE() << "nothing was refused: " << message;
    } catch (const ts::Error& error) {
      EXPECT_NE(std::string_view(error.what()).find(message), std::string_view::npos) << error.what();
    }
  };
  const ts::MutableView rows = x.place(device());
  const ts::MutableView result = out.place(device());
  const ts::QuantileOptions along = {.axes = {1}};
  refuses_with("q is -0.1; it must be from 0 to 1",
               [&] { ts::quantile(rows, -0.1, result, along, context_); });
  refuses_with("q is nan", [&] { ts::quantile(rows, NAN, result, along, context_); });
  refuses_with("q is 1.25", [&] { ts::quantile(rows, q.place(device()), result, {}, context_); });
  refuses_with("axis 1 of x is empty", [&] { ts::median(empty.place(device()), result, along, context_); });
  refuses_with("method is 6", [&] { ts::median(rows, result, {{1}, static_cast<Method>(6)}, context_); });
  refuses_with("axes holds -1 twice", [&] { ts::median(rows, result, {.axes = {1, -1}}, context_); });
  refuses_with("it must be a float type", [&] { ts::median(rows, k.place(device()), along, context_); });
  refuses_with("k holds 6 but the axis has 5 elements", [&] {
    ts::kthvalue(rows, k.place(device()), values.place(device()), indices.place(device()), {}, context_);
  });
  const Array before = out;
  out.fetch();
  EXPECT_TRUE(same_memory("out", out, before));
}

}  // namespace
}  // namespace test
