// Gathers, searches, copies and zeros.
#include "backend/shader/plans.h"
#include "core/error.h"

namespace ts::shader {
namespace {

template <class Constants>
void describe(const Box& box, const Bound& bound, Constants& constants) {
  const auto start = [&](int operand) {
    return bound.element(operand, box.data[operand], box.bytes[operand]);
  };
  constants.header = {0, bound.formats, low_word(box.rows()), low_word(std::ssize(box.axes) - 1)};
  for (size_t number = 0; number < kGatherRank; ++number) {
    const auto [size, stride, first] = box.axis(1 + number);
    constants.axes[number] = {low_word(size), low_word(stride[kSource]), low_word(stride[kSecondSource]),
                              low_word(stride[kOut])};
  }
  constants.starts = {low_word(box.axes[0].stride[kSource]), start(kSource), start(kSecondSource),
                      start(kOut)};
}

// The columns of `whole` are the gathered axis.
void add_gathers(Planner& planner, Box whole, GatherConstants constants) {
  const Kernel& kernel = *planner.kernels(Family::kGather, 2).front();
  whole.arrange(kGatherRank, 0);
  whole.split(1 + kGatherRank, planner.reach(), 1, [&](const Box& box) {
    if (box.axes[0].first > 0 && box.data[kOut] == box.data[kSecondSource]) {
      fail(TS_ERROR_VALUE, "out is indices itself, so an axis of x must fit one binding of ", planner.reach(),
           " bytes; give out its own memory");
    }
    const Bound bound = planner.bind(box);
    describe(box, bound, constants);
    const i64 window = box.axis(constants.counts).first;
    constants.window_low = low_word(window);
    constants.window_high = high_word(window);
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
  constants.source_length_low = static_cast<u32>(job.source_length);
  constants.source_length_high = static_cast<u32>(job.source_length >> 32);
  constants.is_signed = job.index_type.is_signed ? 1 : 0;
  add_gathers(planner,
              Box({View::of(source, job.item_bytes, job.source_step, layout, Gather::kSource),
                   View::of(job.indices, job.index_type.bytes, 0, layout, Gather::kIndices),
                   View::of(job.out, job.item_bytes, 0, layout, Gather::kOut), View{}},
                  layout, 0, greater<i64>(job.source_length, 1)),
              constants);
}

// A long sorted row is bound a window at a time, and the counts add up.
void plan_search(Planner& planner, const Search& job) {
  const Kernel& kernel = *planner.kernels(Family::kSearch, words_in(job.key_bytes)).front();
  const Layout& layout = job.layout;
  Box whole({View::of(job.sorted, job.key_bytes, job.step, layout, Search::kSorted),
             View::of(job.values, job.converts ? job.value_format.bits / 8 : job.key_bytes, 0, layout,
                      Search::kValues),
             View::of(job.out, job.index_bytes, 0, layout, Search::kOut), View{}},
            layout, 0, job.length);
  whole.arrange(kGatherRank, 0);
  whole.split(1 + kGatherRank, planner.reach(), 1, [&](const Box& box) {
    const Bound bound = planner.bind(box);
    SearchConstants constants = {};
    describe(box, bound, constants);
    constants.order = order_of(job.codec, job.key_bytes);
    constants.window_length = low_word(box.axes[0].size);
    constants.mode = (job.right ? kIsRight : 0) | (box.axes[0].first > 0 ? kAddsUp : 0);
    if (job.converts) {
      constants.mode |= kConvertsValues | conversion_of(job.value_format, job.sorted_format) |
                        (job.descending ? kDescends : 0) | (job.nan_sign > 0 ? kNanIsHighest : 0) |
                        (job.nan_sign < 0 ? kNanIsLowest : 0);
    }
    constants.first_low = low_word(box.axis(1).first);
    constants.first_high = high_word(box.axis(1).first);
    planner.add(kernel, ceil_div(box.rows(), kernel.slots()), bound, constants);
  });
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
      .split(1, planner.reach(), 1, [&](const Box& box) {
        const Bound bound = planner.bind(box);
        const ZeroConstants constants = {{0, bound.formats, static_cast<u32>(box.axes[0].size), 0},
                                         bound.element(kOut, box.data[kOut], 4)};
        planner.add(kernel, ceil_div(box.axes[0].size, kernel.slots()), bound, constants);
      });
}

}  // namespace ts::shader
