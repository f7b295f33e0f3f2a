// The kernel that sorts one tile (see workgroup_sort.slang) and then writes its keys and payload. The tile holds
// whole short rows, a piece of a long row, short segments (LISTED), or the parts of sorted runs that make one piece
// of a merge (MERGED). Those parts are loaded in the order of their runs, so a stable sort is a stable merge.
// Each plane is read whole before it is written, so a tile may be sorted in place. Bound by the sort.
#include "sort/constants.h"
typedef SortConstants Constants;

#include "sort/merge_sort/runs.slang"
#include "sort/store_sorted.slang"
#include "sort/workgroup_sort.slang"

#if LISTED
// Workgroups take the size classes from the longest down. Those past the end of the lists get no rows.
Tile find_tile(uint group) {
  uint size_class = kSlotBits;
  for (; size_class >= kFirstClass; --size_class) {
    const uint rows = kSlots >> size_class;
    const uint count = table[constants.lists + size_class];
    if (group < ceil_div(count, rows)) {
      const uint list = constants.partitions + short_list_start(size_class, constants.header.length, constants.header.rows);
      return Tile(0, 0, min(rows, count - group * rows), 0, 0, size_class, list + group * rows * kShortSegmentWords);
    }
    group -= ceil_div(count, rows);
  }
  return Tile(0, 0, 0, 0, 0, kSlotBits, 0);
}
#elif MERGED
Tile find_tile(uint group) {
  const Piece piece = find_piece(group, 1, true);
  Tile tile = Tile(piece.batch, piece.row, uint(piece.exists), 0, 0, kSlotBits, group, Runs(piece));
  if (!piece.exists) return tile;
  const uint last_entry = partition_entry(group, constants.ways - 1);
  const uint taken = tile.runs.piece_number > 0 ? table[last_entry - constants.ways] : 0;
  tile.first_column = tile.runs.start + taken;
  tile.length = table[last_entry] - taken;
  return tile;
}
#else
Tile find_tile(uint group) {
  const uint row_bits = given_row_bits();
  const Piece piece = find_piece(group, kSlots >> row_bits, false);
  Tile tile = tile_of(piece, row_bits);
  if (!piece.exists) tile.rows = 0;
  return tile;
}
#endif

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  thread = thread_id.x;
  const Tile tile = find_tile(constants.header.first_group + group_id.x);
  if (LISTED != 0 || is_in_segments() || is_counted()) {
    if (uniform(tile.rows == 0)) return;
  }
#if MERGED
  share_parts(tile);
#endif
  const bool unpacks = order_tile(tile, LISTED != 0 ? uniform(tile.row_bits) : MERGED != 0 ? kSlotBits : given_row_bits());
  recompute_addresses(4);
#if KEEPS_KEYS
  store_from_slots(tile);
#else
  store_from_registers(tile, unpacks);
#endif
}
