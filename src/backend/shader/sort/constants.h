// What the planner tells the kernels of the sorts.
// Both C++ and Slang read this file.
#pragma once

#include "../common/constants.h"

#ifdef __cplusplus
namespace ts::shader {
#endif

// Merging more runs at once saves passes, but each run costs a search for every piece. Two passes of this
// many sort 2^28 elements.
static const uint kMaxWays = 288;
// A piece takes at least this many elements from each run, on average, so that its reads coalesce.
static const uint kMinElementsPerRun = 14;
static const uint kCoarseSpacing = 16;
// With fewer pieces, the dispatch that partitions some of them first costs more than it saves. It saves less
// in the first pass, whose runs are short, and which therefore also needs many of them.
static const uint kMinPiecesForCoarsePass = 2048;
static const uint kMinPiecesForFirstCoarsePass = 16384;
static const uint kMinWaysForFirstCoarsePass = 128;
inline bool has_coarse_pass(uint run_pieces, uint ways, uint pieces) {
  return run_pieces > 1 ? pieces >= kMinPiecesForCoarsePass
                        : pieces >= kMinPiecesForFirstCoarsePass && ways >= kMinWaysForFirstCoarsePass;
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

struct SizingConstants {
  Header header;          // `length` is the most that the count may be.
  Placement operands[4];  // The count.
  uint is_signed;
  uint piece;
  uint ways;
  uint max_groups;
  uint length_word;  // In the table.
};

static const uint kCountedKeys = 65536;  // A counting sort of 16-bit keys has a count for each.

// For counting sorts too.
struct RadixConstants {
  Header header;
  Placement operands[4];  // As for a sort, but each has a step of 1.
  Order order;            // Its field is the digit.
  uint shape;
  uint counts;  // Where in the table they are.
  uint chunks;  // In a row.
  uint chunk_length;
};

// The workgroups that fill a row, which may start anywhere in a word, if each writes `words`.
inline uint fill_groups(uint bytes, uint words) { return (bytes + 2) / (4 * words) + 1; }

// The segments' counters. The list of the long segments' pieces follows them.
static const uint kBadOffsetCounter = 0;
static const uint kLongPieceCounter = 1;
static const uint kFirstClass = 3;  // Counter c is for the segments that are padded to 2^c.
static const uint kCounterWords = 16;
static const uint kLongPieceWords = 3;  // The segment's start and length, and the piece's number.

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

#ifdef __cplusplus
}  // namespace ts::shader
#endif
