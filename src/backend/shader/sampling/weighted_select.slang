// Weighted radix select. Top-k (weight 1), top-p and the draw (weight = mass) each look for where a running weight
// first exceeds a target. Each histogram narrows a window: first of keys, and then of columns, to break ties.
#pragma once

#include "common/workgroup.slang"
#include "sampling/logits.slang"
#include "sampling/parameters.slang"

static const uint kBinBits = THREAD_BITS + 2;
static const uint kBins = kBinsPerThread * kThreads;
// 64-bit bins: all the low words, and then the high ones.
groupshared Atomic<uint> bin_words[2 * kBins];

struct Sum : IScanned {
  U64 value;
  static Sum identity() { return Sum(U64(0, 0)); }
  static Sum combine(Sum earlier, Sum later) { return Sum(earlier.value + later.value); }
  Sum in_lane(uint lane) { return Sum(U64(from_lane(value.high, lane), from_lane(value.low, lane))); }
  void share(uint part) {
    shared_words[part] = value.low;
    shared_words[kThreads + part] = value.high;
  }
  static Sum shared(uint part) { return Sum(U64(shared_words[kThreads + part], shared_words[part])); }
};

// A token is kept if its key is below `key`, or equals it in a column before `ties_end`.
struct Threshold {
  Number key;
  uint ties_end;
  bool keeps(Number own, uint column) { return either(own < key, both(own == key, column < ties_end)); }
};

struct Columns {
  uint first;
  uint end;

  // Those of one workgroup, if 2^share_bits share them.
  Columns part(uint share, uint share_bits) {
    const uint size = ceil_div(end - first, kItems << share_bits) * kItems;
    return Columns(min(first + share * size, end), min(first + (share + 1) * size, end));
  }
};

struct Window {
  Number low;
  Number high;
  Columns columns;
  bool by_columns;
  uint shift() { return max(by_columns ? bit_length(columns.end - 1 - columns.first) : bit_length(high - low), kBinBits) - kBinBits; }
};

// A thread reads a row in steps of ITEMS tokens. Each bit of a mask stands for 2^group_bits of its steps, so that a
// later histogram can skip those that hold nothing for it.
struct Steps {
  uint count;
  uint group_bits;
  uint mask;

  __init(Columns columns, uint wanted) {
    count = ceil_div(columns.end - min(columns.first + thread * kItems, columns.end), kThreads * kItems);
    group_bits = bit_length((columns.end - columns.first) / (32 * kThreads * kItems));
    mask = wanted;
  }

  uint bit_of(uint step) { return 1u << (step >> group_bits); }

  // The first wanted one from `step` on; `count` or more if there is none.
  uint from(uint step) {
    const uint rest = select(step < count, mask >> (step >> group_bits & 31), 0);
    return select(rest == 0, count, max(step, (step >> group_bits) + firstbitlow(rest) << group_bits));
  }
};

struct Crossing {
  uint bin;
  U64 rest;  // Of the target, after the earlier bins.
  U64 left;  // Of the bin's weight, after that.
};

void add_to_bin(uint bin, U64 amount) {
  if (amount.is_zero()) return;
  const uint carried = amount.high + uint(bin_words[bin].add(amount.low) + amount.low < amount.low);
  if (carried != 0) bin_words[kBins + bin].add(carried);
}

// Neighbours in one bin are added up first, since atomics on it would serialise. All the low words' atomics are
// issued before any carry waits for one.
void add_to_bins(uint bins[kItems], uint weights[kItems]) {
  U64 sums[kItems];
  U64 sum = U64(0, 0);
  EACH(item, kItems) {
    sum = sum + U64(0, weights[item]);
    const bool ends_run = either(item + 1 == kItems, bins[item] != bins[(item + 1) % kItems]);
    sums[item] = pick(ends_run, sum, U64(0, 0));
    sum = pick(ends_run, U64(0, 0), sum);
  }
  uint before[kItems] = {};
  EACH(item, kItems) {
    if (sums[item].low != 0) before[item] = bin_words[bins[item]].add(sums[item].low);
  }
  uint carried = 0;
  EACH(item, kItems) {
    sums[item].high += uint(before[item] + sums[item].low < before[item]);
    carried |= sums[item].high;
  }
  if (carried == 0) return;
  EACH(item, kItems) {
    if (sums[item].high != 0) bin_words[kBins + bins[item]].add(sums[item].high);
  }
}

