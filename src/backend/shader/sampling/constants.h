// What the planner tells the kernels of sampling, its masks, penalties and log-probabilities.
// Both C++ and Slang read this file.
#pragma once

#include "../common/constants.h"

#ifdef __cplusplus
namespace ts::shader {
#endif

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

// The sampler's pipelines have these traits in place of the row bits.
static const uint kDrawsOnce = 1;
static const uint kHasOwnRow = 2;  // One workgroup does all of a row's work.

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

#ifdef __cplusplus
}  // namespace ts::shader
#endif
