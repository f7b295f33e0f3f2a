// How work is cut up for threads and caches. Sizes are in elements.
#pragma once

#include "core/base.h"

namespace ts::cpu::tuning {

// The least work that is worth waking a thread for, and so the size of a task.
inline constexpr i64 kTaskElements = 1 << 14;
// The same for work that takes only a few instructions an element.
inline constexpr i64 kLightTaskElements = 4 * kTaskElements;
// On a strided axis, a task takes this many neighbouring rows, so that it uses whole cache lines.
inline constexpr i64 kStridedTaskRows = 64;
// It takes fewer if their dense copy would be larger than this, which bounds each thread's memory.
inline constexpr i64 kMaxStridedTaskElements = 1 << 20;
// Long rows are streamed in blocks whose keys stay in the first-level cache from one loop to the next.
inline constexpr i64 kBlockElements = 2048;

}  // namespace ts::cpu::tuning
