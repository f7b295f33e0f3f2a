#include <bit>
#include <cfenv>
#include <deque>

#include "conformance/conformance.h"
#include "support/reference.h"

namespace test {
namespace {

constexpr Bits kNoToken = ~Bits{0};
constexpr long double kStatedError = 1e-4;

struct Parameters {
  double temperature = 1;
  std::int64_t top_k = 0;
  double top_p = 1;
  double min_p = 0;
  double uniform = 0;
};

struct Outcome {
  Row filtered;  // Empty for a type that has no -inf.
  Bits token;
  friend bool operator==(const Outcome&, const Outcome&) = default;
};

// The filters in real numbers.
class Softmax {
 public:
  Softmax(const KeyType& type, const Row& row, const Parameters& given)
      : given_(given), weights_(row.size()) {
    order_ = reference_argsort(type, row, {.descending = true, .nan = ts::Nan::last});
    while (!order_.empty() && !(type.value(row[order_.back()]) > -INFINITY)) order_.pop_back();
    const std::size_t most = given.temperature == 0 ? 1 : given.top_k <= 0 ? row.size() : given.top_k;
    order_.resize(std::min(order_.size(), most));
    for (const std::int64_t token : order_) {
      const long double logit = type.value(row[token]);
      const long double greatest = type.value(row[order_[0]]);
      total_ += weights_[token] = logit == greatest ? 1 : std::exp((logit - greatest) / given.temperature);
    }
  }

  // How many tokens stay if top-p's and min-p's cuts are off by `error`.
  [[nodiscard]] std::size_t kept(long double error) const {
    long double mass = 0;
    for (std::size_t count = 0; count < order_.size(); mass += weights_[order_[count++]]) {
      const bool is_reached = given_.top_p < 1 && mass >= (given_.top_p + error) * total_;
      // A mass is a whole number of 2^-31 of the greatest.
      const long double least = given_.min_p * (1 - error) - 1e-5 * error;
      if (count > 0 && (is_reached || (given_.min_p > 0 && weights_[order_[count]] < least))) return count;
    }
    return order_.size();
  }

  [[nodiscard]] testing::AssertionResult allows(const KeyType& type, const Row& row,
                                                const Outcome& outcome) const {
    if (order_.empty() != (outcome.token == kNoToken))
      return testing::AssertionFailure() << "token " << outcome.token;
    const auto count = static_cast<std::size_t>(
        std::ranges::count_if(outcome.filtered, [&](Bits bits) { return bits != type.lowest(); }));
    if (count < kept(-kStatedError) || count > kept(kStatedError))
      return testing::AssertionFailure() << count << " tokens stay, not " << kept(0);
    Row expected(row.size(), type.lowest());
    long double before = 0;
    long double total = 0;
    for (const std::int64_t token : std::span(order_).first(count)) {
      expected[token] = row[token];
      before += static_cast<Bits>(token) < outcome.token ? weights_[token] : 0;
      total += weights_[token];
    }
    if (outcome.filtered != expected)
      return testing::AssertionFailure() << "other tokens stay than the first " << count;
    const bool is_drawn =
        order_.empty() ||
        (expected.at(outcome.token) != type.lowest() && before / total <= given_.uniform + kStatedError &&
         (before + weights_[outcome.token]) / total >= given_.uniform - kStatedError);
    return is_drawn
               ? testing::AssertionSuccess()
               : testing::AssertionFailure() << "token " << outcome.token << " is not at " << given_.uniform;
  }

