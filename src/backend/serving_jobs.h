// The arguments of the primitives that serve a language model: sampling, penalties, and routing to experts.
#pragma once

#include "backend/jobs.h"
#include "core/log_softmax.h"
#include "core/penalty.h"
#include "core/philox.h"
#include "core/routing.h"

namespace ts {

// A tensor whose rows, in C order, lie evenly apart. Steps count elements.
struct RowView {
  void* data;
  int bytes;  // 0 if it is absent.
  i64 row_step;
  i64 step;

  [[nodiscard]] TS_HOST_DEVICE i64 at(i64 row, i64 column) const { return row * row_step + column * step; }
  [[nodiscard]] TS_HOST_DEVICE u64 read(i64 row, i64 column) const {
    return read_element(data, at(row, column), bytes);
  }
  TS_HOST_DEVICE void write(i64 row, i64 column, u64 bits) const {
    write_element(data, at(row, column), bytes, bits);
  }
};

// What stands for uniform numbers. docs/sampling.md defines them.
struct Seeds {
  PerRow seeds;  // Without data, `seed` serves all rows; and likewise `step`.
  PerRow steps;
  u64 seed;
  u64 step;
  bool is_shared;  // Whether all rows have one seed, so that the row's number must tell them apart.

  // 2^32 times a number in [0, 1).
  [[nodiscard]] TS_HOST_DEVICE u32 fraction(i64 row, i64 draw) const {
    const auto own = [&](const PerRow& numbers, u64 otherwise) {
      if (numbers.data == nullptr) return otherwise;
      return numbers.type.bytes == 8 ? numbers.bits(row) : static_cast<u64>(numbers.integer(row));
    };
    const u64 own_step = own(steps, step);
    return philox(own(seeds, seed), {{static_cast<u32>(own_step), static_cast<u32>(own_step >> 32),
                                      static_cast<u32>(draw), is_shared ? static_cast<u32>(row) : 0}});
  }
};

// Filters each row of logits into `row.values`, or else draws tokens from it into `row.indices`.
struct Sample {
  enum Parameter { kTemperature, kTopK, kTopP, kMinP, kFilters };

  SortRows row;  // Never scattered. Its codec is descending, with NaNs last.
  LogitFormat format;
  Filter shared;  // For the parameters that have no data.
  PerRow per_row[kFilters];
  const void* labels;  // May be null. What to return for each column; rows of the tokens' type, back to back.
  int draws;           // From each row; 0 if it only filters.
  RowView uniform;     // A float32 or float64 for each draw. If it is absent, the seeds stand for them.
  Seeds seeds;
  RowView allowed;  // As in MaskLogits. Absent unless Primitives::samples_in_one_step().

  // Whether top-k, or top-p, may be on in some row.
  [[nodiscard]] bool may_cut_by_count() const { return per_row[kTopK].data != nullptr || shared.top_k > 0; }
  [[nodiscard]] bool may_cut_by_mass() const { return per_row[kTopP].data != nullptr || shared.has_top_p(); }
  [[nodiscard]] bool may_be_greedy() const {
    return per_row[kTemperature].data != nullptr || shared.temperature << 1 == 0;
  }

  [[nodiscard]] TS_HOST_DEVICE Filter filter_of(i64 number) const {
    const auto own = [&](Parameter parameter, u32 otherwise) {
      return per_row[parameter].data == nullptr ? otherwise : per_row[parameter].float_bits(number);
    };
    return {own(kTemperature, shared.temperature), own(kTopP, shared.top_p), own(kMinP, shared.min_p),
            draws > 0 ? uniform_of(number, 0) : 0,
            per_row[kTopK].data == nullptr ? shared.top_k : per_row[kTopK].integer(number)};
  }

  // As fixed_fraction() gives it. A draw whose number is bad has no token.
  [[nodiscard]] TS_HOST_DEVICE i64 uniform_of(i64 number, int draw) const {
    return uniform.bytes == 0 ? seeds.fraction(number, draw)
                              : fixed_fraction(uniform.read(number, draw), uniform.bytes);
  }

  TS_HOST_DEVICE void put_token(i64 number, int draw, i64 column) const {
    const bool has_label = labels != nullptr && column >= 0;
    write_element(row.indices,
                  row.row_start(number).of[SortRows::kIndices] + draw * row.step.of[SortRows::kIndices],
                  row.index_bytes,
                  has_label ? read_element(labels, number * row.length + column, row.index_bytes) : column);
  }
};

// Copies logits, with `filler` for each token whose bit in `allowed` is clear. `out` may be `logits`.
struct MaskLogits {
  static constexpr int kTokensPerWord = 32;  // The first in the lowest bit.

