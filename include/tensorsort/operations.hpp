// The operations on views, which write to the caller's memory.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tensorsort/options.hpp"

namespace tensorsort {

namespace detail {

inline void throw_if_failed(ts_status status) {
  if (status != TS_OK) throw Error(status, ts_last_error());
}

inline ts_sort_options to_c(const SortOptions& options) {
  return {sizeof(ts_sort_options), options.axis, options.descending, static_cast<std::int32_t>(options.nan),
          static_cast<std::int32_t>(options.by)};
}

inline ts_scan_options to_c(const ScanOptions& options) {
  return {sizeof(ts_scan_options), options.axis, static_cast<std::int32_t>(options.op), options.exclusive, 0};
}

inline ts_context to_c(const Context& context) {
  const std::int32_t check = !context.check   ? TS_CHECK_DEFAULT
                             : *context.check ? TS_CHECK_ALL
                                              : TS_CHECK_NEVER;
  return {sizeof(ts_context),
          context.backend,
          context.stream,
          context.workspace,
          context.workspace_bytes,
          context.workspace_query,
          context.threads,
          check,
          context.status,
          context.should_stop,
          context.should_stop_argument,
          context.explain,
          context.explain_argument,
          context.method,
          context.allocate_workspace,
          context.allocate_workspace_argument,
          context.prepare_from};
}

// Temporaries live to the end of the calling expression, so their addresses may go to the C ABI.
template <class T>
const T* address(const T& temporary) {
  return &temporary;
}

// The descriptor of a view that may be absent.
struct Optional {
  template <class Void>
  explicit Optional(const std::optional<BasicView<Void>>& view) {
    if (view) tensor = view->descriptor();
  }
  [[nodiscard]] const ts_tensor* get() const { return tensor ? &*tensor : nullptr; }
  std::optional<ts_tensor> tensor;
};

template <class Call>
void with_c(const KeyOptions& options, Call call) {
  throw_if_failed(call({sizeof(ts_key_options), options.begin_bit, options.end_bit, options.descending,
                        static_cast<std::int32_t>(options.nan), Optional(options.count).get()}));
}

template <class Call>
void with_c(const SamplingOptions& options, Call call) {
  const PerRow<std::uint64_t> seed = options.seed.value_or(0);
  throw_if_failed(call({sizeof(ts_sampling_options), options.temperature.scalar, options.top_k.scalar,
                        options.top_p.scalar, options.min_p.scalar, Optional(options.temperature.rows).get(),
                        Optional(options.top_k.rows).get(), Optional(options.top_p.rows).get(),
                        Optional(options.min_p.rows).get(), Optional(options.allowed).get(), options.n,
                        options.seed.has_value(), seed.scalar, options.step.scalar, Optional(seed.rows).get(),
                        Optional(options.step.rows).get()}));
}

inline void call_topk(const View& x, std::int64_t k, const ts_tensor* values, const MutableView& indices,
                      const TopkOptions& options, const Context& context) {
  const Optional starts(options.starts);
  const Optional mask(options.mask);
  const ts_topk_options c_options = {sizeof c_options,
                                     options.axis,
                                     options.largest,
                                     options.sorted,
                                     static_cast<std::int32_t>(options.nan),
                                     starts.get(),
                                     mask.get(),
                                     static_cast<std::int32_t>(options.by),
                                     0};
  throw_if_failed(ts_topk(address(x.descriptor()), k, Optional(options.lengths).get(), values,
                          address(indices.descriptor()), &c_options, address(to_c(context))));
}

}  // namespace detail

/// Sorts `x` along an axis into `values`, which may be `x` itself. Ties keep their input order.
inline void sort(const View& x, const MutableView& values, const SortOptions& options = {},
                 const Context& context = {}) {
  using namespace detail;
  throw_if_failed(ts_sort(address(x.descriptor()), address(values.descriptor()), address(to_c(options)),
                          address(to_c(context))));
}

/// Writes the positions that sort `x` into `indices`: int64, int32 or uint32.
inline void argsort(const View& x, const MutableView& indices, const SortOptions& options = {},
                    const Context& context = {}) {
  using namespace detail;
  throw_if_failed(ts_argsort(address(x.descriptor()), address(indices.descriptor()), address(to_c(options)),
                             address(to_c(context))));
}

/// sort and argsort in one pass.
inline void sort_with_indices(const View& x, const MutableView& values, const MutableView& indices,
                              const SortOptions& options = {}, const Context& context = {}) {
  using namespace detail;
  throw_if_failed(ts_sort_with_indices(address(x.descriptor()), address(values.descriptor()),
                                       address(indices.descriptor()), address(to_c(options)),
                                       address(to_c(context))));
}

/// Picks elements of `x` along an axis. The other axes broadcast; negative indices count from the end.
inline void take_along_axis(const View& x, const View& indices, const MutableView& out,
                            std::int32_t axis = -1, const Context& context = {}) {
  using namespace detail;
  throw_if_failed(ts_take_along_axis(address(x.descriptor()), address(indices.descriptor()),
                                     address(out.descriptor()), axis, address(to_c(context))));
}

/// Sorts a whole tensor in C order, as one sequence. `out` has as many elements, and may be `keys` itself.
inline void sort_keys(const View& keys, const MutableView& out, const KeyOptions& options = {},
                      const Context& context = {}) {
  using namespace detail;
  with_c(options, [&](const ts_key_options& c_options) {
    return ts_sort_keys(address(keys.descriptor()), address(out.descriptor()), &c_options,
                        address(to_c(context)));
  });
}

/// sort_keys, with a value of 1, 2, 4, 8 or 16 bytes that moves with each key.
inline void sort_pairs(const View& keys, const View& values, const MutableView& keys_out,
                       const MutableView& values_out, const KeyOptions& options = {},
                       const Context& context = {}) {
  using namespace detail;
  with_c(options, [&](const ts_key_options& c_options) {
    return ts_sort_pairs(address(keys.descriptor()), address(values.descriptor()),
                         address(keys_out.descriptor()), address(values_out.descriptor()), &c_options,
                         address(to_c(context)));
  });
}

/// Sorts each x[offsets[i]:offsets[i + 1]], and copies the rest. `indices` count from the start of `x`.
inline void segmented_sort(const View& x, const View& offsets, const MutableView& values,
                           const MutableView& indices, const SortOptions& options = {},
                           const Context& context = {}) {
  using namespace detail;
  throw_if_failed(ts_segmented_sort(address(x.descriptor()), address(offsets.descriptor()),
                                    address(values.descriptor()), address(indices.descriptor()),
                                    address(to_c(options)), address(to_c(context))));
}

/// The first k of a stable sort along an axis. The results have k on that axis.
inline void topk(const View& x, std::int64_t k, const MutableView& values, const MutableView& indices,
                 const TopkOptions& options = {}, const Context& context = {}) {
  detail::call_topk(x, k, detail::address(values.descriptor()), indices, options, context);
}

/// The same without the values.
inline void topk_indices(const View& x, std::int64_t k, const MutableView& indices,
                         const TopkOptions& options = {}, const Context& context = {}) {
  detail::call_topk(x, k, nullptr, indices, options, context);
}

/// Element k, from 1, of a stable sort along an axis. The results have the other axes.
inline void kthvalue(const View& x, std::int64_t k, const MutableView& values, const MutableView& indices,
                     const SortOptions& options = {}, const Context& context = {}) {
  using namespace detail;
  throw_if_failed(ts_kthvalue(address(x.descriptor()), k, address(values.descriptor()),
                              address(indices.descriptor()), address(to_c(options)), address(to_c(context))));
}

/// Copies logits[..., tokens], with the dropped ones as -inf. `out` may be `logits` itself.
inline void filter_logits(const View& logits, const MutableView& out, const SamplingOptions& options = {},
                          const Context& context = {}) {
  using namespace detail;
  with_c(options, [&](const ts_sampling_options& c_options) {
    return ts_filter_logits(address(logits.descriptor()), address(out.descriptor()), &c_options,
                            address(to_c(context)));
  });
}

/// Draws tokens[...] from the filtered logits[..., tokens], by uniform[...] in [0, 1).
inline void sample(const View& logits, const View& uniform, const MutableView& tokens,
                   const SamplingOptions& options = {}, const Context& context = {}) {
  using namespace detail;
  with_c(options, [&](const ts_sampling_options& c_options) {
    return ts_sample(address(logits.descriptor()), address(uniform.descriptor()),
                     address(tokens.descriptor()), &c_options, address(to_c(context)));
  });
}

/// The same, by the seed in `options`.
inline void sample_seeded(const View& logits, const MutableView& tokens, const SamplingOptions& options,
                          const Context& context = {}) {
  using namespace detail;
  with_c(options, [&](const ts_sampling_options& c_options) {
    return ts_sample(address(logits.descriptor()), nullptr, address(tokens.descriptor()), &c_options,
                     address(to_c(context)));
  });
}

/// Draws by `uniform`, or else by the seed in `options`. Also gives the log-softmax of the logits as given,
/// at the tokens and at the likeliest `top` of each row.
inline void sample_with_logprobs(const View& logits, const std::optional<View>& uniform, std::int64_t top,
                                 const LogprobResults& results, const SamplingOptions& options = {},
                                 const Context& context = {}) {
  using namespace detail;
  with_c(options, [&](const ts_sampling_options& c_options) {
    return ts_sample_with_logprobs(
        address(logits.descriptor()), Optional(uniform).get(), top, address(results.tokens.descriptor()),
        address(results.logprobs.descriptor()), address(results.ranks.descriptor()),
        address(results.top_tokens.descriptor()), address(results.top_logprobs.descriptor()), &c_options,
        address(to_c(context)));
  });
}

/// Lowers the logits of the tokens in history[..., length], which is padded with -1. `out` may be `logits`.
inline void penalize(const View& logits, const View& history, const MutableView& out,
                     const PenaltyOptions& options = {}, const Context& context = {}) {
  using namespace detail;
  const Optional rows[] = {Optional(options.repetition.rows), Optional(options.presence.rows),
                           Optional(options.frequency.rows)};
  const ts_penalty_options c_options = {sizeof c_options,
                                        options.repetition.scalar,
                                        options.presence.scalar,
                                        options.frequency.scalar,
                                        rows[0].get(),
                                        rows[1].get(),
                                        rows[2].get()};
  throw_if_failed(ts_penalize(address(logits.descriptor()), address(history.descriptor()),
                              address(out.descriptor()), &c_options, address(to_c(context))));
}

/// Chooses experts[..., k], best first, from logits[..., experts], and gives their float32 weights[..., k].
inline void route_experts(const View& logits, std::int64_t k, const MutableView& weights,
                          const MutableView& experts, const RoutingOptions& options = {},
                          const Context& context = {}) {
  using namespace detail;
  const Optional bias(options.bias);
  const ts_routing_options c_options = {sizeof c_options,
                                        static_cast<std::int32_t>(options.score),
                                        options.groups,
                                        options.top_groups,
                                        static_cast<std::int32_t>(options.group_score),
                                        options.renormalize,
                                        0,
                                        options.scale,
                                        bias.get()};
  throw_if_failed(ts_route_experts(address(logits.descriptor()), k, address(weights.descriptor()),
                                   address(experts.descriptor()), &c_options, address(to_c(context))));
}

/// Where each of values[..., m] would go in sorted[..., n]. Different types are compared exactly.
inline void searchsorted(const View& sorted, const View& values, const MutableView& out,
                         const SearchOptions& options = {}, const Context& context = {}) {
  using namespace detail;
  const ts_search_options c_options = {sizeof c_options, static_cast<std::int32_t>(options.side),
                                       options.descending, static_cast<std::int32_t>(options.nan), 0};
  throw_if_failed(ts_searchsorted(address(sorted.descriptor()), address(values.descriptor()),
                                  address(out.descriptor()), &c_options, address(to_c(context))));
}

/// Writes the distinct elements of `x`, ascending, and returns their number. It waits for the device.
inline std::int64_t unique(const View& x, const UniqueResults& results, const Context& context = {}) {
  using namespace detail;
  std::int64_t count = 0;
  throw_if_failed(ts_unique(address(x.descriptor()), address(results.values.descriptor()),
                            Optional(results.index).get(), Optional(results.inverse).get(),
                            Optional(results.counts).get(), &count, address(to_c(context))));
  return count;
}

/// The same for the slices along an axis, in lexicographic order. take_along_axis gives them from `index`.
inline std::int64_t unique_slices(const View& x, std::int32_t axis, const UniqueSlicesResults& results,
                                  const Context& context = {}) {
  using namespace detail;
  std::int64_t count = 0;
  throw_if_failed(ts_unique_slices(address(x.descriptor()), axis, address(results.index.descriptor()),
                                   Optional(results.inverse).get(), Optional(results.counts).get(), &count,
                                   address(to_c(context))));
  return count;
}

/// The stable order by several tensors of one shape. The last one leads. Key i goes against the options'
/// direction if bit i of `reversed` is set.
inline void lexsort_mixed(const std::vector<View>& keys, std::uint64_t reversed, const MutableView& indices,
                          const SortOptions& options = {}, const Context& context = {}) {
  using namespace detail;
  std::vector<ts_tensor> tensors;
  tensors.reserve(keys.size());
  for (const View& key : keys) tensors.push_back(key.descriptor());
  throw_if_failed(ts_lexsort_mixed(tensors.data(), static_cast<std::int32_t>(tensors.size()), reversed,
                                   address(indices.descriptor()), address(to_c(options)),
                                   address(to_c(context))));
}

/// The same with one direction for all keys.
inline void lexsort(const std::vector<View>& keys, const MutableView& indices,
                    const SortOptions& options = {}, const Context& context = {}) {
  lexsort_mixed(keys, 0, indices, options, context);
}

/// The positions in the flattened `ids` that hold g are order[offsets[g]:offsets[g + 1]].
inline void group_by(const View& ids, std::int64_t num_groups, const MutableView& order,
                     const MutableView& offsets, const Context& context = {}) {
  using namespace detail;
  throw_if_failed(ts_group_by(address(ids.descriptor()), num_groups, address(order.descriptor()),
                              address(offsets.descriptor()), address(to_c(context))));
}

/// The same, where each group starts at a multiple of `pad_to`. ts_group_by_padded gives the length of
/// `order`. `inverse` gets each id's slot, and may be std::nullopt.
inline void group_by_padded(const View& ids, std::int64_t num_groups, std::int64_t pad_to,
                            const MutableView& order, const MutableView& offsets,
                            const std::optional<MutableView>& inverse = std::nullopt,
                            const Context& context = {}) {
  using namespace detail;
  throw_if_failed(ts_group_by_padded(address(ids.descriptor()), num_groups, pad_to,
                                     address(order.descriptor()), address(offsets.descriptor()),
                                     Optional(inverse).get(), address(to_c(context))));
}

/// Running sums, minima or maxima along an axis, in the type of `out`, which may be `x` itself.
inline void scan(const View& x, const MutableView& out, const ScanOptions& options = {},
                 const Context& context = {}) {
  using namespace detail;
  throw_if_failed(ts_scan(address(x.descriptor()), address(out.descriptor()), address(to_c(options)),
                          address(to_c(context))));
}

/// diag_embed for a vector, and diagonal for a matrix.
inline void diag(const View& x, const MutableView& out, std::int64_t k = 0, const Context& context = {}) {
  using namespace detail;
  throw_if_failed(ts_diag(address(x.descriptor()), address(out.descriptor()), k, address(to_c(context))));
}

/// Puts x[..., n] on diagonal `k` of out[..., n + |k|, n + |k|], and zeros elsewhere.
inline void diag_embed(const View& x, const MutableView& out, std::int64_t k = 0,
                       const Context& context = {}) {
  using namespace detail;
  throw_if_failed(
      ts_diag_embed(address(x.descriptor()), address(out.descriptor()), k, address(to_c(context))));
}

/// Copies the diagonal of two axes. `out` has the other axes, and then the diagonal.
inline void diagonal(const View& x, const MutableView& out, const DiagonalOptions& options = {},
                     const Context& context = {}) {
  using namespace detail;
  throw_if_failed(ts_diagonal(address(x.descriptor()), address(out.descriptor()), options.k, options.axis1,
                              options.axis2, address(to_c(context))));
}

}  // namespace tensorsort
