// lexsort: one stable sort for each key, from the least significant. Neighbouring keys of narrow integers are
// packed into one word, and share a sort.
#include <bit>
#include <utility>
#include <vector>

#include "core/dtype.h"
#include "ops/operation.h"
#include "ops/rows.h"
#include "ops/steps.h"

namespace ts {
namespace {

// The first keys that fill a word of 2 or 4 bytes, each at its own alignment; or else just the first.
std::span<Tensor> next_group(std::span<Tensor> keys) {
  size_t count = 1;
  int bytes = 0;
  for (size_t i = 0; i < keys.size() && is_integer(keys[i].dtype) && bytes % keys[i].item_bytes == 0; ++i) {
    bytes += keys[i].item_bytes;
    if (bytes > 4) break;
    if (bytes != 3) count = i + 1;
  }
  return keys.first(count);
}

int bytes_of(std::span<const Tensor> group) {
  int bytes = 0;
  for (const Tensor& key : group) bytes += key.item_bytes;
  return bytes;
}

// The place of `key` in each of the words, `offset` bytes above the lowest.
Tensor part_of(const Tensor& words, const Tensor& key, int offset) {
  static_assert(std::endian::native == std::endian::little);
  Tensor part = words;
  part.data += offset;
  part.dtype = key.dtype;
  part.item_bytes = key.item_bytes;
  for (int axis = 0; axis < part.rank; ++axis) part.strides[axis] *= words.item_bytes / key.item_bytes;
  return part;
}

// Bit i of the option "reversed_keys" turns the direction of key i around.
KeyCodec<u64> order_of(Arguments& arguments, const Tensor& key) {
  const auto number = &key - arguments.inputs().data();
  const bool is_reversed =
      number < TS_MAX_REVERSED_KEYS && (arguments.integer("reversed_keys") >> number & 1) != 0;
  return make_codec(key.name, key.dtype, arguments.flag("descending") != is_reversed,
                    static_cast<int>(arguments.integer("nan")));
}

void declare(Arguments& arguments) {
  const Rows rows(arguments);
  for (const Tensor& key : arguments.inputs())
    arguments.sizes().require_shape(key.name, key.sizes(), rows.x.sizes());
  arguments.declare_indices(0, rows.whole(arguments.optional_result(0)), rows.length);
}

void run(Arguments& arguments, Call& call) {
  const Rows rows(arguments);
  if (rows.x.count == 0) return;
  call.bind(arguments);
  const std::span<Tensor> keys = arguments.inputs();
  std::vector<std::span<Tensor>> groups;
  int widest = 0;
  for (auto rest = keys; !rest.empty(); rest = rest.subspan(groups.back().size())) {
    groups.push_back(next_group(rest));
    widest = greater(widest, bytes_of(groups.back()));
  }
  const size_t sorts = groups.size();

  compose(call, [&](Steps& steps) {
    const Tensor result = arguments.result(0).with_last_axis(rows.axis);
    const i64 length = result.row_length();
    const bool is_one_row = result.count == length;
    const auto scratch_if = [&](bool is_needed, ts_dtype dtype) {
      return steps.scratch(dtype, result, is_needed ? length : 0);
    };
    const auto rows_of = [&](const Tensor& key) { return steps.along_last_axis(rows, key); };
    Tensor words = scratch_if(sorts < keys.size(), unsigned_dtype(lesser(widest, 4)));
    const auto join = [&](std::span<const Tensor> group) {
      if (group.size() == 1) return std::pair{order_of(arguments, group[0]), rows_of(group[0])};
      words.item_bytes = bytes_of(group);
      words.dtype = unsigned_dtype(words.item_bytes);
      KeyCodec<u64> codec = unsigned_order(words);
      for (int offset = 0; const Tensor& key : group) {
        steps.copy(part_of(words, key, offset), rows_of(key));
        codec.positive_flip |= order_of(arguments, key).positive_flip << 8 * offset;
        offset += key.item_bytes;
      }
      return std::pair{codec, words};
    };
    // The order alternates between two tensors, and ends in the result.
    const Tensor spare = scratch_if(sorts > 1, result.dtype);
    const auto order_after = [&](size_t i) -> const Tensor& { return (sorts - i) % 2 == 1 ? result : spare; };
    Tensor gathered = scratch_if(sorts > 1, unsigned_dtype(widest));
    const Tensor moves = scratch_if(sorts > 1 && !is_one_row, position_dtype(length));

    for (size_t i = 0; i < sorts; ++i) {
      const auto [codec, key] = join(groups[i]);
      if (i == 0) {
        steps.sort(codec, key, nullptr, &order_after(0));
        continue;
      }
      gathered.item_bytes = key.item_bytes;
      steps.gather(key, order_after(i - 1), gathered);
      if (is_one_row) {
        steps.sort_pairs(field_of(codec, 0, key.dtype.bits), steps.flattened(gathered),
                         steps.flattened(order_after(i - 1)), steps.flattened(order_after(i)));
      } else {
        steps.sort(codec, gathered, nullptr, &moves);
        steps.gather(order_after(i - 1), moves, order_after(i));
      }
    }
  });
}

}  // namespace

extern constexpr Operation kLexsort = {
    "lexsort",
    Operation::kByRows,
    {input("keys", TS_HOLDS_KEYS, TS_INPUT_LIST)},
    {kAxis, kDescending, kNan, option("reversed_keys", TS_OPTION_INTEGER), kIndexDtype},
    {indices("out")},
    declare,
    run,
};

}  // namespace ts
