// The interface of generic.h: descriptions, the query for results, and ts_run.
#include "tensorsort/generic.h"

#include <gtest/gtest.h>

#include <array>
#include <vector>

namespace {

using Sizes = std::vector<std::int64_t>;
constexpr ts_dtype kFloat = {TS_CODE_FLOAT, 32, 1};
constexpr ts_dtype kInt = {TS_CODE_INT, 32, 1};

ts_tensor tensor(void* data, ts_dtype dtype, Sizes& shape) {
  return {data, {TS_DEVICE_CPU, 0}, static_cast<int>(shape.size()), dtype, shape.data(), nullptr, 0};
}

Sizes shape_of(const ts_result_type& type) { return {type.shape, type.shape + type.ndim}; }

class Generic : public testing::Test {
 protected:
  void pass(const ts_tensor& x, std::initializer_list<std::int64_t> options) {
    x_ = x;
    for (const std::int64_t option : options) options_[arguments_.option_count++].integer = option;
    arguments_.inputs = &input_;
    arguments_.input_count = 1;
    arguments_.options = options_;
  }
  ts_status query(const char* name) {
    return ts_query_results(ts_operation_named(name), &arguments_, types_);
  }

  ts_tensor x_ = {};
  const ts_tensor* input_ = &x_;
  ts_value options_[TS_MAX_OPTIONS] = {};
  ts_arguments arguments_ = TS_ARGUMENTS_INIT;
  ts_result_type types_[TS_MAX_RESULTS] = {};
};

TEST_F(Generic, EveryOperationIsFoundByItsName) {
  int count = 0;
  for (; ts_operation_at(count) != nullptr; ++count)
    EXPECT_EQ(ts_operation_named(ts_operation_at(count)->name), ts_operation_at(count));
  EXPECT_GE(count, 19);
  EXPECT_EQ(ts_operation_named("shuffle"), nullptr);
  EXPECT_EQ(ts_run(nullptr, &arguments_, nullptr, nullptr), TS_ERROR_VALUE);
}

TEST_F(Generic, AQueryNeedsNoDataAndChecksTheOptions) {
  Sizes shape = {4, 9};
  pass(tensor(nullptr, kFloat, shape), {0, 3});
  ASSERT_EQ(query("topk"), TS_OK);
  EXPECT_EQ(shape_of(types_[0]), (Sizes{3, 9}));
  EXPECT_EQ(types_[0].dtype.code, TS_CODE_FLOAT);
  EXPECT_EQ(types_[1].dtype.bits, 64);
  options_[1].integer = 5;
  EXPECT_EQ(query("topk"), TS_ERROR_VALUE);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "k is 5", ts_last_error());
}

TEST_F(Generic, SymbolicSizesAreCombinedByTheCaller) {
  Sizes shape = {TS_SYMBOL(0), 9};
  pass(tensor(nullptr, kInt, shape), {7});
  arguments_.combine = [](void*, std::int32_t arithmetic, std::int64_t, std::int64_t) {
    return TS_SYMBOL(100 + arithmetic);
  };
  ASSERT_EQ(query("group_by"), TS_OK);
  EXPECT_EQ(shape_of(types_[0]), Sizes{TS_SYMBOL(100 + TS_SIZE_MULTIPLY)});
  EXPECT_EQ(shape_of(types_[1]), Sizes{8});
  arguments_.combine = nullptr;
  EXPECT_EQ(query("group_by"), TS_ERROR_VALUE);
}

TEST_F(Generic, ARunGivesTheLengthThatTheQueryOnlyBounds) {
  std::array<float, 4> numbers = {3, 1, 3, 1};
  std::array<float, 4> distinct = {};
  Sizes shape = {4};
  pass(tensor(numbers.data(), kFloat, shape), {});
  ASSERT_EQ(query("unique"), TS_OK);
  EXPECT_EQ(shape_of(types_[0]), shape);
  EXPECT_TRUE(types_[0].is_upper_bound);
  EXPECT_EQ(types_[1].ndim, -1);

  const ts_tensor values = tensor(distinct.data(), kFloat, shape);
  const ts_tensor* const result = &values;
  arguments_.results = &result;
  arguments_.result_count = 1;
  std::int64_t length = 0;
  ASSERT_EQ(ts_run(ts_operation_named("unique"), &arguments_, nullptr, &length), TS_OK);
  EXPECT_EQ(length, 2);
  EXPECT_EQ(distinct[1], 3);
}

}  // namespace
