// Bins segments by length, as in Hou et al. (2017), with a thread for each. Short ones are listed by size class (the
// length rounded up to a power of two) and long ones piece by piece, clipped to the columns that are bound. Atomics
// decide the order within a list, on which no result depends. Bound by those atomics. With `only_checks`, it
// validates the offsets instead.
#include "sort/constants.h"
typedef ListConstants Constants;

#include "common/u64.slang"

groupshared Atomic<uint> class_counts[kCounterWords];

uint add_to_counter(uint counter, uint count) {
  uint before;
  ATOMIC_ADD(out_words[constants.counters + counter], count, before);
  return before;
}

void list_pieces(uint start, uint length) {
  const uint pieces = ceil_div(length, constants.piece);
  const uint first = constants.counters + kCounterWords + add_to_counter(kLongPieceCounter, pieces) * kLongPieceWords;
  for (uint piece = 0; piece < pieces; ++piece) {
    store_word<kOut>(first + piece * kLongPieceWords, start);
    store_word<kOut>(first + piece * kLongPieceWords + 1, length);
    store_word<kOut>(first + piece * kLongPieceWords + 2, piece);
  }
}

uint in_window(Number offset) {
  return clamp(offset.word[0], constants.window_start, constants.window_start + constants.header.length) -
         constants.window_start;
}

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  thread = thread_id.x;
  const uint segment = (constants.header.first_group + group_id.x) * kThreads + thread;
  const uint element = constants.offsets.start + min(segment, constants.count - 1) * constants.offsets.step;
  const uint elements[2] = {element, element + constants.offsets.step};
  Number bounds[2];
  load_indices(kSource, constants.is_signed != 0, elements, bounds);
  if (constants.only_checks != 0) {
    if (bounds[1] < bounds[0] || widened(constants.whole_length) < bounds[1])
      store_word<kOut>(constants.counters + kBadOffsetCounter, 1);
    return;
  }

  // No size class uses counter 0, so it broadcasts whether any offset was bad.
  if (thread < kCounterWords) class_counts[thread].store(thread == 0 ? add_to_counter(kBadOffsetCounter, 0) : 0);
  barrier();
  const uint start = in_window(bounds[0]);
  const uint length = segment < constants.count && class_counts[0].load() == 0 ? in_window(bounds[1]) - start : 0;
  const uint size_class = max(bit_length(length - 1), kFirstClass);
  const bool is_short = length > 1 && size_class <= constants.longest_class;
  if (length > 1 && !is_short) list_pieces(start, length);

  uint rank = 0;
  if (is_short) rank = class_counts[size_class].add(1);
  barrier();
  if (thread >= kFirstClass && thread < kCounterWords && class_counts[thread].load() > 0) {
    const uint before = add_to_counter(thread, class_counts[thread].load());
    class_counts[thread].store(short_list_start(thread, constants.header.length, constants.header.rows) +
                               before * kShortSegmentWords);
  }
  barrier();
  if (!is_short) return;
  const uint entry = constants.short_lists + class_counts[size_class].load() + rank * kShortSegmentWords;
  store_word<kOut>(entry, start);
  store_word<kOut>(entry + 1, length);
}
