#include "conformance/conformance.h"
#include "support/reference.h"

namespace test {
namespace {

using Lengths = std::vector<std::int64_t>;

struct SegmentsCase {
  KeyType type = kF32;
  Lengths lengths;
  const Distribution* distribution = &test::distribution("usual");
  std::int64_t before = 0;  // Elements outside all segments.
  std::int64_t after = 0;
  ts::DType offset_type = ts::i64;
  bool from_host = false;
};

class Segments : public Conformance {
 protected:
  // Options, strides and working in place are drawn at random.
  testing::AssertionResult sorts_segments(const SegmentsCase& c);
};
ON_EVERY_BACKEND(Segments);

testing::AssertionResult Segments::sorts_segments(const SegmentsCase& c) {
  std::vector<Bits> offsets = {static_cast<Bits>(c.before)};
  for (const std::int64_t length : c.lengths) offsets.push_back(offsets.back() + length);
  const std::int64_t count = static_cast<std::int64_t>(offsets.back()) + c.after;
  const ts::SortOptions options = {.descending = random_() % 2 == 0,
                                   .nan = static_cast<ts::Nan>(random_() % 3)};
  const bool strided = random_() % 3 == 0;
  const int values_at = random_() % 3 == 0 ? 0 : 2;
  const auto make = [&](ts::DType dtype, std::int64_t size) {
    return Array(dtype, {size}, strided ? random_strides({size}, random_, false) : ts::Shape{});
  };
  std::vector<Array> arrays = {make(c.type.dtype, count), make(c.offset_type, std::ssize(offsets)),
                               make(c.type.dtype, count),
                               make(random_() % 2 == 0 ? ts::i64 : ts::i32, count)};
  const std::vector<Bits> x = count == 0 ? std::vector<Bits>{} : c.distribution->draw(c.type, count, random_);
  arrays[0].fill(x);
  arrays[1].fill(offsets);

  std::vector<Array> expected = arrays;
  const auto expect = [&](std::int64_t at, std::int64_t origin) {
    expected[values_at].set(at, x[origin]);
    expected[3].set(at, origin);
  };
  for (std::int64_t at = 0; at < count; ++at) expect(at, at);
  for (std::size_t segment = 0; segment < c.lengths.size(); ++segment) {
    const auto begin = static_cast<std::int64_t>(offsets[segment]);
    const auto order =
        reference_argsort(c.type, {x.begin() + begin, x.begin() + begin + c.lengths[segment]}, options);
    for (std::int64_t i = 0; i < std::ssize(order); ++i) expect(begin + i, begin + order[i]);
  }
  return computes(arrays, expected, c.from_host,
                  [&](const Views& views) {
                    ts::segmented_sort(views[0], views[1], views[values_at], views[3], options, context_);
                  })
         << " (" << c.type.name << ", " << c.distribution->name << ", " << c.lengths.size() << " segments, "
         << count << " elements, strided " << strided << ", in place " << (values_at == 0) << ")";
}

Lengths pareto_lengths(int count, std::int64_t longest, Random& random) {
  Lengths lengths(count);
  for (std::int64_t& length : lengths) {
    const double drawn = 4 / std::pow(1 - std::uniform_real_distribution<double>()(random), 1 / 1.1);
    length = random() % 8 == 0 ? 0 : static_cast<std::int64_t>(std::min(drawn, static_cast<double>(longest)));
  }
  return lengths;
}

TEST_P(Segments, DifferentialSegments) {
  for_each_case([&](Draw& draw) {
    SegmentsCase c = {.type = draw.type(), .lengths = {}, .distribution = &draw.data()};
    const std::int64_t longest = draw.length();
    for (std::int64_t room = draw.budget(); room > 0 && !draw.one_in(draw.budget() / longest + 2);) {
      c.lengths.push_back(draw.one_in(8) ? 0 : draw.one_in(4) ? longest : draw.size(longest));
      room -= c.lengths.back();
    }
    c.before = draw.one_in(2) ? 0 : draw.size(longest);
    c.after = draw.one_in(2) ? 0 : draw.size(longest);
    c.offset_type = draw.one_in(4) ? ts::u64 : index_type();
    c.from_host = draw.one_in(6);
    return sorts_segments(c);
  });
}

TEST_P(Segments, SegmentsAroundEverySizeClass) {
  Lengths lengths;
  for (const std::int64_t size : {1, 8, 20, 32, 128, 512, 1024, 2048, 4096})
    lengths.insert(lengths.end(), {size - 1, size, size + 1});
  for (const KeyType& type : kKeyTypes) {
    std::ranges::shuffle(lengths, random_);
    context_.threads = 1 + static_cast<int>(random_() % 3);
    ASSERT_TRUE(sorts_segments({type, lengths, &distribution("any bits"), 3, 300}));
  }
}

TEST_P(Segments, SegmentsOfEveryDistribution) {
  for (const Distribution& distribution : distributions()) {
    for (const KeyType& type : {kF32, kI64}) {
      Lengths lengths = pareto_lengths(is_slow() ? 100 : 3000, 3000, random_);
      lengths.insert(lengths.begin() + 50, {100, 500, 900, 5000});
      ASSERT_TRUE(sorts_segments({type, lengths, &distribution}));
    }
  }
}

TEST_P(Segments, SegmentsThatNeedDifferentLevels) {
  if (is_emulated()) configure_emulator({.shared_bytes = 16 << 10});
  context_.threads = 3;
  const std::int64_t longest = is_slow() || device().type == TS_DEVICE_CPU ? 170'000 : 1'500'000;
  for (const KeyType& type : {kBf16, kF32, kI64}) {
    const Lengths lengths = {5, 12'000, 0, type.bytes() == 4 ? longest : longest / 10, 700, 3000, 11'000, 40};
    ASSERT_TRUE(sorts_segments({type, lengths, &distribution("usual"), 2000, 1}));
  }
}

TEST_P(Segments, ManySegments) {
  context_.threads = 2;
  ASSERT_TRUE(sorts_segments({.lengths = pareto_lengths(is_slow() ? 5000 : 100'000, 100'000, random_)}));
  ASSERT_TRUE(sorts_segments({.lengths = Lengths(is_slow() ? 20 : 300, 4097)}));
}

TEST_P(Segments, NoSegmentsAndEmptyOnes) {
  for (const Lengths& lengths : {Lengths{}, {0}, {0, 0, 0}, {1}, {0, 3, 0}}) {
    for (const std::int64_t outside : {0, 5}) {
      for (const ts::DType offset_type : {ts::u8, ts::i16, ts::i32, ts::u32, ts::u64}) {
        ASSERT_TRUE(sorts_segments(
            {kF32, lengths, &distribution("usual"), outside, outside, offset_type, offset_type == ts::i32}));
      }
    }
  }
}

TEST_P(Segments, BadOffsets) {
  constexpr std::int64_t kCount = 6000;
  const std::pair<std::vector<Bits>, const char*> cases[] = {
      {{0, 5000, 30, 6000}, "offsets[2] is 30, after 5000"},
      {{0, 6000, 0, 6000, 0, 6000}, "offsets[2] is 0, after 6000"},
      {{0, 10, 6001}, "offsets[2] is 6001 but x has 6000 elements"},
      {{~Bits{0}, 10}, "offsets[0] is -1"},
      {{0, Bits{1} << 40}, "offsets[1] is 1099511627776"},
  };
  for (const auto& [offsets, message] : cases) {
    std::vector<Array> arrays = {
        {ts::f32, {kCount}}, {ts::i64, {std::ssize(offsets)}}, {ts::f32, {kCount}}, {ts::i32, {kCount}}};
    arrays[1].fill(offsets);
    std::vector<Array> expected = arrays;
    const auto sort = [&](const Views& v) { ts::segmented_sort(v[0], v[1], v[2], v[3], {}, context_); };
    for (const ts::Device where : {ts::cpu, device()}) {
      context_.check = std::nullopt;
      EXPECT_TRUE(writes(arrays, expected, where, [&, text = message](const Views& views) {
        EXPECT_TRUE(refuses(TS_ERROR_VALUE, text, [&] { sort(views); }));
      }));
    }
    if (device().type == TS_DEVICE_CPU) continue;
    context_.check = false;
    for (std::int64_t i = 0; i < kCount; ++i) {
      expected[2].set(i, arrays[0].get(i));
      expected[3].set(i, i);
    }
    EXPECT_TRUE(writes(arrays, expected, device(), sort)) << message;
  }
}

TEST_P(Segments, BadSegmentArguments) {
  std::vector<Array> arrays = {{ts::f32, {6}}, {ts::i64, {1}},    {ts::f32, {6}},
                               {ts::i64, {6}}, {ts::f32, {2, 3}}, {ts::i64, {0}}};
  arrays[1].fill({0});
  EXPECT_TRUE(writes(arrays, std::vector(arrays), device(), [&](const Views& v) {
    const auto sort = [&](int x, int offsets, int values, int indices) {
      return [=, this] { ts::segmented_sort(v[x], v[offsets], v[values], v[indices], {}, context_); };
    };
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "it must have 1 axis", sort(4, 1, 2, 3)));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "offsets is empty", sort(0, 5, 2, 3)));
    EXPECT_TRUE(refuses(TS_ERROR_TYPE, "offsets has type float32", sort(0, 0, 2, 3)));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "out.values has shape", sort(0, 1, 4, 3)));
    EXPECT_TRUE(refuses(TS_ERROR_TYPE, "out.indices has type float32", sort(0, 1, 0, 2)));
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "out.indices overlaps offsets", sort(0, 3, 2, 3)));
  }));
}

}  // namespace
}  // namespace test
