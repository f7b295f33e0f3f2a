#include "backend/gpu/sort/sample_sort/kernels.cuh"

template const ts::gpu::sample_sort::Kernels& ts::gpu::sample_sort::kernels_for<ts::u32>();
