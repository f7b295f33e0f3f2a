// The C ABI: turns descriptions into checked tensors, and exceptions into statuses.
#include <algorithm>
#include <vector>

#include "abi/aliases.h"
#include "abi/guard.h"
#include "backend/cpu/runtime/threads.h"
#include "backend/registry.h"
#include "core/error.h"
#include "ops/ops.h"

namespace ts {
namespace {

// A call's context, made after its tensors. While it lives, the call may be interrupted where that loses
// nothing.
class Scope {
 public:
  // Any tensor may be null. `in_place` is where the call may stop if a result is one of the inputs.
  Scope(const ts_context* given, std::span<Tensor* const> inputs,
        std::initializer_list<const Tensor*> results, cpu::StopPoint in_place)
      : context_(read_options("context", given, ts_context TS_CONTEXT_INIT)),
        interruption_(context_, overwrites(inputs, results) ? in_place : cpu::StopPoint::kAnywhere) {}
  Scope(const ts_context* given, std::initializer_list<Tensor*> inputs,
        std::initializer_list<const Tensor*> results, cpu::StopPoint in_place = cpu::StopPoint::kNowhere)
      : Scope(given, std::span(inputs), results, in_place) {}

  operator const ts_context&() const { return context_; }

 private:
  [[nodiscard]] bool overwrites(std::span<Tensor* const> inputs,
                                std::initializer_list<const Tensor*> results) const {
    bool any = false;
    for (Tensor* input : inputs) any |= input != nullptr && resolve_aliases(*input, results, context_);
    return any;
  }

  ts_context context_;
  cpu::Interruption interruption_;
};

// A sort only moves elements, so it loses none if it stops between rows.
constexpr cpu::StopPoint kBetweenRows = cpu::StopPoint::kNoRowHalfWritten;

ts_sort_options read(const ts_sort_options* options) {
  return read_options("options", options, ts_sort_options TS_SORT_OPTIONS_INIT);
}

ts_key_options read(const ts_key_options* options) {
  return read_options("options", options, ts_key_options TS_KEY_OPTIONS_INIT);
}

ts_scan_options read(const ts_scan_options* options) {
  return read_options("options", options, ts_scan_options TS_SCAN_OPTIONS_INIT);
}

ts_topk_options read(const ts_topk_options* options) {
  return read_options("options", options, ts_topk_options TS_TOPK_OPTIONS_INIT);
}

ts_sampling_options read(const ts_sampling_options* options) {
  return read_options("options", options, ts_sampling_options TS_SAMPLING_OPTIONS_INIT);
}

ts_search_options read(const ts_search_options* options) {
  return read_options("options", options, ts_search_options TS_SEARCH_OPTIONS_INIT);
}

Device& owner_of(ts_device device) { return open_backend(backend_of(canonical_device(device))).device; }

// Pinned host memory comes from the GPU's runtime, though the CPU works on it.
Device& allocator_of(ts_device device) {
  if (device.device_type == TS_DEVICE_CUDA_HOST) device.device_type = TS_DEVICE_CUDA;
  if (device.device_type == TS_DEVICE_ROCM_HOST) device.device_type = TS_DEVICE_ROCM;
  return owner_of(device);
}

void copy(ts_device device, void* to, const void* from, size_t bytes, Direction direction, void* stream) {
  if (bytes == 0) return;
  if (to == nullptr || from == nullptr) fail(TS_ERROR_VALUE, "an address is NULL but bytes is ", bytes);
  owner_of(device).copy(to, from, bytes, direction, {device.device_id, stream, 0});
}

}  // namespace
}  // namespace ts

using ts::guard;
using ts::kBetweenRows;
using ts::read;
using ts::Scope;
using ts::Tensor;

ts_status ts_sort(const ts_tensor* x, const ts_tensor* values, const ts_sort_options* options,
                  const ts_context* context) {
  return guard("sort", [&] {
    Tensor keys("x", x);
    Tensor out("out", values);
    ts::sort(keys, &out, nullptr, read(options), Scope(context, {&keys}, {&out}, kBetweenRows));
  });
}

ts_status ts_argsort(const ts_tensor* x, const ts_tensor* indices, const ts_sort_options* options,
                     const ts_context* context) {
  return guard("argsort", [&] {
    Tensor keys("x", x);
    Tensor out("out", indices);
    ts::sort(keys, nullptr, &out, read(options), Scope(context, {&keys}, {&out}));
  });
}

ts_status ts_sort_with_indices(const ts_tensor* x, const ts_tensor* values, const ts_tensor* indices,
                               const ts_sort_options* options, const ts_context* context) {
  return guard("sort_with_indices", [&] {
    Tensor keys("x", x);
    Tensor out_values("out.values", values);
    Tensor out_indices("out.indices", indices);
    ts::sort(keys, &out_values, &out_indices, read(options),
             Scope(context, {&keys}, {&out_values, &out_indices}));
  });
}

