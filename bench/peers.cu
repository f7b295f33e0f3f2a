// The scoreboard's native peers, which `tensorsort bench` calls through ctypes. Both sort dense rows into
// values and 32-bit indices, and return a cudaError_t. No part of the library uses them.
#include <cuda_bf16.h>

#include <algorithm>
#include <cstdint>
#include <cub/device/device_segmented_sort.cuh>

#define PEER extern "C" __attribute__((visibility("default"))) int

namespace {

// The order of the Python side's list.
enum Type { kF32, kBf16, kF64, kI64 };

template <class Body>
int with_type(int type, Body body) {
  switch (type) {
    case kF32: return body(float{});
    case kBf16: return body(__nv_bfloat16{});
    case kF64: return body(double{});
    case kI64: return body(std::int64_t{});
    default: return cudaErrorInvalidValue;
  }
}

// The usual kernel of tensor frameworks: one block to a row, and a bitonic network over indices in shared
// memory whose keys stay in global memory. Ties go by index here, so that its result can be checked.
template <class T>
__global__ void bitonic_rows(const T* x, T* values, int* indices, int length, int padded) {
  extern __shared__ int order[];
  const std::int64_t start = std::int64_t{blockIdx.x} * length;
  const T* row = x + start;
  const auto comes_after = [&](int a, int b) {
    if (a >= length || b >= length) return a > b;
    return row[a] > row[b] || (row[a] == row[b] && a > b);
  };
  for (int i = threadIdx.x; i < padded; i += blockDim.x) order[i] = i;
  __syncthreads();
  for (int span = 2; span <= padded; span *= 2) {
    for (int distance = span / 2; distance > 0; distance /= 2) {
      for (int i = threadIdx.x; i < padded; i += blockDim.x) {
        const int partner = i ^ distance;
        if (partner > i && comes_after(order[i], order[partner]) == ((i & span) == 0)) {
          const int moved = order[i];
          order[i] = order[partner];
          order[partner] = moved;
        }
      }
      __syncthreads();
    }
  }
  for (int i = threadIdx.x; i < length; i += blockDim.x) {
    indices[start + i] = order[i];
    values[start + i] = row[order[i]];
  }
}

__global__ void do_nothing() {}

}  // namespace

PEER empty_launch(cudaStream_t stream) {
  do_nothing<<<1, 32, 0, stream>>>();
  return cudaGetLastError();
}

PEER bitonic_sort(int type, const void* x, void* values, int* indices, int rows, int length,
                  cudaStream_t stream) {
  int padded = 1;
  while (padded < length) padded *= 2;
  return with_type(type, [&]<class T>(T /*zero*/) {
    const int threads = std::min(padded, 1024);
    bitonic_rows<<<rows, threads, padded * sizeof(int), stream>>>(
        static_cast<const T*>(x), static_cast<T*>(values), indices, length, padded);
    return cudaGetLastError();
  });
}

// With a null workspace, stores the size needed.
PEER cub_sort(int type, const void* x, void* values, const int* columns, int* indices, int rows, int length,
              const int* offsets, void* workspace, std::size_t* workspace_bytes, cudaStream_t stream) {
  return with_type(type, [&]<class T>(T /*zero*/) {
    return cub::DeviceSegmentedSort::StableSortPairs(workspace, *workspace_bytes, static_cast<const T*>(x),
                                                     static_cast<T*>(values), columns, indices, rows * length,
                                                     rows, offsets, offsets + 1, stream);
  });
}
