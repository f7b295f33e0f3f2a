// What the planner tells a kernel: at most 128 bytes, laid out alike in C++ and in every shader language.
// Structs come first and hold four words each, as WGSL's uniform buffers require. A dispatch sees each
// operand as batches of rows; tile/ defines tiles, slots and pieces.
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
// For tiles: one batch, and every operand is contiguous. For sampling: the logits are. For a min tree's
// build: kReadsWords.
static const uint kIsContiguous = 32;
static const uint kHasWholeRows = 64;  // A piece is a row.
static const uint kOnlyFlips = 128;
static const uint kHasField = 256;
static const uint kIsCounted = 512;
static const uint kReportsFallbacks = 1024;  // The table has a word for each of these, set to 1 if it runs:
static const uint kNetworkFallback = 0;
static const uint kTiedRunsFallback = 1;
static const uint kSoftwareFloatFallback = 2;
static const uint kKnownLaneBitsShift = 12;  // Unless 0, log2 of the subgroup size.

// The fields of `shape`. A row is cut into pieces, and a piece is padded to 2^(row bits) slots of a tile.
static const uint kRowBitsMask = 15;
static const uint kLaneBitsShift = 4;      // log2 of the subgroup size.
static const uint kInSegments = 256;       // The rows are the long segments in the table.
static const uint kCoarsePartition = 512;  // Partition only every kCoarseSpacing-th piece.
static const uint kFinePartition = 1024;   // Partition the others, between those.
static const uint kCounted = 2048;         // There is one row, and its length is in the table.
static const uint kPieceShift = 16;

// Merging more runs at once saves passes, but each run costs a search for every piece. Two passes of this
// many sort 2^28 elements.
static const uint kMaxWays = 288;
// A piece takes at least this many elements from each run, on average, so that its reads coalesce.
static const uint kMinElementsPerRun = 14;
static const uint kCoarseSpacing = 16;
// With fewer pieces, the dispatch that partitions some of them first costs more than it saves.
static const uint kMinPiecesForCoarsePass = 2048;
inline bool has_coarse_pass(uint run_pieces, uint pieces) {
  return run_pieces > 1 && pieces >= kMinPiecesForCoarsePass;
}

struct SortConstants {
  Header header;
  Placement operands[4];  // Keys and payload, twice. Positions stand in for an absent source of payload.
  Order order;
  uint shape;
  uint slack;  // How much longer than the others a merged piece may be.
  uint ways;   // Runs that merge into one.
  // Pieces in a run. For segments and a counted row: the merge passes after this one; or before any, their
  // number modulo 2.
  uint run_pieces;
  uint partitions;  // Where in the table they are, or else the lists of short segments.
  uint lists;       // Where in the table the segments' counters are, or a counted row's length.
  uint position_low;
  uint position_high;
};

// The indirect buffer of a counted sort has the sizes of its steps. Steps 0 and 1 sort the tiles, for an even
// and an odd number of passes. Then each pass, from the last to the first, has one for its coarse partition
// and one for the rest. A step has this many parts, since a device limits the workgroups of a dispatch.
static const uint kIndirectParts = 8;
inline uint coarse_step(uint later_passes) { return 2 + 2 * later_passes; }
inline uint indirect_word(uint step, uint part) { return 3 * (step * kIndirectParts + part); }

struct SizingConstants {
  Header header;          // `length` is the most that the count may be.
  Placement operands[4];  // The count.
  uint is_signed;
  uint piece;
  uint ways;
  uint max_groups;
  uint length_word;  // In the table.
};

struct TransposeConstants {
  Header header;
  Placement operands[4];
};

static const uint kDigitBits = 8;
static const uint kDigits = 256;

struct RadixConstants {
  Header header;
  Placement operands[4];  // As for a sort, but each has a step of 1.
  Order order;            // Its field is the digit.
  uint shape;
  uint counts;  // Where in the table they are.
  uint chunks;  // In a row.
  uint chunk_length;
};

// The workgroups that fill a row of bytes, which may start anywhere in a word, if each writes `words`.
inline uint fill_groups(uint length, uint words) { return (length + 2) / (4 * words) + 1; }

