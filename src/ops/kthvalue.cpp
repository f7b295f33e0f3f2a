// kthvalue, of one rank or of several.
#include "core/dtype.h"
#include "core/error.h"
#include "ops/derived_keys.h"
#include "ops/select_ranks.h"
#include "ops/take_ranks.h"
#include "ops/validate.h"

namespace ts {
namespace {

void declare(Arguments& arguments) {
  const Rows rows(arguments);
  const Tensor* const ranks = arguments.optional_input(1);
  if (ranks == nullptr) {
    require_k(arguments, rows, 1);
  } else if (ranks->rank != 1) {
    fail(TS_ERROR_VALUE, "k has shape ", shape_text(ranks->sizes()),
         "; it must be one integer, or have one axis");
  } else if (rows.length == 0) {
    fail(TS_ERROR_VALUE, "k holds ranks but the axis is empty");
  }
  const Shape shape = ranks != nullptr ? rows.resized(ranks->count, ranks) : rows.batch();
  arguments.declare_values(0, shape);
  arguments.declare_indices(1, shape, rows.length);
}

void find(Steps& steps, const KeyCodec<u64>& codec, const WantedRanks& wanted, const Tensor& x,
          const RankResults& results) {
  if (try_to_select(steps, codec, wanted, x, results)) return;
  if (wanted.numbers != nullptr) return sort_and_gather(steps, codec, wanted, x, results);
  const auto k = static_cast<i64>(wanted.only_number);
  take_ranks(steps, {codec, k - 1, k, true, false}, x, {}, results.values, *results.indices);
}

void run(Arguments& arguments, Call& call) {
  const Rows rows(arguments);
  const Tensor* const ranks = arguments.optional_input(1);
  if (ranks != nullptr) validate(Validate::kRanks, *ranks, rows.length, call);
  if (arguments.result(0).count == 0) return;
  call.bind(arguments);
  const IndexType type =
      ranks != nullptr ? IndexType{ranks->item_bytes, ranks->is_signed()} : IndexType{8, true};
  const WantedRanks wanted = {{RankMethod::kGivenRank, RankRule::kOrdered, type, rows.length},
                              ranks,
                              static_cast<u64>(arguments.integer("k"))};
  const auto slots_of = [&](const Tensor& result) {
    return ranks != nullptr ? result.with_last_axis(rows.axis) : result.unsqueezed();
  };
  const Tensor values = slots_of(arguments.result(0));
  const Tensor indices = slots_of(arguments.result(1));
  compose(call, [&](Steps& steps) {
    const Tensor x = source_of_gather(steps, arguments);
    KeyCodec<u64> codec = arguments.order_of(x);
    if (!orders_by_magnitude(arguments)) return find(steps, codec, wanted, x, {&values, &indices});
    // This drops a float's sign as it is read, which saves a copy.
    codec.negative_flip = codec.positive_flip;
    if (codec.is_float() && try_to_select(steps, codec, wanted, x, {&values, &indices})) return;
    const Tensor keys = magnitudes(steps, x);
    find(steps, arguments.order_of(keys), wanted, keys, {nullptr, &indices});
    steps.gather(x, indices, values);
  });
}

}  // namespace

extern constexpr Operation kKthvalue = {
    "kthvalue",
    Operation::kByRows,
    {input("x", TS_HOLDS_KEYS), input("k", TS_HOLDS_INTEGERS, TS_INPUT_OPTIONAL | TS_INPUT_SHARED)},
    {kAxis, kK, kDescending, kNan, kBy, kIndexDtype},
    {values_of(0, "out.values", kFirstInput), indices("out.indices", kFirstInput)},
    declare,
    run,
};

}  // namespace ts
