// Maps a workgroup to its rows and columns. A piece is the part of one row that a tile holds.
#pragma once

#include "common/platform.slang"

uint piece_length() { return constants.shape >> kPieceShift; }

uint given_row_bits() { return select(is_known(kIsSpecialized), known_traits, constants.shape) & kRowBitsMask; }
bool is_in_segments() { return !is_known(kIsContiguous) && (constants.shape & kInSegments) != 0; }
bool is_counted() { return has_trait(kIsCounted, (constants.shape & kCounted) != 0); }

Placement placement_of(uint operand) {
  Placement placement = constants.operands[operand];
  if (is_known(kIsContiguous)) placement.step = 1;
  return placement;
}

struct Piece {
  uint batch;
  uint row;
  uint number;
  uint row_start;  // Not zero for a segment.
  uint row_length;
  uint run_pieces;
  bool exists;
};

Piece piece_of_rows(uint group, uint rows_at_once) {
  const uint pieces = is_known(kHasWholeRows) ? 1 : ceil_div(constants.header.length, piece_length());
  const uint row_groups = ceil_div(constants.header.rows, rows_at_once);
  const uint row_group = group / pieces;
  const uint batch = is_known(kIsContiguous) ? 0 : row_group / row_groups;
  return Piece(batch, (row_group - batch * row_groups) * rows_at_once, group - row_group * pieces, 0, constants.header.length, 0, true);
}

// The address of a row's first element.
uint row_origin(Placement placement, uint batch, uint row) {
  return placement.start + batch * placement.batch_step + row * placement.row_step;
}
