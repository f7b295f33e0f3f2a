// The conformance suite: one set of tests, run on every back end that the library knows. One that cannot run
// here is skipped with the reason. Results are compared bit for bit, and so is all memory around them.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <string>

#include "emulator/settings.h"
#include "support/array.h"
#include "support/draw.h"
#include "support/refuses.h"

namespace test {

using Row = std::vector<Bits>;
using Rows = std::vector<Row>;
using Views = std::vector<ts::MutableView>;

enum class Results { kValues, kIndices, kBoth };

struct SortCase {
  KeyType type = kF32;
  ts::Shape shape;
  const Distribution* distribution = &test::distribution("usual");
  std::vector<Bits> elements = {};  // Instead of a distribution.
  ts::SortOptions options = {};
  Results results = Results::kBoth;
  ts::DType index_type = ts::i64;
  ts::Shape input_strides = {};
  ts::Shape values_strides = {};
  ts::Shape indices_strides = {};
  bool in_place = false;  // The values, or else the indices, overwrite the input.
  bool from_host = false;
};

class Conformance : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override;

  // Where this back end's own data lives: the host, unless it can share device memory.
  [[nodiscard]] static ts::Device device();
  [[nodiscard]] static bool is_emulated();
  // Under an emulator or a sanitizer, where the largest inputs would take minutes.
  [[nodiscard]] static bool is_slow();
  // Whether TENSORSORT_SHADER_LIMITS sets this limit below a value.
  [[nodiscard]] static bool lowers_limit(const std::string& name, std::int64_t below);
  // In CTest's runs of the shaders at lowered limits, where a binding holds under 40,000 words.
  [[nodiscard]] static bool has_small_bindings() { return lowers_limit("binding_bytes", 150'000); }
  static void configure_emulator(const ::ts::emulator::Settings& settings);

  // Differential testing: calls `check` for many cases, each with a seed, a size and threads of its own.
  void for_each_case(const std::function<testing::AssertionResult(Draw&)>& check);

  // Makes a `call` that uses context_. Half the time that holds just the workspace asked for, between guards.
  void with_workspace(const std::function<void()>& call);
  // As writes(), but through with_workspace().
  testing::AssertionResult computes(std::vector<Array>& arrays, const std::vector<Array>& expected,
                                    bool from_host, const std::function<void(const Views&)>& call);

  testing::AssertionResult sorts_right(const SortCase& sort_case);
  // Directions, NaN rules, results and index types in turn, so that a sweep meets them all.
  SortCase varied(SortCase sort_case);
  std::vector<Bits> argsort(const KeyType& type, const std::vector<Bits>& row,
                            const ts::SortOptions& options = {});

  // Fills `x` with `elements`, or else each of its rows from a distribution. Returns the rows.
  Rows draw_rows(Array& x, const KeyType& type, std::int32_t axis, const Distribution& data,
                 const std::vector<Bits>& elements = {});
  ts::DType index_type();
  // Some have gaps or run backwards, and those that `may_broadcast` may do that.
  Array any_layout(ts::DType dtype, const ts::Shape& shape, bool may_broadcast = false);
  bool one_in(std::uint64_t cases) { return random_() % cases == 0; }

  Random random_;
  ts::Context context_;
};

std::vector<const char*> known_backends();

#define ON_EVERY_BACKEND(Suite)                                          \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(known_backends()), \
                           [](const auto& backend) { return std::string(backend.param); })

testing::AssertionResult same_memory(const char* name, const Array& actual, const Array& expected);

// Places the arrays on `device` and hands them to `call`. Afterwards each must hold what is expected.
testing::AssertionResult writes(std::vector<Array>& arrays, const std::vector<Array>& expected,
                                ts::Device device, const std::function<void(const Views&)>& call);

// Calls visit(number of the first element, step, length) for each row.
template <class Visit>
void for_each_row(const ts::Shape& shape, std::int32_t axis, Visit visit) {
  const std::int64_t count = count_of(shape);
  if (count == 0) return;
  if (axis == ts::flatten || shape.empty()) return visit(0, 1, count);
  const std::size_t index = axis < 0 ? axis + shape.size() : axis;
  const std::int64_t step = c_strides(shape)[index];
  for (std::int64_t outer = 0; outer < count; outer += step * shape[index]) {
    for (std::int64_t inner = 0; inner < step; ++inner) visit(outer + inner, step, shape[index]);
  }
}

}  // namespace test