 private:
  Parameters given_;
  std::vector<std::int64_t> order_;
  std::vector<long double> weights_;
  long double total_ = 0;
};

Row numbers(const KeyType& type, const std::vector<double>& values) {
  Row row;
  for (const double value : values) row.push_back(type.from(value));
  return row;
}

class Sampling : public Conformance {
 protected:
  // Parameters that all rows share go as scalars. The layout, and the types of the others, are drawn at
  // random.
  std::vector<Outcome> run(const KeyType& type, const Rows& rows, const std::vector<Parameters>& given,
                           ts::Device where, const ts::Context& context) {
    const ts::Shape shape = {std::ssize(rows), std::ssize(rows[0])};
    const ts::Shape batch = {shape[0]};
    const bool strided = one_in(4) && shape[1] < 2000;
    const auto make = [&](ts::DType dtype, const ts::Shape& sizes) {
      if (transposes_ && sizes == shape && random_() % 3 != 0) return Array(dtype, sizes, {1, shape[0]});
      return Array(dtype, sizes, strided ? random_strides(sizes, random_, false) : ts::Shape{});
    };
    Array logits = make(type.dtype, shape);
    for (std::int64_t i = 0; i < logits.count(); ++i) logits.set(i, rows[i / shape[1]][i % shape[1]]);
    std::deque<Array> held;
    const auto column = [&]<class Scalar>(Scalar Parameters::* field, bool may_narrow) {
      const bool is_narrow = may_narrow && random_() % 2 == 0;
      Array& array = held.emplace_back(make(std::is_integral_v<Scalar> ? is_narrow ? ts::i32 : ts::i64
                                            : is_narrow                ? ts::f32
                                                                       : ts::f64,
                                            batch));
      for (std::int64_t row = 0; row < shape[0]; ++row) {
        const Scalar value = given[row].*field;
        array.set(row, std::is_integral_v<Scalar> || !is_narrow
                           ? std::bit_cast<Bits>(value)
                           : std::bit_cast<std::uint32_t>(static_cast<float>(value)));
      }
      return array.place(where);
    };
    const auto parameter = [&]<class Scalar>(Scalar Parameters::* field) {
      const bool is_shared =
          std::ranges::all_of(given, [&](const Parameters& own) { return own.*field == given[0].*field; });
      return is_shared ? ts::PerRow<Scalar>(given[0].*field) : ts::PerRow<Scalar>(column(field, true));
    };
    const ts::SamplingOptions options = {parameter(&Parameters::temperature), parameter(&Parameters::top_k),
                                         parameter(&Parameters::top_p), parameter(&Parameters::min_p)};
    const bool floats_do = std::ranges::all_of(
        given, [](const Parameters& own) { return static_cast<float>(own.uniform) == own.uniform; });
    Array tokens = make(index_type(), batch);
    Array copy = make(type.dtype, shape);
    Array& out = random_() % 3 == 0 ? logits : copy;
    const ts::MutableView input = logits.place(where);
    const ts::View uniform = column(&Parameters::uniform, floats_do);
    const ts::MutableView drawn = tokens.place(where);
    const ts::MutableView filtered = &out == &logits ? input : copy.place(where);
    const auto call = [&](const std::function<void()>& work) {
      &context == &context_ ? with_workspace(work) : work();
    };
    call([&] { ts::sample(input, uniform, drawn, options, context); });
    if (type.has_infinity) call([&] { ts::filter_logits(input, filtered, options, context); });
    tokens.fetch();
    out.fetch();
    EXPECT_TRUE(tokens.keeps_gaps() && out.keeps_gaps()) << "memory around a result has changed";

    std::vector<Outcome> outcomes;
    for (std::int64_t row = 0; row < shape[0]; ++row) {
      outcomes.push_back({{}, tokens.get(row) == 0xffffffff ? kNoToken : tokens.get(row)});
      for (std::int64_t i = 0; type.has_infinity && i < shape[1]; ++i)
        outcomes.back().filtered.push_back(out.get(row * shape[1] + i));
    }
    return outcomes;
  }

  std::vector<Outcome> run(const KeyType& type, const Rows& rows, const std::vector<Parameters>& given) {
    return run(type, rows, given, device(), context_);
  }

  // Each row must be as the real numbers allow, and have the bits that the CPU gives it alone.
  testing::AssertionResult samples_right(const KeyType& type, const Rows& rows,
                                         const std::vector<Parameters>& given) {
    const std::vector<Outcome> outcomes = run(type, rows, given);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const Parameters& own = given[row];
      testing::AssertionResult result = testing::AssertionSuccess();
      if (type.has_infinity) result = Softmax(type, rows[row], own).allows(type, rows[row], outcomes[row]);
      if (result && outcomes[row] != run(type, {rows[row]}, {own}, ts::cpu, {})[0])
        result = testing::AssertionFailure() << "the CPU differs";
      if (!result) {
        return result << " (" << type.name << ", row " << row << " of " << rows.size() << " x "
                      << rows[0].size() << ", temperature " << own.temperature << ", top-k " << own.top_k
                      << ", top-p " << own.top_p << ", min-p " << own.min_p << ")";
      }
    }
    return testing::AssertionSuccess();
  }

