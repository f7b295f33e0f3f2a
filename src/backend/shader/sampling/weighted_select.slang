// Weighted radix select. Top-k (weight 1), top-p and the draw (weight = mass) each look for where a running weight
// first exceeds a target. Each histogram narrows a window: first of keys, and then of columns, to break ties.
#pragma once

#include "sampling/bins.slang"
#include "sampling/logits.slang"

// A token is kept if its key is below `key`, or equals it in a column before `ties_end`.
struct Threshold {
  Number key;
  uint ties_end;
  bool keeps(Number own, uint column) { return either(own < key, both(own == key, column < ties_end)); }
};

struct Columns {
  uint first;
  uint end;

  // The columns of workgroup number `share`, when 2^share_bits workgroups divide these among them.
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
    return select(rest == 0, count, max(step, ((step >> group_bits) + firstbitlow(rest)) << group_bits));
  }
};

// Two ways to add a thread's ITEMS tokens, from column `first` on, to the histogram of a window.
struct Weighing {
  Window window;
  uint shift;
  Scales scales;
  bool only_counts;
  uint least_mass;  // Lighter tokens weigh nothing.

  // `inside` has a bit for each token in the window. A few are quicker one by one, even though each is read again.
  void add_few(Row row, uint first, uint inside) {
    ROLLED for (; inside != 0; inside &= inside - 1) {
      const uint column = first + firstbitlow(inside);
      const Number logit = load_number(kSource, row.at(kSource, column));
      const uint weight = only_counts ? 1 : scales.mass(logit);
      const Number offset = pick(window.by_columns, widened(column - window.columns.first), Codec().encode(logit) - window.low);
      // The clamp keeps the bin in range even if the application changes the logit between its two reads.
      add_to_bin(min((offset >> shift).word[0], kBins - 1), U64(0, select(weight < least_mass, 0, weight)));
    }
  }

  // A token is in the window if its key's offset from the window's start is below `width`. All are weighed, without
  // branches, so that their instructions overlap.
  void add_many(uint first, Number logits[kItems], Number offsets[kItems], Number width) {
    uint weights[kItems];
    if (only_counts) {
      EACH(item, kItems) weights[item] = uint(offsets[item] < width);
    } else {
      EACH(item, kItems) {
        const uint mass = scales.mass(logits[item]);
        weights[item] = select(both(offsets[item] < width, mass >= least_mass), mass, 0);
      }
    }
    const uint column = first - window.columns.first;
    if (window.by_columns && 1u << shift >= kItems) {
      // The step starts at a multiple of kItems in the window, so it lies in one bin.
      U64 sum = U64(0, 0);
      EACH(item, kItems) sum = sum + U64(0, weights[item]);
      add_to_bin(column >> shift, sum);
    } else {
      uint bins[kItems];
      EACH(item, kItems) bins[item] = (pick(window.by_columns, widened(column + item), offsets[item]) >> shift).word[0];
      add_to_bins(bins, weights);
    }
  }
};

struct Search {
  uint stage;
  Number best;   // The least key, which is the likeliest token's.
  Number worst;  // The greatest key whose logit is neither -inf nor NaN.
  Threshold threshold;  // After the draw, ties_end - 1 is the token.
  Window window;
  U64 target;  // The weight to pass within the window. All ones until the stage's first histogram gives the total.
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
    const Weighing weighing = Weighing(window, window.shift(), scales, stage == kTopK, stage == kDraw ? filter.least_mass : 0);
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
      if (countbits(inside) <= kItems * 3 / 8) {
        weighing.add_few(row, first, inside);
      } else {
        weighing.add_many(first, bits, keys, width);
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
      // `each` is one token's weight, or 0 if they differ. If the crossing is at the bin's last token, all of the bin is kept.
      const uint each = stage == kTopK ? 1 : window.by_columns ? scales.mass(Codec().decode(window.low)) : 0;
      goes_on = U64(0, each) < crossing.left;
      if (!goes_on) threshold = Threshold(window.high, window.high == threshold.key ? threshold.ties_end : constants.header.length);
    }
    if (!goes_on) open(filter, 2 * stage);  // The stages are powers of two.
  }
};
