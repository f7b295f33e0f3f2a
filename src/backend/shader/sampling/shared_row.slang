// The state that the workgroups sharing a row pass from one dispatch to the next, in the table.
#pragma once

#include "sampling/weighted_select.slang"

struct SharedRow {
  uint start;

  __init(uint row_number) { start = constants.shared_rows + row_number * shared_row_words(kThreads); }

  uint word(uint at) { return LOAD(table[start + at]); }
  Number key(uint at) { return number(word(at + kTop), word(at)); }
  void put(uint at, uint value) { STORE(table[start + at], value); }
  void put(uint at, Number value) { EACH(plane, kWords) put(at + plane, value.word[plane]); }

  void put_extremes(uint share, Number best, Number worst) {
    put(kExtremesStart + 4 * share, best);
    put(kExtremesStart + 4 * share + 2, worst);
  }
  Number best(uint share) { return key(kExtremesStart + 4 * share); }
  Number worst(uint share) { return key(kExtremesStart + 4 * share + 2); }

  void put_search(uint pass, Search search) {
    const uint at = pass % 2 * kProgressWords;
    put(at, search.stage | uint(search.window.by_columns) << 8);
    put(at + 1, search.best);
    put(at + 3, search.worst);
    put(at + 5, search.threshold.key);
    put(at + 7, search.threshold.ties_end);
    put(at + 8, search.window.low);
    put(at + 10, search.window.high);
    put(at + 12, search.window.columns.first);
    put(at + 13, search.window.columns.end);
    put(at + 14, search.target.high);
    put(at + 15, search.target.low);
  }

  Search search(uint pass) {
    const uint at = pass % 2 * kProgressWords;
    const Window window = Window(key(at + 8), key(at + 10), Columns(word(at + 12), word(at + 13)), word(at) >> 8 != 0);
    return Search(word(at) & 255, key(at + 1), key(at + 3), Threshold(key(at + 5), word(at + 7)), window, U64(word(at + 14), word(at + 15)), ~0u, ~0u);
  }

  // While a pass adds to its own set, it reads the one before and clears the one after.
  static uint bins(uint pass) { return kBinsStart + pass % kBinSets * 2 * kBins; }

  void clear_bins(uint pass, uint share, uint share_bits) {
    for (uint at = share * kThreads + thread; at < 2 * kBins; at += kThreads << share_bits) put(bins(pass) + at, 0);
  }

  void add_bins(uint pass) {
    EACH(i, kBinsPerThread) {
      const uint bin = i * kThreads + thread;
      const uint low = bin_words[bin].load();
      uint before = 0;
      if (low != 0) ATOMIC_ADD(table[start + bins(pass) + bin], low, before);
      const uint high = bin_words[kBins + bin].load() + uint(before + low < low);
      if (high != 0) ATOMIC_ADD(table[start + bins(pass) + kBins + bin], high, before);
    }
  }

  void load_bins(uint pass) {
    uint words[2 * kBinsPerThread];
    EACH(i, 2 * kBinsPerThread) words[i] = word(bins(pass) + i * kThreads + thread);
    EACH(i, 2 * kBinsPerThread) bin_words[i * kThreads + thread].store(words[i]);
    barrier();
  }
};