ts_status ts_take_along_axis(const ts_tensor* x, const ts_tensor* indices, const ts_tensor* out, int32_t axis,
                             const ts_context* context) {
  return guard("take_along_axis", [&] {
    Tensor source("x", x);
    Tensor positions("indices", indices);
    Tensor result("out", out);
    ts::take_along_axis(source, positions, result, axis, Scope(context, {&source, &positions}, {&result}));
  });
}

ts_status ts_sort_keys(const ts_tensor* keys, const ts_tensor* out, const ts_key_options* options,
                       const ts_context* context) {
  return guard("sort_keys", [&] {
    Tensor input("keys", keys);
    Tensor result("out", out);
    ts::sort_pairs(input, nullptr, result, nullptr, read(options),
                   Scope(context, {&input}, {&result}, kBetweenRows));
  });
}

ts_status ts_sort_pairs(const ts_tensor* keys, const ts_tensor* values, const ts_tensor* keys_out,
                        const ts_tensor* values_out, const ts_key_options* options,
                        const ts_context* context) {
  return guard("sort_pairs", [&] {
    Tensor input("keys", keys);
    Tensor payload("values", values);
    Tensor out_keys("out.keys", keys_out);
    Tensor out_values("out.values", values_out);
    ts::sort_pairs(input, &payload, out_keys, &out_values, read(options),
                   Scope(context, {&input, &payload}, {&out_keys, &out_values}, kBetweenRows));
  });
}

ts_status ts_segmented_sort(const ts_tensor* x, const ts_tensor* offsets, const ts_tensor* values,
                            const ts_tensor* indices, const ts_sort_options* options,
                            const ts_context* context) {
  return guard("segmented_sort", [&] {
    Tensor keys("x", x);
    Tensor bounds("offsets", offsets);
    Tensor out_values("out.values", values);
    Tensor out_indices("out.indices", indices);
    ts::segmented_sort(keys, bounds, out_values, out_indices, read(options),
                       Scope(context, {&keys, &bounds}, {&out_values, &out_indices}));
  });
}

ts_status ts_topk(const ts_tensor* x, int64_t k, const ts_tensor* lengths, const ts_tensor* values,
                  const ts_tensor* indices, const ts_topk_options* options, const ts_context* context) {
  return guard("topk", [&] {
    Tensor keys("x", x);
    ts::MaybeTensor counts("lengths", lengths);
    Tensor out_values("out.values", values);
    Tensor out_indices("out.indices", indices);
    ts::topk(keys, k, counts.get(), out_values, out_indices, read(options),
             Scope(context, {&keys, counts.get()}, {&out_values, &out_indices}));
  });
}

ts_status ts_kthvalue(const ts_tensor* x, int64_t k, const ts_tensor* values, const ts_tensor* indices,
                      const ts_sort_options* options, const ts_context* context) {
  return guard("kthvalue", [&] {
    Tensor keys("x", x);
    Tensor out_values("out.values", values);
    Tensor out_indices("out.indices", indices);
    ts::kthvalue(keys, k, out_values, out_indices, read(options),
                 Scope(context, {&keys}, {&out_values, &out_indices}));
  });
}

ts_status ts_filter_logits(const ts_tensor* logits, const ts_tensor* out, const ts_sampling_options* options,
                           const ts_context* context) {
  return guard("filter_logits", [&] {
    Tensor input("logits", logits);
    Tensor result("out", out);
    ts::filter_logits(input, result, read(options), Scope(context, {&input}, {&result}));
  });
}

ts_status ts_sample(const ts_tensor* logits, const ts_tensor* uniform, const ts_tensor* tokens,
                    const ts_sampling_options* options, const ts_context* context) {
  return guard("sample", [&] {
    Tensor input("logits", logits);
    Tensor shares("uniform", uniform);
    Tensor result("out", tokens);
    ts::sample(input, shares, result, read(options), Scope(context, {&input, &shares}, {&result}));
  });
}

ts_status ts_searchsorted(const ts_tensor* sorted, const ts_tensor* values, const ts_tensor* out,
                          const ts_search_options* options, const ts_context* context) {
  return guard("searchsorted", [&] {
    Tensor rows("sorted", sorted);
    Tensor sought("values", values);
    Tensor result("out", out);
    ts::searchsorted(rows, sought, result, read(options), Scope(context, {&rows, &sought}, {&result}));
  });
}

ts_status ts_unique(const ts_tensor* x, const ts_tensor* values, const ts_tensor* index,
                    const ts_tensor* inverse, const ts_tensor* counts, int64_t* count,
                    const ts_context* context) {
  return guard("unique", [&] {
    if (count == nullptr) ts::fail(TS_ERROR_VALUE, "count is NULL; pass where to store the number of values");
    Tensor input("x", x);
    Tensor out_values("values", values);
    ts::MaybeTensor out_index("index", index);
    ts::MaybeTensor out_inverse("inverse", inverse);
    ts::MaybeTensor out_counts("counts", counts);
    *count = ts::unique(
        input, out_values, out_index.get(), out_inverse.get(), out_counts.get(),
        Scope(context, {&input}, {&out_values, out_index.get(), out_inverse.get(), out_counts.get()}));
  });
}

