// Addresses the elements of one row in each operand. A row's number counts through all batches.
#pragma once

#include "common/u64.slang"

struct Row {
  uint batch;
  uint row;

  __init(uint number) {
    batch = number / constants.header.rows;
    row = number - batch * constants.header.rows;
  }

  uint at(uint operand, uint column) {
    const Placement placement = constants.operands[operand];
    return placement.start + batch * placement.batch_step + row * placement.row_step + column * placement.step;
  }

  // The row's own length (in kSecondSource, if present), less the `first` columns before this dispatch's.
  uint given_length(U64 first, bool is_signed) {
    if (!is_present(kSecondSource)) return constants.header.length;
    const U64 length = load_u64(kSecondSource, at(kSecondSource, 0), is_signed);
    if (both(is_signed, length.is_negative()) || length < first) return 0;
    return length - first < U64(0, constants.header.length) ? (length - first).low : constants.header.length;
  }
};
