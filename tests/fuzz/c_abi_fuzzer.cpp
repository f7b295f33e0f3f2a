// libFuzzer on the C ABI's argument checks. Any field may hold anything. If every tensor is small enough to
// be given its memory, the call is real; otherwise it only asks for its workspace, which must touch nothing.
#include <fuzzer/FuzzedDataProvider.h>

#include <bit>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <string_view>

#include "tensorsort/tensorsort.h"

namespace {

using Int = std::int64_t;
using Block = std::vector<char>;

constexpr double kMostElements = 5000;

void require(bool holds, const char* otherwise) {
  if (holds) return;
  std::fprintf(stderr, "%s (%s)\n", otherwise, ts_last_error());
  std::abort();
}

// Everything lies in a block of exactly its size, so that the sanitizer sees a step past it.
class Arguments {
 public:
  Arguments(const std::uint8_t* data, std::size_t size) : input_(data, size) {}

  // With no input left, this is false.
  bool rarely() { return input_.ConsumeIntegral<std::uint8_t>() >= 240; }
  Int below(Int bound) { return input_.ConsumeIntegralInRange<Int>(0, bound - 1); }
  Int number(Int usual_bound) {
    if (!rarely()) return below(usual_bound);
    const auto power = static_cast<std::uint64_t>(1) << below(64);
    const std::uint64_t near = power + below(3) - 1;
    return static_cast<Int>(below(2) == 0 ? near : 0 - near);
  }
  std::int32_t small(Int usual_bound) { return static_cast<std::int32_t>(number(usual_bound)); }
  std::int32_t axis() { return rarely() ? TS_AXIS_NONE : ~small(3); }
  double real(double usual) {
    return rarely() ? std::bit_cast<double>(input_.ConsumeIntegral<Int>()) : usual;
  }

  // Like the one before unless the input says otherwise, since most calls need tensors that agree.
  const ts_tensor* tensor() {
    if (rarely()) return nullptr;
    if (!tensors_.empty() && rarely()) return &tensors_[below(std::ssize(tensors_))];
    ts_tensor& made = tensors_.emplace_back();
    made.device = rarely() ? ts_device{small(17), small(2)} : ts_device{TS_DEVICE_CPU, 0};
    change_type();
    made.dtype = dtype_;
    change_shape();
    made.ndim = static_cast<std::int32_t>(shape_.size());
    made.shape = rarely() ? nullptr : numbers_.emplace_back(shape_).data();
    if (below(3) == 1) {
      std::vector<Int>& strides = numbers_.emplace_back(shape_.size());
      for (Int& stride : strides) stride = ~number(40) ^ -below(2);
      made.strides = strides.data();
    }
    give_memory(made);
    if (rarely()) made.ndim = below(2) == 0 ? small(9) | INT32_MIN : (small(9) & INT32_MAX) | 128;
    return &made;
  }
  const ts_tensor* optional_tensor() { return below(3) == 1 ? tensor() : nullptr; }

  // As a program built against another version would pass it.
  template <class Options>
  const Options* options(Options filled) {
    if (rarely()) return nullptr;
    if (rarely()) filled.size = 8 * below(20) + (rarely() ? 1 << 20 : 0);
    Block& block =
        options_.emplace_back(std::clamp<std::size_t>(filled.size, 8, 160), static_cast<char>(rarely()));
    std::memcpy(block.data(), &filled, std::min(block.size(), sizeof filled));
    return reinterpret_cast<const Options*>(block.data());
  }

