// Long dense rows of narrow keys: a stable counting pass for each byte.
#pragma once

#include "backend/shader/merging.h"
#include "backend/shader/plans.h"

namespace ts::shader {

// Rows that no tile holds. `input` may be `results`.
struct LongRows {
  FieldCodec<u64> field;
  Records input;
  Records results;
  bool in_place;
  i64 rows;
  i64 length;
  Layout layout;
};

// 0 if the rows cannot be sorted this way.
int digit_passes(const Planner& planner, const LongRows& job);
void sort_by_digits(Planner& planner, const LongRows& job, Arena& arena, Mode mode);

}  // namespace ts::shader
