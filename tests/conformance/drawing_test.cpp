// Seeds, several draws, masks and log-probabilities. The tokens are compared with single draws on the CPU,
// which sampling_test.cpp checks against real numbers.
#include <array>

#include "conformance/conformance.h"
#include "support/reference.h"

namespace test {
namespace {

using Words = std::array<std::uint32_t, 4>;

Words philox(Words counter, std::uint64_t seed) {
  std::uint32_t key[] = {static_cast<std::uint32_t>(seed), static_cast<std::uint32_t>(seed >> 32)};
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xd2511f53} * counter[0];
    const std::uint64_t second = std::uint64_t{0xcd9e8d57} * counter[2];
    counter = {
        static_cast<std::uint32_t>(second >> 32) ^ counter[1] ^ key[0], static_cast<std::uint32_t>(second),
        static_cast<std::uint32_t>(first >> 32) ^ counter[3] ^ key[1], static_cast<std::uint32_t>(first)};
    key[0] += 0x9e3779b9;
    key[1] += 0xbb67ae85;
  }
  return counter;
}

// As docs/sampling.md defines it.
double uniform_of(std::uint64_t seed, std::uint64_t step, std::int64_t draw, std::int64_t row) {
  const auto low = [](std::uint64_t number) { return static_cast<std::uint32_t>(number); };
  return philox({low(step), low(step >> 32), low(draw), low(row)}, seed)[0] * 0x1p-32;
}

ts::View view_of(const KeyType& type, Array& array, const Row& row) {
  array = Array(type.dtype, {std::ssize(row)});
  array.fill(row);
  return array.place(ts::cpu);
}

// The log-softmax of a row in real numbers, and its tokens from the likeliest down.
struct LogSoftmax {
  LogSoftmax(const KeyType& type, const Row& row)
      : order(reference_argsort(type, row, {.descending = true, .nan = ts::Nan::last})) {
    const double greatest = type.value(row[order[0]]);
    double total = 0;
    for (const Bits bits : row) {
      const double logit = type.value(bits);
      of_token.push_back(!(logit > -INFINITY) ? -INFINITY : logit == greatest ? 0 : logit - greatest);
      total += std::exp(of_token.back());
    }
    for (double& logprob : of_token) logprob -= total > 0 ? std::log(total) : 0;
  }

  [[nodiscard]] bool allows(std::int64_t token, float logprob) const {
    const double exact = token < 0 ? -INFINITY : of_token[token];
    // Far from zero, float32 itself is coarser than the stated error, and it ends before float64 does.
    return exact < -3e38 ? logprob < -2.9e38F : std::abs(logprob - exact) <= 1e-4 + 2e-7 * std::abs(exact);
  }

  std::vector<std::int64_t> order;
  std::vector<double> of_token;
};

enum class Randomness { kUniform, kSharedSeed, kSeedAsTensor, kSeedOfEachRow };

struct DrawCase {
  KeyType type = kF32;
  ts::Shape batch;
  std::int64_t length;
  const Distribution* data = &distribution("usual");
  std::int32_t n = 0;
  std::int64_t top = -1;  // -1 for no log-probabilities.
};

class Drawing : public Conformance {
 protected:
  enum {
    kLogits,
    kMask,
    kUniform,
    kSeeds,
    kSteps,
    kFiltered,
    kTokens,
    kLogprobs,
    kRanks,
    kTopTokens,
    kTopLogprobs
  };

