// What the operations take besides their tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "tensorsort/tensorsort.h"
#include "tensorsort/view.hpp"

namespace tensorsort {

enum class Nan : std::int32_t {
  largest = TS_NAN_LARGEST,  ///< Above +inf: last ascending, first descending.
  last = TS_NAN_LAST,        ///< Last in both directions.
  total = TS_NAN_TOTAL,      ///< IEEE 754 totalOrder, which also puts -0.0 before +0.0.
};

/// As an axis: the whole tensor in C order, as one row.
inline constexpr std::int32_t flatten = TS_AXIS_NONE;

enum class By : std::int32_t {
  value = TS_BY_VALUE,
  abs = TS_BY_ABS,  ///< By magnitude. A signed type's lowest value is the greatest.
};

struct SortOptions {
  std::int32_t axis = -1;
  bool descending = false;
  Nan nan = Nan::largest;
  By by = By::value;  ///< For the three sorts along an axis, and for kthvalue.
};

/// As an end bit: the width of the key's type.
inline constexpr std::int32_t all_bits = TS_ALL_BITS;

/// Keys are compared by bits [begin_bit, end_bit) of their ordered form.
struct KeyOptions {
  std::int32_t begin_bit = 0;
  std::int32_t end_bit = all_bits;
  bool descending = false;
  Nan nan = Nan::largest;
  /// One integer on the keys' device: only that many leading elements are sorted.
  std::optional<View> count = std::nullopt;
};

enum class ScanOp : std::int32_t { sum = TS_SCAN_SUM, min = TS_SCAN_MIN, max = TS_SCAN_MAX };

struct ScanOptions {
  std::int32_t axis = -1;
  ScanOp op = ScanOp::sum;
  bool exclusive = false;
};

struct DiagonalOptions {
  std::int64_t k = 0;
  std::int32_t axis1 = -2;
  std::int32_t axis2 = -1;
};

struct TopkOptions {
  std::int32_t axis = -1;
  bool largest = true;
  bool sorted = true;  ///< Otherwise the results are in index order.
  Nan nan = Nan::largest;
  /// One count for each row: only that many elements take part.
  std::optional<View> lengths = std::nullopt;
  /// Each row's first column that takes part. Indices still count from column 0.
  std::optional<View> starts = std::nullopt;
  By by = By::value;
  /// Bools that broadcast against `x`. False elements take no part.
  std::optional<View> mask = std::nullopt;
};

/// NumPy's methods. `linear` and `midpoint` interpolate, and the others pick an element.
enum class QuantileMethod : std::int32_t {
  linear = TS_QUANTILE_LINEAR,
  lower = TS_QUANTILE_LOWER,
  higher = TS_QUANTILE_HIGHER,
  nearest = TS_QUANTILE_NEAREST,
  midpoint = TS_QUANTILE_MIDPOINT,
  inverted_cdf = TS_QUANTILE_INVERTED_CDF,
};

struct QuantileOptions {
  std::vector<std::int32_t> axes = {};  ///< Those to reduce; all if it is empty.
  QuantileMethod method = QuantileMethod::linear;
  bool omit_nans = false;  ///< Otherwise a row with a NaN gives NaN.
  bool keepdims = false;   ///< Whether the reduced axes stay in the result, with a size of 1.
};

/// What equal elements get, as in SciPy's `rankdata`.
enum class Ties : std::int32_t {
  average = TS_RANK_AVERAGE,
  min = TS_RANK_MIN,
  max = TS_RANK_MAX,
  dense = TS_RANK_DENSE,
  ordinal = TS_RANK_ORDINAL,
};

struct RankOptions {
  std::int32_t axis = -1;
  Ties method = Ties::average;
  bool descending = false;
  Nan nan = Nan::largest;
};

/// A scalar for all rows, or a tensor that broadcasts against the rows.
template <class Scalar>
struct PerRow {
  PerRow(Scalar value) : scalar(value) {}
  template <class Void>
  PerRow(const BasicView<Void>& values) : rows(values) {}