// The segments' counters. The list of the long segments' pieces follows them.
static const uint kBadOffsetCounter = 0;
static const uint kLongPieceCounter = 1;
static const uint kFirstClass = 3;  // Counter c is for the segments that are padded to 2^c.
static const uint kCounterWords = 16;
static const uint kLongPieceWords = 3;     // The segment's start and length, and the piece's number.
static const uint kShortSegmentWords = 2;  // Its start and length.

// Where a size class's list starts. Each list has room for the most segments that its class could have.
inline uint short_list_start(uint size_class, uint length, uint segments) {
  uint entries = 0;
  for (uint earlier = kFirstClass; earlier < size_class; ++earlier) {
    const uint most = length >> (earlier == kFirstClass ? 1 : earlier - 1);
    entries += most < segments ? most : segments;
  }
  return entries * kShortSegmentWords;
}

struct ListConstants {
  Header header;  // `length` is the window's, and `rows` the number of all segments.
  Placement offsets;
  uint count;  // Of the segments in this dispatch.
  uint is_signed;
  uint only_checks;
  uint whole_length;
  uint window_start;
  uint longest_class;
  uint piece;
  uint counters;
  uint short_lists;
};

// A NarrowFloat in one word: its fraction bits, and then these.
static const uint kHasInfinityShift = 8;
static const uint kLargestShift = 16;

static const uint kIsExclusive = 1;
static const uint kOnlyTotals = 2;  // Write one result for each piece.
static const uint kBuildsTree = 4;  // Write the Fenwick tree of each piece, not its running results.
static const uint kInputIsSigned = 8;
static const uint kInputIsBool = 16;

struct ScanConstants {
  Header header;
  Placement operands[4];  // The input, the Fenwick tree of its pieces' totals, and the result.
  Order order;
  uint shape;
  uint mode;
  uint narrow_float;
  uint empty_low;
  uint empty_high;
  uint first_piece;  // In the whole row.
};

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

struct GatherConstants {
  Header header;  // `length` is the number of results, and `rows` that of the axes.
  GatherAxis axes[4];
  GatherAxis starts;  // Its `size` is the gathered axis's step.
  uint source_length_low;
  uint source_length_high;
  uint window_low;  // The part of the gathered axis that is bound.
  uint window_high;
  uint window_length;
  uint is_signed;
  uint counts;  // An iota: each result is its own number plus `window_low`.
};

static const uint kIsRight = 1;
static const uint kAddsUp = 2;  // An earlier window of the sorted row has left its count in the result.
static const uint kConvertsValues = 4;
static const uint kDescends = 8;
static const uint kNanIsHighest = 16;  // Among integers. With neither of these, a NaN's sign decides.
static const uint kNanIsLowest = 32;

struct SearchConstants {
  Header header;  // These three are as for a gather, with the sought values for indices.
  GatherAxis axes[4];
  GatherAxis starts;
  Order order;
  uint window_length;
  uint mode;
  uint first_low;  // Without values, each result seeks its own number plus this.
  uint first_high;
};

static const uint kIsSigned = 1;    // The integers in the second source, or for a clamp in the source.
static const uint kWritesKeys = 2;  // Instead of values.
static const uint kClamps = 4;
static const uint kSubtracts = 8;
static const uint kRanks = 16;  // The results are sorted.
static const uint kConverts = 32;
static const uint kValidates = 64;  // That filler <= source <= bound, and source <= second source.
// With kSubtracts: what the difference lacks to be a multiple of the bound. With kValidates: the second
// source holds starts instead, each of which lowers the bound.
static const uint kFindsRoom = 128;

struct ElementwiseConstants {
  Header header;
  Placement operands[4];  // The input, the next input or the lengths, the values and the indices.
  Order order;
  uint mode;
  uint count;
  uint bound_low;  // A clamp's limit, or else the first column.
  uint bound_high;
  uint filler_low;  // For the slots that a short row leaves over.
  uint filler_high;
  uint bad_status;  // What a failed validation stores in the result.
};

