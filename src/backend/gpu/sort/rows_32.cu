#include "backend/gpu/sort/rows.cuh"

template struct ts::gpu::RowSort<ts::u32>;
