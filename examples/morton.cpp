// Puts 3D points in Morton order, so that neighbours in memory are neighbours in space.
#include "morton.h"

#include <algorithm>
#include <tensorsort/tensorsort.hpp>

int main() try {
  const std::vector<Point> points = random_points(1'000'000);
  std::vector<std::uint32_t> codes(points.size());
  std::ranges::transform(points, codes.begin(), morton_code);

  const auto sorted = tensorsort::sort_pairs(codes, points, {.end_bit = kCodeBits});

  report_mean_step("as drawn", points);
  report_mean_step("in Morton order", sorted.values);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
