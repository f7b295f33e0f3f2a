// Top-k, top-p (Holtzman et al., 2020) and min-p filtering, and inverse-transform sampling, without the usual sort:
// each threshold is found by a weighted radix select (weighted_select.slang). Probabilities are integer masses, so
// sums are exact in any order. One workgroup makes all of a row's histograms. Or 2^share_bits workgroups share the
// row, with a dispatch for each histogram; each then draws the same conclusion from it at the start of the next.
// Bound by reading the row once for each histogram.
#include "sampling/constants.h"
typedef SampleConstants Constants;
#define ADDS_TO_TABLE

#include "common/workgroup.slang"
#include "sampling/shared_row.slang"

void find_extremes(Row row, Columns columns, inout Number best, inout Number worst) {
  const Codec codec = Codec();
  // The order does not matter here, so the reads can be as many and as coalesced as possible.
  static const uint kReads = 16 / kWords;
  ROLLED for (uint first = columns.first + thread; first < columns.end; first += kThreads * kReads) {
    uint elements[kReads];
    EACH(i, kReads) elements[i] = row.at(kSource, min(first + i * kThreads, columns.end - 1));
    Number bits[kReads];
    load_numbers(kSource, elements, bits);
    EACH(i, kReads) {
      const Number key = codec.encode(bits[i]);
      best = lesser(best, key);
      // Not a conditional maximum: NVIDIA's driver 580 has miscompiled a chain of conditional minima.
      worst = greater(worst, pick(key < first_masked_key(), key, widened(0)));
    }
  }
}

void write_token(Row row, uint draw, Search search, Filter filter) {
  const bool has_tokens = both(filter.is_valid, search.best < first_masked_key()) && !filter.drawn.is_negative();
  const uint column = search.threshold.ties_end - 1;
  U64 token = pick(has_tokens, U64(0, column), U64(~0u, ~0u));
  if (has_tokens && column < constants.header.length && is_present(kOut)) token.low = load_out(row.at(kOut, column), 0);
  store_u64<kSecondOut>(row.at(kSecondOut, draw), token);
}

void write_logits(Row row, Columns columns, Threshold threshold, Filter filter, Scales scales) {
  ROLLED for (uint column = columns.first + thread; column < columns.end; column += kThreads) {
    const Number bits = load_number(kSource, row.at(kSource, column));
    const bool stays = threshold.keeps(Codec().encode(bits), column) && (filter.least_mass == 0 || scales.mass(bits) >= filter.least_mass);
    store_number(row.at(kOut, column), pick(stays, bits, minus_infinity()));
  }
}

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  thread = thread_id.x;
  const uint share_bits = select(is_known(kHasOwnRow), 0, constants.shape & kRowBitsMask);
  const uint group = constants.header.first_group + group_id.x;
  const uint share = group & low_bits(share_bits);
  const uint pass = select(is_known(kHasOwnRow), 0, constants.pass & kPassNumberMask);
  const bool finishes = either(is_known(kHasOwnRow), (constants.pass & kFinishes) != 0);
  const Row row = Row(group >> share_bits);
  const SharedRow shared = SharedRow(group >> share_bits);
  const Columns own = Columns(0, constants.header.length).part(share, share_bits);
  Filter filter = Filter(row);
  if (!finishes) shared.clear_bins(pass + 1, share, share_bits);

  Search search;
  if (pass > 1) {
    search = shared.search(pass - 1);
  } else {
    Number best = pass == 0 ? all_ones() : shared.best(thread & low_bits(share_bits));
    Number worst = pass == 0 ? widened(0) : shared.worst(thread & low_bits(share_bits));
    if (pass == 0) find_extremes(row, own, best, worst);
    group_extremes(best, worst);
    search.best = best;
    search.worst = worst;
    if (pass == 0 && !finishes) {
      if (thread == 0) shared.put_extremes(share, search.best, search.worst);
      return;
    }
    const bool has_tokens = both(filter.is_valid, search.best < first_masked_key());
    search.threshold = Threshold(pick(has_tokens, first_masked_key(), widened(0)), 0);
    search.kept_steps = ~0u;
    search.open(filter, select(has_tokens, kTopK, kDone));
  }

  const Scales scales = search.scales(filter);
  bool has_bins = pass > 1;
  const bool writes = (constants.pass & kWritesResults) != 0;
  // Round 0 is the search. If a row has several draws, each later round makes one, and all of them start from the
  // same histogram of the columns.
  const uint first_draw = (constants.pass >> kDrawBatchShift & 255) * kDrawsPerBatch + share;
  const uint rounds = uniform(select(writes, later_draws() + low_bits(share_bits) - share >> share_bits, 0));
  uint kept_bins[2 * kBinsPerThread] = {};
  Threshold of_filters = search.threshold;
  ROLLED for (uint round = 0; round <= rounds; ++round) {
    const uint draw = first_draw + (round - 1 << share_bits);
    if (round > 0) {
      filter.drawn = Filter.fraction_of(row, draw);
      if (both(filter.is_valid, search.best < first_masked_key())) search.open_draw(of_filters);
    }
    bool is_first_histogram = true;
    while (uniform(search.stage != kDone)) {
      const Columns columns = search.window.columns;
      const bool shares = !has_bins && !finishes && uniform(columns.end - columns.first > kThreads * kItems);
      if (has_bins) {
        shared.load_bins(pass - 1);
      } else if (both(is_first_histogram, round > 1)) {
        EACH(i, 2 * kBinsPerThread) bin_words[i * kThreads + thread].store(kept_bins[i]);
        barrier();
      } else {
        search.fill_bins(row, filter, scales, columns.part(shares ? share : 0, shares ? share_bits : 0));
      }
      if (both(is_first_histogram, round == 1)) {
        EACH(i, 2 * kBinsPerThread) kept_bins[i] = bin_words[i * kThreads + thread].load();
      }
      if (shares) {
        shared.add_bins(pass);
        break;
      }
      search.advance(filter, scales);
      has_bins = false;
      is_first_histogram = false;
    }
    has_bins = false;
    if (round == 0) of_filters = search.threshold;
    if (both(round > 0, thread == 0)) write_token(row, draw, search, filter);
  }

  const bool leads = both(share == 0, thread == 0);
  if (!writes) {
    if (leads) shared.put_search(pass, search);
  } else if (!is_present(kSecondOut)) {
    write_logits(row, own, search.threshold, filter, scales);
  } else if (both(leads, later_draws() == 0)) {
    write_token(row, 0, search, filter);
  }
}