static const uint kMaxBitonicK = 8;  // A thread's items.
static const uint kMaxRanked = 256;  // Radix select sorts up to this many results, in quadratic time.

// A min tree's build first takes the least of 2^this neighbouring elements, or words of them, in one thread.
static const uint kReadsPerSlotBits = 2;
static const uint kReadsWords = 256;  // The rows are narrow and contiguous, and start at whole words.

// `fans` has this many bits for each level of a min tree, from level 0 on: log2 of its keys in a group of the
// level above. The top level has 0.
static const uint kFanFieldBits = 3;
inline uint fan_bits_of(uint fans, uint level) { return fans >> kFanFieldBits * level & 7; }

inline uint level_length(uint length, uint fans, uint level) {
  for (uint below = 0; below < level; ++below) {
    const uint bits = fan_bits_of(fans, below);
    length = (length + (1U << bits) - 1) >> bits;
  }
  return length;
}

// A row's tree holds levels 1, 2 and so on, back to back.
inline uint keys_up_to_level(uint length, uint fans, uint last) {
  uint keys = 0;
  for (uint level = 1; level <= last; ++level) keys += level_length(length, fans, level);
  return keys;
}

struct SelectConstants {
  Header header;
  Placement operands[4];  // The rows, their lengths, the values and the indices.
  Order order;
  uint shape;  // Its row bits: log2 of a row's threads for bitonic top-k, or the level that a build reads.
  uint mode;
  uint k;
  uint fans;
  uint trees;       // Where in the table they start.
  uint first_row;   // Of this dispatch. For bitonic top-k, the number of rows instead.
  uint filler_low;  // For the slots that a short row leaves over.
  uint filler_high;
};

static const uint kShiftsRows = 0;
static const uint kClampsLengths = 1;
static const uint kAddsStarts = 2;

struct ShiftConstants {
  Header header;
  Placement operands[4];  // The rows or their lengths, the starts, and the result.
  uint count;
  uint mode;
  uint row_length;
  uint source_is_signed;
  uint starts_are_signed;
};

// The high bits of a `shape` describe each parameter in its row's record, in turn.
static const uint kParameterShift = 12;
static const uint kParameterBits = 4;
static const uint kParameterSize = 3;  // log2 of its bytes.
static const uint kParameterIsPresent = 4;
static const uint kParameterIsSigned = 8;

// 2^(row bits) workgroups share a row. Its part of the table holds the search's state, for odd and even
// passes; each workgroup's least and greatest key; and three histograms that are used in rotation.
static const uint kMaxGroupsPerRow = 64;
static const uint kProgressWords = 16;
static const uint kExtremesStart = 2 * kProgressWords;
static const uint kBinsStart = kExtremesStart + 4 * kMaxGroupsPerRow;
static const uint kBinSets = 3;
static const uint kBinsPerThread = 4;
inline uint shared_row_words(uint threads) { return kBinsStart + kBinSets * 2 * kBinsPerThread * threads; }

// `pass` is the dispatch's number, and these flags.
static const uint kPassNumberMask = 255;
static const uint kFinishes = 256;  // Each workgroup does alone whatever is left to search.
static const uint kWritesResults = 512;
// With several draws from each row, it also says which batch of them the dispatch makes, and how many that
// has.
static const uint kDrawsPerBatch = 256;
static const uint kDrawBatchShift = 12;
static const uint kDrawCountShift = 20;

struct SampleConstants {
  Header header;
  Placement operands[4];  // The logits, the records, the filtered logits or else the labels, and the tokens.
  Order order;
  uint shape;
  uint narrow_float;
  uint temperature;
  uint top_k;
  uint top_p;
  uint min_p;
  uint pass;
  uint shared_rows;  // Where in the table they start.
};

struct PhiloxConstants {
  Header header;
  Placement operands[4];  // The seeds, the steps, and the uniform numbers.
  uint count;
  uint seed_low;  // For the operands that are absent.
  uint seed_high;
  uint step_low;
  uint step_high;
  uint seeds_are_signed;
  uint steps_are_signed;
  uint shares_seed;
  uint first_row;
};

