// For a gather or a search: turns a result's linear number into the element's address in each operand.
#pragma once

#include "common/platform.slang"

void locate(uint rest, out uint source, out uint index, out uint result) {
  source = constants.starts.source_step;
  index = constants.starts.index_step;
  result = constants.starts.out_step;
  EACH(number, kGatherRank) {
    if (number < constants.header.rows) {
      const GatherAxis axis = constants.axes[number];
      const uint outer = number + 1 == constants.header.rows ? 0 : rest / axis.size;
      const uint coordinate = rest - outer * axis.size;
      source += coordinate * axis.source_step;
      index += coordinate * axis.index_step;
      result += coordinate * axis.out_step;
      rest = outer;
    }
  }
}
