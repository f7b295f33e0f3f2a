#include <algorithm>

#include "support/array.h"
#include "support/refuses.h"

namespace test {
namespace {

std::vector<std::int64_t> offsets(std::int64_t origin, const ts::Shape& shape, const ts::Shape& strides) {
  std::vector<std::int64_t> all;
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    for (std::int64_t j = 0; j < shape[1]; ++j) all.push_back(origin + i * strides[0] + j * strides[1]);
  }
  return all;
}

TEST(Overlap, IsRefusedExactlyWhenMemoryIsSharedInPart) {
  Random random(1);
  std::vector<float> memory(400);
  int refused = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    const auto draw = [&](int below) { return static_cast<std::int64_t>(random() % below); };
    const ts::Shape shape = {1 + draw(4), 1 + draw(4)};
    const std::int64_t origins[] = {200, 190 + draw(20)};
    const ts::Shape strides[] = {random_strides(shape, random, true), random_strides(shape, random, false)};
    const auto read = offsets(origins[0], shape, strides[0]);
    const auto written = offsets(origins[1], shape, strides[1]);
    const auto call = [&] {
      ts::sort(ts::View(&memory[origins[0]], shape).strided(strides[0]),
               ts::MutableView(&memory[origins[1]], shape).strided(strides[1]));
    };
    if (read != written &&
        std::find_first_of(read.begin(), read.end(), written.begin(), written.end()) != read.end()) {
      ASSERT_TRUE(refuses(TS_ERROR_VALUE, "out overlaps x", call)) << "trial " << trial;
      ++refused;
    } else {
      ASSERT_NO_THROW(call()) << "trial " << trial;
    }
  }
  EXPECT_GT(refused, 1000);
  EXPECT_LT(refused, 4000);
}

TEST(Overlap, ResultsMayShareNothing) {
  const std::vector<std::int64_t> x(4);
  std::vector<std::int64_t> out(4);
  EXPECT_TRUE(refuses(TS_ERROR_VALUE, "out.indices overlaps out.values",
                      [&] { ts::sort_with_indices(x, out, out); }));
  EXPECT_TRUE(refuses(TS_ERROR_VALUE, "overlap itself",
                      [&] { ts::sort({x, {2, 2}}, ts::MutableView(out, {2, 2}).strided({1, 1})); }));
}

}  // namespace
}  // namespace test
