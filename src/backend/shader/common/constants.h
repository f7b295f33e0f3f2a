// What the planner tells a kernel: at most 128 bytes, laid out alike in C++ and in every shader language.
// Structs come first and hold four words each, as WGSL's uniform buffers require. A dispatch sees each
// operand as batches of rows; tile/ defines tiles, slots and pieces. These are the parts that all kernels
// share; each family's folder has a constants.h with its own.
#pragma once

#ifdef __cplusplus
#include <cstdint>
namespace ts::shader {
using uint = std::uint32_t;
#endif

// The bindings. A kernel's operands have the same numbers, but on WebGPU a source that overlaps another
// operand is read through that one's binding.
static const uint kSource = 0;
static const uint kSecondSource = 1;
static const uint kOut = 2;
static const uint kSecondOut = 3;
static const uint kTable = 4;  // Scratch words in the workspace.

// An operand's format is one byte of `Header::formats`.
static const uint kSizeMask = 7;  // log2 of an element's bytes.
static const uint kIsPresent = 8;
static const uint kBindingShift = 4;
static const uint kIsAcross = 64;    // Rows lie closer together than a row's elements do.
static const uint kIsBlocked = 128;  // They would, but they have the layout of blocks.slang.
static const uint kBlockSide = 32;

struct Header {
  uint first_group;  // The number of this dispatch's first workgroup.
  uint formats;
  uint length;
  uint rows;  // In each batch.
};

// An operand's start and strides: in elements, modulo 2^32, from the start of its binding.
struct Placement {
  uint start;
  uint step;
  uint row_step;
  uint batch_step;
};

// A FieldCodec. Of 64-bit members it has the top words, from which the low ones follow.
struct Order {
  uint flip;
  uint collapse_above;
  uint collapsed_key;
  uint rules;
};
static const uint kIsFloat = 1;
static const uint kMergesZeros = 2;
static const uint kFlipsLowWord = 4;
static const uint kKeyBitsShift = 8;
static const uint kFieldStartShift = 16;
static const uint kFieldBitsShift = 24;

// A pipeline may be specialised for two words: the formats, and these traits. That only makes it faster, by
// dropping the paths that it will not take. With 0 for both it takes any job.
static const uint kIsSpecialized = 16;  // The row bits, as in `shape`, and the next five are valid.
// The kernel's contiguous path applies. For tiles: there is one batch, and every operand is contiguous.
static const uint kIsContiguous = 32;
static const uint kHasWholeRows = 64;  // A piece is a row.
static const uint kOnlyFlips = 128;
static const uint kHasField = 256;
static const uint kIsCounted = 512;
static const uint kReportsFallbacks = 1024;  // The table has a word for each of these, set to 1 if it runs:
static const uint kNetworkFallback = 0;
static const uint kTiedRunsFallback = 1;
static const uint kSoftwareFloatFallback = 2;
static const uint kHasCloseKeys = 2048;      // `shape` has kCloseKeys.
static const uint kKnownLaneBitsShift = 12;  // Unless 0, log2 of the subgroup size.

// The fields of `shape`. A row is cut into pieces, and a piece is padded to 2^(row bits) slots of a tile.
static const uint kRowBitsMask = 15;
static const uint kLaneBitsShift = 4;      // log2 of the subgroup size.
static const uint kInSegments = 256;       // The rows are the long segments in the table.
static const uint kCoarsePartition = 512;  // Partition only every kCoarseSpacing-th piece.
static const uint kFinePartition = 1024;   // Partition the others, between those.
static const uint kCounted = 2048;         // There is one row, and its length is in the table.
static const uint kCloseKeys = 4096;       // A piece's keys are likely to fit a word beside their columns.
static const uint kPieceShift = 16;

// The indirect buffer of a counted sort has the sizes of its steps. Steps 0 and 1 sort the tiles, for an even
// and an odd number of passes. Then each pass, from the last to the first, has one for its coarse partition
// and one for the rest. A step has this many parts, since a device limits the workgroups of a dispatch.
static const uint kIndirectParts = 8;
inline uint coarse_step(uint later_passes) { return 2 + 2 * later_passes; }
inline uint indirect_word(uint step, uint part) { return 3 * (step * kIndirectParts + part); }

static const uint kShortSegmentWords = 2;  // A list of short segments has the start and length of each.

// For radix sorts and radix selection.
static const uint kDigitBits = 8;
static const uint kDigits = 256;

// A NarrowFloat in one word: its fraction bits, and then these.
static const uint kHasInfinityShift = 8;
static const uint kLargestShift = 16;

// A NumberFormat in 12 bits: its fraction bits, log2 of its bytes, and three flags.
static const uint kFormatBits = 12;
static const uint kFormatSizeShift = 6;
static const uint kFormatIsSigned = 256;
static const uint kFormatIsBool = 512;
static const uint kFormatHasInfinity = 1024;
// From this bit on, a `mode` may hold the two formats of a conversion: source, then target.
static const uint kFormatsShift = 8;

struct GatherAxis {
  uint size;
  uint source_step;
  uint index_step;
  uint out_step;
};
static const uint kGatherRank = 4;

#ifdef __cplusplus
}  // namespace ts::shader
#endif