  // The layouts, the filters, the mask and the source of random numbers are drawn at random.
  testing::AssertionResult draws_right(const DrawCase& c) {
    const auto randomness = static_cast<Randomness>(random_() % 4);
    const bool has_mask = one_in(2);
    const bool has_steps = one_in(2);
    const std::int64_t draws = std::max(c.n, 1);
    const std::int64_t top = std::max<std::int64_t>(c.top, 0);
    const ts::Shape shape = with_last(c.batch, c.length);
    const ts::Shape drawn = c.n > 0 ? with_last(c.batch, c.n) : c.batch;
    const KeyType& seed_type = one_in(2) ? kU64 : kI32;
    const KeyType& step_type = one_in(2) ? kI64 : kU8;
    const KeyType& uniform_type = one_in(2) ? kF32 : kF64;
    // Long rows with gaps would not fit a binding under lowered limits.
    const auto make = [&](ts::DType dtype, const ts::Shape& sizes, bool may_broadcast = false) {
      return c.length < 2000 ? any_layout(dtype, sizes, may_broadcast) : Array(dtype, sizes);
    };
    std::vector<Array> arrays = {
        make(c.type.dtype, shape, true),
        make(ts::i32, with_last(one_in(4) ? ts::Shape{} : c.batch, (c.length + 31) / 32), true),
        make(uniform_type.dtype, drawn),
        make(seed_type.dtype, randomness == Randomness::kSeedOfEachRow ? c.batch : ts::Shape{}),
        make(step_type.dtype, c.batch, true),
        make(c.type.dtype, shape),
        make(index_type(), drawn),
        make(ts::f32, drawn),
        make(index_type(), drawn),
        make(index_type(), with_last(c.batch, top)),
        make(ts::f32, with_last(c.batch, top))};
    const Rows rows = draw_rows(arrays[kLogits], c.type, -1, *c.data);
    const int sparsity = static_cast<int>(random_() % 3) * 4;
    for (std::int64_t i = 0; i < arrays[kMask].count(); ++i) {
      Bits word = random_();
      for (int round = 0; round < sparsity; ++round) word &= random_();
      arrays[kMask].set(i, word);
    }
    for (std::int64_t i = 0; i < arrays[kUniform].count(); ++i)
      arrays[kUniform].set(i, uniform_type.from(one_in(9) ? (one_in(2) ? 0 : 1 - 0x1p-53)
                                                          : std::uniform_real_distribution()(random_)));
    for (const int numbers : {kSeeds, kSteps}) {
      for (std::int64_t i = 0; i < arrays[numbers].count(); ++i) arrays[numbers].set(i, random_());
    }
    const auto shared_step = static_cast<std::int64_t>(random_() >> 1);
    const ts::SamplingOptions filters = {one_in(8) ? 0.0 : 0.9,
                                         one_in(2) ? 0 : 1 + static_cast<std::int64_t>(random_() % 60),
                                         one_in(2) ? 1.0 : 0.8, one_in(4) ? 0.01 : 0.0};

    std::vector<Array> expected = arrays;
    for (std::int64_t row = 0; row < std::ssize(rows); ++row) {
      Row masked = rows[row];
      for (std::int64_t token = 0, words = (c.length + 31) / 32; has_mask && token < c.length; ++token) {
        if ((arrays[kMask].get((row * words + token / 32) % arrays[kMask].count()) >> token % 32 & 1) == 0)
          masked[token] = c.type.nan();
      }
      Array held(c.type.dtype, {});
      const ts::View logits = view_of(c.type, held, masked);
      std::vector<double> uniforms;
      uniforms.reserve(draws);
      for (std::int64_t draw = 0; draw < draws; ++draw) {
        uniforms.push_back(
            randomness == Randomness::kUniform
                ? uniform_type.value(arrays[kUniform].get(row * draws + draw))
                : uniform_of(seed_type.integer(arrays[kSeeds].get(row % arrays[kSeeds].count())),
                             has_steps ? step_type.integer(arrays[kSteps].get(row)) : shared_step, draw,
                             randomness == Randomness::kSeedOfEachRow ? 0 : row));
      }
      std::vector<std::int64_t> tokens(draws);
      for (std::int64_t draw = 0; draw < draws; ++draw) {
        ts::sample(logits, ts::View(&uniforms[draw], {}), ts::MutableView(&tokens[draw], {}), filters);
        expected[kTokens].set(row * draws + draw, tokens[draw]);
      }
      if (c.type.has_infinity) {
        Array filtered(c.type.dtype, {c.length});
        ts::filter_logits(logits, filtered.place(ts::cpu), filters);
        for (std::int64_t i = 0; i < c.length; ++i)
          expected[kFiltered].set(row * c.length + i, filtered.get(i));
      }
      if (c.top >= 0 && !expect_logprobs(c, rows[row], row, tokens, expected))
        return testing::AssertionFailure()
               << "the CPU's log-probabilities are wrong in row " << row << describe(c);
    }

    return computes(arrays, expected, one_in(8),
                    [&](const Views& v) {
                      ts::SamplingOptions options = filters;
                      if (has_mask) options.allowed = v[kMask];
                      if (c.type.has_infinity) ts::filter_logits(v[kLogits], v[kFiltered], options, context_);
                      options.n = c.n;
                      std::optional<ts::View> uniform;
                      if (randomness == Randomness::kUniform) {
                        uniform = v[kUniform];
                      } else {
                        options.step = has_steps ? ts::PerRow<std::int64_t>(v[kSteps]) : shared_step;
                        options.seed = randomness == Randomness::kSharedSeed
                                           ? seed_type.integer(arrays[kSeeds].get(0))
                                           : ts::PerRow<Bits>(v[kSeeds]);
                      }
                      draw(c, v, uniform, options);
                    })
           << describe(c) << " (randomness " << static_cast<int>(randomness) << ", mask " << has_mask << ")";
  }

 private:
  static std::string describe(const DrawCase& c) {
    return (testing::Message() << " (" << c.type.name << " " << testing::PrintToString(c.batch) << " x "
                               << c.length << ", " << c.data->name << ", n " << c.n << ", top " << c.top
                               << ")")
        .GetString();
  }

