// Gives the kernels dense memory for any part of any operand: the operand's own if it is dense, else a copy.
#pragma once

#include "backend/cpu/runtime/buffer.h"
#include "backend/jobs.h"

namespace ts::cpu {

// Some columns of some consecutive rows.
struct Tile {
  i64 first_row;
  i64 rows;
  i64 first_column;
  i64 columns;
};

class Staging {
 public:
  // Tiles have at most `rows` rows and `columns` columns, and several rows only if they are whole.
  Staging(const SortRows& job, SortRows::Operand operand, i64 rows, i64 columns);

  const void* read(const Tile& tile);
  // Where to put the tile before calling commit(); null for a result that is not wanted.
  void* prepare(const Tile& tile);
  void commit(const Tile& tile);

 private:
  template <bool kReading>
  void copy(const Tile& tile);

  const SortRows& job_;
  SortRows::Operand operand_;
  char* data_;
  int item_bytes_;
  bool dense_;
  Buffer<char> copy_;
};

}  // namespace ts::cpu
