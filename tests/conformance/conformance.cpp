#include "conformance/conformance.h"

#include <cstdlib>
#include <cstring>
#include <deque>

#include "core/dynamic_library.h"
#include "support/reference.h"

namespace test {
namespace {

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* chosen = std::getenv(name);
  return chosen == nullptr ? otherwise : std::stoull(chosen);
}

std::uint64_t seed() { return setting("TENSORSORT_TEST_SEED", 1); }

// Among those of Vulkan, WebGPU or Metal.
int chosen_device() { return static_cast<int>(setting("TENSORSORT_TEST_DEVICE", 0)); }

// Whether shaders run on the host's own cores.
bool is_software(const char* backend) {
  std::string name = ts::describe_backend(backend);
  for (int device = 0; device < chosen_device(); ++device) name.erase(0, name.find("; ") + 2);
  return name.starts_with("llvmpipe") || name.starts_with("SwiftShader") || name.starts_with("MSL emulator");
}

bool has_huge_buffers(ts::Device device) {
  void* memory = nullptr;
  return ts_allocate({device.type, device.id}, 4'600'000'000, &memory) == TS_OK &&
         ts_free({device.type, device.id}, memory) == TS_OK;
}

// Mostly small, so that many cases fit. A GPU takes a large one in about the time of a small one.
std::int64_t draw_budget(bool is_gpu, bool is_slow, Random& random) {
  const std::uint64_t rank = random() % (is_slow || !is_gpu ? 1000 : 200);
  if (rank < 6 && !is_slow) return rank < 1 ? 1'400'000 : 300'000;
  return rank < (is_slow && is_gpu ? 200 : 80) ? 40'000 : rank % 2 == 0 ? 4200 : 300;
}

// Under AddressSanitizer, even a read of an array's margins is an error while this lives.
class PoisonedMargins {
 public:
  explicit PoisonedMargins(const Array& array) : array_(array) { mark(poison); }
  ~PoisonedMargins() { mark(unpoison); }
  PoisonedMargins(const PoisonedMargins&) = delete;
  PoisonedMargins& operator=(const PoisonedMargins&) = delete;

 private:
  using Mark = void(const void*, std::size_t);
  static inline Mark* const poison =
      ::ts::DynamicLibrary::program().find<Mark>("__asan_poison_memory_region");
  static inline Mark* const unpoison =
      ::ts::DynamicLibrary::program().find<Mark>("__asan_unpoison_memory_region");

  void mark(Mark* function) const {
    if (function == nullptr) return;
    for (const std::span<const char> margin : array_.margins()) function(margin.data(), margin.size());
  }

  const Array& array_;
};

std::string describe(const SortCase& c) {
  using testing::PrintToString;
  return (testing::Message() << c.type.name << " " << PrintToString(c.shape) << ", "
                             << (c.elements.empty() ? c.distribution->name : "given elements") << ", axis "
                             << c.options.axis << ", descending " << c.options.descending << ", nan rule "
                             << static_cast<int>(c.options.nan) << ", results " << static_cast<int>(c.results)
                             << ", index bits " << int{c.index_type.bits} << ", strides "
                             << PrintToString(c.input_strides) << PrintToString(c.values_strides)
                             << PrintToString(c.indices_strides) << ", in place " << c.in_place
                             << ", from host " << c.from_host)
      .GetString();
}

}  // namespace

std::vector<const char*> known_backends() {
  std::vector<const char*> names;
  while (const char* name = ts_backend_name(static_cast<std::int32_t>(names.size()))) names.push_back(name);
  return names;
}

void Conformance::SetUp() {
  if (ts_backend_describe(GetParam(), nullptr) != TS_OK) {
    // Asked for by name, a back end must be there: a skip would look like a pass.
    const bool is_on_lavapipe =
        GetParam() == std::string_view("vulkan") || GetParam() == std::string_view("webgpu");
    if (std::getenv("TENSORSORT_TEST_REQUIRE") != nullptr ||
        (is_on_lavapipe && std::getenv("TENSORSORT_TEST_SHADERS") != nullptr))
      FAIL() << ts_last_error();
    GTEST_SKIP() << ts_last_error();
  }
  if (chosen_device() != 0) ts::choose_device(GetParam(), chosen_device());
  context_.backend = GetParam();
  context_.threads = 1;
  random_.seed(seed());
  if (is_emulated()) configure_emulator({});
}

ts::Device Conformance::device() {
  const std::string_view name = GetParam();
  if (name == "cuda") return ts::cuda();
  if (name == "hip") return ts::hip();
  if (name == "cpu") return ts::cpu;
  const ts::Device own = (name == "vulkan"   ? ts::vulkan
                          : name == "webgpu" ? ts::webgpu
                                             : ts::metal)(chosen_device());
  // Where buffers end at 2 or 4 GiB, the tests that reach further bring their data from the host.
  const std::string_view test = testing::UnitTest::GetInstance()->current_test_info()->name();
  const bool reaches_far = test.find("ThirtyTwoBits") != std::string_view::npos;
  return reaches_far && (is_software(GetParam()) || !has_huge_buffers(own)) ? ts::cpu : own;
}

bool Conformance::is_emulated() { return ts::describe_backend(GetParam()).starts_with("emulator"); }

bool Conformance::lowers_limit(const std::string& name, std::int64_t below) {
  const char* limits = std::getenv("TENSORSORT_SHADER_LIMITS");
  const char* entry = limits == nullptr ? nullptr : std::strstr(limits, (name + "=").c_str());
  return entry != nullptr && std::stoll(entry + name.size() + 1) < below;
}

bool Conformance::is_slow() {
  return is_emulated() || is_software(GetParam()) || ts::describe_backend(GetParam()) == "portable" ||
         std::getenv("TENSORSORT_TEST_SLOW") != nullptr;
}

void Conformance::configure_emulator(const ::ts::emulator::Settings& settings) {
  const char* directory = std::getenv("TENSORSORT_BACKEND_DIR");
  if (directory == nullptr) FAIL() << "an emulator is found through TENSORSORT_BACKEND_DIR";
  const std::string path = std::string(directory) + "/libtensorsort_" + GetParam() + ".so";
  ::ts::emulator::Settings seeded = settings;
  seeded.seed += seed();
  ::ts::DynamicLibrary(path).find<::ts::emulator::Configure>(::ts::emulator::kConfigureSymbol)(seeded);
}

void Conformance::for_each_case(const std::function<testing::AssertionResult(Draw&)>& check) {
  const bool is_gpu = GetParam() != std::string_view("cpu");
  const bool slow = is_slow();
  const std::uint64_t first = setting("TENSORSORT_TEST_FIRST_CASE", 0);
  const std::uint64_t cases = setting("TENSORSORT_TEST_CASES", is_gpu && slow ? 25 : 200);
  const std::string name = testing::UnitTest::GetInstance()->current_test_suite()->name();
  for (std::uint64_t number = first; number < first + cases; ++number) {
    random_.seed(
        std::hash<std::string>()(name + " " + std::to_string(seed()) + " " + std::to_string(number)));
    Draw draw(random_, draw_budget(is_gpu, slow, random_));
    context_.threads = 1 + static_cast<int>(draw.below(4));
    context_.check = draw.one_in(4);
    if (is_emulated()) {
      constexpr int kMultiprocessors[] = {1, 2, 8, 132};
      constexpr std::size_t kKibibytes[] = {16, 32, 64, 99, 163, 227};
      configure_emulator({.multiprocessors = draw.one_of(kMultiprocessors),
                          .shared_bytes = draw.one_of(kKibibytes) << 10,
                          .lanes_in_order = draw.one_in(2),
                          .seed = number,
                          .cluster_blocks = 1 << number % 3});
    }
    ASSERT_TRUE(check(draw)) << "TENSORSORT_TEST_FIRST_CASE=" << number << " starts with this case";
    ASSERT_FALSE(HasFailure()) << "TENSORSORT_TEST_FIRST_CASE=" << number << " starts with this case";
  }
}

void Conformance::with_workspace(const std::function<void()>& call) {
  if (context_.workspace != nullptr || one_in(2)) return call();
  struct Restore {
    ~Restore() { context = before; }
    ts::Context& context;
    ts::Context before = context;
  } restore{context_};
  std::size_t bytes = 0;
  context_.workspace_query = &bytes;
  call();
  context_.workspace_query = nullptr;
  if (bytes == 0) return call();

  // An odd multiple of the alignment that a workspace must have.
  constexpr std::size_t kGuardBytes = 17 * 16;
  Array memory(ts::u8, {static_cast<std::int64_t>(bytes)}, {}, kGuardBytes);
  context_.workspace = memory.place(device()).data();
  context_.workspace_bytes = bytes;
  call();
  memory.fetch();
  EXPECT_TRUE(memory.keeps_margins()) << "memory around a workspace of " << bytes << " bytes has changed";
}

testing::AssertionResult Conformance::computes(std::vector<Array>& arrays, const std::vector<Array>& expected,
                                               bool from_host,
                                               const std::function<void(const Views&)>& call) {
  return writes(arrays, expected, from_host ? ts::cpu : device(),
                [&](const Views& views) { with_workspace([&] { call(views); }); });
}

testing::AssertionResult same_memory(const char* name, const Array& actual, const Array& expected) {
  if (actual.bytes() == expected.bytes()) return testing::AssertionSuccess();
  for (std::int64_t i = 0; i < actual.count(); ++i) {
    if (actual.get(i) != expected.get(i)) {
      return testing::AssertionFailure()
             << name << "[" << i << "] has bits " << actual.get(i) << ", not " << expected.get(i);
    }
  }
  return testing::AssertionFailure() << "memory around " << name << " has changed";
}

testing::AssertionResult writes(std::vector<Array>& arrays, const std::vector<Array>& expected,
                                ts::Device device, const std::function<void(const Views&)>& call) {
  Views views;
  views.reserve(arrays.size());
  for (Array& array : arrays) views.push_back(array.place(device));
  try {
    const std::deque<PoisonedMargins> poisoned(arrays.begin(), arrays.end());
    call(views);
  } catch (const ts::Error& error) {
    return testing::AssertionFailure() << error.what();
  }
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    arrays[i].fetch();
    testing::AssertionResult same =
        same_memory(("array " + std::to_string(i)).c_str(), arrays[i], expected[i]);
    if (!same) return same;
  }
  return testing::AssertionSuccess();
}

