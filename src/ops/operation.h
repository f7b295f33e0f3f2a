// The one description of an operation, from which the C ABI, Python, Rust, PyTorch and JAX all work.
#pragma once

#include <algorithm>
#include <initializer_list>

#include "ops/arguments.h"
#include "ops/call.h"
#include "tensorsort/generic.h"

namespace ts {

struct Operation : ts_operation {
  enum Traits {
    kWhole = 0,
    kByRows = 1,
    // It only moves elements within rows, so one that overwrites its input may be interrupted between them.
    kPermutes = 2
  };

  // Checks shapes and options, and declares each result. Sizes may be symbols, and there is no data.
  using Declare = void(Arguments&);
  // Lowers checked arguments to a back end's primitives.
  using Run = void(Arguments&, Call&);

  constexpr Operation(const char* own_name, int traits, std::initializer_list<ts_input> own_inputs,
                      std::initializer_list<ts_option> own_options,
                      std::initializer_list<ts_result> own_results, Declare& own_declare, Run& own_run)
      : ts_operation{own_name,
                     traits & kByRows,
                     static_cast<int>(own_inputs.size()),
                     static_cast<int>(own_options.size()),
                     static_cast<int>(own_results.size()),
                     {},
                     {},
                     {}},
        permutes((traits & kPermutes) != 0),
        declare(own_declare),
        run(own_run) {
    std::ranges::copy(own_inputs, inputs);
    std::ranges::copy(own_options, options);
    std::ranges::copy(own_results, results);
  }

  bool permutes;
  Declare& declare;
  Run& run;
};

constexpr ts_input input(const char* name, int holds, int flags = 0) { return {name, holds, flags}; }

constexpr ts_option option(const char* name, int kind, i64 initial = 0) {
  return {name, kind, {.integer = initial}, nullptr};
}
constexpr ts_option real_option(const char* name, double initial) {
  return {name, TS_OPTION_REAL, {.real = initial}, nullptr};
}
constexpr ts_option choice_option(const char* name, const char* const* choices) {
  return {name, TS_OPTION_CHOICE, {}, choices};
}

// As a result's `may_be`.
inline constexpr int kFirstInput = 1;
inline constexpr int kSecondInput = 2;

constexpr ts_result values_of(int source, const char* name, int may_be = 0) { return {name, source, may_be}; }
constexpr ts_result indices(const char* name, int may_be = 0) { return {name, TS_SOURCE_INDICES, may_be}; }
constexpr ts_result floats(const char* name) { return {name, TS_SOURCE_FLOAT32, 0}; }

inline constexpr const char* kNanRules[] = {"largest", "last", "total", nullptr};
inline constexpr ts_option kNan = choice_option("nan", kNanRules);
inline constexpr const char* kOrderings[] = {"value", "abs", nullptr};
inline constexpr ts_option kBy = choice_option("by", kOrderings);
inline constexpr ts_option kAxis = option("axis", TS_OPTION_AXIS, -1);
inline constexpr ts_option kDescending = option("descending", TS_OPTION_FLAG);
inline constexpr ts_option kDtype = option("dtype", TS_OPTION_DTYPE);
inline constexpr ts_option kIndexDtype = option("index_dtype", TS_OPTION_DTYPE);

}  // namespace ts