  Scalar scalar = 0;
  std::optional<View> rows;
};

/// The filters apply in this order.
struct SamplingOptions {
  PerRow<double> temperature = 1.0;  ///< 0 keeps only the first maximum.
  PerRow<std::int64_t> top_k = 0;    ///< 0 and -1 are off.
  PerRow<double> top_p = 1.0;
  PerRow<double> min_p = 0.0;
  /// A grammar's int32 bitmask, with a bit set for each token that may be drawn. It applies first.
  std::optional<View> allowed = std::nullopt;
  std::int32_t n = 0;  ///< Draws from each row, along one more axis; 0 for one draw, and no such axis.
  /// With `step`, it stands for the uniform numbers. A tensor has exactly one for each row, or else is 0-d.
  std::optional<PerRow<std::uint64_t>> seed = std::nullopt;
  PerRow<std::int64_t> step = 0;
};

/// The first three have the shape of the draws, and the last two are [..., top].
struct LogprobResults {
  MutableView tokens;
  MutableView logprobs;  ///< float32, as is `top_logprobs`.
  MutableView ranks;     ///< From 1.
  MutableView top_tokens;
  MutableView top_logprobs;
};

struct PenaltyOptions {
  PerRow<double> repetition = 1.0;  ///< Divides a positive logit, and multiplies any other.
  PerRow<double> presence = 0.0;    ///< Is then subtracted once.
  PerRow<double> frequency = 0.0;   ///< Is subtracted for each time that the token was seen.
};

enum class Score : std::int32_t { softmax = TS_SCORE_SOFTMAX, sigmoid = TS_SCORE_SIGMOID };
enum class GroupScore : std::int32_t { top2 = TS_GROUP_SCORE_TOP2, max = TS_GROUP_SCORE_MAX };

/// ts_routing_options describes each field.
struct RoutingOptions {
  Score score = Score::softmax;
  std::optional<View> bias = std::nullopt;
  std::int32_t groups = 1;
  std::int32_t top_groups = 1;
  GroupScore group_score = GroupScore::top2;
  bool renormalize = true;
  double scale = 1.0;
};

enum class Side : std::int32_t { left = TS_SIDE_LEFT, right = TS_SIDE_RIGHT };

struct SearchOptions {
  Side side = Side::left;
  bool descending = false;  ///< This and `nan` are those of the sort that made the array.
  Nan nan = Nan::largest;
};

/// `values`, `index` and `counts` have one axis, with room for every distinct element.
struct UniqueResults {
  MutableView values;
  std::optional<MutableView> index = std::nullopt;    ///< Where each value first occurs.
  std::optional<MutableView> inverse = std::nullopt;  ///< Each element's value, in the input's shape.
  std::optional<MutableView> counts = std::nullopt;
};

/// The same for slices. `inverse` has one element for each slice.
struct UniqueSlicesResults {
  MutableView index;
  std::optional<MutableView> inverse = std::nullopt;
  std::optional<MutableView> counts = std::nullopt;
};

/// Where and with what an operation runs; ts_context describes each field.
struct Context {
  const char* backend = nullptr;
  void* stream = nullptr;
  void* workspace = nullptr;
  std::size_t workspace_bytes = 0;
  std::size_t* workspace_query = nullptr;
  std::int32_t threads = 0;
  std::optional<bool> check = std::nullopt;  ///< TS_CHECK_ALL, TS_CHECK_NEVER, or if empty TS_CHECK_DEFAULT.
  void* status = nullptr;
  std::int32_t (*should_stop)(void* argument) = nullptr;
  void* should_stop_argument = nullptr;
  void (*explain)(void* argument, const ts_event* event) = nullptr;
  void* explain_argument = nullptr;
  const char* method = nullptr;
  void* (*allocate_workspace)(void* argument, std::size_t bytes) = nullptr;
  void* allocate_workspace_argument = nullptr;
  std::int64_t prepare_from = 0;
};

}  // namespace tensorsort
