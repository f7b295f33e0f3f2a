// Workspace, device limits and memory.
#include "conformance/conformance.h"

namespace test {
namespace {

std::size_t workspace_for(const KeyType& type, const ts::Shape& shape, Results results, ts::Device device,
                          ts::Context context) {
  const auto bytes = static_cast<std::size_t>(count_of(shape)) * 8;
  const DeviceMemory memory(device, 3 * bytes);
  const auto view = [&](int part, ts::DType dtype) {
    return ts::MutableView(static_cast<void*>(memory.data() + part * bytes), dtype, shape, device);
  };
  std::size_t needed = ~std::size_t{0};
  context.workspace_query = &needed;
  if (results == Results::kValues) ts::sort(view(0, type.dtype), view(1, type.dtype), {}, context);
  if (results == Results::kIndices) ts::argsort(view(0, type.dtype), view(2, ts::i32), {}, context);
  if (results == Results::kBoth)
    ts::sort_with_indices(view(0, type.dtype), view(1, type.dtype), view(2, ts::i32), {}, context);
  return needed;
}

TEST_P(Conformance, WorkspaceIsAtMostTwoCopies) {
  for (const KeyType& type : kOnePerWidth) {
    for (const Results results : {Results::kValues, Results::kIndices, Results::kBoth}) {
      EXPECT_EQ(workspace_for(type, {3, 4096}, results, device(), context_), 0U) << type.name;
      for (const ts::Shape& shape : {ts::Shape{1, 16'385}, {40, 16'385}, {2, 80'000}}) {
        const std::size_t copy = count_of(shape) * (type.bytes() + (results == Results::kValues ? 0 : 4));
        EXPECT_LE(workspace_for(type, shape, results, device(), context_), 2 * copy) << type.name;
      }
    }
  }
}

// A query touches no memory, so its addresses need only differ.
ts::MutableView unallocated(std::uintptr_t number, ts::DType dtype, const ts::Shape& shape,
                            ts::Device device) {
  return {reinterpret_cast<void*>(number << 44), dtype, shape, device};
}

TEST_P(Conformance, SelectionNeedsAtMostTwoCopies) {
  std::size_t needed = 0;
  const ts::Context query = {.backend = GetParam(), .workspace_query = &needed};
  // The longest row that one block must hold. Software devices select with smaller workgroups, and so do
  // Apple's, which have less shared memory than the emulator of MSL.
  const bool has_less =
      device().type == TS_DEVICE_METAL && !ts::describe_backend("metal").starts_with("MSL emulator, 32");
  const std::int64_t held =
      device().type == TS_DEVICE_VULKAN || device().type == TS_DEVICE_WEBGPU || has_less ? 2048 : 4096;
  for (const std::int64_t length : {256, 2048, 4096, 8192, 151'936}) {
    const std::int64_t rows = 300;
    for (const KeyType& type : kOnePerWidth) {
      for (const std::int64_t k : {8, 50}) {
        ts::topk(unallocated(1, type.dtype, {rows, length}, device()), k,
                 unallocated(2, type.dtype, {rows, k}, device()),
                 unallocated(3, ts::i32, {rows, k}, device()), {}, query);
        EXPECT_LE(needed, 2 * rows * length * (type.bytes() + 4))
            << type.name << " " << k << " of " << length;
        if ((length == 2048 || length == held) && type.bytes() < 8)
          EXPECT_EQ(needed, 0U) << type.name << " " << k << " of " << length;
      }
    }
    ts::sample(unallocated(1, ts::f32, {rows, length}, device()), unallocated(2, ts::f32, {rows}, device()),
               unallocated(3, ts::i32, {rows}, device()), {.top_k = 500, .top_p = 0.9}, query);
    EXPECT_LE(needed, length <= 8192 ? 0 : rows * length * 4) << length;
  }
}

TEST_P(Conformance, WholeArraysAndSegmentsNeedAtMostTwoCopies) {
  const auto view = [&](std::uintptr_t number, ts::DType dtype, std::int64_t count) {
    return unallocated(number, dtype, {count}, device());
  };
  std::size_t needed = 0;
  const ts::Context query = {.backend = GetParam(), .workspace_query = &needed};
  for (std::int64_t count = 4097; count < std::int64_t{1} << 35; count += count / 8) {
    if (is_emulated())
      configure_emulator({.multiprocessors = 132, .shared_bytes = (count % 2 == 0 ? 63U : 227U) << 10});
    for (const KeyType& type : kOnePerWidth) {
      const ts::MutableView keys = view(1, type.dtype, count);
      ts::sort_keys(keys, keys, {.begin_bit = 1}, query);
      EXPECT_LE(needed, 2 * count * type.bytes()) << type.name << " " << count;
      ts::sort_pairs(keys, view(2, ts::u8, count), keys, view(3, ts::u8, count), {}, query);
      EXPECT_LE(needed, 2 * count * (type.bytes() + 1)) << type.name << " " << count;
      const ts::DType index_type = count <= INT32_MAX ? ts::i32 : ts::i64;
      ts::segmented_sort(keys, view(2, ts::i64, count), keys, view(3, index_type, count), {}, query);
      EXPECT_LE(needed, 2 * count * (type.bytes() + index_type.bits / 8)) << type.name << " " << count;
    }
  }
}

TEST_P(Conformance, RowsUpTo8192NeedNoWorkspace) {
  const std::string hardware = ts::describe_backend(GetParam());
  const char* const lowered = std::getenv("TENSORSORT_CUDA_SHARED_BYTES");
  if (hardware.find("(gfx") != std::string::npos || hardware.find("(sm_75") != std::string::npos ||
      (lowered != nullptr && std::strtol(lowered, nullptr, 10) < 70 << 10)) {
    GTEST_SKIP() << "this takes 70 KiB of shared memory, and " << hardware << " has less";
  }
  if (lowers_limit("shared_bytes", 32 << 10) || lowers_limit("workgroup_size", 256))
    GTEST_SKIP() << "shaders need 32 KiB of shared memory and workgroups of 256 for this";
  for (const KeyType& type : {kI8, kBf16, kF32}) {
    EXPECT_EQ(workspace_for(type, {3, 8192}, Results::kBoth, device(), context_), 0U) << type.name;
  }
}

TEST_P(Conformance, UsesTheCallersWorkspace) {
  const SortCase c{.shape = {3, 40'000}, .index_type = ts::i32};
  const std::size_t needed = workspace_for(c.type, c.shape, c.results, device(), context_);
  if (needed == 0) GTEST_SKIP() << "this back end needs no workspace for a sort";
  const DeviceMemory workspace(device(), needed);
  std::vector<char> contents(needed, 7);
  workspace.upload(0, contents.data(), needed);
  context_.workspace = workspace.data();
  context_.workspace_bytes = needed;
  EXPECT_TRUE(sorts_right(c));
  workspace.download(0, contents.data(), needed);
  EXPECT_LT(std::ranges::count(contents, 7), std::ssize(contents) / 2);

  --context_.workspace_bytes;
  EXPECT_NE(std::string(sorts_right(c).message()).find("this call needs " + std::to_string(needed)),
            std::string::npos);
}

TEST_P(Conformance, SmallSharedMemory) {
  if (!is_emulated()) GTEST_SKIP() << "only an emulated device's limits can be lowered";
  for (const std::size_t kibibytes : {16, 32, 64, 100}) {
    configure_emulator({.shared_bytes = kibibytes << 10});
    for (const std::int64_t length : {4, 8, 128, 256, 512, 1000, 2048, 4096, 8192, 16'384}) {
      for (const KeyType& type : kOnePerWidth) {
        ASSERT_TRUE(sorts_right(varied({.type = type, .shape = {length <= 1000 ? 21 : 2, length}})))
            << kibibytes << " KiB";
      }
    }
  }
}

TEST_P(Conformance, SmallGrids) {
  if (!is_emulated()) GTEST_SKIP() << "only an emulated device's limits can be lowered";
  configure_emulator({.grid_threads = 1024});
  for (const ts::Shape& shape : {ts::Shape{3000, 4}, {50, 1000}, {5, 5000}, {3, 30'000}})
    ASSERT_TRUE(sorts_right({.shape = shape}));

  Array x(ts::u32, {1});
  Array indices(ts::u8, {10'000}, {0});
  Array out(ts::u32, indices.shape());
  x.fill({42});
  indices.set(0, 0);
  ts::take_along_axis(x.place(device()), indices.place(device()), out.place(device()), 0, context_);
  out.fetch();
  EXPECT_EQ(out.elements(), std::vector<Bits>(10'000, 42));
}

TEST_P(Conformance, AnyOrderOfThreadsAndAnyDeviceSize) {
  if (!is_emulated()) GTEST_SKIP() << "only an emulated device's schedule can be chosen";
  for (const int multiprocessors : {1, 3, 8, 132}) {
    configure_emulator({.multiprocessors = multiprocessors,
                        .lanes_in_order = multiprocessors > 3,
                        .seed = static_cast<std::uint64_t>(multiprocessors)});
    for (const KeyType& type : kOnePerWidth) {
      for (const ts::Shape& shape : {ts::Shape{30, 100}, {2, 3000}, {1, 50'000}}) {
        ASSERT_TRUE(sorts_right(
            varied({.type = type, .shape = shape, .distribution = &distribution("small clusters")})));
      }
    }
  }
}

TEST_P(Conformance, TooLittleDeviceMemory) {
  if (!is_emulated()) GTEST_SKIP() << "only an emulated device's limits can be lowered";
  configure_emulator({.memory_bytes = 500'000});
  const std::vector<float> x(50'000, 1.0F);
  std::vector<float> values(x.size(), 2.0F);
  EXPECT_TRUE(
      refuses(TS_ERROR_MEMORY, "out of memory", [&] { ts::sort(x, ts::MutableView(values), {}, context_); }));
  EXPECT_EQ(values, std::vector<float>(x.size(), 2.0F));
  EXPECT_TRUE(sorts_right({.shape = {25'000}, .results = Results::kValues, .index_type = ts::i32}));
}

TEST_P(Conformance, MislabelledMemoryIsRefused) {
  if (device().type == TS_DEVICE_CPU) GTEST_SKIP() << "this back end takes host data only";
  const DeviceMemory memory(device(), 16);
  const auto on = [&](ts::Device where) {
    return ts::MutableView(static_cast<void*>(memory.data()), ts::f32, {4}, where);
  };
  const ts::Device missing{device().type, 1000};
  EXPECT_TRUE(
      refuses(TS_ERROR_VALUE, "x is on GPU 1000", [&] { ts::sort(on(missing), on(missing), {}, context_); }));
  EXPECT_TRUE(
      refuses(TS_ERROR_VALUE, "out is on cpu", [&] { ts::sort(on(device()), on(ts::cpu), {}, context_); }));
  EXPECT_TRUE(refuses(TS_ERROR_VALUE, "move the data to the host",
                      [&] { ts::sort(on(device()), on(device()), {}, {.backend = "cpu"}); }));
}

}  // namespace
}  // namespace test
