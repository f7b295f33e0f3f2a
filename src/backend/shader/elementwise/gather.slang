// Gathers along one axis, or with no indices copies between layouts. A long source is bound a window at a
// time; the first window's dispatch also writes the zeros for indices that are out of range. Bound by memory.
#include "elementwise/constants.h"
typedef GatherConstants Constants;

#include "common/locate.slang"
#include "common/u64.slang"

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  thread = thread_id.x;
  // A thread takes consecutive narrow results from the start of a word, so that it can store whole words.
  const uint spacing = is_narrow(kOut) ? 1 : kThreads;
  const uint first = (constants.header.first_group + group_id.x) * kThreads * kItems +
                     (is_narrow(kOut) ? thread * kItems - constants.starts.out_step % 4 : thread);

  uint sources[kItems];
  uint index_elements[kItems];
  uint outs[kItems];
  bool writes[kItems];
  bool is_in_window[kItems];
  EACH(item, kItems) {
    writes[item] = first + item * spacing < constants.header.length;
    is_in_window[item] = is_present(kSource);
    locate(select(writes[item], first + item * spacing, 0), sources[item], index_elements[item], outs[item]);
  }

  const Number window = number(constants.window_high, constants.window_low);
  if (is_present(kSecondSource)) {
    const Number length = number(constants.source_length_high, constants.source_length_low);
    Number indices[kItems];
    load_indices(kSecondSource, constants.is_signed != 0, index_elements, indices);
    EACH(item, kItems) {
      const bool wraps = both(constants.is_signed != 0, int(indices[item].word[1]) < 0);
      const Number index = indices[item] + pick(wraps, length, widened(0));
      is_in_window[item] = index - window < widened(constants.window_length);
      writes[item] = both(writes[item], either(is_in_window[item], both(window == widened(0), !(index < length))));
      sources[item] += select(is_in_window[item], (index - window).word[0], 0) * constants.starts.size;
    }
  }

  for (uint plane = 0; plane < planes_of(kOut); ++plane) {
    uint parts[kItems] = sources;
    if (is_present(kSource)) load_plane(kSource, plane, parts);
    Packer<kOut> packer = Packer<kOut>();
    EACH(item, kItems) {
      const uint count = select(both(constants.counts != 0, plane == 0), window.word[0] + first + item * spacing, 0);
      const uint part = select(is_in_window[item], parts[item], count);
      if (writes[item] && is_narrow(kOut)) packer.add(outs[item], part);
      if (writes[item] && !is_narrow(kOut)) store_word<kOut>(outs[item] * planes_of(kOut) + plane, part);
    }
    packer.flush();
  }
}
