// What the planner tells the kernels of quantiles and ranks.
// Both C++ and Slang read this file.
#pragma once

#include "../common/constants.h"

#ifdef __cplusplus
namespace ts::shader {
#endif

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

#ifdef __cplusplus
}  // namespace ts::shader
#endif
