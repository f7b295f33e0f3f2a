// route_experts. Each row must have the bits that the CPU gives it alone, and those must be what the real
// numbers allow.
#include <bit>

#include "conformance/conformance.h"

namespace test {
namespace {

using Numbers = std::vector<double>;

struct Routed {
  std::vector<float> weights;
  std::vector<std::int64_t> experts;
};

// The router in real numbers.
class Router {
 public:
  Router(const std::vector<float>& logits, const std::vector<float>& bias, const ts::RoutingOptions& options)
      : options_(options),
        has_nan_(std::ranges::any_of(logits, [](float logit) { return std::isnan(logit); })) {
    for (const float logit : logits) logits_.push_back(clamped(logit));
    const double greatest = std::ranges::max(logits_);
    double total = 0;
    for (const double logit : logits_) total += std::exp(logit - greatest);
    for (std::size_t expert = 0; expert < logits.size(); ++expert) {
      const double logit = logits_[expert];
      logs_.push_back(options.score == ts::Score::softmax
                          ? logit - greatest - std::log(total)
                          : std::min(logit, 0.0) - std::log1p(std::exp(-std::abs(logit))));
      keys_.push_back(std::exp(logs_.back()) + (bias.empty() ? 0 : clamped(bias[expert])));
    }
    const std::size_t size = logits.size() / options.groups;
    for (auto first = keys_.begin(); first != keys_.end(); first += static_cast<std::ptrdiff_t>(size)) {
      Numbers group(first, first + static_cast<std::ptrdiff_t>(size));
      std::ranges::sort(group, std::greater());
      group_keys_.push_back(
          {group[0], options.group_score == ts::GroupScore::top2 && size > 1 ? group[1] : 0});
    }
  }

  [[nodiscard]] testing::AssertionResult allows(const Routed& routed) const {
    const std::size_t size = keys_.size() / options_.groups;
    std::vector<bool> is_chosen(keys_.size());
    std::vector<bool> is_used(options_.groups);
    for (std::size_t rank = 0; rank < routed.experts.size(); ++rank) {
      const std::int64_t expert = routed.experts[rank];
      if (is_chosen.at(expert) || (rank > 0 && beats({keys_[expert]}, {keys_[routed.experts[rank - 1]]})))
        return testing::AssertionFailure() << "expert " << expert << " is out of order";
      is_chosen[expert] = is_used[expert / size] = true;
    }
    if (std::ranges::count(is_used, true) > options_.top_groups)
      return testing::AssertionFailure() << "too many groups";
    for (int group = 0; group < options_.groups; ++group) {
      const Sum own = group_keys_[group];
      const auto better = std::ranges::count_if(group_keys_, [&](Sum other) { return beats(other, own); });
      const auto worse = std::ranges::count_if(group_keys_, [&](Sum other) { return beats(own, other); });
      if (is_used[group] && better >= options_.top_groups)
        return testing::AssertionFailure() << "group " << group << " is kept";
      const bool is_kept = is_used[group] || worse >= options_.groups - options_.top_groups;
      for (std::size_t expert = group * size; is_kept && expert < (group + 1) * size; ++expert) {
        if (!is_chosen[expert] && beats({keys_[expert]}, {keys_[routed.experts.back()]}))
          return testing::AssertionFailure() << "expert " << expert << " is left out";
      }
    }
    return allows_weights(routed);
  }

 private:
  struct Sum {
    double first;
    double second = 0;
  };

  static double clamped(double number) {
    return std::isnan(number) ? -0x1p126 : std::clamp(number, -0x1p126, 0x1p126);
  }

  // By more than float32 sums of scores may be off.
  static bool beats(Sum a, Sum b) {
    const double size = 1 + std::abs(a.first) + std::abs(a.second) + std::abs(b.first) + std::abs(b.second);
    return a.first + a.second - b.first - b.second > 3e-7 * size;
  }

  [[nodiscard]] testing::AssertionResult allows_weights(const Routed& routed) const {
    // Differences of the logits themselves, since those of their logarithms may be lost beside a huge one.
    const Numbers& logs = options_.renormalize && options_.score == ts::Score::softmax ? logits_ : logs_;
    double greatest = -INFINITY;
    for (const std::int64_t expert : routed.experts) greatest = std::max(greatest, logs[expert]);
    double total = 0;
    for (const std::int64_t expert : routed.experts) total += std::exp(logs[expert] - greatest);
    for (std::size_t rank = 0; rank < routed.experts.size(); ++rank) {
      const double own = logs[routed.experts[rank]];
      const double exact =
          options_.scale * (options_.renormalize ? std::exp(own - greatest) / total : std::exp(own));
      const float weight = routed.weights[rank];
      if (has_nan_ ? !std::isnan(weight) : !(std::abs(weight - exact) <= 1e-5 * std::abs(exact) + 1e-30))
        return testing::AssertionFailure() << "weight " << rank << " is " << weight << ", not " << exact;
    }
    return testing::AssertionSuccess();
  }