  Parameters draw_parameters(std::int64_t length) {
    const auto one_of = [&]<class T>(std::initializer_list<T> choices) {
      return choices.begin()[random_() % choices.size()];
    };
    const double uniform = std::uniform_real_distribution()(random_);
    return {one_of({1.0, 1.0, 0.3, 0.8, 2.5, 0.01, 0.0}),
            one_of(std::initializer_list<std::int64_t>{0, 0, 0, 1, 2, 50, length / 2, length, length + 9}),
            one_of({1.0, 1.0, 0.9, 0.9, 0.5, 0.999, 0.0}), one_of({0.0, 0.0, 0.0, 0.05, 1e-6, 1.0}),
            one_of({uniform, uniform, std::floor(uniform * 65536) / 65536, 0.0, 1 - 0x1p-53})};
  }

  testing::AssertionResult samples_right(const KeyType& type, const Distribution& data, std::int64_t count,
                                         std::int64_t length) {
    Rows rows;
    std::vector<Parameters> given;
    const bool is_shared = random_() % 3 == 0;
    for (std::int64_t row = 0; row < count; ++row) {
      rows.push_back(data.draw(type, length, random_));
      given.push_back(is_shared && row > 0 ? given[0] : draw_parameters(length));
    }
    return samples_right(type, rows, given) << " (" << data.name << ")";
  }

