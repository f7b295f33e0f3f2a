// Copies rows between layouts whose fastest axes differ. A workgroup passes one square block through shared memory,
// so that both its loads and its stores coalesce. It reads a plane whole before writing it, so it can work in place.
// Bound by memory.
#include "elementwise/constants.h"
typedef TransposeConstants Constants;

#include "common/blocks.slang"

// The block's index-th element, in the order of this operand's addresses.
struct Cell {
  uint word;  // In shared memory, where an odd pitch avoids bank conflicts.
  uint element;
  bool is_real;

  __init(uint operand, uint group, uint index) {
    const bool is_across = (format_of(operand) & kIsAcross) != 0;
    const uint own_row = select(is_across, index, index / kBlockSide) % kBlockSide;
    const uint own_column = select(is_across, index / kBlockSide, index) % kBlockSide;
    const uint row_blocks = ceil_div(constants.header.rows, kBlockSide);
    const uint column_blocks = ceil_div(constants.header.length, kBlockSide);
    const uint row = group % row_blocks * kBlockSide + own_row;
    const uint column = group / row_blocks % column_blocks * kBlockSide + own_column;
    const Placement placement = constants.operands[operand];
    word = own_row * (kBlockSide + 1) + own_column;
    is_real = and(row < constants.header.rows, column < constants.header.length);
    element = placement.start + group / row_blocks / column_blocks * placement.batch_step +
              select(is_real, offset_in_batch(operand, placement, row, column), 0);
  }
};

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  thread = thread_id.x;
  const uint group = constants.header.first_group + group_id.x;
  ROLLED for (uint plane = 0; plane < planes_of(kOut); ++plane) {
    uint parts[kItems];
    EACH(item, kItems) parts[item] = Cell(kSource, group, item * kThreads + thread).element;
    load_plane(kSource, plane, parts);
    barrier();
    EACH(item, kItems) shared_words[Cell(kSource, group, item * kThreads + thread).word] = parts[item];
    barrier();
    if (is_narrow(kOut)) {
      // A thread takes neighbours, so that it can store whole words.
      Packer<kOut> packer = Packer<kOut>();
      ROLLED for (uint item = 0; item < kItems; ++item) {
        const Cell cell = Cell(kOut, group, thread * kItems + item);
        if (cell.is_real) packer.add(cell.element, shared_words[cell.word]);
      }
      packer.flush();
    } else {
      EACH(item, kItems) parts[item] = shared_words[Cell(kOut, group, item * kThreads + thread).word];
      EACH(item, kItems) {
        const Cell cell = Cell(kOut, group, item * kThreads + thread);
        if (cell.is_real) store_word<kOut>(cell.element * planes_of(kOut) + plane, parts[item]);
      }
    }
  }
}
