// Chooses and plans scans. A row longer than a tile takes three steps: each piece's total, a Fenwick tree of
// those, and the pieces. A piece's length is a power of two, which keeps the order of core/scan_rule.h.
#include <bit>

#include "backend/shader/plans.h"
#include "backend/shader/scan/constants.h"

namespace ts::shader {
namespace {

enum Method { kWorkgroupScan, kReduceThenScan };
constexpr const char* kMethodNames[] = {"workgroup_scan", "reduce_then_scan"};

View view_of(const Scan& job, Scan::Operand operand) {
  const bool is_input = operand == Scan::kInput;
  return View::of(is_input ? job.input : job.out, is_input ? job.rule.input_bytes : job.rule.out_bytes,
                  job.step.of[operand], job.layout, operand);
}

const Kernel& kernel_for(const Planner& planner, const Scan& job) {
  const Family family = job.rule.kind == ScanRule::kLeast      ? Family::kScanLeast
                        : job.rule.kind == ScanRule::kFloatSum ? Family::kScanFloats
                                                               : Family::kScanIntegers;
  // The last adds float64 in hardware, if any does.
  return *planner.kernels(family, words_in(job.rule.out_bytes)).back();
}

// The most columns of a row that a tile holds, and that span at most `max_span` bytes.
i64 longest_piece(const Kernel& kernel, const Scan& job, i64 max_span) {
  const i64 rows =
      job.is_across() ? lesser<i64>(std::bit_ceil<u64>(job.layout.axes[0].size), kStridedRowsPerTile) : 1;
  return std::min({kernel.slots() / rows, view_of(job, Scan::kInput).columns_within(max_span),
                   view_of(job, Scan::kOut).columns_within(max_span)});
}

Method choose(const Planner& planner, const Kernel& kernel, const Scan& job) {
  const bool fits_tile = job.length <= longest_piece(kernel, job, planner.max_span());
  return fits_tile && !planner.forces(kMethodNames[kReduceThenScan]) ? kWorkgroupScan : kReduceThenScan;
}

}  // namespace

Planned plan(Planner& planner, const Scan& job, const void* workspace, Mode mode) {
  const Kernel& kernel = kernel_for(planner, job);
  i64 tree_bytes = 0;  // For each row.
  const auto add = [&](const std::array<View, kBoxOperands>& views, i64 length, i64 piece, u32 flags) {
    if (mode == Mode::kSize) return;
    const int row_bits = index_bits(piece == length ? piece : greater<i64>(piece, kernel.items));
    Box whole(views, job.layout, 0, length);
    whole.arrange(2, kShortAxis);
    whole.for_each_part(3, planner.max_span() - tree_bytes, piece, [&](const Box& part) {
      const i64 first_piece = part.axes[0].first / piece;
      const bool reads_tree = part.data[kSecondSource] != 0;
      const Box box = reads_tree ? part.with_earlier_steps(kSecondSource, first_piece) : part;
      const Bound bound =
          planner.bind(box, job.rule.kind == ScanRule::kFloatSum ? planner.fallback_flags() : Span{});
      auto constants = Planner::tiled<ScanConstants>(box, bound);
      constants.order = order_of(job.rule.codec, job.rule.input_bytes);
      constants.shape = planner.shape(kernel, row_bits, piece);
      constants.mode = flags;
      constants.narrow_float = word_of(job.rule.narrow);
      std::tie(constants.empty_low, constants.empty_high) = halves(job.rule.empty);
      constants.first_piece = low_word(first_piece);
      const i64 row_groups = ceil_div(box.axis(1).size, kernel.slots() >> row_bits);
      planner.add_tiled(kernel, ceil_div(box.axes[0].size, piece) * row_groups * box.axis(2).size, bound,
                        constants);
    });
  };
  const View input = view_of(job, Scan::kInput);
  const View out = view_of(job, Scan::kOut);
  const u32 input_flags =
      (job.rule.input_is_signed ? kInputIsSigned : 0) | (job.rule.input_is_bool ? kInputIsBool : 0);
  const u32 flags = input_flags | (job.exclusive ? kIsExclusive : 0);
  if (choose(planner, kernel, job) == kWorkgroupScan) {
    add({input, {}, out, {}}, job.length, job.length, flags);
    return {kMethodNames[kWorkgroupScan], 0};
  }

  // Half of a binding is kept for a row's whole tree, which any of its pieces may read.
  const auto piece =
      static_cast<i64>(std::bit_floor<u64>(longest_piece(kernel, job, planner.max_span() / 2)));
  const i64 pieces = ceil_div(job.length, piece);
  const int bytes = 4 * kernel.words;
  tree_bytes = pieces * bytes;
  if (tree_bytes > planner.max_span() / 2) {
    fail(TS_ERROR_VALUE, "the ", pieces, " partial sums of a row must fit half a binding of ",
         planner.max_span(), " bytes (maxStorageBufferBindingSize)");
  }
  Arena arena(workspace);
  View tree = arena.take_rows(job.rows, pieces, bytes, job.layout);
  View by_piece = tree;
  by_piece.columns_per_step = piece;
  add({input, {}, by_piece, {}}, job.length, piece, input_flags | kOnlyTotals);
  // Each round builds the tree within tiles, in place. The last node of each whole tile goes on to the next.
  for (i64 nodes = pieces; nodes > 1; nodes /= kernel.slots()) {
    add({tree, {}, tree, {}}, nodes, lesser(nodes, kernel.slots()), kBuildsTree);
    tree.data += (kernel.slots() - 1) * tree.step * bytes;
    tree.step *= kernel.slots();
  }
  add({input, by_piece, out, {}}, job.length, piece, flags);
  return {kMethodNames[kReduceThenScan], arena.bytes()};
}

}  // namespace ts::shader
