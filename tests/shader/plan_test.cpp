// Plans for a device that is not there: what they promise a framework that replays them.
#include <algorithm>
#include <random>
#include <set>
#include <utility>

#include "support/refuses.h"
#include "tensorsort/generic.h"
#include "tensorsort/shader.h"

namespace test {
namespace {

namespace ts = tensorsort;
using ts::detail::throw_if_failed;

constexpr std::size_t kBufferBytes = std::size_t{1} << 36;

class Plans : public testing::Test {
 protected:
  void SetUp() override { attach(); }
  void TearDown() override { ts_plan_destroy(plan_); }

  void attach() {
    const ts_attachment attachment = {sizeof attachment, TS_DEVICE_WEBGPU, 0,       nullptr,
                                      nullptr,           nullptr,          nullptr, &limits_};
    throw_if_failed(ts_attach(&attachment, &device_));
    ts_plan_destroy(std::exchange(plan_, nullptr));
    throw_if_failed(ts_plan_create(&plan_));
    context_ = {.stream = plan_, .workspace = import(), .workspace_bytes = kBufferBytes, .check = false};
  }

  char* import(std::size_t bytes = kBufferBytes) {
    void* address = nullptr;
    throw_if_failed(ts_import_buffer(device_, reinterpret_cast<void*>(++buffers_), bytes, &address));
    return static_cast<char*>(address);
  }

  ts::MutableView at(void* address, ts::DType dtype, const ts::Shape& shape) const {
    return {address, dtype, shape, ts::webgpu(device_.device_id)};
  }
  ts::MutableView tensor(ts::DType dtype, const ts::Shape& shape) { return at(import(), dtype, shape); }

  // Returns the number of dispatches.
  [[nodiscard]] std::size_t check_limits() const {
    std::size_t count = 0;
    while (const ts_dispatch* dispatch = ts_plan_dispatch(plan_, count)) {
      ++count;
      EXPECT_LE(dispatch->workgroup_size, limits_.workgroup_size);
      EXPECT_LE(dispatch->workgroups, limits_.workgroup_count);
      EXPECT_FALSE(std::string_view(static_cast<const char*>(dispatch->code)).starts_with("enable"));
      for (const ts_binding& a : dispatch->bindings) {
        EXPECT_LE(a.bytes, limits_.binding_bytes);
        EXPECT_EQ(a.offset % limits_.binding_alignment + a.bytes % 4, 0U);
        for (const ts_binding* b = dispatch->bindings; b < &a; ++b)
          EXPECT_TRUE(a.buffer != b->buffer || a.offset >= b->offset + b->bytes ||
                      b->offset >= a.offset + a.bytes);
      }
    }
    return count;
  }

