// Quantiles, ranks and membership on views, which write to the caller's memory.
#pragma once

#include <string>

#include "tensorsort/operations.hpp"

namespace tensorsort {

namespace detail {

inline ts_quantile_options to_c(const QuantileOptions& options, const View& x) {
  const std::int32_t rank = x.descriptor().ndim;
  std::uint64_t axes = 0;
  for (const std::int32_t axis : options.axes) {
    const auto refuse = [&](ts_status status, const std::string& reason) {
      throw Error(status, "quantile: axes holds " + std::to_string(axis) + reason);
    };
    if (axis < -rank || axis >= rank) refuse(TS_ERROR_INDEX, " but x has " + std::to_string(rank) + " axes");
    const std::uint64_t bit = std::uint64_t{1} << (axis < 0 ? -1 - axis : rank - 1 - axis) % 64;
    if ((axes & bit) != 0) refuse(TS_ERROR_VALUE, " twice");
    axes |= bit;
  }
  return {sizeof(ts_quantile_options),
          TS_AXIS_NONE,
          static_cast<std::int32_t>(options.method),
          options.omit_nans ? TS_NAN_OMIT : TS_NAN_PROPAGATE,
          options.keepdims,
          axes};
}

}  // namespace detail

/// Quantile `q`, from 0 to 1. `out` has the axes that are not reduced, and any float type; or, for a method
/// that picks an element, the type of `x`.
inline void quantile(const View& x, double q, const MutableView& out, const QuantileOptions& options = {},
                     const Context& context = {}) {
  using namespace detail;
  throw_if_failed(ts_quantile(address(x.descriptor()), q, address(out.descriptor()),
                              address(to_c(options, x)), address(to_c(context))));
}

/// The same for each of `q`, which holds float32 or float64, and whose axes come first in `out`.
inline void quantile(const View& x, const View& q, const MutableView& out,
                     const QuantileOptions& options = {}, const Context& context = {}) {
  using namespace detail;
  throw_if_failed(ts_quantiles(address(x.descriptor()), address(q.descriptor()), address(out.descriptor()),
                               address(to_c(options, x)), address(to_c(context))));
}

/// Quantile 0.5.
inline void median(const View& x, const MutableView& out, const QuantileOptions& options = {},
                   const Context& context = {}) {
  quantile(x, 0.5, out, options, context);
}

/// kthvalue for each of the integers k[m]. Results have the shape of `x`, with m on the axis.
inline void kthvalue(const View& x, const View& k, const MutableView& values, const MutableView& indices,
                     const SortOptions& options = {}, const Context& context = {}) {
  using namespace detail;
  throw_if_failed(ts_kthvalues(address(x.descriptor()), address(k.descriptor()), address(values.descriptor()),
                               address(indices.descriptor()), address(to_c(options)),
                               address(to_c(context))));
}

/// Each element's place in its row's order, from 1: float64 or float32 for Ties::average, else int64 or
/// int32.
inline void rank(const View& x, const MutableView& out, const RankOptions& options = {},
                 const Context& context = {}) {
  using namespace detail;
  const ts_rank_options c_options = {sizeof c_options, options.axis,
                                     static_cast<std::int32_t>(options.method), options.descending,
                                     static_cast<std::int32_t>(options.nan)};
  throw_if_failed(
      ts_rank(address(x.descriptor()), address(out.descriptor()), &c_options, address(to_c(context))));
}

/// Whether each element equals one of `values`, which may have any shape and key type. `out` holds bools.
inline void isin(const View& x, const View& values, const MutableView& out, const Context& context = {}) {
  using namespace detail;
  throw_if_failed(ts_isin(address(x.descriptor()), address(values.descriptor()), address(out.descriptor()),
                          address(to_c(context))));
}

}  // namespace tensorsort
