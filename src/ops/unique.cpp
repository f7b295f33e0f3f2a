// unique, of elements or of slices: a sort, and then run-length encoding.
#include "core/dtype.h"
#include "core/error.h"
#include "ops/operation.h"
#include "ops/slice_labels.h"

namespace ts {
namespace {

enum Result { kValues, kIndex, kInverse, kCounts };
// As the option "size": the results are as long as there are distinct elements.
constexpr i64 kAnySize = INT32_MIN;

// Slices have no result for their values, which take_along_axis gives from their index.
template <bool kOfSlices>
Tensor* result_of(Arguments& arguments, Result result) {
  return kOfSlices && result == kValues ? nullptr : arguments.optional_result(result - (kOfSlices ? 1 : 0));
}

i64 most_distinct(const Tensor& x, const SizeArithmetic& sizes) {
  return x.item_bytes <= 2 ? sizes.min(x.count, i64{1} << x.dtype.bits) : x.count;
}

i64 count_slices(Arguments& arguments) {
  const Rows rows(arguments);
  if (rows.x.rank == 0) fail(TS_ERROR_VALUE, "x has shape []; it must have at least 1 axis");
  if (rows.flatten) fail(TS_ERROR_VALUE, "axis is None; name the axis that numbers the slices");
  if (rows.length > INT32_MAX)
    fail(TS_ERROR_VALUE, "the axis has ", rows.length, " slices; the limit is ", INT32_MAX);
  return rows.length;
}

template <bool kOfSlices>
void declare(Arguments& arguments) {
  const Tensor& x = arguments.input(0);
  const SizeArithmetic& sizes = arguments.sizes();
  const i64 size = arguments.integer("size");
  if (size < 0 && size != kAnySize && sizes.is_known(size))
    fail(TS_ERROR_VALUE, "size is ", size, "; it must be 0 or more");
  const i64 items = kOfSlices ? count_slices(arguments) : x.count;
  const i64 most = kOfSlices ? items : most_distinct(x, sizes);
  const bool is_wanted[] = {!kOfSlices, kOfSlices || arguments.flag("return_index"),
                            arguments.flag("return_inverse"), arguments.flag("return_counts")};
  for (const Result result : {kValues, kIndex, kInverse, kCounts}) {
    const Tensor* given = result_of<kOfSlices>(arguments, result);
    if (!is_wanted[result] && given != nullptr)
      fail(TS_ERROR_VALUE, given->name, " is given but not asked for");
    if (!is_wanted[result]) continue;
    if (result != kInverse && given != nullptr) require_one_axis(*given);
    const i64 length = size != kAnySize ? size : given != nullptr ? given->count : most;
    const Shape shape = result != kInverse ? Shape{length} : kOfSlices ? Shape{items} : Shape(x.sizes());
    const int number = result - (kOfSlices ? 1 : 0);
    result == kValues ? arguments.declare_values(number, shape)
                      : arguments.declare_indices(number, shape, sizes.add(items, 1));
    if (result != kInverse && size == kAnySize) arguments.declare_upper_bound(number);
  }
}

// Counts the runs that start in each tile, and sums those up.
Runs count_runs(Steps& steps, const KeyCodec<u64>& codec, const Tensor& sorted) {
  Runs runs = {};
  runs.codec = codec;
  runs.key_bytes = sorted.item_bytes;
  runs.sorted = sorted.data;
  runs.length = sorted.count;
  const Tensor by_tile = steps.scratch(kInt64, sorted, runs.tiles() + 1);
  runs.by_tile = reinterpret_cast<i64*>(by_tile.data);
  steps.run(&Primitives::count_runs, runs);
  if (runs.tiles() == 1) return runs;
  const ScanRule sum = make_scan_rule(kInt64, kInt64, TS_SCAN_SUM);
  steps.run(&Primitives::scan_workspace, &Primitives::scan,
            Scan{sum, false, by_tile.data, by_tile.data, 1, by_tile.count, {{1, 1}}, {}});
  return runs;
}

// Sorting the run numbers by where their elements came from is quicker than scattering them there.
void put_in_input_order(Steps& steps, const Tensor& order, const Tensor& numbers, const Tensor& inverse) {
  const FieldCodec<u64> field = field_of(unsigned_order(order), 0, index_bits(order.count));
  Tensor line = inverse;
  if (line.flatten()) return steps.sort_pairs(field, order, numbers, line);
  steps.sort_pairs(field, order, numbers, numbers);
  steps.copy(inverse, reshaped(numbers, inverse));
}

// Fills a result of a fixed size from its first `count` elements. The rest repeat the first, or are zeros.
void cut_or_pad(Steps& steps, const Tensor& result, const Tensor& found, i64 count, bool repeats_first) {
  const i64 kept = lesser(count, result.count);
  if (kept > 0) steps.copy(result.slice(0, 0, kept), found.slice(0, 0, kept));
  if (kept == result.count) return;
  const Tensor rest = result.slice(0, kept, result.count - kept);
  repeats_first ? steps.copy(rest, found.slice(0, 0, 1)) : steps.fill_with_zeros(rest);
}

template <bool kOfSlices>
void run(Arguments& arguments, Call& call) {
  Tensor& x = arguments.input(0);
  Tensor* const distinct = result_of<kOfSlices>(arguments, kValues);
  Tensor* const index = result_of<kOfSlices>(arguments, kIndex);
  Tensor* const inverse = result_of<kOfSlices>(arguments, kInverse);
  Tensor* const counts = result_of<kOfSlices>(arguments, kCounts);
  const bool has_fixed_size = arguments.integer("size") != kAnySize;
  call.device().require_waiting(call.queue().device);
  // Otherwise only the part of a result that is written is staged, once the count is known.
  has_fixed_size ? call.bind(arguments) : call.bind_input(x);
  if (!has_fixed_size && inverse != nullptr) call.bind_result(*inverse);
  const i64 items = kOfSlices ? count_slices(arguments) : x.count;
  const i64 most = kOfSlices ? items : most_distinct(x, arguments.sizes());
  const bool needs_order = index != nullptr || inverse != nullptr;
  const bool needs_starts = index != nullptr || counts != nullptr;
  // Where no step needs the count, the device is not left idle for it.
  const bool waits_last = !x.on_host() && !needs_starts && !has_fixed_size && distinct->count >= most;

  compose(call, [&](Steps& steps) {
    if (items == 0) {
      for (const Tensor& result : arguments.results()) {
        if (has_fixed_size) steps.fill_with_zeros(result);
      }
      return;
    }
    const Tensor line = kOfSlices ? slice_labels(steps, x, Rows(arguments).axis) : steps.flattened(x);
    const auto scratch_if = [&](bool is_needed, ts_dtype dtype, i64 length) {
      return steps.scratch(dtype, line, is_needed ? length : 0);
    };
    const KeyCodec<u64> codec = make_codec(x.name, line.dtype, false, TS_NAN_LARGEST);
    const Tensor sorted = steps.scratch(line.dtype, line);
    const Tensor order =
        scratch_if(needs_order, index != nullptr ? index->dtype : position_dtype(items), items);
    steps.sort(codec, line, &sorted, needs_order ? &order : nullptr);
    Runs runs = count_runs(steps, codec, sorted);
    const auto fetch_count = [&] {
      return steps.has_data() ? call.device().fetch({8, true}, runs.by_tile, runs.tiles(), call.queue())
                              : most;
    };
    const i64 count = waits_last ? most : fetch_count();

    // Where the `count` elements of a result are written.
    const auto destination = [&](Tensor& result) {
      if (has_fixed_size) return steps.scratch(result.dtype, line, count);
      if (!steps.has_data()) return result.slice(0, 0, lesser(count, result.count));
      Tensor written = result.slice(0, 0, count);
      call.bind_result(written);
      return written;
    };
    for (const Tensor* result : {distinct, index, counts}) {
      if (result != nullptr && steps.has_data() && !has_fixed_size && result->count < count) {
        fail(TS_ERROR_VALUE, result->name, " has room for ", result->count, " elements; x has ", count,
             " distinct ones");
      }
    }

    const Tensor values = kOfSlices ? steps.scratch(line.dtype, line, count) : destination(*distinct);
    const Tensor starts = scratch_if(needs_starts, position_dtype(items), count + 1);
    const Tensor numbers =
        scratch_if(inverse != nullptr, inverse != nullptr ? inverse->dtype : kInt64, items);
    runs.values = values.data;
    runs.values_step = values.strides[0];
    runs.starts = needs_starts ? starts.data : nullptr;
    runs.start_bytes = starts.item_bytes;
    runs.numbers = inverse != nullptr ? numbers.data : nullptr;
    runs.number_bytes = numbers.item_bytes;
    steps.run(&Primitives::collect_runs, runs);
    if (has_fixed_size && !kOfSlices) cut_or_pad(steps, *distinct, values, count, true);
    if (index != nullptr) {
      const Tensor firsts = destination(*index);
      steps.gather(order, starts.slice(0, 0, count), firsts);
      if (has_fixed_size) cut_or_pad(steps, *index, firsts, count, true);
    }
    if (counts != nullptr) {
      const Tensor lengths = destination(*counts);
      steps.derive(Derive::kDifference, starts, lengths.slice(0, 0, count));
      if (has_fixed_size) cut_or_pad(steps, *counts, lengths, count, false);
    }
    if (inverse != nullptr) put_in_input_order(steps, order, numbers, *inverse);
    if (steps.has_data()) arguments.length = waits_last ? fetch_count() : count;
  });
}

}  // namespace

extern constexpr Operation kUnique = {
    "unique",
    Operation::kWhole,
    {input("x", TS_HOLDS_KEYS)},
    {option("return_index", TS_OPTION_FLAG), option("return_inverse", TS_OPTION_FLAG),
     option("return_counts", TS_OPTION_FLAG), option("size", TS_OPTION_SIZE, kAnySize), kIndexDtype},
    {values_of(0, "out.values", kFirstInput), indices("out.index", kFirstInput),
     indices("out.inverse", kFirstInput), indices("out.counts", kFirstInput)},
    declare<false>,
    run<false>,
};

extern constexpr Operation kUniqueSlices = {
    "unique_slices",
    Operation::kWhole,
    {input("x", TS_HOLDS_KEYS)},
    {option("axis", TS_OPTION_AXIS), option("return_inverse", TS_OPTION_FLAG),
     option("return_counts", TS_OPTION_FLAG), option("size", TS_OPTION_SIZE, kAnySize), kIndexDtype},
    {indices("out.index"), indices("out.inverse"), indices("out.counts")},
    declare<true>,
    run<true>,
};

}  // namespace ts
