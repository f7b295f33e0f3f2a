// One row's sampling parameters.
#pragma once

#include "sampling/records.slang"

// Indices in a row's record of parameters. kTopK, kTopP, kDraw and kDone are also the stages; doubling gives the next.
static const uint kTemperature = 0;
static const uint kTopK = 1;
static const uint kTopP = 2;
static const uint kMinP = 3;
static const uint kDraw = 4;
static const uint kDone = 8;

// How many draws this dispatch makes after the filters, if a row has several. A single one is a stage of the search.
uint later_draws() { return select(is_known(kDrawsOnce), 0, constants.pass >> kDrawCountShift); }

struct Filter {
  uint temperature;
  uint most_tokens;
  uint top_p;
  uint least_mass;
  U64 drawn;  // From fixed_fraction().
  bool is_valid;

  static bool is_within(uint bits, uint highest) { return either(bits <= highest, bits == kSign); }
  static U64 fraction_of(Row row, uint draw) { return fixed_fraction(field_of(row, kDraw + draw), is_double(kDraw)); }

  __init(Row row) {
    const uint length = constants.header.length;
    const bool is_signed = (traits_of(kTopK) & kParameterIsSigned) != 0;
    const U64 top_k = has_parameter(kTopK) ? extended(field_of(row, kTopK), traits_of(kTopK) & kParameterSize, is_signed) : U64(0, constants.top_k);
    const uint min_p = real_parameter(row, kMinP, constants.min_p);
    temperature = real_parameter(row, kTemperature, constants.temperature);
    top_p = real_parameter(row, kTopP, constants.top_p);
    most_tokens = temperature << 1 == 0 ? 1 : either(top_k.is_zero(), U64(0, length) < top_k) ? length : top_k.low;
    least_mass = min_p == kFloatOne ? kFullMass : fixed_fraction(U64(0, min_p), false).low / 2;
    drawn = has_parameter(kDraw) ? fraction_of(row, 0) : U64(0, 0);
    is_valid = is_within(temperature, kFloatInfinity) && is_within(top_p, kFloatOne) && is_within(min_p, kFloatOne) &&
               !(is_signed && top_k.is_negative() && top_k < U64(~0u, ~0u));
  }

  // What the running weight must exceed.
  U64 target(uint stage, U64 total) {
    if (stage == kTopK) return U64(0, most_tokens - 1);
    const U64 share = share_of(total, stage == kDraw ? drawn.low : fixed_fraction(U64(0, max(top_p & ~kSign, 1) - 1), false).low);
    return share - U64(0, uint(stage == kTopP && !share.is_zero()));
  }
};
