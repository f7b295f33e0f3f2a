// One row's sampling parameters.
#pragma once

#include "common/rows.slang"
#include "sampling/mass.slang"

// Indices in a row's record of parameters. kTopK, kTopP, kDraw and kDone are also the stages; doubling gives the next.
static const uint kTemperature = 0;
static const uint kTopK = 1;
static const uint kTopP = 2;
static const uint kMinP = 3;
static const uint kDraw = 4;
static const uint kDone = 8;

struct Filter {
  uint temperature;
  uint most_tokens;
  uint top_p;
  uint least_mass;
  uint drawn;
  bool is_valid;

  static uint traits(uint parameter) { return constants.shape >> (kParameterShift + parameter * kParameterBits); }
  static bool has(uint parameter) { return (traits(parameter) & kParameterIsPresent) != 0; }
  static bool is_double(uint parameter) { return (traits(parameter) & kParameterSize) == 3; }
  static U64 words(Row row, uint parameter) { return load_u64(kSecondSource, row.at(kSecondSource, parameter), false); }
  static bool is_within(uint bits, uint highest) { return either(bits <= highest, bits == kSign); }

  static uint real(Row row, uint parameter, uint otherwise) {
    if (!has(parameter)) return otherwise;
    return is_double(parameter) ? nearest_float(words(row, parameter)) : words(row, parameter).low;
  }

  __init(Row row) {
    const uint length = constants.header.length;
    const bool is_signed = (traits(kTopK) & kParameterIsSigned) != 0;
    const U64 top_k = has(kTopK) ? extended(words(row, kTopK), traits(kTopK) & kParameterSize, is_signed) : U64(0, constants.top_k);
    const U64 fraction = has(kDraw) ? fixed_fraction(words(row, kDraw), is_double(kDraw)) : U64(0, 0);
    const uint min_p = real(row, kMinP, constants.min_p);
    temperature = real(row, kTemperature, constants.temperature);
    top_p = real(row, kTopP, constants.top_p);
    most_tokens = temperature << 1 == 0 ? 1 : either(top_k.is_zero(), U64(0, length) < top_k) ? length : top_k.low;
    least_mass = min_p == kFloatOne ? kFullMass : fixed_fraction(U64(0, min_p), false).low / 2;
    drawn = fraction.low;
    is_valid = is_within(temperature, kFloatInfinity) && is_within(top_p, kFloatOne) && is_within(min_p, kFloatOne) &&
               !fraction.is_negative() && !(is_signed && top_k.is_negative() && top_k < U64(~0u, ~0u));
  }

  // What the running weight must exceed.
  U64 target(uint stage, U64 total) {
    if (stage == kTopK) return U64(0, most_tokens - 1);
    const U64 share = share_of(total, stage == kDraw ? drawn : fixed_fraction(U64(0, max(top_p & ~kSign, 1) - 1), false).low);
    return share - U64(0, uint(stage == kTopP && !share.is_zero()));
  }
};
