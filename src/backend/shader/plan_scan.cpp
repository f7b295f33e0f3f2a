// A row longer than a tile is scanned in three steps: each piece's total, a scan of those, and the pieces.
#include <bit>

#include "backend/shader/plans.h"
#include "backend/shader/tuning.h"

namespace ts::shader {
namespace {

class ScanPlan {
 public:
  ScanPlan(Planner& planner, const Scan& job, const void* workspace, Mode mode)
      : planner_(planner), job_(job), kernel_(kernel_for(planner, job)), arena_(workspace), mode_(mode) {
    const Layout& layout = job.layout;
    scan(View::of(job.input, job.item_bytes, job.step.of[Scan::kInput], layout, Scan::kInput),
         View::of(job.out, job.item_bytes, job.step.of[Scan::kOut], layout, Scan::kOut), job.length,
         job.exclusive ? kIsExclusive : 0, job.rule.empty,
         job.is_across() ? lesser<i64>(std::bit_ceil<u64>(layout.axes[0].size), tuning::kBand) : 1);
  }

  [[nodiscard]] size_t workspace_bytes() const { return arena_.bytes(); }

 private:
  static const Kernel& kernel_for(const Planner& planner, const Scan& job) {
    const Family family = job.rule.kind == ScanRule::kLeast      ? Family::kScanLeast
                          : job.rule.kind == ScanRule::kFloatSum ? Family::kScanFloats
                                                                 : Family::kScanIntegers;
    return *planner.kernels(family, words_in(job.item_bytes)).front();
  }

  // `band` rows share a tile, at least. An exclusive scan starts with `empty`.
  void scan(const View& input, const View& out, i64 length, u32 mode, u64 empty, i64 band) {
    const i64 bindable = lesser(input.columns_within(planner_.reach()), out.columns_within(planner_.reach()));
    const i64 piece = lesser(lesser(kernel_.slots() / band, bindable), length);
    if (piece == length) return add({input, {}, out, {}}, length, piece, mode, empty);

    const i64 pieces = ceil_div(length, piece);
    const int bytes = 4 * kernel_.words;
    const View totals = arena_.take_rows(job_.rows, pieces, bytes, job_.layout);
    View by_piece = totals;
    by_piece.columns_per_step = piece;
    add({input, {}, by_piece, {}}, length, piece, kOnlyTotals, empty);
    const u64 negative_zero = u64{1} << (8 * bytes - 1);
    scan(totals, totals, pieces, kIsExclusive, job_.rule.kind == ScanRule::kFloatSum ? negative_zero : empty,
         1);
    add({input, by_piece, out, {}}, length, piece, mode, empty);
  }

  void add(const std::array<View, kBoxOperands>& views, i64 length, i64 piece, u32 mode, u64 empty) {
    if (mode_ == Mode::kSize) return;
    const int row_bits = index_bits(piece == length ? piece : greater<i64>(piece, kernel_.items));
    Box whole(views, job_.layout, 0, length);
    whole.arrange(2, tuning::kShortAxis);
    whole.split(3, planner_.reach(), piece, [&](const Box& box) {
      const Bound bound = planner_.bind(box);
      auto constants = Planner::tiled<ScanConstants>(box, bound);
      constants.order = order_of(job_.rule.codec, job_.item_bytes);
      constants.shape = planner_.shape(kernel_, row_bits, piece);
      constants.mode = mode | (box.axes[0].first == 0 ? kStartsRows : 0);
      constants.narrow_float = word_of(job_.rule.narrow);
      constants.empty_low = static_cast<u32>(empty);
      constants.empty_high = static_cast<u32>(empty >> 32);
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
};

}  // namespace

size_t plan(Planner& planner, const Scan& job, const void* workspace, Mode mode) {
  return ScanPlan(planner, job, workspace, mode).workspace_bytes();
}

}  // namespace ts::shader