  ts_limits limits_ = TS_LIMITS_INIT;
  ts_device device_ = {};
  ts_plan* plan_ = nullptr;
  ts::Context context_;
  std::uintptr_t buffers_ = 0;
};

TEST_F(Plans, OneShortSortIsOneDispatch) {
  ts::sort(tensor(ts::f32, {100, 50}), tensor(ts::f32, {100, 50}), {}, context_);
  EXPECT_EQ(check_limits(), 1U);
}

TEST_F(Plans, GigabytesFitTheDefaultLimits) {
  constexpr std::int64_t kCount = 300'000'001;
  const ts::MutableView x = at(import() + 8, ts::f64, {kCount});
  const ts::MutableView indices = tensor(ts::i64, {kCount});
  ts::sort_with_indices(x, x, indices, {}, context_);
  ts::segmented_sort(x, tensor(ts::i64, {50'000'000}), x, indices, {}, context_);
  ts::take_along_axis(x, indices, tensor(ts::f64, {kCount}), 0, context_);
  ts::scan(x, x, {}, context_);
  const ts::MutableView matrix = tensor(ts::u8, {20'001, 20'001});
  ts::sort(matrix, matrix, {.axis = 0}, context_);
  ts::scan(matrix, matrix, {.axis = 0}, context_);
  ts::diag(tensor(ts::u8, {20'001}), matrix, 0, context_);
  EXPECT_GT(check_limits(), 1000U);
}

TEST_F(Plans, TransposedLogitsFitTheDefaultLimits) {
  const ts::MutableView logits = tensor(ts::f32, {512, 151'936}).strided({1, 512});
  ts::filter_logits(logits, logits, {.top_p = 0.9}, context_);
  ts::sample(logits, tensor(ts::f32, {512}), tensor(ts::i32, {512}), {.top_p = 0.9}, context_);
  EXPECT_GT(check_limits(), 2U);
}

TEST_F(Plans, WhatCannotBeSplitIsRefusedWithItsLimit) {
  const ts::MutableView indices = tensor(ts::i32, {100});
  EXPECT_TRUE(refuses(TS_ERROR_VALUE, "must fit one binding of 134217", [&] {
    ts::take_along_axis(tensor(ts::i32, {1 << 26}), indices, indices, 0, context_);
  }));
  EXPECT_TRUE(refuses(TS_ERROR_VALUE, "16777216 logits must fit one binding", [&] {
    const ts::MutableView logits = tensor(ts::f64, {1 << 24});
    ts::filter_logits(logits, logits, {}, context_);
  }));
  char* const shared = import();
  EXPECT_TRUE(refuses(TS_ERROR_VALUE, "minStorageBufferOffsetAlignment", [&] {
    ts::sort_with_indices(indices, at(shared, ts::i32, {100}), at(shared + 400, ts::i32, {100}), {},
                          context_);
  }));
  const ts::MutableView huge = tensor(ts::u8, {std::int64_t{1} << 32});
  EXPECT_TRUE(refuses(TS_ERROR_VALUE, "segments may have 4294967295", [&] {
    ts::segmented_sort(huge, indices, huge, tensor(ts::i64, huge.shape()), {}, context_);
  }));
  const ts::MutableView gigantic = tensor(ts::i32, {std::int64_t{1} << 33});
  limits_.binding_bytes = 16384;
  EXPECT_EQ(ts_plan_dispatch(plan_, 0), nullptr);
  attach();
  EXPECT_TRUE(refuses(TS_ERROR_VALUE, "more than 1048576 dispatches", [&] {
    const ts::MutableView x = tensor(ts::i32, gigantic.shape());
    ts::sort(x, x, {}, context_);
  }));
}

TEST_F(Plans, ACountIsReadByTheFirstDispatchAndSizesTheOthers) {
  const ts::MutableView keys = tensor(ts::f32, {30'000'000});
  const ts::KeyOptions options = {.count = tensor(ts::u32, {})};
  ts::sort_keys(keys, keys, options, context_);
  EXPECT_EQ(ts_plan_dispatch(plan_, 0)->kind, TS_DISPATCH_SIZING);
  for (std::size_t i = check_limits() - 1; i > 0; --i) {
    EXPECT_EQ(ts_plan_dispatch(plan_, i)->kind, TS_DISPATCH_INDIRECT);
    EXPECT_LE(ts_plan_dispatch(plan_, i)->indirect_offset + 12, TS_INDIRECT_BYTES);
  }
  const ts::MutableView too_long = tensor(ts::f32, {40'000'000});
  EXPECT_TRUE(refuses(TS_ERROR_VALUE, "with a count they must fit one binding",
                      [&] { ts::sort_keys(too_long, too_long, options, context_); }));
}

TEST_F(Plans, WhatIsPreparedServesEveryShorterLength) {
  constexpr std::int64_t kLongest = 5'000'000;
  const auto take_pipelines = [&] {
    std::set<std::tuple<std::string, std::uint32_t, std::uint32_t>> pipelines;
    for (std::size_t i = 0; const ts_dispatch* dispatch = ts_plan_dispatch(plan_, i); ++i)
      pipelines.emplace(dispatch->kernel, dispatch->specialization[0], dispatch->specialization[1]);
    ts_plan_destroy(std::exchange(plan_, nullptr));
    throw_if_failed(ts_plan_create(&plan_));
    context_.stream = plan_;
    return pipelines;
  };
  for (const ts::DType type : {ts::f32, ts::u16, ts::i64}) {
    limits_.shared_bytes += 16384;
    limits_.workgroup_size = type == ts::u16 ? 256 : 512;
    attach();
    const ts::MutableView keys = tensor(type, {kLongest});
    const ts::MutableView values = tensor(ts::u32, {kLongest});
    ts::Context preparing = context_;
    preparing.prepare_from = 1;
    preparing.workspace_query = &context_.workspace_bytes;
    ts::sort_pairs(keys, values, keys, values, {}, preparing);
    preparing = context_;
    preparing.prepare_from = 1;
    ts::sort_pairs(keys, values, keys, values, {}, preparing);
    const auto prepared = take_pipelines();
    EXPECT_LT(prepared.size(), 60U);
    std::mt19937 random(1);
    for (std::int64_t length = 1; length < kLongest; length += 1 + random() % (1 + length / 1000)) {
      const ts::MutableView x = at(keys.data(), type, {length});
      const ts::MutableView y = at(values.data(), ts::u32, {length});
      ts::sort_pairs(x, y, x, y, {}, context_);
      ASSERT_TRUE(std::ranges::includes(prepared, take_pipelines())) << length;
    }
  }
}

TEST_F(Plans, ValuesAndResultsOfAnotherShapeShrinkWithTheKeys) {
  const ts::MutableView keys = tensor(ts::f32, {10'000});
  const ts::MutableView values = tensor(ts::u32, {100, 100});
  ts_tensor tensors[] = {keys.descriptor(), values.descriptor()};
  tensors[1].strides = nullptr;
  const ts_tensor* const both[] = {&tensors[0], &tensors[1]};
  const ts_arguments arguments = {sizeof arguments, both, nullptr, both, 2, 0, 2};
  context_.prepare_from = 1;
  const ts_context context = ts::detail::to_c(context_);
  throw_if_failed(ts_run(ts_operation_named("sort_pairs"), &arguments, &context, nullptr));
  EXPECT_GT(check_limits(), 10U);
}

TEST_F(Plans, HostDataIsNotPrepared) {
  std::vector keys = {2, 1};
  const ts::MutableView view(keys);
  EXPECT_TRUE(refuses(TS_ERROR_VALUE, "with prepare_from",
                      [&] { ts::sort_keys(view, view, {}, {.prepare_from = 1}); }));
  EXPECT_TRUE(refuses(TS_ERROR_VALUE, "prepare_from is -1",
                      [&] { ts::sort_keys(view, view, {}, {.prepare_from = -1}); }));
  EXPECT_EQ(keys[0], 2);
}

TEST_F(Plans, AStrideCannotReachIntoAnotherBuffer) {
  char* const first = import(limits_.binding_bytes);
  char* const second = import(limits_.binding_bytes);
  for (const auto& [from, to] : {std::pair(first, second), std::pair(second, first)}) {
    const ts::MutableView x = at(from, ts::f32, {2, 16}).strided({(to - from) / 4, 1});
    EXPECT_TRUE(refuses(TS_ERROR_VALUE, "of a buffer that has", [&] { ts::sort(x, x, {}, context_); }));
  }
  EXPECT_TRUE(refuses(TS_ERROR_VALUE, "up to 2^44", [&] { import(std::size_t{1} << 57); }));
  EXPECT_EQ(ts_plan_dispatch(plan_, 0), nullptr);
}

TEST_F(Plans, BadArgumentsAreNamed) {
  const ts::MutableView too_long = at(import(400), ts::i32, {101});
  EXPECT_TRUE(
      refuses(TS_ERROR_VALUE, "a buffer that has 400", [&] { ts::sort(too_long, too_long, {}, context_); }));
  const ts::MutableView x = tensor(ts::i32, {10});
  EXPECT_TRUE(refuses(TS_ERROR_VALUE, "pass a ts_plan", [&] { ts::sort(x, x); }));
  EXPECT_TRUE(refuses(TS_ERROR_VALUE, "bytes is 6", [&] { import(6); }));
  buffers_ = 0;
  EXPECT_TRUE(refuses(TS_ERROR_VALUE, "already imported", [&] { import(); }));
  EXPECT_EQ(ts_detach(device_), TS_OK);
  EXPECT_TRUE(refuses(TS_ERROR_VALUE, "is not attached", [&] { ts::sort(x, x, {}, context_); }));
  limits_.shared_bytes = 8192;
  EXPECT_TRUE(refuses(TS_ERROR_VALUE, "shared_bytes 8192; it must be at least 16384", [&] { attach(); }));
  const ts_attachment unnamed = TS_ATTACHMENT_INIT;
  EXPECT_TRUE(
      refuses(TS_ERROR_VALUE, "device_type is 0", [&] { throw_if_failed(ts_attach(&unnamed, &device_)); }));
}

}  // namespace
}  // namespace test
