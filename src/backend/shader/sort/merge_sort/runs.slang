// The sorted runs of a merge pass, which joins `ways` runs into one. Each piece of the joined run takes one
// contiguous part of every run; partition.slang finds where those parts end.
#pragma once

#include "tile/pieces.slang"

// For a workgroup of a counted row or of the long segments, whose lengths are in the table.
Piece listed_piece(uint group) {
  if (is_counted()) {
    const uint length = table[constants.lists];
    if (group < ceil_div(length, piece_length())) return Piece(0, 0, group, 0, length, 1, true);
  } else if (group < table[constants.lists + kLongPieceCounter]) {
    const uint entry = constants.lists + kCounterWords + group * kLongPieceWords;
    return Piece(0, 0, table[entry + 2], table[entry], table[entry + 1], 1, true);
  }
  return Piece(0, 0, 0, 0, 1, 1, false);
}

// A row that needs fewer passes than the plan has skips the first ones, so that it ends in the same buffer.
Piece find_piece(uint group, uint rows_at_once, bool merges) {
  if (!is_in_segments() && !is_counted()) {
    Piece piece = piece_of_rows(group, rows_at_once);
    piece.run_pieces = constants.run_pieces;
    return piece;
  }
  Piece piece = listed_piece(group);
  if (!piece.exists) return piece;
  uint passes = 0;
  for (uint runs = ceil_div(piece.row_length, piece_length()); runs > 1; runs = ceil_div(runs, constants.ways)) {
    if (++passes > constants.run_pieces + 1) piece.run_pieces *= constants.ways;
  }
  piece.exists = merges ? passes > constants.run_pieces : passes % 2 == constants.run_pieces;
  return piece;
}

// The runs that a piece draws on.
struct Runs {
  uint start;
  uint length;  // Of all of them.
  uint run_length;
  uint piece_number;  // In the joined run.

  __init(Piece piece) {
    const uint pieces = piece.run_pieces * constants.ways;
    piece_number = piece.number % pieces;
    const uint skipped = (piece.number - piece_number) * piece_length();
    const uint rest = piece.row_length - skipped;
    start = piece.row_start + skipped;
    length = rest / piece_length() >= pieces ? pieces * piece_length() : rest;
    run_length = piece.run_pieces * piece_length();
  }
};

// The table's entry for how many elements of runs 0 to `run` go to this workgroup's piece or to an earlier one.
uint partition_entry(uint group, uint run) { return constants.partitions + group * constants.ways + run; }