  ts::RoutingOptions options_;
  bool has_nan_;
  Numbers logits_;
  Numbers logs_;  // Of the scores.
  Numbers keys_;
  std::vector<Sum> group_keys_;
};

std::vector<float> as_floats(const KeyType& type, const Row& row) {
  std::vector<float> floats;
  for (const Bits bits : row) floats.push_back(static_cast<float>(type.value(bits)));
  return floats;
}

Routed route_on_cpu(const std::vector<float>& logits, const std::vector<float>& bias, std::int64_t k,
                    ts::RoutingOptions options) {
  Routed routed = {std::vector<float>(k), std::vector<std::int64_t>(k)};
  if (!bias.empty()) options.bias = bias;
  ts::route_experts(logits, k, routed.weights, routed.experts, options);
  return routed;
}

struct RouteCase {
  KeyType type = kF32;
  ts::Shape batch;
  std::int32_t groups;
  std::int64_t group_size;
  const Distribution* data = &distribution("usual");
  std::int64_t most_chosen = 12;
};

class Routing : public Conformance {
 protected:
  enum { kLogits, kBias, kWeights, kExperts };

  // The options and the layouts are drawn at random.
  testing::AssertionResult routes_right(const RouteCase& c) {
    const std::int64_t length = c.groups * c.group_size;
    ts::RoutingOptions options = {.score = static_cast<ts::Score>(random_() % 2),
                                  .groups = c.groups,
                                  .top_groups = 1 + static_cast<std::int32_t>(random_() % c.groups),
                                  .group_score = static_cast<ts::GroupScore>(random_() % 2),
                                  .renormalize = one_in(2),
                                  .scale = one_in(2)   ? 1
                                           : one_in(4) ? -300.7
                                                       : 2.5};
    const std::int64_t most = std::min(options.top_groups * c.group_size, c.most_chosen);
    const std::int64_t k = one_in(3) ? most : 1 + static_cast<std::int64_t>(random_() % most);
    const bool has_bias = one_in(2);
    const KeyType& bias_type = one_in(2) ? kF32 : kFloatTypes[random_() % 4];
    const bool is_aligned = one_in(2);  // A GPU has a method for such rows alone.
    const auto make = [&](ts::DType dtype, const ts::Shape& sizes, bool may_broadcast = false) {
      if (is_aligned) return Array(dtype, sizes, {}, 64);
      return length < 2000 ? any_layout(dtype, sizes, may_broadcast) : Array(dtype, sizes);
    };
    std::vector<Array> arrays = {
        make(c.type.dtype, with_last(c.batch, length), true),
        make(bias_type.dtype, with_last(one_in(4) ? c.batch : ts::Shape{}, length), true),
        make(ts::f32, with_last(c.batch, k)), make(index_type(), with_last(c.batch, k))};
    const Rows rows = draw_rows(arrays[kLogits], c.type, -1, *c.data);
    const Rows biases =
        draw_rows(arrays[kBias], bias_type, -1, distribution(one_in(6) ? "special" : "usual"));

    const auto described =
        (testing::Message() << " (" << c.type.name << " " << testing::PrintToString(c.batch) << ", "
                            << c.data->name << ", " << k << " of " << options.top_groups << " of " << c.groups
                            << " groups of " << c.group_size << ", score " << static_cast<int>(options.score)
                            << ", group score " << static_cast<int>(options.group_score) << ", bias "
                            << has_bias << ", renormalize " << options.renormalize << ")")
            .GetString();
    std::vector<Array> expected = arrays;
    for (std::int64_t row = 0; row < std::ssize(rows); ++row) {
      const std::vector<float> logits = as_floats(c.type, rows[row]);
      const std::vector<float> bias =
          has_bias ? as_floats(bias_type, biases[row % biases.size()]) : std::vector<float>();
      const Routed routed = route_on_cpu(logits, bias, k, options);
      if (auto result = Router(logits, bias, options).allows(routed); !result)
        return result << " in row " << row << described;
      for (std::int64_t rank = 0; rank < k; ++rank) {
        expected[kWeights].set(row * k + rank, std::bit_cast<std::uint32_t>(routed.weights[rank]));
        expected[kExperts].set(row * k + rank, routed.experts[rank]);
      }
    }
    return computes(arrays, expected, one_in(8),
                    [&](const Views& v) {
                      if (has_bias) options.bias = v[kBias];
                      ts::route_experts(v[kLogits], k, v[kWeights], v[kExperts], options, context_);
                    })
           << described;
  }