  // Comes last, when all tensors are known.
  const ts_context* context() {
    static constexpr const char* kNames[] = {"cpu", "cuda", "", "\xff%s"};
    context_.backend = rarely() ? kNames[below(4)] : nullptr;
    context_.threads = rarely() ? static_cast<std::int32_t>(5000 * (below(3) - 1)) : 1;
    context_.check = small(3) - 1;
    context_.prepare_from = rarely() ? small(3) - 1 : 0;
    if (rarely()) {
      context_.workspace_bytes = below(100'000);
      context_.workspace = options_.emplace_back(context_.workspace_bytes + 8).data() + 8 * below(2);
    }
    if (!are_all_real_ || rarely()) context_.workspace_query = &queried_;
    before_ = blocks_;
    return &context_;
  }

  void check(ts_status status) const {
    require(status >= TS_OK && status <= TS_ERROR_BACKEND, "there is no such status");
    if (status != TS_OK)
      require(std::string_view(ts_last_error()).find(": ") != std::string_view::npos, "no message");
    if (status != TS_OK || context_.workspace_query != nullptr)
      require(blocks_ == before_, "memory was written");
  }

 private:
  void change_type() {
    static constexpr ts_dtype kUsual[] = {
        {TS_CODE_INT, 64, 1}, {TS_CODE_INT, 32, 1},    {TS_CODE_FLOAT, 32, 1},    {TS_CODE_FLOAT, 64, 1},
        {TS_CODE_UINT, 8, 1}, {TS_CODE_BFLOAT, 16, 1}, {TS_CODE_COMPLEX, 128, 1}, {TS_CODE_BOOL, 8, 1}};
    const auto byte = [&] { return static_cast<std::uint8_t>(below(256)); };
    if (below(2) == 1)
      dtype_ = rarely() ? ts_dtype{byte(), byte(), static_cast<std::uint16_t>(small(3))} : kUsual[below(8)];
  }

  void change_shape() {
    for (Int changes = below(3); changes > 0; --changes) {
      const Int kind = shape_.empty() ? 0 : below(4);
      if (kind == 0)
        shape_.insert(shape_.begin() + below(std::ssize(shape_) + 1), rarely() ? 62 : 1, number(9));
      if (kind == 1) shape_.erase(shape_.begin() + below(std::ssize(shape_)));
      if (kind == 2) shape_[below(std::ssize(shape_))] = number(rarely() ? 3000 : 9);
      if (kind == 3) shape_ = {static_cast<Int>(std::min(count_of(shape_), 1e18))};
    }
  }

  static double count_of(const std::vector<Int>& shape) {
    double count = 1;
    for (const Int size : shape) count = std::min(count * std::abs(static_cast<double>(size)), 1e30);
    return count;
  }

  void give_memory(ts_tensor& tensor) {
    const double count = count_of(shape_);
    double before = 0;
    double after = tensor.strides == nullptr ? count : 1;
    for (std::size_t axis = 0; tensor.strides != nullptr && count > 0 && axis < shape_.size(); ++axis) {
      const double reach =
          static_cast<double>(tensor.strides[axis]) * (static_cast<double>(shape_[axis]) - 1);
      (reach < 0 ? before : after) += std::abs(reach);
    }
    if (count > kMostElements || before + after > 10 * kMostElements) {
      are_all_real_ = false;
      tensor.data = reinterpret_cast<void*>((tensors_.size() + below(2)) << 57 >> below(30));
      tensor.byte_offset = number(2) * std::uint64_t{16};
      return;
    }
    const std::size_t item = dtype_.bits / 8;
    const std::size_t skew = rarely() ? below(17) : 0;
    const std::size_t bytes = static_cast<std::size_t>(before + after) * item + skew;
    if (blocks_.empty() || blocks_.back().size() < bytes || !rarely()) {
      Block& block = blocks_.emplace_back(bytes);
      // Mostly zeros, which are good indices, offsets and parameters.
      const Int step = 1 + below(16);
      for (Int at = 0, left = below(30); at < std::ssize(block) && left > 0; at += step, --left)
        block[at] = static_cast<char>(below(256));
    }
    tensor.data = rarely() ? nullptr : blocks_.back().data();
    tensor.byte_offset = static_cast<std::size_t>(before) * item + skew;
  }

  FuzzedDataProvider input_;
  ts_dtype dtype_ = {TS_CODE_FLOAT, 32, 1};
  std::vector<Int> shape_ = {3};
  std::deque<ts_tensor> tensors_;
  std::deque<std::vector<Int>> numbers_;
  std::deque<Block> options_;
  std::deque<Block> blocks_;
  std::deque<Block> before_;
  ts_context context_ = TS_CONTEXT_INIT;
  std::size_t queried_ = 0;
  bool are_all_real_ = true;
};

// Braces fix the order in which the arguments are drawn.
template <class... Parameters>
struct Call {
  Call(ts_status (*function)(Parameters...), std::type_identity_t<Parameters>... arguments)
      : status(function(arguments...)) {}
  ts_status status;
};

ts_status call_any(Arguments& a) {
  const auto t = [&] { return a.tensor(); };
  const auto maybe = [&] { return a.optional_tensor(); };
  const auto sort = [&] {
    return a.options<ts_sort_options>(
        {sizeof(ts_sort_options), a.axis(), a.small(2), a.small(3), a.small(2)});
  };
  const auto keys = [&] {
    return a.options<ts_key_options>({sizeof(ts_key_options), a.small(9),
                                      a.rarely() ? a.small(65) : TS_ALL_BITS, a.small(2), a.small(3),
                                      maybe()});
  };
  const auto topk = [&] {
    return a.options<ts_topk_options>({sizeof(ts_topk_options), a.axis(), a.small(2), a.small(2), a.small(3),
                                       maybe(), maybe(), a.small(2), 0});
  };
  const auto scan = [&] {
    return a.options<ts_scan_options>({sizeof(ts_scan_options), a.axis(), a.small(3), a.small(2), 0});
  };
  const auto search = [&] {
    return a.options<ts_search_options>({sizeof(ts_search_options), a.small(2), 0});
  };
  const auto sampling = [&] {
    return a.options<ts_sampling_options>({sizeof(ts_sampling_options), a.real(1), a.number(4), a.real(0.9),
                                           a.real(0), maybe(), maybe(), maybe(), maybe(), maybe(), a.small(3),
                                           a.small(2), 7, a.number(2), maybe(), maybe()});
  };
  const auto penalty = [&] {
    return a.options<ts_penalty_options>(
        {sizeof(ts_penalty_options), a.real(1.5), a.real(0), a.real(1), maybe(), maybe(), maybe()});
  };
  const auto routing = [&] {
    return a.options<ts_routing_options>({sizeof(ts_routing_options), a.small(2), a.small(4), a.small(3),
                                          a.small(2), a.small(2), 0, a.real(1), maybe()});
  };
  const auto quantile = [&] {
    return a.options<ts_quantile_options>({sizeof(ts_quantile_options), a.axis(), a.small(6), a.small(2),
                                           a.small(2), static_cast<std::uint64_t>(a.number(4))});
  };
  const auto rank = [&] {
    return a.options<ts_rank_options>(
        {sizeof(ts_rank_options), a.axis(), a.small(5), a.small(2), a.small(3)});
  };
  std::int64_t count = 0;
  switch (a.below(29)) {
    case 0: return Call{ts_sort, t(), t(), sort(), a.context()}.status;
    case 1: return Call{ts_argsort, t(), t(), sort(), a.context()}.status;
    case 2: return Call{ts_sort_with_indices, t(), t(), t(), sort(), a.context()}.status;
    case 3: return Call{ts_take_along_axis, t(), t(), t(), a.axis(), a.context()}.status;
    case 4: return Call{ts_sort_keys, t(), t(), keys(), a.context()}.status;
    case 5: return Call{ts_sort_pairs, t(), t(), t(), t(), keys(), a.context()}.status;
    case 6: return Call{ts_segmented_sort, t(), t(), t(), t(), sort(), a.context()}.status;
    case 7: return Call{ts_topk, t(), a.number(9), maybe(), maybe(), t(), topk(), a.context()}.status;
    case 8: return Call{ts_kthvalue, t(), a.number(9), t(), t(), sort(), a.context()}.status;
    case 9: return Call{ts_filter_logits, t(), t(), sampling(), a.context()}.status;
    case 10: return Call{ts_sample, t(), maybe(), t(), sampling(), a.context()}.status;
    case 11: return Call{ts_searchsorted, t(), t(), t(), search(), a.context()}.status;
    case 12:
      return Call{ts_unique, t(), t(), maybe(), maybe(), maybe(), a.rarely() ? nullptr : &count, a.context()}
          .status;
    case 13: return Call{ts_group_by, t(), a.number(9), t(), t(), a.context()}.status;
    case 14: return Call{ts_scan, t(), t(), scan(), a.context()}.status;
    case 15: return Call{ts_diag, t(), t(), a.number(3), a.context()}.status;
    case 16: return Call{ts_diag_embed, t(), t(), a.number(3), a.context()}.status;
    case 17: return Call{ts_diagonal, t(), t(), a.number(3), a.axis(), a.axis(), a.context()}.status;
    case 18:
      return Call{ts_sample_with_logprobs,
                  t(),
                  maybe(),
                  a.number(3),
                  t(),
                  t(),
                  t(),
                  t(),
                  t(),
                  sampling(),
                  a.context()}
          .status;
    case 19: return Call{ts_penalize, t(), t(), t(), penalty(), a.context()}.status;
    case 20: return Call{ts_route_experts, t(), a.number(4), t(), t(), routing(), a.context()}.status;
    case 21:
      return Call{ts_group_by_padded, t(), a.number(9), a.number(4), t(), t(), maybe(), a.context()}.status;
    case 22: return Call{ts_kthvalues, t(), t(), t(), t(), sort(), a.context()}.status;
    case 23: return Call{ts_quantile, t(), a.real(0.3), t(), quantile(), a.context()}.status;
    case 24: return Call{ts_quantiles, t(), t(), t(), quantile(), a.context()}.status;
    case 25: return Call{ts_rank, t(), t(), rank(), a.context()}.status;
    case 26: return Call{ts_isin, t(), t(), t(), a.context()}.status;
    case 27: return Call{ts_unique_slices, t(), a.axis(), t(), maybe(), maybe(), &count, a.context()}.status;
    default: break;
  }
  std::vector<ts_tensor> columns;
  for (const ts_tensor* column : {t(), maybe(), maybe()}) {
    if (column != nullptr) columns.push_back(*column);
  }
  return Call{ts_lexsort_mixed,
              columns.data(),
              static_cast<std::int32_t>(columns.size()),
              static_cast<std::uint64_t>(a.number(2)),
              t(),
              sort(),
              a.context()}
      .status;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  Arguments arguments(data, size);
  arguments.check(call_any(arguments));
  return 0;
}
