// Scans a tile's rows by Sklansky's (1960) network. A longer row is reduce-then-scan, since a single pass with
// look-back would make workgroups wait for each other: one dispatch writes each piece's total, others build a Fenwick
// (1994) tree of those, and the last adds to each piece the nodes that cover the pieces before it. That is the order
// of core/scan_rule.h at any tile size, so float sums have the same bits on every back end. Near subnormals, which a
// device may flush, a thread falls back to adding in software. Bound by memory.
#include "scan/constants.h"
typedef ScanConstants Constants;

#include "common/floats.slang"
#include "common/ordered_key.slang"
#include "common/workgroup.slang"
#include "tile/tile_io.slang"

Number empty() { return number(kWords == 1 ? constants.empty_low : constants.empty_high, constants.empty_low); }
bool has_mode(uint flag) { return (constants.mode & flag) != 0; }

#if LEAST
Number identity() { return empty(); }
Number combine(Number earlier, Number later) {
  const Codec codec = Codec();
  return pick(codec.encode(later) < codec.encode(earlier), later, earlier);
}
#elif FLOAT_SUM
Number identity() { return number(kSign, 0); }
Number combine(Number earlier, Number later) { return float_sum(earlier, later); }
#else
Number identity() { return widened(0); }
Number combine(Number earlier, Number later) { return earlier + later; }
#endif

#if FLOAT_SUM && (WORDS == 1 || FLOAT64)
// No sum of such numbers is subnormal, so a device that flushes those still adds them right.
bool is_safe_in_hardware(Number value) {
  const uint top = value.word[kTop] & ~kSign;
  return either(top >= kTiny, (top | select(kWords == 2, value.word[0], 0)) == 0);
}

// WGSL cannot forbid regrouping, so each sum passes through a zero that the compiler cannot see.
Number hardware_combine(Number earlier, Number later, bool may_be_regrouped) {
  return hardware_sum(earlier, later) ^ widened(select(both(WGSL != 0, may_be_regrouped), OPAQUE_ZERO, 0));
}
#else
bool is_safe_in_hardware(Number value) { return false; }
Number hardware_combine(Number earlier, Number later, bool may_be_regrouped) { return combine(earlier, later); }
#endif

// The results of one thread's elements.
struct Results {
  Number values[kItems];
  Number before;  // For associative operators: the prefix that finish() adds to them.
  bool uses_hardware;  // Whether every operand so far is_safe_in_hardware().

  // Sklansky's network, over rows of `mask` + 1 slots. For a tree, only the last of each block is added to.
  [mutating]
  void run_network<let kUsesHardware : bool>(uint mask, bool builds_tree) {
    EACH(level, kItemBits) {
      // The ends of blocks come first, and then the others.
      EACH(step, 2) {
        if (both((mask >> level & 1) != 0, either(step == 0, !builds_tree))) {
          EACH(item, kItems) {
            const bool ends_block = (item + 1 & (2u << level) - 1) == 0;
            if ((item >> level & 1) != 0 && ends_block == (step == 0)) {
              const Number left = values[(item >> level << level) - 1];
              values[item] = kUsesHardware ? hardware_combine(left, values[item], true) : combine(left, values[item]);
            }
          }
        }
      }
    }
  }

  [mutating]
  void scan_own(uint mask, bool builds_tree) {
    before = identity();
    uses_hardware = true;
    EACH(item, kItems) uses_hardware = both(uses_hardware, is_safe_in_hardware(values[item]));
    if (uses_hardware) {
      run_network<true>(mask, builds_tree);
    } else {
      run_network<false>(mask, builds_tree);
    }
  }

  [mutating]
  void make_exclusive(uint mask) {
    EACH(later, kItems - 1) {
      const uint item = kItems - 1 - later;
      values[item] = pick((item & mask) == 0, empty(), values[item - 1]);
    }
    values[0] = identity();
  }

  // Takes the totals of earlier blocks, the nearest first.
  [mutating]
  void add(Number block) {
#if FLOAT_SUM
    uses_hardware = both(uses_hardware, is_safe_in_hardware(block));
    if (uses_hardware) {
      EACH(item, kItems) values[item] = hardware_combine(block, values[item], false);
    } else {
      EACH(item, kItems) values[item] = combine(block, values[item]);
    }
#else
    before = combine(block, before);
#endif
  }

  [mutating]
  void finish() {
#if !FLOAT_SUM
    EACH(item, kItems) values[item] = combine(before, values[item]);
#endif
  }
};

// An integer of the input, in the width of the sums.
Number widen_integer(Number raw) {
  if (has_mode(kInputIsBool)) return widened(uint(raw.word[0] != 0));
  const Number sign = widened(uint(has_mode(kInputIsSigned)) << ((8u << size_bits(kSource)) - 1));
  return (widened(raw.word[0]) ^ sign) - sign;
}

void load_tile(Tile tile, out Number values[kItems]) {
  EACH(item, kItems) values[item] = widened(0);
  EACH(plane, kWords) {
    if (plane < planes_of(kSource)) {
      uint parts[kItems];
      load_planes<1>(tile, kSource, plane);
      read_items<0>(parts);
      EACH(item, kItems) values[item].word[plane] = parts[item];
    }
  }
#if FLOAT_SUM && WORDS == 1
  if (is_narrow(kSource)) {
    EACH(item, kItems) values[item].word[0] = NarrowFloat(8u << size_bits(kSource)).widen(values[item].word[0]);
  }
#elif !FLOAT_SUM && !LEAST
  if (size_bits(kSource) < kWords + 1) {
    EACH(item, kItems) values[item] = widen_integer(values[item]);
  }
#endif
}