  bool transposes_ = false;  // Most matrices are then laid out by column.
};
ON_EVERY_BACKEND(Sampling);

TEST_P(Sampling, DifferentialSampling) {
  for_each_case([&](Draw& draw) {
    const std::int64_t length = draw.length();
    const std::int64_t rows = draw.size(std::min<std::int64_t>(draw.budget() / length, 300));
    const KeyType& type = draw.one_of(kFloatTypes);
    transposes_ = draw.one_in(8) && length < 2000;
    return samples_right(type, draw.data(), rows, length);
  });
}

constexpr std::size_t kSizeClasses[] = {4, 700, 20'000};

Row padded(const std::vector<double>& logits, std::size_t length, double padding = -INFINITY) {
  Row row = numbers(kF32, logits);
  row.resize(std::max(length, row.size()), kF32.from(padding));
  return row;
}

TEST_P(Sampling, NanRowGivesNoTokenAndDisturbsNoOther) {
  for (const std::size_t length : kSizeClasses) {
    for (const Parameters& given :
         {Parameters{.uniform = 0.9}, {.top_k = 2, .top_p = 0.99, .uniform = 0.9}}) {
      const Row good = padded({0, NAN, 0}, length);
      const auto outcomes =
          run(kF32, {good, padded({}, length, NAN), padded({}, length), good}, std::vector(4, given));
      const Outcome alive = {padded({0, -INFINITY, 0}, length), 2};
      const Outcome dead = {padded({}, length), kNoToken};
      EXPECT_TRUE((outcomes == std::vector{alive, dead, dead, alive})) << length;
    }
  }
}

TEST_P(Sampling, TiesAtTheCutOffAreNotAllKept) {
  for (const std::size_t length : kSizeClasses) {
    const Outcome outcome = run(kF32, {padded({3}, length, 1)}, {{.top_k = 2, .uniform = 0.999}})[0];
    EXPECT_TRUE((outcome == Outcome{padded({3, 1}, length), 1})) << length;
  }
}

TEST_P(Sampling, GreedyRowsMixWithSampledOnes) {
  for (const std::size_t length : kSizeClasses) {
    const Row row = padded({-INFINITY, 2, 1, 2}, length);
    const auto outcomes =
        run(kF32, {row, row}, {{.temperature = 0, .uniform = 0.9}, {.temperature = 0.8, .uniform = 0.9}});
    EXPECT_TRUE((outcomes == std::vector<Outcome>{{padded({-INFINITY, 2}, length), 1}, {row, 3}})) << length;
  }
}

TEST_P(Sampling, InfiniteLogitsShareAllTheMass) {
  const Row row = padded({3e38, INFINITY, 0, INFINITY, 3e38}, 5);
  const auto outcomes =
      run(kF32, {row, row, row}, {{.uniform = 0}, {.uniform = 0.499}, {.top_p = 0.99, .uniform = 0.5}});
  EXPECT_TRUE(
      (outcomes ==
       std::vector<Outcome>{{row, 1}, {row, 1}, {padded({-INFINITY, INFINITY, -INFINITY, INFINITY}, 5), 3}}));
}

TEST_P(Sampling, DecimalSharesOfEqualTokensComeOutWhole) {
  std::vector<Parameters> given;
  for (int tenths = 0; tenths <= 10; ++tenths) given.push_back({.top_p = tenths / 10.0, .uniform = 0.999});
  const auto outcomes = run(kF32, Rows(given.size(), padded({}, 10, -7)), given);
  for (std::size_t tenths = 0; tenths <= 10; ++tenths)
    EXPECT_EQ(outcomes[tenths].token + 1, std::max<Bits>(tenths, 1));
}

TEST_P(Sampling, SamplesEveryTypeAndLength) {
  for (const KeyType& type : kFloatTypes) {
    for (const std::int64_t length : {1, 2, 61, 512, 1027, 9000}) {
      for (const char* name : {"usual", "special"})
        ASSERT_TRUE(samples_right(type, distribution(name), length > 600 ? 3 : 8, length));
    }
  }
}

TEST_P(Sampling, SamplesManyShortRows) {
  for (const std::int64_t length : {3, 8, 9, 100, 256, 257, 1024}) {
    for (const KeyType& type : {kBf16, kF32, kF64}) {
      const char* name = one_in(2) ? "special" : one_in(2) ? "16 values" : "usual";
      ASSERT_TRUE(samples_right(type, distribution(name), is_slow() ? 19 : 1100, length));
    }
  }
}

// Under lowered limits, no binding holds one of these rows with its gaps.
TEST_P(Sampling, SamplesTransposedLogits) {
  transposes_ = true;
  for (int round = 0; round < 12; ++round) ASSERT_TRUE(samples_right(kF32, distribution("usual"), 20, 1700));
}

TEST_P(Sampling, SamplesEveryDistribution) {
  for (const Distribution& data : distributions()) {
    for (const KeyType& type : {kBf16, kF32}) ASSERT_TRUE(samples_right(type, data, 4, 3001));
  }
}

TEST_P(Sampling, SamplesLongRowsInAnyBatch) {
  // Enough for several blocks to share each of one or two rows.
  if (is_emulated()) configure_emulator({.multiprocessors = 8});
  for (const std::int64_t count : {1, 1, 2, is_slow() ? 5 : 100, is_slow() ? 3 : 300}) {
    for (const char* name : {"usual", "16 values", "mostly lowest", "all equal"}) {
      context_.threads = 1 + static_cast<int>(random_() % 3);
      const std::int64_t length = is_slow() || count > 2 ? 16'385 : count == 1 ? 151'936 : 50'257;
      ASSERT_TRUE(samples_right(kOnePerWidth[1 + random_() % 3], distribution(name), count, length));
    }
  }
}

// A GPU with rows to spare guesses which tokens may stay. Here the guess holds, falls short, and overflows.
TEST_P(Sampling, ShortlistsOfAnySize) {
  if (is_emulated()) configure_emulator({.multiprocessors = 1});
  const std::int64_t length = 16'384 + static_cast<std::int64_t>(random_() % 3);
  const std::size_t copies = is_slow() ? 1 : 12;
  for (const KeyType& type : {kBf16, kF32, kF64}) {
    Rows rows;
    std::vector<Parameters> given;
    for (std::size_t i = 0; i < 15 * copies; ++i) {
      std::vector<double> logits(length);
      for (double& logit : logits) logit = std::normal_distribution(0.0, i % 3 == 0 ? 3.0 : 0.3)(random_);
      // The sample reads every other run of eight.
      for (std::int64_t at = 8; i % 3 == 2 && at < length; ++at)
        logits[at] += at / 8 % 2 == (i % 2 == 0 ? 1 : 0) ? 9 : 0;
      rows.push_back(numbers(type, logits));
      const std::int64_t top_k[] = {0, 0, 7, 900, 3000};
      given.push_back({1, top_k[i % 5], i % 5 == 2 ? 1 : 0.9, 0, std::uniform_real_distribution()(random_)});
    }
    ASSERT_TRUE(samples_right(type, rows, given));
  }
}

TEST_P(Sampling, AnyOffsetScaleAndRoundingMode) {
  Rows rows;
  std::vector<Parameters> given;
  for (const double temperature : {0x1p-70, 1e-3, 1.0, 0x1.fffffep0, 1e4, 0x1p90}) {
    for (const double offset : {0.0, 255.0, -255.0, 500.0, -513.0, 1e5, -1e7}) {
      std::vector<double> logits(300);
      for (double& logit : logits)
        logit = (offset + std::normal_distribution(0.0, 4.0)(random_)) * temperature;
      rows.push_back(numbers(kF32, logits));
      given.push_back({temperature, 0, 0.95, 1e-3, std::uniform_real_distribution()(random_)});
    }
  }
  ASSERT_TRUE(samples_right(kF32, rows, given));
  for (Parameters& own : given) own = {static_cast<float>(own.temperature), 0, 0.9375, 0x1p-10, own.uniform};
  const std::vector<Outcome> usual = run(kF32, rows, given);
  std::fesetround(FE_TOWARDZERO);
  const std::vector<Outcome> truncating = run(kF32, rows, given);
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(usual == truncating);
}

TEST_P(Sampling, DrawsPassAChiSquaredTest) {
  constexpr std::size_t kKept = 12;
  const std::int64_t draws = is_slow() ? 4000 : 200'000;
  std::vector<double> logits(16);
  for (std::size_t i = 0; i < logits.size(); ++i) logits[i * 7 % 16] = -0.25 * static_cast<double>(i);
  Array x(ts::f32, {draws, 16}, {0, 1});
  Array uniform(ts::f32, {draws});
  Array tokens(ts::i32, {draws});
  for (std::int64_t i = 0; i < 16; ++i) x.set(i, kF32.from(logits[i]));
  for (std::int64_t i = 0; i < draws; ++i)
    uniform.set(i, kF32.from(std::uniform_real_distribution()(random_)));
  ts::sample(x.place(device()), uniform.place(device()), tokens.place(device()),
             {.temperature = 0.8, .top_k = kKept}, context_);
  tokens.fetch();

  const Row drawn = tokens.elements();
  const double ratio = std::exp(-0.25 / 0.8);
  double statistic = 0;
  for (std::size_t i = 0; i < logits.size(); ++i) {
    const auto seen = static_cast<double>(std::ranges::count(drawn, i * 7 % 16));
    const double expected =
        static_cast<double>(draws) * std::pow(ratio, i) * (1 - ratio) / (1 - std::pow(ratio, kKept));
    statistic += i < kKept ? (seen - expected) * (seen - expected) / expected : seen * 1e9;
  }
  EXPECT_LT(statistic, 37.4) << "the 99.99th percentile for 11 degrees of freedom";
}

TEST_P(Sampling, DoublesKeepDifferencesThatFloatsWouldLose) {
  for (const std::size_t length : kSizeClasses) {
    for (const double offset : {1e9, -1e15}) {
      Row row = numbers(kF64, {offset, offset + 20});
      row.resize(std::max<std::size_t>(length, 2), kF64.from(offset - 100));
      EXPECT_EQ(run(kF64, {row}, {{.uniform = 0.25}})[0].token, 1U) << length;
      EXPECT_EQ(run(kF64, {row}, {{.top_p = 0.9}})[0].token, 1U) << length;
    }
  }
}

TEST_P(Sampling, TopKOfMinusOneIsOff) {
  for (const std::size_t length : kSizeClasses) {
    const Row row = padded({1, 2}, length);
    const Outcome whole = {row, 0};
    EXPECT_TRUE(run(kF32, {row}, {{.top_k = -1}})[0] == whole) << length;
    const auto outcomes = run(kF32, {row, row}, {{.top_k = -1}, {.top_k = 1}});
    EXPECT_TRUE(outcomes[0] == whole && outcomes[1].token == 1) << length;
  }
}

TEST_P(Sampling, ParametersBroadcastAgainstTheRows) {
  const std::pair<ts::Shape, Row> cases[] = {
      {{2, 1}, {1, 1, 0, 0}}, {{2}, {1, 0, 1, 0}}, {{1, 2, 1}, {1, 0, 1, 0}}};
  for (const auto& [shape, tokens] : cases) {
    std::vector<Array> arrays = {
        {ts::f32, {2, 2, 2}}, {ts::f32, {2, 2}}, {ts::f64, shape}, {ts::i64, {2, 2}}};
    arrays[0].fill(numbers(kF32, {1, 2, 1, 2, 1, 2, 1, 2}));
    arrays[1].fill({0, 0, 0, 0});
    arrays[2].fill(numbers(kF64, {0, 1}));
    std::vector<Array> expected = arrays;
    expected[3].fill(tokens);
    EXPECT_TRUE(computes(arrays, expected, one_in(2), [&](const Views& v) {
      ts::sample(v[0], v[1], v[3], {.temperature = v[2]}, context_);
    }));
  }
}

const std::pair<Parameters, const char*> kBadParameters[] = {{{.temperature = -0.5}, "temperature is -0.5"},
                                                             {{.temperature = NAN}, "temperature is nan"},
                                                             {{.top_k = -2}, "top_k is -2"},
                                                             {{.top_p = 1.5}, "top_p is 1.5"},
                                                             {{.top_p = -0.25}, "top_p is -0.25"},
                                                             {{.min_p = NAN}, "min_p is nan"},
                                                             {{.min_p = 2}, "min_p is 2"},
                                                             {{.uniform = 1}, "uniform is 1"},
                                                             {{.uniform = -0.125}, "uniform is -0.125"},
                                                             {{.uniform = NAN}, "uniform is nan"}};

TEST_P(Sampling, BadParametersAreNamed) {
  context_.check = true;
  const Row row = padded({1, 2}, 2);
  for (const auto& [bad, text] : kBadParameters) {
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, text, [&, bad = bad] { run(kF32, {row}, {bad}); }));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, text + std::string(" for row 1"),
                        [&, bad = bad] { run(kF32, {row, row}, {{}, bad}); }));
  }
}