// Finds the bin in which the running weight exceeds `target`; a negative one is computed from the total. If no bin
// does, `left` is zero.
Crossing cross_bins(Filter filter, uint stage, U64 target) {
  U64 weights[kBinsPerThread];
  U64 own = U64(0, 0);
  EACH(i, kBinsPerThread) {
    weights[i] = U64(bin_words[kBins + thread * kBinsPerThread + i].load(), bin_words[thread * kBinsPerThread + i].load());
    own = own + weights[i];
  }
  U64 before = before_in_team(Sum(own), THREAD_BITS).value;
  barrier();
  if (thread == kThreads - 1) {
    Sum(before + own).share(0);
    Sum.identity().share(2);
  }
  barrier();
  if (target.is_negative()) target = filter.target(stage, Sum.shared(0).value);
  EACH(i, kBinsPerThread) {
    if (!(target < before) && target - before < weights[i]) {
      Sum(target - before).share(1);
      Sum(weights[i] - (target - before)).share(2);
      shared_words[3] = thread * kBinsPerThread + i;
    }
    before = before + weights[i];
  }
  barrier();
  return Crossing(shared_words[3], Sum.shared(1).value, Sum.shared(2).value);
}

struct Search {
  uint stage;
  Number best;  // The least key, and the greatest above -inf.
  Number worst;
  Threshold threshold;  // After the draw, ties_end - 1 is the token.
  Window window;
  U64 target;
  // Masks of this thread's Steps through the whole row: those that may hold a token up to the window's end, and one
  // within it.
  uint kept_steps;
  uint window_steps;

  Scales scales(Filter filter) { return Scales(pick(best < first_masked_key(), Codec().decode(best), widened(0)), filter.temperature); }

  // Starts on the first stage from `earliest` on that has work to do.
  [mutating]
  void open(Filter filter, uint earliest) {
    const uint length = constants.header.length;
    stage = earliest;
    if (stage == kTopK && filter.most_tokens >= length) stage = kTopP;
    if (stage == kTopP && filter.top_p == kFloatOne) stage = kDraw;
    if (stage == kDraw && either(!is_present(kSecondOut), later_draws() != 0)) stage = kDone;
    const bool is_greedy = stage == kTopK && filter.most_tokens == 1;
    window = Window(best, pick(is_greedy, best, lesser(worst, threshold.key)), Columns(0, length), either(is_greedy, stage == kDraw));
    target = U64(~0u, ~0u);
    window_steps = kept_steps;
  }

  // Goes back to the draw, once the filters are done.
  [mutating]
  void open_draw(Threshold of_filters) {
    stage = kDraw;
    threshold = of_filters;
    window = Window(best, lesser(worst, threshold.key), Columns(0, constants.header.length), true);
    target = U64(~0u, ~0u);
    window_steps = kept_steps;
  }

