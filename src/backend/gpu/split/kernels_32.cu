#include "backend/gpu/split/kernels.cuh"

template const ts::gpu::split::Kernels& ts::gpu::split::kernels_for<ts::u32>();