  RowView logits;
  RowView allowed;
  RowView out;
  i64 rows;
  i64 length;
  u64 filler;
};

// The log-softmax of each row at two lists of its tokens, and the ranks of the first list's.
struct LogProbabilities {
  struct List {
    RowView tokens;  // -1 stands for no token.
    RowView logprobs;
    int count;

    [[nodiscard]] TS_HOST_DEVICE int token(i64 row, int place) const {
      return static_cast<int>(tokens.read(row, place));
    }
  };

  KeyCodec<u64> codec;  // Descending, with NaNs last.
  LogitFormat format;
  RowView logits;
  i64 rows;
  int length;
  List drawn;
  List top;  // Even with a count of 0, its tokens start with the row's likeliest.
  RowView ranks;

  // Writes one result, given the row's greatest logit and the logarithm of its fine masses' sum.
  template <class Key>
  TS_HOST_DEVICE void put(const List& list, i64 row, int place, Key greatest, float log_total) const {
    const int token = list.token(row, place);
    const auto bits = static_cast<Key>(logits.read(row, greater(token, 0)));
    const bool is_possible = token >= 0 && codec.encode(bits) < format.dead_key;
    list.logprobs.write(row, place,
                        is_possible ? log_probability(format.widen(bits, greatest),
                                                      format.widen(greatest, greatest), log_total)
                                    : kFloatSign | kFloatInfinity);
  }
};

// Penalizes, in place, the logits of the tokens in each row's history.
struct Penalize {
  enum Parameter { kRepetition, kPresence, kFrequency, kParameters };

  NumberFormat format;
  RowView logits;
  i64 rows;
  i64 length;
  const u32* history;  // Sorted rows, back to back. `length` stands for no token.
  i64 history_length;
  Penalty shared;  // For the parameters that have no data.
  PerRow per_row[kParameters];

  // Does nothing unless this place starts a run of equal tokens.
  TS_HOST_DEVICE void apply(i64 row, i64 place) const {
    const u32* const tokens = history + row * history_length;
    const u32 token = tokens[place];
    if (token == length || (place > 0 && tokens[place - 1] == token)) return;
    // Most runs are short, so the search for the end doubles its step first.
    i64 last = place;
    i64 step = 1;
    for (; last + step < history_length && tokens[last + step] == token; step *= 2) last += step;
    while ((step /= 2) > 0) last += last + step < history_length && tokens[last + step] == token ? step : 0;
    const auto own = [&](Parameter parameter, u32 otherwise) {
      return per_row[parameter].data == nullptr ? otherwise : per_row[parameter].float_bits(row);
    };
    const Penalty penalty = {own(kRepetition, shared.repetition), own(kPresence, shared.presence),
                             own(kFrequency, shared.frequency)};
    logits.write(row, token,
                 penalty.apply(format, logits.read(row, token), static_cast<u32>(last + 1 - place)));
  }
};

// Chooses each row's k experts, best first, and gives their weights.
struct RouteExperts {
  // These bound the lists that a GPU keeps in shared memory.
  static constexpr int kMaxChosen = 1024;
  static constexpr int kMaxGroups = 1024;

  routing::Rule rule;
  LogitFormat format;  // Of at most 32 bits.
  RowView logits;
  RowView bias;  // Of float32, as are the weights.
  RowView weights;
  RowView experts;
  i64 rows;
  int length;

  [[nodiscard]] TS_HOST_DEVICE float logit(i64 row, int expert) const {
    return format.widen(static_cast<u32>(logits.read(row, expert)), 0U);
  }
  [[nodiscard]] TS_HOST_DEVICE float clamped_bias(i64 row, int expert) const {
    return rule.has_bias ? routing::clamped(static_cast<const float*>(bias.data)[bias.at(row, expert)]) : 0;
  }
};

// All of group_by, as a counting sort. Each result is one row.
struct CountGroups {
  PerRow ids;
  i64 count;
  i64 groups;
  i64 pad_to;
  i64 slots;  // The length of `order`.
  RowView order;
  RowView offsets;
  RowView inverse;
  bool in_place;  // A result is the ids' own memory.

  // Ids outside the groups count as one more group.
  [[nodiscard]] TS_HOST_DEVICE u32 group_of(i64 place) const {
    return static_cast<u32>(lesser<u64>(ids.integer(place), groups));
  }
};

}  // namespace ts
