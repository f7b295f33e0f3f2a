// A fixture that forces the methods of the CUDA and HIP back end, and watches which it takes. Kernels decide
// on fallbacks, so only the emulator can report them; on a GPU those tests still check the results.
#pragma once

#include <set>

#include "conformance/conformance.h"
#include "support/reference.h"

namespace test {

using Names = std::set<std::string>;

class GpuMethods : public Conformance {
 protected:
  // Forgets the events so far. Without a `method`, the back end chooses.
  void watch(const char* method = nullptr) {
    methods_ = fallbacks_ = kernels_ = {};
    context_.method = method;
    context_.explain_argument = this;
    context_.explain = [](void* argument, const ts_event* event) {
      auto& self = *static_cast<GpuMethods*>(argument);
      if (event->kind == TS_EVENT_METHOD)
        self.methods_.insert(std::string(event->primitive) + " " + event->name);
      if (event->kind == TS_EVENT_FALLBACK) self.fallbacks_.insert(event->name);
      if (event->kind == TS_EVENT_LAUNCH && event->groups > 0 && event->group_threads > 0)
        self.kernels_.insert(event->name);
    };
  }

  [[nodiscard]] testing::AssertionResult used(const std::string& primitive, const char* method) const {
    if (methods_.contains(primitive + " " + method)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << method << " is not among " << testing::PrintToString(methods_);
  }

  [[nodiscard]] testing::AssertionResult fell_back_to(const char* method) const {
    if (!is_emulated() || fallbacks_.contains(method)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << method << " is not among " << testing::PrintToString(fallbacks_);
  }

  Array drawn(const KeyType& type, const ts::Shape& shape, const char* name = "usual") {
    Array x(type.dtype, shape);
    draw_rows(x, type, -1, distribution(name));
    return x;
  }

  // The same at an address that vector loads can use.
  Array drawn_aligned(const KeyType& type, const ts::Shape& shape, const char* name) {
    Array x(type.dtype, shape, {}, 64);
    draw_rows(x, type, -1, distribution(name));
    return x;
  }

  // One row whose runs of eight elements are moved by `shift` once in every `period` runs. A sample takes
  // evenly spaced runs, so with one of the phases it sees only those.
  Array striped(std::int64_t length, int period, int phase, double shift) {
    Array x = drawn(kF32, {1, length});
    for (std::int64_t i = 0; i < length; ++i) {
      if (i / 8 % period == phase) x.set(i, kF32.from(kF32.value(x.get(i)) + shift));
    }
    return x;
  }

  // Places `first` to `k` of each row's descending order: all of them by topk, or the last by kthvalue.
  testing::AssertionResult selects_right(const KeyType& type, const Array& x, std::int64_t k,
                                         bool only_kth = false) {
    const std::int64_t rows = x.shape()[0];
    const std::int64_t length = x.shape()[1];
    const std::int64_t wanted = only_kth ? 1 : k;
    const ts::Shape shape = only_kth ? ts::Shape{rows} : ts::Shape{rows, k};
    std::vector<Array> arrays = {x, {type.dtype, shape}, {ts::i64, shape}};
    std::vector<Array> expected = arrays;
    const Row elements = x.elements();
    for (std::int64_t number = 0; number < rows; ++number) {
      const Row row(elements.begin() + number * length, elements.begin() + (number + 1) * length);
      const std::vector<std::int64_t> order = reference_argsort(type, row, {.descending = true});
      for (std::int64_t slot = 0; slot < wanted; ++slot) {
        expected[1].set(number * wanted + slot, row[order[k - wanted + slot]]);
        expected[2].set(number * wanted + slot, order[k - wanted + slot]);
      }
    }
    return computes(arrays, expected, false,
                    [&](const Views& views) {
                      only_kth ? ts::kthvalue(views[0], k, views[1], views[2], {.descending = true}, context_)
                               : ts::topk(views[0], k, views[1], views[2], {}, context_);
                    })
           << " (" << type.name << " " << rows << " x " << length << ", k " << k << ")";
  }

  // The other conformance tests hold the CPU to the reference.
  testing::AssertionResult matches_cpu(std::vector<Array> arrays,
                                       const std::function<void(const Views&, const ts::Context&)>& call) {
    std::vector<Array> expected = arrays;
    Views on_host;
    on_host.reserve(expected.size());
    for (Array& array : expected) on_host.push_back(array.place(ts::cpu));
    call(on_host, {});
    return computes(arrays, expected, false, [&](const Views& views) { call(views, context_); });
  }

  testing::AssertionResult samples_right(const Array& logits, const ts::SamplingOptions& options) {
    const ts::Shape batch = {logits.shape()[0]};
    Array uniform(ts::f32, batch);
    for (std::int64_t row = 0; row < batch[0]; ++row)
      uniform.set(row, kF32.from(std::uniform_real_distribution(0.0, 0.99)(random_)));
    return matches_cpu({logits, uniform, {ts::i64, batch}, {logits.dtype(), logits.shape()}},
                       [&](const Views& views, const ts::Context& context) {
                         ts::sample(views[0], views[1], views[2], options, context);
                         ts::filter_logits(views[0], views[3], options, context);
                       })
           << " (" << testing::PrintToString(logits.shape()) << ")";
  }

  Names methods_;
  Names fallbacks_;
  Names kernels_;
};

struct Forced {
  const char* method;
  std::vector<KeyType> types;
  std::vector<std::int64_t> lengths;
};

}  // namespace test
