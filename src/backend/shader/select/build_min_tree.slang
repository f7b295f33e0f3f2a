// Builds one level of a min tree (backend/min_tree.h): the least key of each group of neighbours. This is a
// tournament tree with a wide fan-out, or the delegates of Dr. Top-k (Gaihre et al., 2021). Only the k groups with
// the least minima, the earlier on a tie, can hold one of the first k keys. A slot holds the least key of four
// neighbours, or of four words of them. Bound by memory, or for narrow keys by the integer units.
#include "select/constants.h"
typedef SelectConstants Constants;

#include "select/min_tree.slang"
#include "tile/slots.slang"

static const uint kReadsPerSlot = 1u << kReadsPerSlotBits;

// Past the row's end its last key repeats, which changes no minimum.
void load_slots(Tree tree, uint level, uint first_slot, inout Number keys[kItems]) {
  const uint last = max(tree.length_of(level), 1) - 1;
  EACH(read, kReadsPerSlot) {
    uint columns[kItems];
    EACH(item, kItems) columns[item] = min((first_slot + item * kThreads) * kReadsPerSlot + read, last);
    Number own[kItems];
    tree.load_keys(level, columns, own);
    EACH(item, kItems) keys[item] = lesser(keys[item], own[item]);
  }
}

// The same for narrow keys, a whole word at a time.
void load_slots_by_words(Tree tree, uint first_slot, inout Number keys[kItems]) {
  const uint packing_bits = packing_bits_of(kSource);
  const uint width = 32 >> packing_bits;
  const uint origin = tree.row.at(kSource, 0) >> packing_bits;
  const uint last = max(tree.row_length, 1) - 1;
  const uint last_word = last >> packing_bits;
  // The last word, with the row's last element in the places that are not the row's.
  uint tail = load(kSource, tree.row.at(kSource, last), 0) * (~0u / (~0u >> (32 - width)));
  uint whole[1] = {origin + last_word};
  load_words(kSource, whole);
  const uint real = ~0u >> (32 - width * ((last & low_bits(packing_bits)) + 1));
  tail = whole[0] & real | tail & ~real;
  EACH(read, kReadsPerSlot) {
    uint words[kItems];
    EACH(item, kItems) words[item] = origin + min((first_slot + item * kThreads) * kReadsPerSlot + read, last_word);
    load_words(kSource, words);
    EACH(item, kItems) words[item] = select((first_slot + item * kThreads) * kReadsPerSlot + read < last_word, words[item], tail);
    for (uint part = 0; part < 1u << packing_bits; ++part) {
      Number own[kItems];
      EACH(item, kItems) own[item] = widened(words[item] >> part * width & ~0u >> (32 - width));
      Codec().encode_all(own);
      EACH(item, kItems) keys[item] = lesser(keys[item], own[item]);
    }
  }
}

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void run(uint3 group_id : SV_GroupID, uint3 thread_id : SV_GroupThreadID) {
  thread = thread_id.x;
  const uint group = constants.header.first_group + group_id.x;
  // A specialised pipeline knows whether this is 0.
  const uint level = select(is_known(kIsSpecialized) && (known_traits & kRowBitsMask) == 0, 0, constants.shape & kRowBitsMask);
  const bool reads_words = kWords == 1 && has_trait(kIsContiguous, (constants.mode & kReadsWords) != 0);
  // log2 of the keys in a slot, and of the slots in a group.
  const uint key_bits = kReadsPerSlotBits + select(reads_words, packing_bits_of(kSource), 0);
  const uint fan_bits = fan_bits_of(constants.fans, level) - key_bits;
  const uint tiles = ceil_div(level_length(constants.header.length, constants.fans, level), kSlots << key_bits);
  const Tree tree = Tree(group / tiles);
  const uint first = group % tiles * kSlots;

  Number keys[kItems];
  EACH(item, kItems) keys[item] = all_ones();
  if (reads_words) {
    load_slots_by_words(tree, first + thread, keys);
  } else {
    load_slots(tree, level, first + thread, keys);
  }
  EACH(plane, kWords) {
    uint parts[kItems];
    EACH(item, kItems) parts[item] = keys[item].word[plane];
    write_items<THREAD_BITS>(parts, plane * place_of(kSlots));
  }
  barrier();

  const uint minima = tree.start_of(level + 1);
  const uint end = min(tree.length_of(level + 1), first + kSlots >> fan_bits);
  ROLLED for (uint column = (first >> fan_bits) + thread; column < end; column += kThreads) {
    Number least = all_ones();
    for (uint slot = (column << fan_bits) - first; slot < (column + 1 << fan_bits) - first; ++slot)
      least = lesser(least, number(shared_words[kTop * place_of(kSlots) + place_of(slot)], shared_words[place_of(slot)]));
    EACH(plane, kWords) table[minima + column * kWords + plane] = least.word[plane];
  }
}