struct MaskConstants {
  Header header;
  Placement operands[4];  // The logits, the mask's words, and the result.
  uint count;
  uint filler_low;
  uint filler_high;
};

struct PenalizeConstants {
  Header header;          // `length` is the history's.
  Placement operands[4];  // The sorted history, the records, and the logits.
  uint count;
  uint shape;
  uint mode;          // The logits' format, and float64's.
  uint narrow_float;  // Not used, but common/floats.slang needs it.
  uint vocabulary;
  uint repetition;
  uint presence;
  uint frequency;
};

struct LogProbabilityConstants {
  Header header;
  Placement operands[4];  // The logits, the tokens, their log-probabilities, and their ranks.
  Order order;
  uint shape;
  uint narrow_float;
  uint token_count;
};

static const uint kSumsBestTwo = 1;
static const uint kIsSigmoid = 2;
static const uint kRenormalizes = 4;

struct RouteConstants {
  Header header;
  Placement operands[4];  // The logits, the bias, the weights and the experts.
  uint shape;
  uint narrow_float;
  uint mode;
  uint k;
  uint groups;
  uint top_groups;
  uint scale_sign;
  uint scale_significand;
  uint scale_halvings;
};

// The low three bits of this `mode` are the rule. The next are a quantile's method.
static const uint kTakesMagnitude = 0;
static const uint kMasksKey = 1;
static const uint kReplaces = 2;
static const uint kCompares = 3;
static const uint kAdds = 4;
static const uint kFindsRanks = 5;
static const uint kInterpolates = 7;
static const uint kMethodShift = 3;
static const uint kLinear = 0;
static const uint kHigher = 2;
static const uint kNearest = 3;
static const uint kMidpoint = 4;
static const uint kInvertedCdf = 5;
static const uint kGivenRank = 6;
static const uint kOmitsNans = 64;

struct CombineConstants {
  Header header;
  Placement operands[4];  // The two sources, and the result.
  Order order;
  uint mode;
  uint count;
  uint constant_low;
  uint constant_high;
  uint marker_low;
  uint marker_high;
  uint length_low;  // Of the rows that the quantiles are of.
  uint length_high;
};

// The low six bits of this `mode` are the digit's place in the key or the column.
static const uint kInColumn = 64;
static const uint kPicksDigit = 128;
static const uint kCountsNumbers = 256;  // The elements that are not NaN.
static const uint kDropsSign = 512;

static const uint kDigitsChunk = 16384;  // A workgroup counts this many columns, for this many slots.
static const uint kSlotsPerGroup = 8;

// The table has, for all slots of all rows in turn: the ranks as int64, the digits known of each key and its
// column, and the counts of the next digit. Each row's count of numbers follows.
static const uint kKnownWords = 3;
inline uint digit_table_words_per_slot() { return 2 + kKnownWords + kDigits; }
inline uint known_digits_start(uint slots) { return 2 * slots; }
inline uint digit_counts_start(uint slots) { return (2 + kKnownWords) * slots; }
inline uint number_counts_start(uint slots) { return digit_table_words_per_slot() * slots; }

struct DigitsConstants {
  Header header;
  Placement operands[4];  // Only the rows.
  Order order;
  uint mode;
  uint rows;   // Of the whole job.
  uint slots;  // For each row.
  uint first_row;
  uint first_column;
  uint table_start;
};

static const uint kCountsRuns = 1;
static const uint kWritesNumbers = 2;  // Instead of starts.
static const uint kStartsRow = 4;
static const uint kEndsRow = 8;

struct RunsConstants {
  Header header;
  // In: the sorted row, from one element earlier, and `by_tile`. Out: values or counts; starts or numbers.
  Placement operands[4];
  Order order;
  uint shape;
  uint mode;
  uint first_low;  // The first element's position.
  uint first_high;
  uint runs_low;  // The runs that start before it.
  uint runs_high;
};

struct ZeroConstants {
  Header header;
  uint start;
};

#ifdef __cplusplus
}  // namespace ts::shader
#endif