  Row experts_of(const Numbers& logits, const Numbers& bias, std::int64_t k, ts::RoutingOptions options) {
    std::vector<Array> arrays = {
        {ts::f32, {std::ssize(logits)}}, {ts::f32, {std::ssize(logits)}}, {ts::f32, {k}}, {ts::i64, {k}}};
    for (std::int64_t i = 0; i < std::ssize(logits); ++i) arrays[kLogits].set(i, kF32.from(logits[i]));
    for (std::int64_t i = 0; i < std::ssize(bias); ++i) arrays[kBias].set(i, kF32.from(bias[i]));
    if (!bias.empty()) options.bias = arrays[kBias].place(device());
    ts::route_experts(arrays[kLogits].place(device()), k, arrays[kWeights].place(device()),
                      arrays[kExperts].place(device()), options, context_);
    arrays[kExperts].fetch();
    return arrays[kExperts].elements();
  }
};
ON_EVERY_BACKEND(Routing);

TEST_P(Routing, DifferentialRouting) {
  for_each_case([&](Draw& draw) {
    const auto groups = static_cast<std::int32_t>(draw.one_in(3) ? 1 : draw.size(draw.one_in(4) ? 200 : 16));
    const std::int64_t size = draw.size(1500 / groups);
    const ts::Shape batch =
        draw.batch(std::clamp<std::int64_t>(draw.budget() / (8 * groups * size), 1, is_slow() ? 20 : 500));
    const KeyType& type = draw.one_of(kFloatTypes);
    const Distribution& data = draw.data();
    return routes_right({type, batch, groups, size, &data, draw.one_in(8) ? 80 : 12});
  });
}

TEST_P(Routing, RoutesEveryFloatType) {
  for (const KeyType& type : kFloatTypes) {
    for (const char* name : {"usual", "special", "16 values"})
      ASSERT_TRUE(routes_right({type, {5}, 8, one_in(2) ? 32 : 3, &distribution(name)}));
  }
}

TEST_P(Routing, RoutesAtTheLimits) {
  if (is_emulated()) configure_emulator({.shared_bytes = 16 << 10});
  ASSERT_TRUE(routes_right({kF32, {2}, 1024, 1}));
  ASSERT_TRUE(routes_right({kBf16, {5}, 5, 205}));
  ASSERT_TRUE(routes_right({kBf16, {1}, 1, is_slow() ? 5000 : 65'536}));
  ASSERT_TRUE(routes_right({kF32, {1}, 1, 1100, &distribution("usual"), is_slow() ? 130 : 1024}));
}

TEST_P(Routing, TheEarlierOfEqualsWins) {
  for (const ts::Score score : {ts::Score::softmax, ts::Score::sigmoid}) {
    EXPECT_EQ(experts_of({1, 2, 2, -0.0, 2, 0}, {}, 5, {score}), (Row{1, 2, 4, 0, 3}));
    EXPECT_EQ(experts_of({1, 1, 1, 1}, {0, 0.5, 0, 0.5}, 3, {score}), (Row{1, 3, 0}));
    for (const ts::GroupScore group_score : {ts::GroupScore::top2, ts::GroupScore::max})
      EXPECT_EQ(experts_of({0, 0, 1, 2, 2, 1, 1, 2}, {}, 4, {score, {}, 4, 2, group_score}),
                (Row{3, 4, 2, 5}));
  }
}

// In float32 these scores are equal, or underflow.
TEST_P(Routing, WithoutABiasTheLogitsThemselvesChoose) {
  EXPECT_EQ(experts_of({30, 40, 50}, {}, 2, {ts::Score::sigmoid}), (Row{2, 1}));
  EXPECT_EQ(experts_of({-900, 0, -800}, {}, 2, {}), (Row{1, 2}));
}

TEST_P(Routing, BadRoutesAreRefusedWithNothingWritten) {
  std::vector<Array> arrays = {
      {ts::f32, {2, 12}}, {ts::f32, {2, 4}}, {ts::i32, {2, 4}}, {ts::f32, {11}}, {ts::f64, {2, 4}}};
  const std::vector<Array> before = arrays;
  EXPECT_TRUE(writes(arrays, before, device(), [&](const Views& v) {
    const auto refused = [&](const char* text, std::int64_t k, const ts::RoutingOptions& options) {
      EXPECT_TRUE(refuses(TS_ERROR_VALUE, text, [&] {
        ts::route_experts(v[0], k, v[1], v[2], options, context_);
      })) << text;
    };
    refused("groups is 5; it must divide the number of experts, 12", 4, {.groups = 5});
    refused("k is 4 but 1 of 4 groups hold only 3 experts", 4, {.groups = 4});
    refused("top_groups is 3 but groups is 2", 4, {.groups = 2, .top_groups = 3});
    refused("k is 13 but there are only 12 experts", 13, {});
    refused("k is 0", 0, {});
    refused("scale is nan", 4, {.scale = NAN});
    refused("bias has shape [11]; its last axis must have length 12", 4, {.bias = v[3]});
    EXPECT_TRUE(refuses(TS_ERROR_TYPE, "out.weights has type float64",
                        [&] { ts::route_experts(v[0], 4, v[4], v[2], {}, context_); }));
  }));
}

}  // namespace
}  // namespace test