ts_status ts_lexsort(const ts_tensor* keys, int32_t key_count, const ts_tensor* indices,
                     const ts_sort_options* options, const ts_context* context) {
  return guard("lexsort", [&] {
    if (key_count < 1) ts::fail(TS_ERROR_VALUE, "there are ", key_count, " keys; pass at least one");
    std::vector<std::string> names(key_count);
    std::vector<Tensor> columns;
    columns.reserve(key_count);
    std::vector<Tensor*> inputs;
    for (int i = 0; i < key_count; ++i) {
      names[i] = "keys[" + std::to_string(i) + "]";
      inputs.push_back(&columns.emplace_back(names[i].c_str(), keys == nullptr ? nullptr : keys + i));
    }
    Tensor result("out", indices);
    ts::lexsort(columns, result, read(options),
                Scope(context, inputs, {&result}, ts::cpu::StopPoint::kNowhere));
  });
}

ts_status ts_group_by(const ts_tensor* ids, int64_t num_groups, const ts_tensor* order,
                      const ts_tensor* offsets, const ts_context* context) {
  return guard("group_by", [&] {
    Tensor input("ids", ids);
    Tensor out_order("order", order);
    Tensor out_offsets("offsets", offsets);
    ts::group_by(input, num_groups, out_order, out_offsets,
                 Scope(context, {&input}, {&out_order, &out_offsets}));
  });
}

ts_status ts_scan(const ts_tensor* x, const ts_tensor* out, const ts_scan_options* options,
                  const ts_context* context) {
  return guard("scan", [&] {
    Tensor input("x", x);
    Tensor result("out", out);
    ts::scan(input, result, read(options), Scope(context, {&input}, {&result}));
  });
}

ts_status ts_diag(const ts_tensor* x, const ts_tensor* out, int64_t k, const ts_context* context) {
  return guard("diag", [&] {
    Tensor input("x", x);
    Tensor result("out", out);
    ts::diag(input, result, k, Scope(context, {&input}, {&result}));
  });
}

ts_status ts_diag_embed(const ts_tensor* x, const ts_tensor* out, int64_t k, const ts_context* context) {
  return guard("diag_embed", [&] {
    Tensor input("x", x);
    Tensor result("out", out);
    ts::diag_embed(input, result, k, Scope(context, {&input}, {&result}));
  });
}

ts_status ts_diagonal(const ts_tensor* x, const ts_tensor* out, int64_t k, int32_t axis1, int32_t axis2,
                      const ts_context* context) {
  return guard("diagonal", [&] {
    Tensor input("x", x);
    Tensor result("out", out);
    ts::diagonal(input, result, k, axis1, axis2, Scope(context, {&input}, {&result}));
  });
}

const char* ts_last_error() { return ts::prepare_thread_storage() ? ts::last_error : "out of host memory"; }

const char* ts_version() { return TS_VERSION; }

const char* ts_backend_name(int32_t index) {
  const auto known = ts::known_backends();
  return index >= 0 && index < std::ssize(known) ? known[index].name : nullptr;
}

ts_status ts_backend_describe(const char* name, const char** description) {
  return guard("backend_describe", [&] {
    if (name == nullptr) ts::fail(TS_ERROR_VALUE, "name is NULL; pass a back end's name");
    const std::string& text = ts::open_backend(ts::backend_named(name)).device.description();
    if (description != nullptr) *description = text.c_str();
  });
}

ts_status ts_set_num_threads(int32_t threads) {
  return guard("set_num_threads", [&] { ts::cpu::set_default_threads(threads); });
}

int32_t ts_get_num_threads() { return ts::cpu::default_threads(); }

ts_status ts_allocate(ts_device device, size_t bytes, void** memory) {
  return guard("allocate", [&] {
    if (memory == nullptr) ts::fail(TS_ERROR_VALUE, "memory is NULL; pass where to store the address");
    *memory =
        ts::allocator_of(device).allocate(std::max<size_t>(bytes, 1), device.device_type, device.device_id);
  });
}

ts_status ts_free(ts_device device, void* memory) {
  return guard("free", [&] { ts::allocator_of(device).free(memory, device.device_type, device.device_id); });
}

ts_status ts_upload(ts_device device, void* memory, const void* host, size_t bytes, void* stream) {
  return guard("upload", [&] { ts::copy(device, memory, host, bytes, ts::Direction::kToDevice, stream); });
}

ts_status ts_download(ts_device device, void* host, const void* memory, size_t bytes, void* stream) {
  return guard("download", [&] { ts::copy(device, host, memory, bytes, ts::Direction::kToHost, stream); });
}

ts_status ts_order_streams(ts_device device, void* earlier, void* later) {
  return guard("order_streams",
               [&] { ts::owner_of(device).order_streams(device.device_id, earlier, later); });
}

ts_status ts_wait(ts_device device, void* stream) {
  return guard("wait", [&] { ts::owner_of(device).wait({device.device_id, stream, 0}); });
}
