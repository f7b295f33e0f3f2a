// Plans gathers, strided copies (a gather without indices) and zero fills.
#include "backend/shader/elementwise/constants.h"
#include "backend/shader/plans.h"

namespace ts::shader {
namespace {

// The columns of `whole` are the gathered axis.
void add_gathers(Planner& planner, Box whole, GatherConstants constants) {
  const Kernel& kernel = *planner.kernels(Family::kGather, 2).front();
  whole.arrange(kGatherRank, 0);
  whole.for_each_part(1 + kGatherRank, planner.max_span(), 1, [&](const Box& box) {
    if (box.axes[0].first > 0 && box.data[kOut] == box.data[kSecondSource]) {
      fail(TS_ERROR_VALUE, "out is indices itself, so an axis of x must fit one binding of ",
           planner.max_span(), " bytes; give out its own memory");
    }
    const Bound bound = planner.bind(box);
    Planner::place_axes(box, bound, constants);
    const i64 window = box.axis(constants.counts).first;
    std::tie(constants.window_low, constants.window_high) = halves(window);
    constants.window_length = box.data[kSource] == 0 ? 0 : low_word(box.axes[0].size);
    // Narrow results start up to three elements into a word.
    planner.add(kernel, ceil_div(box.rows() + 3, kernel.slots()), bound, constants);
  });
}

// Every axis of the rows becomes one of the gather's.
void add_copies(Planner& planner, const View& to, const View& from, i64 length, const Layout& layout,
                bool counts) {
  Box box({from, {}, to, {}}, layout, 0, length);
  box.axes.insert(box.axes.begin(), BoxAxis{});
  GatherConstants constants = {};
  constants.counts = counts ? 1 : 0;
  add_gathers(planner, box, constants);
}

}  // namespace

void plan_gather(Planner& planner, const Gather& job) {
  const Layout& layout = job.layout;
  const void* source = job.source_length == 0 ? nullptr : job.source;
  GatherConstants constants = {};
  std::tie(constants.source_length_low, constants.source_length_high) = halves(job.source_length);
  constants.is_signed = job.index_type.is_signed ? 1 : 0;
  add_gathers(planner,
              Box({View::of(source, job.item_bytes, job.source_step, layout, Gather::kSource),
                   View::of(job.indices, job.index_type.bytes, 0, layout, Gather::kIndices),
                   View::of(job.out, job.item_bytes, 0, layout, Gather::kOut), View{}},
                  layout, 0, greater<i64>(job.source_length, 1)),
              constants);
}

void plan_copy(Planner& planner, const View& to, const View& from, i64 length, const Layout& layout) {
  add_copies(planner, to, from, length, layout, from.data == 0);
}

void plan_zero(Planner& planner, Span span) {
  const Address begin = lesser(round_up(span.begin, 4), span.end);
  const Address end = greater(span.end / 4 * 4, begin);
  for (const Span edge : {Span{span.begin, begin}, Span{end, span.end}}) {
    if (!edge.is_empty()) add_copies(planner, {edge.begin, 1, 1}, {}, edge.end - edge.begin, {}, false);
  }
  if (begin == end) return;
  const Kernel& kernel = *planner.kernels(Family::kZero, 1).front();
  Box({View{}, View{}, View{begin, 4, 1}, View{}}, {}, 0, (end - begin) / 4)
      .for_each_part(1, planner.max_span(), 1, [&](const Box& box) {
        const Bound bound = planner.bind(box);
        const ZeroConstants constants = {{0, bound.formats, static_cast<u32>(box.axes[0].size), 0},
                                         bound.element(kOut, box.data[kOut], 4)};
        planner.add(kernel, ceil_div(box.axes[0].size, kernel.slots()), bound, constants);
      });
}

}  // namespace ts::shader
