// Locates and reads one row's min tree. Level 0 is the input. Each higher level, in the table, holds the least key of
// each group of neighbours in the level below.
#pragma once

#include "common/ordered_key.slang"
#include "common/rows.slang"

uint top_level() { return ceil_div(bit_length(constants.fans), kFanFieldBits); }

struct Tree {
  Row row;
  uint row_length;  // The columns that take part.
  uint start;       // Of level 1, in words.

  // Takes the row's number within this dispatch.
  __init(uint number) {
    row = Row(constants.first_row + number);
    row_length = row.given_length(U64(0, 0), (constants.mode & kIsSigned) != 0);
    start = constants.trees + number * keys_up_to_level(constants.header.length, constants.fans, top_level()) * kWords;
  }

  uint length_of(uint level) { return level_length(row_length, constants.fans, level); }
  uint start_of(uint level) { return start + keys_up_to_level(constants.header.length, constants.fans, level - 1) * kWords; }

  void load_keys(uint level, uint columns[kItems], out Number keys[kItems]) {
    if (level == 0) {
      EACH(item, kItems) columns[item] = row.at(kSource, columns[item]);
      load_numbers(kSource, columns, keys);
      Codec().encode_all(keys);
    } else {
      const uint first = start_of(level);
      EACH(plane, kWords) EACH(item, kItems) keys[item].word[plane] = table[first + columns[item] * kWords + plane];
    }
  }
};
