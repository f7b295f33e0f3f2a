// The last step of a counting sort: writes sorted narrow integers a word at a time, without reading the input again.
// That is exact because equal integers have equal bits, which does not hold for floats (zeros and NaNs).
#pragma once

#include "common/rows.slang"

// One row's scanned counts.
interface ICounts {
  uint key_at(uint column);
  uint end_of(uint key);  // The column after its last.
}

// Writes the row's `part`-th kThreads * kItems words.
void fill_row<let kBits : uint, Counts : ICounts>(Counts counts, uint row, uint part) {
  static const uint kPerWord = 32 / kBits;
  const uint length = constants.header.length;
  const uint flip = constants.order.flip & low_bits(kBits);
  const uint origin = Row(row).at(kOut, 0);
  const uint skew = origin % kPerWord;
  uint key = 0;
  uint key_end = 0;
  // `first` counts elements from the start of the row's first word.
  uint first = kPerWord * (part * kThreads * kItems + thread);
  ROLLED for (uint item = 0; item < kItems && first < length + skew; ++item, first += kPerWord * kThreads) {
    const uint column = max(first, skew) - skew;
    if (column >= key_end) {
      key = counts.key_at(column);
      key_end = counts.end_of(key);
    }
    if (first >= skew && column + kPerWord <= key_end) {
      store_word<kOut>((origin + column) / kPerWord, (key ^ flip) * (~0u / low_bits(kBits)));
      continue;
    }
    Packer<kOut> packer = Packer<kOut>();
    for (uint next = column; next < min(first + kPerWord - skew, length); ++next) packer.add(origin + next, counts.key_at(next) ^ flip);
    packer.flush();
  }
}
