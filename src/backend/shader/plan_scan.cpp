// A row longer than a tile is scanned in three steps: each piece's total, a Fenwick tree of those, and the
// pieces. A piece's length is a power of two, which keeps float sums in the order of core/scan_rule.h.
#include <bit>

#include "backend/shader/plans.h"
#include "backend/shader/tuning.h"
#include "core/error.h"

namespace ts::shader {
namespace {

class ScanPlan {
 public:
  ScanPlan(Planner& planner, const Scan& job, const void* workspace, Mode mode)
      : planner_(planner), job_(job), kernel_(kernel_for(planner, job)), arena_(workspace), mode_(mode) {
    const Layout& layout = job.layout;
    scan(View::of(job.input, job.rule.input_bytes, job.step.of[Scan::kInput], layout, Scan::kInput),
         View::of(job.out, job.rule.out_bytes, job.step.of[Scan::kOut], layout, Scan::kOut));
  }

  [[nodiscard]] size_t workspace_bytes() const { return arena_.bytes(); }

 private:
  static const Kernel& kernel_for(const Planner& planner, const Scan& job) {
    const Family family = job.rule.kind == ScanRule::kLeast      ? Family::kScanLeast
                          : job.rule.kind == ScanRule::kFloatSum ? Family::kScanFloats
                                                                 : Family::kScanIntegers;
    // The last adds float64 in hardware, if any does.
    return *planner.kernels(family, words_in(job.rule.out_bytes)).back();
  }

  void scan(const View& input, const View& out) {
    const i64 length = job_.length;
    const u32 input_flags =
        (job_.rule.input_is_signed ? kInputIsSigned : 0) | (job_.rule.input_is_bool ? kInputIsBool : 0);
    const u32 flags = input_flags | (job_.exclusive ? kIsExclusive : 0);
    // Where rows lie side by side, this many share a tile.
    const i64 band =
        job_.is_across() ? lesser<i64>(std::bit_ceil<u64>(job_.layout.axes[0].size), tuning::kBand) : 1;
    const auto longest_piece = [&](i64 reach) {
      return lesser(kernel_.slots() / band, lesser(input.columns_within(reach), out.columns_within(reach)));
    };
    if (length <= longest_piece(planner_.reach())) return add({input, {}, out, {}}, length, length, flags);

    // Half of a binding is kept for a row's whole tree, which any of its pieces may read.
    const auto piece = static_cast<i64>(std::bit_floor<u64>(longest_piece(planner_.reach() / 2)));
    const i64 pieces = ceil_div(length, piece);
    const int bytes = 4 * kernel_.words;
    tree_bytes_ = pieces * bytes;
    if (tree_bytes_ > planner_.reach() / 2) {
      fail(TS_ERROR_VALUE, "the ", pieces, " partial sums of a row must fit half a binding of ",
           planner_.reach(), " bytes (maxStorageBufferBindingSize)");
    }
    View tree = arena_.take_rows(job_.rows, pieces, bytes, job_.layout);
    View by_piece = tree;
    by_piece.columns_per_step = piece;
    add({input, {}, by_piece, {}}, length, piece, input_flags | kOnlyTotals);
    // The last node of each whole tile goes on to a tree of its own, in place.
    for (i64 nodes = pieces; nodes > 1; nodes /= kernel_.slots()) {
      add({tree, {}, tree, {}}, nodes, lesser(nodes, kernel_.slots()), kBuildsTree);
      tree.data += (kernel_.slots() - 1) * tree.step * bytes;
      tree.step *= kernel_.slots();
    }
    add({input, by_piece, out, {}}, length, piece, flags);
  }

  void add(const std::array<View, kBoxOperands>& views, i64 length, i64 piece, u32 flags) {
    if (mode_ == Mode::kSize) return;
    const int row_bits = index_bits(piece == length ? piece : greater<i64>(piece, kernel_.items));
    Box whole(views, job_.layout, 0, length);
    whole.arrange(2, tuning::kShortAxis);
    whole.split(3, planner_.reach() - tree_bytes_, piece, [&](const Box& part) {
      const i64 first_piece = part.axes[0].first / piece;
      const bool reads_tree = part.data[kSecondSource] != 0;
      const Box box = reads_tree ? part.with_earlier_steps(kSecondSource, first_piece) : part;
      const Bound bound = planner_.bind(box);
      auto constants = Planner::tiled<ScanConstants>(box, bound);
      constants.order = order_of(job_.rule.codec, job_.rule.input_bytes);
      constants.shape = planner_.shape(kernel_, row_bits, piece);
      constants.mode = flags;
      constants.narrow_float = word_of(job_.rule.narrow);
      constants.empty_low = static_cast<u32>(job_.rule.empty);
      constants.empty_high = static_cast<u32>(job_.rule.empty >> 32);
      constants.first_piece = low_word(first_piece);
      const i64 bands = ceil_div(box.axis(1).size, kernel_.slots() >> row_bits);
      planner_.add_tiled(kernel_, ceil_div(box.axes[0].size, piece) * bands * box.axis(2).size, bound,
                         constants);
    });
  }

  Planner& planner_;
  const Scan& job_;
  const Kernel& kernel_;
  Arena arena_;
  Mode mode_;
  i64 tree_bytes_ = 0;  // For each row.
};

}  // namespace

size_t plan(Planner& planner, const Scan& job, const void* workspace, Mode mode) {
  return ScanPlan(planner, job, workspace, mode).workspace_bytes();
}

}  // namespace ts::shader