  // A query stores its answer, so one for two calls must keep the greater.
  void draw(const DrawCase& c, const Views& v, const std::optional<ts::View>& uniform,
            const ts::SamplingOptions& options) const {
    const std::size_t earlier = context_.workspace_query != nullptr ? *context_.workspace_query : 0;
    if (c.top >= 0) {
      ts::sample_with_logprobs(v[kLogits], uniform, c.top,
                               {v[kTokens], v[kLogprobs], v[kRanks], v[kTopTokens], v[kTopLogprobs]}, options,
                               context_);
    } else {
      uniform ? ts::sample(v[kLogits], *uniform, v[kTokens], options, context_)
              : ts::sample_seeded(v[kLogits], v[kTokens], options, context_);
    }
    if (context_.workspace_query != nullptr)
      *context_.workspace_query = std::max(earlier, *context_.workspace_query);
  }

  // The bits are those that the CPU gives for the row alone, provided that the real numbers allow them.
  static bool expect_logprobs(const DrawCase& c, const Row& row, std::int64_t number,
                              const std::vector<std::int64_t>& tokens, std::vector<Array>& expected) {
    const LogSoftmax exact(c.type, row);
    std::vector<std::int64_t> order(c.length);
    std::vector<float> by_rank(c.length);
    std::int64_t unused[2];
    float unused_logprob = 0;
    Array held(c.type.dtype, {});
    ts::sample_with_logprobs(view_of(c.type, held, row), std::nullopt, c.length,
                             {{&unused[0], {}}, {&unused_logprob, {}}, {&unused[1], {}}, order, by_rank},
                             {.seed = 0});
    for (std::int64_t rank = 0; rank < c.length; ++rank) {
      if (order[rank] != exact.order[rank] || !exact.allows(order[rank], by_rank[rank])) return false;
      if (rank >= c.top) continue;
      expected[kTopTokens].set(number * c.top + rank, order[rank]);
      expected[kTopLogprobs].set(number * c.top + rank, kF32.from(by_rank[rank]));
    }
    for (std::int64_t at = number * std::ssize(tokens); const std::int64_t token : tokens) {
      const std::int64_t rank = std::ranges::find(order, token) - order.begin();
      expected[kRanks].set(at, token < 0 ? -1 : rank + 1);
      expected[kLogprobs].set(at++, token < 0 ? kF32.lowest() : kF32.from(by_rank[rank]));
    }
    return true;
  }
};
ON_EVERY_BACKEND(Drawing);