  // Makes the histogram of the tokens of `columns` that lie in the window.
  [mutating]
  void fill_bins(Row row, Filter filter, Scales scales, Columns columns) {
    const Codec codec = Codec();
    const uint shift = window.shift();
    const uint least_mass = stage == kDraw ? filter.least_mass : 0;
    const bool is_whole_row = columns.end - columns.first == constants.header.length;
    const Steps steps = Steps(columns, select(is_whole_row, window_steps, ~0u));
    const uint own_first = columns.first + thread * kItems;
    EACH(i, 2 * kBinsPerThread) bin_words[i * kThreads + thread].store(0);
    barrier();
    uint kept = 0;
    uint within = 0;
    // From this column on, the window's greatest key has been dropped.
    const uint ties_end = select(window.high == threshold.key, threshold.ties_end, ~0u);
    ROLLED for (uint step = steps.from(0); step < steps.count; step = steps.from(step + 1)) {
      const uint first = own_first + step * kThreads * kItems;
      Number bits[kItems];
      load_logits(row, first, columns.end, bits);
      Number keys[kItems];
      EACH(item, kItems) keys[item] = codec.encode(bits[item]);
      // Only a step that holds the end of the columns, or of the kept ties, needs to test each token's column.
      if (either(first + kItems > columns.end, ties_end - first < kItems)) {
        EACH(item, kItems) keys[item] = pick(both(first + item < columns.end, threshold.keeps(keys[item], first + item)), keys[item], all_ones());
      }
      const Number width = window.high - window.low + widened(uint(first < ties_end));
      Number least = keys[0];
      EACH(item, kItems) least = lesser(least, keys[item]);
      if (window.high < least) continue;
      kept |= steps.bit_of(step);
      uint inside = 0;
      EACH(item, kItems) {
        keys[item] = keys[item] - window.low;
        inside |= select(keys[item] < width, 1u << item, 0);
      }
      within |= select(inside != 0, steps.bit_of(step), 0);
      const uint column = first - window.columns.first;
      // A few tokens are quicker one by one, even though each is read again.
      if (countbits(inside) <= kItems * 3 / 8) {
        ROLLED for (; inside != 0; inside &= inside - 1) {
          const uint item = firstbitlow(inside);
          const Number logit = load_number(kSource, row.at(kSource, first + item));
          const uint weight = stage == kTopK ? 1 : scales.mass(logit);
          const Number offset = pick(window.by_columns, widened(column + item), codec.encode(logit) - window.low);
          add_to_bin((offset >> shift).word[0], U64(0, select(weight < least_mass, 0, weight)));
        }
        continue;
      }
      // Many are all weighed, without branches, so that their instructions overlap.
      uint weights[kItems];
      if (stage == kTopK) {
        EACH(item, kItems) weights[item] = uint(keys[item] < width);
      } else {
        EACH(item, kItems) {
          const uint mass = scales.mass(bits[item]);
          weights[item] = select(both(keys[item] < width, mass >= least_mass), mass, 0);
        }
      }
      uint bins[kItems];
      if (window.by_columns && 1u << shift >= kItems) {
        // The step starts at a multiple of kItems in the window, so it lies in one bin.
        U64 sum = U64(0, 0);
        EACH(item, kItems) sum = sum + U64(0, weights[item]);
        add_to_bin(column >> shift, sum);
      } else {
        EACH(item, kItems) bins[item] = (pick(window.by_columns, widened(column + item), keys[item]) >> shift).word[0];
        add_to_bins(bins, weights);
      }
    }
    if (is_whole_row) {
      kept_steps &= kept | ~window_steps;
      window_steps = within;
    }
    barrier();
  }

  // Narrows the window by the bins. Once nothing is left to narrow, sets the threshold and opens the next stage.
  [mutating]
  void advance(Filter filter, Scales scales) {
    const Crossing crossing = cross_bins(filter, stage, target);
    const uint shift = window.shift();
    bool goes_on = false;
    target = crossing.rest;
    if (!crossing.left.is_zero() && window.by_columns) {
      window.columns.first += crossing.bin << shift;
      window.columns.end = min(window.columns.end, window.columns.first + (1u << shift));
      goes_on = shift != 0;
      if (!goes_on) threshold = Threshold(window.high, window.columns.end);
    } else if (!crossing.left.is_zero()) {
      window.low = window.low + (widened(crossing.bin) << shift);
      window.high = window.low + lesser(window.high - window.low, (widened(1) << shift) - widened(1));
      window.by_columns = window.low == window.high;
      // If one token is all that is left of the bin, the whole bin stays.
      const uint each = stage == kTopK ? 1 : window.by_columns ? scales.mass(Codec().decode(window.low)) : 0;
      goes_on = U64(0, each) < crossing.left;
      if (!goes_on) threshold = Threshold(window.high, window.high == threshold.key ? threshold.ties_end : constants.header.length);
    }
    if (!goes_on) open(filter, 2 * stage);
  }
};
