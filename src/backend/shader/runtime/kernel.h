// The compiled kernels. pack.py writes their table, in the order of variants.py.
#pragma once

#include <span>
#include <string_view>

#include "core/base.h"

namespace ts::shader {

enum class Family {
  kZero,
  kGather,
  kTranspose,
  kElementwise,
  kBinarySearch,
  kBuildMinTree,
  kBitonicTopK,
  kRadixHistogram,
  kCountingFill,
  kCountKeys,
  kFillKeys,
  kShiftRows,
  kPhilox,
  kMaskLogits,
  kPenalize,
  kCombine,
  kSelectDigits,
  kSizeDispatches,
  kListSegments,  // The families after this one also have variants that use subgroups.
  kSortRows,
  kMultiwayMerge,
  kSortSegments,
  kMergePartition,
  kRadixScatter,
  kScanIntegers,
  kScanFloats,
  kScanLeast,
  kRadixSelect,
  kSample,
  kLogProbabilities,
  kRouteExperts,
  kRunLengthEncode
};

// The code that one language's kernels share.
struct Dictionary {
  const char* bytes;
  const u32* words;  // Only SPIR-V has this table; see renumber.py.
};

struct Kernel {
  const char* name;
  Family family;
  int words;
  u32 threads;
  u32 items;
  u32 shared_bytes;
  bool uses_subgroups;
  bool uses_float64;
  bool has_buckets;  // It bucket-sorts a row that has the tile to itself.
  bool is_basic;     // In the small set that the limit `generic` keeps to.
  const Dictionary* dictionary;
  std::string_view stretches;  // The start and length of each, in LEB128.

  // It is put together on first use, and lasts as long as the process. It is aligned to 4 bytes, and a NUL
  // follows it.
  [[nodiscard]] std::string_view code() const;
  [[nodiscard]] i64 slots() const { return i64{threads} * items; }
};

std::span<const Kernel> spirv_kernels();
std::span<const Kernel> wgsl_kernels();
std::span<const Kernel> msl_kernels();

}  // namespace ts::shader