void store_tile(Tile tile, Number values[kItems]) {
#if FLOAT_SUM
  // Devices differ in which NaN an addition gives.
  const Number nan = number(kInfinity | kInfinity >> 1, 0);
  EACH(item, kItems) values[item] = pick(number(kInfinity, 0) < (values[item] & number(~kSign, ~0u)), nan, values[item]);
#endif
  for (uint plane = 0; plane < kWords; ++plane) {
    uint parts[kItems];
    EACH(item, kItems) parts[item] = select(plane == 0, values[item].word[0], values[item].word[kTop]);
#if FLOAT_SUM && WORDS == 1
    if (is_narrow(kOut)) {
      EACH(item, kItems) parts[item] = NarrowFloat(8u << size_bits(kOut)).narrow(parts[item]);
    }
#endif
    publish_own(parts);
    store_plane<kOut>(tile, plane, Lookup(kInSlot, 0), false);
  }
}

Number in_lane(Number value, uint lane) {
  EACH(plane, kWords) value.word[plane] = from_lane(value.word[plane], lane);
  return value;
}

// The `total` of the neighbouring block of 2^level threads. Each thread of a block holds the same.
Number sibling_of(Number total, uint level) {
  const uint other = thread ^ 1u << level;
  if (level < lane_bits()) return in_lane(total, other);
  // Two regions take turns, so only the first exchange must wait for earlier readers.
  const uint region = level % 2 * kWords * kThreads;
  if (level == lane_bits()) barrier();
  EACH(plane, kWords) shared_words[region + plane * kThreads + thread] = total.word[plane];
  barrier();
  return number(shared_words[region + kTop * kThreads + other], shared_words[region + other]);
}

// The tree's node for one set bit in the number of earlier pieces. For any other bit it is not read.
Number load_node(Piece piece, uint row, uint earlier_pieces, uint bit) {
  if (bit >= 32 || (earlier_pieces >> bit & 1) == 0) return identity();
  const Placement placement = constants.operands[kSecondSource];
  const uint element = row_origin(placement, piece.batch, piece.row + row) + ((earlier_pieces >> bit << bit) - 1) * placement.step;
  return number(load(kSecondSource, element, kTop), load(kSecondSource, element, 0));
}

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  thread = thread_id.x;
  const uint row_bits = given_row_bits();
  const uint mask = low_bits(row_bits);
  const Piece piece = piece_of_rows(constants.header.first_group + group_id.x, kSlots >> row_bits);
  const Tile tile = tile_of(piece, row_bits);
  const uint row = min(thread * kItems >> row_bits, tile.rows - 1);
  const uint team_bits = max(row_bits, kItemBits) - kItemBits;
  const uint rank = thread & low_bits(team_bits);
  const uint earlier_pieces = constants.first_piece + piece.number;
  const uint nodes = is_present(kSecondSource) ? earlier_pieces : 0;  // A bit for each.
  const bool makes_results = !has_mode(kOnlyTotals | kBuildsTree);

  // The lanes that share a row each prefetch a node, so that its latency overlaps the tile's.
  const uint fetchers = 1u << min(team_bits, lane_bits());
  const uint fetcher = thread & (fetchers - 1);
  Number node = load_node(piece, row, nodes, fetcher);
  Results results;
  load_tile(tile, results.values);
  results.scan_own(mask, !makes_results);
  Number total = results.values[kItems - 1];
  // A piece of fewer slots than a thread has is padded to that many.
  if (has_mode(kOnlyTotals) && piece_length() < kItems) {
    EACH(item, kItems) total = pick(item + 1 == piece_length(), results.values[item], total);
  }
  if (has_mode(kIsExclusive)) results.make_exclusive(mask);

  ROLLED for (uint level = 0; level < team_bits; ++level) {
    const Number sibling = sibling_of(total, level);
    const bool is_later = (rank >> level & 1) != 0;
    total = combine(pick(is_later, sibling, total), pick(is_later, total, sibling));
    if (makes_results) {
      if (is_later) results.add(sibling);
    } else if ((rank + 1 & low_bits(level + 1)) == 0) {
      results.values[kItems - 1] = total;
    }
  }

  if (has_mode(kOnlyTotals)) {
    const Placement placement = constants.operands[kOut];
    const uint element = row_origin(placement, piece.batch, piece.row + row) + piece.number * placement.step;
    if (rank == 0 && thread * kItems >> row_bits < tile.rows) {
      EACH(plane, kWords) store_word<kOut>(element * kWords + plane, total.word[plane]);
    }
  } else {
    ROLLED for (uint first = 0; first < bit_length(nodes); first += fetchers) {
      const Number next = load_node(piece, row, nodes, first + fetchers + fetcher);
      ROLLED for (uint bits = nodes >> first & ~0u >> (32 - min(fetchers, 32)); bits != 0; bits &= bits - 1)
        results.add(in_lane(node, thread - fetcher + firstbitlow(bits)));
      node = next;
    }
    results.finish();
    if (has_mode(kIsExclusive) && earlier_pieces == 0 && rank == 0) results.values[0] = empty();
    store_tile(tile, results.values);
  }
#if FLOAT_SUM && (WORDS == 1 || FLOAT64)
  if (!results.uses_hardware) report_fallback(kSoftwareFloatFallback);
#endif
}
