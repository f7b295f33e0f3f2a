#include "backend/gpu/device/block_rows.cuh"

template struct ts::gpu::BlockRowSort<ts::u32>;