// The known answers that come with Random123, the authors' library.
TEST_P(Drawing, TheReferenceIsPhilox) {
  EXPECT_EQ(philox({0, 0, 0, 0}, 0), (Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0x299f31d0a4093822),
            (Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST_P(Drawing, DifferentialDrawing) {
  for_each_case([&](Draw& draw) {
    const std::int64_t length = draw.size(draw.budget() / 4);
    const auto n = static_cast<std::int32_t>(
        draw.one_in(2) ? 0 : draw.size(std::min<std::int64_t>(draw.budget() / length, 40)));
    const ts::Shape batch = draw.batch(std::min<std::int64_t>(draw.budget() / length / std::max(n, 2), 100));
    const KeyType& type = draw.one_of(kFloatTypes);
    const Distribution& data = draw.data();
    return draws_right({type, batch, length, &data, n, draw.one_in(2) ? -1 : draw.size(length + 1) - 1});
  });
}

TEST_P(Drawing, DrawsFromEveryFloatType) {
  for (const KeyType& type : kFloatTypes) {
    for (const std::int64_t length : {33, 1500})
      ASSERT_TRUE(draws_right({type, {3}, length, &distribution(one_in(2) ? "special" : "usual"), 2, 5}));
  }
}

TEST_P(Drawing, DrawsFromLongRowsByEveryMethod) {
  for (const char* method : {"block_radix_select", "threshold_filter", "grid_radix_select", "group_filter",
                             "radix_select", "workgroup_radix_select"}) {
    context_.method = method;
    for (const std::int32_t n : {0, 19})
      ASSERT_TRUE(draws_right({kF32, {2}, 17'001, &distribution(one_in(2) ? "16 values" : "usual"), n, 20}))
          << method;
  }
}

TEST_P(Drawing, LogprobsOfALargeBatch) {
  if (is_slow()) GTEST_SKIP() << "the batch is too large for an emulator";
  ASSERT_TRUE(draws_right({kBf16, {132}, 32'003, &distribution("usual"), 2, 3}));
}

TEST_P(Drawing, DrawsMoreThanOneDispatchMakes) {
  ASSERT_TRUE(draws_right({kBf16, {1}, 1100, &distribution("usual"), 260, -1}));
}

// Each of them is far too unlikely to be drawn, but together they are not negligible.
TEST_P(Drawing, ManyUnlikelyTokensCountInTheDenominator) {
  if (is_slow() && device().type != TS_DEVICE_CPU) GTEST_SKIP() << "the row is too long for an emulator";
  constexpr std::int64_t kLength = 1 << 21;
  Array logits(ts::f32, {kLength});
  logits.fill(Row(kLength, kF32.from(-22.5)));
  logits.set(7, 0);
  std::vector<Array> results = {{ts::i32, {}}, {ts::f32, {}}, {ts::i32, {}}, {ts::i32, {0}}, {ts::f32, {0}}};
  const auto at = [&](int number) { return results[number].place(device()); };
  ts::sample_with_logprobs(logits.place(device()), std::nullopt, 0, {at(0), at(1), at(2), at(3), at(4)},
                           {.seed = 1}, context_);
  results[1].fetch();
  EXPECT_NEAR(kF32.value(results[1].get(0)), -std::log1p((kLength - 1) * std::exp(-22.5)), 1e-5);
}

TEST_P(Drawing, SeededDrawsPassAChiSquaredTest) {
  constexpr std::int64_t kTokens = 12;
  const std::int64_t rows = is_slow() ? 100 : 5000;
  constexpr std::int32_t kDraws = 20;
  Array logits(ts::f32, {rows, kTokens}, {0, 1});
  Array tokens(ts::i32, {rows, kDraws});
  for (std::int64_t i = 0; i < kTokens; ++i) logits.set(i, kF32.from(std::log(static_cast<double>(i + 1))));
  ts::sample_seeded(logits.place(device()), tokens.place(device()), {.n = kDraws, .seed = 2026, .step = 3},
                    context_);
  tokens.fetch();
  const Row drawn = tokens.elements();
  double statistic = 0;
  for (std::int64_t token = 0; token < kTokens; ++token) {
    const double expected = static_cast<double>(rows * kDraws * (token + 1)) / 78;
    statistic += std::pow(static_cast<double>(std::ranges::count(drawn, token)) - expected, 2) / expected;
  }
  EXPECT_LT(statistic, 37.4) << "the 99.99th percentile for 11 degrees of freedom";
}

TEST_P(Drawing, AnUncheckedBadUniformNumberSpoilsOnlyItsDraw) {
  if (device().type == TS_DEVICE_CPU) GTEST_SKIP() << "numbers on the host are always checked";
  for (const std::int64_t length : {4, 2000}) {
    std::vector<Array> arrays = {{ts::f32, {length}}, {ts::f32, {3}}, {ts::i32, {3}}};
    arrays[0].fill(Row(length, 0));
    arrays[1].fill({kF32.nan(), kF32.from(0.5), kF32.from(1)});
    std::vector<Array> expected = arrays;
    expected[2].fill({~Bits{0}, static_cast<Bits>(length / 2), ~Bits{0}});
    EXPECT_TRUE(computes(arrays, expected, false,
                         [&](const Views& v) { ts::sample(v[0], v[1], v[2], {.n = 3}, context_); }));
  }
}

TEST_P(Drawing, BadDrawsAreRefusedWithNothingWritten) {
  std::vector<Array> arrays = {{ts::f32, {2, 40}}, {ts::f32, {2}},    {ts::i64, {2}}, {ts::i32, {2, 1}},
                               {ts::i64, {2, 2}},  {ts::i32, {3, 2}}, {ts::i64, {1}}};
  arrays[1].fill({0, 0});
  const std::vector<Array> before = arrays;
  EXPECT_TRUE(writes(arrays, before, device(), [&](const Views& v) {
    const auto refused = [&](ts_status status, const char* text, const ts::SamplingOptions& options) {
      EXPECT_TRUE(refuses(status, text, [&] { ts::sample_seeded(v[0], v[2], options, context_); })) << text;
    };
    refused(TS_ERROR_VALUE, "neither uniform nor seed", {});
    refused(TS_ERROR_VALUE, "allowed has shape [2, 1]; its last axis must have length 2",
            {.allowed = v[3], .seed = 1});
    refused(TS_ERROR_TYPE, "allowed has type int64", {.allowed = v[4], .seed = 1});
    refused(TS_ERROR_VALUE, "allowed has shape [3, 2]; its leading axes", {.allowed = v[5], .seed = 1});
    refused(TS_ERROR_VALUE, "n is -1", {.n = -1, .seed = 1});
    refused(TS_ERROR_VALUE, "step is -1", {.seed = 1, .step = -1});
    refused(TS_ERROR_VALUE, "seed has shape [1]; it must be [2]", {.seed = v[6]});
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "both uniform and seed",
                        [&] { ts::sample(v[0], v[1], v[2], {.seed = 1}, context_); }));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "uniform has shape [2]; it must be [2, 2]",
                        [&] { ts::sample(v[0], v[1], v[4], {.n = 2}, context_); }));
  }));
}

}  // namespace
}  // namespace test