Rows Conformance::draw_rows(Array& x, const KeyType& type, std::int32_t axis, const Distribution& data,
                            const std::vector<Bits>& elements) {
  x.fill(elements);
  for_each_row(x.shape(), axis, [&](std::int64_t first, std::int64_t step, std::int64_t length) {
    const Row row = elements.empty() ? data.draw(type, length, random_) : Row{};
    for (std::int64_t i = 0; i < std::ssize(row); ++i) x.set(first + i * step, row[i]);
  });
  // Only now, since broadcast rows share their memory.
  Rows rows;
  for_each_row(x.shape(), axis, [&](std::int64_t first, std::int64_t step, std::int64_t length) {
    Row& row = rows.emplace_back(length);
    for (std::int64_t i = 0; i < length; ++i) row[i] = x.get(first + i * step);
  });
  return rows;
}

ts::DType Conformance::index_type() {
  constexpr ts::DType kIndexTypes[] = {ts::i64, ts::i32, ts::u32};
  return kIndexTypes[random_() % 3];
}

Array Conformance::any_layout(ts::DType dtype, const ts::Shape& shape, bool may_broadcast) {
  return {dtype, shape, one_in(2) ? random_strides(shape, random_, may_broadcast) : ts::Shape{}};
}

testing::AssertionResult Conformance::sorts_right(const SortCase& c) {
  Array x(c.type.dtype, c.shape, c.input_strides);
  const Rows rows = draw_rows(x, c.type, c.options.axis, *c.distribution, c.elements);
  const ts::Shape result_shape =
      c.options.axis == ts::flatten && !c.shape.empty() ? ts::Shape{x.count()} : c.shape;
  // Input, values and indices; then what each should hold afterwards.
  std::vector<Array> actual = {
      x, {c.type.dtype, result_shape, c.values_strides}, {c.index_type, result_shape, c.indices_strides}};
  std::vector<Array> expected = actual;
  const bool has_values = c.results != Results::kIndices;
  const bool has_indices = c.results != Results::kValues;
  const int values_at = c.in_place ? 0 : 1;
  const int indices_at = c.in_place && !has_values ? 0 : 2;

  auto next_row = rows.begin();
  for_each_row(c.shape, c.options.axis, [&](std::int64_t first, std::int64_t step, std::int64_t length) {
    const Row& row = *next_row++;
    const std::vector<std::int64_t> order = reference_argsort(c.type, row, c.options);
    for (std::int64_t i = 0; i < length; ++i) {
      if (has_values) expected[values_at].set(first + i * step, row[order[i]]);
      if (has_indices) expected[indices_at].set(first + i * step, order[i]);
    }
  });

  const auto sort = [&](const Views& views) {
    if (!has_indices) return ts::sort(views[0], views[values_at], c.options, context_);
    if (!has_values) return ts::argsort(views[0], views[indices_at], c.options, context_);
    ts::sort_with_indices(views[0], views[values_at], views[indices_at], c.options, context_);
  };
  return computes(actual, expected, c.from_host, sort) << " (" << describe(c) << ")";
}

SortCase Conformance::varied(SortCase sort_case) {
  sort_case.options.descending = random_() % 2 == 0;
  sort_case.options.nan = static_cast<ts::Nan>(random_() % 3);
  sort_case.results = static_cast<Results>(random_() % 3);
  sort_case.index_type = index_type();
  return sort_case;
}

std::vector<Bits> Conformance::argsort(const KeyType& type, const std::vector<Bits>& row,
                                       const ts::SortOptions& options) {
  Array x(type.dtype, {std::ssize(row)});
  Array indices(ts::i64, x.shape());
  x.fill(row);
  ts::argsort(x.place(device()), indices.place(device()), options, context_);
  indices.fetch();
  return indices.elements();
}

}  // namespace test
