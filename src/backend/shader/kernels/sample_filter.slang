// One row's sampling parameters.
#pragma once

#include "mass.slang"
#include "rows.slang"

// Numbers in a row's record. Three of them name the stages too, each twice the one before.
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
  static Wide words(Row row, uint parameter) { return load_wide(kSecondSource, row.at(kSecondSource, parameter), false); }
  static bool is_within(uint bits, uint highest) { return either(bits <= highest, bits == kSign); }

  static uint real(Row row, uint parameter, uint otherwise) {
    if (!has(parameter)) return otherwise;
    return is_double(parameter) ? nearest_float(words(row, parameter)) : words(row, parameter).low;
  }

  __init(Row row) {
    const uint length = constants.header.length;
    const bool is_signed = (traits(kTopK) & kParameterIsSigned) != 0;
    const Wide top_k = has(kTopK) ? extended(words(row, kTopK), traits(kTopK) & kParameterSize, is_signed) : Wide(0, constants.top_k);
    const Wide fraction = has(kDraw) ? fixed_fraction(words(row, kDraw), is_double(kDraw)) : Wide(0, 0);
    const uint min_p = real(row, kMinP, constants.min_p);
    temperature = real(row, kTemperature, constants.temperature);
    top_p = real(row, kTopP, constants.top_p);
    most_tokens = temperature << 1 == 0 ? 1 : either(top_k.is_zero(), Wide(0, length) < top_k) ? length : top_k.low;
    least_mass = min_p == kFloatOne ? kFullMass : fixed_fraction(Wide(0, min_p), false).low / 2;
    drawn = fraction.low;
    is_valid = is_within(temperature, kFloatInfinity) && is_within(top_p, kFloatOne) && is_within(min_p, kFloatOne) &&
               !fraction.is_negative() && !(is_signed && top_k.is_negative() && top_k < Wide(~0u, ~0u));
  }

  // What the running weight must exceed.
  Wide target(uint stage, Wide total) {
    if (stage == kTopK) return Wide(0, most_tokens - 1);
    const Wide share = share_of(total, stage == kDraw ? drawn : fixed_fraction(Wide(0, max(top_p & ~kSign, 1) - 1), false).low);
    return share - Wide(0, uint(stage == kTopP && !share.is_zero()));
  }
};
