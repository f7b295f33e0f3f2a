// Points in the unit cube, and the Morton code that orders them along a space-filling curve.
#pragma once

#include <cmath>
#include <cstdint>
#include <iostream>
#include <random>
#include <vector>

#ifdef __CUDACC__
#define MORTON_ANYWHERE __host__ __device__
#else
#define MORTON_ANYWHERE
#endif

// Sixteen bytes, so that a whole point can be a key's value.
struct alignas(16) Point {
  float x, y, z;
  std::uint32_t number;
};

inline constexpr int kBitsPerAxis = 10;
inline constexpr int kCodeBits = 3 * kBitsPerAxis;

MORTON_ANYWHERE inline std::uint32_t every_third_bit(float coordinate) {
  const auto cell = static_cast<std::uint32_t>(coordinate * (1 << kBitsPerAxis));
  std::uint32_t spread = 0;
  for (int bit = 0; bit < kBitsPerAxis; ++bit) spread |= (cell >> bit & 1) << 3 * bit;
  return spread;
}

MORTON_ANYWHERE inline std::uint32_t morton_code(const Point& point) {
  return every_third_bit(point.x) << 2 | every_third_bit(point.y) << 1 | every_third_bit(point.z);
}

inline std::vector<Point> random_points(std::uint32_t count) {
  std::mt19937 random(count);
  const auto coordinate = [&] { return static_cast<float>(random() >> 8) / (1 << 24); };
  std::vector<Point> points;
  points.reserve(count);
  for (std::uint32_t number = 0; number < count; ++number)
    points.push_back({coordinate(), coordinate(), coordinate(), number});
  return points;
}

inline void report_mean_step(const char* order, const std::vector<Point>& points) {
  double length = 0;
  for (std::size_t i = 1; i < points.size(); ++i) {
    const Point& from = points[i - 1];
    length += std::hypot(points[i].x - from.x, points[i].y - from.y, points[i].z - from.z);
  }
  std::cout << "mean step " << order << ": " << length / static_cast<double>(points.size() - 1) << '\n';
}