TEST_P(Sampling, UncheckedBadParametersOnADeviceSpoilOnlyTheirRow) {
  if (device().type == TS_DEVICE_CPU) GTEST_SKIP() << "parameters on the host are always checked";
  for (const std::size_t length : kSizeClasses) {
    const Row row = padded({1, 2}, length);
    for (const auto& [bad, text] : kBadParameters) {
      const auto outcomes = run(kF32, {row, row}, {bad, {.uniform = 0.5}});
      const Outcome spoilt = {bad.uniform == 0 ? padded({}, length) : row, kNoToken};
      EXPECT_TRUE((outcomes == std::vector{spoilt, {row, 1}})) << text << ", length " << length;
    }
  }
}

TEST_P(Sampling, BadSamplingTensorsAreRefusedWithNothingWritten) {
  std::vector<Array> arrays = {{ts::f32, {2, 5}}, {ts::f32, {2}},         {ts::i64, {2}},
                               {ts::f32, {3}},    {ts::f8e4m3fn, {2, 5}}, {ts::f32, {2, 0}}};
  arrays[1].fill({0, 0});
  const std::vector<Array> before = arrays;
  EXPECT_TRUE(writes(arrays, before, device(), [&](const Views& v) {
    const auto refused = [&](ts_status status, const char* text, int logits, int uniform,
                             const ts::SamplingOptions& options) {
      EXPECT_TRUE(refuses(status, text, [&] { ts::sample(v[logits], v[uniform], v[2], options, context_); }))
          << text;
    };
    refused(TS_ERROR_VALUE, "uniform has shape [3]; it must be [2], with one value for each row of logits", 0,
            3, {});
    refused(TS_ERROR_VALUE, "top_p has shape [3]", 0, 1, {.top_p = v[3]});
    refused(TS_ERROR_TYPE, "top_k has type float32", 0, 1, {.top_k = v[1]});
    refused(TS_ERROR_TYPE, "uniform has type int64", 0, 2, {});
    refused(TS_ERROR_TYPE, "logits has type int64", 2, 1, {});
    refused(TS_ERROR_VALUE, "at least one token", 5, 1, {});
    EXPECT_TRUE(refuses(TS_ERROR_TYPE, "has no -inf", [&] { ts::filter_logits(v[4], v[4], {}, context_); }));
  }));
}

}  // namespace
}  // namespace test
