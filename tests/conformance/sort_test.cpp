// Sweeps of types, options, lengths, distributions and layouts.
#include <set>

#include "conformance/conformance.h"

namespace test {
namespace {

ON_EVERY_BACKEND(Conformance);

// Every threshold of every back end is 1, 3, 5 or 7 times a power of two. These lie on both sides of each.
std::set<std::int64_t> lengths_up_to(std::int64_t most) {
  std::set<std::int64_t> lengths;
  for (std::int64_t power = 1; power <= most; power *= 2) {
    for (const std::int64_t edge : {power, 3 * power, 5 * power, 7 * power}) {
      if (edge <= most) lengths.insert({std::max<std::int64_t>(edge - 1, 1), edge, edge + 1});
    }
  }
  return lengths;
}

// One length from each size class.
constexpr std::int64_t kSizeClasses[] = {3, 7, 50, 250, 1000, 3000, 8000, 20'000};

std::int64_t rows_for(std::int64_t length) {
  return std::max<std::int64_t>(2500 / length, 1) + (length < 5000 ? 1 : 0);
}

TEST_P(Conformance, EveryTypeDirectionAndNanRule) {
  for (const KeyType& type : kKeyTypes) {
    for (const ts::Nan nan : {ts::Nan::largest, ts::Nan::last, ts::Nan::total}) {
      for (const bool descending : {false, true}) {
        for (const char* name : {"special", "any bits"}) {
          for (const std::int64_t length : {6, 200, 2500, 16'500}) {
            if (length > 200 && !type.is_float() && nan != ts::Nan::largest) continue;
            SortCase c = varied({.type = type,
                                 .shape = {length < 1000 ? 17 : 1, length},
                                 .distribution = &distribution(name)});
            c.options = {.descending = descending, .nan = nan};
            ASSERT_TRUE(sorts_right(c));
          }
        }
      }
    }
  }
}

TEST_P(Conformance, BothSidesOfEveryLengthThreshold) {
  for (const std::int64_t length : lengths_up_to(32'768)) {
    for (const KeyType& type : kOnePerWidth) {
      ASSERT_TRUE(sorts_right({.type = type, .shape = {rows_for(length), length}}));
      ASSERT_TRUE(
          sorts_right(varied({.type = type, .shape = {length}, .distribution = &distribution("special")})));
    }
  }
}

// Enough rows to fill a GPU, which changes the shape of its blocks.
TEST_P(Conformance, ManyRowsOfEveryShortLength) {
  for (const std::int64_t length : lengths_up_to(1024)) {
    const std::int64_t rows =
        is_slow() || device().type == TS_DEVICE_CPU ? 19 + 2000 / length : 1100 + length % 7;
    for (const KeyType& type : {kF32, kI64})
      ASSERT_TRUE(sorts_right(varied({.type = type, .shape = {rows, length}})));
  }
}

TEST_P(Conformance, EveryDistribution) {
  for (const Distribution& distribution : distributions()) {
    for (const KeyType& type : {kU8, kF16, kF32, kI32, kF64, kI64}) {
      for (const std::int64_t length : kSizeClasses) {
        ASSERT_TRUE(sorts_right(
            varied({.type = type, .shape = {rows_for(length), length}, .distribution = &distribution})));
      }
    }
  }
}

TEST_P(Conformance, FallbacksAtEveryLength) {
  for (const std::int64_t length : lengths_up_to(16'384)) {
    for (const char* name : {"clustered", "16 values", "small clusters"}) {
      const KeyType& type = length % 2 == 0 ? kF32 : kI64;
      ASSERT_TRUE(sorts_right(
          {.type = type, .shape = {length < 2000 ? 3 : 1, length}, .distribution = &distribution(name)}));
    }
  }
}

// The CPU closes the gap between the signs, which brings these two clusters into one run of ties.
TEST_P(Conformance, ClustersOnBothSidesOfZero) {
  for (const KeyType& type : {kF32, kF64}) {
    const int bits = type.dtype.bits;
    for (const Bits least : {Bits{0}, Bits{1} << (bits - 32), Bits{3} << (bits - 4)}) {
      for (const int varying_bits : {1, bits - 22, bits - 8}) {
        Row row(1500);
        for (Bits& element : row) {
          const Bits magnitude =
              one_in(200) ? Bits{7} << (bits - 4) : least + (random_() >> (64 - varying_bits));
          element = (one_in(100) ? 0 : magnitude) | Bits{one_in(2)} << (bits - 1);
        }
        ASSERT_TRUE(sorts_right(varied({.type = type, .shape = {std::ssize(row)}, .elements = row})));
      }
    }
  }
}

TEST_P(Conformance, LongRowsOnAnyNumberOfThreads) {
  const std::int64_t shared = is_slow() ? 90'000 : 1 << 17;
  const std::int64_t beyond_cache = is_slow() ? 1 << 17 : 1 << 19;
  for (const std::int64_t length : {shared - 1, shared, shared + 1, beyond_cache, beyond_cache + 1}) {
    for (const KeyType& type : kOnePerWidth) {
      context_.threads = 1 + static_cast<int>(random_() % 4);
      ASSERT_TRUE(sorts_right(varied({.type = type, .shape = {length}})));
    }
  }
  context_.threads = 2;
  ASSERT_TRUE(sorts_right({.shape = {4, beyond_cache + 1}}));
  ASSERT_TRUE(sorts_right({.shape = {beyond_cache + 1, 3}, .options = {.axis = 0}}));
}

TEST_P(Conformance, LongRowsOfEveryDistribution) {
  for (const Distribution& distribution : distributions()) {
    for (const KeyType& type : {kBf16, kF32, kF64, kI64}) {
      context_.threads = 2 + static_cast<int>(random_() % 3);
      SortCase c =
          varied({.type = type, .shape = {is_slow() ? 20'000 : 200'000}, .distribution = &distribution});
      c.in_place = c.results != Results::kIndices && random_() % 3 == 0;
      ASSERT_TRUE(sorts_right(c));
    }
  }
}

TEST_P(Conformance, LongRowsOfValuesAlone) {
  for (const Distribution& distribution : distributions()) {
    for (const KeyType& type : {kF8e5m2, kF32, kI64}) {
      context_.threads = 2 + static_cast<int>(random_() % 2);
      SortCase c =
          varied({.type = type, .shape = {is_slow() ? 17'000 : 140'000}, .distribution = &distribution});
      c.results = Results::kValues;
      c.in_place = random_() % 3 == 0;
      c.values_strides = random_strides(c.shape, random_, false);
      ASSERT_TRUE(sorts_right(c));
    }
  }
}

TEST_P(Conformance, ValuesAloneAroundTheLongestQuicksort) {
  if (std::string_view(GetParam()) != "cpu" || is_slow())
    GTEST_SKIP() << "the threshold is the CPU's, and large";
  context_.threads = 1;
  for (const std::int64_t length : {1 << 20, (1 << 20) + 1}) {
    SortCase c = varied({.type = kF64, .shape = {length}, .distribution = &distribution("special")});
    c.results = Results::kValues;
    ASSERT_TRUE(sorts_right(c));
  }
}

// On the CPU, short rows share words in pairs, and long ones are counted.
TEST_P(Conformance, NarrowValuesAlone) {
  std::vector<ts::Shape> shapes = {{5, 3}, {67, 4}, {35, 128}, {9, 129}, {3, 1023}, {3, 1024}, {2, 2048}};
  if (std::string_view(GetParam()) == "cpu") {
    shapes.insert(shapes.end(), {{70, 1029}, {3, 131'072}, {1, 400'001}, {4, 524'289}});
    for (std::int64_t length = 255; length < 4400; length += length / 20) shapes.push_back({1, length});
    shapes.insert(shapes.end(), {{1, 256}, {1, 4096}, {1, 4097}, {2, 20'001}});
  }
  for (const ts::Shape& shape : shapes) {
    for (const KeyType& type : kKeyTypes) {
      if (type.dtype.bits > 16 || (type.is_float() && shape[1] > 2048)) continue;
      const char* name = one_in(2) ? "any bits" : one_in(2) ? "special" : "16 values";
      context_.threads = 1 + static_cast<int>(random_() % 3);
      SortCase c = varied({.type = type, .shape = shape, .distribution = &distribution(name)});
      c.results = Results::kValues;
      c.in_place = one_in(3);
      ASSERT_TRUE(sorts_right(c));
    }
  }
}

TEST_P(Conformance, LongRowsAlreadyInOrder) {
  context_.threads = 2;
  const ts::Shape shape = {is_slow() ? 17'000 : 140'000};
  for (const char* name : {"sorted", "reversed"}) {
    const SortCase c{.type = kI64,
                     .shape = shape,
                     .distribution = &distribution(name),
                     .input_strides = {-2},
                     .values_strides = {3},
                     .indices_strides = {-1}};
    for (const Results results : {Results::kIndices, Results::kBoth}) {
      for (const bool in_place : {false, true}) {
        SortCase variant = c;
        variant.results = results;
        variant.in_place = in_place;
        ASSERT_TRUE(sorts_right(variant));
      }
    }
  }
}

TEST_P(Conformance, DifferentialSort) {
  for_each_case([&](Draw& draw) {
    const Along along = draw.tensor();
    SortCase c = varied({.type = draw.type(), .shape = along.shape, .distribution = &draw.data()});
    c.options.axis = along.axis;
    const bool flatten = along.axis == ts::flatten && !c.shape.empty();
    const bool fits = c.results != Results::kIndices || c.type.dtype == ts::i64;
    c.in_place = !flatten && fits && draw.one_in(4);
    if (draw.one_in(2)) {
      const ts::Shape result_shape = flatten ? ts::Shape{count_of(c.shape)} : c.shape;
      c.input_strides = random_strides(c.shape, random_, !c.in_place);
      c.values_strides = random_strides(result_shape, random_, false);
      c.indices_strides = random_strides(result_shape, random_, false);
    }
    c.from_host = draw.one_in(6);
    c.options.by = static_cast<ts::By>(draw.one_in(5));
    return sorts_right(c);
  });
}

TEST_P(Conformance, AnyAxisAndStrides) {
  for (int trial = 0; trial < 300; ++trial) {
    SortCase c =
        varied({.type = kKeyTypes[random_() % std::size(kKeyTypes)], .shape = ts::Shape(1 + random_() % 4)});
    c.distribution = &distributions()[random_() % distributions().size()];
    const std::int64_t length =
        trial % 100 == 0 && !is_slow() ? 140'000 : kSizeClasses[random_() % std::size(kSizeClasses)];
    const std::size_t axis = random_() % c.shape.size();
    std::int64_t room = std::max<std::int64_t>(12'000 / length, 2);
    for (std::int64_t& size : c.shape) {
      size = 1 + static_cast<std::int64_t>(random_() % std::min<std::int64_t>(room, 40));
      room /= size;
    }
    c.shape[axis] = length;
    const bool flatten = random_() % 6 == 0;
    c.options.axis = flatten
                         ? ts::flatten
                         : static_cast<int>(axis) - (trial % 2 == 0 ? 0 : static_cast<int>(c.shape.size()));
    const ts::Shape result_shape = flatten ? ts::Shape{count_of(c.shape)} : c.shape;
    c.in_place = !flatten && c.results != Results::kIndices && random_() % 4 == 0;
    c.input_strides = random_strides(c.shape, random_, !c.in_place);
    c.values_strides = random_strides(result_shape, random_, false);
    c.indices_strides = random_strides(result_shape, random_, false);
    c.from_host = random_() % 4 == 0;
    context_.threads = 1 + static_cast<int>(random_() % 3);
    ASSERT_TRUE(sorts_right(c));
  }
}

TEST_P(Conformance, LeadingAxisOfEverySizeClass) {
  for (const std::int64_t length : {3, 50, 250, 500, 1000, 3000, 20'000}) {
    for (const KeyType& type : kOnePerWidth) {
      const std::int64_t rows = length > 1000 ? 3 : is_slow() ? 37 : 1103;
      ASSERT_TRUE(sorts_right({.type = type, .shape = {length, rows}, .options = {.axis = 0}}));
    }
  }
}

TEST_P(Conformance, InPlace) {
  for (const std::int64_t length : kSizeClasses) {
    const ts::Shape shape = {2, length};
    for (const KeyType& type : kOnePerWidth) {
      for (const Results results : {Results::kValues, Results::kBoth}) {
        ASSERT_TRUE(sorts_right({.type = type,
                                 .shape = shape,
                                 .distribution = &distribution("any bits"),
                                 .results = results,
                                 .in_place = true}));
      }
    }
    for (const KeyType& type : {kI32, kI64}) {
      ASSERT_TRUE(
          sorts_right({.type = type, .shape = shape, .results = Results::kIndices, .in_place = true}));
    }
  }
  context_.threads = 2;
  ASSERT_TRUE(
      sorts_right({.type = kI64, .shape = {140'000}, .results = Results::kIndices, .in_place = true}));
}

TEST_P(Conformance, EmptyAndZeroDimensionalTensors) {
  for (const ts::Shape& shape : {ts::Shape{}, {0}, {3, 0}, {0, 3}, {1}, {5, 1}}) {
    for (const std::int32_t axis : {0, -1, ts::flatten})
      EXPECT_TRUE(sorts_right({.shape = shape, .options = {.axis = axis}}));
  }
}

TEST_P(Conformance, SixtyFourAxes) {
  SortCase c{.shape = ts::Shape(64, 1)};
  for (std::size_t axis = 0; axis < c.shape.size(); axis += 7) c.shape[axis] = 2;
  c.shape[30] = 5;
  c.input_strides = random_strides(c.shape, random_, true);
  for (const std::int32_t axis : {0, 30, 63, -64, ts::flatten}) {
    c.options.axis = axis;
    EXPECT_TRUE(sorts_right(c));
  }
}

TEST_P(Conformance, HostViewsWithLargeGaps) {
  EXPECT_TRUE(sorts_right({.shape = {7, 100},
                           .input_strides = {-5000, 9},
                           .values_strides = {11, 100},
                           .indices_strides = {200, -2},
                           .from_host = true}));
}

}  // namespace
}  // namespace test
