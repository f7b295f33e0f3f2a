// The last step of a counting sort: writes sorted narrow integers a word at a time, without reading the input again.
// That is exact because equal integers have equal bits, which does not hold for floats (zeros and NaNs).
#pragma once

#include "common/rows.slang"

// One row's scanned counts. A key is an element with the order's bits flipped, so that keys ascend.
interface ICounts {
  uint key_at(uint column, uint least);  // In the sorted row, where it is known to be no less than `least`.
  uint end_of(uint key);                 // The first column that has a greater key.
}

// Writes one part of the row. Each part has kThreads * kItems words.
void fill_row<let kBits : uint, Counts : ICounts>(Counts counts, uint row, uint part) {
  static const uint kPerWord = 32 / kBits;
  const uint length = constants.header.length;
  const uint flip = constants.order.flip & low_bits(kBits);
  const uint origin = Row(row).at(kOut, 0);
  const uint skew = origin % kPerWord;  // Where in its first word the row starts.
  const uint one_in_each = ~0u / low_bits(kBits);  // A key times this fills a word.
  uint key = 0;
  uint key_end = 0;
  // `first` counts elements from the start of the row's first word.
  uint first = kPerWord * (part * kThreads * kItems + thread);
  ROLLED for (uint item = 0; item < kItems && first < length + skew; ++item, first += kPerWord * kThreads) {
    const uint column = max(first, skew) - skew;
    if (column >= key_end) {
      key = counts.key_at(column, key);
      key_end = counts.end_of(key);
    }
    if (first >= skew && column + kPerWord <= key_end) {
      store_word<kOut>((origin + column) / kPerWord, (key ^ flip) * one_in_each);
      continue;
    }
    Packer<kOut> packer = Packer<kOut>();
    for (uint next = column; next < min(first + kPerWord - skew, length); ++next) packer.add(origin + next, counts.key_at(next, key) ^ flip);
    packer.flush();
  }
}
