// Puts 3D points in Morton order on a GPU, in place, after a kernel of our own on the same stream.
#include <tensorsort/tensorsort.hpp>

#include "cuda_check.h"
#include "morton.h"

namespace ts = tensorsort;

__global__ void encode(const Point* points, std::uint32_t* codes, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) codes[i] = morton_code(points[i]);
}

int main() try {
  std::cout << ts::describe_backend("cuda") << '\n';
  constexpr int kCount = 1'000'000;
  constexpr int kThreads = 256;
  std::vector<Point> points = random_points(kCount);
  report_mean_step("as drawn", points);

  Point* device_points = nullptr;
  std::uint32_t* device_codes = nullptr;
  cudaStream_t stream = nullptr;
  check(cudaMalloc(&device_points, kCount * sizeof(Point)));
  check(cudaMalloc(&device_codes, kCount * sizeof(std::uint32_t)));
  check(cudaStreamCreate(&stream));
  check(cudaMemcpyAsync(device_points, points.data(), kCount * sizeof(Point), cudaMemcpyDefault, stream));

  encode<<<(kCount + kThreads - 1) / kThreads, kThreads, 0, stream>>>(device_points, device_codes, kCount);
  const ts::MutableView keys(device_codes, {kCount}, ts::cuda());
  const ts::MutableView values(device_points, {kCount}, ts::cuda());
  ts::sort_pairs(keys, values, keys, values, {.end_bit = kCodeBits}, {.stream = stream});

  check(cudaMemcpyAsync(points.data(), device_points, kCount * sizeof(Point), cudaMemcpyDefault, stream));
  check(cudaStreamSynchronize(stream));
  report_mean_step("in Morton order", points);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
